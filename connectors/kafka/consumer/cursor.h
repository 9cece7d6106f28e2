/* How far one partition has been read, and whether its log is still the one that was read. It does no I/O.
 *
 * An offset does not identify a record. An unclean leader election cuts the end off a log, a topic can be
 * deleted and made anew, and in both cases other records then get the old offsets. So a cursor remembers a
 * few of the records that it has read, its landmarks, which lie closer together towards the end:
 *
 *     L---------------------L---------L----L--L-L next
 *
 * Fetching always starts with a check. It goes back through the landmarks until it finds one unchanged, and
 * from there passes over records until it reaches `next`, or one that cannot have been read: one that differs
 * from the landmark at its offset, or whose timestamp is outside the range of those that were read between
 * the two landmarks around it. All after that one is new as well. So no record is taken twice, and a new one
 * is missed only if its timestamp is among those of the records that it has replaced.
 *
 * A cursor that starts in the middle of a log has not seen what lies before it, and guesses that none of that
 * is stamped later than its start. The guess counts only once the log has been shown to differ. */
#ifndef WEIR_CONNECTORS_KAFKA_CONSUMER_CURSOR_H
#define WEIR_CONNECTORS_KAFKA_CONSUMER_CURSOR_H

#include "base/value/wire.h"

/* These equal librdkafka's logical offsets. */
enum { OFFSET_EARLIEST = -2, OFFSET_LATEST = -1 };
enum { LANDMARKS_MAX = 12 };

struct log_record {
    int64_t offset, timestamp;
    struct text value;
};

struct timestamp_range {
    int64_t least, most;
};

struct landmark {
    int64_t offset, timestamp;
    uint32_t digest;              /* Of the value, or 0 if it is not known. */
    struct timestamp_range range; /* Of the records after the landmark before, up to this one. */
};

enum cursor_phase {
    CURSOR_FOLLOWING, /* Records are new. */
    CURSOR_SEEKING,   /* The next record should be the landmark `tried`. */
    CURSOR_COMPARING, /* Records before `next` are passed over, unless one cannot have been read. */
    CURSOR_SAMPLING,  /* It has no landmarks, and makes some of the records just before `next`. */
    CURSOR_RESUMING,  /* The log does not seem to have `next`, and the broker is to say so. */
};

enum log_change { LOG_UNCHANGED, LOG_EXPIRED, LOG_CUT, LOG_REPLACED };

struct cursor {
    int64_t next; /* The first offset that has not been read. It is a logical one until it is known. */
    struct landmark landmarks[LANDMARKS_MAX];
    size_t count;
    struct timestamp_range recent; /* Of the records after the last landmark. */

    /* The rest is not saved. */
    int64_t fetched; /* The offset that the fetch has reached, or is to start from. */
    enum cursor_phase phase;
    size_t tried;
    bool has_mismatch;        /* In this check, the log has lacked a record that it had. */
    int64_t checked_at;       /* When this check began, as a timestamp. */
    enum log_change expected; /* What it means if resuming fails. */
};

enum cursor_action {
    CURSOR_PASS,
    CURSOR_TAKE,    /* The record is new. Call cursor_advance() when it has been dealt with. */
    CURSOR_REFETCH, /* Drop what has been fetched, and fetch from `fetched`. */
};

struct cursor_step {
    enum cursor_action action;
    enum log_change change;
};

struct cursor cursor_at(int64_t next);
/* Starts a check. The caller then fetches from `fetched`. `next` must not be OFFSET_LATEST. */
void cursor_check(struct cursor *cursor, int64_t now_ms);
/* Whether the check has met the log's end before `next`. A new leader's end can lag, so that alone proves
 * nothing. */
bool cursor_is_past_end(const struct cursor *cursor, int64_t end);
/* If it does not lag: the rest is gone. */
struct cursor_step cursor_confirm_end(struct cursor *cursor);

/* What a fetch can bring. A record that is taken may be offered again until the cursor has advanced. */
struct cursor_step cursor_on_record(struct cursor *cursor, const struct log_record *record);
struct cursor_step cursor_on_end(struct cursor *cursor, int64_t end);
struct cursor_step cursor_on_out_of_range(struct cursor *cursor);

/* A landmark costs a hash of the value, so the caller asks for one only at the end of a run of records. */
void cursor_advance(struct cursor *cursor, const struct log_record *record, bool is_landmark);
/* Whether a log that ends there has no record left to take. */
bool cursor_has_reached(const struct cursor *cursor, int64_t end);
/* The greatest timestamp since the landmark before the last, or INT64_MIN. */
int64_t cursor_newest(const struct cursor *cursor);

/* All but `next`. */
void cursor_save_landmarks(const struct cursor *cursor, struct buffer *out);
void cursor_load_landmarks(struct cursor *cursor, struct wire *wire);
/* For a position that was saved with only the offset and the timestamp of the last record. */
void cursor_set_last_record(struct cursor *cursor, int64_t offset, int64_t timestamp);

#endif
