/* Runs rules over keyed events. It is told the time, and has no clock or thread of its own.
 *
 * An event costs one look-up for each rule that it was routed to. It then meets that key's partial matches
 * one by one, unless none of them has a use for it. Deadlines cost a logarithm. A key with nothing pending is
 * not stored. */
#ifndef WEIR_PATTERNS_MATCH_MATCHER_H
#define WEIR_PATTERNS_MATCH_MATCHER_H

#include "patterns/expr/evaluate.h"
#include "patterns/rule.h"

enum match_kind { MATCH_COMPLETE, MATCH_TIMEOUT };

/* Borrowed for the length of the call that reports it. */
struct match {
    const struct rule *rule;
    enum match_kind kind;
    event_time time;
    bool at_deadline;
    struct text key;
    const struct trail *trail;
};

typedef void match_handler(void *context, const struct match *match);

/* A rule's interest in an event. */
struct interest {
    const struct rule *rule;
    uint64_t gates;
    struct text key;
    uint64_t key_hash;
};

struct matcher;

/* Borrows the evaluator, which the handler may use too. */
struct matcher *matcher_new(struct evaluator *evaluator, match_handler *handler, void *context);
/* Accepts NULL. */
void matcher_free(struct matcher *matcher);

/* Lets every deadline up to and including `time` pass. */
void matcher_advance(struct matcher *matcher, event_time time);
/* Events must come in order. The matcher advances to the event's time first, and copies the event if it keeps
 * it. */
void matcher_feed(struct matcher *matcher, const struct event *event, const struct interest *interests,
                  size_t count);
/* The earliest time of a match that waits in a skip queue, or TIME_MAX. */
event_time matcher_earliest_waiting(const struct matcher *matcher);
/* Ends the input: drops the partial matches and empties the skip queues. Returns how many had a deadline
 * ahead. */
uint64_t matcher_finish(struct matcher *matcher);

#endif
