/* Records go to the database in blocks, since a write for each would cost more than raising the alert. A
 * block has a summary, so that a search for one label, and trimming, need not read it.
 *
 *     'b' first sequence  ->  record...
 *     's' first sequence  ->  last sequence | when that was logged | label...
 */
#include "connectors/sink/alert_log.h"

#include <glib.h>

#include "connectors/sink/sequence_key.h"

static const char PART[] = "alert log";
enum { BLOCK = 'b', SUMMARY = 's' };
enum { BLOCK_BYTES = 64 << 10, WRITE_BYTES = 256 << 10, MEMORY_BYTES = 16 << 20, SUMMARIES_AT_ONCE = 10000 };

struct alert_log {
    struct alert_log_options options;
    GPtrArray *holds;
    pthread_mutex_t lock;
    struct database *database; /* NULL until it is opened. */
    struct alert_log_range range;
    event_time trim_at, compact_at;
    uint64_t compacted_to; /* The records from here to the first are trimmed, and may still be in files. */

    /* The block that is being filled. */
    uint64_t open_first;
    struct buffer records, labels;
    event_time logged_at;
};

struct alert_log *alert_log_new(const struct alert_log_options *options) {
    struct alert_log *log = g_new(struct alert_log, 1);
    *log = (struct alert_log){*options, g_ptr_array_new_with_free_func(g_free), PTHREAD_MUTEX_INITIALIZER,
                              .range.first = 1};
    return log;
}

void alert_log_free(struct alert_log *log) {
    if (!log) return;
    database_close(log->database);
    g_ptr_array_unref(log->holds);
    buffer_fini(&log->records);
    buffer_fini(&log->labels);
    g_free(log);
}

_Atomic uint64_t *alert_log_add_hold(struct alert_log *log) {
    void *hold = g_malloc0(sizeof(_Atomic uint64_t));
    g_ptr_array_add(log->holds, hold);
    return hold;
}

static bool restore(struct alert_log *log, const struct checkpoint *restored, uint64_t first,
                    struct error *err) {
    const struct alert_log_options *options = &log->options;
    uint64_t latest = first - 1;
    log->compacted_to = first;
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(restored, PART, &cursor, &wire);) {
        if (strcmp(wire_get_string(&wire), options->name) != 0) continue;
        first = wire_get(&wire);
        latest = wire_get(&wire);
        log->compacted_to = wire_get(&wire);
        if (!wire_expect(&wire, first && first - 1 <= latest && log->compacted_to <= first))
            return checkpoint_unreadable(restored, PART, err);
    }
    log->range = (struct alert_log_range){first, latest, latest};
    log->open_first = latest + 1;
    log->database = database_open(
        &(struct database_options){options->name, options->folders, MEMORY_BYTES, .log = options->log},
        restored, err);
    return log->database;
}

bool alert_log_open(struct alert_log *log, const struct checkpoint *restored, uint64_t first,
                    struct error *err) {
    pthread_mutex_lock(&log->lock);
    bool ok = log->database || restore(log, restored, first, err);
    pthread_mutex_unlock(&log->lock);
    return ok;
}

/* ---- Writing */

static bool has_label(struct wire labels, const char *label) {
    while (wire_has_more(&labels)) {
        if (strcmp(wire_get_string(&labels), label) == 0) return true;
    }
    return false;
}

static void close_block(struct alert_log *log) {
    if (!log->records.size) return;
    struct buffer summary = {0};
    wire_put(&summary, log->range.latest);
    wire_put_signed(&summary, log->logged_at);
    buffer_add_text(&summary, buffer_text(&log->labels));
    database_put(log->database, sequence_key(&(struct sequence_key){0}, BLOCK, log->open_first),
                 buffer_text(&log->records));
    database_put(log->database, sequence_key(&(struct sequence_key){0}, SUMMARY, log->open_first),
                 buffer_text(&summary));
    buffer_fini(&summary);
    log->records.size = log->labels.size = 0;
    log->open_first = log->range.latest + 1;
}

uint64_t alert_log_append(struct alert_log *log, const struct sink_record *record) {
    pthread_mutex_lock(&log->lock);
    uint64_t sequence = ++log->range.latest;
    sink_record_save(&log->records, record);
    if (!has_label((struct wire){buffer_text(&log->labels), false}, record->label))
        wire_put_string(&log->labels, record->label);
    log->logged_at = record->logged_at;
    if (log->records.size >= BLOCK_BYTES) close_block(log);
    pthread_mutex_unlock(&log->lock);
    return sequence;
}

static uint64_t first_held(const struct alert_log *log) {
    uint64_t first = UINT64_MAX;
    for (guint i = 0; i < log->holds->len; i++) {
        uint64_t held = *(_Atomic uint64_t *)log->holds->pdata[i];
        first = MIN(first, held);
    }
    return first;
}

static void delete_before(struct alert_log *log, char kind, uint64_t sequence) {
    database_delete_range(log->database, sequence_key(&(struct sequence_key){0}, kind, log->range.first),
                          sequence_key(&(struct sequence_key){0}, kind, sequence));
}

/* Each deletion leaves a mark that reads must pass, so it trims seldom, and many blocks at once. */
static void trim(struct alert_log *log, event_time now) {
    uint64_t held = first_held(log), first = log->range.first;
    size_t count = 0;
    struct database_cursor *cursor =
        database_scan(log->database, sequence_key(&(struct sequence_key){0}, SUMMARY, first),
                      sequence_key(&(struct sequence_key){0}, SUMMARY, UINT64_MAX));
    for (struct text key, value; count < SUMMARIES_AT_ONCE && database_next(cursor, &key, &value); count++) {
        struct wire summary = {value, false};
        uint64_t last = wire_get(&summary);
        if (last >= held || time_add(wire_get_signed(&summary), log->options.retention) > now) break;
        first = last + 1;
    }
    database_end_scan(cursor);
    if (count < SUMMARIES_AT_ONCE) log->trim_at = now + CLAMP(log->options.retention / 100, SECOND, MINUTE);
    if (!count) return;
    delete_before(log, BLOCK, first);
    delete_before(log, SUMMARY, first);
    log->range.first = first;
}

/* While reading waits for room on the disk, no write would cause the trimmed records to leave it. */
static void compact(struct alert_log *log, event_time now) {
    enum { KEPT_PER_TRIMMED = 4 };
    uint64_t trimmed = log->range.first - log->compacted_to, kept = log->range.latest + 1 - log->range.first;
    if (now < log->compact_at || trimmed <= kept / KEPT_PER_TRIMMED || !database_compact(log->database))
        return;
    log->compacted_to = log->range.first;
    log->compact_at = now + 10 * SECOND;
}

bool alert_log_maintain(struct alert_log *log, event_time time_of_day, struct error *err) {
    pthread_mutex_lock(&log->lock);
    bool may_trim = time_of_day >= log->trim_at && log->range.first < log->open_first;
    if ((may_trim || database_unwritten_bytes(log->database) >= WRITE_BYTES) &&
        database_try_write(log->database) && may_trim)
        trim(log, time_of_day);
    compact(log, time_of_day);
    const struct error *failure = database_failure(log->database);
    if (failure) *err = *failure;
    pthread_mutex_unlock(&log->lock);
    return !failure;
}

size_t alert_log_unwritten_bytes(struct alert_log *log) {
    pthread_mutex_lock(&log->lock);
    size_t bytes = database_unwritten_bytes(log->database);
    pthread_mutex_unlock(&log->lock);
    return bytes;
}

void alert_log_save(struct alert_log *log, struct checkpoint *checkpoint) {
    pthread_mutex_lock(&log->lock);
    close_block(log);
    struct buffer *out = checkpoint_add(checkpoint, PART);
    wire_put_string(out, log->options.name);
    wire_put(out, log->range.first);
    wire_put(out, log->range.latest);
    wire_put(out, log->compacted_to);
    database_save(log->database, checkpoint);
    pthread_mutex_unlock(&log->lock);
}

/* ---- Reading */

struct alert_log_range alert_log_range(struct alert_log *log) {
    pthread_mutex_lock(&log->lock);
    struct alert_log_range range = log->range;
    pthread_mutex_unlock(&log->lock);
    return range;
}

static enum alert_log_result read_closed(struct alert_log *log, uint64_t sequence, const char *label,
                                         struct alert_block *block) {
    if (log->range.first == log->open_first) return ALERT_LOG_NONE;
    if (!database_try_write(log->database)) return ALERT_LOG_LATER;
    struct database_cursor *cursor =
        database_scan_back(log->database, sequence_key(&(struct sequence_key){0}, SUMMARY, log->range.first),
                           sequence_key(&(struct sequence_key){0}, SUMMARY, sequence + 1));
    bool is_found = false;
    size_t count = 0;
    for (struct text key, value;
         !is_found && count < SUMMARIES_AT_ONCE && database_next(cursor, &key, &value); count++) {
        struct wire summary = {value, false};
        wire_get(&summary);
        wire_get_signed(&summary);
        block->next = sequence_of_key(key);
        is_found = !label || has_label(summary, label);
    }
    database_end_scan(cursor);
    if (is_found)
        database_get(log->database, sequence_key(&(struct sequence_key){0}, BLOCK, block->next),
                     &block->bytes);
    if (database_failure(log->database)) return ALERT_LOG_LATER;
    return is_found || count == SUMMARIES_AT_ONCE ? ALERT_LOG_FOUND : ALERT_LOG_NONE;
}

enum alert_log_result alert_log_read(struct alert_log *log, uint64_t sequence, const char *label,
                                     struct alert_block *block) {
    enum alert_log_result result = ALERT_LOG_FOUND;
    block->bytes.size = 0;
    pthread_mutex_lock(&log->lock);
    if (sequence < log->range.first || sequence > log->range.latest) {
        result = ALERT_LOG_NONE;
    } else if (sequence < log->open_first ||
               (label && !has_label((struct wire){buffer_text(&log->labels), false}, label))) {
        result = read_closed(log, sequence, label, block);
    } else {
        buffer_add_text(&block->bytes, buffer_text(&log->records));
        block->next = log->open_first;
    }
    pthread_mutex_unlock(&log->lock);
    block->rest = (struct wire){buffer_text(&block->bytes), false};
    return result;
}

bool alert_block_next(struct alert_block *block, struct sink_record *record) {
    if (!wire_has_more(&block->rest) || !sink_record_load(&block->rest, record)) return false;
    record->sequence = block->next++;
    return true;
}

/* A binary search, in which each block that is read rules out all of its records but one. */
enum alert_log_result alert_log_find_time(struct alert_log *log, event_time time, uint64_t *sequence) {
    struct alert_log_range range = alert_log_range(log);
    struct alert_block block = {0};
    enum alert_log_result result = ALERT_LOG_FOUND;
    uint64_t low = range.first, high = range.latest + 1;
    while (low < high && result != ALERT_LOG_LATER) {
        uint64_t middle = low + (high - low) / 2;
        result = alert_log_read(log, middle, NULL, &block);
        for (struct sink_record record; low < high && alert_block_next(&block, &record);) {
            if (record.logged_at < time) low = MAX(low, record.sequence + 1);
            if (record.logged_at >= time) high = MIN(high, record.sequence);
        }
        if (high > middle) low = MAX(low, middle + 1);
    }
    buffer_fini(&block.bytes);
    *sequence = high;
    return result == ALERT_LOG_LATER ? result : ALERT_LOG_FOUND;
}
