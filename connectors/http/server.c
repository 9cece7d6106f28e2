#include "connectors/http/server.h"

#include <glib.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text/escape.h"
#include "base/value/wire.h"

enum { CONNECTIONS_MAX = 128, IDLE_SECONDS_MAX = 30 };

struct http_server {
    const struct http_settings *settings;
    struct http_handler handler;
    struct MHD_Daemon *daemon;
    char *certificate, *key, *url;
};

struct exchange {
    struct buffer body;
    size_t received;
};

void http_refuse(struct http_response *response, unsigned status, const char *format, ...) {
    struct buffer why = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&why, format, arguments);
    va_end(arguments);
    response->status = status;
    response->type = NULL;
    response->body.size = 0;
    buffer_add_string(&response->body, "{\"error\":");
    escape_json(&response->body, buffer_text(&why));
    buffer_add_string(&response->body, "}");
    buffer_fini(&why);
}

static enum MHD_Result add_parameter(void *query, enum MHD_ValueKind kind, const char *name, size_t name_size,
                                     const char *value, size_t value_size) {
    (void)kind;
    wire_put_text(query, (struct text){name, name_size});
    wire_put(query, value_size + 1);
    buffer_add(query, value ? value : "", value_size + 1);
    return MHD_YES;
}

bool http_parameter(const struct http_request *request, const char *name, size_t nth, struct text *value) {
    for (struct wire wire = {request->query, false}; wire_has_more(&wire);) {
        bool is_named = text_is(wire_get_text(&wire), name);
        struct text ended = wire_get_text(&wire);
        if (!is_named || !ended.size || nth--) continue;
        *value = (struct text){ended.data, ended.size - 1};
        return true;
    }
    return false;
}

/* ---- Who may ask. */

static const char *header(const struct http_request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

/* Digests are compared, so the time that it takes says nothing about the token. */
static bool has_token(const struct http_request *request, const char *token) {
    static const char scheme[] = "Bearer ";
    const char *given = header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!given || g_ascii_strncasecmp(given, scheme, strlen(scheme)) != 0) return false;
    char *theirs = g_compute_checksum_for_string(G_CHECKSUM_SHA256, given + strlen(scheme), -1),
         *ours = g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
    bool equal = strcmp(theirs, ours) == 0;
    g_free(theirs);
    g_free(ours);
    return equal;
}

/* The scheme is left out, as a proxy may have ended TLS. */
static bool is_from_other_site(const struct http_request *request) {
    const char *origin = header(request, "Origin"), *host = header(request, MHD_HTTP_HEADER_HOST);
    const char *site = origin ? strstr(origin, "://") : NULL;
    return origin && (!site || !host || g_ascii_strcasecmp(site + strlen("://"), host) != 0);
}

/* A page can have its own name resolve to loopback, and is then no other site. It still cannot know a token.
 */
static bool is_for_other_host(const struct http_request *request) {
    const char *host = header(request, MHD_HTTP_HEADER_HOST);
    struct http_address address;
    return host && !(http_address_parse(host, &address) && http_address_is_loopback(&address));
}

static void refuse_size(const struct http_server *server, struct http_response *response) {
    http_refuse(response, MHD_HTTP_CONTENT_TOO_LARGE, "a body may have at most %zu MiB",
                server->handler.body_bytes_max >> 20);
}

/* Before any of the body is read. */
static bool admit(const struct http_server *server, const struct http_request *request,
                  struct http_response *response) {
    const char *token = server->settings->token, *length = header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (is_from_other_site(request)) {
        http_refuse(response, MHD_HTTP_FORBIDDEN, "requests from another site's page are refused");
    } else if (!token && is_for_other_host(request)) {
        http_refuse(
            response, MHD_HTTP_FORBIDDEN,
            "with no token, the Host must be localhost or a loopback address; behind a proxy, set a token");
    } else if (token && server->handler.needs_token(request->path) && !has_token(request, token)) {
        http_refuse(response, MHD_HTTP_UNAUTHORIZED,
                    "send this weir's token as `Authorization: Bearer TOKEN`");
    } else if (length && strtoull(length, NULL, 10) > server->handler.body_bytes_max) {
        refuse_size(server, response);
    }
    return response->status == MHD_HTTP_OK;
}

/* ---- Exchanges. */

static enum MHD_Result respond(struct MHD_Connection *connection, struct http_response *response) {
    if (!response->type) buffer_add_char(&response->body, '\n');
    const char *const headers[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, response->type ? response->type : "application/json"},
        {MHD_HTTP_HEADER_ALLOW, response->allow},
        {MHD_HTTP_HEADER_WWW_AUTHENTICATE, response->status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy", "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action "
                                    "'none'; frame-ancestors 'none'"}};
    struct MHD_Response *made =
        MHD_create_response_from_buffer(response->body.size, response->body.data, MHD_RESPMEM_MUST_FREE);
    if (!made) alloc_exhausted(response->body.size);
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (headers[i][1]) MHD_add_response_header(made, headers[i][0], headers[i][1]);
    }
    enum MHD_Result result = MHD_queue_response(connection, response->status, made);
    MHD_destroy_response(made);
    return result;
}

/* It is called once for the head, once for each piece of the body, and once at the end. No answer can be
 * given in the middle, so a body of no declared size is read a little beyond the limit, and then cut off. */
static enum MHD_Result on_request(void *self, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_size, void **state) {
    (void)version;
    const struct http_server *server = self;
    struct exchange *exchange = *state;
    struct http_request request = {method, path, {"", 0}, {"", 0}, connection};
    struct http_response response = {.status = MHD_HTTP_OK};
    if (!exchange) {
        *state = alloc_zeroed(1, sizeof *exchange);
        return admit(server, &request, &response) ? MHD_YES : respond(connection, &response);
    }
    if (*piece_size) {
        exchange->received += *piece_size;
        if (exchange->received <= server->handler.body_bytes_max)
            buffer_add(&exchange->body, piece, *piece_size);
        *piece_size = 0;
        return exchange->received <= 2 * server->handler.body_bytes_max ? MHD_YES : MHD_NO;
    }
    request.body = buffer_text(&exchange->body);
    if (exchange->received > request.body.size) {
        refuse_size(server, &response);
    } else {
        struct buffer query = {0};
        MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &query);
        request.query = buffer_text(&query);
        server->handler.answer(server->handler.context, &request, &response);
        buffer_fini(&query);
    }
    return respond(connection, &response);
}

static void on_finished(void *self, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode why) {
    (void)self;
    (void)connection;
    (void)why;
    struct exchange *exchange = *state;
    if (exchange) buffer_fini(&exchange->body);
    free(exchange);
}

/* ---- Starting and stopping. */

/* Returns the socket, or -1. */
static int listen_on(const struct http_address *address, struct error *err) {
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure) {
        error_set(err, "listening on %s: %s", address->host, gai_strerror(failure));
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, CONNECTIONS_MAX)) {
        error_from_errno(err, "listening on %s, port %s", address->host, port);
        if (fd >= 0) close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

static bool read_pem(const char *path, char **text, struct error *err) {
    GError *failure = NULL;
    if (!path || g_file_get_contents(path, text, NULL, &failure)) return true;
    error_set(err, "setting up TLS: %s", failure->message);
    g_error_free(failure);
    return false;
}

static bool start_daemon(struct http_server *server, struct error *err) {
    const struct http_settings *settings = server->settings;
    if (!read_pem(settings->certificate, &server->certificate, err) ||
        !read_pem(settings->key, &server->key, err))
        return false;
    int fd = listen_on(&settings->address, err);
    if (fd < 0) return false;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS_MAX, NULL},
        {server->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, server->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL}};
    server->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
                                          MHD_USE_ITC | (server->key ? MHD_USE_TLS : 0),
                                      0, NULL, NULL, on_request, server, MHD_OPTION_NOTIFY_COMPLETED,
                                      on_finished, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (server->daemon) {
        server->url =
            g_uri_join(G_URI_FLAGS_NONE, settings->key ? "https" : "http", NULL, settings->address.host,
                       MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port, "", NULL, NULL);
        return true;
    }
    if (!server->key) return error_set(err, "the HTTP server did not start");
    return error_set(err, "setting up TLS: %s and %s are not a certificate and its unencrypted key, in PEM",
                     settings->certificate, settings->key);
}

struct http_server *http_server_start(const struct http_settings *settings, struct http_handler handler,
                                      struct error *err) {
    struct http_server *server = alloc_bytes(sizeof *server);
    *server = (struct http_server){.settings = settings, .handler = handler};
    if (start_daemon(server, err)) return server;
    http_server_stop(server);
    return NULL;
}

void http_server_stop(struct http_server *server) {
    if (!server) return;
    if (server->daemon) MHD_stop_daemon(server->daemon);
    g_free(server->certificate);
    g_free(server->key);
    g_free(server->url);
    free(server);
}

const char *http_server_url(const struct http_server *server) {
    return server->url;
}
