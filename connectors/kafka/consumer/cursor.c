#include "connectors/kafka/consumer/cursor.h"

#include <string.h>

#include "base/containers/hash.h"

/* Enough to find a record behind the markers of transactions. */
enum { SAMPLED_OFFSETS = 64 };

static const struct timestamp_range NO_TIMESTAMPS = {INT64_MAX, INT64_MIN},
                                    ALL_TIMESTAMPS = {INT64_MIN, INT64_MAX};
static const struct cursor_step PASS = {CURSOR_PASS, LOG_UNCHANGED}, TAKE = {CURSOR_TAKE, LOG_UNCHANGED};

/* ---- Landmarks. */

static struct timestamp_range range_union(struct timestamp_range a, struct timestamp_range b) {
    return (struct timestamp_range){a.least < b.least ? a.least : b.least, a.most > b.most ? a.most : b.most};
}

static uint32_t digest_of(struct text value) {
    return (uint32_t)hash_bytes(value.data ? value.data : "", value.size) | 1;
}

static bool is_same_record(const struct landmark *landmark, const struct log_record *record) {
    return record->offset == landmark->offset && record->timestamp == landmark->timestamp &&
           (!landmark->digest || landmark->digest == digest_of(record->value));
}

/* Drops the one that leaves the smallest gap for its distance from the end. The first and the last stay. */
static void thin_out(struct cursor *cursor) {
    struct landmark *marks = cursor->landmarks;
    size_t dropped = 1;
    double least = 0;
    for (size_t i = 1; i + 1 < cursor->count; i++) {
        double gap =
            (double)(marks[i + 1].offset - marks[i - 1].offset) / (double)(cursor->next - marks[i].offset);
        if (i > 1 && gap >= least) continue;
        least = gap;
        dropped = i;
    }
    marks[dropped + 1].range = range_union(marks[dropped].range, marks[dropped + 1].range);
    memmove(marks + dropped, marks + dropped + 1, (--cursor->count - dropped) * sizeof *marks);
}

static void add_landmark(struct cursor *cursor, const struct log_record *record,
                         struct timestamp_range range) {
    if (cursor->count == LANDMARKS_MAX) thin_out(cursor);
    cursor->landmarks[cursor->count++] =
        (struct landmark){record->offset, record->timestamp, digest_of(record->value), range};
}

/* The index of the first at or after the offset, or their count. */
static size_t landmark_from(const struct cursor *cursor, int64_t offset) {
    size_t index = 0;
    while (index < cursor->count && cursor->landmarks[index].offset < offset) index++;
    return index;
}

static bool may_have_been_read(const struct cursor *cursor, const struct log_record *record) {
    size_t index = landmark_from(cursor, record->offset);
    if (index < cursor->count && cursor->landmarks[index].offset == record->offset)
        return is_same_record(&cursor->landmarks[index], record);
    struct timestamp_range range = index < cursor->count ? cursor->landmarks[index].range : cursor->recent;
    bool is_guess = range.least == INT64_MIN;
    if (is_guess && !cursor->has_mismatch) return true;
    return record->timestamp >= range.least && record->timestamp <= range.most;
}

/* ---- The check. */

static struct cursor_step refetch(struct cursor *cursor, enum cursor_phase phase, int64_t offset) {
    cursor->phase = phase;
    cursor->fetched = offset;
    return (struct cursor_step){CURSOR_REFETCH, LOG_UNCHANGED};
}

static struct cursor_step try_earlier(struct cursor *cursor) {
    return cursor->tried ? refetch(cursor, CURSOR_SEEKING, cursor->landmarks[--cursor->tried].offset)
                         : refetch(cursor, CURSOR_COMPARING, OFFSET_EARLIEST);
}

static struct cursor_step resume(struct cursor *cursor, enum log_change expected) {
    cursor->expected = expected;
    return refetch(cursor, CURSOR_RESUMING, cursor->next);
}

static struct cursor_step start_over(struct cursor *cursor, enum log_change change) {
    *cursor = cursor_at(OFFSET_EARLIEST);
    return (struct cursor_step){CURSOR_REFETCH, change};
}

/* What was read from that offset on is gone. */
static struct cursor_step cut(struct cursor *cursor, int64_t offset, enum cursor_action action) {
    if (cursor->fetched == OFFSET_EARLIEST || !offset) return start_over(cursor, LOG_REPLACED);
    size_t kept = landmark_from(cursor, offset);
    if (kept < cursor->count) cursor->recent = cursor->landmarks[kept].range;
    cursor->count = kept;
    cursor->next = cursor->fetched = offset;
    cursor->phase = CURSOR_FOLLOWING;
    if (cursor->count || action == CURSOR_TAKE) return (struct cursor_step){action, LOG_CUT};
    cursor_check(cursor, cursor->checked_at);
    return (struct cursor_step){CURSOR_REFETCH, LOG_CUT};
}

/* For the records before a cursor's start, given that one of them has this timestamp. */
static struct timestamp_range guess_range(const struct cursor *cursor, int64_t timestamp) {
    return (struct timestamp_range){INT64_MIN,
                                    timestamp > cursor->checked_at ? timestamp : cursor->checked_at};
}

/* Where the last offsets have no record, they get landmarks that none can equal. Of two offsets in another
 * log, one at least is no transaction's marker. */
static void mark_empty_end(struct cursor *cursor, int64_t end, struct timestamp_range before) {
    for (int64_t offset = end > 2 ? end - 2 : 0; offset < end; offset++, before = NO_TIMESTAMPS)
        cursor->landmarks[cursor->count++] = (struct landmark){offset, INT64_MIN, 0, before};
}

static void follow(struct cursor *cursor, int64_t offset) {
    if (cursor->phase == CURSOR_SAMPLING && !cursor->count)
        mark_empty_end(cursor, offset, guess_range(cursor, INT64_MIN));
    if (cursor->phase == CURSOR_SAMPLING) cursor->recent = NO_TIMESTAMPS;
    cursor->phase = CURSOR_FOLLOWING;
    cursor->next = cursor->fetched = offset;
}

/* A log that starts after `next` may have lost nothing but compacted or aborted records. */
static bool starts_after_next(const struct cursor *cursor, int64_t offset) {
    return cursor->fetched == OFFSET_EARLIEST && cursor->next >= 0 && offset > cursor->next;
}

struct cursor cursor_at(int64_t next) {
    return (struct cursor){.next = next, .fetched = next, .recent = NO_TIMESTAMPS};
}

void cursor_check(struct cursor *cursor, int64_t now_ms) {
    cursor->checked_at = now_ms;
    cursor->has_mismatch = false;
    cursor->tried = cursor->count;
    if (cursor->count) {
        try_earlier(cursor);
    } else if (cursor->next > 0) {
        cursor->recent = ALL_TIMESTAMPS;
        refetch(cursor, CURSOR_SAMPLING,
                cursor->next > SAMPLED_OFFSETS ? cursor->next - SAMPLED_OFFSETS : OFFSET_EARLIEST);
    } else {
        cursor->expected = LOG_EXPIRED;
        refetch(cursor, CURSOR_RESUMING, cursor->next);
    }
}

static struct cursor_step sample(struct cursor *cursor, const struct log_record *record) {
    if (record->offset < cursor->next - SAMPLED_OFFSETS) return resume(cursor, LOG_REPLACED);
    add_landmark(cursor, record,
                 cursor->count ? (struct timestamp_range){record->timestamp, record->timestamp}
                               : guess_range(cursor, record->timestamp));
    cursor->fetched = record->offset + 1;
    return PASS;
}

static struct cursor_step seek(struct cursor *cursor, const struct log_record *record) {
    const struct landmark *landmark = &cursor->landmarks[cursor->tried];
    if (!is_same_record(landmark, record)) {
        cursor->has_mismatch |= record->offset == landmark->offset;
        return try_earlier(cursor);
    }
    cursor->phase = CURSOR_COMPARING;
    cursor->fetched = record->offset + 1;
    return PASS;
}

struct cursor_step cursor_on_record(struct cursor *cursor, const struct log_record *record) {
    if (cursor->phase == CURSOR_SEEKING) return seek(cursor, record);
    if (starts_after_next(cursor, record->offset)) return resume(cursor, LOG_EXPIRED);
    if (record->offset >= cursor->next) {
        follow(cursor, record->offset);
        return TAKE;
    }
    if (cursor->phase == CURSOR_SAMPLING) return sample(cursor, record);
    if (cursor->phase != CURSOR_COMPARING) {
        cursor_check(cursor, cursor->checked_at);
        return (struct cursor_step){CURSOR_REFETCH, LOG_UNCHANGED};
    }
    if (!may_have_been_read(cursor, record)) return cut(cursor, record->offset, CURSOR_TAKE);
    cursor->fetched = record->offset + 1;
    return PASS;
}

/* An end before `next` proves nothing by itself: a new leader's, or a follower's, may be yet to catch up. */
struct cursor_step cursor_on_end(struct cursor *cursor, int64_t end) {
    if (cursor->phase == CURSOR_SEEKING) return try_earlier(cursor);
    if (starts_after_next(cursor, end)) return resume(cursor, LOG_EXPIRED);
    if (end >= cursor->next) {
        if (cursor->fetched <= 0 && !cursor->count) mark_empty_end(cursor, end, NO_TIMESTAMPS);
        follow(cursor, end);
    } else if (cursor->phase == CURSOR_SAMPLING) {
        return resume(cursor, LOG_REPLACED);
    } else if (cursor->phase == CURSOR_COMPARING) {
        if (cursor->has_mismatch) return cut(cursor, end, CURSOR_PASS);
        cursor->fetched = end;
    }
    return PASS;
}

bool cursor_is_past_end(const struct cursor *cursor, int64_t end) {
    return cursor->phase == CURSOR_COMPARING && cursor->fetched == end && end >= 0 && end < cursor->next;
}

struct cursor_step cursor_confirm_end(struct cursor *cursor) {
    return cut(cursor, cursor->fetched, CURSOR_REFETCH);
}

/* A log always has a start. librdkafka reports in the same way that it could not ask where that is. */
struct cursor_step cursor_on_out_of_range(struct cursor *cursor) {
    if (cursor->fetched == OFFSET_EARLIEST) return refetch(cursor, cursor->phase, OFFSET_EARLIEST);
    if (cursor->phase == CURSOR_RESUMING) return start_over(cursor, cursor->expected);
    if (cursor->phase == CURSOR_SAMPLING) {
        cursor->count = 0;
        return refetch(cursor, CURSOR_SAMPLING, OFFSET_EARLIEST);
    }
    if (!cursor->count) return start_over(cursor, LOG_EXPIRED);
    cursor->has_mismatch = true;
    if (cursor->phase != CURSOR_SEEKING) cursor->tried = cursor->count;
    return try_earlier(cursor);
}

void cursor_advance(struct cursor *cursor, const struct log_record *record, bool is_landmark) {
    cursor->next = cursor->fetched = record->offset + 1;
    cursor->recent =
        range_union(cursor->recent, (struct timestamp_range){record->timestamp, record->timestamp});
    if (!is_landmark && cursor->count) return;
    add_landmark(cursor, record, cursor->recent);
    cursor->recent = NO_TIMESTAMPS;
}

bool cursor_has_reached(const struct cursor *cursor, int64_t end) {
    return (cursor->phase == CURSOR_FOLLOWING || cursor->phase == CURSOR_COMPARING) && cursor->fetched >= end;
}

int64_t cursor_newest(const struct cursor *cursor) {
    return range_union(cursor->recent,
                       cursor->count ? cursor->landmarks[cursor->count - 1].range : NO_TIMESTAMPS)
        .most;
}

/* ---- In checkpoints. */

static void save_range(struct buffer *out, struct timestamp_range range) {
    wire_put_signed(out, range.least);
    wire_put_signed(out, range.most);
}

static struct timestamp_range load_range(struct wire *wire) {
    int64_t least = wire_get_signed(wire);
    return (struct timestamp_range){least, wire_get_signed(wire)};
}

void cursor_save_landmarks(const struct cursor *cursor, struct buffer *out) {
    save_range(out, cursor->recent);
    wire_put(out, cursor->count);
    for (const struct landmark *mark = cursor->landmarks; mark < cursor->landmarks + cursor->count; mark++) {
        wire_put_signed(out, mark->offset);
        wire_put_signed(out, mark->timestamp);
        wire_put(out, mark->digest);
        save_range(out, mark->range);
    }
}

void cursor_load_landmarks(struct cursor *cursor, struct wire *wire) {
    cursor->recent = load_range(wire);
    uint64_t count = wire_get(wire);
    for (int64_t least = 0; cursor->count < count && wire_expect(wire, count <= LANDMARKS_MAX);) {
        struct landmark *mark = &cursor->landmarks[cursor->count++];
        mark->offset = wire_get_signed(wire);
        mark->timestamp = wire_get_signed(wire);
        mark->digest = (uint32_t)wire_get(wire);
        mark->range = load_range(wire);
        if (!wire_expect(wire, mark->offset >= least && mark->offset < cursor->next)) return;
        least = mark->offset + 1;
    }
}

void cursor_set_last_record(struct cursor *cursor, int64_t offset, int64_t timestamp) {
    cursor->landmarks[0] = (struct landmark){offset, timestamp, 0, {INT64_MIN, timestamp}};
    cursor->count = 1;
}
