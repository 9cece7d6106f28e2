#include "connectors/http/fetch.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/text/buffer.h"

enum { BODY_BYTES_MAX = 8 << 20, TIMEOUT_MS = 10000 };

struct fetcher {
    struct text base;
    CURLM *multi;
    CURL *easy;
    struct buffer url, body;
    char failure[CURL_ERROR_SIZE];
};

bool fetch_url_is_valid(const char *url) {
    CURLU *parsed = curl_url();
    bool is_valid = (strncmp(url, "http://", 7) == 0 || strncmp(url, "https://", 8) == 0) &&
                    !strpbrk(url, "?#") && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    return is_valid;
}

static size_t on_data(const char *data, size_t size, size_t count, void *context) {
    struct buffer *body = context;
    if (body->size + size * count > BODY_BYTES_MAX) return 0;
    buffer_add(body, data, size * count);
    return size * count;
}

struct fetcher *fetcher_new(const struct fetch_settings *settings) {
    struct fetcher *fetcher = alloc_zeroed(1, sizeof *fetcher);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    fetcher->base = text_of(settings->url);
    while (fetcher->base.data[fetcher->base.size - 1] == '/') fetcher->base.size--;
    fetcher->multi = curl_multi_init();
    CURL *easy = fetcher->easy = curl_easy_init();
    INVARIANT(fetcher->multi && easy);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* Nothing waits for a name server that is slow. */
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "weir");
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, fetcher->failure);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &fetcher->body);
    curl_easy_setopt(easy, CURLOPT_USERNAME, settings->user);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, settings->password);
    if (settings->ca) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, settings->ca);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    return fetcher;
}

void fetcher_free(struct fetcher *fetcher) {
    if (!fetcher) return;
    curl_multi_remove_handle(fetcher->multi, fetcher->easy);
    curl_easy_cleanup(fetcher->easy);
    curl_multi_cleanup(fetcher->multi);
    curl_global_cleanup();
    buffer_fini(&fetcher->url);
    buffer_fini(&fetcher->body);
    free(fetcher);
}

void fetcher_start(struct fetcher *fetcher, const char *path) {
    curl_multi_remove_handle(fetcher->multi, fetcher->easy);
    fetcher->url.size = fetcher->body.size = 0;
    fetcher->failure[0] = '\0';
    buffer_add_text(&fetcher->url, fetcher->base);
    buffer_add_string(&fetcher->url, path);
    curl_easy_setopt(fetcher->easy, CURLOPT_URL, buffer_string(&fetcher->url));
    curl_multi_add_handle(fetcher->multi, fetcher->easy);
}

bool fetcher_poll(struct fetcher *fetcher, struct fetched *result) {
    int count = 0;
    curl_multi_perform(fetcher->multi, &count);
    const CURLMsg *message = curl_multi_info_read(fetcher->multi, &count);
    if (!message) return false;
    CURLcode code = message->data.result;
    *result = (struct fetched){.body = code == CURLE_OK ? buffer_text(&fetcher->body) : text_of(""),
                               .is_too_large = code == CURLE_WRITE_ERROR};
    if (code == CURLE_OK || result->is_too_large) {
        curl_easy_getinfo(fetcher->easy, CURLINFO_RESPONSE_CODE, &result->status);
    } else {
        result->failure = fetcher->failure[0] ? fetcher->failure : curl_easy_strerror(code);
    }
    return true;
}
