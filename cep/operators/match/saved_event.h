/* A match task's events, as a checkpoint has them. */
#ifndef WEIR_CEP_OPERATORS_MATCH_SAVED_EVENT_H
#define WEIR_CEP_OPERATORS_MATCH_SAVED_EVENT_H

#include "base/event/codec.h"

struct worker;

void write_event(const struct worker *worker, struct buffer *out, const struct event *event);
/* False if the wire fails. */
bool decode_event(struct worker *worker, struct wire *wire, struct decoded *event);
struct event_codec worker_event_codec(struct worker *worker);

#endif
