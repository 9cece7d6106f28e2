/* Each task adds its database to a checkpoint, and a part | its index | the number of tasks | summary | */
#include "cep/operators/match/backend.h"

#include "cep/operators/match/event_coder.h"
#include "cep/operators/match/storage.h"

static const char PART[] = "keys", PART_OF_FORMAT_2[] = "matches";
enum { DATABASE_BYTES_MAX = 64 << 20, UNWRITTEN_AT_BARRIER_MAX = 4096 };
static const event_time TIDY_INTERVAL = SECOND, TRIM_INTERVAL = 5 * SECOND, SLICE = 2 * MILLISECOND;
static const event_time TIME_TO_WRITE_A_KEY = 5 * MICROSECOND; /* With the matching that goes on meanwhile. */

enum { MEMORY, LIMIT, COLD_KEYS, LOADS, METER_COUNT };

static const struct meter_family families[METER_COUNT] = {
    [MEMORY] = {"weir_state_memory_bytes", "The memory that keys take.", METER_GAUGE, {"task"}},
    [LIMIT] = {"weir_state_memory_limit_bytes",
               "How much of `limits.state` is for them.",
               METER_GAUGE,
               {"task"}},
    [COLD_KEYS] = {"weir_state_keys_on_disk", "Keys that are not in memory.", METER_GAUGE, {"task"}},
    [LOADS] = {"weir_state_loads_total", "Keys that were read from disk.", METER_COUNTER, {"task"}},
};

struct backend {
    const struct match_task *task;
    size_t database_bytes, matcher_bytes;
    struct database *database;
    struct storage storage;
    struct event_coder *coder;
    event_time tidy_at, trim_at, barrier_expected_at;
    struct meter *meters[METER_COUNT];
    uint64_t loads_shown;
};

static event_time now(const struct backend *backend) {
    return clock_steady(stage_clock(backend->task->stage));
}

/* Keeping keys in memory at all is the fast path "keys_in_memory". */
struct backend *backend_new(const struct match_task *task) {
    const struct job_spec *spec = task->shared->spec;
    size_t bytes = spec->limits.state_bytes / stage_parallelism(task->stage);
    struct backend *backend = g_new(struct backend, 1);
    *backend = (struct backend){.task = task,
                                .database_bytes = MIN(bytes / 8 * 3, DATABASE_BYTES_MAX),
                                .coder = event_coder_new(),
                                .barrier_expected_at = TIME_MAX};
    if (fast_path_is_on(spec->fast_paths, "keys_in_memory"))
        backend->matcher_bytes = bytes - backend->database_bytes;
    g_autofree char *index = g_strdup_printf("%u", stage_index(task->stage));
    for (size_t i = 0; i < METER_COUNT; i++)
        backend->meters[i] = meters_use(spec->meters, &families[i], (const char *[]){index});
    meter_set(backend->meters[LIMIT], (int64_t)backend->matcher_bytes);
    return backend;
}

void backend_free(struct backend *backend) {
    database_close(backend->database);
    event_coder_free(backend->coder);
    g_free(backend);
}

void backend_fill_options(struct backend *backend, struct matcher_options *options) {
    options->bytes_max = backend->matcher_bytes;
    options->storage = &backend->storage;
    options->events = (struct event_codec){event_coder_write, backend->coder};
    options->read_event = event_coder_read;
    options->is_saved = backend->task->shared->spec->checkpoint_interval;
}

void backend_forget_rules(struct backend *backend) {
    event_coder_forget_rules(backend->coder);
}

/* ---- Between batches. */

static void show_usage(struct backend *backend) {
    struct matcher_usage usage = matcher_usage(backend->task->matcher);
    meter_set(backend->meters[MEMORY], (int64_t)usage.bytes);
    meter_set(backend->meters[COLD_KEYS], (int64_t)usage.cold_keys);
    meter_add(backend->meters[LOADS], (int64_t)(usage.loads - backend->loads_shown));
    backend->loads_shown = usage.loads;
}

/* If many keys have changed, they are written bit by bit just before the barrier is expected, so that it
 * finds few. Returns when to look again. */
static event_time write_ahead(struct backend *backend) {
    size_t count = matcher_count_unwritten(backend->task->matcher);
    if (count <= UNWRITTEN_AT_BARRIER_MAX) return TIME_MAX;
    event_time due = backend->barrier_expected_at - (event_time)count * TIME_TO_WRITE_A_KEY,
               began = now(backend);
    if (began < due) return due;
    if (database_is_busy(backend->database)) return began + SLICE;
    while (matcher_write_some(backend->task->matcher) && now(backend) < began + SLICE) {
    }
    return began;
}

/* A bounded job is never idle, and the matcher tidies as it goes. */
bool backend_work(struct backend *backend, struct pause *pause) {
    if (!backend->task->shared->spec->live) return false;
    event_time present = now(backend);
    if (present >= backend->trim_at) {
        matcher_trim(backend->task->matcher);
        backend->trim_at = present + TRIM_INTERVAL;
    }
    if (present >= backend->tidy_at && !database_is_busy(backend->database)) {
        backend->tidy_at =
            matcher_tidy(backend->task->matcher) ? now(backend) + SLICE : present + TIDY_INTERVAL;
        show_usage(backend);
    }
    event_time next = time_min(time_max(backend->tidy_at, present + SLICE), write_ahead(backend));
    if (next > present) pause->longest = time_min(pause->longest, next - present);
    return next <= present + SLICE / 2;
}

/* ---- Checkpoints. */

void backend_save(struct backend *backend, struct checkpoint *checkpoint) {
    const struct match_task *task = backend->task;
    backend->barrier_expected_at = now(backend) + task->shared->spec->checkpoint_interval;
    struct buffer *out = checkpoint_add(checkpoint, PART);
    wire_put(out, stage_index(task->stage));
    wire_put(out, stage_parallelism(task->stage));
    matcher_save(task->matcher, out);
    database_save(backend->database, checkpoint);
    if (!stage_index(task->stage)) event_coder_save(backend->coder, checkpoint);
}

struct saved_task {
    uint32_t index, count;
    struct wire summary;
};

static bool next_task(const struct checkpoint *checkpoint, size_t *cursor, struct saved_task *saved) {
    if (!checkpoint_next(checkpoint, PART, cursor, &saved->summary)) return false;
    saved->index = (uint32_t)wire_get(&saved->summary);
    saved->count = (uint32_t)wire_get(&saved->summary);
    return true;
}

static struct database *open_database(const struct backend *backend, uint32_t index,
                                      const struct checkpoint *checkpoint, struct error *err) {
    const struct job_spec *spec = backend->task->shared->spec;
    g_autofree char *name = g_strdup_printf("keys-%u", index);
    return database_open(&(struct database_options){name, spec_database_folders(spec),
                                                    backend->database_bytes, &spec->log,
                                                    backend->task->stage},
                         checkpoint, err);
}

static bool owns(void *task, uint64_t key_hash) {
    return task_owns(task, key_hash);
}

static bool shares_keys_with(const struct match_task *task, const struct saved_task *saved) {
    for (uint64_t group = 0; group >> KEY_GROUP_BITS == 0; group++) {
        uint64_t hash = group << (64 - KEY_GROUP_BITS);
        if (task_owns(task, hash) && key_owner(hash, saved->count) == saved->index) return true;
    }
    return false;
}

static bool is_whole(const struct database *database, struct error *err) {
    if (database_failure(database)) *err = *database_failure(database);
    return !database_failure(database);
}

static bool import_task(struct backend *backend, struct saved_task *saved, struct error *err) {
    const struct match_task *task = backend->task;
    struct database *database = open_database(backend, saved->index, task->shared->opening->restored, err);
    if (!database) return false;
    struct storage storage = storage_of(database);
    matcher_import(task->matcher, &saved->summary, &storage, (struct ownership){owns, (void *)task});
    bool ok = is_whole(database, err);
    database_close(database);
    return ok;
}

/* With as many tasks as there were, each goes on with its files. Otherwise it copies its keys out of them. */
bool backend_restore(struct backend *backend, struct error *err) {
    const struct match_task *task = backend->task;
    const struct checkpoint *checkpoint = task->shared->opening->restored;
    struct saved_task saved;
    bool is_alike =
        next_task(checkpoint, &(size_t){0}, &saved) && saved.count == stage_parallelism(task->stage);
    backend->database = open_database(backend, stage_index(task->stage), is_alike ? checkpoint : NULL, err);
    if (!backend->database) return false;
    backend->storage = storage_of(backend->database);
    if (checkpoint && !event_coder_restore(backend->coder, task->shared->opening, err)) return false;
    for (size_t cursor = 0; next_task(checkpoint, &cursor, &saved);) {
        if (is_alike && saved.index == stage_index(task->stage))
            matcher_restore(task->matcher, &saved.summary);
        if (!is_alike && shares_keys_with(task, &saved) && !import_task(backend, &saved, err)) return false;
        if (saved.summary.failed) return checkpoint_unreadable(checkpoint, PART, err);
    }
    struct wire wire;
    for (size_t cursor = 0; checkpoint && checkpoint_next(checkpoint, PART_OF_FORMAT_2, &cursor, &wire);) {
        matcher_import_format_2(task->matcher, &wire, event_coder_read_format_2,
                                (struct ownership){owns, (void *)task});
        if (!wire_expect(&wire, checkpoint->format == 2))
            return checkpoint_unreadable(checkpoint, PART_OF_FORMAT_2, err);
    }
    matcher_end_restoring(task->matcher);
    return is_whole(backend->database, err);
}

void checkpoint_count_keys(const struct checkpoint *checkpoint,
                           void (*visit)(void *context, struct saved_counts counts), void *context) {
    struct saved_task saved;
    for (size_t cursor = 0; next_task(checkpoint, &cursor, &saved);)
        matcher_count_saved(&saved.summary, checkpoint->format, visit, context);
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(checkpoint, PART_OF_FORMAT_2, &cursor, &wire);)
        matcher_count_saved(&wire, checkpoint->format, visit, context);
}
