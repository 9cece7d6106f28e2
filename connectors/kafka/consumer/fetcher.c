#include "connectors/kafka/consumer/fetcher.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/memory/alloc.h"
#include "connectors/kafka/consumer/wakeup.h"

/* A broker holds a fetch for 50 ms if it has nothing to give. The rest is for a distant one. */
static const event_time FETCH_GAP_MAX = 150 * MILLISECOND;
static const char FETCH_BYTES[] = "8388608";
static const struct property QUEUE_BACKOFF = {"fetch.queue.backoff.ms", "5"};

struct fetched_topic {
    const char *name;
    rd_kafka_topic_t *handle;
};

struct connection {
    struct kafka_client client; /* First, since callbacks are given the client. */
    struct kafka_fetcher *fetcher;
    rd_kafka_queue_t *queue;
    struct waker waker;
};

struct kafka_fetcher {
    const struct properties *properties;
    const struct log *log;
    int wake_fd;
    bool needs_wakeups; /* Its librdkafka is older than 2.2, which brought QUEUE_BACKOFF. */
    struct connection *connection;
    struct fetched_topic *topics;
    size_t topic_count, capacity, last_topic;
    _Atomic uint64_t interruptions;
    _Atomic event_time fetched_at;
};

/* librdkafka asks for metadata after an error, for versions on a new connection, and for nothing while its
 * queue is full or the process is suspended. */
static void on_request(struct kafka_client *client, enum kafka_api api) {
    struct kafka_fetcher *fetcher = ((struct connection *)client)->fetcher;
    event_time now = clock_steady(clock_system());
    if (api == KAFKA_API_METADATA || api == KAFKA_API_VERSIONS ||
        (api == KAFKA_API_FETCH && now - atomic_exchange(&fetcher->fetched_at, now) > FETCH_GAP_MAX))
        fetcher->interruptions++;
}

static struct connection *connection_open(struct kafka_fetcher *fetcher, struct error *err) {
    /* A fetch must arrive within the socket's timeout, on a slow link too. librdkafka refuses a limit below
     * `message.max.bytes`. */
    const char *message_bytes = properties_find(fetcher->properties, "message.max.bytes");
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
                                        fetcher->needs_wakeups ? (struct property){0} : QUEUE_BACKOFF,
                                        {NULL, NULL}};
    static const struct property required[] = {
        {"enable.partition.eof", "true"}, {"auto.offset.reset", "error"}, {NULL, NULL}};
    struct connection *connection = alloc_bytes(sizeof *connection);
    *connection = (struct connection){.fetcher = fetcher};
    struct kafka_role role = {.type = RD_KAFKA_CONSUMER,
                              .defaults = defaults,
                              .chosen = fetcher->properties,
                              .required = required,
                              .requested = on_request};
    if (!kafka_client_open(&connection->client, &role, fetcher->log, err)) {
        free(connection);
        return NULL;
    }
    connection->queue = rd_kafka_queue_new(connection->client.handle);
    rd_kafka_queue_io_event_enable(connection->queue, fetcher->wake_fd, &(eventfd_t){1}, sizeof(eventfd_t));
    return connection;
}

static void disconnect(struct kafka_fetcher *fetcher) {
    struct connection *connection = fetcher->connection;
    if (!connection) return;
    for (struct fetched_topic *topic = fetcher->topics; topic < fetcher->topics + fetcher->topic_count;
         topic++) {
        if (topic->handle) rd_kafka_topic_destroy(topic->handle);
        topic->handle = NULL;
    }
    rd_kafka_queue_destroy(connection->queue);
    kafka_client_close(&connection->client);
    waker_fini(&connection->waker);
    free(connection);
}

struct kafka_fetcher *kafka_fetcher_open(const struct properties *properties, const struct log *log,
                                         int wake_fd, struct error *err) {
    struct error unknown;
    struct kafka_fetcher *fetcher = alloc_bytes(sizeof *fetcher);
    *fetcher = (struct kafka_fetcher){.properties = properties,
                                      .log = log,
                                      .wake_fd = wake_fd,
                                      .needs_wakeups = !kafka_check_property(QUEUE_BACKOFF, &unknown)};
    if (kafka_fetcher_reopen(fetcher, err)) return fetcher;
    free(fetcher);
    return NULL;
}

void kafka_fetcher_close(struct kafka_fetcher *fetcher) {
    if (!fetcher) return;
    disconnect(fetcher);
    free(fetcher->topics);
    free(fetcher);
}

bool kafka_fetcher_reopen(struct kafka_fetcher *fetcher, struct error *err) {
    struct connection *connection = connection_open(fetcher, err);
    if (!connection) return false;
    disconnect(fetcher);
    fetcher->connection = connection;
    return true;
}

void kafka_fetcher_add_topic(struct kafka_fetcher *fetcher, const char *name) {
    fetcher->topics =
        alloc_reserve(fetcher->topics, &fetcher->capacity, fetcher->topic_count + 1, sizeof *fetcher->topics);
    fetcher->topics[fetcher->topic_count++] = (struct fetched_topic){name, NULL};
}

/* A topic gets its handle only now, or the client would keep asking about one that does not exist. */
bool kafka_fetcher_start(struct kafka_fetcher *fetcher, size_t topic, int32_t partition, int64_t offset) {
    struct fetched_topic *own = &fetcher->topics[topic];
    if (!own->handle) own->handle = rd_kafka_topic_new(fetcher->connection->client.handle, own->name, NULL);
    return own->handle &&
           !rd_kafka_consume_start_queue(own->handle, partition, offset, fetcher->connection->queue);
}

void kafka_fetcher_stop(struct kafka_fetcher *fetcher, size_t topic, int32_t partition) {
    rd_kafka_consume_stop(fetcher->topics[topic].handle, partition);
}

size_t kafka_fetcher_read(struct kafka_fetcher *fetcher, rd_kafka_message_t **messages, size_t most) {
    struct connection *connection = fetcher->connection;
    rd_kafka_poll(connection->client.handle, 0);
    ssize_t count = rd_kafka_consume_batch_queue(connection->queue, 0, messages, most);
    if (count <= 0) return 0;
    if (fetcher->needs_wakeups)
        waker_note_read(&connection->waker, connection->client.handle, messages, (size_t)count);
    return (size_t)count;
}

size_t kafka_fetcher_topic_of(struct kafka_fetcher *fetcher, const rd_kafka_message_t *message) {
    if (!message->rkt || message->partition < 0) return fetcher->topic_count;
    size_t index = fetcher->last_topic;
    if (index >= fetcher->topic_count || fetcher->topics[index].handle != message->rkt) index = 0;
    while (index < fetcher->topic_count && fetcher->topics[index].handle != message->rkt) index++;
    return fetcher->last_topic = index;
}

bool kafka_fetcher_find_times(struct kafka_fetcher *fetcher, rd_kafka_topic_partition_list_t *times) {
    enum { TIMEOUT_MS = 10000 };
    return !rd_kafka_offsets_for_times(fetcher->connection->client.handle, times, TIMEOUT_MS);
}

uint64_t kafka_fetcher_interruptions(const struct kafka_fetcher *fetcher) {
    return fetcher->interruptions;
}
