/* The coordinator as an operator. */
#include "cep/control/coordinator.h"

#include <stdlib.h>

#include "connectors/source/command.h"

enum { UPDATES_PER_CHECKPOINT = 100000 };
static const event_time LOOK_INTERVAL = 250 * MILLISECOND;

void coordinator_init(struct coordinator *coordinator, const struct setup *setup) {
    *coordinator = (struct coordinator){
        .setup = setup,
        .registry = rule_registry_new(setup),
        .as_read = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .tables = arena_alloc(setup->arena, setup->table_count * sizeof *coordinator->tables),
        .rule_history = rule_history_new(),
        .finishing = g_hash_table_new(NULL, NULL),
        .horizon = TIME_MIN};
    summary_load(NULL, &coordinator->summary, NULL);
}

static void release_json(void *json) {
    json_decref(json);
}

void coordinator_fini(struct coordinator *coordinator) {
    coordinator_read_submitted(coordinator, "the job has failed");
    rule_history_free(coordinator->rule_history);
    coordinator_close_topics(coordinator);
    kafka_client_close(&coordinator->committer);
    checkpoint_free(coordinator->taking);
    checkpoint_free(coordinator->restored);
    store_close(&coordinator->store);
    if (coordinator->history) fclose(coordinator->history);
    g_queue_clear_full(&coordinator->replies, release_json);
    g_hash_table_unref(coordinator->finishing);
    if (coordinator->table_sizes) g_hash_table_unref(coordinator->table_sizes);
    g_hash_table_unref(coordinator->as_read);
    rule_registry_free(coordinator->registry);
}

static void *open_coordinator(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    struct coordinator *coordinator = (struct coordinator *)settings;
    coordinator->stage = stage;
    stage_share_progress(stage, TIME_MAX);
    stage_complete_checkpoint(stage, coordinator->store.good_number);
    if (!coordinator->setup->checkpoint_interval) return coordinator;
    open_checkpoint_meters(coordinator);
    start_checkpoint(coordinator, false);
    return coordinator;
}

static void close_coordinator(void *self) {
    ((struct coordinator *)self)->stage = NULL;
    ((struct coordinator *)self)->is_ready = false;
}

static void offer_updates(struct coordinator *coordinator) {
    struct rule_registry *registry = coordinator->registry;
    if (coordinator->offered == registry->update_count) return;
    rule_registry_seal(registry);
    followers_offer(coordinator->followers, registry);
    coordinator->has_rows_to_offer = coordinator->has_urgent_update = false;
    for (const GList *link = rule_registry_pending_after(registry, coordinator->offered); link;
         link = link->next) {
        struct update *update = link->data;
        if (update->routing)
            stage_broadcast(coordinator->stage, &source_command_type,
                            &(struct source_command){.lookup = update->number});
        stage_broadcast(coordinator->stage, &update_offered,
                        &(struct update_offer){update->number, update->at});
    }
    coordinator->offered = registry->update_count;
}

static void look_around(struct coordinator *coordinator) {
    coordinator_read_files(coordinator, atomic_exchange(&coordinator->reload_asked, false));
    coordinator_meter_topics(coordinator);
    rule_registry_tidy(coordinator->registry);
    rule_registry_tidy_tables(coordinator->registry, coordinator->horizon);
}

/* Sinks take input beyond their limit during a stop, so that barriers get through. Reading must end first,
 * even if an earlier barrier is still on its way. */
static void pause_for_stop(struct coordinator *coordinator) {
    if (coordinator->has_paused_for_stop || !stage_stopping(coordinator->stage)) return;
    coordinator->has_paused_for_stop = true;
    stage_broadcast(coordinator->stage, &source_command_type, &(struct source_command){.flow = FLOW_PAUSE});
}

static void stop(struct coordinator *coordinator) {
    pause_for_stop(coordinator);
    coordinator_read_submitted(coordinator, "the job is stopping");
    if (coordinator->setup->checkpoint_interval && !coordinator->has_final) {
        coordinator->has_final = true;
        offer_updates(coordinator);
        start_checkpoint(coordinator, true);
        return;
    }
    coordinator->stopping = true;
    stage_broadcast(coordinator->stage, &source_command_type, &(struct source_command){.flow = FLOW_STOP});
}

/* While checkpoints fail it takes in nothing, since an update would stop all matching until one is stored. */
static bool take_in(struct coordinator *coordinator, struct pause *pause) {
    event_time now = clock_steady(stage_clock(coordinator->stage));
    coordinator_read_submitted(coordinator, coordinator->is_failing
                                                ? "no update is taken while checkpoints cannot be stored"
                                                : NULL);
    bool more = !coordinator->is_failing && coordinator_read_topics(coordinator);
    if (now - coordinator->looked_at >= LOOK_INTERVAL) {
        if (!coordinator->is_failing) look_around(coordinator);
        coordinator->looked_at = now;
    }
    *pause = (struct pause){coordinator->tail && !coordinator->is_failing ? tail_fd(coordinator->tail) : -1,
                            coordinator->looked_at + LOOK_INTERVAL - now};
    if (!coordinator->setup->checkpoint_interval) {
        offer_updates(coordinator);
    } else if (checkpoint_is_due(coordinator) &&
               (!more ||
                coordinator->registry->update_count - coordinator->offered >= UPDATES_PER_CHECKPOINT ||
                now >= coordinator->checkpoint_due_at)) {
        offer_updates(coordinator);
        start_checkpoint(coordinator, false);
    } else {
        pause->longest = time_min(pause->longest, coordinator->checkpoint_due_at - now);
    }
    return more;
}

static bool work(void *self, struct pause *pause) {
    struct coordinator *coordinator = self;
    bool more = false;
    pause_for_stop(coordinator);
    if (!coordinator->stopping && (!coordinator->taking || finish_checkpoint(coordinator))) {
        send_replies(coordinator);
        if (stage_stopping(coordinator->stage)) {
            stop(coordinator);
        } else {
            more = take_in(coordinator, pause);
        }
    }
    send_replies(coordinator);
    coordinator->is_ready = (coordinator->has_stored || !coordinator->setup->checkpoint_interval) &&
                            !stage_stopping(coordinator->stage);
    if (coordinator->taking) *pause = (struct pause){-1, MILLISECOND};
    return more;
}

static void on_timed(void *self, const struct broadcast *copies, size_t count) {
    (void)count;
    struct coordinator *coordinator = self;
    const struct update_report *report = copies->event;
    struct update *update = rule_registry_pending(coordinator->registry, report->number);
    update->time = report->time;
    rule_history_note(coordinator->rule_history, update);
    if (update->number <= coordinator->safe) announce_accepted(coordinator, update);
}

static void on_applied(void *self, const struct broadcast *copies, size_t count) {
    struct coordinator *coordinator = self;
    struct update *update =
        rule_registry_pending(coordinator->registry, ((const struct update_report *)copies->event)->number);
    uint64_t dropped = 0;
    for (size_t i = 0; i < count; i++) dropped += ((const struct update_report *)copies[i].event)->dropped;
    if (update->may_drop) announce_applied(coordinator, update, dropped);

    coordinator->horizon = time_add(update->time, 1);
    followers_apply(coordinator->followers, update);
    rule_registry_applied(coordinator->registry, update);
}

static void on_finished(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    struct coordinator *coordinator = self;
    void *serial = GUINT_TO_POINTER(((const struct update_report *)copy->event)->number);
    guint tasks = GPOINTER_TO_UINT(g_hash_table_lookup(coordinator->finishing, serial)) + 1;
    if (tasks < coordinator->setup->parallelism) {
        g_hash_table_insert(coordinator->finishing, serial, GUINT_TO_POINTER(tasks));
    } else {
        g_hash_table_remove(coordinator->finishing, serial);
        g_hash_table_add(coordinator->registry->finished, serial);
    }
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

const struct operator_type coordinator_operator = {.open = open_coordinator,
                                                   .close = close_coordinator,
                                                   .subscriptions = subscriptions,
                                                   .end = end,
                                                   .work = work};
