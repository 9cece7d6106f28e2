/* Events that fit a guard, kept for a match that they forbid but whose own events are delivered after them.
 *
 * A *late guard* was itself late. It is kept for an hour and the rule's `within`, and is tested against each
 * result of its key. A *recent guard* was on time. There can be many, so they are kept for five minutes, and
 * never looked at unless a late event sets their key's clock back. Those that it comes before are then late
 * guards. */
#ifndef WEIR_PATTERNS_ENGINE_LATE_GUARDS_H
#define WEIR_PATTERNS_ENGINE_LATE_GUARDS_H

#include "patterns/engine/keys.h"
#include "patterns/engine/retention.h"

struct late_guards;

struct late_guards *late_guards_new(const struct stored_events *events, struct entries *entries,
                                    struct pool *table_pool, struct fast_paths *fast_paths);
void late_guards_free(struct late_guards *guards);
/* Both belong to them. */
struct retention *late_guards_retention(const struct late_guards *guards);
struct retention *late_guards_recent(const struct late_guards *guards);
/* Copies the model's key, and takes a reference to the event. */
void late_guards_add(struct late_guards *guards, struct retained model, struct event *event, uint64_t gates);
/* For a key whose clock has been set back. */
void late_guards_recall(struct late_guards *guards, struct version *version, struct text key,
                        struct key_clock clock);
/* Whether one of the key's would have ended the run before it came to this result. */
bool late_guards_forbid(struct late_guards *guards, const struct key_state *key,
                        const struct run_result *result);

#endif
