#include "cep/control/checkpointer.h"

#include <inttypes.h>

#include "cep/state/saved_tables.h"
#include "connectors/kafka/consumer/positions.h"
#include "streams/checkpoint/files.h"

enum { STORED, FAILED, STORED_AT, TOOK, STALL, SIZE, WRITTEN, FAILING, BLOCKING, INTERVAL, METER_COUNT };

static const struct meter_family families[METER_COUNT] = {
    [STORED] = {"weir_checkpoints_total", "Checkpoints that were stored.", METER_COUNTER, {0}},
    [FAILED] = {"weir_checkpoint_failures_total",
                "Checkpoints that could not be stored.",
                METER_COUNTER,
                {0}},
    [STORED_AT] = {"weir_checkpoint_timestamp_seconds", "When the last one was stored.", METER_GAUGE, {0}},
    [TOOK] = {"weir_checkpoint_duration_seconds", "How long the last one took.", METER_GAUGE, {0}},
    [STALL] = {"weir_checkpoint_stall_seconds", "How long the last one held up matching.", METER_GAUGE, {0}},
    [SIZE] = {"weir_checkpoint_size_bytes",
              "The size of the last one, with the files that it names.",
              METER_GAUGE,
              {0}},
    [WRITTEN] = {"weir_checkpoint_written_bytes_total",
                 "What they have added to the state folder.",
                 METER_COUNTER,
                 {0}},
    [FAILING] = {"weir_checkpoint_failing", "1 if the last one could not be stored.", METER_GAUGE, {0}},
    [BLOCKING] = {"weir_checkpoint_blocks_matching",
                  "1 while all matching waits for one that cannot be stored.",
                  METER_GAUGE,
                  {0}},
    [INTERVAL] = {"weir_checkpoint_interval_seconds", "How often one is due.", METER_GAUGE, {0}},
};

struct checkpointer {
    const struct job_spec *spec;
    struct store *store;
    struct followers *followers;
    struct kafka_client committer;
    struct meter *meters[METER_COUNT];
    struct log_limit limit;
    GHashTable *table_sizes;
    bool is_failing;

    struct checkpoint *taking; /* NULL between two. */
    bool has_reached_barrier;
    event_time started_at, stall;
};

struct checkpointer *checkpointer_open(const struct job_spec *spec, struct store *store,
                                       struct followers *followers, struct error *err) {
    struct checkpointer *checkpointer = g_new(struct checkpointer, 1);
    *checkpointer = (struct checkpointer){.spec = spec, .store = store, .followers = followers};
    if (!spec->topic_count || committer_open(&checkpointer->committer, &spec->kafka, &spec->log, err))
        return checkpointer;
    g_free(checkpointer);
    return NULL;
}

void checkpointer_close(struct checkpointer *checkpointer) {
    if (!checkpointer) return;
    kafka_client_close(&checkpointer->committer);
    checkpoint_free(checkpointer->taking);
    if (checkpointer->table_sizes) g_hash_table_unref(checkpointer->table_sizes);
    g_free(checkpointer);
}

static void open_meters(struct checkpointer *checkpointer) {
    for (size_t i = 0; i < METER_COUNT; i++)
        checkpointer->meters[i] = meters_use(checkpointer->spec->meters, &families[i], NULL);
    meter_set(checkpointer->meters[STORED_AT], METER_UNKNOWN);
    meter_set(checkpointer->meters[INTERVAL], checkpointer->spec->checkpoint_interval);
}

/* Numbers follow the clock, so that none is used twice even if the folder is put back from a backup. An
 * exactly-once sink would take a repeated number as delivered. */
void checkpointer_start(struct checkpointer *checkpointer, struct stage *stage, bool is_final) {
    struct store *store = checkpointer->store;
    if (!*checkpointer->meters) open_meters(checkpointer);
    store->latest_number =
        MAX(store->latest_number + 1, (uint64_t)(clock_wall(stage_clock(stage)) / MILLISECOND));
    checkpointer->taking = checkpoint_new(store->latest_number);
    checkpointer->taking->is_final = is_final;
    checkpointer->has_reached_barrier = false;
    checkpointer->started_at = clock_steady(stage_clock(stage));
    stage_start_checkpoint(stage, checkpointer->taking);
}

struct checkpoint *checkpointer_reach_barrier(struct checkpointer *checkpointer, event_time done,
                                              event_time stall) {
    checkpointer->stall = stall;
    checkpointer->has_reached_barrier = true;
    followers_save(checkpointer->followers, checkpointer->taking->number, done);
    return checkpointer->taking;
}

bool checkpointer_is_complete(const struct checkpointer *checkpointer) {
    return checkpointer->taking && !checkpointer->taking->tasks_left && checkpointer->has_reached_barrier &&
           followers_have_saved(checkpointer->followers);
}

static void report_success(struct checkpointer *checkpointer, const struct checkpoint *checkpoint,
                           const struct clock *clock) {
    const struct log *log = &checkpointer->spec->log;
    event_time took = clock_steady(clock) - checkpointer->started_at;
    size_t bytes = 0;
    for (size_t i = 0; i < checkpoint->part_count; i++) bytes += checkpoint->parts[i]->bytes.size;
    struct file_bytes files = checkpoint_file_bytes(checkpoint);
    meter_set(checkpointer->meters[SIZE], (int64_t)(bytes + files.all));
    meter_add(checkpointer->meters[WRITTEN], (int64_t)(bytes + files.brought));
    meter_set(checkpointer->meters[STORED_AT], clock_wall(clock));
    meter_set(checkpointer->meters[TOOK], took);
    meter_set(checkpointer->meters[STALL], checkpointer->stall);
    if (checkpointer->is_failing) log_write(log, LOG_NOTICE, "checkpoints are being stored again");
    if (took > SECOND / 5 || checkpoint->is_final)
        log_write(log, LOG_INFO,
                  "checkpoint %" PRIu64 " took %" PRId64 " ms, and stalled matching for %" PRId64 " ms",
                  checkpoint->number, took / MILLISECOND, checkpointer->stall / MILLISECOND);
}

enum checkpoint_outcome checkpointer_store(struct checkpointer *checkpointer, struct stage *stage,
                                           struct error *err) {
    struct checkpoint *checkpoint = g_steal_pointer(&checkpointer->taking);
    bool ok = followers_merge(checkpointer->followers, checkpointer->store, checkpoint, err) &&
              store_save(checkpointer->store, checkpoint, err),
         is_provisional = checkpoint->is_provisional;
    meter_add(checkpointer->meters[ok ? STORED : FAILED], 1);
    meter_set(checkpointer->meters[FAILING], !ok);
    if (ok) {
        report_success(checkpointer, checkpoint, stage_clock(stage));
        stage_complete_checkpoint(stage, checkpoint->number);
        if (checkpointer->committer.handle) committer_commit(&checkpointer->committer, checkpoint);
        if (checkpointer->table_sizes) g_hash_table_unref(checkpointer->table_sizes);
        checkpointer->table_sizes = checkpointer->spec->shards ? table_sizes(checkpoint) : NULL;
    }
    checkpointer->is_failing = !ok;
    checkpoint_free(checkpoint);
    if (ok) return is_provisional ? CHECKPOINT_PROVISIONAL : CHECKPOINT_STORED;
    return checkpointer->store->is_in_doubt ? CHECKPOINT_IN_DOUBT : CHECKPOINT_FAILED;
}

void checkpointer_report_failure(struct checkpointer *checkpointer, const struct error *err,
                                 bool blocks_matching) {
    meter_set(checkpointer->meters[BLOCKING], blocks_matching);
    if (err)
        log_limited(&checkpointer->spec->log, &checkpointer->limit, "%s; %s until one is stored",
                    err->message,
                    blocks_matching ? "all matching waits" : "updates and exactly-once alerts wait");
}

GHashTable *checkpointer_table_sizes(const struct checkpointer *checkpointer) {
    return checkpointer ? checkpointer->table_sizes : NULL;
}
