/* Turns the payload of a record into an event with slots, whatever its format. A decoder belongs to one task.
 */
#ifndef WEIR_CONNECTORS_FORMAT_DECODER_H
#define WEIR_CONNECTORS_FORMAT_DECODER_H

#include "base/event/event.h"
#include "base/report/fast_paths.h"
#include "connectors/format/format.h"
#include "connectors/format/json.h"

struct decoder;

/* Borrows the lookup, until it is given another. */
struct decoder *decoder_new(const struct lookup *lookup);
void decoder_use(struct decoder *decoder, const struct lookup *lookup);
/* Puts its fast paths, `batch_parsing` and `direct_decoding`, under these switches and counters. */
void decoder_use_fast_paths(struct decoder *decoder, struct fast_paths *paths);
/* Accepts NULL. */
void decoder_free(struct decoder *decoder);
/* As json_expect(). */
void decoder_expect(struct decoder *decoder, struct text lines);

/* Fills all of `event` but its time and position. Returns NULL, or why the payload is not an event. Both last
 * until the next call, and borrow the payload. */
const char *decoder_decode(struct decoder *decoder, const struct payload *payload, struct decoded *event);
/* The same for JSON of any size, which it copies. */
const char *decoder_read(struct decoder *decoder, struct text json, struct decoded *event);
/* The same for a payload whose slots have been decoded and packed before. */
void decoder_unpack(struct decoder *decoder, const struct payload *payload, const struct event *packed,
                    struct decoded *event);
/* As json_visit(), for the event that it has just decoded. */
void decoder_visit(struct decoder *decoder, const struct decoded *event, bool (*wants)(struct text name),
                   void (*visit)(void *context, struct text name, struct value value), void *context);
/* The slot of a field that the lookup has, by its dotted name. */
uint32_t decoder_slot(const struct decoder *decoder, const char *dotted);

#endif
