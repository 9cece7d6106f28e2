#include "connectors/kafka/probe.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/containers/hash.h"
#include "base/memory/arena.h"

enum { INTERVAL_MS = 200, TIMEOUT_MS = 1000 };
static const event_time METADATA_INTERVAL = SECOND, BREAK = 1500 * MILLISECOND;

struct finding {
    struct arena *arena;
    struct sighting sighting;
};

struct probe {
    struct probe_settings settings;
    int wake_fd;
    pthread_t thread;
    GAsyncQueue *stop; /* Waiting on it is the thread's sleep. */
    _Atomic(struct finding *) offered;
    struct finding *taken;

    /* The thread's own. */
    rd_kafka_topic_t **handles;
    struct topic_sighting *known; /* With no ends. */
    event_time metadata_at, answered_at;
};

uint32_t partition_reader(const char *topic, int32_t partition, uint32_t reader_count) {
    return (uint32_t)(((hash_bytes(topic, strlen(topic)) >> 32) + (uint64_t)partition) % reader_count);
}

static void finding_free(struct finding *finding) {
    if (finding) arena_free(finding->arena);
}

static bool ask_for_partitions(struct probe *probe, size_t index) {
    const struct rd_kafka_metadata *metadata = NULL;
    if (rd_kafka_metadata(probe->settings.handle, 0, probe->handles[index], &metadata, TIMEOUT_MS))
        return false;
    struct topic_sighting *known = &probe->known[index];
    if (metadata->topic_cnt == 1) {
        known->error = metadata->topics[0].err;
        known->partition_count = known->error ? 0 : metadata->topics[0].partition_cnt;
    }
    rd_kafka_metadata_destroy(metadata);
    return true;
}

static void ask_for_ends(const struct probe *probe, const char *name, struct topic_sighting *topic) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(topic->partition_count);
    for (int32_t i = 0; i < topic->partition_count; i++) {
        topic->ends[i] = -1;
        if (partition_reader(name, i, probe->settings.reader_count) != probe->settings.reader) continue;
        rd_kafka_topic_partition_list_add(list, name, i)->offset = RD_KAFKA_OFFSET_END;
    }
    if (list->cnt && !rd_kafka_offsets_for_times(probe->settings.handle, list, TIMEOUT_MS)) {
        for (int i = 0; i < list->cnt; i++) {
            if (!list->elems[i].err && list->elems[i].offset >= 0)
                topic->ends[list->elems[i].partition] = list->elems[i].offset;
        }
    }
    rd_kafka_topic_partition_list_destroy(list);
}

static bool has_all_ends(const struct probe *probe, const char *name, const struct topic_sighting *topic) {
    for (int32_t i = 0; i < topic->partition_count; i++) {
        if (topic->ends[i] < 0 &&
            partition_reader(name, i, probe->settings.reader_count) == probe->settings.reader)
            return false;
    }
    return true;
}

/* NULL if the cluster does not answer. A topic with no partitions is asked about every time, since only that
 * shows that it is still empty. */
static struct finding *look(struct probe *probe) {
    const struct probe_settings *settings = &probe->settings;
    event_time started = clock_steady(settings->clock);
    bool refresh = started - probe->metadata_at >= METADATA_INTERVAL, complete = true;
    struct arena *arena = arena_new();
    struct finding *finding = arena_alloc(arena, sizeof *finding);
    *finding = (struct finding){arena,
                                {clock_wall(settings->clock), false,
                                 arena_alloc(arena, settings->topic_count * sizeof(struct topic_sighting))}};
    for (size_t i = 0; i < settings->topic_count; i++) {
        if ((refresh || !probe->known[i].partition_count) && !ask_for_partitions(probe, i)) {
            probe->answered_at = started - BREAK;
            finding_free(finding);
            return NULL;
        }
        struct topic_sighting *topic = &finding->sighting.topics[i];
        *topic = probe->known[i];
        topic->ends = arena_alloc(arena, (size_t)topic->partition_count * sizeof *topic->ends);
        ask_for_ends(probe, settings->topics[i], topic);
        complete &= has_all_ends(probe, settings->topics[i], topic);
    }
    if (refresh) probe->metadata_at = started;
    event_time now = clock_steady(settings->clock);
    finding->sighting.continuous = complete && now - probe->answered_at < BREAK;
    if (!finding->sighting.continuous) finding->sighting.time = clock_wall(settings->clock);
    probe->answered_at = now;
    return finding;
}

static void *run(void *argument) {
    struct probe *probe = argument;
    pthread_setname_np(pthread_self(), "kafka probe");
    do {
        struct finding *finding = look(probe);
        if (!finding) continue;
        struct finding *unseen = atomic_exchange(&probe->offered, NULL);
        if (unseen) finding->sighting.continuous &= unseen->sighting.continuous;
        finding_free(unseen);
        probe->offered = finding;
        eventfd_write(probe->wake_fd, 1);
    } while (!g_async_queue_timeout_pop(probe->stop, (guint64)INTERVAL_MS * 1000));
    return NULL;
}

static void probe_free(struct probe *probe) {
    for (size_t i = 0; i < probe->settings.topic_count && probe->handles[i]; i++)
        rd_kafka_topic_destroy(probe->handles[i]);
    finding_free(probe->offered);
    finding_free(probe->taken);
    g_async_queue_unref(probe->stop);
    free(probe->handles);
    free(probe->known);
    free(probe);
}

struct probe *probe_start(const struct probe_settings *settings, int wake_fd, struct error *err) {
    struct probe *probe = alloc_bytes(sizeof *probe);
    event_time long_ago = clock_steady(settings->clock) - BREAK;
    *probe = (struct probe){.settings = *settings,
                            .wake_fd = wake_fd,
                            .stop = g_async_queue_new(),
                            .handles = alloc_zeroed(settings->topic_count, sizeof(rd_kafka_topic_t *)),
                            .known = alloc_zeroed(settings->topic_count, sizeof *probe->known),
                            .metadata_at = long_ago,
                            .answered_at = long_ago};
    bool ok = true;
    for (size_t i = 0; ok && i < settings->topic_count; i++) {
        probe->handles[i] = rd_kafka_topic_new(settings->handle, settings->topics[i], NULL);
        ok = probe->handles[i] ||
             error_set(err, "topic %s: %s", settings->topics[i], rd_kafka_err2str(rd_kafka_last_error()));
    }
    int failure = ok ? pthread_create(&probe->thread, NULL, run, probe) : 0;
    if (failure) ok = error_set(err, "starting a thread: %s", strerror(failure));
    if (!ok) probe_free(probe);
    return ok ? probe : NULL;
}

void probe_stop(struct probe *probe) {
    if (!probe) return;
    g_async_queue_push(probe->stop, probe);
    pthread_join(probe->thread, NULL);
    probe_free(probe);
}

const struct sighting *probe_take(struct probe *probe) {
    struct finding *finding = probe->offered ? atomic_exchange(&probe->offered, NULL) : NULL;
    if (!finding) return NULL;
    finding_free(probe->taken);
    probe->taken = finding;
    return &finding->sighting;
}
