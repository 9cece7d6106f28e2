/* Late events that fit a guard and have ended no run. Each is kept for an hour after its delivery, since the
 * event that starts its match may be late too, on a partition whose watermark is a little further on. */
#ifndef WEIR_PATTERNS_ENGINE_LATE_GUARDS_H
#define WEIR_PATTERNS_ENGINE_LATE_GUARDS_H

#include "patterns/engine/keys.h"
#include "patterns/engine/retention.h"

struct late_guards;

struct late_guards *late_guards_new(const struct stored_events *events, struct entries *entries,
                                    struct pool *table_pool, struct fast_paths *fast_paths);
void late_guards_free(struct late_guards *guards);
/* It belongs to them. */
struct retention *late_guards_retention(const struct late_guards *guards);
/* Copies the model's key, and takes a reference to the event. */
void late_guards_add(struct late_guards *guards, struct retained model, struct event *event, uint64_t gates);
/* Whether one of the key's would have ended the run before it came to this result. */
bool late_guards_forbid(struct late_guards *guards, const struct key_state *key,
                        const struct run_result *result);

#endif
