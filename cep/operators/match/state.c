#include "cep/operators/match/state.h"

#include "cep/operators/match/backend.h"
#include "cep/operators/match/updates.h"
#include "cep/state/saved_rules.h"

struct saving {
    const struct match_task *task;
    struct buffer *out;
};

/* Each task writes a part for each of its groups:
 *
 *     | linked | stream count | waits for it... | done | rules since | updates applied | ( delay | event )...
 * |
 *
 * Format 2 has no groups, and has the events in a part of their own. */
struct saved_group {
    bool is_linked;
    struct text waits_for; /* A byte for each of the checkpoint's streams. */
    event_time done, rules_since;
    uint64_t applied;
};

struct restoring {
    struct match_task *task;
    struct effects *effects;
    const struct saved_group *from; /* That of the events at hand, or NULL if they are for all. */
};

/* False if the wire fails. */
static bool decode_event(const struct match_task *task, struct wire *wire, struct decoded *event) {
    const struct opening *opening = task->shared->opening;
    *event = event_read(wire);
    uint32_t stream = event->position.stream;
    event->position.stream =
        stream < opening->stream_number_count ? opening->stream_numbers[stream] : UINT32_MAX;
    return wire_expect(wire, event->position.stream != UINT32_MAX) &&
           wire_expect(wire, !decoder_read(task->decoder, event->json, event));
}

/* Of the tasks that have a copy, the one that owns its first key saves it. */
static void save_waiting(void *context, const struct record *record) {
    const struct saving *saving = context;
    const struct routed *routed = routed_of(record);
    if (routed->lacks_first_key || !task_owns(saving->task, routed_first_key(routed)->hash)) return;
    wire_put(saving->out, (uint64_t)record->time - (uint64_t)routed_event(routed)->time);
    const struct event *event = routed_event(routed);
    event_write(saving->out, event->time, event->position, event_json(event));
}

static void save_group(const struct match_task *task, const struct rule_group *group, struct buffer *out) {
    wire_put(out, group->is_linked);
    wire_put_text(out, (struct text){(const char *)group->waits_for, task->shared->spec->stream_count});
    wire_put_signed(out, group->done);
    wire_put_signed(out, group->rules_since);
    wire_put(out, updates_applied_by(task->updates, group));
    input_visit(group->input, save_waiting, &(struct saving){task, out});
}

static void save_change(void *out, const struct change *change) {
    variable_save(out, change->variable);
    wire_put_text(out, change->member);
    wire_put_value(out, change->value);
    wire_put_signed(out, change->time);
    wire_put_signed(out, change->until);
    wire_put_string(out, change->cause.rule ? change->cause.rule : "");
    wire_put(out, change->cause.alert[0]);
    wire_put(out, change->cause.alert[1]);
    wire_put(out, change->cause.clause);
}

void task_save(struct match_task *task, const struct effects *effects, struct checkpoint *checkpoint) {
    event_time started = clock_steady(stage_clock(task->stage));
    const struct rule_group *group;
    for (size_t i = 0; (group = groups_at(task->groups, i)); i++)
        save_group(task, group, checkpoint_add(checkpoint, "group"));
    if (stage_failed(task->stage)) return;
    backend_save(task->backend, checkpoint);
    effects_save_unread(effects, checkpoint);
    if (stage_index(task->stage) == 0) {
        values_visit(task->values, save_change, checkpoint_add(checkpoint, "values"));
        summary_save_time(checkpoint, task->done, task->watermark);
    }
    struct update_report report = {.time = task->done,
                                   .stall = clock_steady(stage_clock(task->stage)) - started};
    stage_broadcast(task->stage, &barrier_reached, &report);
    stage_barrier(task->stage, checkpoint);
}

static struct saved_group read_group(struct wire *wire) {
    struct saved_group saved = {.is_linked = wire_get(wire)};
    saved.waits_for = wire_get_text(wire);
    saved.done = wire_get_signed(wire);
    saved.rules_since = wire_get_signed(wire);
    saved.applied = wire_get(wire);
    wire_expect(wire, saved.done > TIME_MIN && saved.applied < UINT32_MAX);
    return saved;
}

/* Streams that are new since the checkpoint are left aside, so a group that they divide gives both parts its
 * state. */
static bool continues(const struct match_task *task, const struct rule_group *group,
                      const struct saved_group *saved) {
    const struct opening *opening = task->shared->opening;
    bool is_same = group->is_linked == saved->is_linked;
    for (size_t i = 0;
         is_same && !group->is_linked && i < MIN(saved->waits_for.size, opening->stream_number_count); i++) {
        uint32_t stream = opening->stream_numbers[i];
        is_same = stream < task->shared->spec->stream_count &&
                  group->waits_for[stream] == (saved->waits_for.data[i] != 0);
    }
    return is_same;
}

static void keep_if_owned(void *context, const struct record *record, const struct routes *routes) {
    const struct restoring *restoring = context;
    bool is_ours = false;
    for (size_t i = 0; i < routes->key_count; i++)
        is_ours |= task_owns(restoring->task, routes->key_hashes[i]);
    const struct rule_group *group;
    for (size_t i = 0; is_ours && (group = groups_at(restoring->task->groups, i)); i++) {
        if (!restoring->from || continues(restoring->task, group, restoring->from))
            input_add(group->input, record);
    }
}

static void load_event(const struct restoring *restoring, struct wire *wire, uint64_t delay) {
    struct match_task *task = restoring->task;
    struct decoded event;
    if (!decode_event(task, wire, &event)) return;
    event_time delivered = (event_time)((uint64_t)event.time + delay);
    if (wire_expect(wire,
                    delivered >= event.time && event.position.stream < task->shared->spec->stream_count))
        dispatcher_send(task->dispatcher, &event, delivered, keep_if_owned, (void *)restoring);
}

static void load_waiting(const struct restoring *restoring, struct wire *wire) {
    while (wire_has_more(wire)) load_event(restoring, wire, 0);
}

static void load_group(const struct restoring *restoring, struct wire *wire) {
    struct saved_group saved = read_group(wire);
    while (wire_has_more(wire))
        load_event(&(struct restoring){restoring->task, restoring->effects, &saved}, wire, wire_get(wire));
}

uint64_t checkpoint_count_waiting(const struct checkpoint *checkpoint) {
    uint64_t count = 0;
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(checkpoint, "waiting", &cursor, &wire);) {
        for (; wire_has_more(&wire); count++) event_read(&wire);
    }
    for (size_t cursor = 0; checkpoint_next(checkpoint, "group", &cursor, &wire);) {
        for (read_group(&wire); wire_has_more(&wire); count++) {
            wire_get(&wire);
            event_read(&wire);
        }
    }
    return count;
}

static void load_unread(const struct restoring *restoring, struct wire *wire) {
    struct match_task *task = restoring->task;
    for (struct decoded event = {0}; wire_has_more(wire) && decode_event(task, wire, &event);) {
        if (stage_index(task->stage) == 0)
            effects_add_unread(restoring->effects, event.position.stream, event.json);
    }
}

static void load_values(const struct restoring *restoring, struct wire *wire) {
    struct match_task *task = restoring->task;
    while (wire_has_more(wire)) {
        struct change change = {.variable =
                                    variable_load(wire, rule_registry_catalog(task->shared->registry))};
        change.member = wire_get_text(wire);
        change.value = wire_get_value(wire);
        change.time = wire_get_signed(wire);
        change.until = wire_get_signed(wire);
        const char *rule = wire_get_string(wire);
        change.cause.rule = *rule ? rule : NULL;
        change.cause.alert[0] = wire_get(wire);
        change.cause.alert[1] = wire_get(wire);
        change.cause.clause = (uint32_t)wire_get(wire);
        if (!wire->failed) groups_add_change(task->groups, &change);
    }
}

/* Brings each group to the rules that the checkpoint's matches belong to. The first update has those that all
 * had applied. A group that the checkpoint lacks has lost its last rule or has yet to get its first, and goes
 * as far as any. */
static void restore_groups(struct match_task *task) {
    const struct opening *opening = task->shared->opening;
    for (size_t i = 0; i < opening->update_count; i++)
        updates_schedule(task->updates, opening->updates[i], opening->updates[i]->at);
    size_t count = 0;
    while (groups_at(task->groups, count)) count++;
    uint64_t *applied = g_new0(uint64_t, count), most = 1;
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(opening->restored, "group", &cursor, &wire);) {
        struct saved_group saved = read_group(&wire);
        if (wire.failed) break;
        most = MAX(most, saved.applied + 1);
        task->furthest = time_max(task->furthest, saved.done);
        for (size_t i = 0; i < count; i++) {
            struct rule_group *group = groups_at(task->groups, i);
            if (!continues(task, group, &saved)) continue;
            applied[i] = saved.applied + 1;
            group->done = saved.done;
            group->rules_since = saved.rules_since;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!applied[i]) applied[i] = most;
        groups_at(task->groups, i)->has_begun = false;
    }
    updates_restore(task->updates, applied);
    g_free(applied);
    struct rule_group *group;
    for (size_t i = 0; (group = groups_at(task->groups, i)); i++)
        group->has_begun = group->done > TIME_MIN + 1;
}

bool task_load(struct match_task *task, struct effects *effects, struct error *err) {
    const struct opening *opening = task->shared->opening;
    const struct checkpoint *checkpoint = opening->restored;
    static const struct {
        const char *name;
        void (*load)(const struct restoring *restoring, struct wire *wire);
    } parts[] = {
        {"values", load_values}, {"waiting", load_waiting}, {"group", load_group}, {"unread", load_unread}};
    restore_groups(task);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct wire wire;
        for (size_t cursor = 0; checkpoint_next(checkpoint, parts[i].name, &cursor, &wire);) {
            parts[i].load(&(struct restoring){task, effects, NULL}, &wire);
            if (wire.failed) return checkpoint_unreadable(checkpoint, parts[i].name, err);
        }
    }
    if (!backend_restore(task->backend, err)) return false;
    updates_apply_due(task->updates, NULL);
    const struct layout *layout = task->shared->transport ? transport_layout(task->shared->transport) : NULL;
    uint32_t own_tasks = layout ? layout->hosts[layout->own].slots : stage_parallelism(task->stage);
    if (checkpoint && ++task->shared->totals->tasks_restored == own_tasks) {
        log_write(&task->shared->spec->log, LOG_INFO, "restored in %d ms",
                  (int)((clock_steady(clock_system()) - opening->restoring_since) / MILLISECOND));
    }
    return true;
}
