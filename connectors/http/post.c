#include "connectors/http/post.h"

#include <curl/curl.h>
#include <glib.h>
#include <stdlib.h>

#include "base/text/buffer.h"

static const event_time RETRY_AFTER_MAX = HOUR;

struct post_client {
    const struct post_settings *settings;
    const struct clock *clock;
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers; /* NULL between requests. */
    event_time started_at;
    struct buffer answer; /* The start of its body. */
};

const char *post_url(struct arena *arena, const char *url, const char *ending) {
    CURLU *parts = curl_url();
    char *scheme = NULL, *path = NULL, *whole = NULL;
    bool ok = !curl_url_set(parts, CURLUPART_URL, url, 0) &&
              !curl_url_get(parts, CURLUPART_SCHEME, &scheme, 0) &&
              (!strcmp(scheme, "http") || !strcmp(scheme, "https")) &&
              !curl_url_get(parts, CURLUPART_PATH, &path, 0);
    if (ok && *ending && g_str_has_suffix(path, "/")) path[strlen(path) - 1] = '\0';
    if (ok && *ending) {
        const char *longer = arena_printf(arena, "%s%s", path, g_str_has_suffix(path, ending) ? "" : ending);
        ok = !curl_url_set(parts, CURLUPART_PATH, longer, 0);
    }
    url = ok && !curl_url_get(parts, CURLUPART_URL, &whole, 0) ? arena_printf(arena, "%s", whole) : NULL;
    curl_free(scheme);
    curl_free(path);
    curl_free(whole);
    curl_url_cleanup(parts);
    return url;
}

static size_t keep_start(const char *data, size_t size, size_t count, void *context) {
    enum { KEPT_BYTES = 1024 };
    struct buffer *answer = context;
    buffer_add(answer, data, MIN(size * count, KEPT_BYTES - answer->size));
    return size * count;
}

struct post_client *post_client_new(const struct post_settings *settings, const struct clock *clock,
                                    struct error *err) {
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code) {
        error_set(err, "setting up libcurl: %s", curl_easy_strerror(code));
        return NULL;
    }
    struct post_client *client = alloc_bytes(sizeof *client);
    *client = (struct post_client){
        .settings = settings, .clock = clock, .multi = curl_multi_init(), .easy = curl_easy_init()};
    if (!client->multi || !client->easy) alloc_exhausted(sizeof *client);
    curl_easy_setopt(client->easy, CURLOPT_URL, settings->url);
    curl_easy_setopt(client->easy, CURLOPT_USERAGENT, "weir");
    curl_easy_setopt(client->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(client->easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(client->easy, CURLOPT_UPLOAD_BUFFERSIZE, 1L << 20);
    curl_easy_setopt(client->easy, CURLOPT_TIMEOUT_MS, (long)time_max(settings->timeout / MILLISECOND, 1));
    curl_easy_setopt(client->easy, CURLOPT_WRITEFUNCTION, keep_start);
    curl_easy_setopt(client->easy, CURLOPT_WRITEDATA, &client->answer);
    if (settings->authorities) {
        curl_easy_setopt(client->easy, CURLOPT_CAINFO, settings->authorities);
        curl_easy_setopt(client->easy, CURLOPT_CAPATH, NULL);
    }
    return client;
}

static void end_request(struct post_client *client) {
    curl_multi_remove_handle(client->multi, client->easy);
    curl_slist_free_all(client->headers);
    client->headers = NULL;
}

void post_client_free(struct post_client *client) {
    if (post_client_is_busy(client)) end_request(client);
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    buffer_fini(&client->answer);
    free(client);
}

bool post_client_is_busy(const struct post_client *client) {
    return client->headers != NULL;
}

/* With no value, libcurl leaves the header out. */
static void add_header(struct post_client *client, const char *name, const char *value) {
    char *line = g_strconcat(name, ": ", value, NULL);
    client->headers = curl_slist_append(client->headers, line);
    if (!client->headers) alloc_exhausted(strlen(line));
    g_free(line);
}

void post_client_start(struct post_client *client, struct text body, const char *idempotency_key) {
    bool has_type = false;
    for (size_t i = 0; i < client->settings->header_count; i++) {
        struct post_header header = client->settings->headers[i];
        add_header(client, header.name, header.value);
        has_type |= text_is_like(text_of(header.name), "content-type");
    }
    if (!has_type) add_header(client, "Content-Type", "application/json");
    if (idempotency_key) add_header(client, "Idempotency-Key", idempotency_key);
    add_header(client, "Expect", "");
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS, body.data);
    if (curl_multi_add_handle(client->multi, client->easy)) alloc_exhausted(body.size);
    client->answer.size = 0;
    client->started_at = clock_steady(client->clock);
}

static enum post_state state_of(const struct post_settings *settings, long status) {
    if (status / 100 == 2) return POST_TAKEN;
    return status / 100 == 4 && settings->refusals[status - 400] ? POST_REFUSED : POST_FAILED;
}

/* Go, nginx, Apache and Tomcat answer plain HTTP on a TLS port with a 400, which only these words tell from a
 * refusal. */
static bool wants_tls(struct post_client *client) {
    static const char *const phrases[] = {
        "HTTP request to an HTTPS server", "plain HTTP request was sent to HTTPS port",
        "speaking plain HTTP to an SSL-enabled", "host and port requires TLS"};
    bool is_plain = g_str_has_prefix(client->settings->url, "http:");
    for (size_t i = 0; is_plain && i < COUNT_OF(phrases); i++) {
        if (strstr(buffer_string(&client->answer), phrases[i])) return true;
    }
    return false;
}

static const char *advice_for(long status) {
    if (status / 100 == 3) return ", a redirect, which is not followed";
    if (status == 401 || status == 403) return "; check the credentials";
    return status == 404 || status == 405 || status == 410 ? "; check the URL" : "";
}

/* The status counts even if the rest of the answer does not arrive. */
static struct post_outcome outcome_of(struct post_client *client, CURLcode result) {
    struct post_outcome outcome = {0};
    curl_off_t seconds = 0;
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &outcome.status);
    curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &seconds);
    outcome.state = state_of(client->settings, outcome.status);
    outcome.wait = CLAMP(seconds, 0, RETRY_AFTER_MAX / SECOND) * SECOND;
    if (outcome.status < 200) {
        g_strlcpy(outcome.why, curl_easy_strerror(result), sizeof outcome.why);
    } else if (outcome.status == 400 && wants_tls(client)) {
        outcome.state = POST_FAILED;
        g_strlcpy(outcome.why, "the server expects TLS; start the URL with https://", sizeof outcome.why);
    } else {
        snprintf(outcome.why, sizeof outcome.why, "HTTP status %ld%s", outcome.status,
                 advice_for(outcome.status));
    }
    return outcome;
}

/* A task sleeps on one descriptor at most, and libcurl may have several. So a request is looked at again
 * after a fraction of the time that it has taken so far. */
struct post_outcome post_client_advance(struct post_client *client) {
    int count = 0;
    CURLMcode broken = curl_multi_perform(client->multi, &count);
    const CURLMsg *done = curl_multi_info_read(client->multi, &count);
    event_time age = clock_steady(client->clock) - client->started_at;
    if (!done && !broken)
        return (struct post_outcome){.state = POST_UNDER_WAY,
                                     .wait = CLAMP(age / 8, 50 * MICROSECOND, 20 * MILLISECOND)};
    struct post_outcome outcome = outcome_of(client, done ? done->data.result : CURLE_FAILED_INIT);
    end_request(client);
    return outcome;
}
