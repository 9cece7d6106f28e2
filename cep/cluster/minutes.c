#include "cep/cluster/minutes.h"

#include <glib.h>
#include <poll.h>

bool minutes_open(struct minutes *minutes, const struct setup *setup, struct error *err) {
    const struct properties *chosen = &setup->kafka;
    *minutes = (struct minutes){
        .properties = {alloc_zeroed(chosen->count + 1, sizeof *chosen->items), chosen->count + 1},
        .latest = json_object(),
        .proposals = json_object()};
    memcpy(minutes->properties.items, chosen->items, chosen->count * sizeof *chosen->items);
    minutes->properties.items[chosen->count] = (struct property){"isolation.level", "read_committed"};
    minutes->tail = tail_open(&(struct tail_settings){.properties = &minutes->properties,
                                                      .log = &setup->log,
                                                      .topics = &setup->cluster.topic,
                                                      .topic_count = 1},
                              err);
    return minutes->tail != NULL;
}

void minutes_close(struct minutes *minutes) {
    tail_close(minutes->tail);
    json_decref(minutes->latest);
    json_decref(minutes->proposals);
    json_decref(minutes->verdict);
    free(minutes->properties.items);
}

static void take(struct minutes *minutes, struct text key, json_t *value) {
    const char *id = json_string_value(json_object_get(value, "id"));
    json_object_setn(minutes->latest, key.data, key.size, value);
    if (id && text_is(key, "proposal")) json_object_set(minutes->proposals, id, value);
    if (!id || !text_is(key, "verdict")) return;
    json_object_del(minutes->proposals, id);
    if (!minutes->verdict && !g_strcmp0(id, minutes->awaited)) minutes->verdict = json_incref(value);
}

void minutes_read(struct minutes *minutes, int timeout_ms) {
    poll(&(struct pollfd){consumer_fd(tail_consumer(minutes->tail)), POLLIN, 0}, 1, timeout_ms);
    for (struct tail_record record; tail_next(minutes->tail, &record);) {
        json_t *value = record.key.data && record.value.data
                            ? json_loadb(record.value.data, record.value.size, 0, NULL)
                            : NULL;
        if (value) take(minutes, record.key, value);
        json_decref(value);
    }
}

uint64_t minutes_number(const struct minutes *minutes, const char *key, const char *member) {
    return (uint64_t)json_integer_value(json_object_get(json_object_get(minutes->latest, key), member));
}

bool minutes_write(struct topic_writer *journal, json_t *records, struct error *err) {
    struct property *list = alloc_zeroed(json_object_size(records), sizeof *list);
    size_t count = 0;
    for (void *at = json_object_iter(records); at; at = json_object_iter_next(records, at))
        list[count++] =
            (struct property){json_object_iter_key(at), json_dumps(json_object_iter_value(at), JSON_COMPACT)};
    bool ok = topic_writer_write(journal, list, count, err);
    while (count) free((char *)list[--count].value);
    free(list);
    json_decref(records);
    return ok;
}
