/* What the matcher holds for one rule and key, and the workspace that the files of this folder share. */
#ifndef WEIR_PATTERNS_ENGINE_KEYED_H
#define WEIR_PATTERNS_ENGINE_KEYED_H

#include "base/containers/table.h"
#include "base/time/clock.h"
#include "base/time/timers.h"
#include "patterns/data/values.h"
#include "patterns/engine/dormant.h"
#include "patterns/engine/matcher.h"
#include "patterns/eval/aggregate.h"

_Static_assert(STEPS_MAX <= 1 << 10 && WAYS_MAX <= 1 << 6, "a trail has no room for its step or way");

/* A partial match with an open way. It holds a reference to its trail. In a crowded key it may be a hole,
 * which has no trail and no way. */
struct partial {
    struct trail *trail;
    uint64_t start; /* The tick of its first event. */
    event_time start_time;
    uint64_t open;   /* A bit for each way of its state. */
    uint32_t length; /* Its trail's, which is seldom in the cache. */
    uint32_t state : 29;
    bool untouched : 1;    /* No event has come since its last. */
    bool silenced : 1;     /* It shares an event with a timeout that has been reported. */
    bool only_follows : 1; /* In a streak of a retiring rule: it is there for the earlier ones to take its
                              event. */
    struct value registers[];
};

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

/* How a match starts, where an event that passes the gate can only be taken by one step, and completes
 * nothing. */
struct opening {
    uint64_t wants, open; /* `open` is zero if it is not that simple. */
    uint32_t state;
    uint16_t step;
};

struct measures {
    uint64_t events, cost;
    uint64_t passed[]; /* For each gate, and last for the open one. */
};

static inline size_t gate_number(const struct rule *rule, uint64_t gate) {
    return gate == GATE_OPEN ? rule->gate_count : (size_t)__builtin_ctzll(gate);
}

/* What the matcher holds for one member of the list of active rules. With many rules, each one's own memory
 * is out of the cache when its turn comes, so what most events need of it is repeated here. */
struct instance {
    _Alignas(LINE_BYTES) struct member member; /* A dormant start needs only this cache line. */
    struct sleepers sleepers;
    bool has_filter, has_pattern, has_watch, has_gaps;
    uint32_t partial_size;
    struct switch_memo is_on;
    struct table keys;
    uint64_t starters; /* The gates that may start a match. */
    uint64_t wakers;   /* Those that a dormant start has a use for. Zero if the rule can have none. */
    event_time within;
    bool is_streak, has_convoys, expires_quietly;
    bool may_lack_fields, has_just_retired, finished;
    bool is_lodger; /* Its starts can be dormant, or could before it retired, and the dormitory counts its
                       keys. */
    struct measures *measures; /* NULL unless the matcher has a clock. */
    struct instance
        *heir; /* Of one that retires: NULL, or the version that has its suppression and incidents. */
    struct opening opening;
    uint64_t partials, incidents; /* In `keys`. */
};

struct watch {
    struct window *window; /* NULL if the rule has none. */
    struct event *latest;
    struct event *previous; /* NULL unless the rule reads it. */
    uint64_t met;           /* The workspace's `feedings` when it met `latest`. */
    event_time checked_at;
    /* Each of these is TIME_MAX while it is not so. */
    event_time true_since; /* Of `when`. */
    event_time
        unknown_since; /* Counted from the event that was then the latest, or from a later alert or edit. */
    event_time clear_since; /* `resolve when` has held, with something to resolve. */
    event_time quiet_until;
    uint64_t suppressed;
    struct text incident; /* The memo of the alert that opened it; empty if none is open. */
    struct text delayed;  /* Empty, or the memo of the pattern's alert that is owed. */
    uint32_t waiting_at;  /* One more than its index in its level's `waiting`, or 0. */
    uint32_t
        unjudged; /* The last events of the window, which have entered it since and are not yet `latest`. */
    bool has_alerted; /* Since `when` came true. */
    bool is_owed;     /* Suppression has held an alert back, and nothing has resolved it since. */
    bool is_delayed_timeout;
    bool is_inherited; /* From an older version at `checked_at`, and yet to be judged by this one. */
};

struct queue {
    struct timer earliest; /* Of the matches' times. It may be early. */
    struct outcomes heap;
    uint64_t arrivals, removals;
};

struct crowd {
    struct table rolls; /* Of lists of starts. */
    size_t mentions;
    size_t mentions_each; /* For each partial match, when the rolls were new. */
    size_t holes;
};

/* The partial matches lie side by side, ordered by start. Deadlines and skips take from the front, and new
 * starts go to the back, so the live ones are a window that slides along the block:
 *
 *     | unused | first ... first + count | unused |
 *
 * The first is never a hole. A key begins with a block for one, which lies just after its bytes.
 */
struct keyed {
    struct timer deadline; /* May be early; never late. */
    struct instance *instance;
    uint64_t hash;
    uint64_t tick;  /* Counts this key's events. */
    uint64_t wants; /* Includes that of every partial match's state. */
    char *partials;
    struct watch *watch; /* NULL unless the rule has_watch. */
    struct queue *queue; /* The matches that wait; NULL if there are none. */
    struct crowd *crowd; /* NULL unless it has many partial matches. */
    uint32_t first, count, capacity;
    uint32_t counted;      /* Its share in its instance's partial matches. */
    uint32_t scans : 7;    /* Since it was last crowded, and while it had many. */
    bool has_incident : 1; /* As its instance has counted. */
    uint32_t partial_size : 24;
    uint32_t key_size;
    bool is_traced;    /* A tracer has to be told of each partial match, so it allows no short cut. */
    uint8_t followers; /* The partial matches that the only one stands for besides, in a convoy. */
    char key[];
};

enum { DISCARDED_MAX = 128 };

struct workspace {
    struct pool pool;
    size_t bytes_owed; /* What the pool would have to give if all convoys disbanded. */
    struct evaluator *evaluator;
    match_handler *handler;
    void *context;

    const struct event *event; /* The one being fed... */
    struct event *copy;        /* ...and its lasting copy, once a step has taken it. */
    struct buffer made;        /* Partial matches on their way into a key. */
    struct outcomes completed, timed_out;
    struct partial *blank; /* The empty match, with room for any rule's registers so far. */
    size_t blank_size;
    uint64_t feedings; /* Counts those events. */
    const struct event *(*complete)(void *context, const struct event *event);
    struct buffer memo;
    const struct tracer *tracer; /* Nearly always NULL. */
    uint64_t *called;            /* Starts from a crowd's rolls. */
    size_t called_count, called_capacity;
    size_t discarded_count;
    struct trail *discarded[DISCARDED_MAX];
};

struct level {
    struct timers deadlines;
    event_time reached; /* The deadlines up to and including it have passed. */
    /* The keys whose windows have changed at `instant`, and which are judged once all its events have come.
     * One that is gone is NULL. With none, `instant` is TIME_MAX. */
    struct keyed **waiting;
    size_t waiting_count, waiting_capacity;
    event_time instant;
};

struct matcher {
    struct workspace work; /* First, so that a workspace leads to its matcher. */
    struct fast_paths *fast_paths;
    struct pool shelves;         /* For the instances' tables and the rows, which are no started match's. */
    struct instance **instances; /* By slot; NULL in a free one. */
    uint64_t *callers; /* By slot: the gates that matter to a key of which the dormitory knows nothing. */
    size_t slot_count;
    struct instance **retiring; /* Those that have not yet finished. */
    size_t retiring_count, retiring_capacity;
    struct dormitory dormitory;
    struct restored_events *restored; /* NULL, but while a checkpoint is loaded. */
    struct level *levels;
    size_t level_count, level_capacity;
    struct timers waiting;
    struct matcher_limits limits;
    const struct clock *clock; /* May be NULL. */
    uint32_t until_sample;
};

static inline struct timers *deadlines_of(const struct matcher *matcher, const struct instance *instance) {
    return &matcher->levels[instance->member.level].deadlines;
}

/* NULL if the member has gone. */
static inline struct instance *instance_of(const struct matcher *matcher, const struct route *route) {
    struct instance *instance = route->slot < matcher->slot_count ? matcher->instances[route->slot] : NULL;
    return instance && instance->member.serial == route->serial ? instance : NULL;
}

/* False only if its table lacks the key, which is then not worth a look. */
static inline bool may_have_key(const struct matcher *matcher, const struct instance *instance,
                                uint64_t hash) {
    return (!instance->is_lodger || *awake_count(&matcher->dormitory, hash, instance->member.slot)) &&
           instance->keys.count;
}

/* For a key that enters its instance's table, or leaves it. */
static inline void count_awake(struct matcher *matcher, const struct instance *instance, uint64_t hash,
                               int change) {
    uint8_t *count = awake_count(&matcher->dormitory, hash, instance->member.slot);
    if (instance->is_lodger && *count != UINT8_MAX) *count += change;
}

static inline const struct rule *keyed_rule(const struct keyed *keyed) {
    return keyed->instance->member.rule;
}

static inline size_t partial_size(const struct rule *rule) {
    return sizeof(struct partial) + rule->register_count * sizeof(struct value);
}

static inline struct partial *keyed_partial(const struct keyed *keyed, size_t index) {
    return (struct partial *)(keyed->partials + (keyed->first + index) * keyed->partial_size);
}

static inline size_t keyed_live(const struct keyed *keyed) {
    return keyed->count + keyed->followers - (keyed->crowd ? keyed->crowd->holes : 0);
}

/* Brings its instance's counts up to date. */
static inline void keyed_recount(struct keyed *keyed) {
    bool has_incident = keyed->watch && keyed->watch->incident.size;
    keyed->instance->partials += keyed_live(keyed) - keyed->counted;
    keyed->instance->incidents += (uint64_t)has_incident - keyed->has_incident;
    keyed->counted = (uint32_t)keyed_live(keyed);
    keyed->has_incident = has_incident;
}

static inline size_t keyed_queued(const struct keyed *keyed) {
    return keyed->queue ? keyed->queue->heap.count : 0;
}

/* The pairs in the trails of all its followers. */
static inline size_t follower_pairs(const struct keyed *keyed) {
    return (size_t)keyed->followers * (keyed->followers + 1) / 2;
}

static inline size_t follower_bytes(const struct keyed *keyed) {
    return follower_pairs(keyed) * sizeof(struct trail) + (size_t)keyed->followers * keyed->partial_size;
}

static inline void set_followers(struct workspace *work, struct keyed *keyed, uint8_t followers) {
    work->bytes_owed -= follower_bytes(keyed);
    keyed->followers = followers;
    work->bytes_owed += follower_bytes(keyed);
}

/* Convoys count as disbanded, since a restart or a deadline may disband them all at once. */
static inline size_t bytes_of_keys(const struct workspace *work) {
    return work->pool.bytes_taken + work->bytes_owed;
}

/* The copy of the workspace's event. Whoever keeps it adds a reference. */
static inline struct event *lasting_event(struct workspace *work) {
    if (!work->copy) work->copy = event_copy(&work->pool, work->event);
    return work->copy;
}

/* prefetch.c */
void prefetch_deadlines(const struct timers *deadlines, const struct timer *first);
void release_discarded(struct workspace *work);

/* As trail_release(), but later and with others, for a trail that is unlikely to be in the cache. */
static inline void trail_discard(struct workspace *work, struct trail *trail) {
    prefetch(trail);
    work->discarded[work->discarded_count++] = trail;
    if (work->discarded_count == DISCARDED_MAX) release_discarded(work);
}

static inline const struct state *partial_state(const struct rule *rule, const struct partial *partial) {
    return &rule->automaton.states[partial->state];
}

/* For a partial match whose last event the step has just taken. */
static inline void update_registers(const struct step *step, struct partial *partial) {
    for (size_t i = 0; i < step->aggregate_count; i++) {
        aggregate_update(step->aggregates[i], partial->registers + step->aggregates[i]->first_register,
                         partial->trail->event);
    }
}

static inline bool is_traced(const struct workspace *work, const struct instance *instance, struct text key) {
    return work->tracer && work->tracer->rule == instance->member.rule->variable &&
           text_equal(work->tracer->key, key);
}

static inline void trace(const struct workspace *work, const struct keyed *keyed, enum trace_kind kind,
                         const struct trail *trail, uint32_t step) {
    if (__builtin_expect(keyed->is_traced, 0))
        work->tracer->handle(work->tracer->context, keyed_rule(keyed), work->evaluator, kind, trail, step);
}

/* watch.c */
struct watch *watch_new(struct pool *pool, const struct rule *rule, event_time now);
void watch_free(struct matcher *matcher, struct keyed *keyed);
/* Before the workspace's event meets the partial matches. One that is not real stays out of the window. */
void watch_meet(struct workspace *work, struct keyed *keyed, bool is_real);
/* At the evaluator's time, before ways expire. `may_get_events` tells that events of that time may follow. */
void watch_expire(struct workspace *work, struct keyed *keyed, bool may_get_events);
/* For a key that has waited for the end of the evaluator's time. */
void watch_end_instant(struct workspace *work, struct keyed *keyed);
event_time watch_deadline(const struct keyed *keyed);
bool watch_is_needed(const struct keyed *keyed);

static inline bool is_unresolved(const struct watch *watch) {
    return watch->incident.size || watch->is_owed;
}

/* The time that its alerts have. What has been inherited is judged just after the update, and as of its time.
 */
static inline event_time watch_time(const struct workspace *work, const struct watch *watch) {
    return work->evaluator->now - watch->is_inherited;
}

/* incident.c */
/* Replaces the memo by a copy of `text`. */
void memo_keep(struct pool *pool, struct text *memo, struct text text);
/* Takes a match to the handler, withheld or not. */
void incident_report(struct workspace *work, struct keyed *keyed, struct match *match);
/* The alert of a `when`, or the one that is owed. */
void incident_raise(struct workspace *work, struct keyed *keyed, bool is_by_event);
/* Closes the open incident, if there is one, and owes no alert any more. */
void incident_resolve(struct workspace *work, struct keyed *keyed, enum resolve_reason reason,
                      bool is_by_event);
/* The same for a key that is about to be dropped. */
void incident_abandon(struct workspace *work, struct keyed *keyed, enum resolve_reason reason,
                      bool is_in_turn);

/* inherit.c */
/* Gives the new version what it can use of the old one's windows, suppression and incidents. */
void inherit_keys(struct matcher *matcher, struct instance *old, struct instance *heir);
/* The same key in its instance's heir, as it is after the event or the deadline at hand. `last` is the last
 * event of the match that is to be reported. */
struct keyed *heir_of_key(struct matcher *matcher, const struct keyed *keyed, struct event *last);

/* NULL if there is none. */
struct instance *find_instance(const struct matcher *matcher, uint64_t serial);
struct keyed *find_key(const struct instance *instance, struct text key, uint64_t hash);
/* matcher.c: for a key that is in its instance's table. */
void remove_key(struct matcher *matcher, struct keyed *keyed);
/* Puts a key that has something pending into its instance's table. */
void store_key(struct matcher *matcher, struct keyed *keyed);
/* For one that is in the table, and has been changed on another key's behalf. It stays until its timer is
 * due. */
void revisit_key(struct matcher *matcher, struct keyed *keyed);

/* shed.c: leaves the key with nothing pending, and emits any matches that waited. */
void shed_key(struct matcher *matcher, struct keyed *keyed, enum shed_reason reason);
/* Drops the heaviest keys of the heaviest rule, and resolves their incidents. */
void shed_for_memory(struct matcher *matcher);

/* enlist.c: frees all its keys, and returns how many matches they had. */
uint64_t instance_clear(struct matcher *matcher, struct instance *instance, enum resolve_reason reason,
                        bool is_in_turn);

/* keyed.c */
struct range {
    size_t from, to;
};

struct keyed *keyed_new(struct workspace *work, struct instance *instance, struct text key, uint64_t hash);
/* Cancels its timers, and leaves its instance's table to the caller. */
void keyed_free(struct matcher *matcher, struct keyed *keyed);
/* Returns room at the end for partial matches that start no earlier than those that it has. */
struct partial *keyed_extend(struct pool *pool, struct keyed *keyed, size_t count);
/* Takes such partial matches over. */
void keyed_append(struct pool *pool, struct keyed *keyed, const char *partials, size_t count);
/* In a crowded key: takes over the workspace's `made` in the place of one start's partial matches, which have
 * no trails left. Returns how many others it had to move. */
size_t keyed_replace(struct workspace *work, struct keyed *keyed, struct range group);
/* Removes those among the first `count` partial matches that have no open way. */
void keyed_sweep(struct workspace *work, struct keyed *keyed, size_t count);
/* Removes the first `count` partial matches; a leader goes with its followers. */
void keyed_drop(struct workspace *work, struct keyed *keyed, size_t count);
/* In a crowded key. keyed_drop() must follow, in case it is the first. */
void keyed_make_hole(struct workspace *work, struct keyed *keyed, size_t index);
void keyed_close_holes(struct workspace *work, struct keyed *keyed);
/* How many partial matches start before the tick. */
size_t keyed_count_before(const struct keyed *keyed, uint64_t tick);
/* Those that start at it. */
struct range keyed_group(const struct keyed *keyed, uint64_t start);

/* queue.c */
/* Takes the match over. It goes after those that start no later. */
void queue_add(struct matcher *matcher, struct keyed *keyed, struct outcome match);
void queue_remove_first(struct matcher *matcher, struct keyed *keyed);
/* Puts its heap wholly in order. */
void queue_sort(struct queue *queue);
/* Accepts a key that has none. */
void queue_drop(struct matcher *matcher, struct keyed *keyed);

/* crowd.c: before an event meets the partial matches, gives the key a crowd, renews it or takes it away. */
void crowd_review(struct workspace *work, struct keyed *keyed);
void crowd_disperse(struct workspace *work, struct keyed *keyed);
/* For a partial match that is new, or whose start has been called. */
void crowd_enter(struct workspace *work, const struct keyed *keyed, const struct partial *partial);
/* Sets `called` to starts, in order, among which are all that have a use for the workspace's event. False,
 * with the crowd dispersed, if a scan would be quicker. */
bool crowd_call(struct workspace *work, struct keyed *keyed, uint64_t gates);
/* The same for those that share an event with a chosen match. */
void crowd_call_sharers(struct workspace *work, const struct keyed *keyed, const struct outcomes *matches);

/* streak.c: true if the event is to meet the key's partial matches, which are then ready for it. */
bool streak_prepare(struct workspace *work, struct keyed *keyed, uint64_t gates);

/* convoy.c */
bool rule_has_convoys(const struct rule *rule);
/* True if that is all that the workspace's event does to the key. If not, the key is left with no followers,
 * and the event has yet to meet the partial matches that remain. */
bool convoy_meet(struct workspace *work, struct keyed *keyed, uint64_t gates);
/* Makes partial matches of the followers, if it has any. */
void convoy_disband(struct workspace *work, struct keyed *keyed);
/* Undoes that, if nothing has changed since. */
void convoy_regroup(struct workspace *work, struct keyed *keyed, uint8_t followers);

/* judge.c: what the workspace's event does to a partial match, with a bit for each way. */
struct verdict {
    uint64_t open, took;
    bool completes; /* As it is. */
};

static inline bool verdict_is_fatal(struct verdict verdict) {
    return !verdict.open && !verdict.took && !verdict.completes;
}

struct verdict judge(struct workspace *work, const struct keyed *keyed, const struct partial *partial,
                     uint64_t gates);
/* The one that the workspace's event may start a match from. It lasts until the next call. */
const struct partial *empty_match(struct workspace *work, const struct keyed *keyed);

void outcomes_add(struct outcomes *outcomes, struct outcome outcome);
/* Releases them all. */
void outcomes_clear(struct pool *pool, struct outcomes *outcomes);

/* meet.c: lets the workspace's event meet the key's partial matches, and start one. Returns the earliest
 * deadline of those that it made, if the rule has gaps. */
event_time meet_event(struct workspace *work, struct keyed *keyed, uint64_t gates);
/* Gives an empty key the partial match of its instance's opening, which takes the event. */
void open_key(struct workspace *work, struct keyed *keyed, struct event *event);

/* expire.c: closes the ways whose deadline is `time`. */
void expire_ways(struct workspace *work, struct keyed *keyed, event_time time);
event_time partial_deadline(const struct rule *rule, const struct partial *partial);
event_time keyed_deadline(const struct keyed *keyed);

/* skip.c: reports the workspace's outcomes, and those that waited, as the rule's skip mode has it. */
void report_outcomes(struct workspace *work, struct keyed *keyed);

/* order.c: zero for equal (step, event) lists, whichever ways made them. */
int compare_lists(const struct trail *a, const struct trail *b);
/* Sorts matches into the order of the skip queue, or timeouts into the order that they are judged in, and
 * leaves one of each list. */
void outcomes_order(struct pool *pool, const struct rule *rule, struct outcomes *outcomes,
                    enum match_kind kind);
/* Leaves one of each set of partial matches that have equal lists and states. */
void partials_merge_equal(struct pool *pool, const struct rule *rule, struct buffer *partials);

#endif
