/* Times alerts under a steady load: pace BROKER EVENTS_TOPIC ALERTS_TOPIC RATE < EVENTS
 *
 * Produces gen's events at RATE a second. Each is dated with the time at which it was due, so a producer
 * that falls behind adds to the latency. For each alert it prints `alert`, when its last event was
 * due, counted from the start, and how long after that the alert was read, in microseconds. For a sample of
 * the events it prints `ack`, when it was due, and how long after that the broker had acknowledged it. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/bench/programs/client.h"

#define TIME_KEY "\"ts\":"

enum { MAX_LINE = 1 << 10, NAP_US = 500, QUIET_MS = 500, FLUSH_MS = 30000, ACK_PERIOD = 97 };

static int64_t start_us;
static atomic_bool produced;

static int64_t now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

static int64_t newest_time(const rd_kafka_message_t *alert) {
    const char *at = alert->payload, *end = at + alert->len;
    int64_t newest = 0;
    while ((at = memmem(at, end - at, TIME_KEY, strlen(TIME_KEY)))) {
        at += strlen(TIME_KEY);
        int64_t time = strtoll(at, NULL, 10);
        if (time > newest) newest = time;
    }
    return newest;
}

static void *read_alerts(void *queue) {
    for (;;) {
        rd_kafka_message_t *alert = rd_kafka_consume_queue(queue, QUIET_MS);
        if (!alert && produced) return NULL;
        if (!alert) continue;
        if (alert->err) fail(rd_kafka_message_errstr(alert));
        int64_t read_us = now_us(), due_us = newest_time(alert);
        printf("alert %" PRId64 " %" PRId64 "\n", due_us - start_us, read_us - due_us);
        rd_kafka_message_destroy(alert);
    }
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *event, void *context) {
    (void)producer;
    (void)context;
    if (event->err) fail(rd_kafka_message_errstr(event));
    if (event->offset % ACK_PERIOD) return;
    int64_t due_us = newest_time(event);
    printf("ack %" PRId64 " %" PRId64 "\n", due_us - start_us, now_us() - due_us);
}

static void produce(rd_kafka_topic_t *topic, const char *line, int64_t due_us) {
    const char *time = strstr(line, TIME_KEY), *rest = time ? strchr(time, ',') : NULL;
    if (!rest) fail("an event has no time");
    char event[MAX_LINE + 32];
    int size = snprintf(event, sizeof event, "%.*s" TIME_KEY "%" PRId64 "%.*s", (int)(time - line), line,
                        due_us, (int)strcspn(rest, "\n"), rest);
    if (rd_kafka_produce(topic, 0, RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK, event, size, NULL, 0, NULL))
        fail(rd_kafka_err2str(rd_kafka_last_error()));
}

int main(int argc, char **argv) {
    long rate = argc == 5 ? atol(argv[4]) : 0;
    if (rate < 1) fail("usage: pace BROKER EVENTS_TOPIC ALERTS_TOPIC RATE < EVENTS");
    static const char *const settings[] = {"linger.ms", "2", "enable.idempotence", "true", NULL};
    rd_kafka_t *producer = client_new(RD_KAFKA_PRODUCER, argv[1], settings, on_delivery);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, argv[2], NULL);
    rd_kafka_queue_t *alerts = consumer_new(argv[1], argv[3], 1);

    start_us = now_us();
    pthread_t reader;
    if (pthread_create(&reader, NULL, read_alerts, alerts)) fail("no thread can start");
    char line[MAX_LINE];
    for (int64_t sent = 0; fgets(line, sizeof line, stdin); sent++) {
        int64_t due_us = start_us + sent * 1000000 / rate;
        for (; now_us() < due_us; usleep(NAP_US)) rd_kafka_poll(producer, 0);
        produce(topic, line, due_us);
    }
    if (rd_kafka_flush(producer, FLUSH_MS)) fail("the broker did not take every event");
    produced = 1;
    pthread_join(reader, NULL);
    return 0;
}
