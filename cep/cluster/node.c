#include "cep/cluster/node.h"

#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { STEP_MS = 50 };
static const event_time TRIM_INTERVAL = 15 * SECOND;

void node_fail(struct cluster_node *node, const struct error *err) {
    if (!node->has_failed) node->failure = *err;
    node->has_failed = node->is_done = true;
}

void greeting_write(struct buffer *out, const struct cluster_node *node, const char *worker) {
    const char *const parts[] = {PROTOCOL_RELEASE, node->setup->cluster.name, worker,
                                 node->setup->cluster.advertised};
    for (size_t i = 0; i < COUNT_OF(parts); i++) wire_put_string(out, parts[i]);
}

struct greeting greeting_read(struct wire *wire) {
    const char *parts[4];
    for (size_t i = 0; i < COUNT_OF(parts); i++) parts[i] = wire_get_string(wire);
    return (struct greeting){parts[0], parts[1], parts[2], parts[3]};
}

char *folder_token(const struct setup *setup, bool may_make) {
    char *path = g_build_filename(setup->state, "cluster", NULL), *token = NULL;
    if (!g_file_get_contents(path, &token, NULL, NULL) && may_make) {
        token = g_uuid_string_random();
        if (!g_file_set_contents(path, token, -1, NULL)) g_free(g_steal_pointer(&token));
    }
    g_free(path);
    return token;
}

/* ---- On the endpoint's thread. */

static void receive(void *context, const struct envelope *envelope, nng_msg *payload) {
    struct cluster_node *node = context;
    pthread_mutex_lock(&node->lock);
    const struct layout *layout = node->attempt ? &node->attempt->layout : NULL;
    bool is_between_nodes = envelope->kind <= MESSAGE_DEPLOY,
         is_of_attempt = !is_between_nodes && layout && epoch_equal(envelope->epoch, layout->epoch) &&
                         envelope->host < layout->host_count && envelope->host != layout->own,
         is_taken = is_of_attempt && attempt_take(node->attempt, envelope, payload);
    pthread_mutex_unlock(&node->lock);
    if (!is_between_nodes && !is_of_attempt) {
        nng_msg_free(payload);
    } else if (!is_taken) {
        g_async_queue_push(node->inbox,
                           g_memdup2(&(struct message){*envelope, payload}, sizeof(struct message)));
        eventfd_write(node->wake_fd, 1);
    }
}

static void tick(void *context) {
    struct cluster_node *node = context;
    pthread_mutex_lock(&node->lock);
    if (node->attempt) attempt_tick(node->attempt);
    pthread_mutex_unlock(&node->lock);
}

/* ---- On the main thread. */

static void free_message(void *message) {
    nng_msg_free(((struct message *)message)->payload);
    g_free(message);
}

static void join(struct cluster_node *node) {
    const struct setup *setup = node->setup;
    struct error err;
    node->group =
        group_join((struct group_settings){&setup->kafka, setup->cluster.topic, setup->cluster.topic,
                                           node->id, setup->cluster.endpoint.timeout, &setup->log},
                   &err);
    if (!node->group) node_fail(node, &err);
}

static void take_signal(struct cluster_node *node) {
    /* Some supervisors signal both the process and its group. */
    if (node->is_leaving && steady_now() - node->leaving_since > SECOND / 2) {
        log_write(&node->setup->log, LOG_ERROR, "stopping at once, on a second signal");
        _exit(EXIT_FAILURE);
    }
    if (node->is_leaving) return;
    sd_notify(0, "STOPPING=1\nSTATUS=Stopping");
    node->is_leaving = true;
    node->leaving_since = steady_now();
}

static void reload(struct cluster_node *node) {
    if (node->lead && node->attempt) {
        coordinator_ask_reload(node->attempt->pipeline.coordinator);
    } else {
        log_write(&node->setup->log, LOG_NOTICE,
                  "only the leader reads the rule files, and this node does not lead");
    }
}

static void wait_for_news(struct cluster_node *node, int timeout_ms) {
    const struct job *job = node->attempt ? node->attempt->pipeline.job : NULL;
    struct pollfd watched[] = {{node->signal_fd, POLLIN, 0},
                               {node->reload_fd, POLLIN, 0},
                               {node->wake_fd, POLLIN, 0},
                               {job ? job_failure_fd(job) : -1, POLLIN, 0}};
    struct signalfd_siginfo caught;
    poll(watched, COUNT_OF(watched), timeout_ms);
    if (watched[0].revents && read(node->signal_fd, &caught, sizeof caught) > 0) take_signal(node);
    if (watched[1].revents && read(node->reload_fd, &caught, sizeof caught) > 0) reload(node);
    eventfd_read(node->wake_fd, &(eventfd_t){0});
}

/* A leader that has been fenced starts over as a new member, so that Kafka decides afresh. */
static void take_role(struct cluster_node *node) {
    if (node->lead && (node->must_rejoin || !lead_holds(node))) {
        log_write(&node->setup->log, LOG_WARNING, "this node no longer leads");
        node->must_rejoin |= group_assignment(node->group) != 0;
        lead_end(node);
    }
    if (node->must_rejoin) {
        node->must_rejoin = false;
        group_leave(node->group);
        join(node);
    } else if (!node->lead && !node->is_leaving && group_assignment(node->group)) {
        follow_end(node);
        lead_begin(node);
    }
}

static void serve(struct cluster_node *node) {
    event_time trim_at = steady_now() + TRIM_INTERVAL;
    for (bool is_pressed = false; !node->is_done; node->is_done |= node->is_leaving && !node->attempt) {
        wait_for_news(node, is_pressed ? 1 : STEP_MS);
        take_role(node);
        for (struct message *message; !node->is_done && (message = g_async_queue_try_pop(node->inbox));
             free_message(message))
            (node->lead ? lead_hear : follow_hear)(node, &message->envelope, message_text(message->payload));
        if (node->lead && !node->is_done) lead_step(node);
        is_pressed = !node->lead && follow_step(node);
        if (steady_now() < trim_at) continue;
        malloc_trim(0);
        trim_at = steady_now() + TRIM_INTERVAL;
    }
    lead_end(node);
    follow_end(node);
}

void node_run(struct cluster_node *node) {
    const struct setup *setup = node->setup;
    struct error err;
    node->id = arena_printf(setup->arena, "weir-%08x@%s", g_random_int(), setup->cluster.advertised);
    node->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    node->inbox = g_async_queue_new_full(free_message);
    node->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pipeline_init(&node->idle, setup);
    if ((node->wake_fd >= 0 || error_from_errno(&err, "starting")) &&
        (node->api = api_start(&node->idle, &err)) &&
        (node->endpoint =
             endpoint_open(&setup->cluster.endpoint, (struct endpoint_handler){receive, tick, node}, &err))) {
        log_write(&setup->log, LOG_INFO, "joining the cluster %s as %s, with %u slot%s", setup->cluster.name,
                  setup->cluster.advertised, setup->parallelism, plural(setup->parallelism));
        join(node);
        sd_notify(0, "READY=1\nSTATUS=In the cluster");
        serve(node);
    } else {
        node_fail(node, &err);
    }
    endpoint_close(node->endpoint);
    group_leave(node->group);
    api_stop(node->api);
    pipeline_fini(&node->idle);
    g_async_queue_unref(node->inbox);
    close(node->wake_fd);
}
