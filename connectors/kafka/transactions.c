/* The exactly-once sink. librdkafka cannot resume a transaction after a crash, so letters are written ahead
 * in a checkpoint. When that is complete, they go out in one transaction with a marker: the checkpoint's
 * number, as the committed offset of a group that only this sink uses. Whenever the outcome of a transaction
 * is in doubt, a new producer fences the old one, and the marker says which letters have gone. Brokers let
 * a group's offsets expire, so the marker is copied to a file after each transaction, and the greater counts.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "connectors/kafka/letter.h"

enum { TIMEOUT_MS = 5000, POLL_MS = 10 };
static const event_time RETRY_INTERVAL = SECOND;
static const char RIGHTS_NEEDED[] = "; an exactly-once sink needs Write and Read on its topic, and Write on "
                                    "the transactional ids and Read on the groups that start with `weir-`";

struct sink {
    struct kafka_client
        producer; /* First, since callbacks are given the client. Its handle is NULL when in doubt. */
    const struct kafka_sink_settings *settings;
    struct stage *stage;
    struct sink_meters meters;
    struct letters letters;
    struct batching batching;
    size_t unsealed_bytes;
    rd_kafka_resp_err_t refusal; /* Of a letter in this transaction. */
    event_time retry_at;
    event_time connecting_since; /* Zero once the producer is ready. */
    struct log_limit limit;
};

static event_time now(const struct sink *sink) {
    return clock_steady(stage_clock(sink->stage));
}

/* False if it has been dropped. */
static bool shorten(struct sink *sink, struct letter *letter) {
    if (letters_shorten(&sink->letters, letter, sink->settings, &sink->meters, &sink->limit)) return true;
    letters_remove(&sink->letters, letter);
    return false;
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client) {
    (void)handle;
    struct sink *sink = client;
    bool too_large = message->err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
         was_alone = letter_was_alone(&sink->batching, message->_private);
    if (too_large && !was_alone && !sink->refusal) sink->batching.shrinks++;
    if (too_large && was_alone && !sink->refusal) shorten(sink, message->_private);
    if (!sink->refusal) sink->refusal = message->err;
}

static rd_kafka_topic_partition_list_t *marker_of(const struct sink *sink, int64_t number) {
    rd_kafka_topic_partition_list_t *marker = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(marker, sink->settings->topic, 0)->offset = number;
    return marker;
}

/* The link's letter if that checkpoint or an earlier one holds it, or NULL. */
static struct letter *sealed_by(const GList *link, uint64_t number) {
    struct letter *letter = link ? link->data : NULL;
    return letter && letter->sealed && letter->sealed <= number ? letter : NULL;
}

static void forget_up_to(struct sink *sink, uint64_t number) {
    for (struct letter *letter; (letter = sealed_by(sink->letters.all.head, number));) {
        letters_remove(&sink->letters, letter);
        sink_count_delivered(&sink->meters, 1);
    }
}

/* Zero if there is none. */
static uint64_t load_marker_copy(const struct sink *sink) {
    char *text = NULL;
    uint64_t number = 0;
    if (g_file_get_contents(sink->settings->marker_path, &text, NULL, NULL))
        g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, UINT64_MAX, &number, NULL);
    g_free(text);
    return number;
}

/* The letters of that checkpoint, and of all before it, are in the topic. */
static void note_delivered(struct sink *sink, uint64_t number) {
    char text[32];
    GError *failure = NULL;
    snprintf(text, sizeof text, "%" PRIu64 "\n", number);
    if (!g_file_set_contents_full(sink->settings->marker_path, text, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
                                  &failure))
        log_limited(sink->settings->terms.log, &sink->limit, "noting what topic %s has taken: %s",
                    sink->settings->topic, failure->message);
    g_clear_error(&failure);
    forget_up_to(sink, number);
}

/* Under read_committed, the broker answers only when the group has no transaction open. */
static bool read_marker(struct sink *sink, struct error *err) {
    const struct property required[] = {
        {"group.id", sink->settings->identity}, {"isolation.level", "read_committed"}, {NULL, NULL}};
    struct kafka_client reader;
    if (!kafka_client_open(&reader,
                           &(struct kafka_role){.type = RD_KAFKA_CONSUMER,
                                                .chosen = sink->settings->properties,
                                                .required = required},
                           sink->settings->terms.log, err))
        return false;
    rd_kafka_topic_partition_list_t *marker = marker_of(sink, RD_KAFKA_OFFSET_INVALID);
    rd_kafka_resp_err_t failure = rd_kafka_committed(reader.handle, marker, TIMEOUT_MS);
    if (!failure) failure = marker->elems->err;
    if (!failure && marker->elems->offset > 0 &&
        sealed_by(sink->letters.all.head, (uint64_t)marker->elems->offset))
        note_delivered(sink, (uint64_t)marker->elems->offset);
    rd_kafka_topic_partition_list_destroy(marker);
    kafka_client_close(&reader);
    return !failure || error_set(err, "reading the marker: %s", rd_kafka_err2str(failure));
}

static bool connect_producer(struct sink *sink, struct error *err) {
    const struct property required[] = {{"transactional.id", sink->settings->identity},
                                        {"enable.idempotence", "true"},
                                        {"message.timeout.ms", "0"},
                                        {"retry.backoff.ms", "20"},
                                        batching_property(&sink->batching),
                                        {NULL, NULL}};
    struct kafka_role role = {.type = RD_KAFKA_PRODUCER,
                              .defaults = producer_defaults,
                              .chosen = sink->settings->properties,
                              .required = required,
                              .delivered = on_delivery};
    sink->connecting_since = now(sink);
    return kafka_client_open(&sink->producer, &role, sink->settings->terms.log, err);
}

/* Waits only briefly, and is resumed by the next call, so that a dead broker does not keep the task from its
 * input, and with that hold up the other sinks. */
static bool await_broker(struct sink *sink, struct error *err) {
    rd_kafka_error_t *error = rd_kafka_init_transactions(sink->producer.handle, POLL_MS);
    if (rd_kafka_error_code(error) == RD_KAFKA_RESP_ERR__TIMED_OUT &&
        now(sink) - sink->connecting_since < SILENCE_MAX) {
        rd_kafka_error_destroy(error);
        return true;
    }
    sink->connecting_since = 0;
    const struct mandate *mandate = &sink->settings->mandate;
    return kafka_succeeded(error, err) && (!mandate->confirm || mandate->confirm(mandate->context, err)) &&
           read_marker(sink, err);
}

/* It waits for as long as letters keep being acknowledged. */
static bool flush(struct sink *sink, struct error *err) {
    rd_kafka_t *producer = sink->producer.handle;
    for (int before = INT32_MAX, left; (left = rd_kafka_outq_len(producer)) && !sink->refusal;
         before = left) {
        if (left >= before) return error_set(err, "the broker does not answer");
        rd_kafka_flush(producer, TIMEOUT_MS);
    }
    return !sink->refusal || error_set(err, "%s", rd_kafka_err2str(sink->refusal));
}

static bool produce(struct sink *sink, uint64_t number, struct error *err) {
    sink->refusal = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (struct letter *letter = sealed_by(sink->letters.all.head, number); letter;) {
        struct letter *next = sealed_by(letter->link.next, number);
        rd_kafka_resp_err_t refusal = letter_produce(letter, sink->producer.handle, sink->settings->topic);
        if (refusal == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
            if (!flush(sink, err)) return false;
        } else if (refusal && refusal != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
            return error_set(err, "%s", rd_kafka_err2str(refusal));
        } else if (!refusal || !shorten(sink, letter)) {
            letter = next;
        }
    }
    return flush(sink, err);
}

/* The marker goes first, so that a refusal of it leaves no aborted copies in the topic. */
static bool commit(struct sink *sink, uint64_t number, struct error *err) {
    rd_kafka_t *producer = sink->producer.handle;
    rd_kafka_topic_partition_list_t *marker = marker_of(sink, (int64_t)number);
    rd_kafka_consumer_group_metadata_t *group =
        rd_kafka_consumer_group_metadata_new(sink->settings->identity);
    bool ok =
        kafka_succeeded(rd_kafka_begin_transaction(producer), err) &&
        kafka_succeeded(rd_kafka_send_offsets_to_transaction(producer, marker, group, TIMEOUT_MS), err) &&
        produce(sink, number, err) && kafka_succeeded(rd_kafka_commit_transaction(producer, TIMEOUT_MS), err);
    rd_kafka_consumer_group_metadata_destroy(group);
    rd_kafka_topic_partition_list_destroy(marker);
    if (ok) note_delivered(sink, number);
    return ok;
}

static uint64_t last_complete(const struct sink *sink) {
    return stage_last_checkpoint(sink->stage);
}

/* In a cluster it connects before it has anything to send, so that no earlier leader can commit. */
static bool must_fence(const struct sink *sink) {
    return sink->settings->mandate.confirm && (!sink->producer.handle || sink->connecting_since);
}

/* One checkpoint's letters at a time, so that a long outage does not end in one huge transaction. True if it
 * has made progress. */
static bool deliver(struct sink *sink) {
    const struct letter *due = sealed_by(sink->letters.all.head, last_complete(sink));
    if ((!due && !must_fence(sink)) || now(sink) < sink->retry_at) return false;
    struct error err;
    uint64_t number = due ? due->sealed : 0;
    bool ok = !sink->producer.handle   ? connect_producer(sink, &err)
              : sink->connecting_since ? await_broker(sink, &err)
                                       : commit(sink, number, &err);
    if (ok) return true;
    log_limited(sink->settings->terms.log, &sink->limit,
                "topic %s does not take alerts, which are kept and tried again: %s%s", sink->settings->topic,
                err.message, strcasestr(err.message, "authorization failed") ? RIGHTS_NEEDED : "");
    sink_count_failure(&sink->meters);
    kafka_client_close(&sink->producer);
    sink->retry_at = now(sink) + RETRY_INTERVAL;
    return false;
}

static void take(void *self, const struct record *record) {
    struct sink *sink = self;
    struct sink_record sink_record = sink_record_unpack(record);
    size_t before = sink->letters.bytes;
    letters_add(&sink->letters, &sink_record);
    sink->unsealed_bytes += sink->letters.bytes - before;
}

/* Letters leave only by way of a barrier, so input is held back just for those that could go now. */
static bool work(void *self, struct pause *pause) {
    struct sink *sink = self;
    letters_show(&sink->letters, &sink->meters);
    bool progressed = deliver(sink), is_due = sealed_by(sink->letters.all.head, last_complete(sink));
    if (sink->unsealed_bytes > sink->settings->terms.bytes_max / 2) stage_want_checkpoint(sink->stage);
    stage_hold_input(sink->stage, is_due && sink->letters.bytes > sink->settings->terms.bytes_max &&
                                      !stage_stopping(sink->stage));
    if (sealed_by(sink->letters.all.head, UINT64_MAX) || must_fence(sink))
        pause->longest = time_min(pause->longest, POLL_MS * MILLISECOND);
    return progressed;
}

/* A letter counts as waiting only from here on, so that a long interval between checkpoints is no problem. */
static void seal(void *self, struct checkpoint *checkpoint) {
    struct sink *sink = self;
    for (GList *link = sink->letters.all.tail; link && !((struct letter *)link->data)->sealed;
         link = link->prev)
        ((struct letter *)link->data)->sealed = checkpoint->number;
    sink->unsealed_bytes = 0;
    letters_start_waiting(&sink->letters, stage_clock(sink->stage));
    letters_save(&sink->letters, sink->settings->terms.name, checkpoint);
    stage_barrier(sink->stage, checkpoint);
}

static void end(void *self, struct ending ending) {
    struct sink *sink = self;
    for (event_time limit = now(sink) + STOP_PATIENCE;
         sealed_by(sink->letters.all.head, last_complete(sink)) && now(sink) < limit;) {
        if (!deliver(sink)) g_usleep((gulong)POLL_MS * 1000);
    }
    if (sink->letters.bytes)
        log_write(sink->settings->terms.log, LOG_WARNING,
                  "stopped with alerts that topic %s has not taken; the next start sends them",
                  sink->settings->topic);
    stage_end(sink->stage, ending);
}

static void close_sink(void *self) {
    struct sink *sink = self;
    kafka_client_close(&sink->producer);
    letters_fini(&sink->letters);
    free(sink);
}

static void *open_sink(const void *argument, struct stage *stage, struct error *err) {
    const struct kafka_sink_settings *settings = argument;
    struct sink *sink = alloc_bytes(sizeof *sink);
    *sink = (struct sink){
        .settings = settings, .stage = stage, .meters = sink_meters_of(stage, &settings->terms)};
    if (!letters_load(&sink->letters, settings->terms.name, settings->terms.restored, err)) {
        close_sink(sink);
        return NULL;
    }
    forget_up_to(sink, load_marker_copy(sink));
    return sink;
}

const struct operator_type kafka_transaction_sink = {.attributes = KEEPS_NO_RECORDS,
                                                     .open = open_sink,
                                                     .close = close_sink,
                                                     .record = take,
                                                     .barrier = seal,
                                                     .end = end,
                                                     .work = work};
