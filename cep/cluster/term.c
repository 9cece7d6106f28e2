/* A leader's term: how it begins and ends, and what is written to the cluster's topic in it. */
#include <inttypes.h>
#include <poll.h>

#include "cep/cluster/lead.h"
#include "cep/config/job_config.h"
#include "cep/rules/json.h"

static json_int_t wall_ms(void) {
    return clock_wall(clock_system()) / MILLISECOND;
}

bool commit_checkpoint(void *context, uint64_t number, struct error *err) {
    struct lead *lead = context;
    json_t *records = json_pack("{s{sI sI}}", "checkpoint", "term", (json_int_t)lead->epoch.leader, "number",
                                (json_int_t)number);
    if (!lead->has_committed && lead->committing) json_object_update(records, lead->committing);
    bool ok = minutes_write(lead->journal, records, err);
    if (ok) lead->has_committed = true;
    return ok;
}

bool confirm_mandate(void *context, struct error *err) {
    return minutes_write(((struct lead *)context)->journal, json_pack("{s{}}", "claim"), err);
}

/* ---- Plans. */

const json_t *current_job_config(const struct lead *lead) {
    return json_object_get(lead->trial ? json_object_get(lead->trial, "plan") : lead->plan, "graph");
}

static json_t *next_plan(const struct lead *lead, json_t *graph) {
    return json_pack("{si sI sO}", "format", JOB_CONFIG_FORMAT, "version",
                     json_integer_value(json_object_get(lead->plan, "version")) + 1, "graph", graph);
}

static bool is_readable(const json_t *plan, struct error *err) {
    json_int_t format = json_integer_value(json_object_get(plan, "format"));
    return (format >= 1 && format <= JOB_CONFIG_FORMAT && json_is_object(json_object_get(plan, "graph"))) ||
           error_set(err,
                     "the plan has format %" JSON_INTEGER_FORMAT
                     ", and this weir reads formats up to %d; run the weir that submitted it",
                     format, JOB_CONFIG_FORMAT);
}

static bool may_stand(const struct cluster_node *node, const json_t *proposal, struct error *err) {
    if (json_integer_value(json_object_get(proposal, "expires")) < wall_ms())
        return error_set(err, "it waited too long for a leader");
    if (!is_readable(proposal, err)) return false;
    struct setup setup;
    struct diagnostics diagnostics = {0};
    setup_init(&setup, true);
    bool ok =
        job_config_load(&setup, json_object_get(proposal, "graph"), node->config, node->path, &diagnostics) ||
        error_set(err, "on %s: %s", node->setup->cluster.advertised, diagnostics_plain_text(&diagnostics));
    diagnostics_fini(&diagnostics);
    setup_fini(&setup);
    return ok;
}

static void reject(struct cluster_node *node, json_t *id, const char *why) {
    struct error err;
    log_write(&node->setup->log, LOG_ERROR, "a submitted plan is rejected, and changes nothing: %s", why);
    minutes_write(node->lead->journal,
                  json_pack("{s{sO so}}", "verdict", "id", id, "error", json_of_string(why)), &err);
}

bool take_proposal(struct cluster_node *node) {
    struct lead *lead = node->lead;
    void *first = json_object_iter(lead->minutes.proposals);
    if (!first || json_object_get(lead->trial, "verdict")) return false;
    json_t *proposal = json_incref(json_object_iter_value(first)), *id = json_object_get(proposal, "id"),
           *graph = json_object_get(proposal, "graph");
    json_object_del(lead->minutes.proposals, json_string_value(id));
    struct error err;
    bool ok = may_stand(node, proposal, &err),
         is_same = json_equal(graph, json_object_get(lead->plan, "graph"));
    if (!ok) {
        reject(node, id, err.message);
    } else if (is_same) {
        minutes_write(lead->journal,
                      json_pack("{s{sO sO sb}}", "verdict", "id", id, "version",
                                json_object_get(lead->plan, "version"), "unchanged", true),
                      &err);
    } else {
        json_t *plan = next_plan(lead, graph);
        json_decref(lead->trial);
        lead->trial = json_pack("{so s{sO sO}}", "plan", plan, "verdict", "id", id, "version",
                                json_object_get(plan, "version"));
    }
    json_decref(proposal);
    return ok && !is_same;
}

void accept_trial(struct cluster_node *node) {
    struct lead *lead = node->lead;
    json_decref(lead->plan);
    lead->plan = json_incref(json_object_get(lead->trial, "plan"));
    json_decref(g_steal_pointer(&lead->trial));
    log_write(&node->setup->log, LOG_NOTICE, "the cluster runs version %" JSON_INTEGER_FORMAT " of its plan",
              json_integer_value(json_object_get(lead->plan, "version")));
}

/* The first plan is the config of the first leader. */
static void fall_back(const struct cluster_node *node, struct lead *lead) {
    json_t *graph = job_config_of(node->config);
    json_decref(lead->trial);
    lead->trial = lead->plan ? NULL : json_pack("{so}", "plan", next_plan(lead, graph));
    json_decref(graph);
}

bool reject_trial(struct cluster_node *node, const char *why) {
    json_t *verdict = json_object_get(node->lead->trial, "verdict");
    if (!verdict) return false;
    reject(node, json_object_get(verdict, "id"), why);
    fall_back(node, node->lead);
    return true;
}

/* ---- Beginning and end. */

/* Opening the journal has fenced every earlier leader, so nothing of theirs can follow the claim. */
static bool claim(const struct cluster_node *node, struct lead *lead, struct error *err) {
    const struct setup *setup = node->setup;
    json_int_t nonce = g_random_int_range(1, INT32_MAX);
    lead->journal =
        topic_writer_open(&setup->kafka, setup->cluster.topic, setup->cluster.topic, &setup->log, err);
    if (!lead->journal || !minutes_write(lead->journal, json_pack("{s{sI}}", "claim", "nonce", nonce), err) ||
        !minutes_open(&lead->minutes, setup, err))
        return false;
    for (event_time limit = steady_now() + 5 * endpoint_timeout(node->endpoint);
         minutes_number(&lead->minutes, "claim", "nonce") != (uint64_t)nonce;
         minutes_read(&lead->minutes, 100)) {
        if (steady_now() > limit || group_assignment(node->group) != lead->tenure)
            return error_set(err, "topic %s was not read in time", setup->cluster.topic);
    }
    lead->epoch.leader =
        MAX(MAX(minutes_number(&lead->minutes, "leader", "term"), node->following.epoch.leader) + 1,
            (uint64_t)wall_ms());
    return minutes_write(lead->journal,
                         json_pack("{s{sI ss}}", "leader", "term", (json_int_t)lead->epoch.leader, "address",
                                   setup->cluster.advertised),
                         err);
}

static bool take_over(const struct cluster_node *node, struct lead *lead, struct error *err) {
    const struct setup *setup = node->setup;
    struct store store;
    bool ok = store_share(&store, setup->state, (struct store_term){.number = lead->epoch.leader}, err);
    if (ok && !store_settle(&store, minutes_number(&lead->minutes, "checkpoint", "term"),
                            minutes_number(&lead->minutes, "checkpoint", "number"), err))
        ok = error_wrap(err, "the cluster's last checkpoint is missing. All nodes must share one state "
                             "folder; to start afresh, give the cluster a new name");
    store_close(&store);
    crew_init(&lead->crew, ok ? folder_token(setup, true) : NULL);
    if (ok && !lead->crew.token) ok = error_set(err, "the state folder %s cannot be written", setup->state);
    lead->plan = json_incref(json_object_get(lead->minutes.latest, "plan"));
    fall_back(node, lead);
    return ok && (!lead->plan || is_readable(lead->plan, err));
}

void lead_begin(struct cluster_node *node) {
    const struct log *log = &node->setup->log;
    struct lead *lead = node->lead = alloc_zeroed(1, sizeof *lead);
    struct error err;
    lead->tenure = group_assignment(node->group);
    lead->outgrown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!claim(node, lead, &err)) {
        log_write(log, LOG_WARNING, "this node cannot take the lead: %s", err.message);
        node->must_rejoin = true;
        lead_end(node);
    } else if (!take_over(node, lead, &err)) {
        node_fail(node, &err);
    } else {
        log_write(log, LOG_NOTICE, "this node leads the cluster, in term %" PRIu64, lead->epoch.leader);
        node->following.epoch = lead->epoch;
        json_t *own = job_config_of(node->config);
        if (!json_equal(own, current_job_config(lead)))
            log_write(log, LOG_WARNING,
                      "%s differs from the cluster's plan, which wins; `weir submit` would change that",
                      node->path);
        json_decref(own);
    }
}

bool lead_holds(const struct cluster_node *node) {
    const struct lead *lead = node->lead;
    return group_assignment(node->group) == lead->tenure && !topic_writer_failure(lead->journal) &&
           minutes_number(&lead->minutes, "leader", "term") <= lead->epoch.leader;
}

void lead_end(struct cluster_node *node) {
    struct lead *lead = node->lead;
    if (!lead) return;
    attempt_end(node, node->attempt);
    if (lead->journal && topic_writer_failure(lead->journal))
        log_write(&node->setup->log, LOG_WARNING, "%s", topic_writer_failure(lead->journal)->message);
    crew_fini(&lead->crew);
    minutes_close(&lead->minutes);
    topic_writer_close(lead->journal);
    g_hash_table_unref(lead->outgrown);
    json_decref(lead->plan);
    json_decref(lead->trial);
    json_decref(lead->committing);
    free(g_steal_pointer(&node->lead));
}
