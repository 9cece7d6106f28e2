#include "cep/operators/match/state.h"

#include "cep/state/saved_rules.h"
#include "patterns/engine/saved.h"

struct saving {
    const struct match_task *task;
    struct buffer *on_time, *late;
};

struct restoring {
    struct match_task *task;
    struct input *input;
    struct effects *effects;
};

static bool owns(void *task, uint64_t key_hash) {
    return task_owns(task, key_hash);
}

static void write_event(void *context, struct buffer *out, const struct event *event) {
    (void)context;
    event_write(out, event->time, event->position, event_json(event));
}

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

static const struct event *read_event(void *context, struct wire *wire) {
    const struct match_task *task = context;
    struct decoded event;
    return decode_event(task, wire, &event) ? dispatcher_pack(task->dispatcher, &event) : NULL;
}

/* Of the tasks that have a copy, the one that owns its first key saves it. */
static void save_waiting(void *context, const struct record *record) {
    const struct saving *saving = context;
    const struct routed *routed = routed_of(record);
    if (routed->lacks_first_key || !task_owns(saving->task, routed_first_key(routed)->hash)) return;
    bool is_late = routed_event(routed)->time < record->time;
    if (is_late) wire_put_signed(saving->late, record->time);
    write_event(NULL, is_late ? saving->late : saving->on_time, routed_event(routed));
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

void task_save(struct match_task *task, struct input *input, const struct effects *effects,
               struct checkpoint *checkpoint) {
    event_time started = clock_steady(stage_clock(task->stage));
    input_visit(
        input, save_waiting,
        &(struct saving){task, checkpoint_add(checkpoint, "waiting"), checkpoint_add(checkpoint, "late")});
    if (stage_failed(task->stage)) return;
    matcher_save(task->matcher, &(struct event_codec){write_event, read_event, task},
                 checkpoint_add(checkpoint, "matches"));
    matcher_save_absences(task->matcher, &(struct event_codec){write_event, read_event, task},
                          checkpoint_add(checkpoint, "absences"));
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

static struct loading loading_for(struct match_task *task) {
    return (struct loading){
        {write_event, read_event, task}, owns, task, task->shared->opening->restored->format};
}

static void load_matches(const struct restoring *restoring, struct wire *wire) {
    struct loading loading = loading_for(restoring->task);
    matcher_load(restoring->task->matcher, wire, &loading);
}

static void load_absences(const struct restoring *restoring, struct wire *wire) {
    struct loading loading = loading_for(restoring->task);
    matcher_load_absences(restoring->task->matcher, wire, &loading);
}

static void keep_if_owned(void *context, const struct record *record, const struct routes *routes) {
    const struct restoring *restoring = context;
    bool is_ours = false;
    for (size_t i = 0; i < routes->key_count; i++)
        is_ours |= task_owns(restoring->task, routes->key_hashes[i]);
    if (is_ours) input_add(restoring->input, record);
}

/* It is delivered at its own time, or at `delivered` if that is later. */
static void load_event(const struct restoring *restoring, struct wire *wire, event_time delivered) {
    struct match_task *task = restoring->task;
    struct decoded event;
    if (!decode_event(task, wire, &event)) return;
    dispatcher_send(task->dispatcher, &event, time_max(event.time, delivered), keep_if_owned,
                    (void *)restoring);
}

static void load_waiting(const struct restoring *restoring, struct wire *wire) {
    while (wire_has_more(wire)) load_event(restoring, wire, TIME_MIN);
}

static void load_late(const struct restoring *restoring, struct wire *wire) {
    while (wire_has_more(wire)) load_event(restoring, wire, wire_get_signed(wire));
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
        if (!wire->failed) input_add_change(restoring->input, &change);
    }
}

bool task_load(struct match_task *task, struct input *input, struct effects *effects, struct error *err) {
    const struct opening *opening = task->shared->opening;
    const struct checkpoint *checkpoint = opening->restored;
    static const struct {
        const char *name;
        void (*load)(const struct restoring *restoring, struct wire *wire);
    } parts[] = {{"values", load_values},   {"matches", load_matches}, {"absences", load_absences},
                 {"waiting", load_waiting}, {"late", load_late},       {"unread", load_unread}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct wire wire;
        for (size_t cursor = 0; checkpoint_next(checkpoint, parts[i].name, &cursor, &wire);) {
            parts[i].load(&(struct restoring){task, input, effects}, &wire);
            if (wire.failed) return checkpoint_unreadable(checkpoint, parts[i].name, err);
        }
    }
    matcher_end_loading(task->matcher);
    const struct layout *layout = task->shared->transport ? transport_layout(task->shared->transport) : NULL;
    uint32_t own_tasks = layout ? layout->hosts[layout->own].slots : stage_parallelism(task->stage);
    if (checkpoint && ++task->shared->totals->tasks_restored == own_tasks) {
        log_write(&task->shared->spec->log, LOG_INFO, "restored in %d ms",
                  (int)((clock_steady(clock_system()) - opening->restoring_since) / MILLISECOND));
    }
    return true;
}
