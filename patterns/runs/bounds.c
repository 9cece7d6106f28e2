#include "patterns/runs/bounds.h"

#include <math.h>

#include "base/value/number.h"
#include "patterns/eval/window.h"
#include "patterns/runs/postings.h"

/* A shorter log is searched about as quickly as it is summed up. */
enum { LOG_LENGTH_MIN = 16 };

/* One running aggregate for each of the plan's bounds, with ticks for times. */
struct log_totals {
    uint64_t next_tick;
    size_t count;
    struct running running[];
};

static size_t totals_size(size_t count) {
    return sizeof(struct log_totals) + count * sizeof(struct running);
}

static struct log_totals *totals_new(struct pool *pool, const struct search_plan *plan) {
    struct log_totals *totals = pool_take(pool, totals_size(plan->bound_count));
    *totals = (struct log_totals){.count = plan->bound_count};
    for (size_t i = 0; i < plan->bound_count; i++) {
        const struct bound *bound = &plan->bounds[i];
        totals->running[i] =
            (struct running){.kind = bound->orders == ORDER_EQUAL ? AGGREGATE_DISTINCT : bound->aggregate->op,
                             .different.pool = pool};
    }
    return totals;
}

void bounds_forget(struct pool *pool, struct event_log *log) {
    if (!log->totals) return;
    for (size_t i = 0; i < log->totals->count; i++) running_fini(&log->totals->running[i], pool);
    pool_give(pool, log->totals, totals_size(log->totals->count));
    log->totals = NULL;
}

static struct value value_for(const struct bound *bound, const struct event *event) {
    return bound->aggregate->field ? event_get(event, bound->aggregate->slot) : value_of(VALUE_BOOL, true);
}

static bool is_compound(struct value value) {
    return value.type == VALUE_ARRAY || value.type == VALUE_OBJECT;
}

/* Values that are equal have one hash. */
static struct value hashed(struct value value) {
    return value.type == VALUE_NULL ? value : value_of(VALUE_INT, (int64_t)hash_of_value(value));
}

static void catch_up(struct pool *pool, const struct search_plan *plan, struct event_log *log) {
    if (!log->totals) log->totals = totals_new(pool, plan);
    struct log_totals *totals = log->totals;
    size_t first_new = totals->next_tick > log->first_tick ? totals->next_tick - log->first_tick : 0;
    for (size_t i = 0; i < plan->bound_count; i++) {
        const struct bound *bound = &plan->bounds[i];
        running_remove(&totals->running[i], pool, (event_time)log->first_tick - 1);
        for (size_t at = first_new; at < log_length(log); at++) {
            if (!(log_at(log, at)->bits >> bound->aggregate->step & 1)) continue;
            struct value value = value_for(bound, log_at(log, at)->event);
            running_add_value(&totals->running[i], pool, (event_time)(log->first_tick + at),
                              bound->orders == ORDER_EQUAL ? hashed(value) : value);
        }
    }
    totals->next_tick = log->first_tick + log_length(log);
}

/* A run's own sum may be rounded in other places than the total is. */
static struct value with_margin(struct value sum) {
    return number_of_real(fabs(number_real(sum)) * (1 + 1e-9));
}

static bool may_hold(struct evaluator *evaluator, const struct bound *bound, const struct running *running) {
    struct value other = evaluate(evaluator, bound->other);
    if (other.type == VALUE_NULL) return false;
    if (bound->orders == ORDER_EQUAL) return is_compound(other) || running_has(running, hashed(other));
    struct value total = running_value(running, evaluator);
    if (running->kind == AGGREGATE_SUM && value_is_number(total)) total = with_margin(total);
    return !number_from(&other) || !value_is_number(total) || value_compare(total, other) & bound->orders;
}

bool bounds_have_rounds(const struct search_plan *plan, const struct event_log *log, uint32_t step) {
    for (uint32_t i = 0; i < step; i++) {
        if (log_count(log, UINT64_C(1) << i) < plan->steps[i].rounds_needed) return false;
    }
    return true;
}

bool bounds_allow(struct workspace *work, const struct search_plan *plan, struct event_log *log,
                  uint32_t step) {
    if (!bounds_have_rounds(plan, log, step)) return false;
    if (log_length(log) < LOG_LENGTH_MIN || log_count(log, ENTRY_IRREGULAR)) return true;
    bool allows = true;
    for (size_t i = 0; i < plan->bound_count && allows; i++) {
        if (plan->bounds[i].step != step) continue;
        catch_up(&work->pool, plan, log);
        allows = may_hold(work->evaluator, &plan->bounds[i], &log->totals->running[i]);
    }
    evaluator_forget(work->evaluator);
    return allows;
}

bool bounds_are_broken_by(const struct search_plan *plan, const struct event *event, uint64_t bits) {
    for (const struct bound *bound = plan->bounds; bound < plan->bounds + plan->bound_count; bound++) {
        enum aggregate_kind kind = bound->aggregate->op;
        if (!(bits >> bound->aggregate->step & 1) || kind == AGGREGATE_COUNT || kind == AGGREGATE_DISTINCT)
            continue;
        struct value value = value_for(bound, event);
        if (is_compound(value) || (kind == AGGREGATE_SUM && number_from(&value) && number_real(value) < 0))
            return true;
    }
    return false;
}
