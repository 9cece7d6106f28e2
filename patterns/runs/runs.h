/* One key's runs. A run is a partial match: a state of the rule's automaton, the ways out of it that are
 * still open, the trail of events that it has taken, and registers for the aggregates that conditions read.
 *
 * An event is tried against each run in turn, and may start a new one. Four fast paths spare that work and
 * change no match: indexed runs (index.c), lazy runs (lazy_runs.h), the lazy loop (lazy_loop.c) and the
 * shared loop (shared_loop.c). What work is left has a budget (budget.h). This header is all that the engine
 * sees of them. */
#ifndef WEIR_PATTERNS_RUNS_RUNS_H
#define WEIR_PATTERNS_RUNS_RUNS_H

#include "base/event/codec.h"
#include "base/report/fast_paths.h"
#include "patterns/runs/workspace.h"

/* ---- The runner has the scratch memory for all the keys of one task. */

struct runner;

/* A match or a timeout that the rule's skip mode lets through. It is borrowed for the call. */
struct run_result {
    const struct trail *trail;
    event_time time;
    bool is_timeout, at_deadline;
};

/* `owner` is what was passed along with the runs. */
typedef void result_handler(void *context, void *owner, const struct run_result *result);

struct runner *runner_new(struct workspace *work, struct fast_paths *fast_paths, result_handler *handler,
                          void *context);

/* Why a key is overloaded: it has dropped its runs, and starts none until `within` or an hour has passed. */
enum overload { OVERLOAD_NONE, OVERLOAD_RUNS, OVERLOAD_WORK };

/* For one key of one rule. */
struct run_limits {
    size_t runs_max;
    size_t work; /* How many runs it may visit or make for each event, on average; 0 for any number. */
    /* For the runs that it drops, and those that it does not start. It is given the runner's context. */
    void (*on_loss)(void *context, void *owner, enum overload cause, size_t count);
};

/* A new runner has no limits. */
void runner_set_limits(struct runner *runner, struct run_limits limits);
void runner_free(struct runner *runner);
/* Dropped runs are freed in batches. This frees those that are still waiting for that. */
void runner_collect(struct runner *runner);
/* The time of the earliest match in any key's skip queue, or TIME_MAX. It may be early. */
event_time runner_earliest_queued(const struct runner *runner);

enum loop_form { LOOP_PLAIN, LOOP_LAZY, LOOP_SHARED };

/* How a rule's runs are kept. It repeats what most events need of the rule, whose own memory is seldom in the
 * cache when there are many rules. */
struct run_plan {
    const struct rule *rule;
    event_time within;
    uint64_t start_gates; /* An event that passes none of these starts no run. */
    /* The gates that matter to a key whose only run has taken one event. Zero unless that event alone tells
     * all about the run, and the run expires with nothing to report. */
    uint64_t single_gates;
    /* The run that a starting event makes. `open` is zero unless that is the same for all such events. */
    struct {
        uint64_t wants, open;
        uint32_t state;
        uint16_t step;
    } opening;
    uint32_t run_size;
    uint8_t loop_form;
    bool has_gaps, may_index, may_log, is_retiring;
    bool walks_trails;    /* A condition reads `distinct` or `values`. */
    bool has_one_step;    /* Every event that it takes is a match at once, so it keeps no run. */
    uint64_t guard_gates; /* Those of its negations and its `unless`. */
};

/* A rule that is retiring finishes its runs and starts none. */
struct run_plan run_plan_of(const struct runner *runner, const struct rule *rule, bool is_retiring);

/* ---- The runs lie in their owner's memory, so that a key is one allocation. */

struct runs;

size_t runs_size(const struct run_plan *plan);
/* Borrows the plan, which may change to that of a new wording. The workspace's tracer is told what happens to
 * traced runs, so they take no fast path. */
void runs_init(struct runs *runs, const struct run_plan *plan, bool is_traced);
void runs_fini(struct runner *runner, struct runs *runs);
/* Gives new runs the run that the event starts. The plan must have `single_gates`. */
void runs_start(struct runner *runner, struct runs *runs, struct event *event);

/* These three report the matches and timeouts that come of them. */
/* Takes the current event. If the rule has gaps, returns the earliest deadline of the runs that it made. */
event_time runs_feed(struct runner *runner, struct runs *runs, uint64_t gates, void *owner);
/* Closes the ways whose deadline is `time`. */
void runs_expire(struct runner *runner, struct runs *runs, event_time time, void *owner);
/* Drops every run, which releases the matches that were queued behind them. */
void runs_clear(struct runner *runner, struct runs *runs, void *owner);

/* Whether the key must be kept for them: it has a run, or is overloaded. */
bool runs_are_needed(const struct runs *runs);
bool runs_are_overloaded(const struct runs *runs);
/* Whether one event or deadline may cost them much. */
bool runs_are_metered(const struct runs *runs);
size_t runs_count(const struct runs *runs);
/* How many complete matches wait for earlier runs to end. */
size_t runs_queued(const struct runs *runs);
/* An event that passes none of these gates leaves the runs as they are, though it may start one. */
uint64_t runs_gates(const struct runs *runs);
/* The time of the oldest run's first event. There must be a run. */
event_time runs_start_time(const struct runs *runs);
/* For an overloaded key, the time when it no longer is. */
event_time runs_deadline(const struct runs *runs);
/* Prefetches what an event that passes these gates will read. */
void runs_prefetch(const struct runs *runs, uint64_t gates);
/* For runs_encode(): prefetches the oldest run at depth 1, its trail at 2, and its last event at 3. */
void runs_prefetch_oldest(const struct runs *runs, unsigned depth);
enum { EVENT_BYTES_PREFETCHED = 5 * LINE_BYTES };

/* ---- Late events. */

/* For these two the evaluator is at the key's clock. */
/* Before that is set back. True if it has changed them. */
bool runs_prepare_set_back(struct runner *runner, struct runs *runs, void *owner);
/* Whether some run or queued match has an event after that time. */
bool runs_hold_later(struct runner *runner, const struct runs *runs, event_time time);
/* For a current event that is earlier than one that they hold: ends each run in which it fits a negation or
 * `unless` that was in force at its time. False if there is none. */
bool runs_end_forbidden(struct runner *runner, struct runs *runs, uint64_t gates, void *owner);
/* Whether the current event would have ended the run that had this trail. */
bool trail_is_forbidden(struct runner *runner, const struct run_plan *plan, struct trail *trail,
                        uint64_t gates);

/* ---- Inspection. */

enum { PARTIALS_SHOWN_MAX = 100, PAIRS_SHOWN_MAX = 100 };

struct partial_view {
    const struct rule *rule;
    const struct state *state;
    uint64_t open;
    event_time start_time, deadline;
    size_t length, shown_count;
    const struct trail *const *shown; /* Its last (step, event) pairs, in order. */
};

typedef void view_handler(void *context, const struct partial_view *view);
/* Shows the oldest runs. */
void runs_view(struct runner *runner, struct runs *runs, view_handler *show, void *context);
/* Adds each run to the count of the step that took its last event. */
void runs_count_by_step(const struct runs *runs, uint64_t *counts);
size_t runs_count_with_deadline(const struct runs *runs);
/* Tells the tracer, if the runs are traced. */
void runs_trace(const struct workspace *work, const struct runs *runs, enum trace_kind kind,
                const struct trail *trail, uint32_t step);
/* Tells it of each way that the evaluator's event could take. `runs` is NULL if the key has none. */
void runs_trace_ways(const struct runner *runner, const struct run_plan *plan, const struct runs *runs);

/* ---- Encoding. It changes nothing, not even a mark or a count of references. */

void runs_encode(struct runner *runner, const struct runs *runs, const struct event_codec *events,
                 struct buffer *out);
/* Writes what runs_encode() would after runs_start(). */
void runs_encode_start(const struct run_plan *plan, const struct event *event,
                       const struct event_codec *events, struct buffer *out);

struct event_loader {
    /* Returns a new reference, or fails the wire and returns NULL. */
    struct event *(*load)(void *context, struct wire *wire);
    void *context;
};

/* Fills new runs. Bytes that the rule could not have led to fail the wire. */
void runs_decode(struct runner *runner, struct runs *runs, struct wire *wire,
                 const struct event_loader *events);

#endif
