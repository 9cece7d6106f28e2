/* The leader lays the job out, starts it, and decides when it is to be laid out again. */
#include "cep/cluster/lead.h"

#include <inttypes.h>
#include <unistd.h>

/* ---- Deploying. */

static void place_tables(const struct lead *lead, struct attempt *attempt,
                         const struct checkpoint *checkpoint) {
    GHashTable *sizes = table_sizes(checkpoint);
    GHashTableIter iterator;
    void *name = NULL, *bytes = NULL;
    for (g_hash_table_iter_init(&iterator, sizes); g_hash_table_iter_next(&iterator, &name, &bytes);) {
        if (GPOINTER_TO_SIZE(bytes) > attempt->shards.broadcast_bytes) attempt_partition(attempt, name);
    }
    for (g_hash_table_iter_init(&iterator, lead->outgrown); g_hash_table_iter_next(&iterator, &name, NULL);)
        attempt_partition(attempt, name);
    g_hash_table_unref(sizes);
}

static const json_t *table_in(const json_t *job_config, const char *name) {
    return json_object_get(json_object_get(job_config, "tables"), name);
}

/* A file that a plan names for the first time is no old copy of the one that was loaded, whatever its age. */
static bool admit_table_files(const struct lead *lead, struct attempt *attempt, struct error *err) {
    for (size_t i = 0; lead->plan && i < attempt->setup.table_count; i++) {
        const struct table_setup *table = &attempt->setup.tables[i];
        if (!table->file || json_equal(table_in(json_object_get(lead->plan, "graph"), table->name),
                                       table_in(current_job_config(lead), table->name)))
            continue;
        if (access(table->file, R_OK)) return error_from_errno(err, "reading %s", table->file);
        coordinator_require_table_file(attempt->pipeline.coordinator, i);
    }
    return true;
}

static bool prepare(struct cluster_node *node, struct attempt *attempt, struct error *err) {
    struct coordinator *coordinator = attempt->pipeline.coordinator;
    struct checkpoint *checkpoint = NULL;
    attempt->setup.mandate = (struct mandate){confirm_mandate, node->lead};
    store_sweep(&attempt->pipeline.store);
    if (!store_load(&attempt->pipeline.store, &attempt->setup.log, &checkpoint, err)) return false;
    place_tables(node->lead, attempt, checkpoint);
    if (!coordinator_resume(coordinator, &attempt->setup, checkpoint, err) ||
        !admit_table_files(node->lead, attempt, err))
        return false;
    coordinator_lead(coordinator, &attempt->followers);
    struct diagnostics diagnostics = {0};
    if (pipeline_load_rules(&attempt->pipeline, &diagnostics) && !diagnostics.errors) {
        log_diagnostics(&attempt->setup.log, &diagnostics);
        return coordinator_prepare(coordinator, node->signal_fd, err);
    }
    error_set(err, "%s", diagnostics_plain_text(&diagnostics));
    diagnostics_fini(&diagnostics);
    return false;
}

static void send_deployment(const struct lead *lead, struct attempt *attempt) {
    const struct layout *layout = &attempt->layout;
    struct buffer out = {0};
    wire_put(&out, layout->host_count);
    for (uint32_t i = 0; i < layout->host_count; i++) {
        wire_put_string(&out, layout->hosts[i].address);
        wire_put(&out, layout->hosts[i].slots);
    }
    char *job_config = json_dumps(current_job_config(lead), JSON_COMPACT);
    wire_put_string(&out, job_config);
    free(job_config);
    wire_put(&out, attempt->shards.count);
    for (size_t i = 0; i < attempt->shards.count; i++) wire_put_string(&out, attempt->shards.tables[i].name);
    wire_put(&out, attempt->pipeline.store.good_number);
    mirror_write_fields(&attempt->followers.mirror, attempt->pipeline.shared.registry, &out);
    mirror_write_updates(&attempt->followers.mirror, attempt->pipeline.shared.registry, &out);
    for (uint32_t host = 1; host < layout->host_count; host++)
        transport_send(attempt->followers.transport, host, MESSAGE_DEPLOY, host, buffer_text(&out));
    buffer_fini(&out);
}

static void note_commit(struct cluster_node *node) {
    struct lead *lead = node->lead;
    if (!lead->has_committed) return;
    g_hash_table_remove_all(lead->outgrown);
    if (lead->is_on_trial) accept_trial(node);
    lead->is_on_trial = false;
}

static void end_attempt(struct cluster_node *node, struct attempt *attempt, uint32_t culprit) {
    struct lead *lead = node->lead;
    char *outgrown = attempt ? g_strdup(attempt->shards.outgrown) : NULL;
    attempt_end(node, attempt);
    note_commit(node);
    if (outgrown) {
        log_write(&node->setup->log, LOG_NOTICE,
                  "the table %.*s is too large to broadcast, and is to be partitioned",
                  (int)strcspn(outgrown, "#"), outgrown);
        g_hash_table_add(lead->outgrown, outgrown);
    }
    crew_release(&lead->crew, culprit);
}

/* A fault of the leader's own ends its process, as it would that of a node alone, and another takes over. One
 * in a stop for a new layout, such as a full disk, is no worse than it was while the job ran. */
static void fail_attempt(struct cluster_node *node, struct attempt *attempt, uint32_t culprit,
                         struct error err) {
    struct lead *lead = node->lead;
    bool is_in_doubt = attempt && node->attempt && !culprit &&
                       (topic_writer_failure(lead->journal) || attempt->pipeline.store.is_in_doubt);
    bool is_moving = attempt && attempt->is_launched && lead->is_stopping && !node->is_leaving;
    if (culprit) error_wrap(&err, "the job lost %s", attempt->layout.hosts[culprit].address);
    end_attempt(node, attempt, culprit);
    if (is_in_doubt) {
        node->must_rejoin = true;
    } else if (lead->is_on_trial && reject_trial(node, err.message)) {
        crew_forgive(&lead->crew);
    } else if (culprit || is_moving) {
        log_write(&node->setup->log, LOG_WARNING, "%s; it resumes from the last checkpoint", err.message);
    } else {
        node_fail(node, &err);
    }
}

static void start(struct cluster_node *node) {
    const struct layout *layout = &node->attempt->layout;
    struct buffer names = {0};
    for (uint32_t i = 0; i < layout->host_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", layout->hosts[i].address);
    log_write(&node->setup->log, LOG_NOTICE, "running on %u node%s at parallelism %u: %s", layout->host_count,
              plural(layout->host_count), layout_slots(layout), buffer_string(&names));
    buffer_fini(&names);
    transport_broadcast(node->attempt->followers.transport, MESSAGE_START, 0, text_of(""));
    attempt_launch(node);
}

static void deploy(struct cluster_node *node) {
    struct lead *lead = node->lead;
    struct host hosts[PARALLELISM_MAX];
    uint32_t count = crew_choose(&lead->crew, node, hosts);
    if (!count) return;
    lead->epoch.layout++;
    lead->unready = count - 1;
    lead->has_committed = lead->is_stopping = false;
    lead->is_on_trial = lead->trial != NULL;
    json_decref(lead->committing);
    lead->committing = json_deep_copy(lead->trial);
    struct error err;
    struct attempt *attempt =
        attempt_new(node, current_job_config(lead), (struct layout){lead->epoch, hosts, count, 0},
                    (struct store_term){lead->epoch.leader, commit_checkpoint, lead}, &err);
    bool ok = attempt && prepare(node, attempt, &err);
    if (ok && attempt->shards.outgrown) {
        end_attempt(node, attempt, 0);
        return;
    }
    if (ok) attempt_connect(node, attempt);
    if (ok && count > 1) send_deployment(lead, attempt);
    if (!ok || !attempt_lay_out(node, attempt, &err)) fail_attempt(node, attempt, 0, err);
}

/* ---- Running. */

static void stop_at_checkpoint(struct cluster_node *node, const char *why) {
    if (node->lead->is_stopping) return;
    node->lead->is_stopping = true;
    log_write(&node->setup->log, LOG_INFO, "stopping the job at a checkpoint, as %s", why);
    job_stop(node->attempt->pipeline.job);
}

void lead_hear(struct cluster_node *node, const struct envelope *envelope, struct text payload) {
    struct lead *lead = node->lead;
    struct attempt *attempt = node->attempt;
    if (envelope->kind == MESSAGE_INVITE && envelope->epoch.leader > lead->epoch.leader)
        node->must_rejoin |= group_assignment(node->group) != 0;
    if (envelope->kind == MESSAGE_OFFER &&
        !epoch_before(envelope->epoch, (struct epoch){lead->epoch.leader, 0}))
        crew_hear_offer(&lead->crew, node, (uint32_t)MIN(envelope->subject, PARALLELISM_MAX),
                        &(struct wire){payload, false});
    if (!attempt || !epoch_equal(envelope->epoch, lead->epoch) || !envelope->host ||
        envelope->host >= attempt->layout.host_count)
        return;
    struct error err;
    switch (envelope->kind) {
    case MESSAGE_READY: lead->unready--; break;
    case MESSAGE_SAVED: followers_hear_saved(&attempt->followers, envelope, payload); break;
    case MESSAGE_REPORT:
        report_read(attempt->reports, &attempt->pipeline.shared, envelope->host, payload);
        break;
    case MESSAGE_LEAVE: stop_at_checkpoint(node, "a node leaves"); break;
    case MESSAGE_FAILED:
        error_set(&err, "%.*s", (int)payload.size, payload.data);
        transport_fail(attempt->followers.transport,
                       envelope->subject && envelope->subject < attempt->layout.host_count
                           ? (uint32_t)envelope->subject
                           : envelope->host,
                       &err);
        break;
    default: break;
    }
}

/* A change waits for the attempt's first checkpoint, so that the job gets on however many there are. */
static void look_for_change(struct cluster_node *node) {
    struct lead *lead = node->lead;
    struct attempt *attempt = node->attempt;
    bool is_settled = lead->has_committed;
    note_commit(node);
    if (node->is_leaving) stop_at_checkpoint(node, "the leader leaves");
    if (!is_settled || lead->is_stopping) return;
    if (take_proposal(node)) stop_at_checkpoint(node, "a plan has been submitted");
    if (attempt->shards.outgrown) stop_at_checkpoint(node, "a table has grown");
    if (attempt->setup.parallelism < PARALLELISM_MAX && crew_has_newcomer(&lead->crew))
        stop_at_checkpoint(node, "a node joins");
}

static void dismiss(struct cluster_node *node) {
    node->is_done = true;
    transport_broadcast(node->attempt->followers.transport, MESSAGE_DONE, 0, text_of(""));
    if (node->attempt->layout.host_count > 1) let_messages_leave();
}

void lead_step(struct cluster_node *node) {
    struct lead *lead = node->lead;
    struct attempt *attempt = node->attempt;
    minutes_read(&lead->minutes, 0);
    if (node->must_rejoin || !lead_holds(node)) return;
    uint32_t culprit = crew_tend(&lead->crew, node, lead->epoch);
    if (!attempt) {
        take_proposal(node);
        if (!node->is_leaving) deploy(node);
        return;
    }
    if (culprit)
        transport_fail(attempt->followers.transport, culprit, &(struct error){"it has left the group"});
    bool has_finished = attempt_has_finished(attempt);
    const struct error *failure = attempt_failure(attempt, &culprit);
    if (failure) {
        fail_attempt(node, attempt, culprit, *failure);
    } else if (has_finished) {
        if (!lead->is_stopping) dismiss(node);
        end_attempt(node, attempt, 0);
    } else if (attempt->is_launched) {
        look_for_change(node);
    } else if (node->is_leaving) {
        end_attempt(node, attempt, 0);
    } else if (!lead->unready) {
        start(node);
    }
}
