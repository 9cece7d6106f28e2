#include "connectors/sink/backlog.h"

#include <glib.h>

enum { BLOCKS_AT_ONCE = 8 };
static const event_time LOG_RETRY_INTERVAL = 10 * MILLISECOND;

/* Keeps its block, so that a record which finds no room is not read from the disk again. */
struct cursor {
    struct alert_block block;
    struct sink_record record; /* Its sequence is 0 if there is none. */
};

/* It is empty if `next` is past `last`. The counts are too low if records were coalesced before they were
 * offered. */
struct lane {
    uint64_t next, last;
    uint64_t count, bytes;
    event_time oldest;
    struct cursor cursor;
};

/* Where a label's records wait. It counts only while the lane has not passed `last`. */
struct span {
    uint64_t lane, first, last;
    uint64_t classes; /* Of those that the filter has passed. It may be another filter after a restart. */
};

/* A filter tells the records of one label apart only by this. */
static uint64_t class_of(const struct sink_record *record) {
    return UINT64_C(1) << (record->role * SINK_SEVERITIES + record->severity);
}

struct sink_backlog {
    struct alert_log *log;
    struct sink_filter filter;
    bool by_severity;
    struct lane lanes[SINK_SEVERITIES];
    GHashTable *spans; /* By label. Empty while all lanes are. */
    uint64_t skipped_to;

    /* The records after `seen` and up to `offered` are still to be read from the log, and put in lanes. */
    uint64_t seen, offered;
    struct cursor cursor;
};

static bool is_empty(const struct lane *lane) {
    return lane->next > lane->last;
}

static void empty_lane(struct lane *lane) {
    buffer_fini(&lane->cursor.block.bytes);
    *lane = (struct lane){.next = 1};
}

static void empty_lanes(struct sink_backlog *backlog) {
    for (size_t i = 0; i < SINK_SEVERITIES; i++) empty_lane(&backlog->lanes[i]);
    g_hash_table_remove_all(backlog->spans);
}

struct sink_backlog *sink_backlog_new(struct alert_log *log, struct sink_filter filter, bool by_severity) {
    struct sink_backlog *backlog = g_new(struct sink_backlog, 1);
    uint64_t latest = alert_log_range(log).at_start;
    *backlog = (struct sink_backlog){log,
                                     filter,
                                     by_severity,
                                     .spans = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                                     .seen = latest,
                                     .offered = latest};
    empty_lanes(backlog);
    return backlog;
}

void sink_backlog_free(struct sink_backlog *backlog) {
    empty_lanes(backlog);
    g_hash_table_unref(backlog->spans);
    buffer_fini(&backlog->cursor.block.bytes);
    g_free(backlog);
}

/* ---- Arrivals */

/* NULL if none of the label's records wait. */
static struct span *span_of(const struct sink_backlog *backlog, const char *label) {
    struct span *span = g_hash_table_size(backlog->spans) ? g_hash_table_lookup(backlog->spans, label) : NULL;
    const struct lane *lane = span ? &backlog->lanes[span->lane] : NULL;
    return lane && !is_empty(lane) && span->last >= lane->next ? span : NULL;
}

static struct span *add_span(struct sink_backlog *backlog, const char *label, struct span span) {
    struct span *kept = g_memdup2(&span, sizeof span);
    g_hash_table_insert(backlog->spans, g_strdup(label), kept);
    return kept;
}

static void place(struct sink_backlog *backlog, const struct sink_record *record,
                  const struct sink_intake *intake) {
    struct span *span = span_of(backlog, record->label);
    uint64_t index = span ? span->lane : backlog->by_severity ? record->severity : 0;
    struct lane *lane = &backlog->lanes[index];
    if (is_empty(lane) && intake->has_room(intake->context, record)) {
        intake->take(intake->context, record);
        return;
    }
    if (is_empty(lane)) *lane = (struct lane){.next = record->sequence, .oldest = record->logged_at};
    if (!span) span = add_span(backlog, record->label, (struct span){index, .first = record->sequence});
    span->last = lane->last = record->sequence;
    span->classes |= class_of(record);
    lane->count++;
    lane->bytes += record->body.size;
}

void sink_backlog_offer(struct sink_backlog *backlog, const struct sink_record *record,
                        const struct sink_intake *intake) {
    if (backlog->seen == backlog->offered) {
        if (sink_filter_passes(backlog->filter, record)) place(backlog, record, intake);
        backlog->seen = record->sequence;
    }
    backlog->offered = record->sequence;
}

/* ---- Reading */

/* What one call may still read, and how long it has nothing to do once it cannot. */
struct budget {
    size_t blocks;
    event_time idle;
};

/* The record of that sequence, or the log's first if it has been trimmed. NULL if the budget is spent. */
static const struct sink_record *seek(struct alert_log *log, struct cursor *cursor, uint64_t sequence,
                                      struct budget *budget) {
    while (cursor->record.sequence < sequence) {
        if (sequence - cursor->record.sequence == 1 && alert_block_next(&cursor->block, &cursor->record))
            break;
        cursor->record.sequence = 0;
        if (!budget->blocks) {
            budget->idle = 0;
            return NULL;
        }
        budget->blocks--;
        uint64_t first = alert_log_range(log).first;
        if (alert_log_read(log, MAX(sequence, first), NULL, &cursor->block) != ALERT_LOG_FOUND) {
            budget->idle = time_min(budget->idle, LOG_RETRY_INTERVAL);
            return NULL;
        }
        while (cursor->record.sequence < sequence && alert_block_next(&cursor->block, &cursor->record))
            continue;
    }
    return &cursor->record;
}

static bool is_in_lane(const struct sink_backlog *backlog, const struct sink_record *record, size_t index) {
    const struct span *span = span_of(backlog, record->label);
    return span && span->lane == index && record->sequence >= span->first && record->sequence <= span->last &&
           span->classes & class_of(record);
}

static void read_lane(struct sink_backlog *backlog, size_t index, const struct sink_intake *intake,
                      struct budget *budget) {
    struct lane *lane = &backlog->lanes[index];
    for (const struct sink_record *record;
         !is_empty(lane) && (record = seek(backlog->log, &lane->cursor, lane->next, budget));) {
        if (is_in_lane(backlog, record, index)) {
            lane->oldest = record->logged_at;
            if (record->sequence > backlog->skipped_to || sink_record_ends_another(record)) {
                if (!intake->has_room(intake->context, record)) return;
                intake->take(intake->context, record);
            }
            lane->count -= lane->count > 1;
            lane->bytes -= MIN(lane->bytes, record->body.size);
        }
        lane->next = record->sequence + 1;
    }
    if (is_empty(lane)) empty_lane(lane);
}

static void read_unseen(struct sink_backlog *backlog, const struct sink_intake *intake,
                        struct budget *budget) {
    if (backlog->seen == backlog->offered) return;
    uint64_t first = alert_log_range(backlog->log).first;
    backlog->seen = CLAMP(first - 1, backlog->seen, backlog->offered);
    for (const struct sink_record *record;
         backlog->seen < backlog->offered &&
         (record = seek(backlog->log, &backlog->cursor, backlog->seen + 1, budget));) {
        if (record->sequence <= backlog->offered && sink_filter_passes(backlog->filter, record))
            place(backlog, record, intake);
        backlog->seen = MIN(record->sequence, backlog->offered);
    }
}

event_time sink_backlog_read(struct sink_backlog *backlog, const struct sink_intake *intake) {
    struct budget budget = {BLOCKS_AT_ONCE, TIME_MAX};
    bool are_all_empty = true;
    for (size_t index = SINK_SEVERITIES; g_hash_table_size(backlog->spans) && index--;) {
        read_lane(backlog, index, intake, &budget);
        are_all_empty &= is_empty(&backlog->lanes[index]);
    }
    if (are_all_empty) g_hash_table_remove_all(backlog->spans);
    read_unseen(backlog, intake, &budget);
    return budget.idle;
}

/* ---- Moving the position */

void sink_backlog_skip(struct sink_backlog *backlog, bool keeps_closings) {
    if (keeps_closings) {
        backlog->skipped_to = backlog->offered;
    } else {
        empty_lanes(backlog);
        backlog->seen = backlog->offered;
    }
}

void sink_backlog_rewind(struct sink_backlog *backlog, uint64_t sequence) {
    uint64_t first = sink_backlog_size(backlog).first;
    backlog->seen = MIN(sequence, first) - 1;
    backlog->skipped_to = MIN(backlog->skipped_to, sequence - 1);
    backlog->cursor = (struct cursor){.block.bytes = backlog->cursor.block.bytes};
    empty_lanes(backlog);
}

struct sink_backlog_size sink_backlog_size(const struct sink_backlog *backlog) {
    struct sink_backlog_size size = {
        .first = backlog->seen + 1, .oldest = TIME_MAX, .is_behind = backlog->seen < backlog->offered};
    for (const struct lane *lane = backlog->lanes; lane < backlog->lanes + SINK_SEVERITIES; lane++) {
        if (is_empty(lane)) continue;
        size = (struct sink_backlog_size){size.count + lane->count, size.bytes + lane->bytes,
                                          MIN(size.first, lane->next), time_min(size.oldest, lane->oldest),
                                          true};
    }
    return size;
}

/* ---- Checkpoints */

void sink_backlog_save(const struct sink_backlog *backlog, struct buffer *out) {
    wire_put(out, backlog->seen);
    wire_put(out, backlog->skipped_to);
    for (const struct lane *lane = backlog->lanes; lane < backlog->lanes + SINK_SEVERITIES; lane++) {
        const uint64_t numbers[] = {lane->next, lane->last, lane->count, lane->bytes};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) wire_put(out, numbers[i]);
        wire_put_signed(out, lane->oldest);
    }
    GHashTableIter spans;
    g_hash_table_iter_init(&spans, backlog->spans);
    wire_put(out, g_hash_table_size(backlog->spans));
    for (void *label, *value; g_hash_table_iter_next(&spans, &label, &value);) {
        const struct span *span = value;
        wire_put_string(out, label);
        wire_put(out, span->lane);
        wire_put(out, span->first);
        wire_put(out, span->last);
        wire_put(out, span->classes);
    }
}

void sink_backlog_load(struct sink_backlog *backlog, struct wire *wire) {
    backlog->seen = wire_get(wire);
    backlog->skipped_to = wire_get(wire);
    for (struct lane *lane = backlog->lanes; lane < backlog->lanes + SINK_SEVERITIES; lane++) {
        uint64_t *numbers[] = {&lane->next, &lane->last, &lane->count, &lane->bytes};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) *numbers[i] = wire_get(wire);
        lane->oldest = wire_get_signed(wire);
        wire_expect(wire, lane->next && lane->last <= backlog->seen && backlog->seen <= backlog->offered);
    }
    for (size_t count = wire_get_count(wire); count; count--) {
        const char *label = wire_get_string(wire);
        struct span span = {.lane = wire_get(wire)};
        span.first = wire_get(wire);
        span.last = wire_get(wire);
        span.classes = wire_get(wire);
        if (wire_expect(wire, span.lane < SINK_SEVERITIES)) add_span(backlog, label, span);
    }
}
