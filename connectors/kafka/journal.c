#include "connectors/kafka/journal.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory/alloc.h"

enum { TIMEOUT_MS = 5000 };

struct journal {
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
    if (message->err) ((struct journal *)client)->refusal = message->err;
}

struct journal *journal_open(const struct properties *properties, const char *topic, const char *identity,
                             const struct log *log, struct error *err) {
    const struct property required[] = {{"transactional.id", identity},
                                        {"enable.idempotence", "true"},
                                        {"message.timeout.ms", "0"},
                                        {"linger.ms", "0"},
                                        {"retry.backoff.ms", "20"},
                                        {"allow.auto.create.topics", "false"},
                                        {NULL, NULL}};
    struct journal *journal = alloc_bytes(sizeof *journal);
    *journal =
        (struct journal){.topic = topic, .is_transactional = identity, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct kafka_role role = {
        .type = RD_KAFKA_PRODUCER, .chosen = properties, .required = required, .delivered = on_delivery};
    if (kafka_client_open(&journal->producer, &role, log, err) &&
        (!identity || kafka_succeeded(rd_kafka_init_transactions(journal->producer.handle, TIMEOUT_MS), err)))
        return journal;
    journal_close(journal);
    return NULL;
}

void journal_close(struct journal *journal) {
    if (journal) kafka_client_close(&journal->producer);
    free(journal);
}

static bool produce(struct journal *journal, const struct property *records, size_t count,
                    struct error *err) {
    rd_kafka_resp_err_t failure = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (const struct property *record = records; record < records + count && !failure; record++)
        failure =
            rd_kafka_producev(journal->producer.handle, RD_KAFKA_V_TOPIC(journal->topic),
                              RD_KAFKA_V_PARTITION(0), RD_KAFKA_V_KEY(record->name, strlen(record->name)),
                              RD_KAFKA_V_VALUE((void *)record->value, strlen(record->value)),
                              RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END);
    if (!failure) failure = rd_kafka_flush(journal->producer.handle, TIMEOUT_MS);
    if (journal->refusal) failure = journal->refusal;
    return !failure || error_set(err, "%s", rd_kafka_err2str(failure));
}

static bool commit(struct journal *journal, const struct property *records, size_t count, struct error *err) {
    rd_kafka_t *producer = journal->producer.handle;
    return kafka_succeeded(rd_kafka_begin_transaction(producer), err) &&
           produce(journal, records, count, err) &&
           kafka_succeeded(rd_kafka_commit_transaction(producer, TIMEOUT_MS), err);
}

bool journal_write(struct journal *journal, const struct property *records, size_t count, struct error *err) {
    pthread_mutex_lock(&journal->lock);
    if (!journal->has_failed &&
        !(journal->is_transactional ? commit : produce)(journal, records, count, &journal->failure)) {
        error_wrap(&journal->failure, "writing to topic %s", journal->topic);
        journal->has_failed = true;
    }
    bool ok = !journal->has_failed;
    if (!ok) *err = journal->failure;
    pthread_mutex_unlock(&journal->lock);
    return ok;
}

const struct error *journal_failure(struct journal *journal) {
    return journal->has_failed ? &journal->failure : NULL;
}
