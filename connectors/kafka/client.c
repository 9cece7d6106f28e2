#include "connectors/kafka/client.h"

#include <stdlib.h>
#include <string.h>

#include "connectors/kafka/oauth.h"

/* Older versions repeat their nonce, which Kafka 4 reports as a wrong password. */
static const char *scram_hint(const char *message) {
    enum { SCRAM_FIXED = 0x02060100 };
    return rd_kafka_version() < SCRAM_FIXED &&
                   strstr(message, "invalid credentials with SASL mechanism SCRAM")
               ? "; if the password is right: SCRAM with Kafka 4 needs librdkafka 2.6.1, and this one is "
                 "older"
               : "";
}

static void write_log(struct kafka_client *client, const char *message) {
    pthread_mutex_lock(&client->lock);
    log_limited(client->log, &client->limit, "kafka: %s%s", message, scram_hint(message));
    pthread_mutex_unlock(&client->lock);
}

/* One list of properties serves consumers and producers, so warnings that some do not apply are dropped. */
static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *message) {
    enum { SYSLOG_DEBUG = 7 };
    struct kafka_client *client = rd_kafka_opaque(handle);
    const char *after_thread = strncmp(message, "[thrd:", 6) == 0 ? strstr(message, "]: ") : NULL;
    if (after_thread) message = after_thread + 3;
    if (level == SYSLOG_DEBUG) {
        log_write(client->log, LOG_INFO, "kafka: %s", message);
    } else if (strcmp(facility, "CONFWARN") != 0) {
        write_log(client, message);
    }
}

/* Errors of connections have been logged already, and librdkafka recovers from them by itself. The lack of a
 * token has not. */
static void on_error(rd_kafka_t *handle, int code, const char *reason, void *client) {
    (void)handle;
    if (code == RD_KAFKA_RESP_ERR__FATAL ||
        (code == RD_KAFKA_RESP_ERR__AUTHENTICATION && strstr(reason, "token")))
        write_log(client, reason);
}

static void on_token_wanted(rd_kafka_t *handle, const char *config, void *client) {
    (void)config;
    oauth_refresh(handle, ((struct kafka_client *)client)->chosen);
}

static rd_kafka_resp_err_t on_request(rd_kafka_t *handle, int socket, const char *broker, int32_t broker_id,
                                      int16_t api, int16_t version, int32_t correlation, size_t size,
                                      void *self) {
    (void)handle, (void)socket, (void)broker, (void)broker_id, (void)version, (void)correlation, (void)size;
    struct kafka_client *client = self;
    client->requested(client, (enum kafka_api)api);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_created(rd_kafka_t *handle, const rd_kafka_conf_t *conf, void *client,
                                      char *message, size_t size) { // NOLINT(readability-non-const-parameter)
    (void)conf, (void)message, (void)size;
    return rd_kafka_interceptor_add_on_request_sent(handle, "weir", on_request, client);
}

static bool set(rd_kafka_conf_t *conf, struct property property, struct error *err) {
    return rd_kafka_conf_set(conf, property.name, property.value, err->message, sizeof err->message) ==
           RD_KAFKA_CONF_OK;
}

static void set_ours(rd_kafka_conf_t *conf, const struct property *properties) {
    struct error err;
    for (; properties && properties->name; properties++) {
        bool known = set(conf, *properties, &err);
        INVARIANT(known);
    }
}

/* Those that weir reads are offered too, since librdkafka's OIDC has a use for the extensions. */
static bool set_chosen(rd_kafka_conf_t *conf, const struct properties *chosen, struct error *err) {
    for (size_t i = 0; i < chosen->count; i++) {
        if (!set(conf, chosen->items[i], err) && !oauth_reads_property(chosen->items[i].name)) return false;
    }
    return true;
}

/* A broker that hangs is noticed only by these timeouts, and until then no other is asked who has taken over.
 */
bool kafka_client_open(struct kafka_client *client, const struct kafka_role *role, const struct log *log,
                       struct error *err) {
    static const struct property common[] = {{"client.id", "weir"},
                                             {"socket.nagle.disable", "true"},
                                             {"socket.keepalive.enable", "true"},
                                             {"socket.timeout.ms", "10000"},
                                             {"socket.connection.setup.timeout.ms", "10000"},
                                             {"reconnect.backoff.max.ms", "1000"},
                                             {"log_level", "4"},
                                             {"enable.auto.commit", "false"},
                                             {"enable.auto.offset.store", "false"},
                                             {NULL, NULL}};
    *client = (struct kafka_client){
        .log = log, .chosen = role->chosen, .lock = PTHREAD_MUTEX_INITIALIZER, .requested = role->requested};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (role->delivered) rd_kafka_conf_set_dr_msg_cb(conf, role->delivered);
    if (role->requested) rd_kafka_conf_interceptor_add_on_new(conf, "weir", on_created, client);
    set_ours(conf, common);
    set_ours(conf, role->defaults);
    bool ok = set_chosen(conf, role->chosen, err), gets_tokens = oauth_gets_tokens(role->chosen);
    set_ours(conf, role->required);
    if (gets_tokens) rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, on_token_wanted);
    if (gets_tokens) rd_kafka_conf_enable_sasl_queue(conf, true);
    if (ok) client->handle = rd_kafka_new(role->type, conf, err->message, sizeof err->message);
    /* Tokens are then fetched on a thread of librdkafka's, whether or not the owner polls. */
    if (client->handle && gets_tokens)
        rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(client->handle));
    if (client->handle) return true;
    rd_kafka_conf_destroy(conf);
    return error_wrap(err, "setting up Kafka");
}

void kafka_client_close(struct kafka_client *client) {
    if (client->handle) rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    client->handle = NULL;
}

bool kafka_succeeded(rd_kafka_error_t *error, struct error *err) {
    if (!error) return true;
    error_set(err, "%s", rd_kafka_error_string(error));
    rd_kafka_error_destroy(error);
    return false;
}

bool kafka_check_property(struct property property, struct error *err) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    bool ok = set(conf, property, err) || oauth_reads_property(property.name);
    rd_kafka_conf_destroy(conf);
    return ok;
}

/* The only full list is the manual's table, whose rows start with the name. */
void kafka_visit_properties(void (*visit)(void *context, const char *name), void *context) {
    char *table = NULL, *rest = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&table, &size);
    if (!file) return;
    rd_kafka_conf_properties_show(file);
    fclose(file);
    for (char *row = strtok_r(table, "\n", &rest); row; row = strtok_r(NULL, "\n", &rest)) {
        row[strcspn(row, " |")] = '\0';
        if (*row >= 'a' && *row <= 'z') visit(context, row);
    }
    free(table);
    visit(context, OAUTH_TOKEN_FILE);
    visit(context, OAUTH_TOKEN_COMMAND);
}
