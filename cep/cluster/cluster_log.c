#include "cep/cluster/cluster_log.h"

#include <poll.h>

#include "connectors/kafka/consumer/tail.h"

struct cluster_log {
    struct properties properties;
    struct tail *tail;
    json_t *latest;               /* By key. */
    json_t *proposals, *verdicts; /* By id, the oldest first. */
};

struct cluster_log *cluster_log_open(const struct job_spec *spec, struct error *err) {
    const struct properties *chosen = &spec->kafka;
    struct property *items = alloc_zeroed(chosen->count + 1, sizeof *items);
    memcpy(items, chosen->items, chosen->count * sizeof *items);
    items[chosen->count] = (struct property){"isolation.level", "read_committed"};
    struct cluster_log *log = alloc_bytes(sizeof *log);
    *log =
        (struct cluster_log){{items, chosen->count + 1}, NULL, json_object(), json_object(), json_object()};
    struct tail_settings settings = {&log->properties, &spec->log, &spec->cluster.topic, .topic_count = 1};
    if ((log->tail = tail_open(&settings, err))) return log;
    cluster_log_close(log);
    return NULL;
}

void cluster_log_close(struct cluster_log *log) {
    if (!log) return;
    tail_close(log->tail);
    json_decref(log->latest);
    json_decref(log->proposals);
    json_decref(log->verdicts);
    free(log->properties.items);
    free(log);
}

static void take_record(struct cluster_log *log, struct text key, json_t *value) {
    const char *id = json_string_value(json_object_get(value, "id"));
    json_object_setn(log->latest, key.data, key.size, value);
    if (id && text_is(key, "proposal")) json_object_set(log->proposals, id, value);
    if (!id || !text_is(key, "verdict") || cluster_log_verdict(log, id)) return;
    json_object_del(log->proposals, id);
    json_object_set(log->verdicts, id, value);
}

bool cluster_log_read(struct cluster_log *log, int timeout_ms) {
    poll(&(struct pollfd){consumer_fd(tail_consumer(log->tail)), POLLIN, 0}, 1, timeout_ms);
    for (struct tail_record record; tail_next(log->tail, &record);) {
        if (!record.key.data || !record.value.data) continue;
        json_t *value = json_loadb(record.value.data, record.value.size, 0, NULL);
        if (value) take_record(log, record.key, value);
        json_decref(value);
    }
    return consumer_caught_up(tail_consumer(log->tail));
}

json_t *cluster_log_latest(const struct cluster_log *log, const char *key) {
    return json_object_get(log->latest, key);
}

uint64_t cluster_log_number(const struct cluster_log *log, const char *key, const char *member) {
    return (uint64_t)json_integer_value(json_object_get(cluster_log_latest(log, key), member));
}

json_t *cluster_log_take_proposal(struct cluster_log *log) {
    json_t *proposal = json_incref(json_object_iter_value(json_object_iter(log->proposals)));
    if (proposal) json_object_del(log->proposals, json_string_value(json_object_get(proposal, "id")));
    return proposal;
}

const json_t *cluster_log_verdict(const struct cluster_log *log, const char *id) {
    return json_object_get(log->verdicts, id);
}
