#include "cep/config/config.h"

#include "cep/config/yaml.h"

#include "streams/graph/graph.h"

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
        setting_fail(pair, pair.span, "%s", err->message);
    } else if (search.nearest.best) {
        setting_fail(pair, pair.name_span, "librdkafka has no such property\ndid you mean `%s`?",
                     search.nearest.best);
    } else {
        setting_fail(pair, pair.name_span,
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
            setting_fail(pair, pair.name_span, "weir manages this property itself\n%s", reserved[i][1]);
    }
    bool is_acks = strcmp(pair.name, "acks") == 0 || strcmp(pair.name, "request.required.acks") == 0;
    if (is_acks && strcmp(value, "all") != 0 && strcmp(value, "-1") != 0)
        setting_fail(pair, pair.name_span,
                     "with fewer acknowledgements than `all`, an alert could be lost\nremove it");
}

static void read_properties(struct setup *setup, struct setting kafka, struct properties *properties) {
    struct setting pair;
    for (void *cursor = NULL; setting_next_pair(kafka, &cursor, &pair);) {
        struct property property = {pair.name, setting_string(pair)};
        struct error err;
        if (!pair.node)
            setting_fail(pair, pair.name_span,
                         "this property has no value\nwrite `name: value`, with a space after the colon");
        if (!property.value) continue;
        if (!kafka_check_property(property, &err)) report_property(pair, &err);
        check_reserved(pair, property.value);
        setup_add_property(setup, properties, property);
    }
}

static bool names_brokers(const struct properties *properties) {
    for (size_t i = 0; i < properties->count; i++) {
        if (!strcmp(properties->items[i].name, "bootstrap.servers") ||
            !strcmp(properties->items[i].name, "metadata.broker.list"))
            return true;
    }
    return false;
}

static const char *read_topic(struct setting topic, const struct properties *properties) {
    enum { TOPIC_NAME_MAX = 249 };
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const char *name = setting_string(topic);
    if (name && (!*name || name[strspn(name, allowed)] || strlen(name) > TOPIC_NAME_MAX)) {
        setting_fail(
            topic, topic.span,
            "this cannot be a topic's name\nKafka allows up to 249 letters, digits, `.`, `_` and `-`");
    } else if (name && !names_brokers(properties) && !topic.yaml->diagnostics->errors) {
        setting_fail(topic, topic.span,
                     "no broker is given for this topic\nadd kafka: {bootstrap.servers: \"HOST:9092\"}");
    }
    return name;
}

static void read_format(struct setup *setup, struct setting source, struct stream *stream) {
    struct setting format = setting_get(source, "format"), parse = setting_get(source, "parse");
    stream->format =
        (enum format)(setting_choice(format, (const char *const[]){"json", "csv", "text", NULL}, -1) + 1);
    if (stream->format == FORMAT_CSV && setting_get(source, "topic").node) {
        setting_fail(format, format.span,
                     "a topic has no header row, so it cannot be CSV\nuse `parse` with a regex whose named "
                     "groups are the columns");
    }
    const char *pattern = setting_string(parse);
    struct error err;
    size_t offset = 0;
    if (pattern &&
        !(stream->parse = regex_compile(setup->arena, text_of(pattern), text_of(""), &offset, &err)))
        setting_fail(parse, parse.span, "%s", err.message);
    if (pattern && stream->format && stream->format != FORMAT_TEXT)
        setting_fail(parse, parse.name_span,
                     "`parse` applies only to text\nremove it, or write `format: text`");
    if (!parse.node && stream->format == FORMAT_TEXT)
        setting_fail(format, format.span,
                     "text needs `parse`, to find its time\nadd parse: '^(?<time>\\S+) (?<message>.*)'");
}

static void read_time(struct setup *setup, struct setting source, struct stream *stream) {
    struct setting format = setting_get(source, "time_format"), zone = setting_get(source, "timezone"),
                   idle = setting_get(source, "idle");
    const char *format_text = setting_string(format), *zone_name = setting_string(zone);
    struct error err;
    stream->time_field = setting_string(setting_get(source, "time"));
    if (format_text && !time_style_set_format(&stream->time_style, format_text, &err))
        setting_fail(format, format.span, "%s", err.message);
    if (zone_name && !time_style_set_zone(&stream->time_style, setup->arena, zone_name, &err))
        setting_fail(zone, zone.span, "%s", err.message);
    stream->policy.lateness =
        setting_duration(setting_get(source, "lateness"), NULL, stream->policy.lateness);
    stream->policy.idle = setting_duration(idle, "never", stream->policy.idle);
    if (!stream->policy.idle)
        setting_fail(
            idle, idle.span,
            "`idle` must exceed the producers' delay\nwrite `idle: 5s`, or `idle: never` to switch it off");
    stream->policy.reject_late =
        setting_choice(setting_get(source, "late"), (const char *const[]){"adjust", "reject", NULL}, 0);
}

static const struct input_topic *find_topic(const struct setup *setup, const char *name) {
    for (size_t i = 0; i < setup->topic_count; i++) {
        if (strcmp(setup->topics[i].name, name) == 0) return &setup->topics[i];
    }
    return NULL;
}

static void read_source(struct setup *setup, struct setting source) {
    setting_allow(source, (const char *const[]){"topic", "file", "start", "format", "parse", "time",
                                                "time_format", "timezone", "lateness", "idle", "late", NULL});
    struct stream *stream = setup_stream(setup, source.name);
    read_format(setup, source, stream);
    read_time(setup, source, stream);
    struct setting topics = setting_get(source, "topic"), files = setting_get(source, "file"), item;
    if (!topics.node == !files.node)
        setting_fail(source, source.name_span,
                     "a source needs either `topic` or `file`\nwrite %s: {topic: NAME}", source.name);
    bool from_earliest =
        setting_choice(setting_get(source, "start"), (const char *const[]){"latest", "earliest", NULL}, 0);
    for (void *cursor = NULL; setting_next_item(topics, &cursor, &item);) {
        const char *name = read_topic(item, &setup->kafka);
        const struct input_topic *other = name ? find_topic(setup, name) : NULL;
        if (other)
            setting_fail(item, item.span,
                         "the source `%s` already reads this topic\nlet the rules share that source, each "
                         "with its own `filter`",
                         other->stream->name);
        if (name) setup_add_topic(setup, stream, name, from_earliest);
    }
    for (void *cursor = NULL; setting_next_item(files, &cursor, &item);) {
        const char *path = setting_path(item);
        if (path) setup_add_file(setup, stream, path);
    }
}

static void read_sink(struct setup *setup, struct setting setting) {
    setting_allow(setting, (const char *const[]){"topic", "kafka", "stdout", "delivery", NULL});
    struct setting topic = setting_get(setting, "topic");
    bool to_stdout =
        setting_choice(setting_get(setting, "stdout"), (const char *const[]){"false", "true", NULL}, 0);
    if (!topic.node == !to_stdout)
        setting_fail(setting, setting.name_span,
                     "a sink needs either `topic` or `stdout: true`\nwrite %s: {topic: NAME}", setting.name);
    struct sink_setup *sink = setup_add_sink(setup, setting.name, NULL);
    read_properties(setup, setting_get(setting, "kafka"), &sink->kafka);
    sink->topic = read_topic(topic, &sink->kafka);
    struct setting delivery = setting_get(setting, "delivery");
    sink->exactly_once =
        setting_choice(delivery, (const char *const[]){"at-least-once", "exactly-once", NULL}, 0);
    if (sink->exactly_once && (to_stdout || !setup->checkpoint_interval))
        setting_fail(delivery, delivery.span, "exactly-once delivery needs a topic, and checkpoints");
    if (*setting.name == '(')
        setting_fail(setting, setting.name_span, "a sink's name cannot start with a bracket");
}

static void read_rules(struct setup *setup, struct setting rules) {
    struct setting item;
    for (void *cursor = NULL; setting_next_item(rules, &cursor, &item);)
        setup_add_rule_path(setup, setting_path(item));
    if (!rules.node && !setup->control_topic)
        setting_fail(rules, rules.span, "the config names no rules\nadd rules: [rules/]");
}

static void read_control(struct setup *setup, struct setting control) {
    setting_allow(control, (const char *const[]){"topic", "replies", "history", NULL});
    struct setting replies = setting_get(control, "replies");
    setup->control_topic = read_topic(setting_get(control, "topic"), &setup->kafka);
    setup->reply_topic = read_topic(replies, &setup->kafka);
    setup->keeps_history =
        setting_choice(setting_get(control, "history"), (const char *const[]){"false", "true", NULL}, 1) &&
        setup->state;
    if (setup->reply_topic && setup->control_topic && strcmp(setup->reply_topic, setup->control_topic) == 0) {
        setting_fail(replies, replies.span,
                     "replies would be read as updates\ngive them a topic of their own");
    }
}

static void read_table(struct setup *setup, struct setting setting) {
    setting_allow(setting, (const char *const[]){"file", "topic", NULL});
    struct setting file = setting_get(setting, "file"), topic = setting_get(setting, "topic");
    struct table_setup table = {setting.name, setting_path(file), read_topic(topic, &setup->kafka)};
    if (!file.node == !topic.node)
        setting_fail(setting, setting.name_span,
                     "a table needs either `file` or `topic`\nwrite %s: {file: %s.csv}", setting.name,
                     setting.name);
    bool taken = table.topic && setup->control_topic && strcmp(table.topic, setup->control_topic) == 0;
    for (size_t i = 0; table.topic && i < setup->table_count; i++)
        taken |= setup->tables[i].topic && strcmp(table.topic, setup->tables[i].topic) == 0;
    if (taken) setting_fail(topic, topic.span, "a table needs a topic of its own");
    setup_add_table(setup, table);
}

static void read_state(struct setup *setup, struct setting root) {
    struct setting checkpoint = setting_get(root, "checkpoint"),
                   interval = setting_get(checkpoint, "interval");
    setup->state = setting_path(setting_get(root, "state"));
    if (setting_is_scalar(checkpoint)) {
        if (!setting_choice(checkpoint, (const char *const[]){"false", "true", NULL}, 1)) return;
    } else {
        setting_allow(checkpoint, (const char *const[]){"interval", NULL});
    }
    setup->checkpoint_interval = setting_duration(interval, NULL, 10 * SECOND);
    if (!setup->checkpoint_interval)
        setting_fail(interval, interval.span,
                     "the interval must be above zero\nto do without, write `checkpoint: false`");
    if (!setup->state) setup->state = yaml_path(root.yaml, "state");
}

static void read_limits(struct limits *limits, struct setting setting) {
    setting_allow(setting, (const char *const[]){"partial_matches", "state", "undelivered", NULL});
    limits->partial_matches =
        setting_number(setting_get(setting, "partial_matches"), 1, 10000000, limits->partial_matches);
    limits->state_bytes = setting_size(setting_get(setting, "state"), limits->state_bytes);
    limits->undelivered_bytes = setting_size(setting_get(setting, "undelivered"), limits->undelivered_bytes);
}

static void read_dead_letters(struct setup *setup, struct setting setting) {
    struct setting topic = setting_get(setting, "topic");
    setting_allow(setting, (const char *const[]){"topic", "file", NULL});
    setup->dead_letter_topic = read_topic(topic, &setup->kafka);
    setup->dead_letter_file = setting_path(setting_get(setting, "file"));
    if (setup->dead_letter_topic && setup->dead_letter_file)
        setting_fail(setting, setting.name_span, "dead letters go either to a `topic` or to a `file`");
    if (setup->dead_letter_topic && find_topic(setup, setup->dead_letter_topic))
        setting_fail(topic, topic.span,
                     "a source reads this topic, and would reject its own dead letters without end");
}

static void report_unavailable(struct setting root) {
    struct setting http = setting_get(root, "http");
    if (http.node)
        diagnose_warning(root.yaml->diagnostics, &root.yaml->source, http.name_span,
                         "`http` has no effect in this version of weir");
    struct setting cluster = setting_get(root, "cluster");
    if (cluster.node)
        setting_fail(cluster, cluster.name_span,
                     "`cluster` is not available in this version of weir\nremove it, and run one node");
}

bool config_load(struct setup *setup, const char *path, struct diagnostics *diagnostics) {
    struct yaml yaml = {.arena = setup->arena, .diagnostics = diagnostics};
    struct setting root, pair;
    if (!yaml_load(&yaml, path, &root)) return false;
    setting_allow(root, (const char *const[]){"rules", "kafka", "sources", "sinks", "parallelism", "state",
                                              "checkpoint", "http", "control", "tables", "limits",
                                              "dead_letters", "cluster", NULL});
    report_unavailable(root);
    read_state(setup, root);
    setup->parallelism =
        (uint32_t)setting_number(setting_get(root, "parallelism"), 1, PARALLELISM_MAX, setup->parallelism);
    read_properties(setup, setting_get(root, "kafka"), &setup->kafka);
    struct setting sources = setting_get(root, "sources");
    for (void *cursor = NULL; setting_next_pair(sources, &cursor, &pair);) read_source(setup, pair);
    if (!setup->stream_count && !diagnostics->errors)
        setting_fail(sources, sources.span,
                     "the config has no sources\nadd sources: {events: {topic: NAME}}");
    for (void *cursor = NULL; setting_next_pair(setting_get(root, "sinks"), &cursor, &pair);)
        read_sink(setup, pair);
    if (!setup->sink_count) setup_add_sink(setup, "stdout", NULL);
    read_limits(&setup->limits, setting_get(root, "limits"));
    read_dead_letters(setup, setting_get(root, "dead_letters"));
    read_control(setup, setting_get(root, "control"));
    for (void *cursor = NULL; setting_next_pair(setting_get(root, "tables"), &cursor, &pair);)
        read_table(setup, pair);
    read_rules(setup, setting_get(root, "rules"));
    return !diagnostics->errors;
}
