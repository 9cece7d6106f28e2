/* The match operator: what a task hears from the runtime. */
#include <stdlib.h>

#include "cep/operators/match/worker.h"

/* For all tasks together. Beyond it, events wait on disk. */
enum { REPLAY_WAITING_BYTES = 64 << 20, LIVE_WAITING_BYTES = 256 << 20 };

static void close_worker(void *self);

static bool start(struct worker *worker, struct error *err) {
    const struct opening *opening = worker->shared->opening;
    for (size_t i = 0; i < opening->update_count; i++) {
        schedule_update(worker, opening->updates[i], opening->updates[i]->at);
        if (i) continue;
        apply_due_updates(worker);
        if (!load_worker(worker, opening->restored, err)) return false;
        worker->has_begun = worker->done > TIME_MIN + 1;
        for (size_t j = 0; worker->has_begun && j < worker->active_rules->count; j++)
            worker->expected_serial = MAX(worker->expected_serial, worker->active_rules->members[j].serial);
    }
    apply_due_updates(worker);
    return true;
}

static void *open_worker(const void *settings, struct stage *stage, struct error *err) {
    const struct shared *shared = settings;
    const struct opening *opening = shared->opening;
    struct worker *worker = alloc_bytes(sizeof *worker);
    *worker = (struct worker){
        .shared = shared,
        .stage = stage,
        .watermark = opening->summary.watermark,
        .done = opening->summary.done,
        .safe = shared->setup->checkpoint_interval ? opening->update_count : UINT64_MAX,
        .may_start = !shared->setup->checkpoint_interval,
        .loss_reports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .waiting = sorter_new((shared->setup->live ? LIVE_WAITING_BYTES : REPLAY_WAITING_BYTES) /
                              stage_parallelism(stage)),
        .values = values_new(),
        .remote = remote_lookup_new(shared->setup->shards, shared->transport),
        .lookups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
        .latest_alert = TIME_MIN,
        .first_event = TIME_MAX,
        .decoder = decoder_new(opening->routing->lookup)};
    evaluator_init(&worker->evaluator);
    evaluator_init(&worker->lookup_evaluator);
    alert_writer_init(&worker->writer, shared->setup);
    dispatcher_init(&worker->dispatcher, shared, true);
    worker->evaluator.values = worker->writer.evaluator.values = worker->values;
    worker->evaluator.remote = worker->writer.evaluator.remote = remote_lookup_reader(worker->remote);
    worker->matcher = matcher_new(&worker->evaluator, shared->setup->fast_paths, on_match, worker);
    matcher_complete_with(worker->matcher, complete_event);
    if (shared->setup->explainer) matcher_trace(worker->matcher, &shared->setup->explainer->tracer);
    open_meters(worker);
    const struct limits *limits = &shared->setup->limits;
    matcher_limit(worker->matcher,
                  (struct matcher_limits){limits->partial_matches,
                                          limits->state_bytes / stage_parallelism(stage), on_shedding});
    if (shared->setup->checkpoint_interval)
        worker->sent = sent_mark_open(shared->setup->state, stage_index(stage), err);
    if ((shared->setup->checkpoint_interval && !worker->sent) || !start(worker, err)) {
        close_worker(worker);
        return NULL;
    }
    undecided_open_match(&worker->dispatcher.undecided, shared, stage, &worker->evaluator,
                         &worker->writer.evaluator, &worker->dispatcher.evaluator);
    return worker;
}

static void close_worker(void *self) {
    struct worker *worker = self;
    count_evaluator(worker->shared, &worker->evaluator);
    count_evaluator(worker->shared, &worker->writer.evaluator);
    matcher_free(worker->matcher);
    sent_mark_close(worker->sent);
    dispatcher_fini(&worker->dispatcher);
    decoder_free(worker->decoder);
    alert_writer_fini(&worker->writer);
    evaluator_fini(&worker->evaluator);
    evaluator_fini(&worker->lookup_evaluator);
    remote_lookup_free(worker->remote);
    g_hash_table_unref(worker->lookups);
    values_free(worker->values);
    g_hash_table_unref(worker->loss_reports);
    if (worker->rule_meters) g_hash_table_unref(worker->rule_meters);
    record_heap_fini(&worker->updates);
    for (size_t i = 0; i < worker->agenda.count; i++) free((void *)worker->agenda.items[i].data);
    record_heap_fini(&worker->agenda);
    buffer_fini(&worker->pulled);
    buffer_fini(&worker->unread);
    sorter_free(worker->waiting);
    free(worker->own_keys);
    free(worker->level_has_effects);
    free(worker);
}

static void hold(void *self, const struct record *record) {
    struct worker *worker = self;
    sorter_add(worker->waiting, record);
    if (sorter_failure(worker->waiting)) stage_fail(worker->stage, sorter_failure(worker->waiting));
}

static void hold_derived(void *self, const struct record *record) {
    add_to_agenda(self, record);
}

static void on_watermark(void *self, event_time watermark) {
    struct worker *worker = self;
    worker->watermark = time_max(worker->watermark, watermark);
    count_evaluator(worker->shared, &worker->writer.evaluator);
    drive(worker);
}

static void on_end(void *self, struct ending ending) {
    struct worker *worker = self;
    worker->has_ended = true;
    worker->ending = ending;
    on_watermark(worker, ending.stopped ? TIME_MIN : ending.drain ? TIME_MAX : ending.watermark);
}

/* Every task gets the same copies, and so takes the same time. */
static void on_offers(void *self, const struct broadcast *copies, size_t count) {
    event_time time = TIME_MIN;
    for (size_t i = 0; i < count; i++)
        time = time_max(time, ((const struct update_offer *)copies[i].event)->time);
    struct update *update = rule_registry_offered(((struct worker *)self)->shared->registry,
                                                  ((const struct update_offer *)copies->event)->number);
    if (!update) return;
    schedule_update(self, update, time);
    drive(self);
}

static void on_safe(void *self, const struct broadcast *copies, size_t count) {
    (void)count;
    struct worker *worker = self;
    worker->safe = *(const uint64_t *)copies->event;
    worker->may_start = true;
    drive(worker);
}

/* At a barrier all tasks have one watermark, so they catch up with it in the same round. */
static void on_barrier(void *self, struct checkpoint *checkpoint) {
    struct worker *worker = self;
    worker->barrier = checkpoint;
    stage_hold_input(worker->stage, true);
    drive(worker);
}

static void on_first_event(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    struct worker *worker = self;
    worker->first_event = time_min(worker->first_event, *(const event_time *)copy->event);
}

static const struct subscription subscriptions[] = {
    {&first_event_type, DELIVER_EACH, on_first_event},
    {&updates_safe, DELIVER_ALIGNED, on_safe},
    {&update_offered, DELIVER_ALIGNED, on_offers},
    {&progress_type, DELIVER_ALIGNED, on_progress},
    {&level_done_type, DELIVER_ALIGNED, on_level_done},
    {&action_type, DELIVER_EACH, on_action},
    {0},
};

const struct operator_type match_operator = {.open = open_worker,
                                             .close = close_worker,
                                             .record = hold,
                                             .feedback = hold_derived,
                                             .watermark = on_watermark,
                                             .subscriptions = subscriptions,
                                             .barrier = on_barrier,
                                             .end = on_end,
                                             .work = tend_meters};
