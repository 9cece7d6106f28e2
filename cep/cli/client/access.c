/* Works out where the service is, and how to be let in. */
#include <curl/curl.h>
#include <stdlib.h>

#include "base/report/source_file.h"
#include "cep/cli/client/client.h"
#include "cep/config/config.h"
#include "cep/updates/rule_files.h"

enum { TOKEN_BYTES_MAX = 1 << 20 };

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

static const char *part_of(struct client *client, CURLU *url, CURLUPart part) {
    char *text = NULL;
    if (curl_url_get(url, part, &text, 0) == CURLUE_OK) arena_own(client->arena, text, curl_free);
    return text;
}

/* The message leaves the URL out, as it may hold a password. */
static bool check_url(struct client *client, struct diagnostics *diagnostics) {
    const char *given = client->url;
    if (!strstr(given, "://")) given = arena_printf(client->arena, "http://%s", given);
    CURLU *url = curl_url();
    struct http_address address;
    bool ok = (g_str_has_prefix(given, "http://") || g_str_has_prefix(given, "https://")) &&
              !strpbrk(given, "@?#") && curl_url_set(url, CURLUPART_URL, given, 0) == CURLUE_OK &&
              http_address_parse(part_of(client, url, CURLUPART_HOST), &address);
    curl_url_cleanup(url);
    if (!ok)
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
    struct client client = {arguments, arena_new(), .as_json = argument_value(arguments, "json") != NULL};
    struct diagnostics diagnostics = {0};
    find_service(&client, &diagnostics);
    enum status status = command_show(&diagnostics) ? use(&client) : STATUS_USAGE;
    arena_free(client.arena);
    struct error err;
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    error_from_errno(&err, "writing to standard output");
    return command_failed(&err);
}
