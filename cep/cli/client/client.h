/* A client of a running weir's API, for the commands that ask it things. */
#ifndef WEIR_CEP_CLI_CLIENT_CLIENT_H
#define WEIR_CEP_CLI_CLIENT_CLIENT_H

#include <jansson.h>

#include "cep/cli/flags/command.h"

/* The rows of a command's flags that client_run() reads. */
/* clang-format off */
#define CLIENT_FLAGS \
    {"url", 'u', "URL", "default: $WEIR_URL, or http://127.0.0.1:9480"}, \
    {"config", 'c', "FILE", "take the address, the token and the certificate from this config"}, \
    {"token-file", 0, "FILE", "holds the token; default: $WEIR_TOKEN is the token"}, \
    {"ca", 0, "FILE", "trust the certificates in this PEM file; default: $WEIR_CA, or the system's"}, \
    {"json", 0, NULL, "print the API's answer"}
/* clang-format on */

struct client {
    const struct arguments *arguments;
    struct arena *arena;    /* Holds all below, and every answer. */
    const char *url;        /* With no slash at its end. */
    const char *token, *ca; /* Each may be NULL. */
    struct http_client *http;
    bool is_local;
    bool as_json;
    enum status failure; /* What the last request that failed makes of the command. */
};

/* Finds the service from the flags, the config and the environment, and calls `use`. */
enum status client_run(const struct arguments *arguments, enum status (*use)(struct client *client));

/* A GET, or a POST of `body`, which it takes over. Returns NULL, after saying why on standard error, unless
 * the answer is a JSON object with the member `expected`. */
json_t *client_ask(struct client *client, const char *path, json_t *body, const char *expected);

#endif
