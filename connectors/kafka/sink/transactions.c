/* Exactly-once delivery to a topic. librdkafka cannot resume a transaction after a crash, so records are
 * written ahead in a checkpoint. When that is complete, they go out in one transaction with a marker: the
 * checkpoint's number, as the committed offset of a group that only this sink uses, which needs no further
 * topic. Whenever the outcome of a transaction is in doubt, a new producer fences the old one, and the marker
 * says which entries have gone. Brokers let a group's offsets expire, so the marker is copied to a file in
 * the state folder after each transaction, and the greater of the two counts. */
#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>

#include "connectors/kafka/sink/producer.h"

enum { TIMEOUT_MS = 5000, POLL_MS = 10 };
static const char RIGHTS_NEEDED[] = "; an exactly-once sink needs Write and Read on its topic, and Write on "
                                    "the transactional ids and Read on the groups that start with `weir-`";

struct sink {
    struct producer producer; /* First, since callbacks are given its client. It is closed when in doubt. */
    struct delivery_context *delivery;
    char *identity; /* The transactional id and the group. No other sink of any job has it. */
    char *marker_path;
    rd_kafka_resp_err_t error;   /* The first of this transaction's delivery reports. */
    event_time connecting_since; /* Zero once the producer is ready. */
};

/* False if the entry has been parked. */
static bool truncate_or_park(struct sink *sink, struct outbox_entry *entry) {
    if (producer_truncate(&sink->producer, entry)) return true;
    delivery_refused(sink->delivery, entry, PRODUCER_TOO_LARGE);
    return false;
}

static void on_report(rd_kafka_t *handle, const rd_kafka_message_t *message, void *self) {
    (void)handle;
    struct sink *sink = self;
    if (sink->error) return;
    sink->error = message->err;
    if (message->err != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) return;
    if (producer_sent_alone(&sink->producer, message->_private)) {
        truncate_or_park(sink, message->_private);
    } else {
        sink->producer.batch_shrinks++;
    }
}

static rd_kafka_topic_partition_list_t *marker_of(const struct sink *sink, int64_t number) {
    rd_kafka_topic_partition_list_t *marker = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(marker, sink->producer.settings->topic, 0)->offset = number;
    return marker;
}

/* The entry if that checkpoint or an earlier one holds it, or NULL. */
static struct outbox_entry *sealed_by(struct outbox_entry *entry, uint64_t number) {
    return entry && entry->checkpoint && entry->checkpoint <= number ? entry : NULL;
}

static void acknowledge_up_to(struct delivery_context *delivery, uint64_t number) {
    for (struct outbox_entry *entry; (entry = sealed_by(outbox_first(delivery->outbox), number));)
        delivery_succeeded(delivery, entry);
}

static void read_marker_copy(const struct sink *sink) {
    char *text = NULL;
    uint64_t number = 0;
    if (g_file_get_contents(sink->marker_path, &text, NULL, NULL))
        g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, UINT64_MAX, &number, NULL);
    g_free(text);
    acknowledge_up_to(sink->delivery, number);
}

/* The entries of that checkpoint, and of all before it, are in the topic. */
static void note_committed(struct sink *sink, uint64_t number) {
    char text[32];
    GError *failure = NULL;
    snprintf(text, sizeof text, "%" PRIu64 "\n", number);
    if (!g_file_set_contents_full(sink->marker_path, text, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
                                  &failure))
        log_limited(sink->delivery->options->log, &sink->producer.limit, "noting what topic %s has taken: %s",
                    sink->producer.settings->topic, failure->message);
    g_clear_error(&failure);
    acknowledge_up_to(sink->delivery, number);
}

/* Under read_committed, the broker answers only when the group has no transaction open. */
static bool read_marker(struct sink *sink, struct error *err) {
    const struct property required[] = {
        {"group.id", sink->identity}, {"isolation.level", "read_committed"}, {NULL, NULL}};
    struct kafka_role role = {
        .type = RD_KAFKA_CONSUMER, .chosen = &sink->producer.settings->properties, .required = required};
    struct kafka_client reader;
    if (!kafka_client_open(&reader, &role, sink->delivery->options->log, err)) return false;
    rd_kafka_topic_partition_list_t *marker = marker_of(sink, RD_KAFKA_OFFSET_INVALID);
    rd_kafka_resp_err_t failure = rd_kafka_committed(reader.handle, marker, TIMEOUT_MS);
    if (!failure) failure = marker->elems->err;
    if (!failure && marker->elems->offset > 0 &&
        sealed_by(outbox_first(sink->delivery->outbox), (uint64_t)marker->elems->offset))
        note_committed(sink, (uint64_t)marker->elems->offset);
    rd_kafka_topic_partition_list_destroy(marker);
    kafka_client_close(&reader);
    return !failure || error_set(err, "reading the marker: %s", rd_kafka_err2str(failure));
}

/* Waits only briefly, and is resumed by the next call, so that a dead broker does not keep the task from its
 * input, and with that hold up the other sinks. A former leader could fence the present one in turn, so the
 * leadership is checked after the fencing and before any commit. */
static bool await_broker(struct sink *sink, struct error *err) {
    rd_kafka_error_t *error = rd_kafka_init_transactions(sink->producer.client.handle, POLL_MS);
    if (rd_kafka_error_code(error) == RD_KAFKA_RESP_ERR__TIMED_OUT &&
        clock_steady(sink->delivery->clock) - sink->connecting_since < PRODUCER_SILENCE_MAX) {
        rd_kafka_error_destroy(error);
        return true;
    }
    sink->connecting_since = 0;
    const struct leader_check *leader = &sink->delivery->options->leader_check;
    return kafka_succeeded(error, err) && (!leader->confirm || leader->confirm(leader->context, err)) &&
           read_marker(sink, err);
}

/* It waits for as long as records keep being acknowledged. */
static bool flush(struct sink *sink, struct error *err) {
    rd_kafka_t *handle = sink->producer.client.handle;
    for (int before = INT32_MAX, left; (left = rd_kafka_outq_len(handle)) && !sink->error; before = left) {
        if (left >= before) return error_set(err, "the broker does not answer");
        rd_kafka_flush(handle, TIMEOUT_MS);
    }
    return !sink->error || error_set(err, "%s", rd_kafka_err2str(sink->error));
}

static bool produce(struct sink *sink, uint64_t number, struct error *err) {
    sink->error = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (struct outbox_entry *entry = sealed_by(outbox_first(sink->delivery->outbox), number); entry;) {
        struct outbox_entry *next = sealed_by(outbox_next(entry), number);
        rd_kafka_resp_err_t error = producer_send(&sink->producer, entry);
        if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
            if (!flush(sink, err)) return false;
        } else if (error && error != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
            return error_set(err, "%s", rd_kafka_err2str(error));
        } else if (!error || !truncate_or_park(sink, entry)) {
            entry = next;
        }
    }
    return flush(sink, err);
}

/* The marker goes first, so that a refusal of it leaves no aborted copies in the topic. */
static bool commit(struct sink *sink, uint64_t number, struct error *err) {
    rd_kafka_t *handle = sink->producer.client.handle;
    rd_kafka_topic_partition_list_t *marker = marker_of(sink, (int64_t)number);
    rd_kafka_consumer_group_metadata_t *group = rd_kafka_consumer_group_metadata_new(sink->identity);
    bool ok = kafka_succeeded(rd_kafka_begin_transaction(handle), err) &&
              kafka_succeeded(rd_kafka_send_offsets_to_transaction(handle, marker, group, TIMEOUT_MS), err) &&
              produce(sink, number, err) &&
              kafka_succeeded(rd_kafka_commit_transaction(handle, TIMEOUT_MS), err);
    rd_kafka_consumer_group_metadata_destroy(group);
    rd_kafka_topic_partition_list_destroy(marker);
    if (ok) note_committed(sink, number);
    return ok;
}

/* One checkpoint's entries at a time, so that a long outage does not end in one huge transaction. In a
 * cluster it connects before it has anything to send, so that no earlier leader can commit. */
static event_time send_due(void *self) {
    struct sink *sink = self;
    const struct outbox_entry *due = delivery_due(sink->delivery);
    struct error err;
    bool is_ready = sink->producer.client.handle && !sink->connecting_since;
    if (!due && (is_ready || !sink->delivery->options->leader_check.confirm)) return TIME_MAX;
    if (!sink->producer.client.handle) sink->connecting_since = clock_steady(sink->delivery->clock);
    bool ok = is_ready ? commit(sink, due->checkpoint, &err)
              : sink->producer.client.handle
                  ? await_broker(sink, &err)
                  : producer_connect(&sink->producer, sink->identity, on_report, &err);
    if (ok) return 0;
    kafka_client_close(&sink->producer.client);
    char *why =
        g_strconcat(err.message, strcasestr(err.message, "authorization failed") ? RIGHTS_NEEDED : "", NULL);
    delivery_failed(sink->delivery, why, 0);
    g_free(why);
    return 0;
}

static void close_sink(void *self) {
    struct sink *sink = self;
    kafka_client_close(&sink->producer.client);
    g_free(sink->identity);
    g_free(sink->marker_path);
    free(sink);
}

static void *open_sink(const void *settings, struct delivery_context *delivery, struct error *err) {
    (void)err;
    const struct sink_options *options = delivery->options;
    char *identity = g_strdup_printf("weir-%s-%s", options->job_id, options->name),
         *escaped = g_uri_escape_string(identity, NULL, false);
    struct sink *sink = alloc_bytes(sizeof *sink);
    *sink = (struct sink){producer_of(settings, delivery), delivery, identity,
                          .marker_path = g_strdup_printf("%s/delivered-%s", options->state_folder, escaped)};
    g_free(escaped);
    read_marker_copy(sink);
    return sink;
}

const struct destination_type kafka_transaction_destination = {.is_transactional = true,
                                                               .retry_interval = PRODUCER_RETRY_INTERVAL,
                                                               .open = open_sink,
                                                               .close = close_sink,
                                                               .send = send_due};
