/* Runs rules over keyed events. It is told the time, and has no clock or thread of its own. Each level of
 * rules has a time of its own.
 *
 * An event costs a look-up in the store (keys.h) for each rule that it was routed to. It then goes to that
 * key's monitor (monitor.h) and to its runs (patterns/runs/runs.h). Each key has one timer, for its earliest
 * deadline. */
#ifndef WEIR_PATTERNS_ENGINE_MATCHER_H
#define WEIR_PATTERNS_ENGINE_MATCHER_H

#include "base/event/codec.h"
#include "base/report/fast_paths.h"
#include "base/time/clock.h"
#include "patterns/compile/active_rules.h"
#include "patterns/route/router.h"
#include "patterns/runs/trace.h"
#include "patterns/spill/storage.h"

enum match_kind { MATCH_COMPLETE, MATCH_TIMEOUT, MATCH_RESOLVED, MATCH_RETRACTED };

enum resolve_reason { REASON_CONDITION, REASON_NO_DATA, REASON_DISABLED, REASON_DELETED, REASON_CHANGED };

/* Borrowed for the length of the call that reports it. */
struct match {
    const struct rule *rule;
    enum match_kind kind;
    event_time time;
    event_time
        now; /* The key's clock when it is reported: later than `time` if it has waited in a skip queue. */
    event_time delivered; /* The time of its level then. */
    bool is_late;         /* A late event has brought it about, or a clock that one has set back. */
    bool at_deadline;
    bool follows_update;  /* An update or a switch has brought it about, after the events of its time. */
    bool is_read;         /* As its member's. */
    bool may_lack_fields; /* Its events may have been packed before the rule's wording named some of its
                             fields. */
    struct text key;
    const struct trail *trail; /* For MATCH_RESOLVED, only the key's latest event. */

    const struct window *window;
    const struct event *previous; /* The key's event before the latest, or NULL. */
    enum resolve_reason
        reason; /* Of a MATCH_RESOLVED. Unless it is `at_deadline`, the latest event met its condition. */
    bool is_out_of_turn; /* Its level is not the one that is running. */
    bool is_withheld;    /* By `suppress` or an open incident: its actions run, but it is no alert. */
    bool has_acted;      /* It has been reported before, as withheld. */
    uint64_t suppressed; /* How many were since the last alert. */
    /* NULL, or where the handler leaves what it wants back in the MATCH_RESOLVED, which has it here. Not
     * empty. */
    struct buffer *memo;
    bool is_delayed;     /* It is withheld, and `memo` is for all that the handler needs to send it later. */
    struct text delayed; /* Empty, or such a memo, whose time has come. `trail` is then only the key's latest
                            event. */
    /* NULL, or where the handler leaves what it needs to take this alert back. A MATCH_RETRACTED has it here.
     */
    struct buffer *receipt;
    bool closes; /* A MATCH_RETRACTED takes back the alert that stands for its key at present. */
};

/* Started matches that an overloaded key has dropped. */
struct eviction {
    const struct rule *rule;
    struct text key;
    bool is_for_work; /* If not, it had too many runs. */
    uint64_t count;
    event_time time;
};

/* Returns the event, packed with the fields that the rule keeps, until the next call; or fails the wire. It
 * may be called in the middle of an event. */
typedef const struct event *event_reader(void *context, const struct rule *rule, struct wire *wire);

/* It borrows all of these. Only the evaluator and `on_match` are needed. */
struct matcher_options {
    struct evaluator *evaluator;
    void *context; /* For the four functions. */
    void (*on_match)(void *context, const struct match *match);
    /* For when a rule is changed: gives an event again, until the next call, with every field that the active
     * rules keep. */
    const struct event *(*complete)(void *context, const struct event *event);
    void (*on_eviction)(void *context, const struct eviction *eviction); /* With none there is no limit. */
    /* For a late event that the rule cannot use. With none, no event may be late, and no alert is taken back.
     */
    void (*on_unplaced)(void *context, const struct rule *rule, const struct event *event,
                        event_time delivered);
    size_t runs_max, work; /* For one key of one rule, as in `struct run_limits`. */
    /* What does not fit into so many bytes goes to the storage. With none, there is no such limit. */
    size_t bytes_max;
    const struct storage *storage;
    struct event_codec events;
    event_reader *read_event; /* It is given the codec's context. */
    bool is_saved;            /* matcher_save() will be called. */
    struct fast_paths *fast_paths;
    const struct tracer *tracer;
    const struct clock *clock; /* With one it counts each rule's events, and times a sample of them. */
};

/* It starts with no rules. */
struct matcher *matcher_new(const struct matcher_options *options);
/* Accepts NULL. */
void matcher_free(struct matcher *matcher);

/* For levels whose time is to move before they have a rule: it then has at least so many. */
void matcher_add_levels(struct matcher *matcher, uint32_t count);

/* These two resolve the incidents of what they drop, at the evaluator's time. */
/* Takes on the active rules' members, and drops the others. A new version takes over what it can from the one
 * before. It borrows their rules until the next list of active rules. The levels whose members change must
 * have reached the evaluator's time. Returns how many matches it dropped, as does the next. */
uint64_t matcher_set_rules(struct matcher *matcher, const struct active_rules *active_rules);
/* For a rule that is switched off: drops the started matches of every version that is on the level.
 * `is_in_turn` tells that the level is the one that is running. */
uint64_t matcher_drop(struct matcher *matcher, const struct variable *rule, uint32_t level, bool is_in_turn);
/* The serial of a retiring member that has no match left and has not been named before, or 0. */
uint32_t matcher_take_finished(struct matcher *matcher);

/* Lets every deadline of the level up to and including `time` pass. All events of that time must have been
 * fed. */
void matcher_advance(struct matcher *matcher, uint32_t level_number, event_time time);
/* The same, where events of that time may follow. */
void matcher_approach(struct matcher *matcher, uint32_t level_number, event_time time);
/* Frees what was kept for late events that can no longer use it, when all levels have reached that time. */
void matcher_forget(struct matcher *matcher, event_time time);
/* Advances the level to `delivered`, and gives the event to those of the keys' members that are on it. That
 * is the event's own time unless it is late, and must not fall from one call to the next. The event is copied
 * if it is kept. */
void matcher_feed(struct matcher *matcher, uint32_t level, const struct event *event, event_time delivered,
                  const struct routed_key *const *keys, size_t count);
/* For keys that are about to be fed. Returns how many of them were worth it at once, which is at least one.
 */
size_t matcher_prefetch(struct matcher *matcher, const struct routed_key *const *keys, size_t count);
/* Starts a key that the member does not have, at the event's time. For a pattern the event is a first step's.
 */
void matcher_expect(struct matcher *matcher, const struct member *member, const struct event *event,
                    struct text name);

/* Between events, these three need a storage. The first does a few milliseconds of its work that can wait,
 * and returns true if there is more. */
bool matcher_tidy(struct matcher *matcher);
/* Returns the memory that it no longer uses to the system. */
void matcher_trim(struct matcher *matcher);

struct matcher_usage {
    uint64_t bytes, cold_keys, loads;
};

struct matcher_usage matcher_usage(const struct matcher *matcher);

/* Reports each way that the evaluator's event could take in the traced key, and changes nothing. */
void matcher_inspect(struct matcher *matcher);

/* Perhaps only of those that can lead to an alert. It may be early. TIME_MAX if there is
 * none, as with the next. */
event_time matcher_earliest_deadline(const struct matcher *matcher, uint32_t level);
/* The time of the earliest match that waits in a skip queue. It may be early. */
event_time matcher_earliest_waiting(const struct matcher *matcher);
/* Ends the level's input at `time`: drops its partial matches and empties its skip queues. Returns how many
 * had a deadline ahead. */
uint64_t matcher_finish(struct matcher *matcher, uint32_t level, event_time time);

#endif
