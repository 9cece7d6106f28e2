#include "cep/operators/match/updates.h"

#include "cep/operators/match/backend.h"
#include "cep/operators/match/edits.h"
#include "cep/operators/match/expect.h"
#include "cep/rules/safe_updates.h"

struct pending {
    struct update *update;
    event_time time;
    uint64_t dropped;
    GHashTable *together; /* The groups that must apply it at once. NULL until that has been worked out. */
};

struct updates {
    struct match_task *task;
    struct effects *effects;
    GSequence *pending;
    uint64_t by_all, by_any; /* How many have been applied. */
    struct safe_updates safe;
    uint64_t last_expected;   /* Its number. */
    event_time expected_from; /* No update up to that one that is not yet scheduled gets an earlier time. */
};

static void free_pending(void *item) {
    struct pending *pending = item;
    if (pending->together) g_hash_table_unref(pending->together);
    g_free(pending);
}

struct updates *updates_new(struct match_task *task, struct effects *effects) {
    struct updates *updates = g_new(struct updates, 1);
    *updates = (struct updates){.task = task,
                                .effects = effects,
                                .pending = g_sequence_new(free_pending),
                                .safe = safe_updates_start(task->shared->opening->update_count,
                                                           task->shared->spec->checkpoint_interval),
                                .expected_from = TIME_MAX};
    return updates;
}

void updates_free(struct updates *updates) {
    if (updates) g_sequence_free(updates->pending);
    g_free(updates);
}

void updates_expect(struct updates *updates, const struct update *update, event_time time) {
    if (update->number <= updates->last_expected) return;
    updates->last_expected = update->number;
    updates->expected_from = time_min(updates->expected_from, time);
    if (update->active_rules) groups_prepare(updates->task->groups, update);
}

static int by_time(const void *left, const void *right, void *unused) {
    (void)unused;
    const struct pending *a = left, *b = right;
    if (a->time != b->time) return a->time < b->time ? -1 : 1;
    return (a->update->number > b->update->number) - (a->update->number < b->update->number);
}

void updates_schedule(struct updates *updates, struct update *update, event_time time) {
    updates_expect(updates, update, time);
    if (update->number == updates->last_expected) updates->expected_from = TIME_MAX;
    g_sequence_insert_sorted(updates->pending,
                             g_memdup2(&(struct pending){update, time, 0, NULL}, sizeof(struct pending)),
                             by_time, NULL);
    safe_updates_on_offer(&updates->safe, update->number, time);
    stage_broadcast(updates->task->stage, &update_timed,
                    &(struct update_report){.number = update->number, .time = time});
}

void updates_release(struct updates *updates, uint64_t last) {
    safe_updates_on_release(&updates->safe, last);
}

/* NULL past the last. */
static struct pending *pending_at(const struct updates *updates, uint64_t applied) {
    GSequenceIter *at = g_sequence_get_iter_at_pos(updates->pending, (gint)(applied - updates->by_all));
    return g_sequence_iter_is_end(at) ? NULL : g_sequence_get(at);
}

/* A source task that has not offered an update yet may have none of the group's streams, and so not hold it
 * back. */
event_time updates_limit(const struct updates *updates, const struct rule_group *group) {
    event_time watermark =
        time_min(groups_watermark(updates->task->groups, group), time_add(updates->expected_from, 1));
    return safe_updates_limit(&updates->safe, group->done, watermark);
}

event_time updates_next_time(const struct updates *updates, const struct rule_group *group) {
    const struct pending *next = pending_at(updates, group->applied);
    return next ? next->time + 1 : TIME_MAX;
}

/* ---- Which groups must apply an update together. */

static bool is_no_longer_changed(const struct active_rules *before, const struct active_rules *after,
                                 const struct variable *variable) {
    return active_rules_act_on(before, variable) && !active_rules_act_on(after, variable);
}

/* Its versions share their incidents, and a new rule needs all that actions have done so far to what it
 * reads. */
static GHashTable *find_together(const struct rule_groups *groups, const struct active_rules *before,
                                 const struct active_rules *after) {
    GHashTable *together = g_hash_table_new(NULL, NULL), *homes = g_hash_table_new(NULL, NULL);
    for (const struct member *member = before->members; member < before->members + before->count; member++)
        g_hash_table_insert(homes, GUINT_TO_POINTER(member->serial), groups_find(groups, before, member));
    GHashTable *current = g_hash_table_new(NULL, NULL);
    for (const struct member *member = before->members; member < before->members + before->count; member++) {
        if (!member->retiring)
            g_hash_table_insert(current, (void *)member->rule->variable,
                                g_hash_table_lookup(homes, GUINT_TO_POINTER(member->serial)));
    }
    for (const struct member *member = after->members; member < after->members + after->count; member++) {
        struct rule_group *to = groups_find(groups, after, member),
                          *from = g_hash_table_lookup(homes, GUINT_TO_POINTER(member->serial));
        bool needs_linked =
            !from && !member->is_linked && is_no_longer_changed(before, after, member->rule->variable);
        for (size_t i = 0; !from && !member->is_linked && i < member->rule->read_count; i++)
            needs_linked |= is_no_longer_changed(before, after, member->rule->reads[i]);
        if (!from) from = g_hash_table_lookup(current, member->rule->variable);
        if (from && from != to) g_hash_table_add(together, from);
        if (needs_linked) g_hash_table_add(together, groups_linked(groups));
        if (needs_linked || (from && from != to)) g_hash_table_add(together, to);
    }
    g_hash_table_unref(homes);
    g_hash_table_unref(current);
    return together;
}

/* ---- Applying. */

static bool is_due(const struct updates *updates, const struct rule_group *group,
                   const struct pending *next) {
    return next->time < group->done && next->update->number <= updates->safe.last;
}

static void use_routing(struct match_task *task, const struct routing *routing) {
    dispatcher_use(task->dispatcher, routing);
    decoder_use(task->decoder, routing->lookup);
    task->evaluator->stream_names = task->writer->evaluator.stream_names = routing->streams.names;
}

static uint32_t last_serial(const struct active_rules *list) {
    uint32_t last = 0;
    for (size_t i = 0; list && i < list->count; i++) last = MAX(last, list->members[i].serial);
    return last;
}

static void change_rules(struct updates *updates, struct pending *next, struct rule_group **groups,
                         size_t count) {
    struct match_task *task = updates->task;
    const struct active_rules *list = next->update->active_rules;
    for (size_t i = 0; i < count; i++) {
        groups_use(task->groups, groups[i], list);
        groups[i]->last_list = next->update->number;
        groups[i]->rules_since = time_max(groups[i]->rules_since, time_add(next->time, 1));
        if (groups[i]->is_linked && !list->has_rounds) effects_drop_unread(updates->effects);
    }
    task->active_rules = groups_join_rules(task->groups);
    if (task->remote) remote_lookup_plan(task->remote, task->active_rules, task->evaluator->stream_names);
    next->dropped += matcher_set_rules(task->matcher, task->active_rules);
    backend_forget_rules(task->backend);
}

/* The groups are all at this update. */
static void apply(struct updates *updates, struct pending *next, struct rule_group **groups, size_t count) {
    struct match_task *task = updates->task;
    struct update *update = next->update;
    const struct active_rules *before = groups[0]->rules;
    bool is_first = groups[0]->applied == updates->by_any;
    updates->by_any += is_first;
    task->evaluator->now = next->time;
    if (update->active_rules && is_first) use_routing(task, update->routing);
    if (update->active_rules) change_rules(updates, next, groups, count);
    for (size_t i = 0; i < count; i++)
        next->dropped += edits_apply(task, groups[i], before, update, next->time, is_first && !i);
    for (size_t i = 0; i < count; i++) {
        groups[i]->applied++;
        if (groups[i]->has_begun)
            expect_keys(task, groups[i], update->active_rules ? last_serial(before) : UINT32_MAX, update,
                        next->time);
    }
}

/* Removes the groups that have no rule to come, and reports the updates that all the others have applied. */
static void conclude(struct updates *updates) {
    struct rule_groups *groups = updates->task->groups;
    uint64_t by_all = UINT64_MAX;
    struct rule_group *group;
    for (size_t i = 0; (group = groups_at(groups, i));) {
        if (!group->has_rules && group->last_list >= group->last_needed) {
            groups_remove(groups, group);
        } else {
            by_all = MIN(by_all, group->applied);
            i++;
        }
    }
    for (; updates->by_all < by_all; updates->by_all++) {
        const struct pending *first = pending_at(updates, updates->by_all);
        stage_broadcast(updates->task->stage, &update_applied,
                        &(struct update_report){.number = first->update->number, .dropped = first->dropped});
        g_sequence_remove(g_sequence_get_begin_iter(updates->pending));
    }
}

/* False if it has to wait. */
static bool apply_next(struct updates *updates, struct rule_group *group, const struct rule_group *busy) {
    struct pending *next = pending_at(updates, group->applied);
    if (group == busy || !next || !is_due(updates, group, next)) return false;
    if (next->update->active_rules && group->rules && !next->together)
        next->together = find_together(updates->task->groups, group->rules, next->update->active_rules);
    if (!next->together || !g_hash_table_contains(next->together, group)) {
        apply(updates, next, &group, 1);
        return true;
    }
    guint count = 0;
    struct rule_group **together =
        (struct rule_group **)g_hash_table_get_keys_as_array(next->together, &count);
    bool are_ready = true;
    for (guint i = 0; i < count; i++)
        are_ready &= together[i] != busy && together[i]->applied == group->applied &&
                     is_due(updates, together[i], next);
    if (are_ready) apply(updates, next, together, count);
    g_free(together);
    return are_ready;
}

bool updates_apply_due(struct updates *updates, const struct rule_group *busy) {
    bool has_applied = false;
    struct rule_group *group;
    for (size_t i = 0; (group = groups_at(updates->task->groups, i)); i++) {
        while (apply_next(updates, group, busy)) has_applied = true;
    }
    if (has_applied) conclude(updates);
    return has_applied;
}

uint64_t updates_applied_by(const struct updates *updates, const struct rule_group *group) {
    return group->applied - updates->by_all;
}

void updates_restore(struct updates *updates, const uint64_t *counts) {
    GPtrArray *due = g_ptr_array_new();
    struct rule_group *group;
    struct pending *next;
    for (uint64_t applied = 0; (next = pending_at(updates, applied)); applied++) {
        g_ptr_array_set_size(due, 0);
        for (size_t i = 0; (group = groups_at(updates->task->groups, i)); i++) {
            if (counts[i] > applied) g_ptr_array_add(due, group);
        }
        if (!due->len) break;
        apply(updates, next, (struct rule_group **)due->pdata, due->len);
    }
    g_ptr_array_unref(due);
    conclude(updates);
}

const struct active_rules *updates_awaited_rules(const struct updates *updates) {
    for (GSequenceIter *at = g_sequence_get_end_iter(updates->pending); !g_sequence_iter_is_begin(at);) {
        const struct pending *pending = g_sequence_get(at = g_sequence_iter_prev(at));
        if (pending->update->active_rules) return pending->update->active_rules;
    }
    return NULL;
}

GHashTable *updates_awaited_edits(const struct updates *updates) {
    GHashTable *edits = g_hash_table_new(NULL, NULL);
    event_time now = clock_wall(stage_clock(updates->task->stage));
    for (GSequenceIter *at =
             g_sequence_get_iter_at_pos(updates->pending, (gint)(updates->by_any - updates->by_all));
         !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at)) {
        const struct update *update = ((const struct pending *)g_sequence_get(at))->update;
        bool is_of_table = !update->active_rules && update->edit_count && update->edits->variable->rows;
        for (size_t i = 0; update->at <= now && !is_of_table && i < update->edit_count; i++)
            g_hash_table_insert(edits, (void *)update->edits[i].variable, &update->edits[i]);
    }
    return edits;
}
