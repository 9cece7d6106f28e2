/* The sinks `topic` and `status`, which produce to Kafka, and `stdout`, which can stand in for a topic. */
#include "cep/yaml/kafka.h"
#include "cep/sinks/kinds.h"
#include "connectors/kafka/sink/sink.h"

static struct kafka_sink_settings *read_settings(struct job_spec *spec, struct setting sink,
                                                 const char *topic_key) {
    struct kafka_sink_settings *kafka = arena_alloc(spec->arena, sizeof *kafka);
    kafka->properties = read_properties(setting_get(sink, "kafka"), spec->kafka);
    kafka->topic = read_topic(setting_get(sink, topic_key), &kafka->properties);
    return kafka;
}

static void read_topic_sink(struct job_spec *spec, struct setting setting, struct sink_spec *sink) {
    sink->settings = read_settings(spec, setting, "topic");
    struct setting delivery = setting_get(setting, "delivery");
    bool exactly_once = setting_choice(delivery, WORDS("at-least-once", "exactly-once"), 0);
    if (exactly_once && (!setting_get(setting, "topic").node || !spec->checkpoint_interval))
        setting_fail(delivery, "exactly-once delivery needs a topic, and checkpoints");
    sink->destination = exactly_once ? &kafka_transaction_destination : &kafka_destination;
}

/* Standard output allows the other keys of a topic's sink, which are checked and have no effect. */
static void read_stdout_sink(struct job_spec *spec, struct setting setting, struct sink_spec *sink) {
    read_topic_sink(spec, setting, sink);
    sink->destination = NULL;
}

static void read_status_sink(struct job_spec *spec, struct setting setting, struct sink_spec *sink) {
    struct kafka_sink_settings *kafka = read_settings(spec, setting, "status");
    kafka->tombstones = setting_bool(setting_get(setting, "tombstones"), false);
    sink->destination = &kafka_status_destination;
    sink->settings = kafka;
}

const struct sink_kind topic_sink_kind = {{"topic", "kafka", "delivery"}, .read = read_topic_sink};
const struct sink_kind status_sink_kind = {{"status", "kafka", "tombstones"}, .read = read_status_sink};
const struct sink_kind stdout_sink_kind = {
    {"stdout", "kafka", "delivery"}, read_stdout_sink, .is_flag = true};
