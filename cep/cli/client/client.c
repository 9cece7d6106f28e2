#include "cep/cli/client/client.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "cep/release/version.h"

/* The service itself waits up to 30 s for an update's checkpoint. */
enum { CONNECT_SECONDS_MAX = 5, ANSWER_SECONDS_MAX = 45, ANSWER_BYTES_MAX = 512 << 20 };

struct exchange {
    struct buffer answer;
    long status;
    bool was_sent;
    char reason[CURL_ERROR_SIZE];
};

static size_t collect(const char *bytes, size_t size, size_t count, void *context) {
    struct buffer *answer = context;
    if (answer->size + size * count > ANSWER_BYTES_MAX) return 0;
    buffer_add(answer, bytes, size * count);
    return size * count;
}

static CURLcode perform(const struct client *client, const char *path, const char *body,
                        struct exchange *exchange) {
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    if (client->token)
        curl_slist_append(headers, arena_printf(client->arena, "Authorization: Bearer %s", client->token));
    curl_easy_setopt(curl, CURLOPT_URL, arena_printf(client->arena, "%s%s", client->url, path));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)ANSWER_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange->answer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->reason);
    if (client->is_local) curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (client->ca) curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca);
    if (client->ca) curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    if (body) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    CURLcode code = curl_easy_perform(curl);
    curl_off_t sent = 0;
    curl_easy_getinfo(curl, CURLINFO_SIZE_UPLOAD_T, &sent);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &exchange->status);
    exchange->was_sent = sent > 0;
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return code;
}

static void explain_silence(const struct client *client, CURLcode code, const struct exchange *exchange,
                            struct error *err) {
    const char *hint = "";
    if (code == CURLE_COULDNT_CONNECT) hint = "; is weir running, with `http` in its config?";
    if (code == CURLE_PEER_FAILED_VERIFICATION) hint = "; see --ca, and use a name that the certificate has";
    if (code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR)
        hint = "; if it uses TLS, the URL needs https://";
    if (exchange->was_sent && code == CURLE_OPERATION_TIMEDOUT) hint = "; an update may still apply";
    error_set(err, "no answer from %s: %s%s", client->url,
              *exchange->reason ? exchange->reason : curl_easy_strerror(code), hint);
}

static void explain_refusal(const struct client *client, long status, const char *reason, struct error *err) {
    if (!reason) {
        error_set(err, "%s answered with HTTP status %ld, and not as weir does", client->url, status);
    } else if (status == 401 && client->token) {
        error_set(err, "%s refused the token", client->url);
    } else if (status == 401) {
        error_set(err, "%s needs a token; set WEIR_TOKEN, or give --token-file or --config", client->url);
    } else {
        error_set(err, "%s", reason);
    }
}

static void release_json(void *json) {
    json_decref(json);
}

json_t *client_ask(struct client *client, const char *path, json_t *body, const char *expected) {
    char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    struct exchange exchange = {0};
    CURLcode code = perform(client, path, text, &exchange);
    json_t *answer =
        code ? NULL
             : json_loadb(buffer_text(&exchange.answer).data, exchange.answer.size, JSON_ALLOW_NUL, NULL);
    arena_own(client->arena, answer, release_json);
    buffer_fini(&exchange.answer);
    json_decref(body);
    free(text);
    if (json_object_get(answer, expected) && (exchange.status / 100 == 2 || exchange.status == 422))
        return answer;

    struct error err;
    const char *reason = json_string_value(json_object_get(answer, "error"));
    if (code) explain_silence(client, code, &exchange, &err);
    if (!code) explain_refusal(client, exchange.status, reason, &err);
    command_failed(&err);
    client->failure =
        reason && (exchange.status == 404 || exchange.status == 413) ? STATUS_USAGE : STATUS_FAILED;
    return NULL;
}
