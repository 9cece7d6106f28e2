/* Raises weir's own alert when a limit has cost something. Losses come in bursts, so they are gathered for a
 * second before the first alert of a rule and limit, and for a minute between two. None is left untold.
 *
 * Those spans are in event time, which makes a replay repeatable. The service also goes by the clock, since
 * event time may stand still. */
#include <inttypes.h>

#include "cep/operators/match/worker.h"
#include "cep/operators/shared/fixed_limits.h"
#include "patterns/route/key.h"

static const event_time GATHERING = SECOND, SPACING = MINUTE;

/* It lasts until it comes due with nothing to tell. */
struct complaint {
    const char *limit, *rule; /* The rule is empty for a fixed limit... */
    const char *what;         /* ...which has this. */
    event_time due, due_by_clock;
    uint64_t untold;
    const char *key; /* The last that has lost something. */
    size_t key_size;
};

static event_time clock_now(const struct worker *worker) {
    return clock_steady(stage_clock(worker->stage));
}

static void raise_alert(struct worker *worker, const struct complaint *complaint, event_time time) {
    struct buffer message = {0};
    uint64_t count = complaint->untold;
    if (complaint->what) {
        buffer_printf(&message, "%s: %" PRIu64, complaint->what, count);
    } else {
        buffer_printf(&message, "rule %s reached the limit `%s`, and dropped %" PRIu64 " started match%s",
                      complaint->rule, complaint->limit, count, count == 1 ? "" : "es");
    }
    for (struct text key = {complaint->key, complaint->key_size}; key.size;) {
        buffer_add_string(&message,
                          key.size == complaint->key_size ? ", the last of them for the key " : ", ");
        buffer_add_text(&message, text_head(key_next_part(&key), 100));
    }
    struct record record =
        alert_write_own(&worker->writer, &(struct own_alert){.limit = complaint->limit,
                                                             .rule = complaint->rule,
                                                             .count = count,
                                                             .time = time,
                                                             .message = buffer_text(&message)});
    log_write(&worker->shared->setup->log, LOG_ERROR, "%s", buffer_string(&message));
    worker->shared->totals->alerts++;
    recent_add(worker->shared->recent, &record, NULL, 0);
    stage_emit(worker->stage, &record);
    buffer_fini(&message);
}

static void tell(struct worker *worker, struct complaint *complaint, event_time time) {
    raise_alert(worker, complaint, time);
    complaint->untold = 0;
    complaint->due = complaint->what ? TIME_MAX : time_add(time, SPACING);
    complaint->due_by_clock = clock_now(worker) + SPACING;
}

/* Tells of it if it is due before the bound. False once a whole span has passed with nothing to tell. */
static bool settle(struct worker *worker, struct complaint *complaint, event_time bound) {
    while (complaint->due < bound) {
        if (!complaint->untold) return false;
        tell(worker, complaint, complaint->due);
    }
    return true;
}

/* The table frees it with g_free(), so its texts follow it. It takes the name over, and replaces any of that
 * name. */
static void store(struct worker *worker, char *name, struct complaint model, struct text key) {
    size_t rule_size = strlen(model.rule) + 1;
    struct complaint *complaint = g_malloc(sizeof model + rule_size + key.size);
    char *texts = (char *)(complaint + 1);
    *complaint = model;
    complaint->rule = memcpy(texts, model.rule, rule_size);
    complaint->key = key.size ? memcpy(texts + rule_size, key.data, key.size) : texts;
    complaint->key_size = key.size;
    g_hash_table_insert(worker->complaints, name, complaint);
}

/* `loss` has the count, and the time as `due`. */
static void add_loss(struct worker *worker, struct complaint loss, struct text key) {
    char *name = g_strconcat(loss.limit, " ", loss.rule, NULL);
    struct complaint *known = g_hash_table_lookup(worker->complaints, name);
    if (known && settle(worker, known, loss.what ? TIME_MIN : loss.due)) {
        loss.untold += known->untold;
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
             (struct complaint){.limit = shedding->reason == SHED_MEMORY ? "state" : "partial_matches",
                                .rule = shedding->rule->ir->name,
                                .due = shedding->time,
                                .untold = shedding->count},
             shedding->key);
}

/* The tally is the process's, so the first of its match tasks speaks for it. */
static bool keeps_tally(const struct worker *worker) {
    const struct layout *layout = worker->shared->fabric ? fabric_layout(worker->shared->fabric) : NULL;
    uint32_t index = stage_index(worker->stage);
    return worker->shared->setup->live &&
           (!index || (layout && layout_host(layout, index - 1) != layout->own));
}

/* What any task has counted. It has no event time, and is told by the clock alone. */
static void read_totals(struct worker *worker) {
    const struct totals *totals = worker->shared->totals;
    const uint64_t counts[FIXED_LIMITS] = {[LIMIT_REGEX] = totals->regexes_given_up,
                                           [LIMIT_EVENT] = totals->intake.oversized,
                                           [LIMIT_SET] = totals->members_refused,
                                           [LIMIT_OFFSETS] = totals->intake.gaps};
    for (enum fixed_limit limit = 0; limit < FIXED_LIMITS; limit++) {
        uint64_t count = counts[limit] - worker->totals_seen[limit];
        if (!count) continue;
        worker->totals_seen[limit] = counts[limit];
        count_loss(worker->shared->setup->meters, limit, count);
        add_loss(worker,
                 (struct complaint){.limit = fixed_limits[limit].name,
                                    .rule = "",
                                    .what = fixed_limits[limit].what,
                                    .due = TIME_MAX,
                                    .untold = count},
                 text_of(""));
    }
}

/* The time for an alert that is told before it is due. Event time may not have begun, or be over. */
static event_time present(const struct worker *worker, const struct complaint *complaint) {
    bool has_time = worker->done > TIME_MIN + 1 && worker->done < TIME_MAX;
    return has_time ? worker->done - 1 : time_min(complaint->due, clock_wall(stage_clock(worker->stage)));
}

static gboolean settle_by_event_time(void *name, void *complaint, void *self) {
    (void)name;
    struct worker *worker = self;
    return !settle(worker, complaint, worker->done);
}

static gboolean settle_by_clock(void *name, void *item, void *worker) {
    (void)name;
    struct complaint *complaint = item;
    if (clock_now(worker) < complaint->due_by_clock) return false;
    if (!complaint->untold) return true;
    tell(worker, complaint, present(worker, complaint));
    return false;
}

static void tell_at_once(void *name, void *complaint, void *worker) {
    (void)name;
    if (((struct complaint *)complaint)->untold) tell(worker, complaint, present(worker, complaint));
}

void report_other_limits(struct worker *worker) {
    if (g_hash_table_size(worker->complaints))
        g_hash_table_foreach_remove(worker->complaints, settle_by_event_time, worker);
}

void report_limits_by_clock(struct worker *worker, struct pause *pause) {
    if (!worker->shared->setup->live) return;
    bool has_tally = keeps_tally(worker);
    if (has_tally) read_totals(worker);
    bool has_complaints = g_hash_table_size(worker->complaints);
    if (has_complaints) g_hash_table_foreach_remove(worker->complaints, settle_by_clock, worker);
    if (has_tally || has_complaints) pause->longest = time_min(pause->longest, GATHERING);
}

void report_all_limits(struct worker *worker) {
    count_evaluator(worker->shared, &worker->evaluator);
    if (keeps_tally(worker)) read_totals(worker);
    g_hash_table_foreach(worker->complaints, tell_at_once, worker);
}
