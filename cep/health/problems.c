/* Says what is wrong at present, causes before their effects, and then what has been lost lately.
 * packaging/prometheus/weir.rules.yml has the same conditions. */
#include <inttypes.h>

#include "base/memory/arena.h"
#include "base/report/log.h"
#include "cep/health/readings.h"
#include "cep/operators/match/limits.h"
#include "cep/updates/rule_files.h"

/* How much later than planned a watermark or a checkpoint may be. */
static const event_time GRACE = MINUTE;

struct findings {
    const struct readings *readings;
    struct arena *arena;
    json_t *sentences;
};

PRINTF_LIKE(2, 3)
static void add(const struct findings *findings, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(findings->sentences, json_vsprintf(format, arguments));
    va_end(arguments);
}

/* Saturates, as event times span more than a duration can. */
static event_time age(const struct findings *findings, event_time time) {
    return time_add(findings->readings->now, -time);
}

/* In at most two units. */
static const char *age_text(const struct findings *findings, event_time time) {
    event_time duration = age(findings, time), unit = duration >= DAY    ? HOUR
                                                      : duration >= HOUR ? MINUTE
                                                                         : SECOND;
    struct buffer text = {0};
    duration_format(&text, duration / unit * unit);
    const char *copy = arena_copy(findings->arena, text.data, text.size);
    buffer_fini(&text);
    return copy;
}

static void check_sinks(const struct findings *findings) {
    for (const struct row *sink = findings->readings->first[OF_SINK]; sink; sink = sink->next) {
        int64_t waiting = or_zero(sink->undelivered);
        bool is_full = sink->bytes_max > 0 && sink->bytes >= sink->bytes_max;
        bool is_delayed = readings_sink_is_delayed(findings->readings, sink);
        if (sink->up && !is_full && !is_delayed) continue;
        add(findings, "The sink `%s` is %s, with %" PRId64 " alert%s waiting%s%s.%s", sink->labels[0],
            sink->up ? "too slow" : "down", waiting, plural((uint64_t)waiting),
            is_delayed ? ", the oldest for " : "", is_delayed ? age_text(findings, sink->oldest) : "",
            is_full ? " That is its limit, so it holds up the job." : "");
    }
}

/* A member is named by its place in the config's list, since any part of its URL may be a secret. */
static void check_members(const struct findings *findings) {
    for (const struct row *member = findings->readings->first[OF_MEMBER]; member; member = member->next) {
        const struct row *sink = readings_find(findings->readings, OF_SINK, member->labels[0]);
        if (!member->up && sink && sink->up)
            add(findings, "Member %s of the sink `%s` is down, so alerts go only to the rest of its cluster.",
                member->labels[1], member->labels[0]);
    }
}

static void check_source(const struct findings *findings, const struct row *source) {
    struct row sum = readings_sum_source(findings->readings, source->labels[0]);
    for (const struct row *partition = findings->readings->first[OF_PARTITION]; partition;
         partition = partition->next) {
        if (strcmp(partition->labels[0], source->labels[0]) != 0) continue;
        if (source->up && *partition->labels[2] == '-')
            add(findings, "The topic `%s` does not exist, or cannot be read.", partition->name);
    }
    if (!source->up) add(findings, "The source `%s` gets no answer from its brokers.", source->labels[0]);
    if (source->awaiting_schema > 0)
        add(findings, "The source `%s` waits for its schema registry.", source->labels[0]);
    if (sum.rejected && !sum.events)
        add(findings,
            "Every record of the source `%s` has been rejected, %" PRId64 " so far. The log says why.",
            source->labels[0], sum.rejected);
}

static void check_control(const struct findings *findings) {
    for (const struct row *row = findings->readings->first[OF_CONTROL]; row; row = row->next) {
        if (!row->up)
            add(findings,
                "The brokers `%s` do not answer, so the control topic and the tables' topics are not read.",
                row->labels[0]);
        if (row->failing > 0)
            add(findings, "The control topic `%s` cannot be read, as weir lacks the right.", row->labels[0]);
    }
}

static void check_tables(const struct findings *findings) {
    for (const struct row *table = findings->readings->first[OF_TABLE]; table; table = table->next) {
        if (table->failing > 0)
            add(findings, "The topic `%s` does not exist, or cannot be read, so its table gets no rows.",
                table->labels[0]);
    }
}

static const char *lag_clause(const struct findings *findings, int64_t lag) {
    if (lag == METER_UNKNOWN) return "";
    if (!lag) return ", which has no newer event";
    return arena_printf(findings->arena, ", which has %" PRId64 " record%s still to read", lag,
                        plural((uint64_t)lag));
}

static void check_time(const struct findings *findings) {
    const struct readings *readings = findings->readings;
    event_time delay = readings->delay;
    const struct row *holder = readings->holder;
    if (!holder) return;

    if (holder->watermark == TIME_MIN) {
        if (age(findings, readings->started_at) > time_add(delay, GRACE))
            add(findings, "Time stands still, as `%s` has no watermark yet.", holder->name);
    } else if (age(findings, holder->watermark) > time_add(delay, GRACE)) {
        add(findings, "Time is held back %s by `%s`%s.", age_text(findings, holder->watermark), holder->name,
            lag_clause(findings, holder->lag));
    } else if (readings->matched_until != TIME_MIN &&
               age(findings, readings->matched_until) > time_add(delay, 2 * GRACE)) {
        add(findings, "Matching is %s behind the clock, although the sources are up to date.",
            age_text(findings, readings->matched_until));
    }
}

static void check_checkpoints(const struct findings *findings) {
    const struct row *row = findings->readings->first[OF_CHECKPOINT];
    if (!row) return;
    event_time since = time_max(row->stored_at, findings->readings->started_at);
    if (row->failing > 0) {
        add(findings, "Checkpoints cannot be stored, so %s. The log says why.",
            row->blocking > 0 ? "all matching waits" : "updates wait");
    } else if (age(findings, since) > time_add(time_add(row->interval, row->interval), GRACE)) {
        add(findings, "No checkpoint has been stored for %s.", age_text(findings, since));
    }
}

static void add_refused_file(const struct findings *findings, const char *name) {
    const struct row *file = readings_find(findings->readings, OF_FILE, name);
    const char *subject = strcmp(name, RULE_FILES_NAME) == 0
                              ? "A rule file"
                              : arena_printf(findings->arena, "The table file `%s`", name);
    if (file && file->failing > 0) {
        add(findings, "%s is refused, so its last good version stays in force. The log says why.", subject);
    } else {
        add(findings, "%s was refused in the last five minutes.", subject);
    }
}

static void add_loss(const struct findings *findings, const char *kind, const char *name, int64_t count) {
    const char *s = plural((uint64_t)count);
    if (strcmp(kind, "file") == 0) {
        add_refused_file(findings, name);
    } else if (strcmp(kind, "rows") == 0) {
        add(findings,
            "The table `%s` has rejected %" PRId64 " row%s in the last five minutes. The log says why.", name,
            count, s);
    } else if (strcmp(kind, "rejected") == 0) {
        struct row sum = readings_sum_source(findings->readings, name);
        if (sum.events || !sum.rejected)
            add(findings,
                "Over 1%% of the records of the source `%s` were rejected, %" PRId64
                " in the last five minutes. The log says why.",
                name, count);
    } else if (strcmp(kind, "late") == 0) {
        add(findings, "The source `%s` has dropped %" PRId64 " late event%s in the last five minutes.", name,
            count, s);
    } else if (strcmp(kind, "shed") == 0) {
        add(findings,
            "The rule `%s` has lost %" PRId64 " started match%s at a limit in the last five minutes.", name,
            count, count == 1 ? "" : "es");
    } else if (strcmp(kind, "limit") == 0) {
        for (const struct limit_words *limit = fixed_limits; limit < fixed_limits + FIXED_LIMITS; limit++) {
            if (strcmp(limit->name, name) == 0)
                add(findings, "In the last five minutes there were %s: %" PRId64 ".", limit->what, count);
        }
    } else if (strcmp(kind, "dropped") == 0) {
        add(findings,
            "The sink `%s` has dropped %" PRId64 " alert%s in the last five minutes. The log says why.", name,
            count, s);
    } else if (strcmp(kind, "delayed") == 0) {
        const struct row *sink = readings_find(findings->readings, OF_SINK, name);
        if (!sink || !readings_sink_is_delayed(findings->readings, sink))
            add(findings, "In the last five minutes, the sink `%s` kept alerts waiting for over a minute.",
                name);
    }
}

static void check_losses(const struct findings *findings) {
    static const char *const order[] = {"file", "rows",  "rejected", "late",
                                        "shed", "limit", "dropped",  "delayed"};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        for (const struct row *loss = findings->readings->first[OF_LOSS]; loss; loss = loss->next) {
            if (strcmp(loss->labels[0], order[i]) == 0)
                add_loss(findings, order[i], loss->labels[1], loss->dropped);
        }
    }
}

json_t *readings_problems(const struct readings *readings) {
    struct findings findings = {readings, arena_new(), json_array()};
    check_sinks(&findings);
    check_members(&findings);
    for (const struct row *source = readings->first[OF_SOURCE]; source; source = source->next)
        check_source(&findings, source);
    check_control(&findings);
    check_tables(&findings);
    check_time(&findings);
    check_checkpoints(&findings);
    check_losses(&findings);
    arena_free(findings.arena);
    return findings.sentences;
}
