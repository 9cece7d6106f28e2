/* The match operator, which decides how far each group of its rules may go, and takes it there.
 *
 * A group of rules that neither change nor feed another moves to its watermark by itself. Linked rules are
 * sorted into levels, and all tasks move them together, in rounds:
 *
 *     progress ⇄ ─▶ level 0 to the bound ─▶ level done ⇄ ─▶ level 1 to the bound ─▶ ... ─▶ updates
 *
 * where ⇄ is an aligned broadcast event from every task to every task, behind the actions and derived events
 * that its sender has caused. All take one bound: the least watermark, the next update, or the earliest
 * waiting event plus the least `after` in a cycle of rules. */
#include <stdlib.h>

#include "cep/alert/outages.h"
#include "cep/explain/explainer.h"
#include "cep/operators/match/backend.h"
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
    struct effects *effects;
    struct task_meters *meters;
    struct limit_alerts *limits;

    struct round round;
    bool *level_has_effects;
    uint64_t effects_list; /* The number of the update whose rules those are for. */
    bool has_ended;
    struct ending ending;
    struct checkpoint *barrier; /* One that waits for the rounds to catch up. */
};

/* ---- Moving time. */

/* Time begins with the first event of the group's streams, or on silent topics with the first watermark. */
static void begin_time(const struct match_task *task, struct rule_group *group, event_time limit) {
    if (group->has_begun) return;
    event_time first = groups_first_event(task->groups, group);
    if (first >= limit && !task->shared->spec->live) return;
    expect_keys(task, group, 0, NULL, time_max(group->done - 1, time_min(first, limit - 1)));
    group->has_begun = true;
}

/* A match that waits in a skip queue keeps its time, so it holds the alerts' watermark back. */
static void reach(struct driver *driver, struct rule_group *group, event_time bound) {
    struct match_task *task = &driver->task;
    input_forget(group->input, bound);
    group->done = task->done = bound;
    task->furthest = time_max(task->furthest, bound);
    for (size_t i = 0; (group = groups_at(task->groups, i)); i++)
        task->done = time_min(task->done, group->done);
    count_evaluator(task->shared, task->evaluator);
    limit_alerts_report_due(driver->limits);
    if (driver->has_ended) return;
    matcher_forget(task->matcher, task->done - 1);
    values_tidy(task->values, task->done - 1);
    stage_watermark(task->stage, time_min(task->done - 1, matcher_earliest_waiting(task->matcher)));
}

/* A task that another host asks for rows must go on taking the watermarks that let it change them. */
static void send_progress(struct driver *driver, const struct rule_group *group, event_time limit) {
    const struct match_task *task = &driver->task;
    struct progress progress = {input_pull(group->input, limit), effects_send_unread(driver->effects),
                                effects_latest_alert(driver->effects),
                                driver->has_ended && group->done >= task->watermark};
    progress.earliest = time_min(progress.earliest, input_earliest(group->input));
    for (uint32_t level = 0; level < group_level_count(group); level++)
        progress.earliest =
            time_min(progress.earliest, matcher_earliest_deadline(task->matcher, group_level(group, level)));
    driver->round.phase = AWAITING_PROGRESS;
    stage_hold_input(task->stage, (progress.limit < limit && !task->remote) || driver->barrier);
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
    if (driver->barrier) task_save(task, driver->effects, driver->barrier);
    driver->barrier = NULL;
    stage_hold_input(task->stage, false);
    if (driver->has_ended) stage_end(task->stage, driver->ending);
}

static bool must_finish(const struct driver *driver) {
    return driver->has_ended && !driver->ending.stopped;
}

/* The linked group while a round is under way, or NULL. */
static const struct rule_group *busy_group(const struct driver *driver) {
    return driver->round.phase == BETWEEN_ROUNDS ? NULL : groups_linked(driver->task.groups);
}

/* Takes the group as far as its next update, or starts a round that will. True if it has moved. It pulls no
 * event past that update, after which it may wait for more streams. */
static bool move(struct driver *driver, struct rule_group *group) {
    struct match_task *task = &driver->task;
    event_time bound = time_min(updates_limit(task->updates, group), updates_next_time(task->updates, group));
    bool is_behind = group->done < bound;
    if (is_behind) begin_time(task, group, bound);
    if (group_has_rounds(group)) {
        if (is_behind || (must_finish(driver) && !driver->round.is_last)) send_progress(driver, group, bound);
        return false;
    }
    if (!is_behind) return false;
    if (task->remote) bound = time_min(bound, input_pull(group->input, bound));
    input_run_level(group->input, 0, bound);
    reach(driver, group, bound);
    return true;
}

/* Goes on for as long as it can without another message. */
static void drive(struct driver *driver) {
    struct match_task *task = &driver->task;
    struct rule_group *group;
    for (bool has_moved = true; has_moved && !stage_failed(task->stage);) {
        has_moved = updates_apply_due(task->updates, busy_group(driver));
        for (uint32_t serial; (serial = matcher_take_finished(task->matcher));)
            stage_broadcast(task->stage, &member_finished, &(struct update_report){.number = serial});
        for (size_t i = 0; (group = groups_at(task->groups, i)); i++)
            has_moved |= group != busy_group(driver) && move(driver, group);
    }
    if (busy_group(driver) || stage_failed(task->stage)) return;
    for (size_t i = 0; must_finish(driver) && (group = groups_at(task->groups, i)); i++) {
        if (!group_has_rounds(group)) finish_level(task, group_level(group, 0), closing_time(driver));
    }
    on_caught_up(driver);
}

static void note_effects(struct driver *driver, const struct rule_group *group) {
    const struct active_rules *rules = group->rules;
    if (driver->effects_list == group->last_list) return;
    driver->effects_list = group->last_list;
    free(driver->level_has_effects);
    driver->level_has_effects = alloc_zeroed(rules->level_count, sizeof(bool));
    for (const struct member *member = rules->members; member < rules->members + rules->count; member++)
        driver->level_has_effects[member->level] |= member->is_read || member->rule->ir->action_count;
}

/* Runs levels until one has effects that the others must hear of before they go on. */
static void run_levels(struct driver *driver) {
    struct round *round = &driver->round;
    struct rule_group *group = groups_linked(driver->task.groups);
    note_effects(driver, group);
    while (round->level < group_level_count(group)) {
        uint32_t level = round->level++;
        input_run_level(group->input, level, round->bound);
        if (round->is_last) finish_level(&driver->task, group_level(group, level), round->closing_time);
        if (!driver->level_has_effects[level]) continue;
        round->phase = AWAITING_LEVEL;
        stage_broadcast(driver->task.stage, &level_done_type, &(uint64_t){level});
        return;
    }
    round->phase = BETWEEN_ROUNDS;
    reach(driver, group, round->bound);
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
    const struct rule_group *group = groups_linked(driver->task.groups);
    struct progress all = {updates_next_time(driver->task.updates, group), TIME_MAX, TIME_MIN, true};
    for (size_t i = 0; i < count; i++) {
        const struct progress *one = copies[i].event;
        all = (struct progress){time_min(all.limit, one->limit), time_min(all.earliest, one->earliest),
                                time_max(all.latest_alert, one->latest_alert), all.is_over && one->is_over};
    }
    INVARIANT(driver->round.phase == AWAITING_PROGRESS);
    driver->round = (struct round){
        .bound = time_min(all.limit, time_add(time_add(all.earliest, group->rules->least_delay), 1)),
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
    groups_add_change(driver->task.groups, &change);
}

static void on_record(void *driver, const struct record *record) {
    groups_add_event(((struct driver *)driver)->task.groups, record);
}

static void on_derived(void *driver, const struct record *record) {
    input_add_derived(groups_linked(((struct driver *)driver)->task.groups)->input, record);
}

static void on_watermark(void *self, event_time watermark) {
    struct driver *driver = self;
    driver->task.watermark = time_max(driver->task.watermark, watermark);
    count_evaluator(driver->task.shared, &driver->writer.evaluator);
    drive(driver);
}

static void on_stream_watermark(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    struct driver *driver = self;
    groups_note_watermark(driver->task.groups, copy->sender, copy->event);
    drive(driver);
}

static void on_end(void *self, struct ending ending) {
    struct driver *driver = self;
    driver->has_ended = true;
    driver->ending = ending;
    on_watermark(driver, ending.stopped ? TIME_MIN : ending.drain ? TIME_MAX : ending.watermark);
}

static void on_expected(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    struct driver *driver = self;
    const struct update_offer *offer = copy->event;
    const struct update *update = rule_registry_offered(driver->task.shared->registry, offer->number);
    if (update) updates_expect(driver->task.updates, update, offer->time);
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
    groups_note_first_event(driver->task.groups, copy->event);
}

static bool work(void *self, struct pause *pause) {
    struct driver *driver = self;
    limit_alerts_report_by_clock(driver->limits, pause);
    const struct shared *shared = driver->task.shared;
    shared->totals->alerts +=
        outages_report(shared->activity, &driver->writer, driver->task.stage, driver->task.furthest, pause);
    task_meters_update(driver->meters, pause);
    return backend_work(driver->task.backend, pause);
}

/* ---- Opening and closing. */

static void close_driver(void *self) {
    struct driver *driver = self;
    struct match_task *task = &driver->task;
    count_evaluator(task->shared, task->evaluator);
    count_evaluator(task->shared, &task->writer->evaluator);
    matcher_free(task->matcher);
    backend_free(task->backend);
    effects_free(driver->effects);
    limit_alerts_free(driver->limits);
    task_meters_free(driver->meters);
    groups_free(task->groups);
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

static void open_matcher(struct match_task *task) {
    const struct job_spec *spec = task->shared->spec;
    evaluator_init(task->evaluator);
    alert_writer_init(task->writer, spec);
    task->evaluator->values = task->writer->evaluator.values = task->values;
    task->evaluator->remote = task->writer->evaluator.remote = remote_lookup_reader(task->remote);
    task->backend = backend_new(task);
    struct matcher_options options = {.evaluator = task->evaluator,
                                      .context = task,
                                      .on_match = on_match,
                                      .complete = complete_event,
                                      .on_eviction = on_eviction,
                                      .on_unplaced =
                                          spec->live || !spec_waits_for_all_input(spec) ? on_unplaced : NULL,
                                      .runs_max = spec->limits.partial_matches,
                                      .work = spec->limits.work,
                                      .fast_paths = spec->fast_paths,
                                      .tracer = explainer_tracer(spec->explainer),
                                      .clock = spec_is_watched(spec) ? stage_clock(task->stage) : NULL};
    backend_fill_options(task->backend, &options);
    task->matcher = matcher_new(&options);
}

static void *open_driver(const void *settings, struct stage *stage, struct error *err) {
    const struct shared *shared = settings;
    struct driver *driver = alloc_bytes(sizeof *driver);
    *driver = (struct driver){0};
    struct match_task *task = &driver->task;
    *task = (struct match_task){.shared = shared,
                                .stage = stage,
                                .watermark = shared->opening->summary.watermark,
                                .done = shared->opening->summary.done,
                                .furthest = shared->opening->summary.done,
                                .values = values_new(),
                                .evaluator = &driver->evaluator,
                                .writer = &driver->writer,
                                .remote = remote_lookup_new(shared->spec->shards, shared->transport),
                                .decoder = decoder_new(shared->opening->routing->lookup),
                                .dispatcher = &driver->dispatcher};
    dispatcher_init(task->dispatcher, shared, true);
    open_matcher(task);
    task->groups = groups_new(task);
    driver->meters = task_meters_new(task);
    driver->limits = limit_alerts_new(task);
    driver->effects = effects_new(task, driver->meters, err);
    task->updates = updates_new(task, driver->effects);
    if (!driver->effects || !task_load(task, driver->effects, err)) {
        close_driver(driver);
        return NULL;
    }
    undecided_open_match(&task->dispatcher->undecided, shared, stage, task->evaluator,
                         &task->writer->evaluator, &task->dispatcher->evaluator);
    return driver;
}

static const struct subscription subscriptions[] = {
    {&first_event_type, DELIVER_EACH, on_first_event},
    {&stream_watermark_type, DELIVER_EACH, on_stream_watermark},
    {&update_expected, DELIVER_EACH, on_expected},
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
