/* The life of one layout's pipeline, on the leader and on a worker alike. */
#include <poll.h>

#include "cep/cluster/node.h"
#include "cep/config/job_config.h"
#include "cep/tables/remote_lookup.h"

static bool read_config(const struct cluster_node *node, struct setup *setup, const json_t *job_config,
                        struct error *err) {
    struct diagnostics diagnostics = {0};
    bool ok = job_config_load(setup, job_config, node->config, node->path, &diagnostics) ||
              error_set(err, "%s", diagnostics_plain_text(&diagnostics));
    diagnostics_fini(&diagnostics);
    setup->readable = node->setup->readable;
    setup->colour = node->setup->colour;
    return ok;
}

struct attempt *attempt_new(struct cluster_node *node, const json_t *job_config, struct layout layout,
                            struct store_term term, struct error *err) {
    struct attempt *attempt = alloc_zeroed(1, sizeof *attempt);
    struct setup *setup = &attempt->setup;
    struct store *store = &attempt->pipeline.store;
    setup_init(setup, true);
    bool ok = read_config(node, setup, job_config, err);
    attempt->layout = layout;
    attempt->layout.hosts = arena_copy(setup->arena, layout.hosts, layout.host_count * sizeof *layout.hosts);
    for (uint32_t i = 0; i < layout.host_count; i++)
        attempt->layout.hosts[i].address = arena_printf(setup->arena, "%s", layout.hosts[i].address);
    attempt->shards = (struct shards){
        .layout = &attempt->layout, .store = store, .broadcast_bytes = setup->cluster.broadcast_bytes};
    attempt->reports = reports_new();
    setup->shards = &attempt->shards;
    setup->parallelism = layout_slots(&layout);
    /* The limit is each node's own, and its tasks share it out as if they were all the job's. */
    setup->limits.state_bytes =
        setup->limits.state_bytes / layout.hosts[layout.own].slots * setup->parallelism;
    pipeline_init(&attempt->pipeline, setup);
    if (ok && store_share(store, setup->state, term, err)) return attempt;
    attempt_end(node, attempt);
    return NULL;
}

void attempt_partition(struct attempt *attempt, const char *table) {
    struct shards *shards = &attempt->shards;
    if (shards_find(shards, table) >= 0) return;
    shards->tables =
        arena_extend(attempt->setup.arena, shards->tables, shards->count, sizeof *shards->tables);
    shards->tables[shards->count++].name = arena_printf(attempt->setup.arena, "%s", table);
}

struct asking {
    struct message message;
    struct transport *transport;
};

static void answer_api(void *item, void *api) {
    struct asking *asking = item;
    struct buffer answer = {0};
    api_answer_node(api, asking->message.envelope.kind, message_text(asking->message.payload), &answer);
    transport_reply(asking->transport, &asking->message.envelope, buffer_text(&answer));
    buffer_fini(&answer);
    nng_msg_free(asking->message.payload);
    g_free(asking);
}

void attempt_connect(struct cluster_node *node, struct attempt *attempt) {
    attempt->followers.transport = attempt->pipeline.shared.transport =
        transport_open(node->endpoint, &attempt->layout, attempt->setup.meters);
    attempt->askers = g_thread_pool_new(answer_api, node->api, -1, false, NULL);
    pthread_mutex_lock(&node->lock);
    node->attempt = attempt;
    pthread_mutex_unlock(&node->lock);
}

bool attempt_lay_out(struct cluster_node *node, struct attempt *attempt, struct error *err) {
    pthread_mutex_lock(&node->lock);
    for (struct partitioned *table = attempt->shards.tables;
         table < attempt->shards.tables + attempt->shards.count; table++) {
        const struct variable *variable =
            catalog_find_id(rule_registry_catalog(attempt->pipeline.shared.registry), table->name, false);
        table->rows = variable ? variable->rows : NULL;
    }
    pthread_mutex_unlock(&node->lock);
    return pipeline_lay_out(&attempt->pipeline, err);
}

void attempt_launch(struct cluster_node *node) {
    api_use(node->api, &node->attempt->pipeline);
    job_launch(node->attempt->pipeline.job);
    node->attempt->is_launched = true;
    api_set_job(node->api, true);
}

static void disconnect(struct cluster_node *node, struct attempt *attempt) {
    struct pipeline *pipeline = &attempt->pipeline;
    struct error err = {"the layout has ended"};
    transport_fail(pipeline->shared.transport, attempt->layout.own, &err);
    rule_registry_close(pipeline->shared.registry);
    pthread_mutex_lock(&node->lock);
    node->attempt = NULL;
    pthread_mutex_unlock(&node->lock);
    api_set_job(node->api, false);
    api_use(node->api, &node->idle);
    g_thread_pool_free(attempt->askers, false, true);
    if (pipeline->job) job_finish(pipeline->job, &err);
    transport_close(pipeline->shared.transport);
    for (struct message *message; (message = g_queue_pop_head(&attempt->deferred)); g_free(message))
        nng_msg_free(message->payload);
}

void attempt_end(struct cluster_node *node, struct attempt *attempt) {
    if (!attempt) return;
    if (attempt == node->attempt) disconnect(node, attempt);
    pipeline_fini(&attempt->pipeline);
    setup_fini(&attempt->setup);
    reports_free(attempt->reports);
    g_free(attempt->shards.outgrown);
    free(attempt);
}

static bool is_readable(int fd) {
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0;
}

bool attempt_has_finished(const struct attempt *attempt) {
    return attempt->is_launched && is_readable(job_finished_fd(attempt->pipeline.job));
}

const struct error *attempt_failure(const struct attempt *attempt, uint32_t *host) {
    const struct job *job = attempt->pipeline.job;
    bool has_job_failed = job && is_readable(job_failure_fd(job));
    *host = attempt->layout.own;
    const struct error *failure = transport_failure(attempt->pipeline.shared.transport, host);
    return failure ? failure : has_job_failed ? job_failure(job) : NULL;
}

static void answer_or_defer(struct attempt *attempt, struct message *message) {
    if (!remote_lookup_answer(&attempt->shards, attempt->pipeline.shared.transport, &message->envelope,
                              message_text(message->payload))) {
        g_queue_push_tail(&attempt->deferred, message);
        return;
    }
    nng_msg_free(message->payload);
    g_free(message);
}

bool attempt_take(struct attempt *attempt, const struct envelope *envelope, nng_msg *payload) {
    struct asking asking = {{*envelope, payload}, attempt->pipeline.shared.transport};
    if (transport_receive(asking.transport, envelope, payload)) return true;
    if (envelope->kind < MESSAGE_ROWS) return false;
    if (envelope->kind == MESSAGE_ROWS) {
        answer_or_defer(attempt, g_memdup2(&asking.message, sizeof asking.message));
    } else {
        g_thread_pool_push(attempt->askers, g_memdup2(&asking, sizeof asking), NULL);
    }
    return true;
}

void attempt_tick(struct attempt *attempt) {
    transport_tick(attempt->pipeline.shared.transport);
    for (guint count = attempt->deferred.length; count; count--)
        answer_or_defer(attempt, g_queue_pop_head(&attempt->deferred));
}
