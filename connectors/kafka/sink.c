#include "connectors/kafka/sink.h"

#include <stdlib.h>

#include "base/containers/hash.h"
#include "connectors/kafka/letter.h"

enum { POLL_MS = 20 };
static const event_time RETRY_INTERVAL = SECOND;

struct sink {
    struct kafka_client client; /* First, since callbacks are given the client. */
    const struct kafka_sink_settings *settings;
    struct stage *stage;
    struct sink_meters meters;
    struct letters letters;
    struct batching batching;
    GQueue unposted;                   /* Those of the letters that librdkafka does not have. */
    event_time retry_at, silent_since; /* Each may be zero. */
    GHashTable *latest; /* In a status sink, the set of the letters that are the last of their key. */
    bool batch_too_large;
    bool all_saved; /* The final checkpoint holds what is left. */
    struct log_limit limit;
};

static event_time now(const struct sink *sink) {
    return clock_steady(stage_clock(sink->stage));
}

static bool is_outdated(const struct sink *sink, const struct letter *letter) {
    return sink->latest && g_hash_table_lookup(sink->latest, letter) != letter;
}

static void forget(struct sink *sink, struct letter *letter) {
    if (sink->latest && !is_outdated(sink, letter)) g_hash_table_remove(sink->latest, letter);
    letters_remove(&sink->letters, letter);
}

/* True if the letter is to be tried again. */
static bool refuse(struct sink *sink, struct letter *letter, rd_kafka_resp_err_t why) {
    if (why == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
        if (letters_shorten(&sink->letters, letter, sink->settings, &sink->meters, &sink->limit)) return true;
        forget(sink, letter);
        return false;
    }
    sink->retry_at =
        now(sink) + (why == RD_KAFKA_RESP_ERR__QUEUE_FULL ? POLL_MS * MILLISECOND : RETRY_INTERVAL);
    if (why == RD_KAFKA_RESP_ERR__QUEUE_FULL) return true;
    sink_count_failure(&sink->meters);
    log_limited(sink->settings->terms.log, &sink->limit,
                "topic %s does not take alerts, which are kept and tried again: %s", sink->settings->topic,
                rd_kafka_err2str(why));
    return true;
}

/* A letter goes to the back, and a state must not come after a later one. */
static void retry(struct sink *sink, struct letter *letter) {
    if (is_outdated(sink, letter)) {
        forget(sink, letter);
    } else {
        g_queue_push_tail(&sink->unposted, letter);
    }
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client) {
    (void)handle;
    struct sink *sink = client;
    sink->silent_since = 0;
    if (!message->err) {
        sink_count_delivered(&sink->meters, 1);
        forget(sink, message->_private);
    } else if (message->err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE &&
               !letter_was_alone(&sink->batching, message->_private)) {
        sink->batch_too_large = true;
    } else if (refuse(sink, message->_private, message->err)) {
        retry(sink, message->_private);
    }
}

static bool connect_sink(struct sink *sink, struct error *err) {
    g_queue_clear(&sink->unposted);
    for (GList *link = sink->letters.all.head; link; link = link->next)
        g_queue_push_tail(&sink->unposted, link->data);
    const struct property required[] = {batching_property(&sink->batching), {NULL, NULL}};
    struct kafka_role role = {.type = RD_KAFKA_PRODUCER,
                              .defaults = producer_defaults,
                              .chosen = sink->settings->properties,
                              .required = required,
                              .delivered = on_delivery};
    return kafka_client_open(&sink->client, &role, sink->settings->terms.log, err);
}

static void post(struct sink *sink) {
    while (sink->unposted.length && (!sink->retry_at || now(sink) >= sink->retry_at)) {
        struct letter *letter = g_queue_pop_head(&sink->unposted);
        sink->retry_at = 0;
        rd_kafka_resp_err_t refusal = letter_produce(letter, sink->client.handle, sink->settings->topic);
        if (refusal && refuse(sink, letter, refusal)) g_queue_push_head(&sink->unposted, letter);
    }
}

/* A producer that has lost track of its sequence is of no more use, so a new one sends everything again. */
static void serve(struct sink *sink, int timeout_ms) {
    struct error err;
    rd_kafka_poll(sink->client.handle, timeout_ms);
    if (sink->batch_too_large) {
        kafka_client_close(&sink->client);
        sink->batch_too_large = false;
        sink->batching.shrinks++;
        if (!connect_sink(sink, &err)) stage_fail(sink->stage, &err);
    } else if (now(sink) >= sink->retry_at &&
               rd_kafka_fatal_error(sink->client.handle, err.message, sizeof err.message)) {
        log_limited(sink->settings->terms.log, &sink->limit, "producing to topic %s starts over: %s",
                    sink->settings->topic, err.message);
        kafka_client_close(&sink->client);
        sink->retry_at = now(sink) + RETRY_INTERVAL;
        if (!connect_sink(sink, &err)) stage_fail(sink->stage, &err);
    }
    if (sink->client.handle) post(sink);
}

static void take(void *self, const struct record *record) {
    struct sink *sink = self;
    struct sink_record sink_record = sink_record_unpack(record);
    sink->all_saved &= sink->letters.bytes > 0; /* Replies to updates come after the final barrier. */
    g_queue_push_tail(&sink->unposted, letters_add(&sink->letters, &sink_record));
    post(sink);
}

static void update_meters(struct sink *sink) {
    letters_start_waiting(&sink->letters, stage_clock(sink->stage));
    letters_show(&sink->letters, &sink->meters);
    if (sink->silent_since && now(sink) - sink->silent_since < SILENCE_MAX && sink->letters.bytes) return;
    if (sink->silent_since && sink->letters.bytes) sink_count_failure(&sink->meters);
    sink->silent_since = sink->letters.bytes ? now(sink) : 0;
}

static bool work(void *self, struct pause *pause) {
    struct sink *sink = self;
    serve(sink, 0);
    update_meters(sink);
    bool is_full = sink->letters.bytes > sink->settings->terms.bytes_max && !stage_stopping(sink->stage);
    if (is_full && sink->retry_at)
        log_limited(sink->settings->terms.log, &sink->limit,
                    "reading waits until topic %s takes alerts again", sink->settings->topic);
    stage_hold_input(sink->stage, is_full);
    if (sink->letters.bytes) pause->longest = time_min(pause->longest, POLL_MS * MILLISECOND);
    return false;
}

static void deliver_patiently(struct sink *sink) {
    for (event_time limit = now(sink) + STOP_PATIENCE;
         sink->letters.bytes && now(sink) < limit && !stage_failed(sink->stage);)
        serve(sink, POLL_MS);
}

static void save(void *self, struct checkpoint *checkpoint) {
    struct sink *sink = self;
    if (checkpoint->is_final) deliver_patiently(sink);
    sink->all_saved = checkpoint->is_final;
    letters_save(&sink->letters, sink->settings->terms.name, checkpoint);
    stage_barrier(sink->stage, checkpoint);
}

static void end(void *self, struct ending ending) {
    struct sink *sink = self;
    if (!sink->all_saved) deliver_patiently(sink);
    letters_end(&sink->letters, sink->all_saved, "topic", sink->settings->topic, sink->settings->terms.log,
                sink->stage);
    stage_end(sink->stage, ending);
}

static void close_sink(void *self) {
    struct sink *sink = self;
    kafka_client_close(&sink->client);
    g_queue_clear(&sink->unposted);
    if (sink->latest) g_hash_table_destroy(sink->latest);
    letters_fini(&sink->letters);
    free(sink);
}

static void *open_sink(const void *argument, struct stage *stage, struct error *err) {
    const struct kafka_sink_settings *settings = argument;
    struct sink *sink = alloc_bytes(sizeof *sink);
    *sink = (struct sink){
        .settings = settings, .stage = stage, .meters = sink_meters_of(stage, &settings->terms)};
    if (letters_load(&sink->letters, settings->terms.name, settings->terms.restored, err) &&
        connect_sink(sink, err))
        return sink;
    close_sink(sink);
    return NULL;
}

const struct operator_type kafka_sink = {.attributes = KEEPS_NO_RECORDS,
                                         .open = open_sink,
                                         .close = close_sink,
                                         .record = take,
                                         .barrier = save,
                                         .end = end,
                                         .work = work};

/* ---- The status sink. */

static guint hash_key(const void *letter) {
    struct text key = letter_key(letter);
    return (guint)hash_bytes(key.data, key.size);
}

static gboolean keys_agree(const void *a, const void *b) {
    return text_equal(letter_key(a), letter_key(b));
}

static void *open_status_sink(const void *settings, struct stage *stage, struct error *err) {
    struct sink *sink = open_sink(settings, stage, err);
    if (!sink) return NULL;
    sink->latest = g_hash_table_new(hash_key, keys_agree);
    for (GList *link = sink->letters.all.head; link; link = link->next)
        g_hash_table_add(sink->latest, link->data);
    return sink;
}

static void take_status(void *self, const struct record *record) {
    static const char *const states[] = {[SINK_RECORD_STANDS_ALONE] = "fired",
                                         [SINK_RECORD_OPENS] = "open",
                                         [SINK_RECORD_CLOSES] = "resolved"};
    struct sink *sink = self;
    struct sink_record sink_record = sink_record_unpack(record);
    struct buffer status = {0};
    if (sink_record.role != SINK_RECORD_CLOSES || !sink->settings->tombstones) {
        buffer_add(&status, sink_record.body.data, sink_record.essential);
        buffer_printf(&status, ",\"state\":\"%s\"}", states[sink_record.role]);
    }
    sink_record.body = buffer_text(&status);
    sink_record.essential = status.size ? status.size - 1 : 0;
    struct letter *letter = letters_add(&sink->letters, &sink_record);
    buffer_fini(&status);
    g_hash_table_add(sink->latest, letter);
    g_queue_push_tail(&sink->unposted, letter);
    post(sink);
}

static struct text key_of(const struct record *record) {
    return sink_record_unpack(record).key;
}

const struct operator_type kafka_status_sink = {.attributes = KEEPS_NO_RECORDS | ONLY_LATEST_MATTERS,
                                                .latest_by = key_of,
                                                .open = open_status_sink,
                                                .close = close_sink,
                                                .record = take_status,
                                                .barrier = save,
                                                .end = end,
                                                .work = work};
