/* Links between endpoints on loopback: their order, and closing them at any moment. */
#include "streams/transport/endpoint.h"

#include <arpa/inet.h>
#include <glib.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/unit/support/harness.h"

enum { MESSAGES = 2000, THREADS = 8, ROUNDS = 20 };

struct end {
    char address[32];
    struct endpoint_settings settings;
    struct endpoint *endpoint;
    atomic_uint in_order;
};

/* A socket that takes connections and never reads. */
static int listen_deafly(char address[static 32]) {
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_false(bind(fd, (struct sockaddr *)&at, sizeof at) || listen(fd, 1) ||
                 getsockname(fd, (struct sockaddr *)&at, &(socklen_t){sizeof at}));
    g_snprintf(address, 32, "127.0.0.1:%u", ntohs(at.sin_port));
    return fd;
}

static void receive(void *context, const struct envelope *envelope, nng_msg *payload) {
    struct end *end = context;
    if (envelope->subject == end->in_order && text_is(message_text(payload), "payload")) end->in_order++;
    nng_msg_free(payload);
}

static void tick(void *context) {
    (void)context;
}

/* Another thread may take the port first. */
static void end_open(struct end *end, event_time timeout) {
    struct error err;
    *end = (struct end){.settings = {.listen = end->address, .timeout = timeout}};
    for (int tries = 0; !end->endpoint && tries < 10; tries++) {
        close(listen_deafly(end->address));
        end->endpoint = endpoint_open(&end->settings, (struct endpoint_handler){receive, tick, end}, &err);
    }
    assert_non_null(end->endpoint);
}

static void *send_until_broken(void *link) {
    uint64_t count = 0;
    while (link_send(link, (struct envelope){.subject = count}, text_of("payload"))) count++;
    return NULL;
}

static void messages_arrive_in_order(void **state) {
    (void)state;
    struct end end;
    end_open(&end, MINUTE);
    struct peer_link *link = link_open(end.endpoint, end.address);
    for (uint64_t i = 0; i < MESSAGES; i++)
        assert_true(link_send(link, (struct envelope){.subject = i}, text_of("payload")));
    for (int waits = 0; end.in_order < MESSAGES && waits < 30000; waits++) g_usleep(1000);
    assert_int_equal(end.in_order, MESSAGES);
    link_free(link);
    endpoint_close(end.endpoint);
}

static void a_send_that_waits_ends_with_the_timeout_or_a_cut(void **state) {
    (void)state;
    for (int is_cut = 0; is_cut < 2; is_cut++) {
        struct end end;
        char address[32];
        int fd = listen_deafly(address);
        end_open(&end, is_cut ? DAY : 50 * MILLISECOND);
        struct peer_link *link = link_open(end.endpoint, address);
        GThread *sender = g_thread_new(NULL, send_until_broken, link);
        g_usleep(100000);
        if (is_cut) assert_false(link_is_broken(link));
        if (is_cut) link_break(link);
        g_thread_join(sender);
        assert_true(link_is_broken(link));
        link_free(link);
        endpoint_close(end.endpoint);
        close(fd);
    }
}

/* When a listener of nng 1.5 that has stopped accepting is closed, nng leaks the connections that wait for
 * it. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
const char *__lsan_default_suppressions(void) {
    return "leak:libnng.so";
}

/* The callers leave as a process does that ends: the endpoint's greeting then fails with EPIPE. */
static void an_endpoint_is_reached_after_callers_that_left_during_the_handshake(void **state) {
    (void)state;
    struct end end;
    end_open(&end, SECOND / 4);
    struct sockaddr_in at = {.sin_family = AF_INET,
                             .sin_addr = {htonl(INADDR_LOOPBACK)},
                             .sin_port = htons((uint16_t)strtoul(strchr(end.address, ':') + 1, NULL, 10))};
    for (int i = 0; i < 50; i++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        assert_true(fd >= 0);
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){true, 0}, sizeof(struct linger));
        if (!connect(fd, (struct sockaddr *)&at, sizeof at)) shutdown(fd, SHUT_WR);
        close(fd);
    }
    for (int tries = 0; !end.in_order && tries < 100; tries++) {
        struct peer_link *link = link_open(end.endpoint, end.address);
        link_post(link, (struct envelope){0}, text_of("payload"));
        for (int waits = 0; !end.in_order && waits < 20; waits++) g_usleep(10000);
        link_free(link);
    }
    endpoint_close(end.endpoint);
    assert_true(end.in_order);
}

static void *open_and_close(void *seed) {
    GRand *random = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    size_t broken = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct end end;
        end_open(&end, MINUTE);
        struct peer_link *link = link_open(end.endpoint, end.address);
        g_usleep((gulong)g_rand_int_range(random, 0, 22000));
        endpoint_close(end.endpoint);
        link_break(link);
        broken += !link_send(link, (struct envelope){0}, text_of(""));
        link_free(link);
    }
    g_rand_free(random);
    return GSIZE_TO_POINTER(broken);
}

static void an_endpoint_closes_at_any_moment(void **state) {
    (void)state;
    GThread *threads[THREADS];
    for (unsigned i = 0; i < THREADS; i++)
        threads[i] = g_thread_new(NULL, open_and_close, GUINT_TO_POINTER(i));
    for (unsigned i = 0; i < THREADS; i++)
        assert_int_equal(GPOINTER_TO_SIZE(g_thread_join(threads[i])), ROUNDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_arrive_in_order),
        cmocka_unit_test(a_send_that_waits_ends_with_the_timeout_or_a_cut),
        cmocka_unit_test(an_endpoint_is_reached_after_callers_that_left_during_the_handshake),
        cmocka_unit_test(an_endpoint_closes_at_any_moment)};
    return RUN_TESTS(tests);
}
