#include "connectors/http/client.h"

#include <curl/curl.h>
#include <glib.h>
#include <stdlib.h>

#include "base/text/buffer.h"
#include "base/time/clock.h"

struct http_client {
    const struct http_client_settings *settings;
    CURLM *multi;
    bool is_in_pool; /* Otherwise the multi handle is its own. */
    CURL *easy;
    struct curl_slist *headers; /* NULL between requests. */
    event_time started_at;
    bool is_done;
    CURLcode result;
    struct buffer body; /* Of the answer. */
    char detail[CURL_ERROR_SIZE];
};

const char *http_url_with_ending(struct arena *arena, const char *url, const char *ending) {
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

bool http_url_is_base(const char *url) {
    CURLU *parsed = curl_url();
    bool is_valid = (strncmp(url, "http://", 7) == 0 || strncmp(url, "https://", 8) == 0) &&
                    !strpbrk(url, "?#") && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    return is_valid;
}

static size_t collect(const char *data, size_t size, size_t count, void *context) {
    struct http_client *client = context;
    size_t bytes_max = client->settings->answer_bytes_max;
    if (client->body.size + size * count > (bytes_max ? bytes_max : 8 << 20)) return 0;
    buffer_add(&client->body, data, size * count);
    return size * count;
}

struct http_client *http_client_new(const struct http_client_settings *settings) {
    return http_client_new_in(NULL, settings);
}

struct http_client *http_client_new_in(struct http_pool *pool, const struct http_client_settings *settings) {
    struct http_client *client = alloc_bytes(sizeof *client);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    *client = (struct http_client){settings, pool ? http_pool_handle(pool) : curl_multi_init(), pool != NULL,
                                   .easy = curl_easy_init()};
    CURL *easy = client->easy;
    if (!client->multi || !easy) alloc_exhausted(sizeof *client);
    event_time timeout = settings->timeout ? settings->timeout : 10 * SECOND;
    curl_easy_setopt(easy, CURLOPT_PRIVATE, client);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* Nothing waits for a name server that is slow. */
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    if (!pool) curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, 1L << 20);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(timeout / MILLISECOND));
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)(settings->connect_timeout / MILLISECOND));
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "weir");
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->detail);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(easy, CURLOPT_USERNAME, settings->user);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, settings->password);
    if (settings->ignores_proxy) curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (settings->ca) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, settings->ca);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    return client;
}

void http_client_abandon(struct http_client *client) {
    curl_multi_remove_handle(client->multi, client->easy);
    curl_slist_free_all(g_steal_pointer(&client->headers));
}

void http_client_free(struct http_client *client) {
    if (!client) return;
    http_client_abandon(client);
    curl_easy_cleanup(client->easy);
    if (!client->is_in_pool) curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    buffer_fini(&client->body);
    free(client);
}

static void add_header(struct http_client *client, struct http_header header) {
    char *line = g_strconcat(header.name, ": ", header.value, NULL);
    client->headers = curl_slist_append(client->headers, line);
    if (!client->headers) alloc_exhausted(strlen(line));
    g_free(line);
}

static void set_url(struct http_client *client, const char *path) {
    struct text base = text_of(client->settings->url);
    while (*path && base.data[base.size - 1] == '/') base.size--;
    char *url = g_strdup_printf("%.*s%s", (int)base.size, base.data, path);
    curl_easy_setopt(client->easy, CURLOPT_URL, url);
    g_free(url);
}

void http_client_start(struct http_client *client, const char *path, struct text body,
                       const char *idempotency_key) {
    bool has_type = false;
    http_client_abandon(client);
    set_url(client, path);
    for (size_t i = 0; i < client->settings->header_count; i++) {
        add_header(client, client->settings->headers[i]);
        has_type |= text_is_like(text_of(client->settings->headers[i].name), "content-type");
    }
    if (!has_type)
        add_header(client, (struct http_header){"Content-Type", body.data ? "application/json" : ""});
    if (idempotency_key) add_header(client, (struct http_header){"Idempotency-Key", idempotency_key});
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS, body.data);
    if (!body.data) curl_easy_setopt(client->easy, CURLOPT_HTTPGET, 1L);
    client->body.size = 0;
    client->is_done = false;
    client->detail[0] = '\0';
    client->started_at = clock_steady(clock_system());
    if (curl_multi_add_handle(client->multi, client->easy)) alloc_exhausted(body.size);
}

bool http_client_is_busy(const struct http_client *client) {
    return client->headers != NULL;
}

/* In a pool, the results may be those of other clients. */
static void note_results(CURLM *multi) {
    int left = 0;
    for (const CURLMsg *done; (done = curl_multi_info_read(multi, &left));) {
        char *owner = NULL;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &owner);
        ((struct http_client *)owner)->is_done = true;
        ((struct http_client *)owner)->result = done->data.result;
    }
}

/* A task sleeps on one descriptor at most, and libcurl may have several. So outside a pool a request is
 * looked at again after a fraction of the time that it has taken so far. */
event_time http_client_poll(struct http_client *client, struct http_answer *answer) {
    int count = 0;
    CURLMcode broken = client->is_in_pool ? CURLM_OK : curl_multi_perform(client->multi, &count);
    note_results(client->multi);
    if (!client->is_done && client->is_in_pool) return TIME_MAX;
    event_time age = clock_steady(clock_system()) - client->started_at;
    if (!client->is_done && !broken) return CLAMP(age / 8, 50 * MICROSECOND, 20 * MILLISECOND);
    CURLcode code = client->is_done ? client->result : CURLE_FAILED_INIT;
    curl_off_t seconds = 0, sent = 0;
    curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &seconds);
    curl_easy_getinfo(client->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    *answer = (struct http_answer){.body = buffer_text(&client->body),
                                   .retry_after = CLAMP(seconds, 0, HOUR / SECOND) * SECOND,
                                   .was_sent = sent > 0,
                                   .is_too_large = code == CURLE_WRITE_ERROR,
                                   .error = (int)code,
                                   .detail = *client->detail ? client->detail : curl_easy_strerror(code)};
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &answer->status);
    http_client_abandon(client);
    return 0;
}
