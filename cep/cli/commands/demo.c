/* weir demo: the service, with librdkafka's built-in cluster for a broker and made-up traffic for input. */
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "cep/cli/commands/inputs.h"
#include "cep/cli/commands/service.h"
#include "cep/cli/demo/traffic.h"
#include "cep/release/embedded.h"

enum { PARTITIONS = 3, SPEED = 150, TICK_MS = 20 };

struct demo {
    struct job_spec *spec;
    struct service service;
    struct kafka_client producer; /* It holds the cluster. */
    struct property brokers;
};

static void produce(void *context, const char *topic, struct text event) {
    if (strcmp(topic, TRAFFIC_CONTROL_TOPIC) == 0)
        fprintf(stderr, "\nSending to the control topic: %.*s\n", (int)event.size, event.data);
    rd_kafka_producev(context, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_VALUE((char *)event.data, event.size),
                      RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END);
}

static bool start_cluster(struct demo *demo, struct error *err) {
    static const struct property properties[] = {
        {"test.mock.num.brokers", "1"}, {"sticky.partitioning.linger.ms", "0"}, {NULL, NULL}};
    struct kafka_role role = {
        .type = RD_KAFKA_PRODUCER, .defaults = properties, .chosen = &(struct properties){0}};
    if (!kafka_client_open(&demo->producer, &role, &demo->spec->log, err)) return false;
    rd_kafka_mock_cluster_t *cluster = rd_kafka_handle_mock_cluster(demo->producer.handle);
    demo->brokers = (struct property){"bootstrap.servers", rd_kafka_mock_cluster_bootstraps(cluster)};
    for (const char *const *topic = traffic_topics; *topic; topic++)
        rd_kafka_mock_topic_create(cluster, *topic, PARTITIONS, 1);
    rd_kafka_mock_topic_create(cluster, "alerts", 1, 1);
    rd_kafka_mock_topic_create(cluster, TRAFFIC_CONTROL_TOPIC, 1, 1);
    return true;
}

static bool configure(struct demo *demo, bool json) {
    struct job_spec *spec = demo->spec;
    spec->kafka = (struct properties){&demo->brokers, 1};
    for (const char *const *topic = traffic_topics; *topic; topic++)
        spec_add_topic(spec, spec_stream(spec, *topic), *topic, TIME_MIN);
    spec_add_sink(spec, "alerts", "alerts");
    spec_add_sink(spec, "stdout", NULL);
    spec_choose_display(spec, json);
    spec->readable = !json;
    spec->log = (struct log){.file = stderr, .least = LOG_NOTICE};
    http_address_parse("", &spec->http.address);
    spec->alert_retention = HOUR;
    spec->rule_texts = example_rules;
    spec->control_topic = TRAFFIC_CONTROL_TOPIC;
    return inputs_load(&demo->service.pipeline, spec);
}

/* On the usual port if that is free, so that `weir status` finds it. */
static bool start_api(struct demo *demo, struct error *err) {
    if ((demo->service.api = api_start(&demo->service.pipeline, err))) return true;
    demo->spec->http.address.port = 0;
    return (demo->service.api = api_start(&demo->service.pipeline, err));
}

/* The story lies in the past, and is told so fast that it reaches the present as it ends. */
static void tell_story(struct demo *demo, bool stay) {
    const struct clock *clock = clock_system();
    event_time began = clock_wall(clock) / SECOND * SECOND, story = TRAFFIC_STORY_SECONDS * SECOND;
    struct traffic traffic = {
        .start = began + story / SPEED - story, .deliver = produce, .context = demo->producer.handle};
    event_time ends = stay ? TIME_MAX : began + story / SPEED + 2 * SECOND;
    bool announced = !stay;
    for (event_time now = began; now < ends && service_wait(&demo->service, TICK_MS);
         now = clock_wall(clock)) {
        event_time reached = now - began < story / SPEED ? (now - began) * SPEED : now - traffic.start;
        while (traffic.second * SECOND < reached) traffic_advance(&traffic);
        api_expect_delay(demo->service.api, now - began < 2 * story / SPEED ? story : 0);
        if (announced || reached < story) continue;
        fprintf(stderr,
                "\nThe traffic goes on in real time until Ctrl-C. To look at it:\n  %s/\n  kcat -C -b %s -t "
                "alerts\n",
                api_url(demo->service.api), demo->brokers.value);
        announced = true;
    }
    buffer_fini(&traffic.event);
}

static enum status demo_with(struct demo *demo, const struct arguments *arguments) {
    struct error err;
    if (!service_catch_signals(&demo->service, &err) || !start_cluster(demo, &err))
        return command_failed(&err);
    if (!configure(demo, argument_value(arguments, "json") != NULL)) return STATUS_FAILED;
    fprintf(stderr,
            "A Kafka broker is listening on %s. Half an hour of a shop's traffic goes through it in %d "
            "seconds,\nand weir matches the %zu rules of examples/rules/ against it.\n",
            demo->brokers.value, TRAFFIC_STORY_SECONDS / SPEED,
            rule_registry_rules(demo->service.pipeline.shared.registry)->count);
    bool stay = argument_value(arguments, "stay");
    if (!start_api(demo, &err) || !service_start(&demo->service, &err)) return command_failed(&err);
    fprintf(stderr, "The console is at %s/%s\n\n", api_url(demo->service.api),
            stay ? "" : " while it runs; `weir demo --stay` keeps it there.");
    tell_story(demo, stay);
    enum status status = service_finish(&demo->service);
    fputc('\n', stderr);
    demo->spec->log = (struct log){.file = stderr};
    pipeline_summarize(&demo->service.pipeline);
    return status;
}

static enum status demo(const struct arguments *arguments) {
    if (arguments->operands.count)
        return command_misused(arguments, "unexpected `%s`", arguments->operands.items[0]);
    struct demo demo = {.spec = command_spec(arguments, true)};
    enum status status = demo_with(&demo, arguments);
    api_stop(demo.service.api);
    if (demo.service.pipeline.shared.spec) pipeline_fini(&demo.service.pipeline);
    kafka_client_close(&demo.producer);
    return status;
}

static const struct flag flags[] = {
    {"stay", 0, NULL, "keep the broker and the traffic going until Ctrl-C"},
    {"json", 0, NULL, "print the alerts as JSON"},
    {0},
};

const struct command demo_command = {"demo", "[--stay] [--json]",
                                     "Show weir at work on a built-in broker, with nothing to set up", flags,
                                     demo};
