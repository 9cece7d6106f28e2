#include "cep/operators/match/input.h"

#include <stdlib.h>

#include "cep/explain/explainer.h"
#include "streams/order/heap.h"
#include "streams/order/sorter.h"
#include "streams/transport/batch.h"

/* For all tasks together. Beyond it, events wait on disk. */
enum { REPLAY_WAITING_BYTES = 64 << 20, LIVE_WAITING_BYTES = 256 << 20 };
enum { PULLED_MAX = 4096 };
static const uint64_t SWITCH_RANK = UINT64_MAX;

struct input {
    const struct match_task *task;
    const struct rule_group *group;
    struct sorter *waiting;
    struct buffer pulled; /* A batch. */
    size_t pulled_count;
    struct record_heap agenda; /* Derived events and checks of switches. It owns their data. */
    const struct routed_key **own_keys;
    size_t own_key_capacity;
};

struct input *input_new(const struct match_task *task, const struct rule_group *group) {
    size_t bytes = task->shared->spec->live ? LIVE_WAITING_BYTES : REPLAY_WAITING_BYTES;
    struct input *input = alloc_bytes(sizeof *input);
    *input = (struct input){
        .task = task, .group = group, .waiting = sorter_new(bytes / stage_parallelism(task->stage))};
    return input;
}

void input_free(struct input *input) {
    for (size_t i = 0; i < input->agenda.count; i++) free((void *)input->agenda.items[i].data);
    record_heap_fini(&input->agenda);
    buffer_fini(&input->pulled);
    sorter_free(input->waiting);
    free(input->own_keys);
    free(input);
}

static bool check_disk(const struct input *input) {
    const struct error *failure = sorter_failure(input->waiting);
    if (failure) stage_fail(input->task->stage, failure);
    return !failure;
}

/* A group can be past an event's time if its stream is new in the config, or if only its later rules read it.
 * Those start after that time, and have no use for it. */
void input_add(struct input *input, const struct record *record) {
    const struct rule_group *group = input->group;
    if (record->time >= group->done) {
        sorter_add(input->waiting, record);
    } else if (group->has_rules && record->time >= group->rules_since &&
               group->waits_for[routed_event(routed_of(record))->position.stream]) {
        struct record late = *record;
        late.time = group->done;
        sorter_add(input->waiting, &late);
    }
    check_disk(input);
}

void input_add_derived(struct input *input, const struct record *record) {
    struct record copy = *record;
    copy.data = memcpy(alloc_bytes(record->size), record->data, record->size);
    record_heap_push(&input->agenda, copy);
}

static void add_switch_check(struct input *input, const struct variable *rule, event_time time) {
    input_add_derived(input,
                      &(struct record){time, {SWITCH_RANK, rule->index}, &rule, sizeof(struct variable *)});
}

/* A checkpoint's changes may lie in the past, where they have been dealt with. */
void input_add_switch_checks(struct input *input, const struct change *change) {
    if (change->variable->kind != VARIABLE_RULE) return;
    if (!change->value.integer && change->time >= input->group->done - 1)
        add_switch_check(input, change->variable, change->time);
    if (change->until != TIME_MAX && change->until >= input->group->done - 1)
        add_switch_check(input, change->variable, change->until);
}

event_time input_pull(struct input *input, event_time limit) {
    if (input->pulled_count >= PULLED_MAX) return time_min(limit, sorter_earliest(input->waiting));
    for (const struct record *record; (record = sorter_next(input->waiting, limit));) {
        batch_add(&input->pulled, ITEM_RECORD, record);
        if (++input->pulled_count == PULLED_MAX) limit = record->time + 1;
    }
    return limit;
}

event_time input_earliest(const struct input *input) {
    return input->pulled.size ? ((const struct batch_item *)input->pulled.data)->time : TIME_MAX;
}

/* A record with no routes is the explainer's copy of an event, and comes just before the event itself. */
static void show(struct input *input, uint32_t level, const struct event *event, event_time delivered) {
    struct explainer *explainer = input->task->shared->spec->explainer;
    const struct rule *rule = NULL;
    for (const struct member *member = input->task->active_rules->members;
         member < input->task->active_rules->members + input->task->active_rules->count; member++) {
        if (member->rule->variable == explainer_tracer(explainer)->rule && !member->retiring &&
            member->level == level)
            rule = member->rule;
    }
    if (!rule) return;
    matcher_approach(input->task->matcher, level, delivered);
    input->task->evaluator->event = event;
    input->task->evaluator->now = event->time;
    if (event->time < delivered) input->task->evaluator->delivered = delivered;
    if (explainer_show(explainer, rule, input->task->evaluator)) matcher_inspect(input->task->matcher);
    input->task->evaluator->now = delivered;
    input->task->evaluator->delivered = TIME_MIN;
    evaluator_forget(input->task->evaluator);
}

static void feed(struct input *input, uint32_t level, const struct record *record,
                 const struct routed_key *const *own, size_t count) {
    const struct routed *routed = routed_of(record);
    if (routed->key_count) {
        matcher_feed(input->task->matcher, level, routed_event(routed), record->time, own, count);
    } else {
        show(input, level, routed_event(routed), record->time);
    }
}

/* Adds the keys that this task owns to the first `count` in `own_keys`, and returns the new count. */
static size_t pick_keys(struct input *input, const struct routed *routed, size_t count) {
    uint32_t index = stage_index(input->task->stage), parallelism = stage_parallelism(input->task->stage);
    const struct routed_key **own = input->own_keys = alloc_reserve(
        input->own_keys, &input->own_key_capacity, count + routed->key_count, sizeof(struct routed_key *));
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

void input_visit(struct input *input, void (*visit)(void *context, const struct record *record),
                 void *context) {
    struct text pulled = buffer_text(&input->pulled);
    for (struct record record; next_pulled(&pulled, TIME_MAX, &record);) visit(context, &record);
    sorter_visit(input->waiting, visit, context);
    check_disk(input);
}

/* Fetches from other hosts the rows that rules may read for the events before the bound. */
static void fetch_rows(struct input *input, event_time bound) {
    struct text rest = buffer_text(&input->pulled);
    for (struct record record; next_pulled(&rest, bound, &record);) {
        size_t count = pick_keys(input, routed_of(&record), 0);
        remote_lookup_expect(input->task->remote, routed_event(routed_of(&record)), record.time,
                             input->own_keys, count);
    }
    remote_lookup_fetch(input->task->remote, task_present(input->task));
}

static void feed_group(struct input *input, uint32_t level, const struct record *records, size_t count) {
    size_t starts[SORTER_GROUP + 1] = {0};
    for (size_t i = 0; i < count; i++) starts[i + 1] = pick_keys(input, routed_of(&records[i]), starts[i]);
    for (size_t i = 0, ready = 0; i < count; i++) {
        if (ready < starts[i + 1])
            ready += matcher_prefetch(input->task->matcher, input->own_keys + ready, starts[count] - ready);
        feed(input, level, &records[i], input->own_keys + starts[i], starts[i + 1] - starts[i]);
    }
}

/* In a round, every event before the bound has been pulled. */
static void feed_events(struct input *input, uint32_t level, struct text *pulled, event_time limit) {
    struct record group[SORTER_GROUP];
    const struct record *records = NULL;
    for (size_t count = SORTER_GROUP; count == SORTER_GROUP; feed_group(input, level, group, count)) {
        for (count = 0; count < SORTER_GROUP && next_pulled(pulled, limit, &group[count]);) count++;
    }
    for (size_t count; (count = sorter_next_group(input->waiting, limit, &records));)
        feed_group(input, level, records, count);
}

/* An alert that is late comes among the late events of its delivery, by its own time. */
static void feed_events_before(struct input *input, uint32_t level, struct text *pulled,
                               const struct record *item) {
    bool is_late = item->rank[0] != SWITCH_RANK && item->rank[1] < rank_of_time(item->time);
    feed_events(input, level, pulled, item->time + !is_late);
    struct text rest = *pulled;
    for (struct record record;
         next_pulled(&rest, item->time + 1, &record) && is_late_by(&record, item->rank[1]); *pulled = rest)
        feed_group(input, level, &record, 1);
}

/* A rule on a circle can be switched off at the round's last moment, by its own level or a later one. The
 * levels that have run stand at that moment too, so its matches are dropped there now. */
static void handle_item(struct input *input, uint32_t level, const struct record *item, event_time bound) {
    if (item->rank[0] != SWITCH_RANK) {
        const char *id = (const char *)item->data + align8(strlen(item->data) + 1);
        feed_group(input, level, &(struct record){.time = item->time, .data = id + 2 * sizeof(uint64_t)}, 1);
        return;
    }
    const struct variable *rule = *(const struct variable *const *)item->data;
    matcher_advance(input->task->matcher, level, item->time);
    input->task->evaluator->now = item->time;
    if (!values_switched_off(input->task->values, rule, item->time)) return;
    for (uint32_t each = item->time == bound - 1 ? 0 : level; each <= level; each++)
        if (group_has_level(input->group, each))
            matcher_drop(input->task->matcher, rule, each, each == level);
}

void input_run_level(struct input *input, uint32_t own_level, event_time bound) {
    uint32_t level = group_level(input->group, own_level);
    struct text pulled = buffer_text(&input->pulled);
    if (input->task->remote && !own_level) fetch_rows(input, bound);
    struct record_heap handled = {0}, *agenda = &input->agenda;
    while (agenda->count && agenda->items->time < bound) {
        struct record item = record_heap_pop(agenda);
        feed_events_before(input, level, &pulled, &item);
        handle_item(input, level, &item, bound);
        record_heap_push(&handled, item);
    }
    feed_events(input, level, &pulled, bound);
    if (check_disk(input)) matcher_advance(input->task->matcher, level, bound - 1);
    for (size_t i = 0; i < handled.count; i++) {
        if (own_level + 1 < group_level_count(input->group)) {
            record_heap_push(agenda, handled.items[i]);
        } else {
            free((void *)handled.items[i].data);
        }
    }
    record_heap_fini(&handled);
}

void input_forget(struct input *input, event_time bound) {
    struct text rest = buffer_text(&input->pulled);
    struct record record;
    while (next_pulled(&rest, bound, &record)) input->pulled_count--;
    if (rest.size) memmove(input->pulled.data, rest.data, rest.size);
    input->pulled.size = rest.size;
}
