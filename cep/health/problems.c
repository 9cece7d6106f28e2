/* Says what is wrong at present, causes before their effects, and then what has been lost lately.
 * packaging/prometheus/weir.rules.yml has the same conditions. */
#include <inttypes.h>

#include "base/memory/arena.h"
#include "base/report/log.h"
#include "cep/health/snapshot.h"
#include "cep/operators/match/limits.h"
#include "cep/updates/rule_files.h"

/* How much later than planned a watermark or a checkpoint may be. */
static const event_time GRACE = MINUTE;

struct problems {
    const struct meter_snapshot *snapshot;
    struct arena *arena;
    json_t *sentences;
};

PRINTF_LIKE(2, 3)
static void add(const struct problems *problems, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(problems->sentences, json_vsprintf(format, arguments));
    va_end(arguments);
}

/* Saturates, as event times span more than a duration can. */
static event_time age(const struct problems *problems, event_time time) {
    return time_add(problems->snapshot->now, -time);
}

/* In at most two units. */
static const char *age_text(const struct problems *problems, event_time time) {
    event_time duration = age(problems, time), unit = duration >= DAY    ? HOUR
                                                      : duration >= HOUR ? MINUTE
                                                                         : SECOND;
    struct buffer text = {0};
    duration_format(&text, duration / unit * unit);
    const char *copy = arena_copy(problems->arena, text.data, text.size);
    buffer_fini(&text);
    return copy;
}

static void check_disks(const struct problems *problems) {
    for (const struct row *disk = problems->snapshot->first[OF_DISK]; disk; disk = disk->next) {
        const char *name = disk->labels[0];
        bool is_node = strchr(name, ':');
        if (!disk->room)
            add(problems,
                "Reading waits, as the %s folder%s%s is at `limits.disk`. Make room on its disk, or raise "
                "the "
                "limit.",
                is_node ? "temporary" : name, is_node ? " of " : "", is_node ? name : "");
    }
}

static void check_sinks(const struct problems *problems) {
    for (const struct row *sink = problems->snapshot->first[OF_SINK]; sink; sink = sink->next) {
        int64_t waiting = or_zero(sink->undelivered);
        bool is_delayed = snapshot_sink_is_delayed(problems->snapshot, sink);
        if (!sink->up || is_delayed)
            add(problems, "The sink `%s` is %s, with %" PRId64 " alert%s waiting%s%s.", sink->labels[0],
                sink->up ? "too slow" : "down", waiting, plural((uint64_t)waiting),
                is_delayed ? ", the oldest for " : "", is_delayed ? age_text(problems, sink->oldest) : "");
        if (sink->parked > 0)
            add(problems,
                "The sink `%s` has parked %" PRId64
                " refused alert%s. `weir sinks` can resend or skip what is parked.",
                sink->labels[0], sink->parked, plural((uint64_t)sink->parked));
    }
    for (const struct row *sink = problems->snapshot->first[OF_REMOVED]; sink; sink = sink->next)
        add(problems,
            "The sink `%s` has left the config with %" PRId64
            " alert%s undelivered. Put it back, or use `weir sinks skip`.",
            sink->labels[0], sink->undelivered, plural((uint64_t)sink->undelivered));
}

/* A member is named by its place in the config's list, since any part of its URL may be a secret. */
static void check_members(const struct problems *problems) {
    for (const struct row *member = problems->snapshot->first[OF_MEMBER]; member; member = member->next) {
        const struct row *sink = snapshot_find(problems->snapshot, OF_SINK, member->labels[0]);
        if (!member->up && sink && sink->up)
            add(problems, "Member %s of the sink `%s` is down, so alerts go only to the rest of its cluster.",
                member->labels[1], member->labels[0]);
    }
}

static void check_source(const struct problems *problems, const struct row *source) {
    struct row sum = snapshot_sum_source(problems->snapshot, source->labels[0]);
    for (const struct row *partition = problems->snapshot->first[OF_PARTITION]; partition;
         partition = partition->next) {
        if (strcmp(partition->labels[0], source->labels[0]) != 0) continue;
        if (source->up && *partition->labels[2] == '-')
            add(problems, "The topic `%s` does not exist, or cannot be read.", partition->name);
    }
    if (!source->up) add(problems, "The source `%s` gets no answer from its brokers.", source->labels[0]);
    if (source->silent_since != METER_UNKNOWN)
        add(problems,
            "The source `%s` has an outage: all its partitions have been silent for %s. Time waits until it "
            "is back, or its `patience` is over.",
            source->labels[0], age_text(problems, source->silent_since));
    if (source->awaiting_schema > 0)
        add(problems, "The source `%s` waits for its schema registry.", source->labels[0]);
    if (sum.rejected && !sum.events)
        add(problems,
            "Every record of the source `%s` has been rejected, %" PRId64 " so far. The log says why.",
            source->labels[0], sum.rejected);
}

static void check_control(const struct problems *problems) {
    for (const struct row *row = problems->snapshot->first[OF_CONTROL]; row; row = row->next) {
        if (!row->up)
            add(problems,
                "The brokers `%s` do not answer, so the control topic and the tables' topics are not read.",
                row->labels[0]);
        if (row->failing > 0)
            add(problems, "The control topic `%s` cannot be read, as weir lacks the right.", row->labels[0]);
    }
}

static void check_tables(const struct problems *problems) {
    for (const struct row *table = problems->snapshot->first[OF_TABLE]; table; table = table->next) {
        if (table->failing > 0)
            add(problems, "The topic `%s` does not exist, or cannot be read, so its table gets no rows.",
                table->labels[0]);
    }
}

static const char *lag_clause(const struct problems *problems, int64_t lag) {
    if (lag == METER_UNKNOWN) return "";
    if (!lag) return ", which has no newer event";
    return arena_printf(problems->arena, ", which has %" PRId64 " record%s still to read", lag,
                        plural((uint64_t)lag));
}

/* Empty if every rule waits for the partition. */
static const char *waiters_sentence(const struct problems *problems, const struct row *partition) {
    const struct meter_snapshot *snapshot = problems->snapshot;
    const char *first = NULL;
    size_t count = 0, total = 0;
    for (const struct row *rule = snapshot->first[OF_RULE]; rule; rule = rule->next, total++) {
        if (snapshot_rule_waits_for(snapshot, rule->labels[0], partition->labels[0]) && !count++)
            first = rule->labels[0];
    }
    if (!count || count == total) return "";
    return count == 1 ? arena_printf(problems->arena, " Only the rule `%s` waits for it.", first)
                      : arena_printf(problems->arena, " Only `%s` and %zu other rule%s wait for it.", first,
                                     count - 1, plural(count - 1));
}

static void check_time(const struct problems *problems) {
    const struct meter_snapshot *snapshot = problems->snapshot;
    event_time delay = snapshot->delay;
    const struct row *holder = snapshot->holder;
    if (!holder) return;

    if (holder->watermark == TIME_MIN) {
        if (age(problems, snapshot->started_at) > time_add(delay, GRACE))
            add(problems, "Time stands still, as `%s` has no watermark yet.%s", holder->name,
                waiters_sentence(problems, holder));
    } else if (age(problems, holder->watermark) > time_add(delay, GRACE)) {
        add(problems, "Time is held back %s by `%s`%s.%s", age_text(problems, holder->watermark),
            holder->name, lag_clause(problems, holder->lag), waiters_sentence(problems, holder));
    } else if (snapshot->matched_until != TIME_MIN &&
               age(problems, snapshot->matched_until) > time_add(delay, 2 * GRACE)) {
        add(problems, "Matching is %s behind the clock, although the sources are up to date.",
            age_text(problems, snapshot->matched_until));
    }
}

static void check_checkpoints(const struct problems *problems) {
    const struct row *row = problems->snapshot->first[OF_CHECKPOINT];
    if (!row) return;
    event_time since = time_max(row->stored_at, problems->snapshot->started_at);
    if (row->failing > 0) {
        add(problems, "Checkpoints cannot be stored, so %s. The log says why.",
            row->blocking > 0 ? "all matching waits" : "updates wait");
    } else if (age(problems, since) > time_add(time_add(row->interval, row->interval), GRACE)) {
        add(problems, "No checkpoint has been stored for %s.", age_text(problems, since));
    }
}

static void add_refused_file(const struct problems *problems, const char *name) {
    const struct row *file = snapshot_find(problems->snapshot, OF_FILE, name);
    const char *subject = strcmp(name, RULE_FILES_NAME) == 0
                              ? "A rule file"
                              : arena_printf(problems->arena, "The table file `%s`", name);
    if (file && file->failing > 0) {
        add(problems, "%s is refused, so its last good version stays in force. The log says why.", subject);
    } else {
        add(problems, "%s was refused in the last five minutes.", subject);
    }
}

static void add_loss(const struct problems *problems, const char *kind, const char *name, int64_t count) {
    const char *s = plural((uint64_t)count);
    if (strcmp(kind, "file") == 0) {
        add_refused_file(problems, name);
    } else if (strcmp(kind, "rows") == 0) {
        add(problems,
            "The table `%s` has rejected %" PRId64 " row%s in the last five minutes. The log says why.", name,
            count, s);
    } else if (strcmp(kind, "rejected") == 0) {
        struct row sum = snapshot_sum_source(problems->snapshot, name);
        if (sum.events || !sum.rejected)
            add(problems,
                "Over 1%% of the records of the source `%s` were rejected, %" PRId64
                " in the last five minutes. The log says why.",
                name, count);
    } else if (strcmp(kind, "late") == 0) {
        add(problems, "The source `%s` has dropped %" PRId64 " late event%s in the last five minutes.", name,
            count, s);
    } else if (strcmp(kind, "unplaced") == 0) {
        add(problems,
            "The rule `%s` could not place %" PRId64
            " late event%s in the last five minutes. The log gives the `lateness` that it needs.",
            name, count, s);
    } else if (strcmp(kind, "shed") == 0) {
        add(problems,
            "The rule `%s` has lost %" PRId64 " started match%s at a limit in the last five minutes.", name,
            count, count == 1 ? "" : "es");
    } else if (strcmp(kind, "limit") == 0) {
        for (const struct limit_words *limit = fixed_limits; limit < fixed_limits + FIXED_LIMITS; limit++) {
            if (strcmp(limit->name, name) == 0)
                add(problems, "In the last five minutes there were %s: %" PRId64 ".", limit->what, count);
        }
    } else if (strcmp(kind, "dropped") == 0) {
        add(problems,
            "The sink `%s` has dropped %" PRId64 " alert%s in the last five minutes. The log says why.", name,
            count, s);
    } else if (strcmp(kind, "delayed") == 0) {
        const struct row *sink = snapshot_find(problems->snapshot, OF_SINK, name);
        if (!sink || !snapshot_sink_is_delayed(problems->snapshot, sink))
            add(problems, "In the last five minutes, the sink `%s` kept alerts waiting for over a minute.",
                name);
    }
}

static void check_losses(const struct problems *problems) {
    static const char *const order[] = {"file", "rows",  "rejected", "late",   "unplaced",
                                        "shed", "limit", "dropped",  "delayed"};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        for (const struct row *loss = problems->snapshot->first[OF_LOSS]; loss; loss = loss->next) {
            if (strcmp(loss->labels[0], order[i]) == 0)
                add_loss(problems, order[i], loss->labels[1], loss->dropped);
        }
    }
}

json_t *snapshot_problems(const struct meter_snapshot *snapshot) {
    struct problems problems = {snapshot, arena_new(), json_array()};
    check_disks(&problems);
    check_sinks(&problems);
    check_members(&problems);
    for (const struct row *source = snapshot->first[OF_SOURCE]; source; source = source->next)
        check_source(&problems, source);
    check_control(&problems);
    check_tables(&problems);
    check_time(&problems);
    check_checkpoints(&problems);
    check_losses(&problems);
    arena_free(problems.arena);
    return problems.sentences;
}
