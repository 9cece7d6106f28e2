/* The match operator, which decides how far its task may go, and takes the task's parts there.
 *
 * When no rule changes or feeds another, a task moves to its watermark by itself. Otherwise the rules are
 * sorted into levels, and all tasks move together, in rounds:
 *
 *     progress ⇄ ─▶ level 0 to the bound ─▶ level done ⇄ ─▶ level 1 to the bound ─▶ ... ─▶ updates
 *
 * where ⇄ is an aligned broadcast event from every task to every task, behind the actions and derived events
 * that its sender has caused. All take one bound: the least watermark, the next update, or the earliest
 * waiting event plus the least `after` in a cycle of rules. */
#include <stdlib.h>

#include "cep/alert/outages.h"
#include "cep/explain/explainer.h"
#include "cep/operators/match/expect.h"
#include "cep/operators/match/limits.h"
#include "cep/operators/match/state.h"
#include "cep/operators/match/updates.h"

enum phase { BETWEEN_ROUNDS, AWAITING_PROGRESS, AWAITING_LEVEL };

struct round {
    enum phase phase;
    event_time bound;
    uint32_t level;
    bool is_last;            /* The input is over, and this round empties the skip queues... */
    event_time closing_time; /* ...at this time: that of the last event or alert. */
};

struct progress {
    event_time limit;    /* The sender has every event before it. */
    event_time earliest; /* Of its events and deadlines. */
    event_time latest_alert;
    uint64_t is_over; /* Its input has ended, and it has handled all of it. */
};

static const struct broadcast_type progress_type = {.name = "progress",
                                                    .plain_size = sizeof(struct progress)};
static const struct broadcast_type level_done_type = {.name = "level done", .plain_size = sizeof(uint64_t)};

struct driver {
    struct match_task task; /* First, since the matcher's handlers and the API are given the driver. */
    struct evaluator evaluator;
    struct alert_writer writer;
    struct dispatcher dispatcher;
    struct input *input;
    struct effects *effects;
    struct task_meters *meters;
    struct limit_alerts *limits;

    struct round round;
    bool *level_has_effects;
    bool has_ended;
    struct ending ending;
    struct checkpoint *barrier; /* One that waits for the rounds to catch up. */
    event_time first_event;     /* The earliest that any source has read. */
    bool has_begun;             /* The keys that the first rules expect have been started. */
    uint32_t expected_serial;   /* Members up to this one have had theirs started. */
};

/* ---- Updates. */

static uint64_t take_active_rules(struct driver *driver, const struct update *update) {
    struct match_task *task = &driver->task;
    const struct active_rules *rules = task->active_rules = update->active_rules;
    free(driver->level_has_effects);
    driver->level_has_effects = alloc_zeroed(rules->level_count, sizeof(bool));
    for (const struct member *member = rules->members; member < rules->members + rules->count; member++)
        driver->level_has_effects[member->level] |= member->is_read || member->rule->ir->action_count;
    if (!rules->has_rounds) effects_drop_unread(driver->effects);
    if (task->remote) remote_lookup_plan(task->remote, rules, update->routing->streams.names);
    dispatcher_use(task->dispatcher, update->routing);
    decoder_use(task->decoder, update->routing->lookup);
    task->evaluator->stream_names = task->writer->evaluator.stream_names = update->routing->streams.names;
    return matcher_set_rules(task->matcher, rules);
}

static void note_expected(struct driver *driver) {
    for (size_t i = 0; i < driver->task.active_rules->count; i++)
        driver->expected_serial = MAX(driver->expected_serial, driver->task.active_rules->members[i].serial);
    driver->has_begun = true;
}

static void start_expected_keys(struct driver *driver, const struct update *update, event_time time) {
    expect_keys(&driver->task, driver->expected_serial, update, time);
    note_expected(driver);
}

static void apply_due_updates(struct driver *driver) {
    struct match_task *task = &driver->task;
    event_time time = 0;
    for (struct update *update; (update = updates_take_due(task->updates, &time));) {
        task->evaluator->now = time;
        uint64_t dropped = update->active_rules ? take_active_rules(driver, update) : 0;
        dropped += update_apply_edits(update, task, time);
        if (driver->has_begun) start_expected_keys(driver, update, time);
        stage_broadcast(task->stage, &update_applied,
                        &(struct update_report){.number = update->number, .dropped = dropped});
    }
}

/* ---- Moving time. */

/* Time begins with the input's first event, or on silent topics with the first watermark. */
static void begin_time(struct driver *driver, event_time limit) {
    if (driver->has_begun || (driver->first_event >= limit && !driver->task.shared->spec->live)) return;
    start_expected_keys(driver, NULL,
                        time_max(driver->task.done - 1, time_min(driver->first_event, limit - 1)));
}

/* A match that waits in a skip queue keeps its time, so it holds the alerts' watermark back. */
static void reach(struct driver *driver, event_time bound) {
    struct match_task *task = &driver->task;
    input_forget(driver->input, bound);
    task->done = bound;
    count_evaluator(task->shared, task->evaluator);
    limit_alerts_report_due(driver->limits);
    if (driver->has_ended) return;
    matcher_forget(task->matcher, bound - 1);
    values_tidy(task->values, bound - 1);
    stage_watermark(task->stage, time_min(bound - 1, matcher_earliest_waiting(task->matcher)));
}

static void send_progress(struct driver *driver, event_time limit) {
    const struct match_task *task = &driver->task;
    struct progress progress = {input_pull(driver->input, limit), matcher_earliest_deadline(task->matcher),
                                effects_latest_alert(driver->effects), task->done >= task->watermark};
    progress.earliest = time_min(progress.earliest, effects_send_unread(driver->effects));
    progress.earliest = time_min(progress.earliest, input_earliest(driver->input));
    driver->round.phase = AWAITING_PROGRESS;
    stage_hold_input(task->stage, progress.limit < limit || driver->barrier);
    stage_broadcast(task->stage, &progress_type, &progress);
}

/* That of the input's last event, once it has ended. */
static event_time closing_time(const struct driver *driver) {
    return time_add(driver->ending.watermark, -1);
}

static void finish_level(const struct match_task *task, uint32_t level, event_time time) {
    task->shared->totals->pending += matcher_finish(task->matcher, level, time);
}

/* Passes on the barrier or the end that has waited for the task to catch up. */
static void on_caught_up(struct driver *driver) {
    struct match_task *task = &driver->task;
    if (driver->has_ended || (driver->barrier && driver->barrier->is_final)) {
        count_evaluator(task->shared, task->evaluator);
        limit_alerts_report_all(driver->limits);
    }
    if (driver->barrier) task_save(task, driver->input, driver->effects, driver->barrier);
    driver->barrier = NULL;
    stage_hold_input(task->stage, false);
    if (driver->has_ended) stage_end(task->stage, driver->ending);
}

/* Goes on for as long as it can without another message. */
static void drive(struct driver *driver) {
    struct match_task *task = &driver->task;
    while (driver->round.phase == BETWEEN_ROUNDS && !stage_failed(task->stage)) {
        apply_due_updates(driver);
        for (uint32_t serial; (serial = matcher_take_finished(task->matcher));)
            stage_broadcast(task->stage, &member_finished, &(struct update_report){.number = serial});
        event_time limit = updates_limit(task->updates), next_update = updates_next_time(task->updates);
        bool is_behind = task->done < limit,
             must_finish = driver->has_ended && !driver->ending.stopped && !driver->round.is_last;
        if (is_behind) begin_time(driver, time_min(limit, next_update));
        if (task->active_rules->has_rounds && (is_behind || must_finish)) {
            send_progress(driver, limit);
        } else if (is_behind) {
            event_time bound = time_min(task->remote ? input_pull(driver->input, limit) : limit, next_update);
            input_run_level(driver->input, 0, bound);
            reach(driver, bound);
        } else {
            if (must_finish) finish_level(task, 0, closing_time(driver));
            on_caught_up(driver);
            return;
        }
    }
}

/* Runs levels until one has effects that the others must hear of before they go on. */
static void run_levels(struct driver *driver) {
    struct round *round = &driver->round;
    while (round->level < driver->task.active_rules->level_count) {
        uint32_t level = round->level++;
        input_run_level(driver->input, level, round->bound);
        if (round->is_last) finish_level(&driver->task, level, round->closing_time);
        if (!driver->level_has_effects[level]) continue;
        round->phase = AWAITING_LEVEL;
        stage_broadcast(driver->task.stage, &level_done_type, &(uint64_t){level});
        return;
    }
    round->phase = BETWEEN_ROUNDS;
    reach(driver, round->bound);
    drive(driver);
}

/* ---- What it hears from the matcher and the runtime. */

static void on_match(void *driver, const struct match *match) {
    effects_carry_out(((struct driver *)driver)->effects, match);
}

static void on_eviction(void *self, const struct eviction *eviction) {
    struct driver *driver = self;
    if (!eviction->count) return;
    driver->task.shared->totals->shed += eviction->count;
    task_meters_add(driver->meters, eviction->rule, RULE_SHED, eviction->count);
    limit_alerts_add(driver->limits, eviction);
}

static void on_unplaced(void *self, const struct rule *rule, const struct event *event,
                        event_time delivered) {
    struct driver *driver = self;
    task_meters_add(driver->meters, rule, RULE_UNPLACED, 1);
    undecided_report_unplaced(&driver->dispatcher.undecided, rule, event, delivered);
}

/* An action on a circle cannot take effect sooner than its delay after the earliest thing that might cause
 * it. An update that some task has not heard of yet is later than that task's limit, so all take the same
 * bound. */
static void on_progress(void *self, const struct broadcast *copies, size_t count) {
    struct driver *driver = self;
    struct progress all = {updates_next_time(driver->task.updates), TIME_MAX, TIME_MIN, true};
    for (size_t i = 0; i < count; i++) {
        const struct progress *one = copies[i].event;
        all = (struct progress){time_min(all.limit, one->limit), time_min(all.earliest, one->earliest),
                                time_max(all.latest_alert, one->latest_alert), all.is_over && one->is_over};
    }
    INVARIANT(driver->round.phase == AWAITING_PROGRESS);
    driver->round = (struct round){
        .bound =
            time_min(all.limit, time_add(time_add(all.earliest, driver->task.active_rules->least_delay), 1)),
        .is_last = all.is_over};
    if (all.is_over) driver->round.closing_time = time_max(all.latest_alert, closing_time(driver));
    run_levels(driver);
}

static void on_level_done(void *self, const struct broadcast *copies, size_t count) {
    (void)copies;
    (void)count;
    INVARIANT(((struct driver *)self)->round.phase == AWAITING_LEVEL);
    run_levels(self);
}

static void on_action(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    struct driver *driver = self;
    struct change change = action_change(copy->event, &driver->task);
    input_add_change(driver->input, &change);
}

static void on_record(void *driver, const struct record *record) {
    input_add(((struct driver *)driver)->input, record);
}

static void on_derived(void *driver, const struct record *record) {
    input_add_derived(((struct driver *)driver)->input, record);
}

static void on_watermark(void *self, event_time watermark) {
    struct driver *driver = self;
    driver->task.watermark = time_max(driver->task.watermark, watermark);
    count_evaluator(driver->task.shared, &driver->writer.evaluator);
    drive(driver);
}

static void on_end(void *self, struct ending ending) {
    struct driver *driver = self;
    driver->has_ended = true;
    driver->ending = ending;
    on_watermark(driver, ending.stopped ? TIME_MIN : ending.drain ? TIME_MAX : ending.watermark);
}

/* Every task gets the same copies, and so takes the same time. */
static void on_offers(void *self, const struct broadcast *copies, size_t count) {
    struct driver *driver = self;
    event_time time = TIME_MIN;
    for (size_t i = 0; i < count; i++)
        time = time_max(time, ((const struct update_offer *)copies[i].event)->time);
    struct update *update = rule_registry_offered(driver->task.shared->registry,
                                                  ((const struct update_offer *)copies->event)->number);
    if (!update) return;
    if (update->edit_count && update->edits->variable->kind == VARIABLE_RULE)
        task_meters_hurry(driver->meters);
    updates_schedule(driver->task.updates, update, time);
    drive(driver);
}

static void on_safe(void *self, const struct broadcast *copies, size_t count) {
    (void)count;
    struct driver *driver = self;
    updates_release(driver->task.updates, *(const uint64_t *)copies->event);
    drive(driver);
}

/* At a barrier all tasks have one watermark, so they catch up with it in the same round. */
static void on_barrier(void *self, struct checkpoint *checkpoint) {
    struct driver *driver = self;
    driver->barrier = checkpoint;
    stage_hold_input(driver->task.stage, true);
    drive(driver);
}

static void on_first_event(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    struct driver *driver = self;
    driver->first_event = time_min(driver->first_event, *(const event_time *)copy->event);
}

static bool work(void *self, struct pause *pause) {
    struct driver *driver = self;
    limit_alerts_report_by_clock(driver->limits, pause);
    const struct shared *shared = driver->task.shared;
    shared->totals->alerts += outages_report(shared->activity, &driver->writer, shared->recent,
                                             driver->task.stage, driver->task.done, pause);
    task_meters_update(driver->meters, pause);
    return false;
}

/* ---- Opening and closing. */

static void close_driver(void *self) {
    struct driver *driver = self;
    struct match_task *task = &driver->task;
    count_evaluator(task->shared, task->evaluator);
    count_evaluator(task->shared, &task->writer->evaluator);
    matcher_free(task->matcher);
    effects_free(driver->effects);
    limit_alerts_free(driver->limits);
    task_meters_free(driver->meters);
    input_free(driver->input);
    updates_free(task->updates);
    dispatcher_fini(task->dispatcher);
    decoder_free(task->decoder);
    alert_writer_fini(task->writer);
    evaluator_fini(task->evaluator);
    remote_lookup_free(task->remote);
    values_free(task->values);
    free(driver->level_has_effects);
    free(driver);
}

/* The checkpoint's matches belong to the rules of the first update. */
static bool restore(struct driver *driver, struct error *err) {
    const struct opening *opening = driver->task.shared->opening;
    for (size_t i = 0; i < opening->update_count; i++) {
        updates_schedule(driver->task.updates, opening->updates[i], opening->updates[i]->at);
        if (i) continue;
        apply_due_updates(driver);
        if (!task_load(&driver->task, driver->input, driver->effects, err)) return false;
        if (driver->task.done > TIME_MIN + 1) note_expected(driver);
    }
    apply_due_updates(driver);
    return true;
}

static void open_matcher(struct match_task *task) {
    const struct job_spec *spec = task->shared->spec;
    evaluator_init(task->evaluator);
    alert_writer_init(task->writer, spec);
    task->evaluator->values = task->writer->evaluator.values = task->values;
    task->evaluator->remote = task->writer->evaluator.remote = remote_lookup_reader(task->remote);
    task->matcher = matcher_new(&(struct matcher_options){
        .evaluator = task->evaluator,
        .context = task,
        .on_match = on_match,
        .complete = complete_event,
        .on_eviction = on_eviction,
        .on_unplaced = spec->live || !spec_waits_for_all_input(spec) ? on_unplaced : NULL,
        .runs_max = spec->limits.partial_matches,
        .bytes_max = spec->limits.state_bytes / stage_parallelism(task->stage),
        .fast_paths = spec->fast_paths,
        .tracer = explainer_tracer(spec->explainer),
        .clock = spec_is_watched(spec) ? stage_clock(task->stage) : NULL});
}

static void *open_driver(const void *settings, struct stage *stage, struct error *err) {
    const struct shared *shared = settings;
    struct driver *driver = alloc_bytes(sizeof *driver);
    *driver = (struct driver){.first_event = TIME_MAX};
    struct match_task *task = &driver->task;
    *task = (struct match_task){.shared = shared,
                                .stage = stage,
                                .watermark = shared->opening->summary.watermark,
                                .done = shared->opening->summary.done,
                                .values = values_new(),
                                .evaluator = &driver->evaluator,
                                .writer = &driver->writer,
                                .remote = remote_lookup_new(shared->spec->shards, shared->transport),
                                .decoder = decoder_new(shared->opening->routing->lookup),
                                .dispatcher = &driver->dispatcher};
    dispatcher_init(task->dispatcher, shared, true);
    open_matcher(task);
    task->updates = updates_new(task);
    driver->input = input_new(task);
    driver->meters = task_meters_new(task);
    driver->limits = limit_alerts_new(task);
    driver->effects = effects_new(task, driver->input, driver->meters, err);
    if (!driver->effects || !restore(driver, err)) {
        close_driver(driver);
        return NULL;
    }
    undecided_open_match(&task->dispatcher->undecided, shared, stage, task->evaluator,
                         &task->writer->evaluator, &task->dispatcher->evaluator);
    return driver;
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

const struct operator_type match_operator = {.open = open_driver,
                                             .close = close_driver,
                                             .record = on_record,
                                             .feedback = on_derived,
                                             .watermark = on_watermark,
                                             .subscriptions = subscriptions,
                                             .barrier = on_barrier,
                                             .end = on_end,
                                             .work = work};
