#include "cep/operators/match/meters.h"

#include <stdlib.h>

#include "cep/operators/match/updates.h"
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
    [RULE_UNPLACED] =
        {"weir_rule_unplaced_events_total",
         "Late events that came after a later one of their key, and that the rule could not use.",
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
    [RULE_MATCHED_UNTIL] = {"weir_rule_matched_until_timestamp_seconds",
                            "The event time up to which the rule has been matched.",
                            METER_GAUGE,
                            {"rule"}},
};

static const struct meter_family matched_family = {
    "weir_matched_until_timestamp_seconds",
    "The event time up to which a task has matched every rule.",
    METER_GAUGE,
    {"task"}};

static const struct meter_family waits_family = {"weir_rule_waits_for",
                                                 "1 for each source whose watermark the rule waits for.",
                                                 METER_GAUGE,
                                                 {"rule", "source"}};

struct rule_meters {
    struct meter *meters[RULE_METERS];
    int64_t shares[RULE_METERS]; /* This task's in each gauge... */
    int64_t sums[RULE_METERS];   /* ...and what it is about to be. */
    bool is_listed;
    struct meter *waits[]; /* By stream, in the first task. NULL for one that it does not wait for. */
};

struct task_meters {
    const struct match_task *task;
    GHashTable *by_rule;
    struct meter *matched_until;
    event_time due_at;
};

static struct rule_meters *meters_of(struct task_meters *meters, const struct variable *rule) {
    struct rule_meters *own = g_hash_table_lookup(meters->by_rule, rule);
    if (own) return own;
    g_hash_table_insert(meters->by_rule, (void *)rule,
                        own = alloc_zeroed(1, sizeof *own + meters->task->shared->spec->stream_count *
                                                                sizeof(struct meter *)));
    for (size_t i = 0; i < RULE_METERS; i++)
        own->meters[i] = meters_use(meters->task->shared->spec->meters, &rule_meter_families[i], &rule->name);
    return own;
}

struct task_meters *task_meters_new(const struct match_task *task) {
    if (!spec_is_watched(task->shared->spec)) return NULL;
    char index[12];
    snprintf(index, sizeof index, "%u", stage_index(task->stage));
    struct task_meters *meters = alloc_bytes(sizeof *meters);
    *meters = (struct task_meters){
        task, g_hash_table_new_full(NULL, NULL, NULL, free),
        meters_use(task->shared->spec->meters, &matched_family, (const char *[]){index}), 0};
    meter_set(meters->matched_until, METER_UNKNOWN);
    return meters;
}

void task_meters_free(struct task_meters *meters) {
    if (meters) g_hash_table_unref(meters->by_rule);
    free(meters);
}

void task_meters_add(struct task_meters *meters, const struct rule *rule, enum rule_meter kind,
                     uint64_t count) {
    if (meters) meter_add(meters_of(meters, rule->variable)->meters[kind], (int64_t)count);
}

/* With no group, it waits for none. */
static void show_waits(const struct job_spec *spec, struct rule_meters *own, const struct variable *rule,
                       const struct rule_group *group) {
    for (size_t i = 0; i < spec->stream_count; i++) {
        bool waits = group && group->waits_for[i] && !spec->streams[i]->is_gone;
        if (!waits && own->waits[i]) meters_leave(spec->meters, g_steal_pointer(&own->waits[i]));
        if (!waits || own->waits[i]) continue;
        own->waits[i] =
            meters_use(spec->meters, &waits_family, (const char *[]){rule->name, spec->stream_names[i]});
        meter_set(own->waits[i], 1);
    }
}

/* True if the rule is gone. */
static gboolean publish(void *rule, void *item, void *self) {
    const struct task_meters *meters = self;
    struct rule_meters *own = item;
    bool is_gone = !own->is_listed;
    for (size_t i = RULE_KEYS; i <= RULE_INCIDENTS; i++) {
        meter_add(own->meters[i], own->sums[i] - own->shares[i]);
        own->shares[i] = own->sums[i];
        own->sums[i] = 0;
    }
    for (size_t i = 0; is_gone && i < RULE_METERS; i++)
        meters_leave(meters->task->shared->spec->meters, own->meters[i]);
    if (is_gone) show_waits(meters->task->shared->spec, own, rule, NULL);
    own->is_listed = false;
    return is_gone;
}

static bool is_enabled(const struct match_task *task, GHashTable *awaited, const struct variable *rule) {
    const struct edit *edit = g_hash_table_lookup(awaited, rule);
    return (edit ? edit->values[0] : values_read(task->values, rule, task_present(task))).integer;
}

static void show_time(const struct match_task *task, struct rule_meters *own, const struct member *member,
                      const struct rule_group *group) {
    meter_set(own->meters[RULE_MATCHED_UNTIL], group->done > TIME_MIN + 1 ? group->done : METER_UNKNOWN);
    show_waits(task->shared->spec, own, member->rule->variable, group);
}

/* A new rule waits for its streams before it has started, too. */
static void list_awaited_rules(struct task_meters *meters, GHashTable *awaited) {
    const struct match_task *task = meters->task;
    const struct active_rules *list = updates_awaited_rules(task->updates);
    for (size_t i = 0; list && i < list->count; i++) {
        const struct member *member = &list->members[i];
        const struct rule_group *group = groups_find(task->groups, list, member);
        if (member->retiring || !group) continue;
        struct rule_meters *own = meters_of(meters, member->rule->variable);
        if (own->is_listed) continue;
        own->is_listed = true;
        meter_set(own->meters[RULE_ENABLED], is_enabled(task, awaited, member->rule->variable));
        show_time(task, own, member, group);
    }
}

static void update_meters(struct task_meters *meters) {
    const struct match_task *task = meters->task;
    GHashTable *awaited = updates_awaited_edits(task->updates);
    for (size_t i = 0; i < task->active_rules->count; i++) {
        const struct member *member = &task->active_rules->members[i];
        struct rule_meters *own = meters_of(meters, member->rule->variable);
        struct member_counts counts = matcher_take_counts(task->matcher, member);
        meter_add(own->meters[RULE_EVENTS], (int64_t)counts.events);
        meter_add(own->meters[RULE_COST], (int64_t)counts.cost);
        own->sums[RULE_KEYS] += (int64_t)counts.keys;
        own->sums[RULE_PARTIALS] += (int64_t)counts.partials;
        own->sums[RULE_INCIDENTS] += (int64_t)counts.incidents;
        own->is_listed = true;
        if (stage_index(task->stage) || member->retiring) continue;
        meter_set(own->meters[RULE_ENABLED], is_enabled(task, awaited, member->rule->variable));
        const struct rule_group *group = groups_at(task->groups, 0);
        for (size_t j = 1; !group_has_level(group, member->level); j++) group = groups_at(task->groups, j);
        show_time(task, own, member, group);
    }
    if (!stage_index(task->stage)) list_awaited_rules(meters, awaited);
    g_hash_table_unref(awaited);
    g_hash_table_foreach_remove(meters->by_rule, publish, meters);
    meter_set(meters->matched_until, task->done > TIME_MIN + 1 ? task->done : METER_UNKNOWN);
}

void task_meters_hurry(struct task_meters *meters) {
    if (meters) meters->due_at = 0;
}

void task_meters_update(struct task_meters *meters, struct pause *pause) {
    if (!meters || !meters->task->active_rules) return;
    event_time now = clock_steady(stage_clock(meters->task->stage));
    if (now >= meters->due_at) {
        update_meters(meters);
        meters->due_at = now + INTERVAL;
    } else {
        pause->longest = time_min(pause->longest, meters->due_at - now);
    }
}
