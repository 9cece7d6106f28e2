#include "cep/yaml/http.h"

#include <glib.h>

static bool has_controls(const char *text) {
    while (*text && (*text == '\t' || !g_ascii_iscntrl(*text))) text++;
    return *text;
}

static void add_header(struct arena *arena, struct http_client_settings *http, struct http_header header) {
    http->headers = arena_extend(arena, http->headers, http->header_count, sizeof header);
    http->headers[http->header_count++] = header;
}

static struct http_header read_header(struct setting pair) {
    static const char token[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~";
    static const char *const ours[] = {"content-length", "transfer-encoding", "idempotency-key", "expect"};
    struct http_header header = {pair.name, setting_string(pair)};
    if (!*header.name || header.name[strspn(header.name, token)])
        setting_fail(setting_key(pair), "this cannot be a header's name\nwrite Name: value");
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        if (text_is_like(text_of(header.name), ours[i]))
            setting_fail(setting_key(pair), "weir manages this header itself\nremove it");
    }
    if (!pair.node || (header.value && (!*header.value || has_controls(header.value))))
        setting_fail(pair, "a header's value is one line of text, and not empty\n"
                           "a variable that was read from a file may end in a line break");
    return header;
}

event_time read_bounded_duration(struct setting setting, event_time least, event_time otherwise,
                                 const char *least_text) {
    event_time span = setting_duration(setting, NULL, otherwise);
    if (span < least || span > 7 * DAY)
        setting_fail(setting, "`%s` is from %s to 7d", setting.name, least_text);
    return span;
}

static void read_refusals(struct setting drop, struct post_settings *post) {
    static const int usual[] = {400, HTTP_TOO_LARGE, 422};
    struct setting item;
    for (size_t i = 0; !drop.node && i < COUNT_OF(usual); i++) post->refusals[usual[i] - 400] = true;
    for (void *cursor = NULL; setting_next_item(drop, &cursor, &item);)
        post->refusals[setting_number(item, 400, 499, 400) - 400] = true;
}

/* A diagnostic hides the value of a key, but in a list only what looks like an HTTP URL. So the line of a
 * list is not shown. */
const char *read_url(struct setting sink, struct setting url, size_t position, const char *ending) {
    const char *text = setting_string(url),
               *whole = text ? http_url_with_ending(url.yaml->arena, text, ending) : NULL;
    if (!whole && position) {
        diagnose_plain(
            url.yaml->diagnostics,
            "member %zu of the sink `%s` is not an HTTP URL; write https://HOST/PATH, with no spaces",
            position, sink.name);
    } else if (!whole && text) {
        setting_fail(url, "this is not an HTTP URL\nwrite https://HOST/PATH, with no spaces");
    }
    return whole;
}

void read_post_settings(struct setting sink, struct post_settings *post) {
    struct setting ca = setting_get(sink, "ca"), item;
    for (void *cursor = NULL; setting_next_pair(setting_get(sink, "headers"), &cursor, &item);)
        add_header(sink.yaml->arena, &post->http, read_header(item));
    add_header(sink.yaml->arena, &post->http, (struct http_header){"Expect", ""});
    read_refusals(setting_get(sink, "drop"), post);
    post->http.timeout = read_bounded_duration(setting_get(sink, "timeout"), MILLISECOND, 10 * SECOND, "1ms");
    post->http.ca = setting_path(ca);
    if (post->http.ca && !g_file_test(post->http.ca, G_FILE_TEST_IS_REGULAR))
        setting_fail(ca, "there is no such file\nname a PEM file of the authorities to trust");
}
