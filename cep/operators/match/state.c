/* A match task in a checkpoint. At a restart each task reads what all had saved, and takes what its keys
 * need. */
#include "cep/operators/match/saved_event.h"
#include "cep/operators/match/worker.h"
#include "cep/state/saved_rules.h"
#include "patterns/engine/saved.h"
#include "streams/transport/batch.h"

struct saving {
    const struct worker *worker;
    struct buffer *out;
};

static bool owns(void *self, uint64_t key_hash) {
    const struct worker *worker = self;
    return key_owner(key_hash, stage_parallelism(worker->stage)) == stage_index(worker->stage);
}

/* Of the tasks that have a copy, the one that owns its first key saves it. */
static void save_waiting(void *context, const struct record *record) {
    const struct saving *saving = context;
    const struct routed *routed = record->data;
    if (!routed->lacks_first_key && owns((void *)saving->worker, routed_first_key(routed)->hash))
        write_event(saving->worker, saving->out, routed_event(routed));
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

void save_worker(struct worker *worker, struct checkpoint *checkpoint) {
    event_time started = clock_steady(stage_clock(worker->stage));
    struct saving saving = {worker, checkpoint_add(checkpoint, "waiting")};
    struct text pulled = buffer_text(&worker->pulled);
    enum item_type type = ITEM_RECORD;
    for (struct record record; batch_next(&pulled, &type, &record);) save_waiting(&saving, &record);
    sorter_visit(worker->waiting, save_waiting, &saving);
    if (sorter_failure(worker->waiting)) {
        stage_fail(worker->stage, sorter_failure(worker->waiting));
        return;
    }
    struct event_codec events = worker_event_codec(worker);
    matcher_save(worker->matcher, &events, checkpoint_add(checkpoint, "matches"));
    struct buffer *unread = worker->unread.size ? checkpoint_add(checkpoint, "unread") : NULL;
    for (size_t at = 0; at < worker->unread.size; at += align8(unread_at(worker, at)->size))
        write_event(worker, unread, unread_at(worker, at));
    if (stage_index(worker->stage) == 0) {
        values_visit(worker->values, save_change, checkpoint_add(checkpoint, "values"));
        summary_save_time(checkpoint, worker->done, worker->watermark);
    }
    struct update_report report = {.time = worker->done,
                                   .stall = clock_steady(stage_clock(worker->stage)) - started};
    stage_broadcast(worker->stage, &barrier_reached, &report);
    stage_barrier(worker->stage, checkpoint);
}

static void load_matches(struct worker *worker, struct wire *wire) {
    matcher_load(worker->matcher, wire,
                 &(struct loading){worker_event_codec(worker), owns, worker,
                                   worker->shared->opening->restored->format});
}

static void load_waiting(struct worker *worker, struct wire *wire) {
    struct buffer *bytes = &worker->dispatcher.record;
    for (struct decoded event = {0}; wire_has_more(wire) && decode_event(worker, wire, &event);) {
        bytes->size = 0;
        struct routes routes = dispatcher_route(&worker->dispatcher, &event);
        bool is_ours = false;
        for (size_t i = 0; i < routes.key_count; i++) is_ours |= owns(worker, routes.key_hashes[i]);
        struct record record = routed_record(&event, bytes);
        if (is_ours) sorter_add(worker->waiting, &record);
    }
}

static void load_unread(struct worker *worker, struct wire *wire) {
    for (struct decoded event = {0}; wire_has_more(wire) && decode_event(worker, wire, &event);) {
        if (stage_index(worker->stage) == 0) keep_unread(worker, event.position.stream, event.json);
    }
}

static void load_values(struct worker *worker, struct wire *wire) {
    while (wire_has_more(wire)) {
        struct change change = {.variable =
                                    variable_load(wire, rule_registry_catalog(worker->shared->registry))};
        change.member = wire_get_text(wire);
        change.value = wire_get_value(wire);
        change.time = wire_get_signed(wire);
        change.until = wire_get_signed(wire);
        const char *rule = wire_get_string(wire);
        change.cause.rule = *rule ? rule : NULL;
        change.cause.alert[0] = wire_get(wire);
        change.cause.alert[1] = wire_get(wire);
        change.cause.clause = (uint32_t)wire_get(wire);
        if (!wire->failed) take_change(worker, &change);
    }
}

bool load_worker(struct worker *worker, const struct checkpoint *checkpoint, struct error *err) {
    static const struct {
        const char *name;
        void (*load)(struct worker *worker, struct wire *wire);
    } parts[] = {{"values", load_values},
                 {"matches", load_matches},
                 {"waiting", load_waiting},
                 {"unread", load_unread}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct wire wire;
        for (size_t cursor = 0; checkpoint_next(checkpoint, parts[i].name, &cursor, &wire);) {
            parts[i].load(worker, &wire);
            if (wire.failed) return checkpoint_unreadable(checkpoint, parts[i].name, err);
        }
    }
    matcher_end_loading(worker->matcher);
    const struct opening *opening = worker->shared->opening;
    const struct layout *layout =
        worker->shared->transport ? transport_layout(worker->shared->transport) : NULL;
    uint32_t own_tasks = layout ? layout->hosts[layout->own].slots : stage_parallelism(worker->stage);
    if (checkpoint && ++worker->shared->totals->tasks_restored == own_tasks) {
        log_write(&worker->shared->setup->log, LOG_INFO, "restored in %d ms",
                  (int)((clock_steady(clock_system()) - opening->restoring_since) / MILLISECOND));
    }
    return true;
}
