#include "cep/cli/client/client.h"

#include <curl/curl.h>
#include <glib.h>
#include <stdlib.h>

#include "base/report/source_file.h"
#include "cep/config/config.h"
#include "cep/release/version.h"
#include "connectors/http/client.h"

enum { TOKEN_BYTES_MAX = 1 << 20, ANSWER_BYTES_MAX = 512 << 20 };
/* The service itself waits up to 30 s for an update's checkpoint. */
static const event_time CONNECT_TIMEOUT = 5 * SECOND, ANSWER_TIMEOUT = 45 * SECOND;

/* ---- Where the service is, and how to be let in */

static const char *from_environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool find_token(struct client *client, struct diagnostics *diagnostics) {
    const char *path = argument_value(client->arguments, "token-file"),
               *given = from_environment("WEIR_TOKEN");
    if (!path && !given) return true;
    struct source source = {"$WEIR_TOKEN", text_of(given ? given : "")};
    if (path && !source_read(&source, client->arena, path, TOKEN_BYTES_MAX, diagnostics)) return false;
    struct text token = text_trim(source.text);
    size_t size = 0;
    while (size < token.size && g_ascii_isgraph(token.data[size])) size++;
    if (!size || size < token.size)
        return diagnose_plain(diagnostics, "%s must hold the token alone: printable ASCII with no spaces",
                              source.path);
    client->token = arena_copy(client->arena, token.data, size);
    return true;
}

/* A service that listens everywhere is reached on loopback. */
static const char *url_of(struct arena *arena, const struct http_settings *http) {
    const char *host = http->address.host, *scheme = http->certificate ? "https" : "http";
    if (strcmp(host, "0.0.0.0") == 0) host = "127.0.0.1";
    if (strcmp(host, "::") == 0) host = "::1";
    if (strchr(host, ':')) host = arena_printf(arena, "[%s]", host);
    return arena_printf(arena, "%s://%s:%u", scheme, host, http->address.port);
}

static bool read_config(struct client *client, const char *path, struct diagnostics *diagnostics) {
    struct http_settings http = {.token = client->token};
    if (!config_load_http(&http, client->arena, path, diagnostics)) return false;
    if (!client->url && !http.address.port)
        return diagnose_plain(diagnostics, "%s leaves the port to chance; give --url the one in the log",
                              path);
    client->token = http.token;
    if (!client->url) client->url = url_of(client->arena, &http);
    if (!client->ca) client->ca = http.certificate;
    return true;
}

/* The message leaves the URL out, as it may hold a password. */
static bool check_url(struct client *client, struct diagnostics *diagnostics) {
    const char *given = client->url;
    if (!strstr(given, "://")) given = arena_printf(client->arena, "http://%s", given);
    const char *host = strstr(given, "://") + strlen("://");
    struct http_address address;
    if (!http_url_is_base(given) || strchr(given, '@') ||
        !http_address_parse(arena_copy(client->arena, host, strcspn(host, "/")), &address))
        return diagnose_plain(diagnostics,
                              "the URL must be like http://HOST:PORT or https://HOST/PREFIX, with no "
                              "user, password or query");
    client->is_local = http_address_is_loopback(&address);
    client->url = arena_copy(client->arena, given, strlen(given) - g_str_has_suffix(given, "/"));
    return true;
}

static bool find_service(struct client *client, struct diagnostics *diagnostics) {
    const char *config = argument_value(client->arguments, "config");
    client->url = argument_value(client->arguments, "url");
    client->ca = argument_value(client->arguments, "ca");
    if (!client->ca) client->ca = from_environment("WEIR_CA");
    if (!find_token(client, diagnostics) || (config && !read_config(client, config, diagnostics)))
        return false;
    if (!client->url) client->url = from_environment("WEIR_URL");
    if (!client->url) client->url = arena_printf(client->arena, "127.0.0.1:%d", HTTP_USUAL_PORT);
    return check_url(client, diagnostics);
}

enum status client_run(const struct arguments *arguments, enum status (*use)(struct client *client)) {
    struct client client = {arguments, arguments->arena,
                            .as_json = argument_value(arguments, "json") != NULL};
    struct diagnostics diagnostics = {0};
    find_service(&client, &diagnostics);
    if (!command_show(&diagnostics)) return STATUS_USAGE;
    struct http_header headers[] = {
        {"User-Agent", "weir/" WEIR_VERSION},
        {"Authorization", client.token ? arena_printf(client.arena, "Bearer %s", client.token) : ""}};
    struct http_client_settings settings = {client.url,       headers,        COUNT_OF(headers),
                                            .ca = client.ca,  ANSWER_TIMEOUT, CONNECT_TIMEOUT,
                                            ANSWER_BYTES_MAX, client.is_local};
    client.http = http_client_new(&settings);
    enum status status = use(&client);
    http_client_free(client.http);
    struct error err;
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    error_from_errno(&err, "writing to standard output");
    return command_failed(&err);
}

/* ---- Requests */

static void explain_silence(const struct client *client, const struct http_answer *answer,
                            struct error *err) {
    int code = answer->error;
    const char *hint = "";
    if (code == CURLE_COULDNT_CONNECT) hint = "; is weir running, with `http` in its config?";
    if (code == CURLE_PEER_FAILED_VERIFICATION) hint = "; see --ca, and use a name that the certificate has";
    if (code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR)
        hint = "; if it uses TLS, the URL needs https://";
    if (answer->was_sent && code == CURLE_OPERATION_TIMEDOUT) hint = "; an update may still apply";
    error_set(err, "no answer from %s: %s%s", client->url, answer->detail, hint);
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
    struct http_answer exchange;
    http_client_start(client->http, path, text ? text_of(text) : (struct text){0}, NULL);
    for (event_time wait; (wait = http_client_poll(client->http, &exchange));)
        g_usleep((gulong)(wait / MICROSECOND));
    json_t *answer =
        exchange.error ? NULL : json_loadb(exchange.body.data, exchange.body.size, JSON_ALLOW_NUL, NULL);
    arena_own(client->arena, answer, release_json);
    json_decref(body);
    free(text);
    if (json_object_get(answer, expected) && (exchange.status / 100 == 2 || exchange.status == 422))
        return answer;

    struct error err;
    const char *reason = json_string_value(json_object_get(answer, "error"));
    if (exchange.error) explain_silence(client, &exchange, &err);
    if (!exchange.error) explain_refusal(client, exchange.status, reason, &err);
    command_failed(&err);
    client->failure =
        reason && (exchange.status == 404 || exchange.status == 413) ? STATUS_USAGE : STATUS_FAILED;
    return NULL;
}
