/* The state of a match task, for the files of this folder.
 *
 * Everything before `done` has been handled. When no rule changes or feeds another, a task moves `done` to
 * its watermark by itself. Otherwise all tasks move it together, in rounds:
 *
 *     progress ⇄ ─▶ level 0 to the bound ─▶ level done ⇄ ─▶ level 1 to the bound ─▶ ... ─▶ updates
 *
 * where ⇄ is an aligned broadcast event from every task to every task, behind the actions and derived events
 * that its sender has caused. */
#ifndef WEIR_CEP_OPERATORS_MATCH_WORKER_H
#define WEIR_CEP_OPERATORS_MATCH_WORKER_H

#include "cep/alert/alert.h"
#include "cep/explain/explainer.h"
#include "cep/operators/route/dispatch.h"
#include "cep/state/sent.h"
#include "cep/tables/remote_lookup.h"
#include "connectors/format/decoder.h"
#include "patterns/data/values.h"
#include "streams/order/heap.h"
#include "streams/order/sorter.h"

enum phase { BETWEEN_ROUNDS, AWAITING_PROGRESS, AWAITING_LEVEL };

struct round {
    enum phase phase;
    event_time bound;
    uint32_t level;
    bool is_last;            /* The input is over, and this round empties the skip queues... */
    event_time closing_time; /* ...at this time: that of the last event or alert. */
};

struct worker {
    const struct shared *shared;
    struct stage *stage;
    event_time watermark, done;
    bool has_ended;
    struct ending ending;
    struct round round;
    struct checkpoint *barrier; /* One that waits for the rounds to catch up. */
    uint64_t safe;              /* The number of the last update that a stored checkpoint holds. */
    event_time first_event;     /* The earliest that any source has read. */
    bool has_begun;             /* The keys that the first rules expect have been started. */
    uint32_t expected_serial;   /* Members up to this one have had theirs started. */
    bool may_start;             /* A checkpoint holds what the task started with, or there are none. */

    struct sorter *waiting;
    struct buffer
        pulled; /* A batch of the earliest events, out of the sorter so that each level can read them. */
    size_t pulled_count;
    struct record_heap
        agenda; /* Derived events, and moments at which a rule may go off. It owns their data. */
    struct record_heap updates; /* By their times and numbers, which is the order that they apply in. */
    uint64_t last_unsafe;       /* The number of the last that came before it was safe. Until it is... */
    event_time unsafe_from;     /* ...this is the earliest time of those that are not. */

    const struct active_rules *active_rules;
    bool *level_has_effects;
    struct values *values;
    struct evaluator evaluator;
    struct matcher *matcher;
    const struct routed_key **own_keys;
    size_t own_key_capacity;

    struct remote_lookup *remote; /* NULL unless some table is partitioned over several hosts. */
    GHashTable *lookups; /* By a member's serial: its reads of those whose keys an event alone gives. */
    struct evaluator lookup_evaluator;

    struct alert_writer writer;
    struct buffer
        unread; /* Alerts that arose out of turn, as packed events. Rules read them in the next round. */
    event_time latest_alert;
    struct sent_mark *sent; /* NULL without checkpoints. */
    GHashTable *loss_reports;
    uint64_t totals_seen[4];
    GHashTable *rule_meters; /* By variable. NULL unless there is an API. */
    struct meter *matched_until;
    event_time meters_due_at;
    struct decoder *decoder; /* With the dispatcher: for alerts that other rules read. */
    struct dispatcher dispatcher;
};

/* The first time that is still to be matched. */
static inline event_time worker_present(const struct worker *worker) {
    return time_max(worker->done, TIME_MIN + 1);
}

/* meters.c */
enum rule_meter {
    RULE_EVENTS,
    RULE_COST,
    RULE_ALERTS,
    RULE_SHED,
    RULE_KEYS,
    RULE_PARTIALS,
    RULE_INCIDENTS,
    RULE_ENABLED,
    RULE_METERS
};
extern const struct meter_family rule_meter_families[RULE_METERS];
void open_meters(struct worker *worker);
void count_for_rule(struct worker *worker, const struct rule *rule, enum rule_meter kind, uint64_t count);
bool tend_meters(void *self, struct pause *pause);

/* run.c: takes one level through the events, deadlines and agenda before `bound`. */
void run_level(struct worker *worker, uint32_t level, event_time bound);
/* When every level has been run: forgets what they have used, and moves `done`. */
void reach(struct worker *worker, event_time bound);
/* Moves some events before the watermark to `pulled`, and returns a time before which it has them all. */
event_time pull_events(struct worker *worker);
/* Adds the keys that this task owns to the first `count` in `own_keys`, and returns the new count. */
size_t pick_keys(struct worker *worker, const struct routed *routed, size_t count);
void add_to_agenda(struct worker *worker, const struct record *record);
void add_switch_check(struct worker *worker, const struct variable *rule, event_time time);
/* That of the input's last event, once it has ended. */
event_time closing_time(const struct worker *worker);

/* lookups.c */
void plan_lookups(struct worker *worker);
/* For the pulled events before the bound. */
void look_ahead(struct worker *worker, event_time bound);

/* rounds.c: goes on for as long as it can without another message. */
void drive(struct worker *worker);
extern const struct broadcast_type progress_type, level_done_type;
void on_progress(void *self, const struct broadcast *copies, size_t count);
void on_level_done(void *self, const struct broadcast *copies, size_t count);

/* updates.c */
void schedule_update(struct worker *worker, struct update *update, event_time time);
/* The first time that the next update is in force for, or TIME_MAX. */
event_time next_update_time(const struct worker *worker);
void apply_due_updates(struct worker *worker);
/* The last edit of each param and switch, by variable, among the updates that wait only for the watermark. To
 * whoever sent them they are in force. */
GHashTable *awaited_edits(const struct worker *worker);
void report_finished_members(struct worker *worker);
/* The watermark, or less while an update is not yet safe. */
event_time open_until(const struct worker *worker);

/* expect.c: for new members, and for the rows that the update, which may be NULL, adds to tables. */
void expect_keys(struct worker *worker, const struct update *update, event_time time);
/* Before the task goes on to `limit`. */
void begin_time(struct worker *worker, event_time limit);

/* state.c */
void save_worker(struct worker *worker, struct checkpoint *checkpoint);
bool load_worker(struct worker *worker, const struct checkpoint *checkpoint, struct error *err);

/* limits.c */
void on_shedding(void *context, const struct shedding *shedding);
/* Each reports the losses that are due: now that `done` has moved; by the clock, in the service; and before
 * the task ends.
 */
void report_other_limits(struct worker *worker);
void report_limits_by_clock(struct worker *worker, struct pause *pause);
void report_all_limits(struct worker *worker);

/* effects.c */
void on_match(void *context, const struct match *reported);
/* The event with every field that is kept now. It lasts until the next call. */
const struct event *complete_event(void *context, const struct event *event);
void keep_unread(struct worker *worker, uint32_t stream, struct text json);
/* Before a round. Returns the time that it gave them, or TIME_MAX if there were none. */
event_time send_unread(struct worker *worker);

static inline const struct event *unread_at(const struct worker *worker, size_t offset) {
    return (const struct event *)(worker->unread.data + offset);
}

extern const struct broadcast_type action_type;
void on_action(void *self, const struct broadcast *copy, size_t count);
void take_change(struct worker *worker, const struct change *change);
/* The routed event in a record that has come over the feedback edge. */
const struct routed *derived_routed(const struct record *record);

#endif
