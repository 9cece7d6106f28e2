#include "cep/operators/match/limits.h"

#include <inttypes.h>

#include "patterns/route/key.h"

static const event_time GATHERING = SECOND, SPACING = MINUTE;

const struct limit_words fixed_limits[FIXED_LIMITS] = {
    [LIMIT_REGEX] = {"regex", "regex matches given up at the limit of their work"},
    [LIMIT_EVENT] = {"event", "events rejected for their size or depth"},
    [LIMIT_SET] = {"set", "members not added to a full set"},
    [LIMIT_OFFSETS] = {"offsets", "partitions that lost events before they were read"},
};

/* It lasts until it comes due with nothing to report. */
struct loss_report {
    const char *limit, *rule; /* The rule is empty for a fixed limit... */
    const char *what;         /* ...which has this. */
    event_time due, due_by_clock;
    uint64_t unreported;
    const char *key; /* The last that has lost something. */
    size_t key_size;
};

struct limit_alerts {
    const struct match_task *task;
    GHashTable *reports; /* By limit and rule. */
    uint64_t totals_seen[FIXED_LIMITS];
};

struct limit_alerts *limit_alerts_new(const struct match_task *task) {
    struct limit_alerts *alerts = alloc_bytes(sizeof *alerts);
    *alerts = (struct limit_alerts){
        .task = task, .reports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return alerts;
}

void limit_alerts_free(struct limit_alerts *alerts) {
    g_hash_table_unref(alerts->reports);
    free(alerts);
}

static event_time clock_now(const struct limit_alerts *alerts) {
    return clock_steady(stage_clock(alerts->task->stage));
}

static void raise_alert(struct limit_alerts *alerts, const struct loss_report *report, event_time time) {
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
        alert_write_own(alerts->task->writer, &(struct own_alert){.limit = report->limit,
                                                                  .rule = report->rule,
                                                                  .count = count,
                                                                  .time = time,
                                                                  .message = buffer_text(&message)});
    log_write(&alerts->task->shared->spec->log, LOG_ERROR, "%s", buffer_string(&message));
    alerts->task->shared->totals->alerts++;
    stage_emit(alerts->task->stage, &record);
    buffer_fini(&message);
}

static void send_report(struct limit_alerts *alerts, struct loss_report *report, event_time time) {
    raise_alert(alerts, report, time);
    report->unreported = 0;
    report->due = report->what ? TIME_MAX : time_add(time, SPACING);
    report->due_by_clock = clock_now(alerts) + SPACING;
}

/* Sends it if it is due before the bound. False once a whole span has passed with nothing to report. */
static bool send_due(struct limit_alerts *alerts, struct loss_report *report, event_time bound) {
    while (report->due < bound) {
        if (!report->unreported) return false;
        send_report(alerts, report, report->due);
    }
    return true;
}

/* The table frees it with g_free(), so its texts follow it. It takes the name over, and replaces any of that
 * name. */
static void store(struct limit_alerts *alerts, char *name, struct loss_report model, struct text key) {
    size_t rule_size = strlen(model.rule) + 1;
    struct loss_report *report = g_malloc(sizeof model + rule_size + key.size);
    char *texts = (char *)(report + 1);
    *report = model;
    report->rule = memcpy(texts, model.rule, rule_size);
    report->key = key.size ? memcpy(texts + rule_size, key.data, key.size) : texts;
    report->key_size = key.size;
    g_hash_table_insert(alerts->reports, name, report);
}

/* `loss` has the count, and the time as `due`. */
static void add_loss(struct limit_alerts *alerts, struct loss_report loss, struct text key) {
    char *name = g_strconcat(loss.limit, " ", loss.rule, NULL);
    struct loss_report *known = g_hash_table_lookup(alerts->reports, name);
    if (known && send_due(alerts, known, loss.what ? TIME_MIN : loss.due)) {
        loss.unreported += known->unreported;
        loss.due = known->due;
        loss.due_by_clock = known->due_by_clock;
    } else {
        loss.due = time_add(loss.due, GATHERING);
        loss.due_by_clock = clock_now(alerts) + GATHERING;
    }
    store(alerts, name, loss, key);
}

void limit_alerts_add(struct limit_alerts *alerts, const struct eviction *eviction) {
    add_loss(alerts,
             (struct loss_report){.limit = eviction->is_for_work ? "work" : "partial_matches",
                                  .rule = eviction->rule->ir->name,
                                  .due = eviction->time,
                                  .unreported = eviction->count},
             eviction->key);
}

/* The totals are those of the process, so only its first match task reports them. */
static bool reports_totals(const struct limit_alerts *alerts) {
    const struct layout *layout =
        alerts->task->shared->transport ? transport_layout(alerts->task->shared->transport) : NULL;
    uint32_t index = stage_index(alerts->task->stage);
    return alerts->task->shared->spec->live &&
           (!index || (layout && layout_host(layout, index - 1) != layout->own));
}

/* What any task has counted. It has no event time, and is reported by the clock alone. */
static void read_totals(struct limit_alerts *alerts) {
    static const struct meter_family family = {
        "weir_limit_losses_total", "What a fixed limit has cost.", METER_COUNTER, {"limit"}};
    const struct totals *totals = alerts->task->shared->totals;
    const uint64_t counts[FIXED_LIMITS] = {[LIMIT_REGEX] = totals->regexes_given_up,
                                           [LIMIT_EVENT] = totals->sources.oversized,
                                           [LIMIT_SET] = totals->members_refused,
                                           [LIMIT_OFFSETS] = totals->sources.gaps};
    for (enum fixed_limit limit = 0; limit < FIXED_LIMITS; limit++) {
        uint64_t count = counts[limit] - alerts->totals_seen[limit];
        if (!count) continue;
        alerts->totals_seen[limit] = counts[limit];
        meter_add(meters_use(alerts->task->shared->spec->meters, &family, &fixed_limits[limit].name),
                  (int64_t)count);
        add_loss(alerts,
                 (struct loss_report){.limit = fixed_limits[limit].name,
                                      .rule = "",
                                      .what = fixed_limits[limit].what,
                                      .due = TIME_MAX,
                                      .unreported = count},
                 text_of(""));
    }
}

/* The time for an alert that is sent before it is due. Event time may not have begun, or be over. */
static event_time present(const struct limit_alerts *alerts, const struct loss_report *report) {
    bool has_time = alerts->task->done > TIME_MIN + 1 && alerts->task->done < TIME_MAX;
    return has_time ? alerts->task->done - 1
                    : time_min(report->due, clock_wall(stage_clock(alerts->task->stage)));
}

static gboolean send_due_by_event_time(void *name, void *report, void *self) {
    (void)name;
    struct limit_alerts *alerts = self;
    return !send_due(alerts, report, alerts->task->done);
}

static gboolean send_due_by_clock(void *name, void *item, void *alerts) {
    (void)name;
    struct loss_report *report = item;
    if (clock_now(alerts) < report->due_by_clock) return false;
    if (!report->unreported) return true;
    send_report(alerts, report, present(alerts, report));
    return false;
}

static void send_at_once(void *name, void *report, void *alerts) {
    (void)name;
    if (((struct loss_report *)report)->unreported) send_report(alerts, report, present(alerts, report));
}

void limit_alerts_report_due(struct limit_alerts *alerts) {
    if (g_hash_table_size(alerts->reports))
        g_hash_table_foreach_remove(alerts->reports, send_due_by_event_time, alerts);
}

void limit_alerts_report_by_clock(struct limit_alerts *alerts, struct pause *pause) {
    if (!alerts->task->shared->spec->live) return;
    bool has_totals = reports_totals(alerts);
    if (has_totals) read_totals(alerts);
    bool has_reports = g_hash_table_size(alerts->reports);
    if (has_reports) g_hash_table_foreach_remove(alerts->reports, send_due_by_clock, alerts);
    if (has_totals || has_reports) pause->longest = time_min(pause->longest, GATHERING);
}

void limit_alerts_report_all(struct limit_alerts *alerts) {
    if (reports_totals(alerts)) read_totals(alerts);
    g_hash_table_foreach(alerts->reports, send_at_once, alerts);
}
