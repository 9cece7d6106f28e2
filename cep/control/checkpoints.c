/* The coordinator's share in checkpoints: it starts them, adds its own state, stores them, and restores from
 * one.
 *
 * Updates go to the tasks only just before a barrier, and none is taken in while a barrier is on its way. So
 * a checkpoint holds exactly the updates of the registry, each with its time. Match tasks do not go past that
 * time until they hear that the checkpoint is stored: after a crash, the update might otherwise get another.
 */
#include <inttypes.h>
#include <unistd.h>

#include "cep/control/coordinator.h"
#include "cep/state/saved_rules.h"
#include "cep/tables/shards.h"
#include "connectors/kafka/positions.h"
#include "connectors/source/command.h"

static const event_time SOON = 500 * MILLISECOND;

static event_time now(void) {
    return clock_steady(clock_system());
}

/* ---- Taking one. */

void open_checkpoint_meters(struct coordinator *coordinator) {
    static const struct meter_family families[CHECKPOINT_METERS] = {
        [CHECKPOINTS_STORED] = {"weir_checkpoints_total",
                                "Checkpoints that were stored.",
                                METER_COUNTER,
                                {0}},
        [CHECKPOINTS_FAILED] = {"weir_checkpoint_failures_total",
                                "Checkpoints that could not be stored.",
                                METER_COUNTER,
                                {0}},
        [CHECKPOINT_STORED_AT] = {"weir_checkpoint_timestamp_seconds",
                                  "When the last one was stored.",
                                  METER_GAUGE,
                                  {0}},
        [CHECKPOINT_TOOK] = {"weir_checkpoint_duration_seconds",
                             "How long the last one took.",
                             METER_GAUGE,
                             {0}},
        [CHECKPOINT_STALL] = {"weir_checkpoint_stall_seconds",
                              "How long the last one held up matching.",
                              METER_GAUGE,
                              {0}},
        [CHECKPOINT_SIZE] = {"weir_checkpoint_size_bytes", "The size of the last one.", METER_GAUGE, {0}},
        [CHECKPOINT_FAILING] = {"weir_checkpoint_failing",
                                "1 if the last one could not be stored.",
                                METER_GAUGE,
                                {0}},
        [CHECKPOINT_BLOCKING] = {"weir_checkpoint_blocks_matching",
                                 "1 while all matching waits for one that cannot be stored.",
                                 METER_GAUGE,
                                 {0}},
        [CHECKPOINT_INTERVAL] = {"weir_checkpoint_interval_seconds",
                                 "How often one is due.",
                                 METER_GAUGE,
                                 {0}},
    };
    for (size_t i = 0; i < CHECKPOINT_METERS; i++)
        coordinator->meters[i] = meters_use(coordinator->setup->meters, &families[i], NULL);
    meter_set(coordinator->meters[CHECKPOINT_STORED_AT], METER_UNKNOWN);
    meter_set(coordinator->meters[CHECKPOINT_INTERVAL], coordinator->setup->checkpoint_interval);
}

static void meter_checkpoint(const struct coordinator *coordinator, const struct checkpoint *checkpoint,
                             bool ok) {
    struct meter *const *meters = coordinator->meters;
    meter_add(meters[ok ? CHECKPOINTS_STORED : CHECKPOINTS_FAILED], 1);
    meter_set(meters[CHECKPOINT_FAILING], !ok);
    if (!ok) return;
    size_t bytes = 0;
    for (size_t i = 0; i < checkpoint->part_count; i++) bytes += checkpoint->parts[i]->bytes.size;
    meter_set(meters[CHECKPOINT_SIZE], (int64_t)bytes);
    meter_set(meters[CHECKPOINT_STORED_AT], clock_wall(clock_system()));
    meter_set(meters[CHECKPOINT_TOOK], now() - coordinator->started_at);
    meter_set(meters[CHECKPOINT_STALL], coordinator->longest_stall);
}

static void save_files(const struct coordinator *coordinator, struct buffer *out) {
    GHashTableIter iterator;
    void *name = NULL, *text = NULL;
    wire_put(out, g_hash_table_size(coordinator->as_read));
    for (g_hash_table_iter_init(&iterator, coordinator->as_read);
         g_hash_table_iter_next(&iterator, &name, &text);) {
        wire_put_string(out, name);
        wire_put_string(out, text);
    }
    for (size_t i = 0; i < coordinator->setup->table_count; i++) {
        const struct table_setup *table = &coordinator->setup->tables[i];
        wire_put_string(out, table->name);
        wire_put(out, coordinator->tables[i].digest);
        wire_put_string(out, table->topic && coordinator->tables[i].is_loaded ? table->topic : "");
    }
}

static void save_ages(const struct coordinator *coordinator, struct buffer *out) {
    wire_put_signed(out, coordinator->rules.changed_at);
    for (size_t i = 0; i < coordinator->setup->table_count; i++) {
        wire_put_string(out, coordinator->setup->tables[i].name);
        wire_put_signed(out, coordinator->tables[i].changed_at);
    }
}

/* Numbers follow the clock, so that none is used twice even if the folder is put back from a backup. An
 * exactly-once sink would take a repeated number as delivered. */
void start_checkpoint(struct coordinator *coordinator, bool is_final) {
    coordinator->store.latest_number =
        MAX(coordinator->store.latest_number + 1, (uint64_t)(clock_wall(clock_system()) / MILLISECOND));
    struct checkpoint *checkpoint = coordinator->taking = checkpoint_new(coordinator->store.latest_number);
    checkpoint->is_final = is_final;
    coordinator->has_own_parts = false;
    coordinator->started_at = now();
    stage_start_checkpoint(coordinator->stage, checkpoint);
}

/* The match tasks' reports up to their barrier are in, so the registry is as they are. */
void on_barrier_reached(void *self, const struct broadcast *copies, size_t count) {
    struct coordinator *coordinator = self;
    struct checkpoint *checkpoint = coordinator->taking;
    const struct stream_list *streams = &coordinator->registry->routing->streams;
    coordinator->longest_stall = 0;
    for (size_t i = 0; i < count; i++)
        coordinator->longest_stall =
            time_max(coordinator->longest_stall, ((const struct update_report *)copies[i].event)->stall);
    followers_save(coordinator->followers, ((const struct update_report *)copies->event)->time);
    FILE *history = coordinator->history;
    if (history && coordinator->summary.history_bytes != (uint64_t)ftello(history))
        fdatasync(fileno(history));
    coordinator->summary.history_bytes = history ? (uint64_t)ftello(history) : 0;
    coordinator->summary.written_at = clock_wall(clock_system());
    coordinator->summary.floor = coordinator->registry->floor;
    summary_save_job(checkpoint, &coordinator->summary);
    streams_save(checkpoint, streams->names, streams->input_count, streams->count);
    saved_rules_write(coordinator->registry, ((const struct update_report *)copies->event)->time, checkpoint);
    rule_history_save(coordinator->rule_history, checkpoint);
    save_files(coordinator, checkpoint_add(checkpoint, "files as read"));
    save_ages(coordinator, checkpoint_add(checkpoint, "ages of files"));
    if (coordinator->tail) tail_save(coordinator->tail, checkpoint_add(checkpoint, "control topics"));
    coordinator->has_own_parts = true;
}

static void weigh_tables(struct coordinator *coordinator, const struct checkpoint *checkpoint) {
    const struct catalog *catalog = coordinator->registry->catalog;
    if (coordinator->table_sizes) g_hash_table_unref(coordinator->table_sizes);
    coordinator->table_sizes = table_sizes(checkpoint);
    for (uint32_t i = 0; i < catalog_size(catalog); i++) {
        const struct variable *table = catalog_at(catalog, i);
        size_t bytes = GPOINTER_TO_SIZE(g_hash_table_lookup(coordinator->table_sizes, table->id));
        if (table->rows && shards_is_too_large(coordinator->setup->shards, table, bytes))
            shards_outgrow(coordinator->setup->shards, table->id);
    }
}

static void on_stored(struct coordinator *coordinator, const struct checkpoint *checkpoint) {
    const struct log *log = &coordinator->setup->log;
    if (coordinator->is_failing) log_write(log, LOG_NOTICE, "checkpoints are being stored again");
    event_time took = now() - coordinator->started_at;
    if (took > SECOND / 5 || checkpoint->is_final) {
        log_write(log, LOG_INFO,
                  "checkpoint %" PRIu64 " took %" PRId64 " ms, and stalled matching for %" PRId64 " ms",
                  checkpoint->number, took / MILLISECOND, coordinator->longest_stall / MILLISECOND);
    }
    if (coordinator->setup->shards) weigh_tables(coordinator, checkpoint);
    stage_complete_checkpoint(coordinator->stage, checkpoint->number);
    for (const GList *link = rule_registry_pending_after(coordinator->registry,
                                                         coordinator->has_stored ? coordinator->safe : 0);
         link; link = link->next)
        announce_accepted(coordinator, link->data);
    coordinator->safe = coordinator->offered;
    if (!checkpoint->is_final) stage_broadcast(coordinator->stage, &updates_safe, &coordinator->safe);
    if (coordinator->committer.handle) committer_commit(&coordinator->committer, checkpoint);
    checkpoint_free(coordinator->restored);
    coordinator->restored = NULL;
    coordinator->has_stored = true;
    coordinator->rows_due_at = now() + time_max(SOON, 4 * took);
}

/* While matching waits for a checkpoint that cannot be stored, reading on would only fill memory. */
bool finish_checkpoint(struct coordinator *coordinator) {
    struct checkpoint *checkpoint = coordinator->taking;
    if (checkpoint->tasks_left || !coordinator->has_own_parts ||
        !followers_have_saved(coordinator->followers))
        return false;
    struct error err;
    bool ok = followers_merge(coordinator->followers, &coordinator->store, checkpoint, &err) &&
              store_save(&coordinator->store, checkpoint, &err),
         matching_waits = !ok && (!coordinator->has_stored || coordinator->safe < coordinator->offered);
    meter_checkpoint(coordinator, checkpoint, ok);
    meter_set(coordinator->meters[CHECKPOINT_BLOCKING], matching_waits);
    if (ok) on_stored(coordinator, checkpoint);
    if (!ok && (checkpoint->is_final || coordinator->store.is_in_doubt)) stage_fail(coordinator->stage, &err);
    if (!ok && !coordinator->store.is_in_doubt)
        log_limited(&coordinator->setup->log, &coordinator->store_limit, "%s; %s until one is stored",
                    err.message,
                    matching_waits ? "all matching waits" : "updates and exactly-once alerts wait");
    if (!coordinator->has_paused_for_stop && (!ok || coordinator->is_failing))
        stage_broadcast(coordinator->stage, &source_command_type,
                        &(struct source_command){.flow = matching_waits ? FLOW_PAUSE : FLOW_RESUME});
    coordinator->is_failing = !ok;
    event_time interval = coordinator->setup->checkpoint_interval;
    coordinator->checkpoint_due_at =
        time_add(now(), ok && !checkpoint->is_provisional ? interval : time_min(interval, SOON));
    checkpoint_free(checkpoint);
    coordinator->taking = NULL;
    return true;
}

/* Rows from a topic may never stop coming, so they wait their turn. Other updates start a checkpoint at once.
 */
bool checkpoint_is_due(struct coordinator *coordinator) {
    const struct rule_registry *registry = coordinator->registry;
    for (const GList *link =
             rule_registry_pending_after(registry, MAX(coordinator->looked_over, coordinator->offered));
         link; link = link->next) {
        const struct update *update = link->data;
        if (update->message)
            *(update->is_quiet ? &coordinator->has_rows_to_offer : &coordinator->has_urgent_update) = true;
    }
    coordinator->looked_over = registry->update_count;
    if (now() >= coordinator->checkpoint_due_at) return true;
    if (coordinator->is_failing) return false;
    if (coordinator->has_urgent_update ||
        (coordinator->has_rows_to_offer && now() >= coordinator->rows_due_at))
        return true;
    return stage_checkpoint_wanted(coordinator->stage);
}

/* ---- Restoring. */

static bool has_position_in(const struct checkpoint *checkpoint, const char *topic) {
    struct position_reader reader = {.checkpoint = checkpoint, .part = "control topics"};
    for (struct read_position position; position_next(&reader, &position);) {
        if (strcmp(position.topic, topic) == 0) return true;
    }
    return false;
}

/* Format 2 does not name a table's topic, but has a position in every topic that it has read. */
static void load_table_source(struct coordinator *coordinator, struct wire *wire) {
    const struct setup *setup = coordinator->setup;
    const char *name = wire_get_string(wire);
    uint64_t digest = wire_get(wire);
    const char *topic = coordinator->restored->format > 2 ? wire_get_string(wire) : NULL;
    for (const struct table_setup *table = setup->tables; table < setup->tables + setup->table_count;
         table++) {
        if (strcmp(table->name, name) != 0) continue;
        bool is_same = topic ? strcmp(topic, table->topic ? table->topic : "") == 0
                             : table->file || has_position_in(coordinator->restored, table->topic);
        coordinator->tables[table - setup->tables] =
            (struct watch){.table = table_of(coordinator, table),
                           .digest = is_same && table->file ? digest : 0,
                           .is_loaded = is_same};
    }
}

static bool load_files(struct coordinator *coordinator, struct error *err) {
    struct wire wire = {{"", 0}, true};
    checkpoint_next(coordinator->restored, "files as read", &(size_t){0}, &wire);
    for (size_t count = wire_get_count(&wire); count && !wire.failed; count--) {
        const char *name = wire_get_string(&wire);
        g_hash_table_insert(coordinator->as_read, g_strdup(name), g_strdup(wire_get_string(&wire)));
    }
    while (wire_has_more(&wire)) load_table_source(coordinator, &wire);
    return !wire.failed || checkpoint_unreadable(coordinator->restored, "files as read", err);
}

static bool load_ages(struct coordinator *coordinator, struct error *err) {
    struct wire wire = {{"", 0}, true};
    checkpoint_next(coordinator->restored, "ages of files", &(size_t){0}, &wire);
    coordinator->rules.changed_at = wire_get_signed(&wire);
    while (wire_has_more(&wire)) {
        const char *name = wire_get_string(&wire);
        event_time changed_at = wire_get_signed(&wire);
        for (size_t i = 0; i < coordinator->setup->table_count; i++) {
            if (strcmp(coordinator->setup->tables[i].name, name) == 0)
                coordinator->tables[i].changed_at = changed_at;
        }
    }
    return !wire.failed || checkpoint_unreadable(coordinator->restored, "ages of files", err);
}

static bool check_sinks(const struct coordinator *coordinator, struct error *err) {
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(coordinator->restored, "letters", &cursor, &wire);) {
        const char *name = wire_get_string(&wire);
        uint64_t count = wire_get(&wire);
        if (count && !setup_has_lasting_sink(coordinator->setup, name))
            return error_set(err,
                             "the checkpoint holds %" PRIu64
                             " alert%s for the sink `%s`; keep a sink of that name, with any topic, until it "
                             "has sent them",
                             count, plural(count), name);
    }
    return true;
}

bool coordinator_restore(struct coordinator *coordinator, struct setup *setup, struct checkpoint *checkpoint,
                         struct error *err) {
    coordinator->restored = checkpoint;
    saved_rules_add_streams(setup, checkpoint);
    if (!summary_load(checkpoint, &coordinator->summary, err) ||
        !saved_rules_read(coordinator->registry, checkpoint, err) || !load_files(coordinator, err) ||
        !rule_history_load(coordinator->rule_history, checkpoint, err) || !load_ages(coordinator, err))
        return false;
    coordinator->summary.job = arena_printf(setup->arena, "%s", coordinator->summary.job);
    coordinator->registry->floor = time_max(
        coordinator->registry->floor, time_max(coordinator->summary.floor, coordinator->summary.reached));
    coordinator->opening.stream_numbers = saved_rules_map_streams(
        coordinator->registry, checkpoint, setup->arena, &coordinator->opening.stream_number_count);
    return true;
}

bool coordinator_open_state(struct coordinator *coordinator, struct setup *setup, struct error *err) {
    struct checkpoint *checkpoint = NULL;
    if (!setup->state) return true;
    if (!store_open(&coordinator->store, setup->state, true, err)) return false;
    coordinator->opening.restoring_since = now();
    return !setup->checkpoint_interval || (store_load(&coordinator->store, &setup->log, &checkpoint, err) &&
                                           coordinator_resume(coordinator, setup, checkpoint, err));
}

bool coordinator_resume(struct coordinator *coordinator, struct setup *setup, struct checkpoint *checkpoint,
                        struct error *err) {
    if (!checkpoint) {
        coordinator->summary.job = arena_printf(setup->arena, "%08x%08x", g_random_int(), g_random_int());
        return true;
    }
    log_write(&setup->log, LOG_INFO, "restoring checkpoint %" PRIu64 " from %s", checkpoint->number,
              setup->state);
    return coordinator_restore(coordinator, setup, checkpoint, err) && check_sinks(coordinator, err);
}
