/* `sources`: the streams, and how their events are read. */
#include <errno.h>
#include <unistd.h>

#include "base/time/clock.h"
#include "cep/config/sections.h"
#include "connectors/http/client.h"

static void read_format(struct job_spec *spec, struct setting source, struct stream *stream) {
    struct setting format = setting_get(source, "format"), parse = setting_get(source, "parse");
    const char *names[FORMATS_MAX] = {0};
    for (size_t i = 0; named_formats[i]; i++) names[i] = named_formats[i]->names[0];
    int choice = setting_choice(format, names, -1);
    stream->format = choice < 0 ? NULL : named_formats[choice];
    if (stream->format == &csv_format &&
        (setting_get(source, "topic").node || setting_get(source, "topic_pattern").node)) {
        setting_fail(format,
                     "a topic has no header row, so it cannot be CSV\nuse `parse` with a regex whose named "
                     "groups are the columns");
    }
    const char *pattern = setting_string(parse);
    struct error err;
    size_t offset = 0;
    if (pattern &&
        !(stream->parse = regex_compile(spec->arena, text_of(pattern), text_of(""), &offset, &err)))
        setting_fail(parse, "%s", err.message);
    if (pattern && stream->format && stream->format != &text_format)
        setting_fail(setting_key(parse), "`parse` applies only to text\nremove it, or write `format: text`");
    if (!parse.node && stream->format == &text_format)
        setting_fail(format,
                     "text needs `parse`, to find its time\nadd parse: '^(?<time>\\S+) (?<message>.*)'");
}

static void read_time(struct job_spec *spec, struct setting source, struct stream *stream) {
    struct setting format = setting_get(source, "time_format"), zone = setting_get(source, "timezone"),
                   idle = setting_get(source, "idle");
    const char *format_text = setting_string(format), *zone_name = setting_string(zone);
    struct error err;
    stream->time_field = setting_string(setting_get(source, "time"));
    stream->tiebreak = setting_string(setting_get(source, "tiebreak"));
    if (format_text && !time_style_set_format(&stream->time_style, format_text, &err))
        setting_fail(format, "%s", err.message);
    if (zone_name && !time_style_set_zone(&stream->time_style, spec->arena, zone_name, &err))
        setting_fail(zone, "%s", err.message);
    stream->policy.lateness =
        setting_duration(setting_get(source, "lateness"), NULL, stream->policy.lateness);
    stream->policy.idle = setting_duration(idle, "never", stream->policy.idle);
    if (!stream->policy.idle)
        setting_fail(
            idle,
            "`idle` must exceed the producers' delay\nwrite `idle: 5s`, or `idle: never` to switch it off");
    stream->policy.patience =
        setting_duration(setting_get(source, "patience"), "forever", stream->policy.patience);
    stream->policy.reject_late = setting_choice(setting_get(source, "late"), WORDS("adjust", "reject"), 0);
}

static void read_registry(struct job_spec *spec, struct setting registry, struct stream *stream) {
    struct http_client_settings *settings = arena_alloc(spec->arena, sizeof *settings);
    struct setting url = setting_is_scalar(registry) ? registry : setting_get(registry, "url");
    if (!setting_is_scalar(registry)) {
        struct setting ca = setting_get(registry, "ca"), keys = setting_get(registry, "keys");
        setting_allow(registry, WORDS("url", "user", "password", "ca", "keys"));
        settings->user = setting_string(setting_get(registry, "user"));
        settings->password = setting_string(setting_get(registry, "password"));
        if (settings->password && !setting_get(registry, "user").node)
            setting_fail(setting_key(registry), "the registry's `password` needs a `user`");
        settings->ca = setting_path(ca);
        if (settings->ca && access(settings->ca, R_OK))
            setting_fail(ca, "this file cannot be read: %s", strerror(errno));
        stream->has_framed_keys = setting_bool(keys, false);
        if (stream->has_framed_keys && !stream->metadata)
            setting_fail(setting_key(keys),
                         "rules see the key only through `metadata`\nadd `metadata: kafka` to the source");
    }
    settings->url = setting_string(url);
    if (!url.node || (settings->url && !http_url_is_base(settings->url)))
        setting_fail(setting_key(registry),
                     "the registry needs one http or https URL, with no query\nwrite registry: {url: "
                     "\"https://HOST:8081\"}");
    if (stream_format(stream) != &json_format)
        setting_fail(
            setting_key(registry),
            "a registry's records are Avro or JSON, as their schemas say\nremove `format` and `parse`");
    stream->registry = settings;
}

/* What only a Kafka record has. */
static void read_wrapping(struct job_spec *spec, struct setting source, struct stream *stream) {
    struct setting metadata = setting_get(source, "metadata"), registry = setting_get(source, "registry");
    stream->metadata = setting_string(metadata);
    if (stream->metadata && (!g_regex_match_simple("^[A-Za-z_]\\w*$", stream->metadata, G_REGEX_RAW, 0) ||
                             !strcmp(stream->metadata, "true") || !strcmp(stream->metadata, "false")))
        setting_fail(metadata,
                     "this is to be the name of a field, of letters, digits and `_`\nwrite `metadata: "
                     "kafka`, and read kafka.key in a rule");
    if (registry.node) read_registry(spec, registry, stream);
    struct setting given = metadata.node ? metadata : registry;
    if (given.node && setting_get(source, "file").node)
        setting_fail(setting_key(given), "`%s` applies only to topics\nremove it", given.name);
}

const struct input_topic *find_topic(const struct job_spec *spec, const char *name) {
    return input_for(spec->topics, spec->topic_count, name);
}

static void check_written(const struct job_spec *spec, struct setting topic) {
    const char *name = spec->topic_count && !topic.yaml->diagnostics->errors ? setting_string(topic) : NULL;
    const struct input_topic *input = name ? find_topic(spec, name) : NULL;
    if (input && input->pattern)
        setting_fail(topic,
                     "the `topic_pattern` of the source `%s` matches this topic, so weir would read what it "
                     "writes\nnarrow the pattern, or rename the topic",
                     input->stream->name);
}

void check_patterns(const struct job_spec *spec, struct setting root) {
    struct setting sink;
    for (void *cursor = NULL;
         !root.yaml->diagnostics->errors && setting_next_pair(setting_get(root, "sinks"), &cursor, &sink);) {
        struct setting own = setting_get(sink, "kafka");
        if (setting_get(own, "bootstrap.servers").node) continue;
        check_written(spec, setting_get(sink, "topic"));
        check_written(spec, setting_get(sink, "status"));
    }
    check_written(spec, setting_get(setting_get(root, "control"), "replies"));
}

/* False if some source has the same name or pattern. */
static bool add_topic(struct job_spec *spec, struct setting item, const struct stream *stream,
                      const char *name, event_time start) {
    const struct input_topic *other = find_topic(spec, name);
    if (other && strcmp(other->name, name) == 0)
        return setting_fail(item,
                            "the source `%s` already reads this topic\nlet the rules share that source, each "
                            "with its own `filter`",
                            other->stream->name);
    spec_add_topic(spec, stream, name, start);
    return true;
}

/* It has to match a whole name. It is compiled alone first, so that a mistake is reported as it was written.
 */
static void read_pattern(struct job_spec *spec, struct setting item, const struct stream *stream,
                         event_time start) {
    const char *text = setting_string(item);
    if (!text) return;
    struct error err;
    size_t offset = 0;
    const struct regex *pattern = regex_compile(spec->arena, text_of(text), text_of(""), &offset, &err);
    if (pattern)
        pattern = regex_compile(spec->arena, text_of(arena_printf(spec->arena, "^(?:%s)$", text)),
                                text_of(""), &offset, &err);
    if (!pattern) {
        setting_fail(item, "%s\nthis is a regex, such as 'logs\\..*'", err.message);
    } else if (add_topic(spec, item, stream, arena_printf(spec->arena, "/%s/", text), start)) {
        spec->topics[spec->topic_count - 1].pattern = pattern;
        require_brokers(item, &spec->kafka);
    }
}

static event_time read_start(struct setting start, bool is_of_files) {
    const char *text = setting_string(start);
    event_time time = TIME_MAX, ago = 0;
    if (!text || strcmp(text, "latest") == 0) return TIME_MAX;
    if (strcmp(text, "earliest") == 0) return TIME_MIN;
    if (*text == '-' && duration_parse(text_of(text + 1), &ago)) {
        time = clock_wall(clock_system()) - ago;
    } else if (*text == '-' || !timestamp_read(value_of_text(VALUE_STRING, text_of(text)), &time)) {
        setting_fail(start, "this is no place to start\nwrite latest or earliest, a time such as "
                            "2026-01-05T10:00:00Z, or -24h for so long ago");
    }
    if (time != TIME_MAX && time > clock_wall(clock_system()))
        setting_fail(start, "this time has yet to come\ncheck its zone, or write latest");
    if (is_of_files && time != TIME_MAX)
        setting_fail(start, "only a topic can start at a time, and a file is read whole\nremove `start`");
    return time > 0 ? time : TIME_MIN;
}

void read_source(struct job_spec *spec, struct setting source) {
    setting_allow(source, WORDS("topic", "topic_pattern", "file", "start", "format", "parse", "registry",
                                "metadata", "time", "time_format", "timezone", "tiebreak", "lateness", "idle",
                                "patience", "late"));
    struct stream *stream = spec_stream(spec, source.name);
    read_format(spec, source, stream);
    read_wrapping(spec, source, stream);
    read_time(spec, source, stream);
    struct setting topics = setting_get(source, "topic"), patterns = setting_get(source, "topic_pattern"),
                   files = setting_get(source, "file"), item;
    if (!(topics.node || patterns.node) == !files.node)
        setting_fail(setting_key(source), "a source needs either `topic` or `file`\nwrite %s: {topic: NAME}",
                     source.name);
    event_time start = read_start(setting_get(source, "start"), files.node);
    for (void *cursor = NULL; setting_next_item(topics, &cursor, &item);) {
        const char *name = read_topic(item, &spec->kafka);
        if (name) add_topic(spec, item, stream, name, start);
    }
    for (void *cursor = NULL; setting_next_item(patterns, &cursor, &item);)
        read_pattern(spec, item, stream, start);
    for (void *cursor = NULL; setting_next_item(files, &cursor, &item);) {
        const char *path = setting_path(item);
        if (path) spec_add_file(spec, stream, path);
    }
}
