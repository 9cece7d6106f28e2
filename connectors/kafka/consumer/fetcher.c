#include "connectors/kafka/consumer/fetcher.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/memory/alloc.h"

/* A broker holds a fetch for 50 ms if it has nothing to give. The rest is for a distant one. */
static const event_time FETCH_GAP_MAX = 150 * MILLISECOND;
static const char FETCH_BYTES[] = "8388608";
static const struct property QUEUE_BACKOFF = {"fetch.queue.backoff.ms", "5"};

/* Before librdkafka 2.2, which brought QUEUE_BACKOFF, the thread for a broker sleeps for a second when the
 * queue is full, however soon there is room again. Any request to that broker wakes it. So whenever so much
 * has been read, which is well below what fills the queue, each broker is asked for an offset. */
enum { WAKE_AFTER_MESSAGES = 8192, WAKE_AFTER_BYTES = 8 << 20 };

/* A broker, and the last partition that came from it. */
struct leader {
    int32_t broker, partition;
    const rd_kafka_topic_t *topic;
};

struct kafka_fetcher {
    struct kafka_client client; /* First, since callbacks are given the client. */
    rd_kafka_queue_t *queue;
    _Atomic uint64_t *interruptions;
    _Atomic event_time fetched_at;

    bool needs_wakeups;
    struct leader *leaders;
    size_t count, capacity;
    size_t messages, bytes; /* Read since the last wake-up. */
};

/* librdkafka asks for metadata after an error, for versions on a new connection, and for nothing while its
 * queue is full or the process is suspended. */
static void on_request(struct kafka_client *client, enum kafka_api api) {
    struct kafka_fetcher *fetcher = (struct kafka_fetcher *)client;
    event_time now = clock_steady(clock_system());
    if (api == KAFKA_API_METADATA || api == KAFKA_API_VERSIONS ||
        (api == KAFKA_API_FETCH && now - atomic_exchange(&fetcher->fetched_at, now) > FETCH_GAP_MAX))
        ++*fetcher->interruptions;
}

struct kafka_fetcher *kafka_fetcher_open(const struct properties *properties, const struct log *log,
                                         int wake_fd, _Atomic uint64_t *interruptions, struct error *err) {
    bool needs_wakeups = !kafka_check_property(QUEUE_BACKOFF, &(struct error){0});
    /* A fetch must arrive within the socket's timeout, on a slow link too. librdkafka refuses a limit below
     * `message.max.bytes`. */
    const char *message_bytes = properties_find(properties, "message.max.bytes");
    bool has_large_messages =
        message_bytes && strtoll(message_bytes, NULL, 0) > strtoll(FETCH_BYTES, NULL, 10);
    /* What is read soon after it was fetched is still in the cache, so the queue is short. After an error,
     * the request for metadata goes out before the next fetch. */
    const struct property defaults[] = {{"fetch.wait.max.ms", "50"},
                                        {"queued.min.messages", "30000"},
                                        {"queued.max.messages.kbytes", "65536"},
                                        {"fetch.max.bytes", has_large_messages ? message_bytes : FETCH_BYTES},
                                        {"fetch.error.backoff.ms", "100"},
                                        {"topic.metadata.refresh.fast.interval.ms", "50"},
                                        needs_wakeups ? (struct property){0} : QUEUE_BACKOFF,
                                        {NULL, NULL}};
    static const struct property required[] = {
        {"enable.partition.eof", "true"}, {"auto.offset.reset", "error"}, {NULL, NULL}};
    struct kafka_fetcher *fetcher = alloc_bytes(sizeof *fetcher);
    *fetcher = (struct kafka_fetcher){.interruptions = interruptions, .needs_wakeups = needs_wakeups};
    struct kafka_role role = {.type = RD_KAFKA_CONSUMER,
                              .defaults = defaults,
                              .chosen = properties,
                              .required = required,
                              .requested = on_request};
    if (!kafka_client_open(&fetcher->client, &role, log, err)) {
        free(fetcher);
        return NULL;
    }
    fetcher->queue = rd_kafka_queue_new(fetcher->client.handle);
    rd_kafka_queue_io_event_enable(fetcher->queue, wake_fd, &(eventfd_t){1}, sizeof(eventfd_t));
    return fetcher;
}

void kafka_fetcher_close(struct kafka_fetcher *fetcher) {
    if (!fetcher) return;
    rd_kafka_queue_destroy(fetcher->queue);
    kafka_client_close(&fetcher->client);
    free(fetcher->leaders);
    free(fetcher);
}

rd_kafka_t *kafka_fetcher_handle(const struct kafka_fetcher *fetcher) {
    return fetcher->client.handle;
}

bool kafka_fetcher_start(struct kafka_fetcher *fetcher, rd_kafka_topic_t *topic, int32_t partition,
                         int64_t offset) {
    return !rd_kafka_consume_start_queue(topic, partition, offset, fetcher->queue);
}

static void note_leader(struct kafka_fetcher *fetcher, const rd_kafka_message_t *message) {
    int32_t broker = rd_kafka_message_broker_id(message);
    size_t index = 0;
    while (index < fetcher->count && fetcher->leaders[index].broker != broker) index++;
    fetcher->leaders =
        alloc_reserve(fetcher->leaders, &fetcher->capacity, index + 1, sizeof *fetcher->leaders);
    fetcher->leaders[index] = (struct leader){broker, message->partition, message->rkt};
    fetcher->count += index == fetcher->count;
}

/* One request each, since a partition with no leader would keep a whole list from being sent. No one waits
 * for the answers. */
static void wake_brokers(const struct kafka_fetcher *fetcher) {
    for (const struct leader *leader = fetcher->leaders; leader < fetcher->leaders + fetcher->count;
         leader++) {
        rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(leader->topic), leader->partition)
            ->offset = RD_KAFKA_OFFSET_END;
        rd_kafka_offsets_for_times(fetcher->client.handle, list, 0);
        rd_kafka_topic_partition_list_destroy(list);
    }
}

static void note_read(struct kafka_fetcher *fetcher, rd_kafka_message_t *const *messages, size_t count) {
    fetcher->messages += count;
    const rd_kafka_message_t *last = NULL;
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_message_t *message = messages[i];
        if (message->err) continue;
        if (!last || message->partition != last->partition || message->rkt != last->rkt)
            note_leader(fetcher, message);
        fetcher->bytes += message->len;
        last = message;
    }
    if (fetcher->messages < WAKE_AFTER_MESSAGES && fetcher->bytes < WAKE_AFTER_BYTES) return;
    fetcher->messages = fetcher->bytes = 0;
    wake_brokers(fetcher);
}

size_t kafka_fetcher_read(struct kafka_fetcher *fetcher, rd_kafka_message_t **messages, size_t most) {
    rd_kafka_poll(fetcher->client.handle, 0);
    ssize_t count = rd_kafka_consume_batch_queue(fetcher->queue, 0, messages, most);
    if (count <= 0) return 0;
    if (fetcher->needs_wakeups) note_read(fetcher, messages, (size_t)count);
    return (size_t)count;
}
