#include "connectors/kafka/topic_writer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory/alloc.h"

enum { TIMEOUT_MS = 5000 };

struct topic_writer {
    struct kafka_client producer; /* First, since callbacks are given the client. */
    const char *topic;
    bool is_transactional;
    pthread_mutex_t lock;
    rd_kafka_resp_err_t refusal;
    atomic_bool has_failed;
    struct error failure;
};

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client) {
    (void)handle;
    if (message->err) ((struct topic_writer *)client)->refusal = message->err;
}

struct topic_writer *topic_writer_open(const struct properties *properties, const char *topic,
                                       const char *transactional_id, const struct log *log) {
    const struct property required[] = {{"transactional.id", transactional_id},
                                        {"enable.idempotence", "true"},
                                        {"message.timeout.ms", "0"},
                                        {"linger.ms", "0"},
                                        {"retry.backoff.ms", "20"},
                                        {"allow.auto.create.topics", "false"},
                                        {NULL, NULL}};
    struct topic_writer *writer = alloc_bytes(sizeof *writer);
    *writer = (struct topic_writer){
        .topic = topic, .is_transactional = transactional_id, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct kafka_role role = {
        .type = RD_KAFKA_PRODUCER, .chosen = properties, .required = required, .delivered = on_delivery};
    writer->has_failed =
        !kafka_client_open(&writer->producer, &role, log, &writer->failure) ||
        (transactional_id &&
         !kafka_succeeded(rd_kafka_init_transactions(writer->producer.handle, TIMEOUT_MS), &writer->failure));
    return writer;
}

void topic_writer_close(struct topic_writer *writer) {
    kafka_client_close(&writer->producer);
    free(writer);
}

static bool produce(struct topic_writer *writer, json_t *records, struct error *err) {
    rd_kafka_resp_err_t failure = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (void *at = json_object_iter(records); at && !failure; at = json_object_iter_next(records, at)) {
        char *value = json_dumps(json_object_iter_value(at), JSON_COMPACT);
        failure = rd_kafka_producev(
            writer->producer.handle, RD_KAFKA_V_TOPIC(writer->topic), RD_KAFKA_V_PARTITION(0),
            RD_KAFKA_V_KEY(json_object_iter_key(at), json_object_iter_key_len(at)),
            RD_KAFKA_V_VALUE(value, strlen(value)), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END);
        free(value);
    }
    if (!failure) failure = rd_kafka_flush(writer->producer.handle, TIMEOUT_MS);
    if (writer->refusal) failure = writer->refusal;
    return !failure || error_set(err, "%s", rd_kafka_err2str(failure));
}

static bool commit(struct topic_writer *writer, json_t *records, struct error *err) {
    rd_kafka_t *producer = writer->producer.handle;
    return kafka_succeeded(rd_kafka_begin_transaction(producer), err) && produce(writer, records, err) &&
           kafka_succeeded(rd_kafka_commit_transaction(producer, TIMEOUT_MS), err);
}

bool topic_writer_write(struct topic_writer *writer, json_t *records, struct error *err) {
    pthread_mutex_lock(&writer->lock);
    if (!writer->has_failed &&
        !(writer->is_transactional ? commit : produce)(writer, records, &writer->failure)) {
        error_wrap(&writer->failure, "writing to topic %s", writer->topic);
        writer->has_failed = true;
    }
    bool ok = !writer->has_failed;
    if (!ok && err) *err = writer->failure;
    pthread_mutex_unlock(&writer->lock);
    json_decref(records);
    return ok;
}

const struct error *topic_writer_failure(struct topic_writer *writer) {
    return writer->has_failed ? &writer->failure : NULL;
}
