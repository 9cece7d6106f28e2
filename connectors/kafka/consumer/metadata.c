#include "connectors/kafka/consumer/metadata.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/containers/hash.h"
#include "base/memory/arena.h"

enum { INTERVAL_MS = 200, TIMEOUT_MS = 1000 };
static const event_time METADATA_INTERVAL = SECOND, BREAK = 1500 * MILLISECOND;

struct watched_topic {
    rd_kafka_topic_t *handle;    /* NULL if the cluster's list tells of it. */
    struct topic_snapshot known; /* With no ends. */
    event_time asked_at;
};

struct metadata_poller {
    struct metadata_settings settings;
    /* Its own, since a broker answers a connection's requests only after its fetch. */
    struct kafka_client client;
    int wake_fd;
    pthread_t thread;
    GAsyncQueue *stop; /* Waiting on it is the thread's sleep. */
    _Atomic(struct snapshot *) offered;
    struct snapshot *taken;

    /* The thread's own. */
    struct arena *arena;
    struct watched_topic *topics;
    size_t topic_count;
    event_time answered_at, listed_at;
    bool is_answered; /* The last question was. */
    bool broken;      /* Since the last snapshot. */
};

uint32_t partition_reader(const char *topic, int32_t partition, uint32_t reader_count) {
    return (uint32_t)(((hash_bytes(topic, strlen(topic)) >> 32) + (uint64_t)partition) % reader_count);
}

static void snapshot_free(struct snapshot *snapshot) {
    if (snapshot) arena_free(snapshot->arena);
}

/* Returns `answered`. A long silence is a break too, as when this process was suspended. */
static bool note_answer(struct metadata_poller *poller, bool answered) {
    event_time now = clock_steady(poller->settings.clock);
    poller->broken |= !answered || now - poller->answered_at >= BREAK;
    poller->answered_at = now;
    poller->is_answered = answered;
    return answered;
}

static struct watched_topic *watch(struct metadata_poller *poller, const char *name) {
    poller->topics = arena_extend(poller->arena, poller->topics, poller->topic_count, sizeof *poller->topics);
    poller->topics[poller->topic_count].known.name = arena_printf(poller->arena, "%s", name);
    return &poller->topics[poller->topic_count++];
}

static void learn(struct watched_topic *topic, const rd_kafka_metadata_topic_t *metadata) {
    topic->known.error = metadata->err;
    topic->known.partition_count = metadata->err ? 0 : metadata->partition_cnt;
}

static bool ask_for_list(struct metadata_poller *poller) {
    const struct metadata_settings *settings = &poller->settings;
    event_time now = clock_steady(settings->clock);
    if (!settings->is_wanted || (!poller->broken && now - poller->listed_at < METADATA_INTERVAL)) return true;
    const struct rd_kafka_metadata *metadata = NULL;
    if (!note_answer(poller, !rd_kafka_metadata(poller->client.handle, 1, NULL, &metadata, TIMEOUT_MS)))
        return false;
    poller->listed_at = now;
    GHashTable *indexes = g_hash_table_new(g_str_hash, g_str_equal); /* From 1. */
    for (size_t i = 0; i < poller->topic_count; i++) {
        if (poller->topics[i].handle) continue;
        learn(&poller->topics[i],
              &(rd_kafka_metadata_topic_t){.err = RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART});
        g_hash_table_insert(indexes, (char *)poller->topics[i].known.name, GSIZE_TO_POINTER(i + 1));
    }
    for (int i = 0; i < metadata->topic_cnt; i++) {
        const rd_kafka_metadata_topic_t *listed = &metadata->topics[i];
        size_t index = GPOINTER_TO_SIZE(g_hash_table_lookup(indexes, listed->topic));
        if (index || settings->is_wanted(settings->context, listed->topic))
            learn(index ? &poller->topics[index - 1] : watch(poller, listed->topic), listed);
    }
    g_hash_table_unref(indexes);
    rd_kafka_metadata_destroy(metadata);
    return true;
}

/* A topic with no partitions is asked about every time, since only that shows that it is still empty. */
static bool ask_for_partitions(struct metadata_poller *poller, struct watched_topic *topic) {
    event_time now = clock_steady(poller->settings.clock);
    if (topic->known.partition_count && !poller->broken && now - topic->asked_at < METADATA_INTERVAL)
        return true;
    const struct rd_kafka_metadata *metadata = NULL;
    if (!note_answer(poller,
                     !rd_kafka_metadata(poller->client.handle, 0, topic->handle, &metadata, TIMEOUT_MS)))
        return false;
    topic->asked_at = now;
    if (metadata->topic_cnt == 1) learn(topic, &metadata->topics[0]);
    rd_kafka_metadata_destroy(metadata);
    return true;
}

static void ask_for_ends(struct metadata_poller *poller, struct snapshot *snapshot) {
    const struct metadata_settings *settings = &poller->settings;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(16);
    GPtrArray *ends = g_ptr_array_new();
    for (size_t i = 0; i < poller->topic_count; i++) {
        struct topic_snapshot *topic = &snapshot->topics[i];
        *topic = poller->topics[i].known;
        topic->ends = arena_alloc(snapshot->arena, (size_t)topic->partition_count * sizeof *topic->ends);
        for (int32_t id = 0; id < topic->partition_count; id++) {
            topic->ends[id] = -1;
            if (partition_reader(topic->name, id, settings->reader_count) != settings->reader) continue;
            rd_kafka_topic_partition_list_add(list, topic->name, id)->offset = RD_KAFKA_OFFSET_END;
            g_ptr_array_add(ends, &topic->ends[id]);
        }
    }
    bool answered = list->cnt &&
                    note_answer(poller, !rd_kafka_offsets_for_times(poller->client.handle, list, TIMEOUT_MS));
    for (int i = 0; answered && i < list->cnt; i++) {
        if (!list->elems[i].err && list->elems[i].offset >= 0)
            *(int64_t *)g_ptr_array_index(ends, i) = list->elems[i].offset;
    }
    g_ptr_array_unref(ends);
    rd_kafka_topic_partition_list_destroy(list);
}

/* NULL if the cluster does not answer. */
static struct snapshot *look(struct metadata_poller *poller) {
    const struct metadata_settings *settings = &poller->settings;
    event_time started = clock_wall(settings->clock);
    rd_kafka_poll(poller->client.handle, 0);
    for (size_t i = 0; i < poller->topic_count; i++) {
        if (poller->topics[i].handle && !ask_for_partitions(poller, &poller->topics[i])) return NULL;
    }
    if (!ask_for_list(poller)) return NULL;
    struct arena *arena = arena_new();
    struct snapshot *snapshot = arena_alloc(arena, sizeof *snapshot);
    *snapshot =
        (struct snapshot){.arena = arena,
                          .topics = arena_alloc(arena, poller->topic_count * sizeof *snapshot->topics),
                          .topic_count = poller->topic_count};
    ask_for_ends(poller, snapshot);
    note_answer(poller, poller->is_answered);
    snapshot->continuous = !poller->broken;
    snapshot->time = poller->broken ? clock_wall(settings->clock) : started;
    poller->broken = false;
    return snapshot;
}

static void *run(void *argument) {
    struct metadata_poller *poller = argument;
    pthread_setname_np(pthread_self(), "kafka metadata");
    do {
        struct snapshot *snapshot = look(poller);
        for (struct meter *const *up = poller->settings.up; up && *up; up++)
            meter_set(*up, snapshot && poller->is_answered);
        if (!snapshot) continue;
        struct snapshot *unseen = atomic_exchange(&poller->offered, NULL);
        if (unseen) snapshot->continuous &= unseen->continuous;
        snapshot_free(unseen);
        poller->offered = snapshot;
        eventfd_write(poller->wake_fd, 1);
    } while (!g_async_queue_timeout_pop(poller->stop, (guint64)INTERVAL_MS * 1000));
    return NULL;
}

static void metadata_poller_free(struct metadata_poller *poller) {
    for (size_t i = 0; i < poller->topic_count; i++) {
        if (poller->topics[i].handle) rd_kafka_topic_destroy(poller->topics[i].handle);
    }
    kafka_client_close(&poller->client);
    snapshot_free(poller->offered);
    snapshot_free(poller->taken);
    g_async_queue_unref(poller->stop);
    arena_free(poller->arena);
    free(poller);
}

struct metadata_poller *metadata_poller_start(const struct metadata_settings *settings,
                                              const char *const *topics, size_t topic_count, int wake_fd,
                                              struct error *err) {
    struct metadata_poller *poller = alloc_bytes(sizeof *poller);
    *poller = (struct metadata_poller){.settings = *settings,
                                       .wake_fd = wake_fd,
                                       .stop = g_async_queue_new(),
                                       .arena = arena_new(),
                                       .broken = true};
    bool ok = kafka_client_open(
        &poller->client, &(struct kafka_role){.type = RD_KAFKA_CONSUMER, .chosen = settings->properties},
        settings->log, err);
    for (size_t i = 0; ok && i < topic_count; i++) {
        struct watched_topic *topic = watch(poller, topics[i]);
        if (settings->is_wanted && settings->is_wanted(settings->context, topics[i])) continue;
        topic->handle = rd_kafka_topic_new(poller->client.handle, topics[i], NULL);
        ok = topic->handle ||
             error_set(err, "topic %s: %s", topics[i], rd_kafka_err2str(rd_kafka_last_error()));
    }
    int failure = ok ? pthread_create(&poller->thread, NULL, run, poller) : 0;
    if (failure) ok = error_set(err, "starting a thread: %s", strerror(failure));
    if (!ok) metadata_poller_free(poller);
    return ok ? poller : NULL;
}

void metadata_poller_stop(struct metadata_poller *poller) {
    if (!poller) return;
    g_async_queue_push(poller->stop, poller);
    pthread_join(poller->thread, NULL);
    metadata_poller_free(poller);
}

const struct snapshot *metadata_poller_take(struct metadata_poller *poller) {
    struct snapshot *snapshot = poller->offered ? atomic_exchange(&poller->offered, NULL) : NULL;
    if (!snapshot) return NULL;
    snapshot_free(poller->taken);
    poller->taken = snapshot;
    return snapshot;
}
