/* Says what a job has done, and what it has lost. */
#include <inttypes.h>

#include "cep/job/pipeline.h"

struct count {
    uint64_t number;
    bool is_loss;
    const char *one, *several; /* The second is NULL if it is the same. */
};

/* True if some count is of a loss. `line` may be NULL. */
static bool add_counts(const struct pipeline *pipeline, struct buffer *line) {
    const struct totals *totals = &pipeline->totals;
    const struct count counts[] = {
        {totals->sources.rejected, true, "rejected", NULL},
        {coordinator_rejected(pipeline->coordinator), true, "update or row rejected",
         "updates or rows rejected"},
        {totals->sources.late, true, "late", NULL},
        {totals->unplaced, true, "unplaced", NULL},
        {totals->sources.future, false, "from the future", NULL},
        {totals->sources.repaired, false, "mended", NULL},
        {totals->sources.tombstones, false, "tombstone", "tombstones"},
        {totals->sources.gaps, true, "gap in a partition", "gaps in partitions"},
        {totals->keyless, false, "with no key", NULL},
        {totals->regexes_given_up, true, "regex match given up", "regex matches given up"},
        {totals->shed, true, "started match shed", "started matches shed"},
        {totals->members_refused, true, "member refused by a full set", "members refused by a full set"},
        {totals->parked, true, "refused by a sink and parked", NULL},
        {totals->pending, false, "deadline pending", "deadlines pending"},
    };
    bool has_loss = false;
    for (const struct count *count = counts; count < counts + COUNT_OF(counts); count++) {
        if (!count->number) continue;
        has_loss |= count->is_loss;
        if (line)
            buffer_printf(line, ", %" PRIu64 " %s", count->number,
                          count->number == 1 || !count->several ? count->one : count->several);
    }
    return has_loss;
}

bool pipeline_lost_something(const struct pipeline *pipeline) {
    return add_counts(pipeline, NULL);
}

const char *pipeline_counts(const struct pipeline *pipeline) {
    struct buffer line = {0};
    uint64_t events = pipeline->totals.sources.events, alerts = pipeline->totals.alerts;
    buffer_printf(&line, "%" PRIu64 " event%s, %" PRIu64 " alert%s", events, plural(events), alerts,
                  plural(alerts));
    add_counts(pipeline, &line);
    if (pipeline->totals.pending && !pipeline->shared.spec->live)
        buffer_add_string(&line, " (--drain lets them pass)");
    arena_own(pipeline->shared.spec->arena, (char *)buffer_string(&line), free);
    return line.data;
}

static void report_unseen_fields(const struct job_spec *spec) {
    json_t *list = unseen_list(spec->unseen, spec->meters);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct buffer line = {0};
        unseen_describe(&line, json_array_get(list, i));
        log_write(&spec->log, LOG_WARNING, "%s", buffer_string(&line));
        buffer_fini(&line);
    }
    json_decref(list);
}

void pipeline_summarize(const struct pipeline *pipeline) {
    const struct job_spec *spec = pipeline->shared.spec;
    /* A node of a cluster may know only of its own events. */
    if (!spec->cluster.name) report_unseen_fields(spec);
    log_write(&spec->log, LOG_INFO, "%s", pipeline_counts(pipeline));
    if (!spec->fast_paths) return;
    struct buffer line = {0};
    fast_paths_describe(spec->fast_paths, &line);
    log_write(&spec->log, LOG_INFO, "uses of fast paths:%s", buffer_string(&line));
    buffer_fini(&line);
}
