/* The coordinator as a task of the job. It feeds the rollout's state machine, and carries out its effects. */
#include "cep/control/messages.h"
#include "cep/control/parts.h"
#include "cep/state/saved_rules.h"
#include "cep/tables/shards.h"
#include "connectors/source/command.h"

static const event_time POLL_INTERVAL = 250 * MILLISECOND;

struct control_task {
    struct coordinator *coordinator;
    struct rule_registry *registry;
    struct stage *stage;
    struct rollout *rollout;
    uint64_t noted;       /* The number of the last update that the rollout knows of. */
    struct error failure; /* Of the last checkpoint. */
    event_time polled_at;
};

static event_time now(const struct control_task *task) {
    return clock_steady(stage_clock(task->stage));
}

/* ---- The rollout's effects. */

static void command_sources(struct control_task *task, struct source_command command) {
    stage_broadcast(task->stage, &source_command_type, &command);
}

static void offer_updates(struct control_task *task, uint64_t after) {
    rule_registry_seal(task->registry);
    followers_offer(task->coordinator->followers, task->registry);
    for (const struct update *update = rule_registry_pending_after(task->registry, after); update;
         update = update_next(update)) {
        if (update->routing) command_sources(task, (struct source_command){.lookup = update->number});
        stage_broadcast(task->stage, &update_offered, &(struct update_offer){update->number, update->at});
    }
}

static void announce_updates(struct control_task *task, uint64_t after) {
    for (struct update *update = rule_registry_pending_after(task->registry, after); update;
         update = update_next(update))
        results_accept(task->coordinator->results, update);
}

static void carry_out(void *self, enum rollout_effect effect, uint64_t number) {
    struct control_task *task = self;
    switch (effect) {
    case ROLLOUT_OFFER: offer_updates(task, number); break;
    case ROLLOUT_ANNOUNCE: announce_updates(task, number); break;
    case ROLLOUT_RELEASE: stage_broadcast(task->stage, &updates_safe, &number); break;
    case ROLLOUT_CHECKPOINT:
    case ROLLOUT_FINAL_CHECKPOINT:
        checkpointer_start(task->coordinator->checkpointer, task->stage, effect == ROLLOUT_FINAL_CHECKPOINT);
        break;
    case ROLLOUT_PAUSE_SOURCES: command_sources(task, (struct source_command){.flow = FLOW_PAUSE}); break;
    case ROLLOUT_RESUME_SOURCES: command_sources(task, (struct source_command){.flow = FLOW_RESUME}); break;
    case ROLLOUT_STOP_SOURCES: command_sources(task, (struct source_command){.flow = FLOW_STOP}); break;
    case ROLLOUT_FAIL: stage_fail(task->stage, &task->failure); break;
    }
}

/* ---- Its inputs. */

/* The first checkpoint starts before any update is committed, so that tasks may read the catalog as they
 * open. */
static void *open_task(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    struct coordinator *coordinator = (struct coordinator *)settings;
    uint64_t opening = rule_registry_last_number(coordinator->registry);
    struct control_task *task = g_new(struct control_task, 1);
    *task = (struct control_task){
        .coordinator = coordinator,
        .registry = coordinator->registry,
        .stage = stage,
        .rollout = rollout_new(coordinator->spec->checkpoint_interval, opening, carry_out, task),
        .noted = opening};
    coordinator->stage = stage;
    stage_share_progress(stage, TIME_MAX);
    stage_complete_checkpoint(stage, coordinator->store->good_number);
    rollout_on_tick(task->rollout, now(task), false, false);
    return task;
}

static void close_task(void *self) {
    struct control_task *task = self;
    task->coordinator->stage = NULL;
    task->coordinator->is_ready = false;
    rollout_free(task->rollout);
    g_free(task);
}

/* True if more may be waiting. */
static bool commit_updates(struct control_task *task) {
    struct coordinator *coordinator = task->coordinator;
    messages_drain(&coordinator->submitted, task->registry, coordinator->results, NULL);
    bool has_backlog = topic_reader_poll(coordinator->topics);
    if (now(task) - task->polled_at >= POLL_INTERVAL) {
        task->polled_at = now(task);
        file_watcher_poll(coordinator->files, atomic_exchange(&coordinator->is_reload_asked, false));
        topic_reader_update_meters(coordinator->topics);
        rule_registry_tidy(task->registry);
        rule_registry_tidy_tables(task->registry);
    }
    for (const struct update *update = rule_registry_pending_after(task->registry, task->noted); update;
         update = update_next(update)) {
        rollout_on_commit(task->rollout, task->noted = update->number,
                          !update->message   ? URGENCY_NONE
                          : update->is_quiet ? URGENCY_SOON
                                             : URGENCY_AT_ONCE);
    }
    return has_backlog;
}

static void store_checkpoint(struct control_task *task) {
    struct coordinator *coordinator = task->coordinator;
    enum checkpoint_outcome outcome =
        checkpointer_store(coordinator->checkpointer, task->stage, &task->failure);
    if (outcome == CHECKPOINT_STORED || outcome == CHECKPOINT_PROVISIONAL) {
        shards_weigh(coordinator->spec->shards, rule_registry_catalog(task->registry),
                     coordinator_table_sizes(coordinator));
        coordinator_note_barrier(coordinator);
    }
    rollout_on_checkpoint(task->rollout, now(task), outcome);
    checkpointer_report_failure(coordinator->checkpointer,
                                outcome == CHECKPOINT_FAILED ? &task->failure : NULL,
                                rollout_blocks_matching(task->rollout));
}

static void send_replies(struct control_task *task) {
    if (rollout_has_begun(task->rollout)) results_send(task->coordinator->results, task->stage);
}

static bool work(void *self, struct pause *pause) {
    struct control_task *task = self;
    struct coordinator *coordinator = task->coordinator;
    if (stage_stopping(task->stage)) rollout_on_stop(task->rollout);
    if (coordinator->checkpointer && checkpointer_is_complete(coordinator->checkpointer))
        store_checkpoint(task);
    enum rollout_phase phase = rollout_phase(task->rollout);
    bool has_backlog = phase == ROLLOUT_OPEN && commit_updates(task);
    if (phase == ROLLOUT_FAILING || phase == ROLLOUT_STOPPING)
        messages_drain(&coordinator->submitted, NULL, NULL,
                       phase == ROLLOUT_FAILING ? "no update is taken while checkpoints cannot be stored"
                                                : "the job is stopping");
    send_replies(task);
    event_time due_at =
        rollout_on_tick(task->rollout, now(task), has_backlog, stage_checkpoint_wanted(task->stage));
    coordinator->is_ready = rollout_has_begun(task->rollout) && !stage_stopping(task->stage);
    if (rollout_phase(task->rollout) == ROLLOUT_CHECKPOINTING) {
        *pause = (struct pause){-1, MILLISECOND};
    } else if (phase == ROLLOUT_OPEN) {
        *pause = (struct pause){topic_reader_fd(coordinator->topics),
                                time_min(due_at, task->polled_at + POLL_INTERVAL) - now(task)};
    } else if (phase == ROLLOUT_FAILING) {
        *pause = (struct pause){-1, time_min(POLL_INTERVAL, due_at - now(task))};
    }
    return has_backlog;
}

/* ---- The match tasks' reports. */

static const struct update_report *report_of(const struct broadcast *copy) {
    return copy->event;
}

static void on_timed(void *self, const struct broadcast *copies, size_t count) {
    (void)count;
    struct control_task *task = self;
    struct update *update = rule_registry_pending(task->registry, report_of(copies)->number);
    update->time = report_of(copies)->time;
    rule_history_note(task->coordinator->rule_history, update);
    if (rollout_is_safe(task->rollout, update->number)) results_accept(task->coordinator->results, update);
}

static void on_applied(void *self, const struct broadcast *copies, size_t count) {
    struct control_task *task = self;
    struct update *update = rule_registry_pending(task->registry, report_of(copies)->number);
    uint64_t dropped = 0;
    for (size_t i = 0; i < count; i++) dropped += report_of(&copies[i])->dropped;
    if (update->may_drop) results_apply(task->coordinator->results, update, dropped);
    followers_apply(task->coordinator->followers, update);
    rule_registry_applied(task->registry, update);
}

static void on_finished(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    rule_registry_finished(((struct control_task *)self)->registry, (uint32_t)report_of(copy)->number);
}

/* All their reports up to the barrier are in, so the registry is as the tasks are. */
static void on_barrier_reached(void *self, const struct broadcast *copies, size_t count) {
    struct control_task *task = self;
    struct coordinator *coordinator = task->coordinator;
    const struct stream_list *streams = &rule_registry_seal(task->registry)->streams;
    event_time done = report_of(copies)->time, stall = 0;
    for (size_t i = 0; i < count; i++) stall = time_max(stall, report_of(&copies[i])->stall);
    struct checkpoint *checkpoint = checkpointer_reach_barrier(coordinator->checkpointer, done, stall);
    struct summary summary = {.job = coordinator->opening->summary.job,
                              .written_at = clock_wall(stage_clock(task->stage)),
                              .history_bytes = results_sync_history(coordinator->results),
                              .floor = rule_registry_raise_floor(task->registry, TIME_MIN)};
    topic_reader_save(coordinator->topics, checkpoint, &summary);
    summary_save_job(checkpoint, &summary);
    streams_save(checkpoint, streams->names, streams->input_count, streams->count);
    saved_rules_write(task->registry, done, checkpoint);
    rule_history_save(coordinator->rule_history, checkpoint);
    loaded_save(&coordinator->loaded, coordinator->spec, checkpoint);
}

static void end(void *self, struct ending ending) {
    send_replies(self);
    stage_end(((struct control_task *)self)->stage, ending);
}

static const struct subscription subscriptions[] = {
    {&update_timed, DELIVER_ALIGNED, on_timed},
    {&update_applied, DELIVER_ALIGNED, on_applied},
    {&barrier_reached, DELIVER_ALIGNED, on_barrier_reached},
    {&member_finished, DELIVER_EACH, on_finished},
    {0},
};

const struct operator_type coordinator_operator = {
    .open = open_task, .close = close_task, .subscriptions = subscriptions, .end = end, .work = work};
