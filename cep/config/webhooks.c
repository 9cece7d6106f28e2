/* The sinks that post to a URL. No message has the URL or a header's value, which may be secrets. */
#include <jansson.h>
#include <libfyaml.h>
#include <stdlib.h>

#include "base/text/escape.h"
#include "cep/config/sections.h"
#include "cep/sinks/alertmanager/alertmanager.h"
#include "cep/sinks/webhook/webhook.h"

static bool has_controls(const char *text) {
    while (*text && (*text == '\t' || !g_ascii_iscntrl(*text))) text++;
    return *text;
}

static void read_header(struct setting pair, struct post_settings *post) {
    static const char token[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~";
    static const char *const ours[] = {"content-length", "transfer-encoding", "idempotency-key", "expect"};
    struct post_header header = {pair.name, setting_string(pair)};
    if (!*header.name || header.name[strspn(header.name, token)])
        setting_fail(pair, pair.name_span, "this cannot be a header's name\nwrite Name: value");
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        if (text_is_like(text_of(header.name), ours[i]))
            setting_fail(pair, pair.name_span, "weir manages this header itself\nremove it");
    }
    if (!pair.node || (header.value && (!*header.value || has_controls(header.value))))
        setting_fail(pair, pair.span,
                     "a header's value is one line of text, and not empty\n"
                     "a variable that was read from a file may end in a line break");
    post->headers = arena_extend(pair.yaml->arena, post->headers, post->header_count, sizeof header);
    post->headers[post->header_count++] = header;
}

static event_time read_span(struct setting setting, event_time least, event_time otherwise,
                            const char *least_text) {
    event_time span = setting_duration(setting, NULL, otherwise);
    if (span < least || span > 7 * DAY)
        setting_fail(setting, setting.span, "`%s` is from %s to 7d", setting.name, least_text);
    return span;
}

static void read_refusals(struct setting drop, struct post_settings *post) {
    static const int usual[] = {400, HTTP_TOO_LARGE, 422};
    struct setting item;
    for (size_t i = 0; !drop.node && i < COUNT_OF(usual); i++) post->refusals[usual[i] - 400] = true;
    for (void *cursor = NULL; setting_next_item(drop, &cursor, &item);)
        post->refusals[setting_number(item, 400, 499, 400) - 400] = true;
}

/* `place` is its place in a list, or 0. A message hides a key's own value, but of a list only what looks like
 * an HTTP URL, so it does not show a list's line. */
static const char *read_url(struct setting sink, struct setting url, size_t place, const char *ending) {
    const char *text = setting_string(url), *whole = text ? post_url(url.yaml->arena, text, ending) : NULL;
    if (!whole && place) {
        diagnose_plain(
            url.yaml->diagnostics,
            "member %zu of the sink `%s` is not an HTTP URL; write https://HOST/PATH, with no spaces", place,
            sink.name);
    } else if (!whole && text) {
        setting_fail(url, url.span, "this is not an HTTP URL\nwrite https://HOST/PATH, with no spaces");
    }
    return whole;
}

/* All but the URL. */
static void read_post(struct setting sink, struct post_settings *post) {
    struct setting ca = setting_get(sink, "ca"), item;
    for (void *cursor = NULL; setting_next_pair(setting_get(sink, "headers"), &cursor, &item);)
        read_header(item, post);
    read_refusals(setting_get(sink, "drop"), post);
    post->timeout = read_span(setting_get(sink, "timeout"), MILLISECOND, 10 * SECOND, "1ms");
    post->authorities = setting_path(ca);
    if (post->authorities && !g_file_test(post->authorities, G_FILE_TEST_IS_REGULAR))
        setting_fail(ca, ca.span, "there is no such file\nname a PEM file of the authorities to trust");
}

/* NULL unless it is null or a truth value, in any of YAML's spellings. */
static const char *word_of(struct setting scalar) {
    static const char *const words[] = {"null", "true", "false"};
    if (!scalar.node) return "null";
    if (fy_node_get_style(scalar.node) != FYNS_PLAIN) return NULL;
    struct text text = text_of(fy_node_get_scalar0(scalar.node));
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (text_is_like(text, words[i])) return words[i];
    }
    return text_is(text, "~") ? "null" : NULL;
}

/* A diagnostic takes a hint only from its format. */
static void report_template(struct setting setting, const struct error *err) {
    int cause = (int)strcspn(err->message, "\n");
    if (err->message[cause]) {
        setting_fail(setting, setting.span, "%.*s\n%s", cause, err->message, err->message + cause + 1);
    } else {
        setting_fail(setting, setting.span, "%s", err->message);
    }
}

static void read_scalar(struct setting setting, struct body_template *body) {
    struct error err;
    json_t *json = setting_json(setting);
    const char *literal = json_is_number(json) ? fy_node_get_scalar0(setting.node) : word_of(setting),
               *string = literal ? NULL : setting_string(setting);
    if (literal) body_add_json(body, setting.yaml->arena, text_of(literal));
    if (string && !body_add_string(body, setting.yaml->arena, string, &err)) report_template(setting, &err);
    json_decref(json);
}

static void read_body(struct setting setting, struct body_template *body) {
    if (!setting.node || setting_is_scalar(setting)) {
        read_scalar(setting, body);
        return;
    }
    bool is_object = fy_node_is_mapping(setting.node);
    struct setting part;
    struct buffer json = {0};
    buffer_add_char(&json, is_object ? '{' : '[');
    for (void *cursor = NULL; (is_object ? setting_next_pair : setting_next_item)(setting, &cursor, &part);) {
        if (is_object && !*part.name)
            setting_fail(part, part.name_span,
                         "this member has no name\nput quotes around a value that starts with {{");
        if (!json.size) buffer_add_char(&json, ',');
        if (is_object) {
            escape_json(&json, text_of(part.name));
            buffer_add_char(&json, ':');
        }
        body_add_json(body, setting.yaml->arena, buffer_text(&json));
        json.size = 0;
        read_body(part, body);
    }
    buffer_add_char(&json, is_object ? '}' : ']');
    body_add_json(body, setting.yaml->arena, buffer_text(&json));
    buffer_fini(&json);
}

json_t *body_as_written(struct setting setting) {
    if (!setting.node || setting_is_scalar(setting)) {
        const char *word = word_of(setting);
        return word ? json_loads(word, JSON_DECODE_ANY, NULL) : setting_json(setting);
    }
    bool is_object = fy_node_is_mapping(setting.node);
    json_t *json = is_object ? json_object() : json_array();
    struct setting part;
    void *cursor = NULL;
    while (is_object && setting_next_pair(setting, &cursor, &part))
        json_object_set_new(json, part.name, body_as_written(part));
    while (!is_object && setting_next_item(setting, &cursor, &part))
        json_array_append_new(json, body_as_written(part));
    return json;
}

void read_webhook(struct setup *setup, struct setting setting, struct sink_setup *sink) {
    struct webhook_settings *webhook = arena_alloc(setup->arena, sizeof *webhook);
    struct setting body = setting_get(setting, "body");
    webhook->post.url = read_url(setting, setting_get(setting, "webhook"), 0, "");
    read_post(setting, &webhook->post);
    if (setting_is_scalar(body)) {
        setting_fail(
            body, body.span,
            "a body is a mapping or a list, which is sent as JSON\nwrite body: {text: \"{{message}}\"}");
    } else if (body.node) {
        read_body(body, &webhook->body);
    }
    sink->destination = &webhook_destination;
    sink->settings = webhook;
}

static void read_label(struct setting pair, struct labels *labels) {
    struct label label = {pair.name, setting_string(pair)};
    if (!label_is_valid(label.name))
        setting_fail(pair, pair.name_span,
                     "this cannot be a label's name\nuse letters, digits and `_`, with no digit first");
    if (label_is_ours(label.name))
        setting_fail(pair, pair.name_span, "weir sets this label itself\nremove it");
    if (!pair.node) setting_fail(pair, pair.name_span, "this label has no value\nwrite `name: value`");
    labels->items = arena_extend(pair.yaml->arena, labels->items, labels->count, sizeof label);
    labels->items[labels->count++] = label;
}

static void read_members(struct setting sink, struct alertmanager_settings *manager) {
    struct setting urls = setting_get(sink, "alertmanager"), url;
    struct post_settings post = {0};
    read_post(sink, &post);
    for (void *cursor = NULL; setting_next_item(urls, &cursor, &url);) {
        size_t place = fy_node_is_sequence(urls.node) ? manager->member_count + 1 : 0;
        post.url = read_url(sink, url, place, "/api/v2/alerts");
        manager->members =
            arena_extend(sink.yaml->arena, manager->members, manager->member_count, sizeof post);
        manager->members[manager->member_count++] = post;
    }
    if (!manager->member_count)
        setting_fail(urls, urls.name_span, "this list is empty\nwrite the URL of each member of the cluster");
}

/* An alert notifies nobody unless it still fires when its group is flushed. The default `expire` is three
 * times Alertmanager's default `group_interval`, which leaves room for a restart and a notification that
 * fails. */
void read_alertmanager(struct setup *setup, struct setting setting, struct sink_setup *sink) {
    struct alertmanager_settings *manager = arena_alloc(setup->arena, sizeof *manager);
    struct setting pair;
    read_members(setting, manager);
    for (void *cursor = NULL; setting_next_pair(setting_get(setting, "labels"), &cursor, &pair);)
        read_label(pair, &manager->labels);
    manager->expiry = read_span(setting_get(setting, "expire"), SECOND, 15 * MINUTE, "1s");
    manager->state = setup->state;
    sink->destination = &alertmanager_destination;
    sink->settings = manager;
    sink->filter.passes_closings = true;
}
