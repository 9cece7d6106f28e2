/* weir submit */
#include <glib.h>

#include "cep/cli/flags/command.h"
#include "cep/cluster/cluster_log.h"
#include "cep/config/config.h"
#include "cep/config/job_config.h"

enum { POLL_MS = 100 };

static enum status tell_verdict(const json_t *verdict) {
    struct error err;
    const char *why = json_string_value(json_object_get(verdict, "error"));
    if (why) {
        error_set(&err, "the plan is rejected, and the cluster goes on with the one that it had: %s", why);
        return command_failed(&err);
    }
    printf("the cluster %s version %" JSON_INTEGER_FORMAT " of its plan\n",
           json_object_get(verdict, "unchanged") ? "already runs this as" : "now runs",
           json_integer_value(json_object_get(verdict, "version")));
    return STATUS_DONE;
}

static bool find_cluster(struct cluster_log *log, const char *name, event_time until, struct error *err) {
    while (!cluster_log_read(log, POLL_MS)) {
        if (clock_wall(clock_system()) >= until) return error_set(err, "Kafka does not answer");
    }
    return cluster_log_latest(log, "leader") ||
           error_set(err, "no cluster named %s has run on these brokers; start it with `weir run`", name);
}

static bool propose(const struct job_spec *spec, json_t *graph, const char *id, event_time until,
                    struct error *err) {
    json_t *records = json_pack("{s{ss si sO sI}}", "proposal", "id", id, "format", JOB_CONFIG_FORMAT,
                                "graph", graph, "expires", (json_int_t)(until / MILLISECOND));
    struct topic_writer *writer = topic_writer_open(&spec->kafka, spec->cluster.topic, NULL, &spec->log);
    bool ok = topic_writer_write(writer, records, err);
    topic_writer_close(writer);
    return ok;
}

static enum status submit_graph(const struct job_spec *spec, json_t *graph, event_time timeout) {
    struct error err;
    char *id = g_uuid_string_random();
    event_time until = time_add(clock_wall(clock_system()), timeout);
    struct cluster_log *log = cluster_log_open(spec, &err);
    bool ok =
        log && find_cluster(log, spec->cluster.name, until, &err) && propose(spec, graph, id, until, &err);
    while (ok && !cluster_log_verdict(log, id) && clock_wall(clock_system()) < until)
        cluster_log_read(log, POLL_MS);
    if (ok && !cluster_log_verdict(log, id))
        ok = error_set(
            &err,
            "the leader has not answered in time; unless it has begun to move to this plan, it never will");
    enum status status = ok ? tell_verdict(cluster_log_verdict(log, id)) : command_failed(&err);
    if (status == STATUS_DONE && job_config_omits_secrets(graph))
        puts("URLs and secrets that are spelt out are not in the plan: a node takes a changed one at its "
             "restart");
    cluster_log_close(log);
    g_free(id);
    return status;
}

static enum status submit(const struct arguments *arguments) {
    struct job_spec *spec = command_spec(arguments, true);
    const char *given = argument_value(arguments, "config"), *path = given ? given : "weir.yaml",
               *timeout = argument_value(arguments, "timeout");
    event_time limit = 2 * MINUTE;
    if (arguments->operands.count)
        return command_misused(arguments, "unexpected `%s`; name the config with -c",
                               arguments->operands.items[0]);
    if (timeout && !duration_parse(text_of(timeout), &limit))
        return command_misused(arguments, "--timeout takes a duration, such as 30s");
    struct diagnostics diagnostics = {0};
    json_t *config = config_load(spec, path, &diagnostics) ? config_as_written(path, &diagnostics) : NULL,
           *graph = job_config_of(config);
    spec->log = (struct log){.file = stderr, .least = LOG_WARNING};
    enum status status =
        !command_show(&diagnostics) ? STATUS_USAGE
        : spec->cluster.name
            ? submit_graph(spec, graph, limit)
            : command_misused(arguments,
                              "%s has no `cluster`; a node that is alone takes a new config at a restart",
                              path);
    json_decref(graph);
    json_decref(config);
    return status;
}

static const struct flag flags[] = {
    {"config", 'c', "FILE", "default: weir.yaml"},
    {"timeout", 0, "DURATION", "how long to wait for the cluster; default: 2m"},
    {0},
};

const struct command submit_command = {"submit", "[-c weir.yaml] [options]",
                                       "Move a running cluster to a config's sources, sinks and tables",
                                       flags, submit};
