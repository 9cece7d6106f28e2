/* The main loop of a node: it tells the leadership's state machine what Kafka, the other nodes and its own
 * tasks do, and carries out the effects. */
#include "cep/cluster/node.h"

#include <glib.h>
#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/value/wire.h"
#include "cep/cluster/executor.h"
#include "connectors/kafka/group.h"

enum { STEP_MS = 50 };
static const event_time TRIM_INTERVAL = 15 * SECOND;
/* A message is lost if its link closes first. */
static const gulong LINGER_US = G_USEC_PER_SEC / 2;

struct cluster_node {
    const struct node_settings *settings;
    const struct job_spec *spec;
    const char *id;
    struct leadership *leadership;
    struct executor *executor;
    struct leader *leader; /* NULL unless it leads, or tries to. */
    struct group *group;
    struct endpoint *endpoint;
    GAsyncQueue *inbox; /* Of struct message, from the endpoint's thread. */
    int wake_fd;

    GHashTable *links; /* By address. They outlast layouts. */
    event_time redial_at;
    struct log_limit limit;
    event_time leaving_since; /* Zero unless it is leaving. */
    bool is_done, has_failed;
    struct error failure;
};

static event_time steady_now(void) {
    return clock_steady(clock_system());
}

static void fail_if(struct cluster_node *node, bool has_failed) {
    if (has_failed) node->has_failed = node->is_done = true;
}

/* ---- On the endpoint's thread. */

static void receive(void *context, const struct envelope *envelope, nng_msg *payload) {
    struct cluster_node *node = context;
    struct message *message = g_memdup2(&(struct message){*envelope, payload}, sizeof *message);
    if (executor_receive(node->executor, message)) return;
    g_async_queue_push(node->inbox, message);
    eventfd_write(node->wake_fd, 1);
}

static void tick(void *context) {
    executor_tick(((struct cluster_node *)context)->executor);
}

/* ---- Invitations and offers. */

/* The payload of both. The last is the state folder's token, or why the worker cannot work. */
enum { RELEASE, CLUSTER, WORKER, ADDRESS, DETAIL, GREETING_PARTS };

static void send_to(struct cluster_node *node, const char *address, struct envelope envelope,
                    struct text payload) {
    struct peer_link *link = g_hash_table_lookup(node->links, address);
    if (!link || link_is_broken(link))
        g_hash_table_insert(node->links, g_strdup(address), link = link_open(node->endpoint, address));
    link_send(link, envelope, payload);
}

/* A link may lose everything without breaking, so those for greetings are made anew now and then. */
static void expire_links(struct cluster_node *node) {
    if (steady_now() < node->redial_at) return;
    g_hash_table_remove_all(node->links);
    node->redial_at = steady_now() + node->spec->cluster.endpoint.timeout;
}

static void greet(struct cluster_node *node, const char *address, struct envelope envelope,
                  const char *worker, const char *detail) {
    const struct cluster_spec *cluster = &node->spec->cluster;
    const char *parts[GREETING_PARTS] = {(PROTOCOL_RELEASE), cluster->name, worker, cluster->advertised,
                                         detail};
    struct buffer out = {0};
    for (size_t i = 0; i < GREETING_PARTS; i++) wire_put_string(&out, parts[i]);
    send_to(node, address, envelope, buffer_text(&out));
    buffer_fini(&out);
}

static void invite(struct cluster_node *node, struct epoch epoch, const char *id) {
    char *token = folder_token(node->spec, false);
    greet(node, strchr(id, '@') + 1, (struct envelope){epoch, .kind = MESSAGE_INVITE}, id,
          token ? token : "");
    g_free(token);
}

static void offer(struct cluster_node *node, struct epoch epoch, const char *const *invitation) {
    const struct job_spec *spec = node->spec;
    char *token = folder_token(spec, false);
    struct error err = {""};
    if (strcmp(invitation[RELEASE], PROTOCOL_RELEASE) != 0) {
        error_set(&err,
                  "the cluster refuses this node: it is %s, and the leader at %s is %s; all nodes must be of "
                  "one release",
                  PROTOCOL_RELEASE, invitation[ADDRESS], invitation[RELEASE]);
        node->failure = err;
        fail_if(node, true);
    } else if (g_strcmp0(token, invitation[DETAIL]) != 0) {
        error_set(&err, "the state folder of %s is not the leader's; all nodes must share one",
                  spec->cluster.advertised);
    } else if (access(spec->state, W_OK)) {
        error_from_errno(&err, "%s cannot write to the state folder", spec->cluster.advertised);
    }
    if (*err.message && !node->is_done) log_limited(&spec->log, &node->limit, "%s", err.message);
    g_free(token);
    expire_links(node);
    greet(node, invitation[ADDRESS], (struct envelope){epoch, MESSAGE_OFFER, 0, spec->parallelism}, node->id,
          err.message);
    if (node->is_done) g_usleep(LINGER_US);
}

static void handle_greeting(struct cluster_node *node, const struct envelope *envelope, struct wire wire) {
    const char *parts[GREETING_PARTS];
    for (size_t i = 0; i < GREETING_PARTS; i++) parts[i] = wire_get_string(&wire);
    if (strcmp(parts[CLUSTER], node->spec->cluster.name) != 0) return;
    if (envelope->kind == MESSAGE_OFFER) {
        struct error refusal;
        error_set(&refusal, "it is %s, and this leader is %s", parts[RELEASE], PROTOCOL_RELEASE);
        leadership_on_offer(node->leadership, steady_now(), envelope, parts[WORKER],
                            strcmp(parts[RELEASE], PROTOCOL_RELEASE) == 0 ? parts[DETAIL] : refusal.message);
    } else if (strcmp(parts[WORKER], node->id) == 0 &&
               leadership_on_message(node->leadership, envelope, text_of(""))) {
        offer(node, envelope->epoch, parts);
    }
}

/* ---- Effects. */

static void join_group(struct cluster_node *node) {
    const struct job_spec *spec = node->spec;
    group_leave(node->group);
    node->group = group_join((struct group_settings){&spec->kafka, spec->cluster.topic, node->id,
                                                     spec->cluster.endpoint.timeout, &spec->log},
                             &node->failure);
    fail_if(node, !node->group);
}

static void carry_out(void *context, enum leadership_effect effect, uint32_t subject, const char *text) {
    struct cluster_node *node = context;
    const struct layout *layout = leadership_layout(node->leadership);
    const struct log *log = &node->spec->log;
    switch (effect) {
    case LEADERSHIP_CLAIM:
        fail_if(node, !(node->leader = leader_claim(node->settings, &node->failure)));
        break;
    case LEADERSHIP_TAKE_OVER:
        fail_if(node, !leader_take_over(node->leader, layout->epoch.leader, &node->failure));
        break;
    case LEADERSHIP_RESIGN: leader_resign(g_steal_pointer(&node->leader)); break;
    case LEADERSHIP_REJOIN: join_group(node); break;
    case LEADERSHIP_REVIEW_PLAN: leader_review_plan(node->leader); return;
    case LEADERSHIP_REJECT_PLAN: leader_reject_plan(node->leader, text); break;
    case LEADERSHIP_INVITE: invite(node, layout->epoch, text); break;
    case LEADERSHIP_DEPLOY: executor_deploy(node->executor, node->endpoint, *layout, node->leader); break;
    case LEADERSHIP_SEND:
        executor_send(node->executor, subject);
        if (subject == MESSAGE_DONE && layout->host_count > 1) g_usleep(LINGER_US);
        break;
    case LEADERSHIP_BLAME:
        log_write(log, subject == layout->own ? LOG_ERROR : LOG_WARNING,
                  "this node's share of the job has ended: %s", text);
        send_to(node, executor_leader_address(node->executor),
                (struct envelope){layout->epoch, MESSAGE_FAILED, layout->own, subject}, text_of(text));
        break;
    case LEADERSHIP_LAUNCH: executor_launch(node->executor); break;
    case LEADERSHIP_STOP:
        log_write(log, LOG_INFO, "stopping the job at a checkpoint, as %s", text);
        INVARIANT(executor_job(node->executor));
        job_stop(executor_job(node->executor));
        break;
    case LEADERSHIP_CANCEL: executor_cancel(node->executor); break;
    case LEADERSHIP_WARN: log_write(log, LOG_WARNING, "%s", text); break;
    case LEADERSHIP_EXIT:
        if (text) error_set(&node->failure, "%s", text);
        fail_if(node, text != NULL);
        node->is_done = true;
        break;
    }
    /* The next tick need not wait to tell what came of it. A review is asked for at every tick. */
    eventfd_write(node->wake_fd, 1);
}

/* ---- Inputs. */

static void take_signal(struct cluster_node *node) {
    /* Some supervisors signal both the process and its group. */
    if (node->leaving_since && steady_now() - node->leaving_since > SECOND / 2) {
        log_write(&node->spec->log, LOG_ERROR, "stopping at once, on a second signal");
        _exit(EXIT_FAILURE);
    }
    if (node->leaving_since) return;
    sd_notify(0, "STOPPING=1\nSTATUS=Stopping");
    node->leaving_since = steady_now();
}

static void wait_for_input(struct cluster_node *node, int timeout_ms) {
    const struct job *job = executor_job(node->executor);
    struct pollfd watched[] = {{node->settings->signal_fd, POLLIN, 0},
                               {node->settings->reload_fd, POLLIN, 0},
                               {node->wake_fd, POLLIN, 0},
                               {job ? job_failure_fd(job) : -1, POLLIN, 0}};
    struct signalfd_siginfo caught;
    poll(watched, COUNT_OF(watched), timeout_ms);
    if (watched[0].revents && read(watched[0].fd, &caught, sizeof caught) > 0) take_signal(node);
    if (watched[1].revents && read(watched[1].fd, &caught, sizeof caught) > 0 &&
        !executor_reload(node->executor))
        log_write(&node->spec->log, LOG_NOTICE,
                  "only the leader reads the rule files, and this node does not lead");
    eventfd_read(node->wake_fd, &(eventfd_t){0});
}

static void handle(struct cluster_node *node, const struct envelope *envelope, struct text payload) {
    if (envelope->kind <= MESSAGE_OFFER) {
        handle_greeting(node, envelope, (struct wire){payload, false});
    } else if (!leadership_on_message(node->leadership, envelope, payload)) {
        return;
    } else if (envelope->kind == MESSAGE_DEPLOY) {
        executor_join(node->executor, node->endpoint, *leadership_layout(node->leadership), payload);
    } else {
        executor_handle(node->executor, envelope, payload);
    }
}

/* True if it should come again very soon. */
static bool step(struct cluster_node *node) {
    for (struct message *message; !node->is_done && (message = g_async_queue_try_pop(node->inbox));
         message_free(message))
        handle(node, &message->envelope, message_text(message->payload));
    if (node->is_done) return false;
    char **members = group_members(node->group);
    struct node_view view = {.now = steady_now(),
                             .wall_ms = (uint64_t)(clock_wall(clock_system()) / MILLISECOND),
                             .is_leaving = node->leaving_since != 0,
                             .assignment = group_assignment(node->group),
                             .members = (const char *const *)members};
    bool is_busy = executor_step(node->executor, &view);
    if (node->leader) {
        leader_observe(node->leader, &view);
        expire_links(node);
    }
    leadership_on_tick(node->leadership, &view);
    g_strfreev(members);
    return is_busy;
}

static void serve(struct cluster_node *node) {
    const struct job_spec *spec = node->spec;
    node->id = arena_printf(spec->arena, "weir-%08x@%s", g_random_int(), spec->cluster.advertised);
    node->links = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)link_free);
    node->leadership =
        leadership_new((struct leadership_settings){node->id, spec->parallelism, spec->cluster.least_nodes,
                                                    spec->cluster.endpoint.timeout, carry_out, node});
    log_write(&spec->log, LOG_INFO, "joining the cluster %s as %s, with %u slot%s", spec->cluster.name,
              spec->cluster.advertised, spec->parallelism, plural(spec->parallelism));
    join_group(node);
    sd_notify(0, "READY=1\nSTATUS=In the cluster");
    for (event_time trim_at = steady_now() + TRIM_INTERVAL; !node->is_done;) {
        int timeout_ms = step(node) ? 1 : STEP_MS;
        if (!node->is_done) wait_for_input(node, timeout_ms);
        if (steady_now() < trim_at) continue;
        malloc_trim(0);
        trim_at = steady_now() + TRIM_INTERVAL;
    }
    executor_cancel(node->executor);
    leader_resign(node->leader);
    leadership_free(node->leadership);
    g_hash_table_unref(node->links);
    endpoint_close(node->endpoint);
    group_leave(node->group);
}

bool node_run(const struct node_settings *settings, struct error *err) {
    struct cluster_node node = {.settings = settings, .spec = settings->spec};
    if ((node.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) return error_from_errno(err, "starting");
    node.inbox = g_async_queue_new_full(message_free);
    if ((node.executor = executor_open(settings, &node.failure))) {
        struct endpoint_handler handler = {receive, tick, &node};
        if ((node.endpoint = endpoint_open(&node.spec->cluster.endpoint, handler, &node.failure)))
            serve(&node);
        executor_close(node.executor);
    }
    g_async_queue_unref(node.inbox);
    close(node.wake_fd);
    *err = node.failure;
    return node.is_done && !node.has_failed;
}
