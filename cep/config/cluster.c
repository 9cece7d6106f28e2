/* `cluster`: how this node meets the others. */
#include "cep/config/sections.h"
#include "streams/graph/graph.h"

enum { NAME_BYTES_MAX = 100 };

/* NULL if it is missing. */
static const char *read_address(struct setting setting, struct http_address *address) {
    const char *text = setting_string(setting);
    if (!text) return NULL;
    const char *colon = strrchr(text, ':');
    if (!colon || !is_digit(colon[1]) || !http_address_parse(text, address) || !address->port)
        setting_fail(setting, "this is not an address\nwrite HOST:PORT, such as 10.0.0.5:9481");
    return arena_printf(setting.yaml->arena, strchr(address->host, ':') ? "[%s]:%u" : "%s:%u", address->host,
                        address->port);
}

static void read_addresses(struct cluster_spec *cluster, struct setting setting) {
    struct setting listen = setting_get(setting, "listen"), advertise = setting_get(setting, "advertise");
    struct http_address own = {0}, known = {0};
    size_t errors = setting.yaml->diagnostics->errors;
    cluster->endpoint.listen = read_address(listen, &own);
    cluster->advertised = read_address(advertise.node ? advertise : listen, &known);
    if (errors != setting.yaml->diagnostics->errors) return;
    if (!listen.node) {
        setting_fail(setting_key(setting),
                     "the other nodes need an address for this one\nadd listen: \"HOST:9481\"");
    } else if (!strcmp(known.host, "0.0.0.0") || !strcmp(known.host, "::")) {
        setting_fail(advertise.node ? advertise : listen,
                     "the other nodes cannot dial this address\nlisten on one of this machine's own, or add "
                     "advertise: \"HOST:PORT\"");
    } else if (!setting_get(setting, "tls").node &&
               !(http_address_is_loopback(&own) && http_address_is_loopback(&known))) {
        setting_fail(listen, "other machines could read and forge events here, so it needs mutual TLS\n"
                             "add tls: {ca: FILE, certificate: FILE, key: FILE}");
    }
}

static void read_tls(struct credential_files *files, struct setting tls) {
    setting_allow(tls, WORDS("ca", "certificate", "key"));
    files->authority = setting_path(setting_get(tls, "ca"));
    files->certificate = setting_path(setting_get(tls, "certificate"));
    files->key = setting_path(setting_get(tls, "key"));
    if (tls.node && !(files->authority && files->certificate && files->key))
        setting_fail(setting_key(tls),
                     "mutual TLS needs three PEM files\nwrite tls: {ca: FILE, certificate: FILE, key: FILE}");
}

/* Not an error, since commands such as `submit` read the config and are no node. A node refuses to start. */
static void warn_of_wrong_name(const struct endpoint_settings *endpoint, struct setting certificate) {
    struct yaml *yaml = certificate.yaml;
    struct error err;
    if (endpoint->tls.certificate && !yaml->diagnostics->errors &&
        !credentials_check_name(endpoint->tls.certificate, endpoint->advertised, &err))
        diagnose_warning(yaml->diagnostics, &yaml->source, certificate.span,
                         "a node cannot start with this certificate\n%s", err.message);
}

static void read_name(struct job_spec *spec, struct setting setting) {
    struct setting name = setting_get(setting, "name");
    struct cluster_spec *cluster = &spec->cluster;
    cluster->name = read_topic(name, &spec->kafka);
    if (!name.node)
        setting_fail(setting_key(setting), "a cluster needs a name\nadd name: NAME, the same on every node");
    if (!cluster->name) return;
    if (strlen(cluster->name) > NAME_BYTES_MAX)
        setting_fail(name, "a cluster's name has at most %d characters", NAME_BYTES_MAX);
    cluster->topic = arena_printf(spec->arena, "weir-cluster-%s", cluster->name);
}

void read_cluster(struct job_spec *spec, struct setting root) {
    struct setting setting = setting_get(root, "cluster"), timeout = setting_get(setting, "timeout");
    struct cluster_spec *cluster = &spec->cluster;
    if (!setting.node) return;
    setting_allow(setting,
                  WORDS("name", "listen", "advertise", "tls", "timeout", "min_nodes", "broadcast_limit"));
    read_name(spec, setting);
    read_addresses(cluster, setting);
    read_tls(&cluster->endpoint.tls, setting_get(setting, "tls"));
    cluster->endpoint.advertised = cluster->advertised;
    cluster->endpoint.log = &spec->log;
    warn_of_wrong_name(&cluster->endpoint, setting_get(setting_get(setting, "tls"), "certificate"));
    cluster->endpoint.timeout = setting_duration(timeout, NULL, 6 * SECOND);
    if (cluster->endpoint.timeout < SECOND || cluster->endpoint.timeout > 5 * MINUTE)
        setting_fail(timeout, "the timeout is from 1s to 5m\nbrokers allow no less than 6s by default");
    cluster->least_nodes = (uint32_t)setting_number(setting_get(setting, "min_nodes"), 1, PARALLELISM_MAX, 1);
    cluster->broadcast_bytes = setting_size(setting_get(setting, "broadcast_limit"), 64 << 20);
    if (!setting_get(root, "state").node || !spec->checkpoint_interval)
        setting_fail(setting_key(setting),
                     "a cluster needs checkpoints, in a folder that all nodes share\nadd state: FOLDER");
    for (size_t i = 0; i < spec->file_count; i++) {
        if (!g_strcmp0(spec->files[i].path, "-"))
            setting_fail(setting_key(setting),
                         "a cluster cannot read standard input, which no other node could resume");
    }
}
