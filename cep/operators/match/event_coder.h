/* Writes the events that a matcher keeps in its storage, and decodes them again.
 *
 * An event names its stream by number, and the numbers can change at a restart while the event stays on disk.
 * So it also names the numbering that it was written under. */
#ifndef WEIR_CEP_OPERATORS_MATCH_EVENT_CODER_H
#define WEIR_CEP_OPERATORS_MATCH_EVENT_CODER_H

#include "cep/state/opening.h"
#include "patterns/engine/matcher.h"

struct event_coder;

struct event_coder *event_coder_new(void);
void event_coder_free(struct event_coder *coder);
/* Before a rule that it has read events for is freed. */
void event_coder_forget_rules(struct event_coder *coder);

/* These three are for a matcher, with the coder as their context. */
void event_coder_write(void *coder, struct buffer *out, const struct event *event);
event_reader event_coder_read, event_coder_read_format_2;

/* The earlier numberings, which are the same in all tasks. */
void event_coder_save(const struct event_coder *coder, struct checkpoint *checkpoint);
bool event_coder_restore(struct event_coder *coder, const struct opening *opening, struct error *err);

#endif
