/* The status, as JSON. */
#include "cep/api/call.h"
#include "cep/health/snapshot.h"
#include "cep/release/version.h"
#include "cep/rules/json.h"

static json_t *json_of_count(int64_t count) {
    return json_integer(or_zero(count));
}

static json_t *json_of_seconds(event_time duration) {
    return json_real((double)or_zero(duration) / SECOND);
}

static json_t *json_of_moment(event_time time) {
    if (time == TIME_MIN || time == TIME_MAX) return json_null();
    return json_of_time(time / MILLISECOND * MILLISECOND);
}

static json_t *json_of_label(const char *number) {
    return json_integer(g_ascii_strtoll(number, NULL, 10));
}

static json_t *describe_partition(const struct row *row) {
    return json_pack("{ss ss ss so so so sb so so so}", "name", row->name, "source", row->labels[0], "topic",
                     row->labels[1], "partition", json_of_label(row->labels[2]), "lag",
                     row->lag == METER_UNKNOWN ? json_null() : json_integer(row->lag), "watermark",
                     json_of_moment(row->watermark), "ended", row->watermark == TIME_MAX, "events",
                     json_of_count(row->events), "late", json_of_count(row->late), "rejected",
                     json_of_count(row->rejected));
}

static json_t *json_of_bound(event_time duration) {
    return duration == TIME_MAX ? json_null() : json_of_seconds(duration);
}

static json_t *describe_disorder(const struct meter_snapshot *snapshot, const char *source) {
    json_t *list = json_array();
    for (const struct row *row = snapshot->first[OF_DISORDER]; row; row = row->next) {
        if (row->events && strcmp(row->labels[0], source) == 0)
            json_array_append_new(list, json_pack("{so so}", "up_to_seconds",
                                                  json_of_bound(snapshot_disorder_bound(row)), "events",
                                                  json_of_count(row->events)));
    }
    return list;
}

static json_t *describe_sources(const struct meter_snapshot *snapshot) {
    json_t *list = json_array();
    for (const struct row *row = snapshot->first[OF_SOURCE]; row; row = row->next) {
        struct row sum = snapshot_sum_source(snapshot, row->labels[0]);
        json_array_append_new(list, json_pack("{ss so so so so so}", "name", row->labels[0], "events",
                                              json_integer(sum.events), "late", json_integer(sum.late),
                                              "lateness_needed_seconds",
                                              json_of_bound(snapshot_lateness_needed(snapshot, row)),
                                              "disorder", describe_disorder(snapshot, row->labels[0]),
                                              "outage_since", json_of_moment(row->silent_since)));
    }
    return list;
}

static json_t *describe_operator(const struct row *row) {
    return json_pack("{so ss so so so so}", "id", json_of_label(row->labels[0]), "name", row->labels[1],
                     "records_in", json_of_count(row->records_in), "records_out",
                     json_of_count(row->records_out), "blocked_seconds", json_of_seconds(row->blocked),
                     "blocked_tasks", json_of_count(row->blocked_tasks));
}

static json_t *describe_sink(const struct row *row) {
    return json_pack("{ss sb so so so so so so so}", "name", row->labels[0], "up", row->up != 0, "delivered",
                     json_of_count(row->delivered), "undelivered", json_of_count(row->undelivered),
                     "undelivered_bytes", json_of_count(row->bytes), "failures", json_of_count(row->failures),
                     "dropped", json_of_count(row->dropped), "parked", json_of_count(row->parked),
                     "waiting_since", json_of_moment(row->oldest));
}

static json_t *describe_checkpoint(const struct row *row) {
    if (!row) return json_null();
    return json_pack("{so so so so so}", "stored", json_of_count(row->stored), "failures",
                     json_of_count(row->failures), "stored_at", json_of_moment(row->stored_at),
                     "duration_seconds", json_of_seconds(row->took), "bytes", json_of_count(row->bytes));
}

static json_t *describe_all(const struct row *first, json_t *(*describe)(const struct row *row)) {
    json_t *list = json_array();
    for (const struct row *row = first; row; row = row->next) json_array_append_new(list, describe(row));
    return list;
}

static json_t *describe_progress(const struct meter_snapshot *snapshot, event_time matched_until,
                                 const struct row *holder) {
    json_t *until = json_of_moment(matched_until);
    json_t *behind = json_is_null(until)
                         ? json_null()
                         : json_of_seconds(time_max(0, time_add(snapshot->now, -matched_until)));
    return json_pack("{so so so so}", "matched_until", until, "behind_seconds", behind, "delay_seconds",
                     json_of_seconds(snapshot->delay), "held_by",
                     holder ? describe_partition(holder) : json_null());
}

static json_t *describe_time(const struct meter_snapshot *snapshot) {
    json_t *time = describe_progress(snapshot, snapshot->matched_until, snapshot->holder),
           *rules = json_array();
    for (const struct row *wait = snapshot->holder ? snapshot->first[OF_WAIT] : NULL; wait;
         wait = wait->next) {
        if (strcmp(wait->labels[1], snapshot->holder->labels[0]) == 0)
            json_array_append_new(rules, json_string(wait->labels[0]));
    }
    json_object_set_new(time, "rules_held", rules);
    return time;
}

json_t *describe_time_of_rule(const struct call *call) {
    struct meter_snapshot snapshot;
    snapshot_init(&snapshot, call->api->spec->meters, call->api->counting_since);
    const struct row *rule = snapshot_find(&snapshot, OF_RULE, call->rule);
    json_t *time = describe_progress(&snapshot, rule ? rule->watermark : TIME_MIN,
                                     snapshot_holder(&snapshot, call->rule)),
           *sources = json_array();
    for (const struct row *wait = snapshot.first[OF_WAIT]; wait; wait = wait->next) {
        if (strcmp(wait->labels[0], call->rule) == 0)
            json_array_append_new(sources, json_string(wait->labels[1]));
    }
    json_object_set_new(time, "waits_for", sources);
    snapshot_fini(&snapshot);
    return time;
}

static json_t *describe_totals(const struct meter_snapshot *snapshot) {
    struct row sum = snapshot_sum_source(snapshot, NULL);
    for (const struct row *row = snapshot->first[OF_RULE]; row; row = row->next) {
        sum.alerts += or_zero(row->alerts);
        sum.partial_matches += or_zero(row->partial_matches);
        sum.shed += or_zero(row->shed);
    }
    return json_pack("{so so so so so so so}", "rules", json_integer(g_tree_nnodes(snapshot->rows[OF_RULE])),
                     "events", json_integer(sum.events), "alerts", json_integer(sum.alerts), "late",
                     json_integer(sum.late), "rejected", json_integer(sum.rejected), "partial_matches",
                     json_integer(sum.partial_matches), "shed_matches", json_integer(sum.shed));
}

static json_t *describe_cluster(const struct api *api) {
    const struct layout *layout = layout_of(api);
    if (!api->spec->cluster.name) return NULL;
    json_t *nodes = json_array();
    for (uint32_t i = 0; layout && i < layout->host_count; i++)
        json_array_append_new(nodes,
                              json_pack("{so si sb}", "address", json_of_string(layout->hosts[i].address),
                                        "slots", layout->hosts[i].slots, "leads", !i));
    return json_pack("{ss so}", "name", api->spec->cluster.name, "nodes", nodes);
}

json_t *describe_sinks(const struct call *call) {
    struct meter_snapshot snapshot;
    snapshot_init(&snapshot, call->api->spec->meters, call->api->counting_since);
    json_t *sinks = describe_all(snapshot.first[OF_SINK], describe_sink);
    snapshot_fini(&snapshot);
    return sinks;
}

void get_status(const struct call *call) {
    struct meter_snapshot snapshot;
    snapshot_init(&snapshot, call->api->spec->meters, call->api->counting_since);
    json_t *problems = snapshot_problems(&snapshot);
    bool is_ready = coordinator_is_ready(call->api->pipeline->coordinator);
    if (call->api->spec->cluster.name && !layout_of(call->api))
        json_array_append_new(
            problems, json_string("This node has no job: the cluster is choosing a leader or a layout, or "
                                  "Kafka or the other nodes cannot be reached. Its log says which."));
    answer_json(call,
                json_pack("{so* ss so so sb sb so so so so so so so so so}", "cluster",
                          describe_cluster(call->api), "version", WEIR_VERSION, "now",
                          json_of_moment(snapshot.now), "started_at", json_of_moment(snapshot.started_at),
                          "ready", is_ready, "healthy", !json_array_size(problems), "problems", problems,
                          "unseen_fields", unseen_list(call->api->spec->unseen, call->api->spec->meters),
                          "time", describe_time(&snapshot), "totals", describe_totals(&snapshot), "sources",
                          describe_sources(&snapshot), "partitions",
                          describe_all(snapshot.first[OF_PARTITION], describe_partition), "operators",
                          describe_all(snapshot.first[OF_OPERATOR], describe_operator), "sinks",
                          describe_all(snapshot.first[OF_SINK], describe_sink), "checkpoint",
                          describe_checkpoint(snapshot.first[OF_CHECKPOINT])));
    snapshot_fini(&snapshot);
}
