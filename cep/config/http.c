/* `http`: where the API listens, and who may use it. */
#include "cep/config/config.h"
#include "cep/config/sections.h"

static void read_address(struct setting listen, struct http_address *address) {
    const char *text = setting_string(listen);
    if (!http_address_parse(text && strcmp(text, "true") != 0 ? text : "", address))
        setting_fail(listen, "this is not an address to listen on\nwrite HOST:PORT, such as 127.0.0.1:%d",
                     HTTP_USUAL_PORT);
}

static void read_token(struct setting token, struct http_settings *http) {
    http->token = setting_string(token);
    const char *at = http->token;
    while (at && g_ascii_isgraph(*at)) at++;
    if (at && (*at || at == http->token))
        setting_fail(
            setting_key(token),
            "a token is printable ASCII with no spaces, and not empty\nmake one with `openssl rand -hex 32`");
}

static void read_tls(struct setting tls, struct http_settings *http) {
    setting_allow(tls, WORDS("certificate", "key"));
    http->certificate = setting_path(setting_get(tls, "certificate"));
    http->key = setting_path(setting_get(tls, "key"));
    if (tls.node && (!http->certificate || !http->key))
        setting_fail(setting_key(tls), "TLS needs two PEM files\nwrite tls: {certificate: FILE, key: FILE}");
}

static bool is_off(struct setting http) {
    return !http.node || (setting_is_scalar(http) && !g_strcmp0(setting_string(http), "false"));
}

static struct setting listen_of(struct setting http) {
    return setting_is_scalar(http) ? http : setting_get(http, "listen");
}

void read_http(struct job_spec *spec, struct setting http) {
    if (is_off(http)) return;
    struct setting listen = listen_of(http);
    if (!setting_is_scalar(http)) {
        setting_allow(http, WORDS("listen", "token", "tls"));
        read_token(setting_get(http, "token"), &spec->http);
        read_tls(setting_get(http, "tls"), &spec->http);
    }
    size_t errors = http.yaml->diagnostics->errors;
    read_address(listen, &spec->http.address);
    if (errors == http.yaml->diagnostics->errors && !spec->http.token &&
        !http_address_is_loopback(&spec->http.address))
        setting_fail(listen,
                     "other machines could reach this address and change the rules, so it needs a token\n"
                     "write http: {listen: \"HOST:PORT\", token: \"${WEIR_TOKEN}\"}");
}

bool config_load_http(struct http_settings *http, struct arena *arena, const char *path,
                      struct diagnostics *diagnostics) {
    struct setting root;
    if (!yaml_load(arena, path, diagnostics, &root)) return false;
    struct setting setting = setting_get(root, "http");
    if (is_off(setting))
        return diagnose_plain(diagnostics, "%s serves no API; add `http: 127.0.0.1:%d`, and restart weir",
                              path, HTTP_USUAL_PORT);
    read_address(listen_of(setting), &http->address);
    if (!http->token) read_token(setting_get(setting, "token"), http);
    read_tls(setting_get(setting, "tls"), http);
    return !diagnostics->errors;
}
