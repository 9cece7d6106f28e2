/* The sinks `topic` and `status`, which produce to Kafka. */
#include "cep/spec/kafka.h"
#include "connectors/kafka/sink.h"

/* The sink's own properties come after the job's, and so override them. */
static struct kafka_sink_settings *read_settings(struct setup *setup, struct setting sink,
                                                 const char *topic_key) {
    struct kafka_sink_settings *kafka = arena_alloc(setup->arena, sizeof *kafka);
    for (size_t i = 0; i < setup->kafka.count; i++)
        setup_add_property(setup, &kafka->properties, setup->kafka.items[i]);
    read_properties(setup, setting_get(sink, "kafka"), &kafka->properties);
    kafka->topic = read_topic(setting_get(sink, topic_key), &kafka->properties);
    return kafka;
}

static void read_topic_sink(struct setup *setup, struct setting setting, struct sink_setup *sink) {
    sink->settings = read_settings(setup, setting, "topic");
    struct setting delivery = setting_get(setting, "delivery");
    bool exactly_once =
        setting_choice(delivery, (const char *const[]){"at-least-once", "exactly-once", NULL}, 0);
    if (exactly_once && (!setting_get(setting, "topic").node || !setup->checkpoint_interval))
        setting_fail(delivery, delivery.span, "exactly-once delivery needs a topic, and checkpoints");
    sink->destination = exactly_once ? &kafka_transaction_destination : &kafka_destination;
}

static void read_status_sink(struct setup *setup, struct setting setting, struct sink_setup *sink) {
    struct kafka_sink_settings *kafka = read_settings(setup, setting, "status");
    kafka->tombstones =
        setting_choice(setting_get(setting, "tombstones"), (const char *const[]){"false", "true", NULL}, 0);
    sink->destination = &kafka_status_destination;
    sink->settings = kafka;
}

const struct sink_kind topic_sink_kind = {{"topic", "kafka", "delivery"}, .read = read_topic_sink};
const struct sink_kind status_sink_kind = {{"status", "kafka", "tombstones"}, .read = read_status_sink};
