#include "cep/sinks/webhook/schedule.h"

#include <glib.h>

#include "base/containers/hash.h"
#include "connectors/sink/delivery.h"

/* It is in one of the queues, unless its first entry is under way. */
struct incident {
    struct text key; /* First, since the table reads it as the key. It lies in the first entry. */
    GQueue entries;
    event_time back_off, retry_at;
};

struct schedule {
    GHashTable *incidents;
    GQueue ready[SINK_SEVERITIES]; /* By the severity of the first entry. */
    GQueue deferred;               /* By `retry_at`. */
};

static guint hash_key(const void *key) {
    const struct text *text = key;
    return (guint)hash_bytes(text->data, text->size);
}

static gboolean keys_equal(const void *a, const void *b) {
    return text_equal(*(const struct text *)a, *(const struct text *)b);
}

static void free_incident(void *incident) {
    g_queue_clear(&((struct incident *)incident)->entries);
    g_free(incident);
}

struct schedule *schedule_new(void) {
    struct schedule *schedule = g_new0(struct schedule, 1);
    schedule->incidents = g_hash_table_new_full(hash_key, keys_equal, free_incident, NULL);
    return schedule;
}

void schedule_free(struct schedule *schedule) {
    for (size_t i = 0; i < SINK_SEVERITIES; i++) g_queue_clear(&schedule->ready[i]);
    g_queue_clear(&schedule->deferred);
    g_hash_table_unref(schedule->incidents);
    g_free(schedule);
}

static struct outbox_entry *first_of(const struct incident *incident) {
    return incident->entries.head->data;
}

static GQueue *queue_for(struct schedule *schedule, const struct incident *incident) {
    return &schedule->ready[first_of(incident)->record.severity];
}

static struct incident *incident_of(const struct schedule *schedule, const struct outbox_entry *entry) {
    return g_hash_table_lookup(schedule->incidents, &entry->record.key);
}

void schedule_add(struct schedule *schedule, struct outbox_entry *entry) {
    struct incident *incident = incident_of(schedule, entry);
    if (!incident) {
        incident = g_new0(struct incident, 1);
        incident->key = entry->record.key;
        g_hash_table_add(schedule->incidents, incident);
        g_queue_push_tail(&schedule->ready[entry->record.severity], incident);
    }
    g_queue_push_tail(&incident->entries, entry);
}

event_time schedule_next_retry(const struct schedule *schedule) {
    const GList *first = schedule->deferred.head;
    return first ? ((const struct incident *)first->data)->retry_at : TIME_MAX;
}

struct outbox_entry *schedule_take(struct schedule *schedule, event_time now, bool is_down) {
    while (!is_down && schedule_next_retry(schedule) <= now) {
        struct incident *due = g_queue_pop_head(&schedule->deferred);
        g_queue_push_head(queue_for(schedule, due), due);
    }
    const struct incident *incident = NULL;
    for (size_t i = SINK_SEVERITIES; !incident && i--;) incident = g_queue_pop_head(&schedule->ready[i]);
    if (!incident && is_down) incident = g_queue_pop_head(&schedule->deferred);
    return incident ? first_of(incident) : NULL;
}

void schedule_finish(struct schedule *schedule, const struct outbox_entry *entry) {
    struct incident *incident = incident_of(schedule, entry);
    g_queue_pop_head(&incident->entries);
    if (!incident->entries.length) {
        g_hash_table_remove(schedule->incidents, incident);
        return;
    }
    incident->key = first_of(incident)->record.key;
    incident->back_off = 0;
    g_queue_push_tail(queue_for(schedule, incident), incident);
}

void schedule_repeat(struct schedule *schedule, const struct outbox_entry *entry) {
    struct incident *incident = incident_of(schedule, entry);
    g_queue_push_head(queue_for(schedule, incident), incident);
}

static int by_retry(const void *left, const void *right, void *context) {
    (void)context;
    event_time a = ((const struct incident *)left)->retry_at, b = ((const struct incident *)right)->retry_at;
    return (a > b) - (a < b);
}

void schedule_defer(struct schedule *schedule, const struct outbox_entry *entry, event_time now) {
    struct incident *incident = incident_of(schedule, entry);
    incident->retry_at = now + delivery_back_off(&incident->back_off, 0);
    g_queue_insert_sorted(&schedule->deferred, incident, by_retry, NULL);
}
