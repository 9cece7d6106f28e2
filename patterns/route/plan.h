/* Which events each rule has a use for, arranged to be tested quickly. It is immutable, so tasks share it. */
#ifndef WEIR_PATTERNS_ROUTE_PLAN_H
#define WEIR_PATTERNS_ROUTE_PLAN_H

#include "patterns/compile/active_rules.h"

/* The input streams come first. A rule's alerts are the stream `input_count` + the index of its variable. */
struct stream_list {
    const char *const *names;
    uint32_t input_count, count;
    const struct field *const *tiebreaks; /* NULL, or for each input stream its field or NULL. */
};

static inline const struct field *stream_tiebreak(const struct stream_list *streams, uint32_t stream) {
    return streams->tiebreaks && stream < streams->input_count ? streams->tiebreaks[stream] : NULL;
}

/* Where a stream's events come, for one rule, among those of one time.
 *
 * A rule deals the indexes of its streams out to them again, in the order of its `from`. So rules that list
 * streams as the job does all give a stream the same place, and can share one copy of an event. */
struct stream_rank {
    uint32_t place;
    /* That of events with a tiebreak. To be compared by it they all need one place, which is that of the
     * rule's first stream that has a tiebreak field. */
    uint32_t tiebreak_place;
};

/* The rule must read that input stream. */
struct stream_rank stream_rank_of(const struct rule *rule, const struct stream_list *streams,
                                  uint32_t stream);

static inline bool stream_rank_equal(struct stream_rank a, struct stream_rank b) {
    return a.place == b.place && a.tiebreak_place == b.tiebreak_place;
}

struct route_plan {
    const struct rule **rules; /* A rule's index here is its target. */
    uint32_t target_count;
    struct forest *forest; /* Opaque outside this folder. */
    /* By input stream: it has no tiebreak, and every rule gives it its own index as its place. */
    bool *has_usual_order;
};

/* Borrows the rules. No two members may have one serial. */
const struct route_plan *route_plan_new(const struct member *members, size_t count,
                                        struct stream_list streams, struct arena *arena);

#endif
