/* Two hosts on loopback that have more credit than their links have room. */
#include "streams/transport/transport.h"

#include <arpa/inet.h>
#include <glib.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/unit/support/harness.h"

/* The channels of a job with 23 slots on each host, from its sources and from its match tasks. */
enum { CHANNELS = 2 * 23 * 23, CREDIT = 8, BATCH_SIZE = 4096, LINK_ROOM = 4096, QUESTION = 0 };

struct peer {
    char address[32];
    struct endpoint_settings settings;
    struct endpoint *endpoint;
    struct layout layout;
    struct transport *_Atomic transport;
    struct remote_channel *out[CHANNELS], *in[CHANNELS];
    atomic_bool is_stalled;
    atomic_uint sent;
    _Atomic event_time progress;
    GThread *sender;
};

/* A stall stands for a host whose receiving thread gets no core for a moment. */
static void receive(void *context, const struct envelope *envelope, nng_msg *payload) {
    struct peer *peer = context;
    while (peer->is_stalled) g_usleep(1000);
    if (peer->transport && transport_receive(peer->transport, envelope, payload)) return;
    if (peer->transport) transport_reply(peer->transport, envelope, text_of("answer"));
    nng_msg_free(payload);
}

static void tick(void *context) {
    struct peer *peer = context;
    if (peer->transport) transport_tick(peer->transport);
}

static void own_progress(void *peer, struct buffer *out) {
    buffer_add(out, &(event_time){++((struct peer *)peer)->progress}, sizeof(event_time));
}

static void ignore_progress(void *peer, uint32_t host, struct text bytes) {
    (void)peer;
    (void)host;
    (void)bytes;
}

static void listen_anywhere(struct peer *peer) {
    struct error err;
    peer->settings = (struct endpoint_settings){.listen = peer->address, .timeout = 20 * SECOND};
    for (int tries = 0; !peer->endpoint && tries < 10; tries++) {
        struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        assert_false(bind(fd, (struct sockaddr *)&at, sizeof at) ||
                     getsockname(fd, (struct sockaddr *)&at, &(socklen_t){sizeof at}));
        close(fd);
        g_snprintf(peer->address, sizeof peer->address, "127.0.0.1:%u", ntohs(at.sin_port));
        peer->endpoint = endpoint_open(&peer->settings, (struct endpoint_handler){receive, tick, peer}, &err);
    }
    assert_non_null(peer->endpoint);
}

static void join(struct peer *peer, struct host *hosts, uint32_t own, struct meters *meters) {
    peer->layout = (struct layout){.hosts = hosts, .host_count = 2, .own = own};
    struct transport *transport = transport_open(peer->endpoint, &peer->layout, meters);
    transport_attach(transport, (struct transport_job){own_progress, ignore_progress, NULL, peer});
    for (uint64_t i = 0; i < CHANNELS; i++) {
        assert_non_null(peer->out[i] = remote_channel_open(transport, !own, 2 * i + own, true));
        assert_non_null(peer->in[i] = remote_channel_open(transport, !own, 2 * i + !own, false));
    }
    peer->transport = transport;
}

static void *spend_credit(void *context) {
    static const char batch[BATCH_SIZE];
    struct peer *peer = context;
    for (size_t i = 0; i < CHANNELS; i++) {
        while (remote_channel_send(peer->out[i], (struct text){batch, sizeof batch})) peer->sent++;
    }
    return NULL;
}

/* Until its sender has filled the link, and gets no further. */
static void await_full_link(const struct peer *peer) {
    for (unsigned before = 0;
         (before < LINK_ROOM || before != peer->sent) && !transport_failure(peer->transport, NULL);
         g_usleep(100000))
        before = peer->sent;
    assert_in_range(peer->sent, LINK_ROOM, CHANNELS * CREDIT - 1);
}

static void take_batches(struct peer *peer) {
    for (size_t i = 0; i < (size_t)CHANNELS * CREDIT; i++) {
        assert_int_equal(poll(&(struct pollfd){remote_channel_fd(peer->in[i / CREDIT]), POLLIN, 0}, 1, 20000),
                         1);
        nng_msg_free(remote_channel_receive(peer->in[i / CREDIT]));
    }
}

static void full_links_in_both_directions_drain(void **state) {
    (void)state;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    struct meters *meters = meters_new();
    struct peer *peers = g_malloc0(2 * sizeof *peers);
    struct host hosts[] = {{peers[0].address, 23}, {peers[1].address, 23}};
    uint64_t tickets[2];
    for (uint32_t i = 0; i < 2; i++) listen_anywhere(&peers[i]);
    for (uint32_t i = 0; i < 2; i++) join(&peers[i], hosts, i, meters);
    for (uint32_t i = 0; i < 2; i++) peers[i].is_stalled = true;
    for (uint32_t i = 0; i < 2; i++)
        tickets[i] = transport_request(peers[i].transport, !i, QUESTION, text_of(""));
    for (uint32_t i = 0; i < 2; i++) peers[i].sender = g_thread_new(NULL, spend_credit, &peers[i]);
    for (uint32_t i = 0; i < 2; i++) await_full_link(&peers[i]);

    for (uint32_t i = 0; i < 2; i++) peers[i].is_stalled = false;
    for (uint32_t i = 0; i < 2; i++) {
        g_thread_join(peers[i].sender);
        const struct error *failure = transport_failure(peers[i].transport, NULL);
        assert_string_equal(failure ? failure->message : "", "");
        nng_msg *answer = transport_await(peers[i].transport, tickets[i]);
        assert_true(answer && text_is(message_text(answer), "answer"));
        nng_msg_free(answer);
    }
    for (uint32_t i = 0; i < 2; i++) take_batches(&peers[i]);
    for (uint32_t i = 0; i < 2; i++) endpoint_close(peers[i].endpoint);
    for (uint32_t i = 0; i < 2; i++) transport_close(peers[i].transport);
    g_free(peers);
    meters_free(meters);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(full_links_in_both_directions_drain)};
    return RUN_TESTS(tests);
}
