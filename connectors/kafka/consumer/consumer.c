/* A consumer joins three parts. The fetcher brings messages, each partition's cursor says which of them are
 * new, and the metadata poller shows what no fetch does: a log whose end has moved back, a partition that is
 * gone, and a client that is stuck. */
#include "connectors/kafka/consumer/consumer.h"

#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory/arena.h"
#include "connectors/kafka/consumer/fetcher.h"

/* A broker's metadata can lag, so a partition is gone only when it has been missing for this long. */
static const event_time GONE_AFTER = 3 * SECOND;
static const event_time SHORT_AFTER = SECOND;
/* How long a partition may bring nothing although it has something to bring. It doubles while that lasts. */
static const event_time PATIENCE_MIN = 3 * SECOND, PATIENCE_MAX = 4 * MINUTE;
/* The least time between checks of quiet partitions for no other reason than an interruption. */
static const event_time QUIET_CHECK_INTERVAL = 10 * SECOND;
/* How long a check of the log may take, and still cover the interruptions meanwhile. It doubles while checks
 * take longer. */
static const event_time CHECK_DURATION_MIN = SECOND;
/* Replacing a log takes longer, so a record that is no newer than this follows the one before. */
enum { TIMESTAMP_JUMP_MS = 100 };
/* While this much arrives, a partition that brings nothing may only be waiting for its turn. */
enum { BUSY_BYTES = 1 << 20, RECORD_OVERHEAD = 16 };

struct assignment {
    struct consumer *consumer;
    struct consumed_topic *topic;
    int32_t id;
    struct cursor cursor;
    event_time sought; /* While the cursor is at OFFSET_LATEST. TIME_MAX for the end. */
    int64_t end, last_known_end;
    int64_t goal; /* The end at which it has caught up, or -1 until that is known. */
    bool is_wanted, is_fetching, is_gone;
    bool is_at_end;         /* The last message was the end of the log. */
    uint64_t stale_in;      /* The read whose messages are from before the last start or stop. */
    uint64_t checked_after; /* The count of interruptions when its last check ended. */
    uint64_t fetched_after; /* That count at its last start, which was at `fetched_at`. */
    event_time fetched_at, check_duration;
    event_time missing_since; /* These are TIME_MAX when they do not apply. */
    event_time silent_since, short_since;
};

struct consumed_topic {
    const char *name;
    size_t number;
    rd_kafka_topic_t
        *handle; /* NULL until it is fetched, or the client would keep asking about a missing topic. */
    struct assignment **by_id; /* NULL where it is not assigned. */
    int32_t count, existing;   /* Restored partitions may be more than exist. */
    rd_kafka_resp_err_t error;
    bool is_seen, is_replaced, is_refused;
};

struct consumer {
    struct arena *arena;
    struct metadata_settings settings;
    _Atomic uint64_t *gaps, uncounted_gaps;
    struct consumed_topic **topics;
    size_t topic_count, last_topic;
    struct assignment **assignments;
    size_t assignment_count;

    int wake_fd;
    struct metadata_poller *poller;
    struct kafka_fetcher *fetcher;
    _Atomic uint64_t interruptions_so_far;
    uint64_t reads, interruptions; /* The second is as of the last read. */
    bool is_drained;               /* The last read left the queue empty. */
    bool has_snapshot, was_continuous, must_reopen;
    size_t arrived_bytes; /* Since some partition has been silent. */
    event_time least_patience, patience, quiet_checked_at;
    struct log_limit errors;
};

struct consumer *consumer_new(const struct metadata_settings *settings, _Atomic uint64_t *gaps) {
    struct arena *arena = arena_new();
    struct consumer *consumer = arena_alloc(arena, sizeof *consumer);
    *consumer = (struct consumer){.arena = arena,
                                  .settings = *settings,
                                  .gaps = gaps ? gaps : &consumer->uncounted_gaps,
                                  .wake_fd = -1,
                                  .was_continuous = true,
                                  .quiet_checked_at = TIME_MIN};
    return consumer;
}

void consumer_add_topic(struct consumer *consumer, const char *name) {
    struct consumed_topic *topic = arena_alloc(consumer->arena, sizeof *topic);
    *topic = (struct consumed_topic){.name = name, .number = consumer->topic_count};
    consumer->topics = arena_extend(consumer->arena, consumer->topics, consumer->topic_count,
                                    sizeof(struct consumed_topic *));
    consumer->topics[consumer->topic_count++] = topic;
}

size_t consumer_topic_count(const struct consumer *consumer) {
    return consumer->topic_count;
}

struct assignment *consumer_assign(struct consumer *consumer, size_t topic, int32_t partition) {
    struct consumed_topic *own = consumer->topics[topic];
    for (; own->count <= partition; own->count++)
        own->by_id =
            arena_extend(consumer->arena, own->by_id, (size_t)own->count, sizeof(struct assignment *));
    if (own->by_id[partition]) return own->by_id[partition];
    struct assignment *assignment = own->by_id[partition] = arena_alloc(consumer->arena, sizeof *assignment);
    *assignment = (struct assignment){.consumer = consumer,
                                      .topic = own,
                                      .id = partition,
                                      .cursor = cursor_at(OFFSET_EARLIEST),
                                      .sought = TIME_MAX,
                                      .end = -1,
                                      .goal = -1,
                                      .last_known_end = -1,
                                      .check_duration = CHECK_DURATION_MIN,
                                      .missing_since = TIME_MAX,
                                      .silent_since = TIME_MAX,
                                      .short_since = TIME_MAX};
    consumer->assignments = arena_extend(consumer->arena, consumer->assignments, consumer->assignment_count,
                                         sizeof(struct assignment *));
    return consumer->assignments[consumer->assignment_count++] = assignment;
}

int32_t consumer_partition_count(const struct consumer *consumer, size_t topic) {
    return consumer->topics[topic]->count;
}

static struct kafka_fetcher *open_fetcher(struct consumer *consumer, struct error *err) {
    return kafka_fetcher_open(consumer->settings.properties, consumer->settings.log, consumer->wake_fd,
                              &consumer->interruptions_so_far, err);
}

bool consumer_connect(struct consumer *consumer, struct error *err) {
    const char *wait_ms = properties_find(consumer->settings.properties, "fetch.wait.max.ms");
    consumer->patience = consumer->least_patience =
        PATIENCE_MIN + (wait_ms ? 2 * strtoll(wait_ms, NULL, 0) * MILLISECOND : 0);
    consumer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (consumer->wake_fd < 0) return error_from_errno(err, "setting up Kafka");
    const char **names = arena_alloc(consumer->arena, consumer->topic_count * sizeof *names);
    for (size_t i = 0; i < consumer->topic_count; i++) names[i] = consumer->topics[i]->name;
    return (consumer->fetcher = open_fetcher(consumer, err)) &&
           (consumer->poller = metadata_poller_start(&consumer->settings, names, consumer->topic_count,
                                                     consumer->wake_fd, err));
}

int consumer_fd(const struct consumer *consumer) {
    return consumer->wake_fd;
}

/* ---- Starting and stopping. */

static int64_t now_ms(const struct assignment *assignment) {
    return clock_wall(assignment->consumer->settings.clock) / MILLISECOND;
}

static void stop(struct assignment *assignment) {
    if (assignment->is_fetching) rd_kafka_consume_stop(assignment->topic->handle, assignment->id);
    assignment->is_fetching = assignment->is_at_end = false;
    assignment->stale_in = assignment->consumer->reads;
    assignment->silent_since = TIME_MAX;
}

static void refetch(struct assignment *assignment) {
    stop(assignment);
    struct kafka_fetcher *fetcher = assignment->consumer->fetcher;
    struct consumed_topic *topic = assignment->topic;
    assignment->fetched_after = assignment->consumer->interruptions;
    assignment->fetched_at = clock_steady(assignment->consumer->settings.clock);
    if (!topic->handle) topic->handle = rd_kafka_topic_new(kafka_fetcher_handle(fetcher), topic->name, NULL);
    assignment->is_fetching = topic->handle && kafka_fetcher_start(fetcher, topic->handle, assignment->id,
                                                                   assignment->cursor.fetched);
}

/* Fetches anew if it should fetch at all, and starts with a check of the log. */
static void restart(struct assignment *assignment) {
    if (assignment->is_wanted && !assignment->is_gone && assignment->cursor.next != OFFSET_LATEST) {
        cursor_check(&assignment->cursor, now_ms(assignment));
        refetch(assignment);
    } else {
        stop(assignment);
    }
}

void assignment_set_fetching(struct assignment *assignment, bool is_wanted) {
    if (is_wanted == assignment->is_wanted) return;
    assignment->is_wanted = is_wanted;
    restart(assignment);
}

void assignment_seek(struct assignment *assignment, const struct cursor *cursor) {
    assignment->cursor = *cursor;
    restart(assignment);
}

void assignment_seek_time(struct assignment *assignment, event_time time) {
    struct cursor unknown = cursor_at(OFFSET_LATEST);
    assignment->sought = time;
    assignment_seek(assignment, &unknown);
}

/* The list has a timestamp for each partition of the topic that is to move. It takes the list over. One that
 * the broker cannot answer for stays where it is. */
static void seek_times(struct consumer *consumer, size_t topic, const struct topic_snapshot *seen,
                       rd_kafka_topic_partition_list_t *list) {
    enum { TIMEOUT_MS = 10000 };
    bool answered =
        list->cnt && !rd_kafka_offsets_for_times(kafka_fetcher_handle(consumer->fetcher), list, TIMEOUT_MS);
    for (int i = 0; answered && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *found = &list->elems[i];
        struct cursor cursor = cursor_at(found->offset >= 0 ? found->offset : seen->ends[found->partition]);
        if (!found->err && cursor.next >= 0)
            assignment_seek(consumer_assign(consumer, topic, found->partition), &cursor);
    }
    rd_kafka_topic_partition_list_destroy(list);
}

static void close_fetcher(struct consumer *consumer) {
    for (size_t i = 0; i < consumer->assignment_count; i++) stop(consumer->assignments[i]);
    for (size_t i = 0; i < consumer->topic_count; i++)
        g_clear_pointer(&consumer->topics[i]->handle, rd_kafka_topic_destroy);
    kafka_fetcher_close(consumer->fetcher);
}

/* A client keeps each partition's leader epoch, and from version 2.1 ignores a topic whose epoch has fallen.
 */
static void reopen(struct consumer *consumer) {
    struct error err;
    struct kafka_fetcher *fresh = open_fetcher(consumer, &err);
    consumer->must_reopen = !fresh;
    if (fresh) {
        close_fetcher(consumer);
        consumer->fetcher = fresh;
    } else {
        log_limited(consumer->settings.log, &consumer->errors, "%s", err.message);
    }
    for (size_t i = 0; i < consumer->assignment_count; i++) restart(consumer->assignments[i]);
}

void consumer_free(struct consumer *consumer) {
    if (!consumer) return;
    metadata_poller_stop(consumer->poller);
    close_fetcher(consumer);
    if (consumer->wake_fd >= 0) close(consumer->wake_fd);
    arena_free(consumer->arena);
}

/* ---- What the poller sees. */

static void report(struct assignment *assignment, enum log_change change, int64_t was_at) {
    static const char *const causes[] = {
        [LOG_EXPIRED] = "retention has overtaken it, so events are lost, and reading goes on from the "
                        "earliest that is left",
        [LOG_CUT] = "the log was cut short, as in an unclean leader election, so events may be lost, and "
                    "reading goes on with the first new one",
        [LOG_REPLACED] =
            "the topic was made anew, so events may be lost, and the new one is read from its start"};
    struct consumer *consumer = assignment->consumer;
    log_write(consumer->settings.log, LOG_ERROR, "%s[%d] cannot go on at offset %" PRId64 ": %s",
              assignment->topic->name, assignment->id, was_at, causes[change]);
    ++*consumer->gaps;
    assignment->topic->is_replaced |= change == LOG_REPLACED;
}

static void note_presence(struct assignment *assignment, const struct topic_snapshot *seen, event_time now) {
    bool is_there = assignment->id < seen->partition_count;
    if (is_there && assignment->missing_since != TIME_MAX) {
        assignment->is_gone = false;
        assignment->consumer->must_reopen = true;
    }
    if (is_there) {
        assignment->missing_since = TIME_MAX;
    } else if (!seen->error || seen->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        assignment->missing_since = time_min(assignment->missing_since, now);
    }
    if (assignment->is_gone || !seen->partition_count ||
        now < time_add(assignment->missing_since, GONE_AFTER))
        return;
    log_write(assignment->consumer->settings.log, LOG_WARNING,
              "%s[%d] is gone: the topic was made anew, with %d partition%s", assignment->topic->name,
              assignment->id, seen->partition_count, plural((uint64_t)seen->partition_count));
    assignment->is_gone = true;
    if (assignment->cursor.next > 0) {
        assignment->topic->is_replaced = true;
        *assignment->consumer->gaps += assignment->last_known_end >= 0;
    }
    stop(assignment);
}

/* True if the end has moved back. */
static bool note_end(struct assignment *assignment, const struct topic_snapshot *seen) {
    assignment->end = assignment->id < seen->partition_count ? seen->ends[assignment->id] : -1;
    if (assignment->end < 0) return false;
    bool has_shrunk = assignment->end < assignment->last_known_end;
    assignment->last_known_end = assignment->end;
    if (assignment->goal < 0 || assignment->end < assignment->goal) assignment->goal = assignment->end;
    if (assignment->cursor.next == OFFSET_LATEST && assignment->sought == TIME_MAX) {
        struct cursor cursor = cursor_at(assignment->end);
        assignment_seek(assignment, &cursor);
    }
    return has_shrunk;
}

/* A new leader does not tell the poller its end while that lags. So if both clients go on finding one end
 * before the cursor, the log has lost the rest. */
static void note_short_log(struct assignment *assignment, event_time now) {
    bool is_short = assignment->is_at_end && cursor_is_past_end(&assignment->cursor, assignment->end);
    assignment->short_since = is_short ? time_min(assignment->short_since, now) : TIME_MAX;
    if (now < time_add(assignment->short_since, SHORT_AFTER)) return;
    int64_t was_at = assignment->cursor.next;
    report(assignment, cursor_confirm_end(&assignment->cursor).change, was_at);
    refetch(assignment);
}

/* Whether the poller can reach the partition, and the client has yet to bring what it has. */
static bool is_owed(const struct assignment *assignment) {
    return assignment->is_wanted && assignment->end >= 0 &&
           !(cursor_has_reached(&assignment->cursor, assignment->end) &&
             assignment->cursor.fetched == assignment->end);
}

/* Replaces a client that has long brought nothing of some partition, as when it still waits for a broker that
 * hangs, or goes by what it knew of a topic that has been made anew. */
static void watch_for_silence(struct consumer *consumer, event_time now) {
    const struct assignment *stuck = NULL;
    bool is_busy = consumer->arrived_bytes >= BUSY_BYTES, has_caught_up = true, is_waiting = false;
    for (size_t i = 0; i < consumer->assignment_count; i++) {
        struct assignment *assignment = consumer->assignments[i];
        bool is_silent = is_owed(assignment) && !is_busy;
        has_caught_up &= !is_owed(assignment) || cursor_has_reached(&assignment->cursor, assignment->end);
        is_waiting |= is_silent && assignment->silent_since != TIME_MAX;
        assignment->silent_since = is_silent ? time_min(assignment->silent_since, now) : TIME_MAX;
        if (now > time_add(assignment->silent_since, consumer->patience)) stuck = assignment;
    }
    if (!is_waiting) consumer->arrived_bytes = 0;
    if (has_caught_up) consumer->patience = consumer->least_patience;
    if (!stuck) return;
    log_limited(consumer->settings.log, &consumer->errors,
                "%s[%d] has brought nothing for %" PRId64 " s, so a new consumer takes over",
                stuck->topic->name, stuck->id, consumer->patience / SECOND);
    consumer->patience = time_min(2 * consumer->patience, PATIENCE_MAX + consumer->least_patience);
    consumer->must_reopen = true;
}

/* It asks at each snapshot until it has an answer, and only about partitions that the poller has reached. */
static void find_sought_times(struct consumer *consumer, const struct consumed_topic *topic,
                              const struct topic_snapshot *seen) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    for (int32_t id = 0; id < topic->count; id++) {
        const struct assignment *each = topic->by_id[id];
        if (each && each->cursor.next == OFFSET_LATEST && each->end >= 0)
            rd_kafka_topic_partition_list_add(list, topic->name, id)->offset = each->sought / MILLISECOND;
    }
    seek_times(consumer, topic->number, seen, list);
}

const struct snapshot *consumer_take_snapshot(struct consumer *consumer) {
    return metadata_poller_take(consumer->poller);
}

void consumer_observe(struct consumer *consumer, const struct snapshot *snapshot) {
    event_time now = clock_steady(consumer->settings.clock);
    bool is_continuous_again = snapshot->continuous && !consumer->was_continuous,
         checks_quiet = now > time_add(consumer->quiet_checked_at, QUIET_CHECK_INTERVAL);
    for (size_t i = 0; i < consumer->assignment_count; i++) {
        struct assignment *assignment = consumer->assignments[i];
        note_presence(assignment, &snapshot->topics[assignment->topic->number], now);
        bool has_shrunk = note_end(assignment, &snapshot->topics[assignment->topic->number]),
             is_doubted = assignment->is_at_end && assignment->checked_after != consumer->interruptions;
        if (is_doubted && checks_quiet) consumer->quiet_checked_at = now;
        if (has_shrunk || (is_doubted && (checks_quiet || is_continuous_again))) restart(assignment);
        note_short_log(assignment, now);
    }
    for (size_t i = 0; i < consumer->topic_count; i++) {
        struct consumed_topic *topic = consumer->topics[i];
        find_sought_times(consumer, topic, &snapshot->topics[i]);
        topic->error = snapshot->topics[i].error;
        if (topic->error && topic->error != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
        topic->is_seen = true;
        topic->existing = snapshot->topics[i].partition_count;
    }
    consumer->has_snapshot = true;
    consumer->was_continuous = snapshot->continuous;
    if (consumer->is_drained) watch_for_silence(consumer, now);
    consumer->is_drained = false;
}

/* ---- Reading to the ends. */

/* Skipping only saves work, so if the broker cannot say, all is read. */
static void skip(struct consumer *consumer, size_t topic, const struct topic_snapshot *seen,
                 event_time from) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(seen->partition_count);
    for (int32_t id = consumer->topics[topic]->existing; id < seen->partition_count; id++)
        rd_kafka_topic_partition_list_add(list, seen->name, id)->offset = from / MILLISECOND;
    seek_times(consumer, topic, seen, list);
}

void consumer_fetch_all(struct consumer *consumer, const struct snapshot *snapshot, event_time from) {
    for (size_t i = 0; i < consumer->topic_count; i++) {
        const struct topic_snapshot *seen = &snapshot->topics[i];
        bool is_missing = seen->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
        if (seen->error && seen->error != consumer->topics[i]->error)
            log_write(consumer->settings.log, LOG_WARNING, "topic %s %s: %s", seen->name,
                      is_missing ? "counts as empty until it exists" : "cannot be read",
                      rd_kafka_err2str(seen->error));
        if (from > 0) skip(consumer, i, seen, from);
        for (int32_t id = 0; id < seen->partition_count; id++)
            assignment_set_fetching(consumer_assign(consumer, i, id), true);
    }
}

int64_t consumer_remaining(const struct consumer *consumer) {
    int64_t remaining = 0;
    for (size_t i = 0; i < consumer->assignment_count; i++)
        remaining += MAX(0, consumer->assignments[i]->goal - MAX(0, consumer->assignments[i]->cursor.next));
    return remaining;
}

bool consumer_topic_caught_up(const struct consumer *consumer, size_t topic) {
    const struct consumed_topic *own = consumer->topics[topic];
    for (int32_t id = 0; id < own->existing; id++) {
        const struct assignment *each = own->by_id[id];
        if (each->goal < 0 || !cursor_has_reached(&each->cursor, each->goal)) return false;
    }
    return own->is_seen;
}

bool consumer_caught_up(const struct consumer *consumer) {
    for (size_t i = 0; i < consumer->topic_count; i++) {
        if (!consumer_topic_caught_up(consumer, i)) return false;
    }
    return consumer->has_snapshot;
}

void consumer_rewind(struct consumer *consumer, size_t topic) {
    struct cursor start = cursor_at(OFFSET_EARLIEST);
    for (int32_t id = 0; id < consumer->topics[topic]->count; id++) {
        struct assignment *assignment = consumer_assign(consumer, topic, id);
        assignment_seek(assignment, &start);
        assignment->goal = -1;
    }
}

/* ---- Messages. */

size_t consumer_read(struct consumer *consumer, rd_kafka_message_t **messages, size_t most) {
    eventfd_t ignored = 0;
    eventfd_read(consumer->wake_fd, &ignored);
    if (consumer->must_reopen) reopen(consumer);
    size_t count = kafka_fetcher_read(consumer->fetcher, messages, most);
    consumer->reads++;
    consumer->interruptions = consumer->interruptions_so_far;
    consumer->is_drained = count < most;
    return count;
}

size_t consumer_topic_of(struct consumer *consumer, const rd_kafka_message_t *message) {
    if (!message->rkt || message->partition < 0) return consumer->topic_count;
    size_t index = consumer->last_topic;
    if (index >= consumer->topic_count || consumer->topics[index]->handle != message->rkt) index = 0;
    while (index < consumer->topic_count && consumer->topics[index]->handle != message->rkt) index++;
    return consumer->last_topic = index;
}

static struct log_record record_of(const rd_kafka_message_t *message) {
    return (struct log_record){
        message->offset, rd_kafka_message_timestamp(message, NULL), {message->payload, message->len}};
}

/* A check costs a fetch, so it is made only where another log could have begun: after an interruption, at a
 * record that does not closely follow the one before. */
static bool needs_check(const struct assignment *assignment, const struct log_record *record) {
    const struct cursor *cursor = &assignment->cursor;
    return assignment->checked_after != assignment->consumer->interruptions && cursor->count &&
           (assignment->is_at_end || (cursor->phase == CURSOR_FOLLOWING &&
                                      record->timestamp > cursor_newest(cursor) + TIMESTAMP_JUMP_MS));
}

/* A check's own fetch may count as an interruption. But if it has been held up, the log may have been
 * replaced since the check saw it. */
static bool is_check_outdated(const struct assignment *assignment) {
    const struct consumer *consumer = assignment->consumer;
    return assignment->cursor.count && assignment->fetched_after != consumer->interruptions &&
           clock_steady(consumer->settings.clock) >
               time_add(assignment->fetched_at, assignment->check_duration);
}

static struct cursor_step step_for(struct assignment *assignment, const rd_kafka_message_t *message) {
    struct cursor *cursor = &assignment->cursor;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return cursor_on_end(cursor, message->offset);
    if (message->err) return cursor_on_out_of_range(cursor);
    struct log_record record = record_of(message);
    if (!needs_check(assignment, &record)) return cursor_on_record(cursor, &record);
    cursor_check(cursor, now_ms(assignment));
    return (struct cursor_step){CURSOR_REFETCH, LOG_UNCHANGED};
}

static bool tells_of_the_log(const rd_kafka_message_t *message) {
    return !message->err || message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF ||
           message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
           message->err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE;
}

struct assignment *consumer_accept(struct consumer *consumer, const rd_kafka_message_t *message) {
    size_t topic = consumer_topic_of(consumer, message);
    struct assignment *assignment =
        topic < consumer->topic_count && message->partition < consumer->topics[topic]->count
            ? consumer->topics[topic]->by_id[message->partition]
            : NULL;
    if (!assignment) {
        if (message->err)
            log_limited(consumer->settings.log, &consumer->errors, "kafka: %s",
                        rd_kafka_message_errstr(message));
        return NULL;
    }
    if (!assignment->is_fetching || assignment->stale_in == consumer->reads) return NULL;
    consumer->topics[topic]->is_refused = message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    if (!tells_of_the_log(message)) {
        log_limited(consumer->settings.log, &consumer->errors, "reading %s[%d]: %s", assignment->topic->name,
                    assignment->id, rd_kafka_message_errstr(message));
        return NULL;
    }
    int64_t was_at = assignment->cursor.next;
    bool was_checking = assignment->cursor.phase != CURSOR_FOLLOWING;
    if (was_checking && is_check_outdated(assignment)) {
        assignment->check_duration = time_add(assignment->check_duration, assignment->check_duration);
        restart(assignment);
        return NULL;
    }
    struct cursor_step step = step_for(assignment, message);
    if (assignment->cursor.phase == CURSOR_FOLLOWING) assignment->check_duration = CHECK_DURATION_MIN;
    if (was_checking) assignment->checked_after = consumer->interruptions;
    assignment->is_at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    consumer->arrived_bytes += message->len + RECORD_OVERHEAD;
    assignment->silent_since = TIME_MAX;
    if (step.change) report(assignment, step.change, was_at);
    if (step.action == CURSOR_REFETCH) refetch(assignment);
    return step.action == CURSOR_TAKE ? assignment : NULL;
}

bool consumer_take_replacement(struct consumer *consumer, size_t topic) {
    bool is_replaced = consumer->topics[topic]->is_replaced;
    consumer->topics[topic]->is_replaced = false;
    return is_replaced;
}

enum topic_access consumer_access(const struct consumer *consumer, size_t topic) {
    const struct consumed_topic *own = consumer->topics[topic];
    if (own->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return TOPIC_MISSING;
    return own->error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || own->is_refused ? TOPIC_REFUSED
                                                                                         : TOPIC_READABLE;
}

void assignment_advance(struct assignment *assignment, const rd_kafka_message_t *message,
                        const rd_kafka_message_t *following) {
    struct log_record record = record_of(message);
    cursor_advance(&assignment->cursor, &record,
                   !following || following->err || following->rkt != message->rkt ||
                       following->partition != message->partition);
}

const struct cursor *assignment_cursor(const struct assignment *assignment) {
    return &assignment->cursor;
}

int64_t assignment_end(const struct assignment *assignment) {
    return assignment->end;
}

bool assignment_is_gone(const struct assignment *assignment) {
    return assignment->is_gone;
}
