/* A worker: offers its slots to the leader, runs its share of each attempt, and keeps its registry as the
 * leader's. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cep/cluster/node.h"
#include "cep/state/saved_rules.h"

/* With a sink that is dead, a leader may need 20 s to stop. */
static const event_time LEAVING_PATIENCE = 30 * SECOND, REPORT_INTERVAL = 500 * MILLISECOND;

static void end_attempt(struct cluster_node *node) {
    checkpoint_free(g_steal_pointer(&node->following.shards));
    attempt_end(node, node->attempt);
}

void follow_end(struct cluster_node *node) {
    end_attempt(node);
    link_free(g_steal_pointer(&node->following.link));
    g_free(g_steal_pointer(&node->following.leader));
}

/* This link outlasts attempts. */
static void tell_leader(struct cluster_node *node, uint32_t kind, uint32_t host, uint64_t subject,
                        struct text payload) {
    struct following *following = &node->following;
    if (following->link)
        link_send(following->link, (struct envelope){following->epoch, kind, host, subject}, payload);
}

/* An invitation that comes again may mean that the answers do not get through. */
static void link_to(struct cluster_node *node, const char *leader) {
    struct following *following = &node->following;
    if (following->link && !link_is_broken(following->link) && strcmp(leader, following->leader) == 0 &&
        steady_now() - following->linked_at < endpoint_timeout(node->endpoint))
        return;
    link_free(following->link);
    g_free(following->leader);
    following->link = link_open(node->endpoint, leader);
    following->leader = g_strdup(leader);
    following->linked_at = steady_now();
}

static void hear_invitation(struct cluster_node *node, const struct envelope *envelope, struct wire *wire) {
    const struct setup *setup = node->setup;
    struct greeting greeting = greeting_read(wire);
    if (strcmp(greeting.cluster, setup->cluster.name) != 0 || strcmp(greeting.worker, node->id) != 0) return;
    node->following.epoch = envelope->epoch;
    end_attempt(node);
    if (node->is_leaving) return;
    link_to(node, greeting.address);
    char *token = folder_token(setup, false);
    struct error err = {""};
    if (strcmp(greeting.release, PROTOCOL_RELEASE) != 0) {
        error_set(&err,
                  "the cluster refuses this node: it is %s, and the leader at %s is %s; all nodes must be of "
                  "one release",
                  PROTOCOL_RELEASE, greeting.address, greeting.release);
        node_fail(node, &err);
    } else if (g_strcmp0(token, wire_get_string(wire)) != 0) {
        error_set(&err, "the state folder of %s is not the leader's; all nodes must share one",
                  setup->cluster.advertised);
    } else if (access(setup->state, W_OK)) {
        error_from_errno(&err, "%s cannot write to the state folder", setup->cluster.advertised);
    }
    if (*err.message && !node->is_done) log_limited(&setup->log, &node->following.limit, "%s", err.message);
    struct buffer offer = {0};
    greeting_write(&offer, node, node->id);
    wire_put_string(&offer, err.message);
    tell_leader(node, MESSAGE_OFFER, 0, setup->parallelism, buffer_text(&offer));
    if (node->is_done) let_messages_leave();
    buffer_fini(&offer);
    g_free(token);
}

static void give_up(struct cluster_node *node, uint32_t own, uint32_t culprit, const struct error *err) {
    log_write(&node->setup->log, own == culprit ? LOG_ERROR : LOG_WARNING,
              "this node's share of the job has ended: %s", err->message);
    tell_leader(node, MESSAGE_FAILED, own, culprit, text_of(err->message));
    end_attempt(node);
}

static bool restore(struct attempt *attempt, struct wire *wire, struct error *err) {
    struct coordinator *coordinator = attempt->pipeline.coordinator;
    for (size_t count = wire_get_count(wire); count; count--)
        attempt_partition(attempt, wire_get_string(wire));
    uint64_t number = wire_get(wire);
    mirror_read_fields(attempt->pipeline.shared.registry, wire);
    struct checkpoint *checkpoint = number ? store_load_exactly(&attempt->pipeline.store, number, err) : NULL;
    if ((number && !checkpoint) || !coordinator_resume(coordinator, &attempt->setup, checkpoint, err) ||
        !mirror_read_updates(attempt->pipeline.shared.registry, wire, err))
        return false;
    coordinator_follow(coordinator);
    return true;
}

static void hear_deployment(struct cluster_node *node, const struct envelope *envelope, struct wire *wire) {
    struct host hosts[PARALLELISM_MAX];
    struct layout layout = {envelope->epoch, hosts, (uint32_t)wire_get_count(wire),
                            (uint32_t)envelope->subject};
    if (layout.host_count > PARALLELISM_MAX || !layout.own || layout.own >= layout.host_count) return;
    for (uint32_t i = 0; i < layout.host_count; i++) {
        hosts[i].address = wire_get_string(wire);
        hosts[i].slots = (uint32_t)wire_get(wire);
    }
    node->following.epoch = envelope->epoch;
    end_attempt(node);
    json_t *job_config = json_loads(wire_get_string(wire), 0, NULL);
    struct error err;
    struct attempt *attempt =
        attempt_new(node, job_config, layout, (struct store_term){.number = layout.epoch.leader}, &err);
    json_decref(job_config);
    if (attempt) attempt_connect(node, attempt);
    if (attempt && restore(attempt, wire, &err) && attempt_lay_out(node, attempt, &err)) {
        transport_send(attempt->pipeline.shared.transport, 0, MESSAGE_READY, 0, text_of(""));
    } else {
        give_up(node, layout.own, layout.own, &err);
    }
}

static void start(struct cluster_node *node) {
    const struct layout *layout = &node->attempt->layout;
    log_write(&node->setup->log, LOG_NOTICE, "working for the leader at %s, as one of %u nodes",
              layout->hosts->address, layout->host_count);
    coordinator_note_launch(node->attempt->pipeline.coordinator);
    attempt_launch(node);
}

static void take_updates(struct cluster_node *node, struct wire *wire) {
    struct rule_registry *registry = node->attempt->pipeline.shared.registry;
    struct error err;
    mirror_read_fields(registry, wire);
    if (mirror_read_updates(registry, wire, &err)) {
        rule_registry_seal(registry);
    } else {
        give_up(node, node->attempt->layout.own, node->attempt->layout.own, &err);
    }
}

static void take_applied(struct rule_registry *registry, uint64_t number, struct wire *wire) {
    struct update *update = rule_registry_pending(registry, number);
    update->time = wire_get_signed(wire);
    rule_registry_applied(registry, update);
}

void follow_hear(struct cluster_node *node, const struct envelope *envelope, struct text payload) {
    struct wire wire = {payload, false};
    if (epoch_before(envelope->epoch, node->following.epoch)) return;
    if (envelope->kind == MESSAGE_INVITE) hear_invitation(node, envelope, &wire);
    if (envelope->kind == MESSAGE_DEPLOY) hear_deployment(node, envelope, &wire);
    if (!node->attempt || !epoch_equal(envelope->epoch, node->attempt->layout.epoch)) return;
    struct rule_registry *registry = node->attempt->pipeline.shared.registry;
    switch (envelope->kind) {
    case MESSAGE_START: start(node); break;
    case MESSAGE_DONE: node->is_done = true; break;
    case MESSAGE_UPDATES: take_updates(node, &wire); break;
    case MESSAGE_APPLIED: take_applied(registry, envelope->subject, &wire); break;
    case MESSAGE_SAVE:
        node->following.shards = checkpoint_new(0);
        saved_rules_write_shards(registry, (event_time)envelope->subject, node->following.shards);
        break;
    default: break;
    }
}

/* Every task has passed a barrier, and so has no more use for the checkpoint that it started from. */
static void hand_in_share(struct cluster_node *node) {
    struct attempt *attempt = node->attempt;
    struct coordinator *coordinator = attempt->pipeline.coordinator;
    struct checkpoint *share = job_take_share(attempt->pipeline.job);
    if (!share) return;
    struct error err;
    checkpoint_merge(share, g_steal_pointer(&node->following.shards));
    bool ok = store_write_share(&attempt->pipeline.store, share, attempt->layout.own, &err);
    bool lacks_room = !ok && (errno == ENOSPC || errno == EDQUOT);
    transport_send(attempt->pipeline.shared.transport, 0, MESSAGE_SAVED,
                   (share->is_provisional ? SHARE_IS_PROVISIONAL : 0U) | (lacks_room ? SHARE_LACKS_ROOM : 0U),
                   text_of(ok ? "" : err.message));
    checkpoint_free(share);
    coordinator_note_barrier(coordinator);
}

static void report(struct cluster_node *node) {
    struct pipeline *pipeline = &node->attempt->pipeline;
    struct buffer out = {0};
    report_write(node->attempt->reports, &pipeline->shared, &out);
    transport_send(pipeline->shared.transport, 0, MESSAGE_REPORT, 0, buffer_text(&out));
    buffer_fini(&out);
    if (node->is_leaving) transport_send(pipeline->shared.transport, 0, MESSAGE_LEAVE, 0, text_of(""));
    rule_registry_tidy_tables(pipeline->shared.registry);
    node->following.report_at = steady_now() + REPORT_INTERVAL;
}

bool follow_step(struct cluster_node *node) {
    struct attempt *attempt = node->attempt;
    if (!attempt) return false;
    uint32_t culprit = 0;
    const struct error *failure = attempt_failure(attempt, &culprit);
    /* After a clean stop the others go away in any order. */
    if (!failure && attempt_has_finished(attempt)) attempt->has_stopped = true;
    if (failure && !attempt->has_stopped) {
        give_up(node, attempt->layout.own, culprit, failure);
    } else if (failure || (node->is_leaving && steady_now() - node->leaving_since > LEAVING_PATIENCE)) {
        end_attempt(node);
    } else {
        if (node->following.shards) hand_in_share(node);
        if (attempt->is_launched && steady_now() >= node->following.report_at) report(node);
    }
    return node->following.shards != NULL;
}
