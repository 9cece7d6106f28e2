/* At-least-once delivery to a topic. Every entry goes to librdkafka as soon as it has room, and leaves the
 * outbox with its delivery report, so many are in flight. */
#include "connectors/kafka/sink/sink.h"

#include <glib.h>
#include <stdlib.h>

#include "base/containers/hash.h"
#include "connectors/kafka/sink/producer.h"

static const event_time POLL_INTERVAL = 20 * MILLISECOND;

struct sink {
    struct producer producer; /* First, since callbacks are given its client. */
    struct delivery_context *delivery;
    GQueue unsent;           /* The entries that librdkafka does not have. */
    event_time silent_since; /* Zero unless a delivery report is awaited. */
    GHashTable *latest;      /* For a status topic, the set of the entries that are the last of their key. */
    bool batch_too_large;
};

static bool is_outdated(const struct sink *sink, const struct outbox_entry *entry) {
    return sink->latest && g_hash_table_lookup(sink->latest, entry) != entry;
}

/* For an entry that is about to leave the outbox. */
static struct outbox_entry *forget(struct sink *sink, struct outbox_entry *entry) {
    if (sink->latest && !is_outdated(sink, entry)) g_hash_table_remove(sink->latest, entry);
    return entry;
}

/* False if the entry has been parked. A status has no events to leave out. */
static bool handle_error(struct sink *sink, struct outbox_entry *entry, rd_kafka_resp_err_t error) {
    if (error != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
        delivery_failed(sink->delivery, rd_kafka_err2str(error), 0);
    } else if (sink->latest || !producer_truncate(&sink->producer, entry)) {
        delivery_refused(sink->delivery, forget(sink, entry), PRODUCER_TOO_LARGE);
        return false;
    }
    return true;
}

/* An entry that failed is sent again behind later ones, unless a key's state would then follow a newer one.
 */
static void on_report(rd_kafka_t *handle, const rd_kafka_message_t *message, void *self) {
    (void)handle;
    struct sink *sink = self;
    struct outbox_entry *entry = message->_private;
    sink->silent_since = 0;
    if (!message->err) {
        delivery_succeeded(sink->delivery, forget(sink, entry));
        return;
    }
    if (message->err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE &&
        !producer_sent_alone(&sink->producer, entry)) {
        sink->batch_too_large = true;
    } else if (!handle_error(sink, entry, message->err)) {
        return;
    }
    if (is_outdated(sink, entry)) {
        outbox_remove(sink->delivery->outbox, entry);
    } else {
        g_queue_push_tail(&sink->unsent, entry);
    }
}

/* A new producer sends the whole outbox. */
static bool connect_sink(struct sink *sink, struct error *err) {
    g_queue_clear(&sink->unsent);
    for (struct outbox_entry *entry = outbox_first(sink->delivery->outbox); entry; entry = outbox_next(entry))
        g_queue_push_tail(&sink->unsent, entry);
    return producer_connect(&sink->producer, NULL, on_report, err);
}

static void reconnect(struct sink *sink) {
    struct error err;
    kafka_client_close(&sink->producer.client);
    if (!connect_sink(sink, &err)) delivery_abort(sink->delivery, &err);
}

static event_time poll_reports(void *self) {
    struct sink *sink = self;
    if (sink->producer.client.handle) rd_kafka_poll(sink->producer.client.handle, 0);
    if (sink->batch_too_large) {
        sink->batch_too_large = false;
        sink->producer.batch_shrinks++;
        reconnect(sink);
    }
    if (!outbox_size(sink->delivery->outbox).count) return TIME_MAX;
    event_time now = clock_steady(sink->delivery->clock);
    bool is_silent = sink->silent_since && now - sink->silent_since >= PRODUCER_SILENCE_MAX;
    if (is_silent) delivery_count_failure(sink->delivery, true);
    if (is_silent || !sink->silent_since) sink->silent_since = now;
    return POLL_INTERVAL;
}

/* After a fatal error, such as a lost sequence number, a producer is of no more use. */
static event_time send_unsent(void *self) {
    struct sink *sink = self;
    struct producer *producer = &sink->producer;
    char why[512];
    if (!producer->client.handle) return TIME_MAX;
    if (rd_kafka_fatal_error(producer->client.handle, why, sizeof why)) {
        log_limited(sink->delivery->options->log, &producer->limit, "producing to topic %s starts over: %s",
                    producer->settings->topic, why);
        reconnect(sink);
        delivery_pause(sink->delivery, NULL, PRODUCER_RETRY_INTERVAL);
        return 0;
    }
    for (struct outbox_entry *entry; (entry = g_queue_peek_head(&sink->unsent));) {
        rd_kafka_resp_err_t error = producer_send(producer, entry);
        if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL) break;
        if (!error || !handle_error(sink, entry, error)) {
            g_queue_pop_head(&sink->unsent);
        } else if (error != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
            break;
        }
    }
    if (!outbox_size(sink->delivery->outbox).count) sink->silent_since = 0;
    return TIME_MAX;
}

static void add(void *self, const struct sink_record *record) {
    struct sink *sink = self;
    struct outbox_entry *entry = outbox_add(sink->delivery->outbox, record);
    g_queue_push_tail(&sink->unsent, entry);
    if (sink->latest) g_hash_table_add(sink->latest, entry);
}

/* librdkafka would go on trying with what it has been given. */
static void skip(void *self) {
    struct sink *sink = self;
    kafka_client_close(&sink->producer.client);
    if (sink->latest) g_hash_table_remove_all(sink->latest);
    outbox_clear(sink->delivery->outbox);
    sink->silent_since = 0;
    reconnect(sink);
}

static void close_sink(void *self) {
    struct sink *sink = self;
    kafka_client_close(&sink->producer.client);
    g_queue_clear(&sink->unsent);
    if (sink->latest) g_hash_table_destroy(sink->latest);
    free(sink);
}

static void *open_sink(const void *settings, struct delivery_context *delivery, struct error *err) {
    struct sink *sink = alloc_bytes(sizeof *sink);
    *sink = (struct sink){producer_of(settings, delivery), .delivery = delivery};
    if (connect_sink(sink, err)) return sink;
    close_sink(sink);
    return NULL;
}

const struct destination_type kafka_destination = {.retry_interval = PRODUCER_RETRY_INTERVAL,
                                                   .open = open_sink,
                                                   .close = close_sink,
                                                   .send = send_unsent,
                                                   .poll = poll_reports,
                                                   .add = add,
                                                   .skip = skip};

/* ---- The status topic */

static guint hash_key(const void *entry) {
    struct text key = ((const struct outbox_entry *)entry)->record.key;
    return (guint)hash_bytes(key.data, key.size);
}

static gboolean keys_equal(const void *a, const void *b) {
    return text_equal(((const struct outbox_entry *)a)->record.key,
                      ((const struct outbox_entry *)b)->record.key);
}

static void *open_status_sink(const void *settings, struct delivery_context *delivery, struct error *err) {
    struct sink *sink = open_sink(settings, delivery, err);
    if (!sink) return NULL;
    sink->latest = g_hash_table_new(hash_key, keys_equal);
    for (GList *link = sink->unsent.head; link; link = link->next) g_hash_table_add(sink->latest, link->data);
    return sink;
}

/* The essential part stays as it is, so a status that was parked can come through here again. */
static void add_status(void *self, const struct sink_record *record) {
    static const char *const states[] = {[SINK_RECORD_STANDS_ALONE] = "fired",
                                         [SINK_RECORD_OPENS] = "open",
                                         [SINK_RECORD_CLOSES] = "resolved",
                                         [SINK_RECORD_RETRACTS] = "retracted"};
    struct sink *sink = self;
    if (record->role == SINK_RECORD_RETRACTS_EARLIER) return;
    struct buffer status = {0};
    bool ends = record->role == SINK_RECORD_CLOSES || record->role == SINK_RECORD_RETRACTS;
    if (record->body.size && (!ends || !sink->producer.settings->tombstones)) {
        buffer_add(&status, record->body.data, record->essential);
        buffer_printf(&status, ",\"state\":\"%s\"}", states[record->role]);
    }
    struct sink_record changed = *record;
    changed.body = buffer_text(&status);
    if (!status.size) changed.essential = 0;
    add(sink, &changed);
    buffer_fini(&status);
}

const struct destination_type kafka_status_destination = {.is_compacted = true,
                                                          .retry_interval = PRODUCER_RETRY_INTERVAL,
                                                          .open = open_status_sink,
                                                          .close = close_sink,
                                                          .send = send_unsent,
                                                          .poll = poll_reports,
                                                          .add = add_status,
                                                          .skip = skip};
