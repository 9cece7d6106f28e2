/* Adds what a match task has counted for each rule to the job's meters. All versions of a rule count as one.
 */
#include <stdlib.h>

#include "cep/operators/match/worker.h"
#include "patterns/engine/inspect.h"

static const event_time INTERVAL = 250 * MILLISECOND;

const struct meter_family rule_meter_families[RULE_METERS] = {
    [RULE_EVENTS] = {"weir_rule_events_total",
                     "Events that some step of the rule may have a use for.",
                     METER_COUNTER,
                     {"rule"}},
    [RULE_COST] = {"weir_rule_cost_seconds_total",
                   "Time spent in matching the rule, estimated from a sample.",
                   METER_COUNTER,
                   {"rule"}},
    [RULE_ALERTS] = {"weir_rule_alerts_total", "Alerts that the rule has raised.", METER_COUNTER, {"rule"}},
    [RULE_SHED] = {"weir_rule_shed_matches_total",
                   "Started matches that were dropped at a limit.",
                   METER_COUNTER,
                   {"rule"}},
    [RULE_KEYS] = {"weir_rule_keys", "Keys that have something pending.", METER_SUM, {"rule"}},
    [RULE_PARTIALS] = {"weir_rule_partial_matches",
                       "Matches that have started and are still open.",
                       METER_SUM,
                       {"rule"}},
    [RULE_INCIDENTS] = {"weir_rule_open_incidents",
                        "Incidents that are not yet resolved.",
                        METER_SUM,
                        {"rule"}},
    [RULE_ENABLED] = {"weir_rule_enabled", "1 if the rule is on, and 0 if it is off.", METER_GAUGE, {"rule"}},
};

static const struct meter_family matched_family = {"weir_matched_until_timestamp_seconds",
                                                   "The event time up to which a task has matched.",
                                                   METER_GAUGE,
                                                   {"task"}};

struct rule_meters {
    struct meter *meters[RULE_METERS];
    int64_t shares[RULE_METERS]; /* This task's in each gauge... */
    int64_t sums[RULE_METERS];   /* ...and what it is about to be. */
    bool is_listed;
};

static struct rule_meters *meters_of(struct worker *worker, const struct variable *rule) {
    struct rule_meters *own = g_hash_table_lookup(worker->rule_meters, rule);
    if (own) return own;
    g_hash_table_insert(worker->rule_meters, (void *)rule, own = alloc_zeroed(1, sizeof *own));
    for (size_t i = 0; i < RULE_METERS; i++)
        own->meters[i] = meters_use(worker->shared->setup->meters, &rule_meter_families[i], &rule->name);
    return own;
}

void open_meters(struct worker *worker) {
    if (!setup_is_watched(worker->shared->setup)) return;
    char task[12];
    snprintf(task, sizeof task, "%u", stage_index(worker->stage));
    worker->rule_meters = g_hash_table_new_full(NULL, NULL, NULL, free);
    worker->matched_until =
        meters_use(worker->shared->setup->meters, &matched_family, (const char *[]){task});
    meter_set(worker->matched_until, METER_UNKNOWN);
    matcher_measure(worker->matcher, stage_clock(worker->stage));
}

void count_for_rule(struct worker *worker, const struct rule *rule, enum rule_meter kind, uint64_t count) {
    if (worker->rule_meters) meter_add(meters_of(worker, rule->variable)->meters[kind], (int64_t)count);
}

/* True if the rule is gone. */
static gboolean publish(void *rule, void *item, void *self) {
    (void)rule;
    const struct worker *worker = self;
    struct rule_meters *own = item;
    bool is_gone = !own->is_listed;
    for (size_t i = RULE_KEYS; i <= RULE_INCIDENTS; i++) {
        meter_add(own->meters[i], own->sums[i] - own->shares[i]);
        own->shares[i] = own->sums[i];
        own->sums[i] = 0;
    }
    for (size_t i = 0; is_gone && i < RULE_METERS; i++)
        meters_leave(worker->shared->setup->meters, own->meters[i]);
    own->is_listed = false;
    return is_gone;
}

static bool is_enabled(const struct worker *worker, GHashTable *awaited, const struct variable *rule) {
    const struct edit *edit = g_hash_table_lookup(awaited, rule);
    return (edit ? edit->values[0] : values_read(worker->values, rule, worker_present(worker))).integer;
}

static void update_meters(struct worker *worker) {
    GHashTable *awaited = awaited_edits(worker);
    for (const struct member *member = worker->active_rules->members;
         member < worker->active_rules->members + worker->active_rules->count; member++) {
        struct rule_meters *own = meters_of(worker, member->rule->variable);
        struct member_counts counts = matcher_take_counts(worker->matcher, member);
        meter_add(own->meters[RULE_EVENTS], (int64_t)counts.events);
        meter_add(own->meters[RULE_COST], (int64_t)counts.cost);
        own->sums[RULE_KEYS] += (int64_t)counts.keys;
        own->sums[RULE_PARTIALS] += (int64_t)counts.partials;
        own->sums[RULE_INCIDENTS] += (int64_t)counts.incidents;
        own->is_listed = true;
        if (!stage_index(worker->stage))
            meter_set(own->meters[RULE_ENABLED], is_enabled(worker, awaited, member->rule->variable));
    }
    g_hash_table_unref(awaited);
    g_hash_table_foreach_remove(worker->rule_meters, publish, worker);
    meter_set(worker->matched_until, worker->done > TIME_MIN + 1 ? worker->done : METER_UNKNOWN);
}

/* The task calls this whenever it has done anything, so one that is idle is woken once more at most. */
bool tend_meters(void *self, struct pause *pause) {
    struct worker *worker = self;
    report_limits_by_clock(worker, pause);
    if (!worker->rule_meters || !worker->active_rules) return false;
    event_time now = clock_steady(stage_clock(worker->stage));
    if (now >= worker->meters_due_at) {
        update_meters(worker);
        worker->meters_due_at = now + INTERVAL;
    } else {
        pause->longest = time_min(pause->longest, worker->meters_due_at - now);
    }
    return false;
}
