#include "cep/yaml/kafka.h"

#include "connectors/kafka/client.h"
#include "connectors/kafka/oauth.h"

struct property_search {
    struct arena *arena;
    struct nearest nearest;
};

static void offer_property(void *context, const char *name) {
    struct property_search *search = context;
    nearest_offer(&search->nearest, arena_printf(search->arena, "%s", name));
}

static void report_property(struct setting pair, const struct error *err) {
    struct property_search search = {pair.yaml->arena, {.word = text_of(pair.name)}};
    kafka_visit_properties(offer_property, &search);
    if (search.nearest.best && strcmp(search.nearest.best, pair.name) == 0) {
        setting_fail(pair, "%s%s", err->message,
                     strstr(err->message, "OIDC") ? "\nuse a librdkafka that has it, or `" OAUTH_TOKEN_COMMAND
                                                    "`"
                                                  : "");
    } else if (search.nearest.best) {
        setting_fail(setting_key(pair), "librdkafka has no such property\ndid you mean `%s`?",
                     search.nearest.best);
    } else {
        setting_fail(setting_key(pair),
                     "librdkafka has no such property\n`kcat -X list` shows them all; some of the Java "
                     "client's have other names");
    }
}

/* Properties that would be overruled, or would break what weir relies on. */
static void check_reserved(struct setting pair, const char *value) {
    static const char *const reserved[][2] = {
        {"auto.offset.reset", "write `start: earliest` or `start: latest` in the source"},
        {"enable.partition.eof", "remove it"},
        {"enable.auto.commit", "remove it"},
        {"enable.auto.offset.store", "remove it"},
        {"delivery.report.only.error", "remove it"},
        {"transactional.id", "remove it"},
    };
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        if (strcmp(pair.name, reserved[i][0]) == 0)
            setting_fail(setting_key(pair), "weir manages this property itself\n%s", reserved[i][1]);
    }
    bool is_acks = strcmp(pair.name, "acks") == 0 || strcmp(pair.name, "request.required.acks") == 0;
    if (is_acks && strcmp(value, "all") != 0 && strcmp(value, "-1") != 0)
        setting_fail(setting_key(pair),
                     "with fewer acknowledgements than `all`, an alert could be lost\nremove it");
}

static void add_property(struct arena *arena, struct properties *properties, struct property property) {
    properties->items = arena_extend(arena, properties->items, properties->count, sizeof property);
    properties->items[properties->count++] = property;
}

struct properties read_properties(struct setting kafka, struct properties inherited) {
    struct properties properties = {0};
    for (size_t i = 0; i < inherited.count; i++)
        add_property(kafka.yaml->arena, &properties, inherited.items[i]);
    struct setting pair;
    struct error err;
    for (void *cursor = NULL; setting_next_pair(kafka, &cursor, &pair);) {
        struct property property = {pair.name, setting_string(pair)};
        if (!pair.node)
            setting_fail(setting_key(pair),
                         "this property has no value\nwrite `name: value`, with a space after the colon");
        if (!property.value) continue;
        if (!kafka_check_property(property, &err)) report_property(pair, &err);
        check_reserved(pair, property.value);
        add_property(kafka.yaml->arena, &properties, property);
    }
    if (kafka.node && !kafka.yaml->diagnostics->errors && !oauth_check(&properties, &err))
        setting_fail(setting_key(kafka), "%s", err.message);
    return properties;
}

void require_brokers(struct setting topic, const struct properties *properties) {
    if (!properties_find(properties, "bootstrap.servers") && !topic.yaml->diagnostics->errors)
        setting_fail(topic,
                     "no broker is given for this topic\nadd kafka: {bootstrap.servers: \"HOST:9092\"}");
}

const char *read_topic(struct setting topic, const struct properties *properties) {
    enum { TOPIC_NAME_MAX = 249 };
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const char *name = setting_string(topic);
    if (name && (!*name || name[strspn(name, allowed)] || strlen(name) > TOPIC_NAME_MAX)) {
        setting_fail(
            topic, "this cannot be a topic's name\nKafka allows up to 249 letters, digits, `.`, `_` and `-`");
    } else if (name) {
        require_brokers(topic, properties);
    }
    return name;
}
