/* Turns the JSON of an event into slots. A decoder belongs to one task. */
#ifndef WEIR_CONNECTORS_FORMAT_DECODER_H
#define WEIR_CONNECTORS_FORMAT_DECODER_H

#include "base/event/event.h"
#include "connectors/format/json.h"

struct decoder;

/* Borrows the lookup, until it is given another. */
struct decoder *decoder_new(const struct lookup *lookup);
void decoder_use(struct decoder *decoder, const struct lookup *lookup);
/* Accepts NULL. */
void decoder_free(struct decoder *decoder);
/* As json_expect(). */
void decoder_expect(struct decoder *decoder, struct text lines);
/* The text must be followed by JSON_PADDING readable bytes. Fills all of `event` but its time and position.
 * Returns NULL, or why the text is not an event. If the event is mended, its JSON lasts until the next call.
 */
const char *decoder_read(struct decoder *decoder, struct text json, struct decoded *event);
/* As json_visit(), after decoder_read(). */
void decoder_visit(struct decoder *decoder, bool (*wants)(struct text name),
                   void (*visit)(void *context, struct text name, struct value value), void *context);
/* Fills `event` from a packed one, whose texts it borrows. */
void decoder_unpack(struct decoder *decoder, const struct event *packed, struct decoded *event);
/* That of a field that the lookup has, by its dotted name. */
uint32_t decoder_slot(const struct decoder *decoder, const char *dotted);
/* Returns a copy with the padding, which lasts until the next copy. */
struct text decoder_pad(struct decoder *decoder, struct text json);

#endif
