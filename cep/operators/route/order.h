/* The order in which the events of one delivery time reach a rule: by their own times, which puts the late
 * ones first; then by tiebreak, by the rule's `from`, and by partition and offset.
 *
 * Records sort by time, rank and then bytes. For most events the rank says it all. One that is late or has a
 * tiebreak needs more room, so its record starts with a sort key. */
#ifndef WEIR_CEP_OPERATORS_ROUTE_ORDER_H
#define WEIR_CEP_OPERATORS_ROUTE_ORDER_H

#include "base/event/event.h"
#include "patterns/route/plan.h"
#include "streams/api/record.h"

/* In the first rank, between the stream's place and the partition. */
#define RANK_HAS_SORT_KEY (UINT64_C(1) << 32)

/* Whether events can be ordered by it. */
static inline bool is_tiebreak(struct value value) {
    return value_is_number(value) || value.type == VALUE_STRING;
}

static inline bool needs_sort_key(const struct decoded *event, event_time delivered, struct value tiebreak) {
    return event->time < delivered || is_tiebreak(tiebreak);
}

/* Appends the part of a sort key that is the same for all rules, and leaves room for the rest. */
void sort_key_begin(struct buffer *out, struct position position, struct value tiebreak);
/* Completes the one that `bytes` starts with. */
struct record sort_key_finish(const struct buffer *bytes, const struct decoded *event, event_time delivered,
                              struct stream_rank rank);
size_t sort_key_size(const void *key);

static inline struct record record_without_sort_key(const struct buffer *bytes, const struct decoded *event,
                                                    struct stream_rank rank) {
    return (struct record){
        event->time,
        {(rank.place + UINT64_C(1)) << 33 | event->position.partition, event->position.offset},
        bytes->data,
        bytes->size};
}

/* Ranks a time among times. */
static inline uint64_t rank_of_time(event_time time) {
    return (uint64_t)time ^ UINT64_C(1) << 63;
}

/* Whether the record's event is late, and no later than a time that has this rank. */
static inline bool is_late_by(const struct record *record, uint64_t time_rank) {
    return record->rank[0] == RANK_HAS_SORT_KEY && record->rank[1] <= time_rank;
}

#endif
