#include "cep/cluster/leader.h"

#include <glib.h>
#include <inttypes.h>
#include <stdatomic.h>

#include "cep/cluster/cluster_log.h"
#include "cep/config/job_config.h"
#include "cep/rules/json.h"
#include "streams/checkpoint/store.h"

struct leader {
    const struct node_settings *node;
    struct cluster_log *log;
    struct topic_writer *writer;
    json_int_t nonce, epoch;
    json_t *plan; /* As the log has it, or NULL. */
    /* The records that would commit a new plan, or NULL. From a layout's start until its first commit, the
     * job's threads read them, and nothing changes them. */
    json_t *pending;
    bool runs_pending;
    atomic_bool has_committed; /* In the latest layout. */
};

char *folder_token(const struct job_spec *spec, bool may_make) {
    char *path = g_build_filename(spec->state, "cluster", NULL), *token = NULL;
    if (!g_file_get_contents(path, &token, NULL, NULL) && may_make) {
        token = g_uuid_string_random();
        if (!g_file_set_contents(path, token, -1, NULL)) g_free(g_steal_pointer(&token));
    }
    g_free(path);
    return token;
}

/* ---- Plans. */

bool plan_load(const struct node_settings *node, const json_t *job_config, struct job_spec *spec,
               struct error *err) {
    struct diagnostics diagnostics = {0};
    job_spec_init(spec, true);
    bool ok = job_config_load(spec, job_config, node->config, node->path, &diagnostics) ||
              error_set(err, "%s", diagnostics_plain_text(&diagnostics));
    diagnostics_fini(&diagnostics);
    return ok;
}

static json_int_t number_in(const json_t *record, const char *name) {
    return json_integer_value(json_object_get(record, name));
}

static const json_t *job_config_to_run(const struct leader *leader) {
    return json_object_get(leader->pending ? json_object_get(leader->pending, "plan") : leader->plan,
                           "graph");
}

static void set_pending(struct leader *leader, json_t *graph) {
    json_decref(leader->pending);
    leader->pending = !graph ? NULL
                             : json_pack("{s{si sI sO}}", "plan", "format", JOB_CONFIG_FORMAT, "version",
                                         number_in(leader->plan, "version") + 1, "graph", graph);
}

/* The first plan is the config of the first leader. */
static void reset_pending(struct leader *leader) {
    json_t *own = job_config_of(leader->node->config);
    set_pending(leader, leader->plan ? NULL : own);
    json_decref(own);
}

static bool is_readable(const json_t *plan, struct error *err) {
    json_int_t format = number_in(plan, "format");
    return (format >= 1 && format <= JOB_CONFIG_FORMAT && json_is_object(json_object_get(plan, "graph"))) ||
           error_set(err,
                     "the plan has format %" JSON_INTEGER_FORMAT
                     ", and this weir reads formats up to %d; run the weir that submitted it",
                     format, JOB_CONFIG_FORMAT);
}

static bool check_proposal(const struct node_settings *node, const json_t *proposal, struct error *err) {
    if (number_in(proposal, "expires") < clock_wall(clock_system()) / MILLISECOND)
        return error_set(err, "it waited too long for a leader");
    if (!is_readable(proposal, err)) return false;
    struct job_spec spec;
    bool ok = plan_load(node, json_object_get(proposal, "graph"), &spec, err);
    job_spec_fini(&spec);
    return ok || error_wrap(err, "on %s", node->spec->cluster.advertised);
}

static void reject(struct leader *leader, json_t *id, const char *why) {
    log_write(&leader->node->spec->log, LOG_ERROR, "a submitted plan is rejected, and changes nothing: %s",
              why);
    json_t *records = json_pack("{s{sO so}}", "verdict", "id", id, "error", json_of_string(why));
    topic_writer_write(leader->writer, records, NULL);
}

void leader_review_plan(struct leader *leader) {
    if (json_object_get(leader->pending, "verdict")) return;
    json_t *proposal = cluster_log_take_proposal(leader->log), *id = json_object_get(proposal, "id"),
           *graph = json_object_get(proposal, "graph");
    if (!proposal) return;
    json_int_t version = number_in(leader->plan, "version");
    struct error err;
    if (!check_proposal(leader->node, proposal, &err)) {
        reject(leader, id, err.message);
    } else if (json_equal(graph, json_object_get(leader->plan, "graph"))) {
        json_t *records =
            json_pack("{s{sO sI sb}}", "verdict", "id", id, "version", version, "unchanged", true);
        topic_writer_write(leader->writer, records, NULL);
    } else {
        set_pending(leader, graph);
        json_object_set_new(leader->pending, "verdict",
                            json_pack("{sO sI}", "id", id, "version", version + 1));
    }
    json_decref(proposal);
}

void leader_reject_plan(struct leader *leader, const char *why) {
    reject(leader, json_object_get(json_object_get(leader->pending, "verdict"), "id"), why);
    reset_pending(leader);
}

static void accept_plan(struct leader *leader) {
    json_decref(leader->plan);
    leader->plan = json_incref(json_object_get(leader->pending, "plan"));
    leader->runs_pending = false;
    set_pending(leader, NULL);
    log_write(&leader->node->spec->log, LOG_NOTICE,
              "the cluster runs version %" JSON_INTEGER_FORMAT " of its plan",
              number_in(leader->plan, "version"));
}

/* ---- Layouts. */

const json_t *leader_begin_layout(struct leader *leader) {
    leader->has_committed = false;
    leader->runs_pending = leader->pending != NULL;
    return job_config_to_run(leader);
}

bool leader_changes_table(const struct leader *leader, const char *table) {
    const json_t *before = json_object_get(json_object_get(leader->plan, "graph"), "tables"),
                 *after = json_object_get(job_config_to_run(leader), "tables");
    return leader->plan && !json_equal(json_object_get(before, table), json_object_get(after, table));
}

bool leader_commit(void *context, uint64_t checkpoint, struct error *err) {
    struct leader *leader = context;
    json_t *records =
        json_pack("{s{sI sI}}", "checkpoint", "term", leader->epoch, "number", (json_int_t)checkpoint);
    if (!leader->has_committed && leader->pending) json_object_update(records, leader->pending);
    if (!topic_writer_write(leader->writer, records, err)) return false;
    leader->has_committed = true;
    return true;
}

bool leader_confirm(void *context, struct error *err) {
    return topic_writer_write(((struct leader *)context)->writer, json_pack("{s{}}", "claim"), err);
}

void leader_observe(struct leader *leader, struct node_view *view) {
    cluster_log_read(leader->log, 0);
    view->has_committed = leader->has_committed;
    if (view->has_committed && leader->runs_pending) accept_plan(leader);
    view->has_new_plan = json_object_get(leader->pending, "verdict") != NULL;
    view->has_read_claim = number_in(cluster_log_latest(leader->log, "claim"), "nonce") == leader->nonce;
    view->logged_epoch = cluster_log_number(leader->log, "leader", "term");
    view->log_failure = topic_writer_failure(leader->writer);
}

/* ---- Beginning and end. */

struct leader *leader_claim(const struct node_settings *node, struct error *err) {
    const struct job_spec *spec = node->spec;
    struct cluster_log *log = cluster_log_open(spec, err);
    if (!log) return NULL;
    struct leader *leader = alloc_bytes(sizeof *leader);
    *leader = (struct leader){.node = node, .log = log, .nonce = g_random_int_range(1, INT32_MAX)};
    leader->writer = topic_writer_open(&spec->kafka, spec->cluster.topic, spec->cluster.topic, &spec->log);
    topic_writer_write(leader->writer, json_pack("{s{sI}}", "claim", "nonce", leader->nonce), NULL);
    return leader;
}

static bool settle_folder(const struct leader *leader, struct error *err) {
    const struct job_spec *spec = leader->node->spec;
    struct store store;
    bool ok = store_share(&store, spec->state, (struct store_term){.number = (uint64_t)leader->epoch}, err);
    if (ok && !store_settle(&store, cluster_log_number(leader->log, "checkpoint", "term"),
                            cluster_log_number(leader->log, "checkpoint", "number"), err))
        ok = error_wrap(err, "the cluster's last checkpoint is missing. All nodes must share one state "
                             "folder; to start afresh, give the cluster a new name");
    store_close(&store);
    char *token = ok ? folder_token(spec, true) : NULL;
    if (ok && !token) ok = error_set(err, "the state folder %s cannot be written", spec->state);
    g_free(token);
    return ok;
}

bool leader_take_over(struct leader *leader, uint64_t epoch, struct error *err) {
    const struct job_spec *spec = leader->node->spec;
    leader->epoch = (json_int_t)epoch;
    json_t *records =
        json_pack("{s{sI ss}}", "leader", "term", leader->epoch, "address", spec->cluster.advertised);
    if (!topic_writer_write(leader->writer, records, NULL)) return true;
    leader->plan = json_incref(cluster_log_latest(leader->log, "plan"));
    if (!settle_folder(leader, err) || (leader->plan && !is_readable(leader->plan, err))) return false;
    reset_pending(leader);
    log_write(&spec->log, LOG_NOTICE, "this node leads the cluster, in epoch %" PRIu64, epoch);
    json_t *own = job_config_of(leader->node->config);
    if (!json_equal(own, job_config_to_run(leader)))
        log_write(&spec->log, LOG_WARNING,
                  "%s differs from the cluster's plan, which wins; `weir submit` would change that",
                  leader->node->path);
    json_decref(own);
    return true;
}

void leader_resign(struct leader *leader) {
    if (!leader) return;
    cluster_log_close(leader->log);
    topic_writer_close(leader->writer);
    json_decref(leader->plan);
    json_decref(leader->pending);
    free(leader);
}
