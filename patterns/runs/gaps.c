#include "patterns/runs/gaps.h"

/* TIME_MAX unless the pattern ends in an absence that has a gap. */
static event_time absence_gap(const struct rule *rule) {
    return rule->search->ends_in_absence ? rule->ir->steps[rule->ir->step_count - 1]->gap : TIME_MAX;
}

static size_t absence_index(const struct event_log *log) {
    return log->absence_tick > log->first_tick ? log->absence_tick - log->first_tick : 0;
}

event_time gaps_absence_deadline(const struct rule *rule, const struct event_log *log) {
    size_t index = absence_index(log);
    return index < log_length(log) ? time_add(log_at(log, index)->event->time, absence_gap(rule)) : TIME_MAX;
}

event_time gaps_end_after_last(const struct rule *rule, const struct event_log *log, event_time now) {
    event_time earliest = TIME_MAX;
    for (size_t i = 0; i < rule->ir->step_count; i++) {
        event_time end = time_add(log->latest, rule->ir->steps[i]->gap);
        if (end > now) earliest = time_min(earliest, end);
    }
    return earliest;
}

/* Whether every run that ends in the entry has taken the next by a greedy loop, which closes its absence. */
static bool is_taken_further(const struct rule *rule, const struct event_log *log, size_t index) {
    const struct element *loop = rule->ir->steps[rule->search->last_step];
    if (!loop->is_greedy || loop->rounds_max != ROUNDS_UNLIMITED || index + 1 == log_length(log))
        return false;
    const struct log_entry *entry = log_at(log, index), *next = log_at(log, index + 1);
    return next->bits >> loop->step & 1 && !(next->bits >> (log->step_count + loop->step) & 1) &&
           !(loop->round_link == LINK_NEXT && entry->bits & ENTRY_INTERRUPTED) &&
           next->event->time < time_add(entry->event->time, loop->gap);
}

static bool may_be_completed(const struct rule *rule, const struct event_log *log, size_t index,
                             event_time now) {
    const struct log_entry *entry = log_at(log, index);
    return entry->bits >> rule->search->last_step & 1 && !(entry->bits & ENTRY_USED) &&
           time_add(entry->event->time, absence_gap(rule)) > now && !is_taken_further(rule, log, index);
}

void gaps_review(const struct rule *rule, struct event_log *log, event_time now) {
    const struct search_plan *plan = rule->search;
    if (absence_gap(rule) != TIME_MAX) {
        size_t index = absence_index(log), last = log_length(log) - 1;
        if ((log_at(log, last)->bits & plan->negated & ~plan->reading_runs) >> plan->last_step &&
            index < last)
            index = last;
        while (index <= last && !may_be_completed(rule, log, index, now)) index++;
        log->absence_tick = log->first_tick + index;
    }
    log->next_gap_end = time_min(gaps_absence_deadline(rule, log), gaps_end_after_last(rule, log, now));
}
