/* Keeps a key's window up to date: a queue of its recent events, and the running aggregates over them. */
#ifndef WEIR_PATTERNS_WINDOW_WINDOW_H
#define WEIR_PATTERNS_WINDOW_WINDOW_H

#include "patterns/eval/window_aggregate.h"
#include "patterns/nfa/rule.h"

struct window *window_new(struct pool *pool, const struct rule *rule, event_time full_at);
void window_free(struct pool *pool, struct window *window);
/* For the evaluator's event. */
uint64_t window_counted(struct evaluator *evaluator, const struct rule *rule);
/* Takes a reference to the event, and points the evaluator at it. */
void window_add(struct pool *pool, struct window *window, struct evaluator *evaluator,
                const struct rule *rule, struct window_entry entry);
/* Takes out the events up to and at `time`. */
void window_expire(struct pool *pool, struct window *window, event_time time);

#endif
