/* Links with mutual TLS on loopback: which certificates are accepted, and what is said of the others. */
#include <arpa/inet.h>
#include <glib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "streams/transport/endpoint.h"
#include "tests/unit/support/folder.h"
#include "tests/unit/support/harness.h"

enum { WAITS_MAX = 600, WAIT_US = 50000, PAYLOAD_BYTES = 100000 };

struct node {
    char listen[64], advertised[64], certificate[32], key[32];
    struct endpoint_settings settings;
    struct endpoint *endpoint;
    struct error err;
    struct log log;
    char *logged;
    size_t logged_bytes;
    atomic_bool has_received;
};

/* Makes NAME.pem and NAME.key. With no `authority` it is one; with no `names` it has only its common name. */
static void certify(const char *name, const char *authority, const char *names) {
    GString *command = g_string_new("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes");
    g_string_append_printf(command, " -subj /CN=%s -keyout %s.key -out %s.pem", name, name, name);
    if (authority) g_string_append_printf(command, " -CA %s.pem -CAkey %s.key", authority, authority);
    if (names) g_string_append_printf(command, " -addext subjectAltName=%s", names);
    char *complaint = NULL;
    int status = 0;
    assert_true(g_spawn_command_line_sync(command->str, NULL, &complaint, &status, NULL));
    if (status) fail_msg("%s: %s", command->str, complaint);
    g_free(complaint);
    g_string_free(command, true);
}

/* One that is free on IPv6's loopback or IPv4's, or 0 if the machine lacks that. */
static unsigned free_port(bool is_v6) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } at = {.v6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    if (!is_v6) at.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(at.any.sa_family, SOCK_STREAM, 0);
    if (fd < 0) return 0;
    bool is_bound = !bind(fd, &at.any, sizeof at) && !getsockname(fd, &at.any, &(socklen_t){sizeof at});
    close(fd);
    return is_bound ? ntohs(is_v6 ? at.v6.sin6_port : at.v4.sin_port) : 0;
}

static void receive(void *context, const struct envelope *envelope, nng_msg *payload) {
    struct node *node = context;
    (void)envelope;
    node->has_received = nng_msg_len(payload) == PAYLOAD_BYTES;
    nng_msg_free(payload);
}

static void tick(void *context) {
    (void)context;
}

/* Another process may take the port first. A node that does not start must be stopped too. */
static bool node_start(struct node *node, const char *name, const char *listen_host,
                       const char *advertised_host) {
    *node = (struct node){.settings = {.listen = node->listen,
                                       .tls = {"ca.pem", node->certificate, node->key},
                                       .advertised = node->advertised,
                                       .log = &node->log,
                                       .timeout = MINUTE}};
    node->log.file = open_memstream(&node->logged, &node->logged_bytes);
    g_snprintf(node->certificate, sizeof node->certificate, "%s.pem", name);
    g_snprintf(node->key, sizeof node->key, "%s.key", name);
    for (int tries = 0; !node->endpoint && tries < 10; tries++) {
        unsigned port = free_port(*listen_host == '[');
        g_snprintf(node->listen, sizeof node->listen, "%s:%u", listen_host, port);
        g_snprintf(node->advertised, sizeof node->advertised, "%s:%u", advertised_host, port);
        node->endpoint =
            endpoint_open(&node->settings, (struct endpoint_handler){receive, tick, node}, &node->err);
    }
    return node->endpoint;
}

static void node_stop(struct node *node) {
    endpoint_close(node->endpoint);
    fclose(node->log.file);
    free(node->logged);
}

/* Dials until a message arrives or something is logged, and returns "arrived" or the log. */
static char *dial(struct node *from, struct node *to) {
    static const char payload[PAYLOAD_BYTES];
    to->has_received = false;
    for (int waits = 1; waits < WAITS_MAX && !to->has_received && !from->logged_bytes; waits *= 2) {
        struct peer_link *link = link_open(from->endpoint, to->listen);
        link_post(link, (struct envelope){0}, (struct text){payload, sizeof payload});
        for (int i = 0; i < waits && !to->has_received; i++) g_usleep(WAIT_US);
        link_free(link);
        fflush(from->log.file);
    }
    return g_strdup(to->has_received ? "arrived" : from->logged);
}

/* One node dials each in turn, so each of its links must ask for a name of its own. */
static void expect_links(const char *const *hosts) {
    struct node caller, callee;
    assert_true(node_start(&caller, "caller", "127.0.0.1", "caller"));
    for (; *hosts; hosts += 2) {
        certify("callee", "ca", hosts[1]);
        if (!node_start(&callee, "callee", hosts[0], hosts[0])) fail_msg("%s", callee.err.message);
        expect_text(hosts[1], dial(&caller, &callee), "arrived");
        node_stop(&callee);
    }
    node_stop(&caller);
}

static void a_node_that_bears_its_name_is_reached(void **state) {
    (void)state;
    expect_links((const char *const[]){"127.0.0.1", "DNS:127.0.0.1,IP:127.0.0.1", "localhost",
                                       "DNS:other,DNS:LocalHost", NULL});
}

static void so_is_one_with_an_ipv6_address(void **state) {
    (void)state;
    if (!free_port(true)) skip();
    expect_links((const char *const[]){"[::1]", "DNS:::1,IP:::1", NULL});
}

static void a_link_with_the_wrong_certificate_is_refused_and_logged(void **state) {
    (void)state;
    static const struct {
        const char *name, *authority, *names, *advertised;
    } cases[] = {
        {"another node's name", "ca", "DNS:elsewhere", "elsewhere"},
        {"another node's address", "ca", "DNS:127.0.0.2,IP:127.0.0.2", "127.0.0.2"},
        {"another authority", "stranger", "DNS:127.0.0.1", "127.0.0.1"},
    };
    /* The process has a sound link too, which must not be taken for the one that fails. */
    struct node sound;
    certify("sound", "ca", "DNS:127.0.0.1");
    assert_true(node_start(&sound, "sound", "127.0.0.1", "127.0.0.1"));
    struct peer_link *link = link_open(sound.endpoint, sound.listen);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct node caller, callee;
        certify("callee", cases[i].authority, cases[i].names);
        assert_true(node_start(&caller, "caller", "127.0.0.1", "caller"));
        assert_true(node_start(&callee, "callee", "127.0.0.1", cases[i].advertised));
        char *wanted = g_strdup_printf("the TLS handshake with %s fails", callee.listen);
        expect_part(cases[i].name, dial(&caller, &callee), wanted);
        g_free(wanted);
        node_stop(&callee);
        node_stop(&caller);
    }
    link_free(link);
    node_stop(&sound);
}

static void a_listener_refuses_another_authority(void **state) {
    (void)state;
    struct node caller, callee;
    certify("intruder", "stranger", NULL);
    certify("callee", "ca", "DNS:127.0.0.1");
    assert_true(node_start(&caller, "intruder", "127.0.0.1", "intruder"));
    assert_true(node_start(&callee, "callee", "127.0.0.1", "127.0.0.1"));
    expect_part("a stranger dials", dial(&caller, &callee), "the TLS handshake with");
    node_stop(&callee);
    node_stop(&caller);
}

static void a_node_starts_only_with_its_own_name(void **state) {
    (void)state;
    static const struct {
        const char *advertised, *names, *refusal;
    } cases[] = {
        {"node1", NULL, ""},
        {"a.example.com", "DNS:*.example.com", ""},
        {"[fe80::5%eth0]", "DNS:fe80::5", ""},
        {"node1", "DNS:node2",
         "node1.pem does not name node1, which the other nodes dial; make one with subjectAltName=DNS:node1"},
        {"10.0.0.5", NULL, "make one with subjectAltName=DNS:10.0.0.5,IP:10.0.0.5"},
        {"[fd00::5]", "DNS:fd00::6,IP:fd00::6", "make one with subjectAltName=DNS:fd00::5,IP:fd00::5"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct node node;
        certify("node1", "ca", cases[i].names);
        bool has_started = node_start(&node, "node1", "127.0.0.1", cases[i].advertised);
        expect_part(cases[i].advertised, g_strdup(has_started ? "" : node.err.message), cases[i].refusal);
        node_stop(&node);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_that_bears_its_name_is_reached),
        cmocka_unit_test(so_is_one_with_an_ipv6_address),
        cmocka_unit_test(a_link_with_the_wrong_certificate_is_refused_and_logged),
        cmocka_unit_test(a_listener_refuses_another_authority),
        cmocka_unit_test(a_node_starts_only_with_its_own_name)};
    char *folder = folder_new();
    assert_false(chdir(folder));
    certify("ca", NULL, NULL);
    certify("stranger", NULL, NULL);
    certify("caller", "ca", NULL);
    int failures = RUN_TESTS(tests);
    folder_free(folder);
    return failures;
}
