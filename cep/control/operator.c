/* The coordinator as a task of the job. It feeds the rollout's state machine, and carries out its effects. */
#include "cep/control/messages.h"
#include "cep/control/parts.h"
#include "cep/state/saved_rules.h"
#include "cep/tables/shards.h"
#include "connectors/source/command.h"

static const event_time POLL_INTERVAL = 250 * MILLISECOND;

static event_time now(const struct coordinator *coordinator) {
    return clock_steady(stage_clock(coordinator->stage));
}

/* ---- The rollout's effects. */

static void set_flow(struct coordinator *coordinator, enum flow flow) {
    stage_broadcast(coordinator->stage, &source_command_type, &(struct source_command){.flow = flow});
}

static void offer_updates(struct coordinator *coordinator, uint64_t after) {
    rule_registry_seal(coordinator->registry);
    followers_offer(coordinator->followers, coordinator->registry);
    for (const struct update *update = rule_registry_pending_after(coordinator->registry, after); update;
         update = update_next(update)) {
        if (update->routing)
            stage_broadcast(coordinator->stage, &source_command_type,
                            &(struct source_command){.plan = update->number});
        stage_broadcast(coordinator->stage, &update_offered,
                        &(struct update_offer){update->number, update->at});
    }
}

static void announce_updates(struct coordinator *coordinator, uint64_t after) {
    for (struct update *update = rule_registry_pending_after(coordinator->registry, after); update;
         update = update_next(update))
        results_accept(coordinator->results, update);
}

static void carry_out(void *self, enum rollout_effect effect, uint64_t number) {
    struct coordinator *coordinator = self;
    switch (effect) {
    case ROLLOUT_OFFER: offer_updates(coordinator, number); break;
    case ROLLOUT_ANNOUNCE: announce_updates(coordinator, number); break;
    case ROLLOUT_RELEASE: stage_broadcast(coordinator->stage, &updates_safe, &number); break;
    case ROLLOUT_CHECKPOINT:
    case ROLLOUT_FINAL_CHECKPOINT:
        checkpointer_start(coordinator->checkpointer, coordinator->stage, effect == ROLLOUT_FINAL_CHECKPOINT);
        break;
    case ROLLOUT_PAUSE_SOURCES: set_flow(coordinator, FLOW_PAUSE); break;
    case ROLLOUT_RESUME_SOURCES: set_flow(coordinator, FLOW_RESUME); break;
    case ROLLOUT_STOP_SOURCES: set_flow(coordinator, FLOW_STOP); break;
    case ROLLOUT_FAIL: stage_fail(coordinator->stage, &coordinator->failure); break;
    }
}

/* ---- Its inputs. */

/* The first checkpoint starts before any update is committed, so that tasks may read the catalog as they
 * open. */
static void *open_task(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    struct coordinator *coordinator = (struct coordinator *)settings;
    coordinator->noted = rule_registry_last_number(coordinator->registry);
    coordinator->rollout =
        rollout_new(coordinator->spec->checkpoint_interval, coordinator->noted, carry_out, coordinator);
    coordinator->saved_tables = saved_tables_new(coordinator->registry);
    coordinator->disk = disk_watch_of_job(coordinator->spec);
    coordinator->reached = coordinator->opening->summary.done - 1;
    coordinator->stage = stage;
    stage_share_progress(stage, TIME_MAX);
    stage_complete_checkpoint(stage, coordinator->store->good_number);
    rollout_on_disk(coordinator->rollout, disk_watch_poll(coordinator->disk, now(coordinator)));
    rollout_on_tick(coordinator->rollout, now(coordinator), false, false);
    return coordinator;
}

static void close_task(void *self) {
    struct coordinator *coordinator = self;
    coordinator->stage = NULL;
    coordinator->is_ready = false;
    rollout_free(coordinator->rollout);
    disk_watch_free(coordinator->disk);
    saved_tables_free(coordinator->saved_tables);
}

/* True if more may be waiting. */
static bool commit_updates(struct coordinator *coordinator) {
    messages_drain(&coordinator->submitted, coordinator->registry, coordinator->results, NULL);
    bool has_backlog = topic_reader_poll(coordinator->topics);
    if (now(coordinator) - coordinator->polled_at >= POLL_INTERVAL) {
        coordinator->polled_at = now(coordinator);
        file_watcher_poll(coordinator->files, atomic_exchange(&coordinator->is_reload_asked, false));
        topic_reader_update_meters(coordinator->topics);
        rule_registry_drop_finished(coordinator->registry);
        rule_registry_free_old_rows(coordinator->registry);
        history_file_compact(coordinator->history, coordinator->reached);
    }
    for (const struct update *update = rule_registry_pending_after(coordinator->registry, coordinator->noted);
         update; update = update_next(update)) {
        rollout_on_commit(coordinator->rollout, coordinator->noted = update->number,
                          !update->message   ? URGENCY_NONE
                          : update->is_quiet ? URGENCY_SOON
                                             : URGENCY_AT_ONCE);
    }
    return has_backlog;
}

static void store_checkpoint(struct coordinator *coordinator) {
    enum checkpoint_outcome outcome =
        checkpointer_store(coordinator->checkpointer, coordinator->stage, &coordinator->failure);
    if (outcome == CHECKPOINT_STORED || outcome == CHECKPOINT_PROVISIONAL) {
        shards_weigh(coordinator->spec->shards, rule_registry_catalog(coordinator->registry),
                     coordinator_table_sizes(coordinator));
        coordinator_note_barrier(coordinator);
    }
    rollout_on_checkpoint(coordinator->rollout, now(coordinator), outcome);
    checkpointer_report_failure(coordinator->checkpointer,
                                outcome == CHECKPOINT_FAILED ? &coordinator->failure : NULL,
                                rollout_blocks_matching(coordinator->rollout));
}

static void send_replies(struct coordinator *coordinator) {
    if (rollout_has_begun(coordinator->rollout)) results_send(coordinator->results, coordinator->stage);
}

static bool work(void *self, struct pause *pause) {
    struct coordinator *coordinator = self;
    if (stage_stopping(coordinator->stage)) rollout_on_stop(coordinator->rollout);
    rollout_on_disk(coordinator->rollout, disk_watch_poll(coordinator->disk, now(coordinator)));
    if (coordinator->checkpointer && checkpointer_is_complete(coordinator->checkpointer))
        store_checkpoint(coordinator);
    enum rollout_phase phase = rollout_phase(coordinator->rollout);
    bool has_backlog = phase == ROLLOUT_OPEN && commit_updates(coordinator);
    if (phase == ROLLOUT_FAILING || phase == ROLLOUT_STOPPING)
        messages_drain(&coordinator->submitted, NULL, NULL,
                       phase == ROLLOUT_FAILING ? "no update is taken while checkpoints cannot be stored"
                                                : "the job is stopping");
    send_replies(coordinator);
    event_time due_at = rollout_on_tick(coordinator->rollout, now(coordinator), has_backlog,
                                        stage_checkpoint_wanted(coordinator->stage));
    coordinator->is_ready = rollout_has_begun(coordinator->rollout) && !stage_stopping(coordinator->stage);
    if (rollout_phase(coordinator->rollout) == ROLLOUT_CHECKPOINTING) {
        *pause = (struct pause){-1, MILLISECOND};
    } else if (phase == ROLLOUT_OPEN) {
        *pause = (struct pause){topic_reader_fd(coordinator->topics),
                                time_min(due_at, coordinator->polled_at + POLL_INTERVAL) - now(coordinator)};
    } else if (phase == ROLLOUT_FAILING) {
        *pause = (struct pause){-1, time_min(POLL_INTERVAL, due_at - now(coordinator))};
    }
    return has_backlog;
}

/* ---- The match tasks' reports. */

static const struct update_report *report_of(const struct broadcast *copy) {
    return copy->event;
}

static void on_timed(void *self, const struct broadcast *copies, size_t count) {
    (void)count;
    struct coordinator *coordinator = self;
    struct update *update = rule_registry_pending(coordinator->registry, report_of(copies)->number);
    update->time = report_of(copies)->time;
    rule_history_note(coordinator->rule_history, update);
    if (rollout_is_safe(coordinator->rollout, update->number)) results_accept(coordinator->results, update);
}

static void on_applied(void *self, const struct broadcast *copies, size_t count) {
    struct coordinator *coordinator = self;
    struct update *update = rule_registry_pending(coordinator->registry, report_of(copies)->number);
    uint64_t dropped = 0;
    for (size_t i = 0; i < count; i++) dropped += report_of(&copies[i])->dropped;
    if (update->may_drop) results_apply(coordinator->results, update, dropped);
    followers_apply(coordinator->followers, update);
    coordinator->reached = time_max(coordinator->reached, update->time);
    saved_tables_note(coordinator->saved_tables, update);
    rule_registry_applied(coordinator->registry, update);
}

static void on_finished(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    rule_registry_finished(((struct coordinator *)self)->registry, (uint32_t)report_of(copy)->number);
}

/* All their reports up to the barrier are in, so the registry is as the tasks are. */
static void on_barrier_reached(void *self, const struct broadcast *copies, size_t count) {
    struct coordinator *coordinator = self;
    const struct stream_list *streams = &rule_registry_seal(coordinator->registry)->streams;
    event_time done = report_of(copies)->time, stall = 0;
    for (size_t i = 0; i < count; i++) stall = time_max(stall, report_of(&copies[i])->stall);
    struct checkpoint *checkpoint = checkpointer_reach_barrier(coordinator->checkpointer, done, stall);
    struct summary summary = {.job = coordinator->opening->summary.job,
                              .written_at = clock_wall(stage_clock(coordinator->stage)),
                              .history_position = history_file_save(coordinator->history, checkpoint),
                              .not_before = rule_registry_not_before(coordinator->registry, TIME_MIN)};
    topic_reader_save(coordinator->topics, checkpoint, &summary);
    summary_save_job(checkpoint, &summary);
    streams_save(checkpoint, streams->names, streams->input_count, streams->count);
    saved_rules_write(coordinator->registry, checkpoint);
    saved_tables_write(coordinator->saved_tables, done, checkpoint);
    rule_history_save(coordinator->rule_history, checkpoint);
    last_load_save(&coordinator->last_load, coordinator->spec, checkpoint);
}

static void end(void *self, struct ending ending) {
    send_replies(self);
    stage_end(((struct coordinator *)self)->stage, ending);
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
