#include "connectors/kafka/sink.h"

#include <glib.h>
#include <stdlib.h>

#include "connectors/parcel.h"

enum { POLL_MS = 20, REFUSED_MAX = 10000 };
static const event_time RETRY_INTERVAL = SECOND, STOP_PATIENCE = 10 * SECOND;

/* Lives from the first attempt until the broker has acknowledged it. */
struct letter {
    size_t key_size, body_size, essential;
    bool cut;
    char bytes[];
};

struct sink {
    struct kafka_client client; /* First, since callbacks are given the client. */
    const struct kafka_sink_settings *settings;
    struct stage *stage;
    GQueue refused; /* Letters to try again. */
    size_t undelivered;
    event_time retry_at, give_up_at;
    struct log_limit limit;
};

static const char CUT_ENDING[] = ",\"truncated\":true}";

static void refuse(struct sink *sink, struct letter *letter, rd_kafka_resp_err_t why) {
    const char *topic = sink->settings->topic;
    if (why != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
        if (why != RD_KAFKA_RESP_ERR__QUEUE_FULL && why != RD_KAFKA_RESP_ERR__PURGE_QUEUE &&
            why != RD_KAFKA_RESP_ERR__PURGE_INFLIGHT) {
            log_limited(sink->settings->log, &sink->limit,
                        "topic %s does not take alerts, which are kept and tried again: %s", topic,
                        rd_kafka_err2str(why));
        }
    } else if (!letter->cut) {
        log_limited(sink->settings->log, &sink->limit,
                    "an alert of %zu bytes is too large for topic %s, and is sent without its events; raise "
                    "message.max.bytes",
                    letter->body_size, topic);
        memcpy(letter->bytes + letter->key_size + letter->essential, CUT_ENDING, sizeof CUT_ENDING);
        letter->body_size = letter->essential + strlen(CUT_ENDING);
        letter->cut = true;
    } else {
        log_write(sink->settings->log, LOG_ERROR,
                  "an alert is too large for topic %s even without its events, and is dropped: %.300s", topic,
                  letter->bytes + letter->key_size);
        free(letter);
        sink->undelivered--;
        return;
    }
    g_queue_push_tail(&sink->refused, letter);
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client) {
    (void)handle;
    struct sink *sink = client;
    if (message->err) {
        refuse(sink, message->_private, message->err);
    } else {
        free(message->_private);
        sink->undelivered--;
    }
}

static void post(struct sink *sink, struct letter *letter) {
    rd_kafka_resp_err_t refusal =
        rd_kafka_producev(sink->client.handle, RD_KAFKA_V_TOPIC(sink->settings->topic),
                          RD_KAFKA_V_KEY(letter->bytes, letter->key_size),
                          RD_KAFKA_V_VALUE(letter->bytes + letter->key_size, letter->body_size),
                          RD_KAFKA_V_OPAQUE(letter), RD_KAFKA_V_END);
    if (refusal) refuse(sink, letter, refusal);
}

/* False when there is no point in waiting any longer. */
static bool serve(struct sink *sink, int timeout_ms) {
    rd_kafka_poll(sink->client.handle, timeout_ms);
    event_time now = clock_steady(stage_clock(sink->stage));
    if (now >= sink->retry_at && sink->refused.length) {
        sink->retry_at = now + RETRY_INTERVAL;
        for (guint count = sink->refused.length; count; count--) post(sink, g_queue_pop_head(&sink->refused));
    }
    if (stage_stopping(sink->stage)) sink->give_up_at = time_min(sink->give_up_at, now + STOP_PATIENCE);
    struct error err;
    if (rd_kafka_fatal_error(sink->client.handle, err.message, sizeof err.message)) {
        error_wrap(&err, "producing to topic %s", sink->settings->topic);
        stage_fail(sink->stage, &err);
    } else if (now >= sink->give_up_at && sink->undelivered) {
        error_set(&err, "stopped with %zu alert%s that topic %s has not taken", sink->undelivered,
                  plural(sink->undelivered), sink->settings->topic);
        stage_fail(sink->stage, &err);
    }
    return !stage_failed(sink->stage);
}

static void take(void *self, const struct record *record) {
    struct sink *sink = self;
    struct parcel parcel = parcel_unpack(record);
    struct letter *letter =
        alloc_bytes(sizeof *letter + parcel.key.size + parcel.body.size + sizeof CUT_ENDING);
    *letter = (struct letter){parcel.key.size, parcel.body.size, parcel.essential, false};
    memcpy(letter->bytes, parcel.key.data, parcel.key.size);
    memcpy(letter->bytes + parcel.key.size, parcel.body.data, parcel.body.size);
    sink->undelivered++;
    if (sink->refused.length) {
        g_queue_push_tail(&sink->refused, letter); /* Behind the others, to keep the order. */
    } else {
        post(sink, letter);
    }
    while (sink->refused.length > REFUSED_MAX && serve(sink, POLL_MS)) continue;
}

static bool work(void *self, struct pause *pause) {
    struct sink *sink = self;
    serve(sink, 0);
    if (sink->undelivered) pause->longest = time_min(pause->longest, POLL_MS * MILLISECOND);
    return false;
}

static void end(void *self, struct ending ending) {
    struct sink *sink = self;
    while (sink->undelivered && serve(sink, POLL_MS)) continue;
    stage_end(sink->stage, ending);
}

static void close_sink(void *self) {
    struct sink *sink = self;
    if (sink->client.handle) {
        rd_kafka_purge(sink->client.handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        rd_kafka_poll(sink->client.handle, 0);
    }
    kafka_client_close(&sink->client);
    g_queue_clear_full(&sink->refused, free);
    free(sink);
}

static void *open_sink(const void *argument, struct stage *stage, struct error *err) {
    /* The partitioner is the Java client's, so that other producers of the topic agree on a key's place. */
    static const struct property defaults[] = {
        {"enable.idempotence", "true"},           {"message.timeout.ms", "0"},
        {"partitioner", "murmur2_random"},        {"linger.ms", "2"},
        {"queue.buffering.max.kbytes", "131072"}, {NULL, NULL}};
    const struct kafka_sink_settings *settings = argument;
    struct sink *sink = alloc_bytes(sizeof *sink);
    *sink = (struct sink){.settings = settings, .stage = stage, .give_up_at = TIME_MAX};
    struct kafka_role role = {RD_KAFKA_PRODUCER, defaults, settings->properties, NULL, on_delivery};
    if (kafka_client_open(&sink->client, &role, settings->log, err)) return sink;
    close_sink(sink);
    return NULL;
}

const struct operator_type kafka_sink = {
    .open = open_sink, .close = close_sink, .record = take, .end = end, .work = work};
