/* Every node builds the same graph from the plan, and runs its own tasks of it. The leader restores the last
 * checkpoint and loads the rules, and then sends each worker the hosts, the plan, the partitioned tables, the
 * checkpoint's number and its own rule registry. A worker's registry mirrors the leader's from then on.
 *
 * At a checkpoint each worker writes its share to the state folder, and the leader merges the shares into one
 * file, of the same format as that of a node alone. */
#include "cep/cluster/executor.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cep/api/api.h"
#include "cep/cluster/reports.h"
#include "cep/control/disk_watch.h"
#include "cep/state/saved_tables.h"
#include "cep/tables/remote_lookup.h"

static const event_time REPORT_INTERVAL = 500 * MILLISECOND, ACTIVITY_INTERVAL = 100 * MILLISECOND;

/* This node's part of one layout. */
struct deployment {
    struct job_spec spec;
    struct pipeline pipeline;
    struct layout layout;
    struct shards shards;
    struct transport *transport; /* NULL until it is connected. */
    struct reports *reports;
    struct disk_watch *disk;
    GThreadPool *api_threads; /* They answer other nodes' APIs. */
    GQueue deferred;          /* Requests for rows. The endpoint's thread has them. */
    bool is_launched, has_failed;
    struct error failure; /* In anything but the tasks and the transport. */

    struct followers followers; /* On the leader. */
    uint64_t restored_number;
    struct saved_tables *saved_tables; /* On a worker. */
    struct checkpoint
        *tables; /* On a worker: its part of them, while the barrier has yet to pass its tasks. */
    event_time report_at, activity_at;
};

struct executor {
    const struct node_settings *node;
    struct pipeline idle; /* What the API shows between layouts. */
    struct api *api;
    GHashTable *outgrown; /* Tables that are too large to broadcast, though no checkpoint shows it yet. */
    bool is_in_doubt;
    struct deployment *deployment; /* NULL between two. */
    pthread_mutex_t lock;
    struct deployment *connected; /* The same, while the endpoint's thread may use it, with the lock held. */
};

void message_free(void *message) {
    nng_msg_free(((struct message *)message)->payload);
    g_free(message);
}

struct executor *executor_open(const struct node_settings *node, struct error *err) {
    struct executor *executor = alloc_bytes(sizeof *executor);
    *executor = (struct executor){.node = node, .lock = PTHREAD_MUTEX_INITIALIZER};
    executor->outgrown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pipeline_init(&executor->idle, node->spec);
    if ((executor->api = api_start(&executor->idle, err))) return executor;
    executor_close(executor);
    return NULL;
}

void executor_close(struct executor *executor) {
    api_stop(executor->api);
    pipeline_fini(&executor->idle);
    g_hash_table_unref(executor->outgrown);
    free(executor);
}

/* ---- On the endpoint's thread, and the API's. */

static void answer_api(void *item, void *context) {
    const struct executor *executor = context;
    struct message *message = item;
    struct buffer answer = {0};
    api_answer_node(executor->api, message->envelope.kind, message_text(message->payload), &answer);
    transport_reply(executor->deployment->transport, &message->envelope, buffer_text(&answer));
    buffer_fini(&answer);
    message_free(message);
}

static void answer_rows(struct deployment *deployment, struct message *message) {
    if (remote_lookup_answer(&deployment->shards, deployment->transport, &message->envelope,
                             message_text(message->payload))) {
        message_free(message);
    } else {
        g_queue_push_tail(&deployment->deferred, message);
    }
}

static bool receive(struct deployment *deployment, struct message *message) {
    const struct envelope *envelope = &message->envelope;
    if (envelope->kind <= MESSAGE_DEPLOY || !epoch_equal(envelope->epoch, deployment->layout.epoch) ||
        envelope->host >= deployment->layout.host_count || envelope->host == deployment->layout.own)
        return false;
    if (transport_receive(deployment->transport, envelope, message->payload)) {
        g_free(message);
    } else if (envelope->kind == MESSAGE_ACTIVITY) {
        activity_merge(deployment->pipeline.shared.activity,
                       &(struct wire){message_text(message->payload), false});
        message_free(message);
    } else if (envelope->kind == MESSAGE_ROWS) {
        answer_rows(deployment, message);
    } else {
        return envelope->kind > MESSAGE_ROWS && g_thread_pool_push(deployment->api_threads, message, NULL);
    }
    return true;
}

bool executor_receive(struct executor *executor, struct message *message) {
    pthread_mutex_lock(&executor->lock);
    bool is_taken = executor->connected && receive(executor->connected, message);
    pthread_mutex_unlock(&executor->lock);
    return is_taken;
}

void executor_tick(struct executor *executor) {
    pthread_mutex_lock(&executor->lock);
    struct deployment *deployment = executor->connected;
    if (deployment) transport_tick(deployment->transport);
    for (guint count = deployment ? deployment->deferred.length : 0; count; count--)
        answer_rows(deployment, g_queue_pop_head(&deployment->deferred));
    pthread_mutex_unlock(&executor->lock);
}

/* ---- Deploying, on any node. */

/* Reads the plan and opens the store. It copies the hosts. */
static struct deployment *begin(struct executor *executor, const json_t *job_config, struct layout layout,
                                struct store_term term) {
    struct deployment *deployment = executor->deployment = alloc_zeroed(1, sizeof *deployment);
    struct job_spec *spec = &deployment->spec;
    struct store *store = &deployment->pipeline.store;
    bool ok = plan_load(executor->node, job_config, spec, &deployment->failure);
    layout.hosts = arena_copy(spec->arena, layout.hosts, layout.host_count * sizeof *layout.hosts);
    for (uint32_t i = 0; i < layout.host_count; i++)
        layout.hosts[i].address = arena_printf(spec->arena, "%s", layout.hosts[i].address);
    deployment->layout = layout;
    deployment->shards = (struct shards){
        .layout = &deployment->layout, .store = store, .broadcast_bytes = spec->cluster.broadcast_bytes};
    deployment->reports = reports_new();
    spec->readable = executor->node->spec->readable;
    spec->colour = executor->node->spec->colour;
    spec->shards = &deployment->shards;
    spec->parallelism = layout_slots(&layout);
    /* The limit is each node's own, and its tasks share it out as if they were all the job's. */
    spec->limits.state_bytes = spec->limits.state_bytes / layout.hosts[layout.own].slots * spec->parallelism;
    pipeline_init(&deployment->pipeline, spec);
    if (ok) deployment->disk = disk_watch_of_node(spec, layout.hosts[layout.own].address);
    deployment->has_failed = !ok || !store_share(store, spec->state, term, &deployment->failure);
    return deployment;
}

static void partition_table(struct deployment *deployment, const char *table) {
    struct shards *shards = &deployment->shards;
    if (shards_find(shards, table) >= 0) return;
    shards->tables =
        arena_extend(deployment->spec.arena, shards->tables, shards->count, sizeof *shards->tables);
    shards->tables[shards->count++].name = arena_printf(deployment->spec.arena, "%s", table);
}

static void set_connected(struct executor *executor, struct deployment *deployment) {
    pthread_mutex_lock(&executor->lock);
    executor->connected = deployment;
    pthread_mutex_unlock(&executor->lock);
}

static void connect_hosts(struct executor *executor, struct endpoint *endpoint) {
    struct deployment *deployment = executor->deployment;
    deployment->transport = transport_open(endpoint, &deployment->layout, deployment->spec.meters);
    deployment->followers.transport = deployment->pipeline.shared.transport = deployment->transport;
    deployment->api_threads = g_thread_pool_new(answer_api, executor, -1, false, NULL);
    set_connected(executor, deployment);
}

/* Once the coordinator has its opening. */
static void lay_out(struct executor *executor) {
    struct deployment *deployment = executor->deployment;
    const struct catalog *catalog = rule_registry_catalog(deployment->pipeline.shared.registry);
    pthread_mutex_lock(&executor->lock);
    for (size_t i = 0; i < deployment->shards.count; i++) {
        const struct variable *variable = catalog_find_id(catalog, deployment->shards.tables[i].name, false);
        deployment->shards.tables[i].rows = variable ? variable->rows : NULL;
    }
    pthread_mutex_unlock(&executor->lock);
    deployment->has_failed = !pipeline_lay_out(&deployment->pipeline, &deployment->failure);
}

/* ---- Deploying on the leader. */

static void place_tables(struct deployment *deployment, const struct checkpoint *checkpoint,
                         GHashTable *outgrown) {
    GHashTable *sizes = table_sizes(checkpoint);
    GHashTableIter iterator;
    void *name = NULL, *bytes = NULL;
    for (g_hash_table_iter_init(&iterator, sizes); g_hash_table_iter_next(&iterator, &name, &bytes);) {
        if (GPOINTER_TO_SIZE(bytes) > deployment->shards.broadcast_bytes) partition_table(deployment, name);
    }
    for (g_hash_table_iter_init(&iterator, outgrown); g_hash_table_iter_next(&iterator, &name, NULL);)
        partition_table(deployment, name);
    g_hash_table_unref(sizes);
}

static bool prepare(struct executor *executor, struct leader *leader, struct error *err) {
    struct deployment *deployment = executor->deployment;
    struct pipeline *pipeline = &deployment->pipeline;
    struct job_spec *spec = &deployment->spec;
    struct checkpoint *checkpoint = NULL;
    spec->leader_check = (struct leader_check){leader_confirm, leader};
    store_sweep(&pipeline->store);
    if (!store_load(&pipeline->store, &spec->log, &checkpoint, err)) return false;
    deployment->restored_number = pipeline->store.good_number;
    place_tables(deployment, checkpoint, executor->outgrown);
    if (!coordinator_resume(pipeline->coordinator, spec, checkpoint, err)) return false;
    /* A file that is new to the plan is no old copy of the one that was loaded, whatever its age. */
    for (size_t i = 0; i < spec->table_count; i++) {
        const char *file = spec->tables[i].file;
        if (!file || !leader_changes_table(leader, spec->tables[i].name)) continue;
        if (access(file, R_OK)) return error_from_errno(err, "reading %s", file);
        coordinator_require_table_file(pipeline->coordinator, i);
    }
    coordinator_lead(pipeline->coordinator, &deployment->followers);
    struct diagnostics diagnostics = {0};
    if (pipeline_load_rules(pipeline, &diagnostics) && !diagnostics.errors) {
        log_diagnostics(&spec->log, &diagnostics);
        return coordinator_prepare(pipeline->coordinator, executor->node->signal_fd, err);
    }
    error_set(err, "%s", diagnostics_plain_text(&diagnostics));
    diagnostics_fini(&diagnostics);
    return false;
}

static void send_deployment(struct deployment *deployment, const json_t *job_config) {
    const struct layout *layout = &deployment->layout;
    const struct shards *shards = &deployment->shards;
    struct buffer out = {0};
    wire_put(&out, layout->host_count);
    for (uint32_t i = 0; i < layout->host_count; i++) {
        wire_put_string(&out, layout->hosts[i].address);
        wire_put(&out, layout->hosts[i].slots);
    }
    char *text = json_dumps(job_config, JSON_COMPACT);
    wire_put_string(&out, text);
    free(text);
    wire_put(&out, shards->count);
    for (size_t i = 0; i < shards->count; i++) wire_put_string(&out, shards->tables[i].name);
    wire_put(&out, deployment->restored_number);
    mirror_write_fields(&deployment->followers.mirror, deployment->pipeline.shared.registry, &out);
    mirror_write_updates(&deployment->followers.mirror, deployment->pipeline.shared.registry, &out);
    for (uint32_t host = 1; host < layout->host_count; host++)
        transport_send(deployment->transport, host, MESSAGE_DEPLOY, host, buffer_text(&out));
    buffer_fini(&out);
}

void executor_deploy(struct executor *executor, struct endpoint *endpoint, struct layout layout,
                     struct leader *leader) {
    const json_t *job_config = leader_begin_layout(leader);
    struct deployment *deployment =
        begin(executor, job_config, layout, (struct store_term){layout.epoch.leader, leader_commit, leader});
    deployment->has_failed = deployment->has_failed || !prepare(executor, leader, &deployment->failure);
    if (deployment->has_failed || deployment->shards.outgrown) return;
    connect_hosts(executor, endpoint);
    if (layout.host_count > 1) send_deployment(deployment, job_config);
    lay_out(executor);
}

/* ---- Deploying on a worker. */

static bool restore(struct deployment *deployment, struct wire *wire, struct error *err) {
    struct pipeline *pipeline = &deployment->pipeline;
    for (size_t count = wire_get_count(wire); count; count--)
        partition_table(deployment, wire_get_string(wire));
    uint64_t number = wire_get(wire);
    mirror_read_fields(pipeline->shared.registry, wire);
    struct checkpoint *checkpoint = number ? store_load_exactly(&pipeline->store, number, err) : NULL;
    if ((number && !checkpoint) ||
        !coordinator_resume(pipeline->coordinator, &deployment->spec, checkpoint, err) ||
        !mirror_read_updates(pipeline->shared.registry, wire, err))
        return false;
    coordinator_complete_opening(pipeline->coordinator);
    deployment->saved_tables = saved_tables_new(pipeline->shared.registry);
    return true;
}

void executor_join(struct executor *executor, struct endpoint *endpoint, struct layout layout,
                   struct text payload) {
    struct wire wire = {payload, false};
    struct host hosts[PARALLELISM_MAX];
    layout.hosts = hosts;
    layout.host_count = (uint32_t)wire_get_count(&wire);
    INVARIANT(layout.own && layout.own < layout.host_count && layout.host_count <= PARALLELISM_MAX);
    for (uint32_t i = 0; i < layout.host_count; i++) {
        hosts[i].address = wire_get_string(&wire);
        hosts[i].slots = (uint32_t)wire_get(&wire);
    }
    json_t *job_config = json_loads(wire_get_string(&wire), 0, NULL);
    struct deployment *deployment =
        begin(executor, job_config, layout, (struct store_term){.number = layout.epoch.leader});
    json_decref(job_config);
    if (deployment->has_failed) return;
    /* The others must hear from it while it restores. */
    connect_hosts(executor, endpoint);
    deployment->has_failed = !restore(deployment, &wire, &deployment->failure);
    if (!deployment->has_failed) lay_out(executor);
}

/* ---- Running. */

void executor_send(struct executor *executor, uint32_t kind) {
    const struct deployment *deployment = executor->deployment;
    if (deployment->layout.own) transport_send(deployment->transport, 0, kind, 0, text_of(""));
    if (!deployment->layout.own) transport_broadcast(deployment->transport, kind, 0, text_of(""));
}

void executor_launch(struct executor *executor) {
    struct deployment *deployment = executor->deployment;
    const struct layout *layout = &deployment->layout;
    const struct log *log = &executor->node->spec->log;
    if (layout->own) {
        log_write(log, LOG_NOTICE, "working for the leader at %s, as one of %u nodes", layout->hosts->address,
                  layout->host_count);
        coordinator_note_launch(deployment->pipeline.coordinator);
    } else {
        const char *names = layout->hosts->address;
        for (uint32_t i = 1; i < layout->host_count; i++)
            names = arena_printf(deployment->spec.arena, "%s, %s", names, layout->hosts[i].address);
        log_write(log, LOG_NOTICE, "running on %u node%s at parallelism %u: %s", layout->host_count,
                  plural(layout->host_count), layout_slots(layout), names);
    }
    api_use(executor->api, &deployment->pipeline);
    job_launch(deployment->pipeline.job);
    deployment->is_launched = true;
    api_set_job(executor->api, true);
}

const char *executor_leader_address(const struct executor *executor) {
    return executor->deployment->layout.hosts->address;
}

struct job *executor_job(const struct executor *executor) {
    return executor->deployment ? executor->deployment->pipeline.job : NULL;
}

bool executor_reload(struct executor *executor) {
    if (!executor->connected || executor->connected->layout.own) return false;
    coordinator_ask_reload(executor->connected->pipeline.coordinator);
    return true;
}

void executor_handle(struct executor *executor, const struct envelope *envelope, struct text payload) {
    struct deployment *deployment = executor->deployment;
    struct rule_registry *registry = deployment->pipeline.shared.registry;
    struct wire wire = {payload, false};
    if (deployment->has_failed) return;
    if (envelope->kind == MESSAGE_SAVED) {
        followers_hear_saved(&deployment->followers, envelope, payload);
    } else if (envelope->kind == MESSAGE_REPORT) {
        report_read(deployment->reports, &deployment->pipeline.shared, envelope->host, payload);
    } else if (envelope->kind == MESSAGE_UPDATES) {
        mirror_read_fields(registry, &wire);
        deployment->has_failed = !mirror_read_updates(registry, &wire, &deployment->failure);
        if (!deployment->has_failed) rule_registry_seal(registry);
    } else if (envelope->kind == MESSAGE_APPLIED) {
        struct update *update = rule_registry_pending(registry, envelope->subject);
        update->time = wire_get_signed(&wire);
        saved_tables_note(deployment->saved_tables, update);
        rule_registry_applied(registry, update);
    } else if (envelope->kind == MESSAGE_SAVE) {
        deployment->tables = checkpoint_new(envelope->subject);
        saved_tables_write(deployment->saved_tables, wire_get_signed(&wire), deployment->tables);
    }
}

/* Every task has passed a barrier, and so has no more use for the checkpoint that it started from. */
static void write_share(struct deployment *deployment) {
    struct checkpoint *share = job_take_share(deployment->pipeline.job);
    if (!share) return;
    struct error err;
    checkpoint_merge(share, g_steal_pointer(&deployment->tables));
    bool ok = store_write_share(&deployment->pipeline.store, share, deployment->layout.own, &err);
    bool lacks_room = !ok && (errno == ENOSPC || errno == EDQUOT);
    uint64_t flags =
        (share->is_provisional ? SHARE_IS_PROVISIONAL : 0U) | (lacks_room ? SHARE_LACKS_ROOM : 0U);
    transport_send(deployment->transport, 0, MESSAGE_SAVED, flags, text_of(ok ? "" : err.message));
    checkpoint_free(share);
    coordinator_note_barrier(deployment->pipeline.coordinator);
}

static void report(struct deployment *deployment, event_time now) {
    struct buffer out = {0};
    report_write(deployment->reports, &deployment->pipeline.shared, &out);
    transport_send(deployment->transport, 0, MESSAGE_REPORT, 0, buffer_text(&out));
    buffer_fini(&out);
    rule_registry_free_old_rows(deployment->pipeline.shared.registry);
    deployment->report_at = now + REPORT_INTERVAL;
}

static void share_activity(struct deployment *deployment, event_time now) {
    struct buffer out = {0};
    activity_write(deployment->pipeline.shared.activity, &out);
    transport_announce(deployment->transport, MESSAGE_ACTIVITY, buffer_text(&out));
    buffer_fini(&out);
    deployment->activity_at = now + ACTIVITY_INTERVAL;
}

static bool is_readable(int fd) {
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0;
}

/* A transport that fails makes the job fail, and then finish, so they are asked in the opposite order. */
bool executor_step(struct executor *executor, struct node_view *view) {
    struct deployment *deployment = executor->deployment;
    view->is_in_doubt = executor->is_in_doubt;
    if (!deployment) return false;
    view->has_outgrown_table = deployment->shards.outgrown != NULL;
    const struct job *job = deployment->pipeline.job;
    view->has_finished = deployment->is_launched && is_readable(job_finished_fd(job));
    view->failed_host = deployment->layout.own;
    bool has_job_failed = job && is_readable(job_failure_fd(job));
    if (deployment->has_failed) view->failure = &deployment->failure;
    if (!view->failure && deployment->transport)
        view->failure = transport_failure(deployment->transport, &view->failed_host);
    if (!view->failure && has_job_failed) view->failure = job_failure(job);
    if (!view->failure && deployment->is_launched && view->now >= deployment->activity_at)
        share_activity(deployment, view->now);
    if (!view->failure && deployment->is_launched) disk_watch_poll(deployment->disk, view->now);
    if (view->failure || !deployment->layout.own) return false;
    if (deployment->tables) write_share(deployment);
    if (deployment->is_launched && view->now >= deployment->report_at) report(deployment, view->now);
    return deployment->tables != NULL;
}

/* ---- Ending. */

static void disconnect(struct executor *executor, struct deployment *deployment) {
    struct error err = {"the layout has ended"};
    transport_fail(deployment->transport, deployment->layout.own, &err);
    rule_registry_close(deployment->pipeline.shared.registry);
    set_connected(executor, NULL);
    api_set_job(executor->api, false);
    api_use(executor->api, &executor->idle);
    g_thread_pool_free(deployment->api_threads, false, true);
    if (deployment->pipeline.job) job_finish(deployment->pipeline.job, &err);
    transport_close(deployment->transport);
    g_queue_clear_full(&deployment->deferred, message_free);
}

void executor_cancel(struct executor *executor) {
    struct deployment *deployment = executor->deployment;
    if (!deployment) return;
    if (deployment->transport) disconnect(executor, deployment);
    executor->is_in_doubt = deployment->pipeline.store.is_in_doubt;
    if (deployment->pipeline.store.good_number != deployment->restored_number)
        g_hash_table_remove_all(executor->outgrown);
    char *table = deployment->shards.outgrown;
    if (table) {
        log_write(&executor->node->spec->log, LOG_NOTICE,
                  "the table %.*s is too large to broadcast, and is to be partitioned",
                  (int)strcspn(table, "#"), table);
        g_hash_table_add(executor->outgrown, table);
    }
    checkpoint_free(deployment->tables);
    disk_watch_free(deployment->disk);
    saved_tables_free(deployment->saved_tables);
    pipeline_fini(&deployment->pipeline);
    job_spec_fini(&deployment->spec);
    reports_free(deployment->reports);
    free(g_steal_pointer(&executor->deployment));
}
