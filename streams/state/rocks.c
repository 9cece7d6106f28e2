#include "streams/state/rocks.h"

#include <errno.h>
#include <glib.h>
#include <rocksdb/c.h>

#include "base/assert/invariant.h"

enum { FLUSH_POLL_MS = 5, FLUSH_TRIES = 2000, STALL_POLL_US = 500, STALL_TRIES = 2000 };
enum { BATCH_BYTES = 256 * 1024, MEMTABLE_BYTES_MIN = 256 * 1024 };
enum { CACHE_BYTES_MIN = 4 << 20 }; /* With less, each read fetches the filter of every file again. */

/* Universal compaction merges files of like size, so the small ones of frequent checkpoints do not cause the
 * large ones to be rewritten. Indexes and filters come in parts and lie in the cache, or their memory would
 * grow with the data. The format is fixed, so that a checkpoint does not depend on the library's release. */
static const char SETTINGS[] =
    "create_if_missing=true;avoid_flush_during_shutdown=true;max_open_files=200;max_manifest_file_size=65536;"
    "info_log_level=HEADER_LEVEL;keep_log_file_num=1;stats_dump_period_sec=0;stats_persist_period_sec=0;"
    "allow_concurrent_memtable_write=false;allow_fallocate=false;max_background_jobs=4;"
    "write_buffer_size=%zu;max_write_buffer_number=2;compression=kLZ4Compression;"
    "compaction_style=kCompactionStyleUniversal;target_file_size_base=134217728;"
    "compaction_options_universal={size_ratio=150;min_merge_width=8;"
    "stop_style=kCompactionStopStyleSimilarSize};"
    "level0_file_num_compaction_trigger=24;level0_slowdown_writes_trigger=40;level0_stop_writes_trigger=60;"
    "block_based_table_factory={format_version=5;block_size=8192;block_cache=%zu;"
    "filter_policy=bloomfilter:10:false;partition_filters=true;index_type=kTwoLevelIndexSearch;"
    "cache_index_and_filter_blocks=true;pin_top_level_index_and_filter=true}";

struct rocks {
    rocksdb_t *db;
    rocksdb_readoptions_t *reading;
    rocksdb_writeoptions_t *writing;
};

struct rocks_cursor {
    rocksdb_iterator_t *iterator;
    rocksdb_readoptions_t *reading;
    struct buffer bounds;
    bool is_backwards, has_begun;
};

/* The library tells the cause only in words. */
static bool check(char *message, struct error *err) {
    if (!message) return true;
    bool lacks_room = strstr(message, g_strerror(ENOSPC)) || strstr(message, g_strerror(EDQUOT));
    error_set(err, "%s", message);
    rocksdb_free(message);
    errno = lacks_room ? ENOSPC : EIO;
    return false;
}

/* The memtable and the cache have a third of the memory each. The rest is for the journal. */
struct rocks *rocks_open(const char *folder, size_t memory_bytes, struct error *err) {
    g_autofree char *settings = g_strdup_printf(SETTINGS, MAX(memory_bytes / 3, MEMTABLE_BYTES_MIN),
                                                MAX(memory_bytes / 3, CACHE_BYTES_MIN));
    rocksdb_options_t *defaults = rocksdb_options_create(), *options = rocksdb_options_create();
    char *message = NULL;
    rocksdb_get_options_from_string(defaults, settings, options, &message);
    rocksdb_t *db = message ? NULL : rocksdb_open(options, folder, &message);
    rocksdb_options_destroy(defaults);
    rocksdb_options_destroy(options);
    if (!check(message, err)) return NULL;
    struct rocks *rocks = g_new(struct rocks, 1);
    *rocks = (struct rocks){db, rocksdb_readoptions_create(), rocksdb_writeoptions_create()};
    rocksdb_writeoptions_disable_WAL(rocks->writing, true);
    rocksdb_writeoptions_set_no_slowdown(rocks->writing, true);
    return rocks;
}

void rocks_close(struct rocks *rocks) {
    if (!rocks) return;
    rocksdb_close(rocks->db);
    rocksdb_readoptions_destroy(rocks->reading);
    rocksdb_writeoptions_destroy(rocks->writing);
    g_free(rocks);
}

static void add_change(rocksdb_writebatch_t *batch, struct wire *changes) {
    uint64_t kind = wire_get(changes);
    struct text key = wire_get_text(changes), other = wire_get_text(changes);
    if (kind == CHANGE_PUT) {
        rocksdb_writebatch_put(batch, key.data, key.size, other.data, other.size);
    } else if (kind == CHANGE_DELETE) {
        rocksdb_writebatch_delete(batch, key.data, key.size);
    } else {
        rocksdb_writebatch_delete_range(batch, key.data, key.size, other.data, other.size);
    }
}

static uint64_t property(struct rocks *rocks, const char *name) {
    uint64_t value = 0;
    int failed = rocksdb_property_int(rocks->db, name, &value);
    INVARIANT(!failed);
    return value;
}

/* In this order, a memtable that becomes immutable meanwhile is counted twice rather than not at all. */
uint64_t rocks_count_unflushed(struct rocks *rocks) {
    uint64_t active = property(rocks, "rocksdb.num-entries-active-mem-table");
    return active + property(rocks, "rocksdb.num-entries-imm-mem-tables");
}

/* While flushes or compactions are behind, it waits here and not in RocksDB, which would wait for ever if
 * they lack room. Any other failure of theirs is also that of the next write. */
static bool write_batch(struct rocks *rocks, rocksdb_writebatch_t *batch, struct error *err) {
    for (unsigned tries = 0;; tries++) {
        char *message = NULL;
        rocksdb_write(rocks->db, rocks->writing, batch, &message);
        if (!message || !g_str_has_prefix(message, "Result incomplete")) return check(message, err);
        rocksdb_free(message);
        if (tries >= STALL_TRIES && property(rocks, "rocksdb.background-errors")) break;
        g_usleep(STALL_POLL_US);
    }
    errno = ENOSPC;
    return error_from_errno(err, "compacting");
}

/* A batch goes into one memtable whatever its size, so a long list is divided. */
bool rocks_apply(struct rocks *rocks, struct text changes, struct error *err) {
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    bool ok = true;
    for (struct wire wire = {changes, false}; ok && wire_has_more(&wire);) {
        for (size_t before = wire.rest.size; wire_has_more(&wire) && before - wire.rest.size < BATCH_BYTES;)
            add_change(batch, &wire);
        ok = write_batch(rocks, batch, err);
        rocksdb_writebatch_clear(batch);
    }
    rocksdb_writebatch_destroy(batch);
    return ok;
}

bool rocks_get(struct rocks *rocks, struct text key, struct buffer *value, bool *is_found,
               struct error *err) {
    char *message = NULL;
    rocksdb_pinnableslice_t *found =
        rocksdb_get_pinned(rocks->db, rocks->reading, key.data, key.size, &message);
    if ((*is_found = found != NULL)) {
        size_t size = value->size = 0;
        const char *data = rocksdb_pinnableslice_value(found, &size);
        buffer_add(value, data, size);
        rocksdb_pinnableslice_destroy(found);
    }
    return check(message, err);
}

void rocks_compact(struct rocks *rocks) {
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, false);
    rocksdb_compact_range_opt(rocks->db, options, NULL, 0, NULL, 0);
    rocksdb_compactoptions_destroy(options);
}

void rocks_stop_compacting(struct rocks *rocks) {
    rocksdb_disable_manual_compaction(rocks->db);
}

/* Once RocksDB 7.8 has recovered from a full disk, a flush returns before it is done, and also if it fails. A
 * snapshot would then silently lack the latest changes. So this waits for the memtables to be empty, and an
 * empty write tells whether the flush has failed. */
static bool flush(struct rocks *rocks, struct error *err) {
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_writebatch_t *nothing = rocksdb_writebatch_create();
    bool ok = true, is_flushed = false;
    for (int tries = 0; ok && !is_flushed && tries < FLUSH_TRIES; tries++) {
        char *message = NULL;
        if (tries) g_usleep(FLUSH_POLL_MS * G_TIME_SPAN_MILLISECOND);
        rocksdb_flush(rocks->db, options, &message);
        is_flushed = !rocks_count_unflushed(rocks);
        ok = check(message, err) && (is_flushed || write_batch(rocks, nothing, err));
    }
    rocksdb_writebatch_destroy(nothing);
    rocksdb_flushoptions_destroy(options);
    if (!ok || is_flushed) return ok;
    errno = ETIMEDOUT;
    return error_from_errno(err, "flushing");
}

bool rocks_snapshot(struct rocks *rocks, const char *folder, struct error *err) {
    if (!flush(rocks, err)) return false;
    char *message = NULL;
    rocksdb_checkpoint_t *snapshot = rocksdb_checkpoint_object_create(rocks->db, &message);
    if (snapshot) {
        rocksdb_checkpoint_create(snapshot, folder, 0, &message);
        rocksdb_checkpoint_object_destroy(snapshot);
    }
    return check(message, err);
}

struct rocks_cursor *rocks_scan(struct rocks *rocks, struct text from, struct text until, bool is_backwards) {
    struct rocks_cursor *cursor = g_new(struct rocks_cursor, 1);
    *cursor = (struct rocks_cursor){.reading = rocksdb_readoptions_create(), .is_backwards = is_backwards};
    buffer_add_text(&cursor->bounds, from);
    buffer_add_text(&cursor->bounds, until);
    const char *bounds = buffer_text(&cursor->bounds).data;
    rocksdb_readoptions_set_iterate_lower_bound(cursor->reading, bounds, from.size);
    rocksdb_readoptions_set_iterate_upper_bound(cursor->reading, bounds + from.size, until.size);
    cursor->iterator = rocksdb_create_iterator(rocks->db, cursor->reading);
    (is_backwards ? rocksdb_iter_seek_to_last : rocksdb_iter_seek_to_first)(cursor->iterator);
    return cursor;
}

bool rocks_next(struct rocks_cursor *cursor, struct text *key, struct text *value) {
    if (cursor->has_begun && rocksdb_iter_valid(cursor->iterator))
        (cursor->is_backwards ? rocksdb_iter_prev : rocksdb_iter_next)(cursor->iterator);
    cursor->has_begun = true;
    if (!rocksdb_iter_valid(cursor->iterator)) return false;
    key->data = rocksdb_iter_key(cursor->iterator, &key->size);
    value->data = rocksdb_iter_value(cursor->iterator, &value->size);
    return true;
}

bool rocks_end_scan(struct rocks_cursor *cursor, struct error *err) {
    char *message = NULL;
    rocksdb_iter_get_error(cursor->iterator, &message);
    rocksdb_iter_destroy(cursor->iterator);
    rocksdb_readoptions_destroy(cursor->reading);
    buffer_fini(&cursor->bounds);
    g_free(cursor);
    return check(message, err);
}
