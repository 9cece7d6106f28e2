#include "cep/alert/recent.h"

#include <glib.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "cep/alert/alert.h"

enum { ALERTS_MAX = 1000, BYTES_MAX = 16 << 20, ALERT_BYTES_MAX = 256 << 10 };

/* The times are followed by the body, and that by the rule's name. */
struct item {
    uint64_t sequence;
    size_t time_count, body_size;
    event_time times[];
};

struct recent {
    pthread_mutex_t lock;
    GQueue alerts; /* Newest first. */
    uint64_t latest;
    size_t bytes;
};

static char *body_of(const struct item *item) {
    return (char *)(item->times + item->time_count);
}

struct recent *recent_new(void) {
    struct recent *recent = alloc_bytes(sizeof *recent);
    *recent = (struct recent){.lock = PTHREAD_MUTEX_INITIALIZER};
    return recent;
}

void recent_free(struct recent *recent) {
    if (recent) g_queue_clear_full(&recent->alerts, free);
    free(recent);
}

static void push(struct recent *recent, struct item *item) {
    pthread_mutex_lock(&recent->lock);
    item->sequence = ++recent->latest;
    recent->bytes += item->body_size;
    g_queue_push_head(&recent->alerts, item);
    while (recent->alerts.length > ALERTS_MAX || recent->bytes > BYTES_MAX) {
        struct item *oldest = g_queue_pop_tail(&recent->alerts);
        recent->bytes -= oldest->body_size;
        free(oldest);
    }
    pthread_mutex_unlock(&recent->lock);
}

void recent_add(struct recent *recent, const struct record *record, const struct trail *const *pairs,
                size_t count) {
    if (!recent) return;
    struct sink_record alert = sink_record_unpack(record);
    bool is_cut = alert.body.size > ALERT_BYTES_MAX;
    struct text head = {alert.body.data, is_cut ? alert.essential : alert.body.size},
                ending = text_of(is_cut ? ",\"truncated\":true}" : ""), rule = text_of(alert.label);
    if (is_cut) count = 0;
    struct item *item =
        alloc_bytes(sizeof *item + count * sizeof *item->times + head.size + ending.size + rule.size + 1);
    *item = (struct item){0, count, head.size + ending.size};
    for (size_t i = 0; i < count; i++) item->times[i] = pairs[i]->event->time;
    memcpy(mempcpy(mempcpy(body_of(item), head.data, head.size), ending.data, ending.size), rule.data,
           rule.size + 1);
    push(recent, item);
}

void recent_export(struct recent *recent, struct buffer *out) {
    pthread_mutex_lock(&recent->lock);
    for (struct item *item; (item = g_queue_pop_tail(&recent->alerts)); free(item)) {
        const char *rule = body_of(item) + item->body_size;
        wire_put_text(out, (struct text){(char *)item, (size_t)(rule - (char *)item) + strlen(rule) + 1});
    }
    recent->bytes = 0;
    pthread_mutex_unlock(&recent->lock);
}

void recent_import(struct recent *recent, struct wire *wire) {
    while (wire_has_more(wire)) {
        struct text bytes = wire_get_text(wire);
        if (wire_expect(wire, bytes.size > sizeof(struct item)))
            push(recent, memcpy(alloc_bytes(bytes.size), bytes.data, bytes.size));
    }
}

static void write_item(struct buffer *out, const struct item *item) {
    buffer_printf(out, "{\"sequence\":%" PRIu64 ",\"times\":[", item->sequence);
    for (size_t i = 0; i < item->time_count; i++) {
        if (i) buffer_add_char(out, ',');
        alert_add_time(out, item->times[i]);
    }
    buffer_add_string(out, "],\"alert\":");
    buffer_add(out, body_of(item), item->body_size);
    buffer_add_char(out, '}');
}

void recent_write(struct recent *recent, const char *rule, uint64_t after, uint64_t limit,
                  struct buffer *out) {
    uint64_t count = 0;
    pthread_mutex_lock(&recent->lock);
    buffer_printf(out, "{\"latest\":%" PRIu64 ",\"alerts\":[", recent->latest);
    for (const GList *link = recent->alerts.head; link && count < limit; link = link->next) {
        const struct item *item = link->data;
        if (item->sequence <= after || (rule && strcmp(rule, body_of(item) + item->body_size) != 0)) continue;
        if (count++) buffer_add_char(out, ',');
        write_item(out, item);
    }
    pthread_mutex_unlock(&recent->lock);
    buffer_add_string(out, "]}");
}
