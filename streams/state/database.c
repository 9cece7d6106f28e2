/* A checkpoint has one part for each database: | name | snapshot | changes since the snapshot | */
#include "streams/state/database.h"

#include <errno.h>
#include <glib.h>
#include <sys/statvfs.h>

#include "streams/state/journal.h"
#include "streams/state/rocks.h"
#include "streams/state/snapshot.h"
#include "streams/state/work_folder.h"

static const char PART[] = "database";
enum { RECENT_BYTES_MAX = 64 * 1024, IDLE_CAPACITY_MAX = 1 << 20, RETRY_MS = 200, ROOM_BYTES_MIN = 1 << 20 };

/* What the saving thread is doing. */
enum phase { APPLYING, SNAPSHOTTING, COPYING, IDLE };

struct database {
    struct database_options options;
    struct buffer gathered;
    struct buffer recent; /* All changes since the snapshot, unless they are too many. */
    struct log_limit full_limit;
    size_t scan_count; /* Of those that have not ended. */
    bool has_failed;
    struct error failure;

    /* The saving thread has these until it is COPYING. */
    struct work_folder folder;
    struct rocks *rocks;
    bool has_lacked_room; /* Since it was opened. */
    struct journal *journal;
    struct buffer handed; /* Changes that come before those gathered. */
    atomic_size_t handed_bytes;

    /* And these until it is IDLE. */
    struct buffer snapshot;
    struct checkpoint *checkpoint;
    bool lacks_snapshot; /* The last attempt has failed, or the files have been rewritten since. */

    GThread *compactor;
    atomic_bool is_compacting, was_compacted; /* The second lasts until the next snapshot. */

    GThread *saver;
    _Atomic enum phase phase;
    pthread_mutex_t lock;
    pthread_cond_t phase_changed;
};

struct database_cursor {
    struct database *database;
    struct rocks_cursor *rocks; /* NULL after a failure. */
};

static void set_phase(struct database *database, enum phase phase) {
    pthread_mutex_lock(&database->lock);
    database->phase = phase;
    pthread_cond_signal(&database->phase_changed);
    pthread_mutex_unlock(&database->lock);
}

static void await_phase(struct database *database, enum phase phase) {
    if (database->phase >= phase) return;
    pthread_mutex_lock(&database->lock);
    while (database->phase < phase) pthread_cond_wait(&database->phase_changed, &database->lock);
    pthread_mutex_unlock(&database->lock);
}

static void join_saver(struct database *database) {
    if (database->saver) g_thread_join(g_steal_pointer(&database->saver));
}

void database_fail(struct database *database, const struct error *err) {
    if (database->has_failed) return;
    database->has_failed = true;
    database->failure = *err;
    error_wrap(&database->failure, "keeping state on disk");
    if (database->options.stage) stage_fail(database->options.stage, &database->failure);
}

const struct error *database_failure(const struct database *database) {
    return database->has_failed ? &database->failure : NULL;
}

/* ---- Writing. */

static void close_files(struct database *database) {
    if (database->compactor) {
        rocks_stop_compacting(database->rocks);
        g_thread_join(g_steal_pointer(&database->compactor));
    }
    rocks_close(g_steal_pointer(&database->rocks));
}

/* RocksDB 9.10 takes no write again once the disk has been full. So it is closed when there is room, to be
 * opened anew. Until then it can be read. */
static bool close_if_stuck(struct database *database, struct error *err) {
    struct statvfs disk;
    if (!database->has_lacked_room) return true;
    if (!statvfs(database->folder.path, &disk) && disk.f_blocks &&
        (uint64_t)disk.f_bavail * disk.f_frsize < ROOM_BYTES_MIN) {
        errno = ENOSPC;
        return error_from_errno(err, "writing to %s", database->folder.path);
    }
    if (database->scan_count) {
        errno = EIO;
        return error_set(err, "the disk was full in the middle of a scan");
    }
    close_files(database);
    database->has_lacked_room = false;
    return true;
}

static bool reopen_files(struct database *database, struct error *err) {
    struct rocks *rocks = rocks_open(database->folder.path, database->options.memory_bytes, err);
    if (rocks && journal_replay(database->journal, rocks, err)) database->rocks = g_steal_pointer(&rocks);
    int cause = errno;
    rocks_close(rocks);
    errno = cause;
    return database->rocks;
}

static bool open_files(struct database *database, struct error *err) {
    const struct database_options *options = &database->options;
    if (database->rocks) return true;
    if (database->folder.path) return reopen_files(database, err);
    if (!work_folder_make(&database->folder, options->folders.work, err)) return false;
    if (snapshot_unpack(buffer_text(&database->snapshot), options->folders.state, database->folder.path, err))
        database->rocks = rocks_open(database->folder.path, options->memory_bytes, err);
    int cause = errno;
    if (!database->rocks) work_folder_close(&database->folder);
    errno = cause;
    return database->rocks;
}

/* Returns its argument, which is the result of a write to the files. */
static bool note_write(struct database *database, bool ok) {
    database->has_lacked_room |= !ok && errno != EIO;
    return ok;
}

static bool apply(struct database *database, struct buffer *changes, struct error *err) {
    if ((changes->size && !close_if_stuck(database, err)) || !open_files(database, err)) return false;
    if (changes->size) {
        changes_sort(changes);
        if (!note_write(database, rocks_apply(database->rocks, buffer_text(changes), err))) return false;
        journal_add(database->journal, buffer_text(changes), database->rocks);
    }
    changes->size = 0;
    if (changes->capacity > IDLE_CAPACITY_MAX) buffer_fini(changes);
    if (changes == &database->handed) database->handed_bytes = 0;
    return true;
}

void database_write(struct database *database) {
    struct stage *stage = database->options.stage;
    struct error err;
    await_phase(database, COPYING);
    while (!database->has_failed &&
           !(apply(database, &database->handed, &err) && apply(database, &database->gathered, &err))) {
        if ((errno != ENOSPC && errno != EDQUOT) || !stage || stage_stopping(stage) || stage_failed(stage)) {
            database_fail(database, &err);
        } else {
            log_limited(database->options.log, &database->full_limit,
                        "work waits until the disk has room: %s", err.message);
            g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
        }
    }
    if (database->has_failed) database->gathered.size = 0;
}

bool database_try_write(struct database *database) {
    struct error err;
    if (database->has_failed || database_is_busy(database)) return false;
    if (apply(database, &database->handed, &err) && apply(database, &database->gathered, &err)) return true;
    if (errno != ENOSPC && errno != EDQUOT) database_fail(database, &err);
    return false;
}

/* A value that is cut short here makes the recent changes too many, so it is never used. */
static void change(struct database *database, enum change_kind kind, struct text key, struct text other) {
    changes_add(&database->gathered, kind, key, other);
    if (database->recent.size > RECENT_BYTES_MAX) return;
    changes_add(&database->recent, kind, key, (struct text){other.data, MIN(other.size, RECENT_BYTES_MAX)});
}

void database_put(struct database *database, struct text key, struct text value) {
    change(database, CHANGE_PUT, key, value);
}

void database_delete(struct database *database, struct text key) {
    change(database, CHANGE_DELETE, key, text_of(""));
}

void database_delete_range(struct database *database, struct text from, struct text until) {
    change(database, CHANGE_DELETE_RANGE, from, until);
}

size_t database_unwritten_bytes(const struct database *database) {
    return database->gathered.size + database->handed_bytes;
}

bool database_is_busy(struct database *database) {
    return database->phase < COPYING;
}

static void *compact(void *self) {
    struct database *database = self;
    rocks_compact(database->rocks);
    database->was_compacted = true;
    database->is_compacting = false;
    return NULL;
}

bool database_compact(struct database *database) {
    if (database->is_compacting || !database_try_write(database)) return false;
    if (database->compactor) g_thread_join(database->compactor);
    database->is_compacting = true;
    database->compactor = g_thread_new("compaction", compact, database);
    return true;
}

/* ---- Reading. */

static bool catch_up(struct database *database) {
    await_phase(database, SNAPSHOTTING);
    if (database_unwritten_bytes(database) || !database->rocks) database_write(database);
    return !database->has_failed;
}

bool database_get(struct database *database, struct text key, struct buffer *value) {
    struct error err;
    bool is_found = false;
    if (catch_up(database) && !rocks_get(database->rocks, key, value, &is_found, &err))
        database_fail(database, &err);
    return is_found;
}

static struct database_cursor *scan(struct database *database, struct text from, struct text until,
                                    bool is_backwards) {
    struct database_cursor *cursor = g_new(struct database_cursor, 1);
    *cursor = (struct database_cursor){
        database, catch_up(database) ? rocks_scan(database->rocks, from, until, is_backwards) : NULL};
    database->scan_count++;
    return cursor;
}

struct database_cursor *database_scan(struct database *database, struct text from, struct text until) {
    return scan(database, from, until, false);
}

struct database_cursor *database_scan_back(struct database *database, struct text from, struct text until) {
    return scan(database, from, until, true);
}

/* A failure is reported at once, before the caller acts on a scan that seems to be over. */
bool database_next(struct database_cursor *cursor, struct text *key, struct text *value) {
    struct error err;
    if (!cursor->rocks) return false;
    if (rocks_next(cursor->rocks, key, value)) return true;
    if (!rocks_end_scan(g_steal_pointer(&cursor->rocks), &err)) database_fail(cursor->database, &err);
    return false;
}

void database_end_scan(struct database_cursor *cursor) {
    if (cursor->rocks) rocks_end_scan(cursor->rocks, &(struct error){0});
    cursor->database->scan_count--;
    g_free(cursor);
}

/* ---- Checkpoints. */

static void add_part(const struct database *database, struct checkpoint *checkpoint, struct text changes) {
    struct buffer *out = checkpoint_add(checkpoint, PART);
    wire_put_string(out, database->options.name);
    wire_put_text(out, buffer_text(&database->snapshot));
    wire_put_text(out, changes);
    snapshot_name_files(buffer_text(&database->snapshot), checkpoint);
}

static void *save_snapshot(void *self) {
    struct database *database = self;
    const struct database_options *options = &database->options;
    struct checkpoint *checkpoint = database->checkpoint;
    struct error err;
    bool ok = close_if_stuck(database, &err) && apply(database, &database->handed, &err);
    g_autofree char *folder = ok ? g_build_filename(database->folder.path, "snapshot", NULL) : NULL;
    if (ok) set_phase(database, SNAPSHOTTING);
    ok = ok && note_write(database, rocks_snapshot(database->rocks, folder, &err));
    int cause = errno;
    if (ok) journal_clear(database->journal);
    set_phase(database, COPYING);
    if (ok) {
        ok = snapshot_renew(&database->snapshot, folder, options->name, options->folders.state, checkpoint,
                            &err);
        cause = errno;
    }
    if (folder) remove_folder(folder);
    database->lacks_snapshot = !ok;
    if (ok) add_part(database, checkpoint, text_of(""));
    if (!ok) checkpoint_fail(checkpoint, &err, cause);
    set_phase(database, IDLE);
    checkpoint_end_writing(checkpoint);
    return NULL;
}

void database_save(struct database *database, struct checkpoint *checkpoint) {
    join_saver(database);
    database->lacks_snapshot |= atomic_exchange(&database->was_compacted, false);
    if (database->has_failed) {
        checkpoint_fail(checkpoint, &database->failure, EIO);
    } else if (database->recent.size <= RECENT_BYTES_MAX && !database->lacks_snapshot) {
        if (database->recent.size || database->snapshot.size)
            add_part(database, checkpoint, buffer_text(&database->recent));
    } else {
        if (database->handed.size) {
            buffer_add_text(&database->handed, buffer_text(&database->gathered));
            buffer_fini(&database->gathered);
        } else {
            buffer_fini(&database->handed);
            database->handed = database->gathered;
            database->gathered = (struct buffer){0};
        }
        database->handed_bytes = database->handed.size;
        database->recent.size = 0;
        database->checkpoint = checkpoint;
        database->phase = APPLYING;
        checkpoint_begin_writing(checkpoint);
        database->saver = g_thread_new("snapshot", save_snapshot, database);
    }
}

static bool restore(struct database *database, const struct checkpoint *checkpoint, struct error *err) {
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(checkpoint, PART, &cursor, &wire);) {
        if (strcmp(wire_get_string(&wire), database->options.name) != 0) continue;
        buffer_add_text(&database->snapshot, wire_get_text(&wire));
        struct text changes = wire_get_text(&wire);
        buffer_add_text(&database->recent, changes);
        buffer_add_text(&database->gathered, changes);
        if (wire.failed) return checkpoint_unreadable(checkpoint, PART, err);
        return !database->snapshot.size || open_files(database, err) ||
               error_wrap(err, "opening the checkpoint's state");
    }
    return true;
}

struct database *database_open(const struct database_options *options, const struct checkpoint *checkpoint,
                               struct error *err) {
    struct database *database = g_new0(struct database, 1);
    database->options = *options;
    database->options.name = g_strdup(options->name);
    database->journal = journal_new();
    database->phase = IDLE;
    pthread_mutex_init(&database->lock, NULL);
    pthread_cond_init(&database->phase_changed, NULL);
    if (restore(database, checkpoint, err)) return database;
    database_close(database);
    return NULL;
}

void database_close(struct database *database) {
    if (!database) return;
    join_saver(database);
    close_files(database);
    work_folder_close(&database->folder);
    buffer_fini(&database->gathered);
    journal_free(database->journal);
    buffer_fini(&database->recent);
    buffer_fini(&database->handed);
    buffer_fini(&database->snapshot);
    pthread_mutex_destroy(&database->lock);
    pthread_cond_destroy(&database->phase_changed);
    g_free((char *)database->options.name);
    g_free(database);
}
