/* The scratch memory that one key's runs use while they take an event or a deadline. */
#ifndef WEIR_PATTERNS_RUNS_RUNNER_H
#define WEIR_PATTERNS_RUNS_RUNNER_H

#include "base/time/timers.h"
#include "patterns/runs/runs.h"

/* A match that has completed, or one that has timed out. It holds a reference to its trail. */
struct outcome {
    struct trail *trail;
    uint64_t start;
    event_time time;
    bool at_deadline, silenced, chosen;
    uint64_t arrival; /* In a queue. */
};

struct outcomes {
    struct outcome *items;
    size_t count, capacity;
};

enum run_path { PATH_INDEX, PATH_LAZY_LOOP, PATH_SHARED_LOOP, PATH_LAZY_RUNS, PATH_COUNT };
enum { DISCARDED_MAX = 128 };

struct runner {
    struct workspace *work;
    result_handler *handler;
    void *context, *owner;
    struct run_limits limits;
    uint64_t spent, allowed; /* Of the key's budget, on the current event or deadline. */
    struct buffer made;      /* Runs on their way into a key's list, or into or out of bytes. */
    struct buffer nodes;     /* The trails that are being encoded. */
    struct buffer frames;    /* The path of a search. */
    struct outcomes completed, timed_out;
    struct run *empty; /* With room for any rule's registers so far. */
    size_t empty_size;
    uint64_t *candidates; /* What an index has found. */
    size_t candidate_count, candidate_capacity;
    struct timers queued; /* One for each skip queue. */
    struct fast_paths *fast_paths;
    bool is_on[PATH_COUNT];
    uint64_t uses[PATH_COUNT];
    size_t discarded_count;
    struct trail *discarded[DISCARDED_MAX];
};

/* As trail_release(), but later and with others, for a trail that is unlikely to be in the cache. */
static inline void trail_discard(struct runner *runner, struct trail *trail) {
    prefetch(trail);
    runner->discarded[runner->discarded_count++] = trail;
    if (runner->discarded_count == DISCARDED_MAX) runner_collect(runner);
}

static inline void candidates_add(struct runner *runner, uint64_t number) {
    runner->candidates = alloc_reserve(runner->candidates, &runner->candidate_capacity,
                                       runner->candidate_count + 1, sizeof number);
    runner->candidates[runner->candidate_count++] = number;
}

/* Puts them in order, and leaves one of each. */
void candidates_sort(struct runner *runner);

/* Takes a reference to the trail. */
void outcomes_add(struct outcomes *outcomes, struct outcome outcome);
/* Releases them all. */
void outcomes_clear(struct pool *pool, struct outcomes *outcomes);

#endif
