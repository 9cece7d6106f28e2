#include "connectors/kafka/letter.h"

#include <stdlib.h>

static const char CUT_ENDING[] = ",\"truncated\":true}";

/* The partitioner is the Java client's, so that other producers of the topic agree on a key's place. */
const struct property producer_defaults[] = {{"enable.idempotence", "true"},
                                             {"message.timeout.ms", "0"},
                                             {"partitioner", "murmur2_random"},
                                             {"linger.ms", "2"},
                                             {NULL, NULL}};

struct letter *letters_add(struct letters *letters, const struct parcel *parcel) {
    struct letter *letter =
        alloc_bytes(sizeof *letter + parcel->key.size + parcel->body.size + sizeof CUT_ENDING);
    *letter = (struct letter){{.data = letter}, 0, parcel->key.size, parcel->body.size, parcel->essential};
    memcpy(letter->bytes, parcel->key.data, parcel->key.size);
    memcpy(letter->bytes + parcel->key.size, parcel->body.data, parcel->body.size);
    g_queue_push_tail_link(&letters->all, &letter->link);
    letters->bytes += sizeof *letter + letter->body_size;
    return letter;
}

void letters_remove(struct letters *letters, struct letter *letter) {
    g_queue_unlink(&letters->all, &letter->link);
    letters->bytes -= sizeof *letter + letter->body_size;
    free(letter);
}

void letters_fini(struct letters *letters) {
    while (letters->all.head) letters_remove(letters, letters->all.head->data);
}

void letters_save(const struct letters *letters, const char *sink, struct checkpoint *checkpoint) {
    struct buffer *out = checkpoint_add(checkpoint, "letters");
    wire_put_string(out, sink);
    wire_put(out, letters->all.length);
    for (const GList *link = letters->all.head; link; link = link->next) {
        const struct letter *letter = link->data;
        wire_put(out, letter->sealed);
        wire_put(out, letter->essential);
        wire_put_text(out, (struct text){letter->bytes, letter->key_size});
        wire_put_text(out, (struct text){letter->bytes + letter->key_size, letter->body_size});
    }
}

bool letters_load(struct letters *letters, const char *sink, const struct checkpoint *checkpoint,
                  struct error *err) {
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(checkpoint, "letters", &cursor, &wire);) {
        if (strcmp(wire_get_string(&wire), sink) != 0) continue;
        for (size_t count = wire_get_count(&wire); count && !wire.failed; count--) {
            uint64_t sealed = wire_get(&wire);
            struct parcel parcel = {.essential = wire_get(&wire)};
            parcel.key = wire_get_text(&wire);
            parcel.body = wire_get_text(&wire);
            if (wire_expect(&wire, parcel.essential <= parcel.body.size))
                letters_add(letters, &parcel)->sealed = sealed;
        }
        if (wire.failed) return checkpoint_unreadable(checkpoint, "letters", err);
    }
    return true;
}

rd_kafka_resp_err_t letter_produce(struct letter *letter, rd_kafka_t *producer, const char *topic) {
    return rd_kafka_producev(producer, RD_KAFKA_V_TOPIC(topic),
                             RD_KAFKA_V_KEY(letter->bytes, letter->key_size),
                             RD_KAFKA_V_VALUE(letter->bytes + letter->key_size, letter->body_size),
                             RD_KAFKA_V_OPAQUE(letter), RD_KAFKA_V_END);
}

static size_t batch_bytes(const struct letters *letters) {
    return letters->batch_shrinks < 10 ? (size_t)1 << (20 - 2 * letters->batch_shrinks) : 1;
}

bool letter_was_alone(const struct letters *letters, const struct letter *letter) {
    return letter->body_size >= batch_bytes(letters);
}

struct property letters_batch_size(struct letters *letters) {
    snprintf(letters->batch_size, sizeof letters->batch_size, "%zu", batch_bytes(letters));
    return (struct property){letters->batch_shrinks ? "batch.size" : NULL, letters->batch_size};
}

bool letters_shorten(struct letters *letters, struct letter *letter,
                     const struct kafka_sink_settings *settings, struct log_limit *limit) {
    char *body = letter->bytes + letter->key_size;
    size_t shorter = letter->essential + strlen(CUT_ENDING);
    if (shorter >= letter->body_size) {
        log_write(settings->log, LOG_ERROR,
                  "an alert is too large for topic %s even without its events, and is dropped: %.*s",
                  settings->topic, (int)MIN(letter->body_size, 300), body);
        ++*settings->dropped;
        letters_remove(letters, letter);
        return false;
    }
    log_limited(settings->log, limit,
                "a record of %zu bytes is too large for topic %s, and is sent without its events; raise "
                "message.max.bytes",
                letter->body_size, settings->topic);
    memcpy(body + letter->essential, CUT_ENDING, sizeof CUT_ENDING);
    letters->bytes -= letter->body_size - shorter;
    letter->body_size = shorter;
    return true;
}
