/* Takes the rules of one level through a stretch of time. At one time come deadlines, input events, derived
 * events, and then the switching off of rules. */
#include <stdlib.h>

#include "cep/operators/match/worker.h"
#include "streams/transport/batch.h"

enum { PULLED_MAX = 4096 };
static const uint64_t SWITCH_RANK = UINT64_MAX;

void add_to_agenda(struct worker *worker, const struct record *record) {
    struct record copy = *record;
    copy.data = memcpy(alloc_bytes(record->size), record->data, record->size);
    record_heap_push(&worker->agenda, copy);
}

void add_switch_check(struct worker *worker, const struct variable *rule, event_time time) {
    add_to_agenda(worker,
                  &(struct record){time, {SWITCH_RANK, rule->index}, &rule, sizeof(struct variable *)});
}

event_time pull_events(struct worker *worker) {
    event_time limit = open_until(worker);
    if (worker->pulled_count >= PULLED_MAX) return time_min(limit, sorter_earliest(worker->waiting));
    for (const struct record *record; (record = sorter_next(worker->waiting, limit));) {
        batch_add(&worker->pulled, ITEM_RECORD, record);
        if (++worker->pulled_count == PULLED_MAX) limit = record->time + 1;
    }
    return limit;
}

/* A record with no routes is the explainer's copy of an event, and comes just before the event itself. */
static void show(struct worker *worker, uint32_t level, const struct event *event) {
    struct explainer *explainer = worker->shared->setup->explainer;
    const struct rule *rule = NULL;
    for (const struct member *member = worker->active_rules->members;
         member < worker->active_rules->members + worker->active_rules->count; member++) {
        if (member->rule->variable == explainer->tracer.rule && !member->retiring && member->level == level)
            rule = member->rule;
    }
    if (!rule) return;
    matcher_approach(worker->matcher, level, event->time);
    worker->evaluator.event = event;
    worker->evaluator.now = event->time;
    if (explainer_show(explainer, rule, &worker->evaluator)) matcher_inspect(worker->matcher);
    evaluator_forget(&worker->evaluator);
}

static void feed(struct worker *worker, uint32_t level, const struct routed *routed,
                 const struct routed_key *const *own, size_t count) {
    if (routed->key_count) {
        matcher_feed(worker->matcher, level, routed_event(routed), own, count);
    } else {
        show(worker, level, routed_event(routed));
    }
}

size_t pick_keys(struct worker *worker, const struct routed *routed, size_t count) {
    uint32_t index = stage_index(worker->stage), parallelism = stage_parallelism(worker->stage);
    const struct routed_key **own = worker->own_keys = alloc_reserve(
        worker->own_keys, &worker->own_key_capacity, count + routed->key_count, sizeof(struct routed_key *));
    const struct routed_key *key = routed_first_key(routed);
    for (uint32_t left = routed->key_count; left--; key = routed_key_after(key)) {
        own[count] = key;
        count += key_owner(key->hash, parallelism) == index;
    }
    return count;
}

static bool next_pulled(struct text *rest, event_time limit, struct record *record) {
    struct text after = *rest;
    enum item_type type = ITEM_RECORD;
    if (!batch_next(&after, &type, record) || record->time >= limit) return false;
    *rest = after;
    return true;
}

static void feed_group(struct worker *worker, uint32_t level, const struct record *records, size_t count) {
    size_t starts[SORTER_GROUP + 1] = {0};
    for (size_t i = 0; i < count; i++) starts[i + 1] = pick_keys(worker, records[i].data, starts[i]);
    for (size_t i = 0, ready = 0; i < count; i++) {
        if (ready < starts[i + 1])
            ready += matcher_prefetch(worker->matcher, worker->own_keys + ready, starts[count] - ready);
        feed(worker, level, records[i].data, worker->own_keys + starts[i], starts[i + 1] - starts[i]);
    }
}

/* In a round, every event before the bound has been pulled. */
static void feed_events(struct worker *worker, uint32_t level, struct text *pulled, event_time limit) {
    struct record group[SORTER_GROUP];
    const struct record *records = NULL;
    for (size_t count = SORTER_GROUP; count == SORTER_GROUP; feed_group(worker, level, group, count)) {
        for (count = 0; count < SORTER_GROUP && next_pulled(pulled, limit, &group[count]);) count++;
    }
    for (size_t count; (count = sorter_next_group(worker->waiting, limit, &records));)
        feed_group(worker, level, records, count);
}

/* A rule on a circle can be switched off at the round's last moment, by its own level or a later one. The
 * levels that have run stand at that moment too, so its matches are dropped there now. */
static void attend(struct worker *worker, uint32_t level, const struct record *item, event_time bound) {
    if (item->rank[0] != SWITCH_RANK) {
        feed_group(worker, level, &(struct record){.data = derived_routed(item)}, 1);
        return;
    }
    const struct variable *rule = *(const struct variable *const *)item->data;
    matcher_advance(worker->matcher, level, item->time);
    worker->evaluator.now = item->time;
    if (!values_switched_off(worker->values, rule, item->time)) return;
    for (uint32_t each = item->time == bound - 1 ? 0 : level; each <= level; each++)
        matcher_drop(worker->matcher, rule, each, each == level);
}

void run_level(struct worker *worker, uint32_t level, event_time bound) {
    struct text pulled = buffer_text(&worker->pulled);
    if (worker->remote && !level) look_ahead(worker, bound);
    struct record_heap attended = {0}, *agenda = &worker->agenda;
    while (agenda->count && agenda->items->time < bound) {
        struct record item = record_heap_pop(agenda);
        feed_events(worker, level, &pulled, item.time + 1);
        attend(worker, level, &item, bound);
        record_heap_push(&attended, item);
    }
    feed_events(worker, level, &pulled, bound);
    if (sorter_failure(worker->waiting)) {
        stage_fail(worker->stage, sorter_failure(worker->waiting));
    } else {
        matcher_advance(worker->matcher, level, bound - 1);
    }
    for (size_t i = 0; i < attended.count; i++) {
        if (level + 1 < worker->active_rules->level_count) {
            record_heap_push(agenda, attended.items[i]);
        } else {
            free((void *)attended.items[i].data);
        }
    }
    record_heap_fini(&attended);
}

event_time closing_time(const struct worker *worker) {
    return time_add(worker->ending.watermark, -1);
}

/* A match that waits in a skip queue keeps its time, so it holds the alerts' watermark back. */
void reach(struct worker *worker, event_time bound) {
    struct text rest = buffer_text(&worker->pulled);
    struct record record;
    while (next_pulled(&rest, bound, &record)) worker->pulled_count--;
    if (rest.size) memmove(worker->pulled.data, rest.data, rest.size);
    worker->pulled.size = rest.size;
    worker->done = bound;
    count_evaluator(worker->shared, &worker->evaluator);
    report_other_limits(worker);
    if (worker->has_ended) return;
    values_tidy(worker->values, bound - 1);
    stage_watermark(worker->stage, time_min(bound - 1, matcher_earliest_waiting(worker->matcher)));
}
