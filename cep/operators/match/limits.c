/* Raises weir's own alert when a limit has cost something. Losses come in bursts, so they are gathered for a
 * second before the first alert of a rule and limit, and for a minute between two. None is left unreported.
 *
 * Those spans are in event time, which makes a replay repeatable. The service also goes by the clock, since
 * event time may stand still. */
#include <inttypes.h>

#include "cep/operators/match/worker.h"
#include "cep/operators/shared/fixed_limits.h"
#include "patterns/route/key.h"

static const event_time GATHERING = SECOND, SPACING = MINUTE;

/* It lasts until it comes due with nothing to report. */
struct loss_report {
    const char *limit, *rule; /* The rule is empty for a fixed limit... */
    const char *what;         /* ...which has this. */
    event_time due, due_by_clock;
    uint64_t unreported;
    const char *key; /* The last that has lost something. */
    size_t key_size;
};

static event_time clock_now(const struct worker *worker) {
    return clock_steady(stage_clock(worker->stage));
}

static void raise_alert(struct worker *worker, const struct loss_report *report, event_time time) {
    struct buffer message = {0};
    uint64_t count = report->unreported;
    if (report->what) {
        buffer_printf(&message, "%s: %" PRIu64, report->what, count);
    } else {
        buffer_printf(&message, "rule %s reached the limit `%s`, and dropped %" PRIu64 " started match%s",
                      report->rule, report->limit, count, count == 1 ? "" : "es");
    }
    for (struct text key = {report->key, report->key_size}; key.size;) {
        buffer_add_string(&message, key.size == report->key_size ? ", the last of them for the key " : ", ");
        buffer_add_text(&message, text_head(key_next_part(&key), 100));
    }
    struct record record =
        alert_write_own(&worker->writer, &(struct own_alert){.limit = report->limit,
                                                             .rule = report->rule,
                                                             .count = count,
                                                             .time = time,
                                                             .message = buffer_text(&message)});
    log_write(&worker->shared->setup->log, LOG_ERROR, "%s", buffer_string(&message));
    worker->shared->totals->alerts++;
    recent_add(worker->shared->recent, &record, NULL, 0);
    stage_emit(worker->stage, &record);
    buffer_fini(&message);
}

static void send_report(struct worker *worker, struct loss_report *report, event_time time) {
    raise_alert(worker, report, time);
    report->unreported = 0;
    report->due = report->what ? TIME_MAX : time_add(time, SPACING);
    report->due_by_clock = clock_now(worker) + SPACING;
}

/* Sends it if it is due before the bound. False once a whole span has passed with nothing to report. */
static bool send_due(struct worker *worker, struct loss_report *report, event_time bound) {
    while (report->due < bound) {
        if (!report->unreported) return false;
        send_report(worker, report, report->due);
    }
    return true;
}

/* The table frees it with g_free(), so its texts follow it. It takes the name over, and replaces any of that
 * name. */
static void store(struct worker *worker, char *name, struct loss_report model, struct text key) {
    size_t rule_size = strlen(model.rule) + 1;
    struct loss_report *report = g_malloc(sizeof model + rule_size + key.size);
    char *texts = (char *)(report + 1);
    *report = model;
    report->rule = memcpy(texts, model.rule, rule_size);
    report->key = key.size ? memcpy(texts + rule_size, key.data, key.size) : texts;
    report->key_size = key.size;
    g_hash_table_insert(worker->loss_reports, name, report);
}

/* `loss` has the count, and the time as `due`. */
static void add_loss(struct worker *worker, struct loss_report loss, struct text key) {
    char *name = g_strconcat(loss.limit, " ", loss.rule, NULL);
    struct loss_report *known = g_hash_table_lookup(worker->loss_reports, name);
    if (known && send_due(worker, known, loss.what ? TIME_MIN : loss.due)) {
        loss.unreported += known->unreported;
        loss.due = known->due;
        loss.due_by_clock = known->due_by_clock;
    } else {
        loss.due = time_add(loss.due, GATHERING);
        loss.due_by_clock = clock_now(worker) + GATHERING;
    }
    store(worker, name, loss, key);
}

void on_shedding(void *context, const struct shedding *shedding) {
    struct worker *worker = context;
    if (!shedding->count) return;
    worker->shared->totals->shed += shedding->count;
    count_for_rule(worker, shedding->rule, RULE_SHED, shedding->count);
    add_loss(worker,
             (struct loss_report){.limit = shedding->reason == SHED_MEMORY ? "state" : "partial_matches",
                                  .rule = shedding->rule->ir->name,
                                  .due = shedding->time,
                                  .unreported = shedding->count},
             shedding->key);
}

/* The totals are those of the process, so only its first match task reports them. */
static bool reports_totals(const struct worker *worker) {
    const struct layout *layout =
        worker->shared->transport ? transport_layout(worker->shared->transport) : NULL;
    uint32_t index = stage_index(worker->stage);
    return worker->shared->setup->live &&
           (!index || (layout && layout_host(layout, index - 1) != layout->own));
}

/* What any task has counted. It has no event time, and is reported by the clock alone. */
static void read_totals(struct worker *worker) {
    const struct totals *totals = worker->shared->totals;
    const uint64_t counts[FIXED_LIMITS] = {[LIMIT_REGEX] = totals->regexes_given_up,
                                           [LIMIT_EVENT] = totals->sources.oversized,
                                           [LIMIT_SET] = totals->members_refused,
                                           [LIMIT_OFFSETS] = totals->sources.gaps};
    for (enum fixed_limit limit = 0; limit < FIXED_LIMITS; limit++) {
        uint64_t count = counts[limit] - worker->totals_seen[limit];
        if (!count) continue;
        worker->totals_seen[limit] = counts[limit];
        count_loss(worker->shared->setup->meters, limit, count);
        add_loss(worker,
                 (struct loss_report){.limit = fixed_limits[limit].name,
                                      .rule = "",
                                      .what = fixed_limits[limit].what,
                                      .due = TIME_MAX,
                                      .unreported = count},
                 text_of(""));
    }
}

/* The time for an alert that is sent before it is due. Event time may not have begun, or be over. */
static event_time present(const struct worker *worker, const struct loss_report *report) {
    bool has_time = worker->done > TIME_MIN + 1 && worker->done < TIME_MAX;
    return has_time ? worker->done - 1 : time_min(report->due, clock_wall(stage_clock(worker->stage)));
}

static gboolean send_due_by_event_time(void *name, void *report, void *self) {
    (void)name;
    struct worker *worker = self;
    return !send_due(worker, report, worker->done);
}

static gboolean send_due_by_clock(void *name, void *item, void *worker) {
    (void)name;
    struct loss_report *report = item;
    if (clock_now(worker) < report->due_by_clock) return false;
    if (!report->unreported) return true;
    send_report(worker, report, present(worker, report));
    return false;
}

static void send_at_once(void *name, void *report, void *worker) {
    (void)name;
    if (((struct loss_report *)report)->unreported) send_report(worker, report, present(worker, report));
}

void report_other_limits(struct worker *worker) {
    if (g_hash_table_size(worker->loss_reports))
        g_hash_table_foreach_remove(worker->loss_reports, send_due_by_event_time, worker);
}

void report_limits_by_clock(struct worker *worker, struct pause *pause) {
    if (!worker->shared->setup->live) return;
    bool has_totals = reports_totals(worker);
    if (has_totals) read_totals(worker);
    bool has_reports = g_hash_table_size(worker->loss_reports);
    if (has_reports) g_hash_table_foreach_remove(worker->loss_reports, send_due_by_clock, worker);
    if (has_totals || has_reports) pause->longest = time_min(pause->longest, GATHERING);
}

void report_all_limits(struct worker *worker) {
    count_evaluator(worker->shared, &worker->evaluator);
    if (reports_totals(worker)) read_totals(worker);
    g_hash_table_foreach(worker->loss_reports, send_at_once, worker);
}
