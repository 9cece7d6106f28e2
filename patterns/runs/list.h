/* A key's runs lie side by side in one block, ordered by start. Deadlines and skips take from the front, and
 * new runs go to the back, so the live ones slide along the block:
 *
 *     | unused | first ... first + count | unused |
 *
 * A run that is removed from the middle may leave a hole, which has no trail and no open way. The first is
 * never a hole. The first block has room for one run, and lies just after the struct. */
#ifndef WEIR_PATTERNS_RUNS_LIST_H
#define WEIR_PATTERNS_RUNS_LIST_H

#include "patterns/runs/runner.h"

_Static_assert(STEPS_MAX <= 1 << 10 && WAYS_MAX <= 1 << 6, "a trail has no room for its step or way");

struct run {
    struct trail *trail; /* It holds a reference. */
    uint64_t start;      /* The tick of its first event. */
    event_time start_time;
    uint64_t open;   /* A bit for each way of its state. */
    uint32_t length; /* Its trail's, which is seldom in the cache. */
    uint32_t state : 29;
    bool untouched : 1;      /* No event has come since its last. */
    bool silenced : 1;       /* It shares an event with a timeout that has been reported. */
    bool is_placeholder : 1; /* It only holds its event for earlier runs, and goes when they have gone. */
    struct value registers[];
};

struct runs {
    const struct run_plan *plan;
    uint64_t wants; /* Includes that of every run's state. */
    char *items;
    struct queue *queue;     /* NULL unless matches wait. */
    struct run_index *index; /* NULL unless there are many runs. */
    struct event_log *log;   /* NULL unless it stands for the runs, and the list is empty. */
    union {
        uint64_t debt; /* See budget.h. */
        event_time overloaded_until;
    };
    uint32_t first, count, capacity;
    uint32_t holes : 30, overload : 2;
    uint64_t tick : TICK_BITS; /* Counts the key's events. */
    uint64_t loop_form : 2;
    uint64_t is_traced : 1;
    uint64_t scans : 7;   /* Of many runs, since they last had an index. */
    uint64_t implied : 6; /* The runs that a shared loop leaves out of the list. */
};

static inline struct run *run_at(const struct runs *runs, size_t index) {
    return (struct run *)(runs->items + (runs->first + index) * runs->plan->run_size);
}

static inline size_t list_live(const struct runs *runs) {
    return runs->count - runs->holes;
}

static inline const struct state *run_state(const struct rule *rule, const struct run *run) {
    return &rule->automaton.states[run->state];
}

struct range {
    size_t from, to;
};

void list_fini(struct pool *pool, const struct runs *runs);
/* Returns room at the end for runs that start no earlier than those that it has. */
struct run *list_extend(struct pool *pool, struct runs *runs, size_t count);
/* Takes such runs over. */
void list_append(struct pool *pool, struct runs *runs, const char *items, size_t count);
/* Takes over the runner's `made` in the place of one start's runs, which have
 * no trails left. Returns how many others it had to move. */
size_t list_replace(struct runner *runner, struct runs *runs, struct range group);
/* Removes those among the first `count` runs that have no open way. */
void list_sweep(struct runner *runner, struct runs *runs, size_t count);
/* Removes the first `count` runs. */
void list_drop(struct runner *runner, struct runs *runs, size_t count);
/* list_drop() must follow, in case it is the first. */
void list_make_hole(struct runner *runner, struct runs *runs, size_t index);
void list_close_holes(struct runner *runner, struct runs *runs);
/* How many runs start before the tick. */
size_t list_count_before(const struct runs *runs, uint64_t tick);
/* Those that start at it. */
struct range list_group(const struct runs *runs, uint64_t start);

#endif
