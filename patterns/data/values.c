#include "patterns/data/values.h"

#include <stddef.h>
#include <stdlib.h>

#include "base/containers/table.h"
#include "base/time/timers.h"

/* The changes of one param, one switch or one member of a set. */
struct history {
    struct timer expiry; /* First. Due when the horizon makes a change needless. */
    const struct variable *variable;
    struct change *changes; /* In order. Each owns its text and the name in its cause. */
    size_t count, capacity;
    struct text member; /* It lies in `bytes`. */
    char bytes[];
};

struct variable_state {
    struct history *history;
    struct text_set members; /* Of a set. */
};

struct values {
    struct variable_state *states; /* By variable. */
    size_t count, capacity;
    uint64_t switch_changes;
    struct timers expiry;
};

void change_name_member(struct change *change, struct value member, bool is_in, struct buffer *spelling) {
    spelling->size = 0;
    if (member.type == VALUE_NULL) {
        buffer_add_string(spelling, TEXT_OF_NULL);
    } else {
        value_write_plain(spelling, member);
    }
    change->member = buffer_text(spelling);
    change->value =
        value_of(value_is_number(member) || member.type == VALUE_BOOL ? VALUE_INT : VALUE_BOOL, is_in);
}

struct values *values_new(void) {
    return alloc_zeroed(1, sizeof(struct values));
}

static void release_change(const struct change *change) {
    if (value_has_text(change->value)) free((char *)change->value.text);
    free((char *)change->cause.rule);
}

/* Accepts NULL. */
static struct history *history_of(const struct text *member) {
    return member ? (struct history *)((char *)member - offsetof(struct history, member)) : NULL;
}

/* NULL in a free slot. */
static struct history *history_at(const struct text_set *members, size_t slot) {
    return history_of(members->by_text.slots[slot].item);
}

static void free_history(struct history *history) {
    if (!history) return;
    for (size_t i = 0; i < history->count; i++) release_change(&history->changes[i]);
    free(history->changes);
    free(history);
}

void values_free(struct values *values) {
    if (!values) return;
    for (struct variable_state *state = values->states; state < values->states + values->count; state++) {
        free_history(state->history);
        for (size_t i = 0; i < state->members.by_text.capacity; i++)
            free_history(history_at(&state->members, i));
        text_set_fini(&state->members);
    }
    timers_fini(&values->expiry);
    free(values->states);
    free(values);
}

struct text_set *values_members(const struct values *values, const struct variable *set) {
    return set->index < values->count ? &values->states[set->index].members : NULL;
}

static struct history *find_history(const struct values *values, const struct variable *variable,
                                    struct text member) {
    if (variable->index >= values->count) return NULL;
    const struct variable_state *state = &values->states[variable->index];
    return variable->kind == VARIABLE_SET ? history_of(text_set_find(&state->members, member))
                                          : state->history;
}

static struct history *add_history(struct values *values, const struct variable *variable,
                                   struct text member) {
    values->states =
        alloc_reserve(values->states, &values->capacity, variable->index + 1, sizeof *values->states);
    while (values->count <= variable->index) values->states[values->count++] = (struct variable_state){0};
    struct history *history = alloc_bytes(sizeof *history + member.size);
    *history = (struct history){.variable = variable,
                                .changes = alloc_bytes(sizeof *history->changes),
                                .capacity = 1,
                                .member = {history->bytes, member.size}};
    if (member.size) memcpy(history->bytes, member.data, member.size);
    if (variable->kind == VARIABLE_SET) {
        text_set_add(values_members(values, variable), &history->member);
    } else {
        values->states[variable->index].history = history;
    }
    return history;
}

static bool comes_before(const struct change *a, const struct change *b) {
    if (a->time != b->time) return a->time < b->time;
    if (!a->cause.rule || !b->cause.rule) return a->cause.rule != NULL;
    int order = strcmp(a->cause.rule, b->cause.rule);
    for (size_t i = 0; i < 2 && !order; i++)
        order = (a->cause.alert[i] > b->cause.alert[i]) - (a->cause.alert[i] < b->cause.alert[i]);
    return order ? order < 0 : a->cause.clause < b->cause.clause;
}

bool values_change(struct values *values, const struct change *change) {
    struct history *history = find_history(values, change->variable, change->member);
    uint32_t index = change->variable->index;
    if (!history && change->cause.rule && index < values->count &&
        values->states[index].members.by_text.count >= SET_MEMBERS_MAX)
        return false;
    if (!history) history = add_history(values, change->variable, change->member);
    history->changes =
        alloc_reserve(history->changes, &history->capacity, history->count + 1, sizeof *change);
    struct change *place = history->changes + history->count++;
    for (; place > history->changes && comes_before(change, place - 1); place--) *place = place[-1];
    *place = *change;
    place->member = history->member;
    if (value_has_text(change->value))
        place->value.text = memcpy(alloc_bytes(change->value.size), change->value.text, change->value.size);
    if (change->cause.rule) place->cause.rule = alloc_string(change->cause.rule);
    if (change->time < timers_due(&values->expiry, &history->expiry))
        timers_set(&values->expiry, &history->expiry, change->time);
    values->switch_changes += change->variable->kind == VARIABLE_RULE;
    return true;
}

void values_empty_set(struct values *values, const struct variable *set, event_time time) {
    const struct text_set *members = values_members(values, set);
    for (size_t i = 0; members && i < members->by_text.capacity; i++) {
        const struct history *history = history_at(members, i);
        if (history)
            values_change(values, &(struct change){.variable = set,
                                                   .member = history->member,
                                                   .value = value_of(VALUE_BOOL, false),
                                                   .time = time,
                                                   .until = TIME_MAX});
    }
}

static size_t count_before(const struct history *history, event_time time) {
    size_t low = 0, high = history->count;
    if (high && history->changes[high - 1].time < time) return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (history->changes[middle].time < time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* The value at `time`, if there were only the first `count` changes. */
static struct value value_after(const struct history *history, size_t count, event_time time) {
    if (count && time <= history->changes[count - 1].until) return history->changes[count - 1].value;
    while (count && history->changes[count - 1].until != TIME_MAX) count--;
    return count ? history->changes[count - 1].value : value_null();
}

static struct value value_at(const struct history *history, event_time time) {
    return history ? value_after(history, count_before(history, time), time) : value_null();
}

/* Of the changes before the horizon, only the last lasting one and a timed one that is in force can matter.
 * Returns when there will be more to do. */
static event_time tidy_history(struct history *history, event_time horizon) {
    size_t past = count_before(history, horizon), lasting = past, kept = 0;
    while (lasting && history->changes[lasting - 1].until != TIME_MAX) lasting--;
    event_time due = past < history->count ? history->changes[past].time : TIME_MAX;
    for (size_t i = 0; i < history->count; i++) {
        struct change change = history->changes[i];
        bool in_force = i + 1 == past && change.until != TIME_MAX && change.until >= horizon;
        bool says_something = history->variable->kind != VARIABLE_SET || change.value.integer;
        if (in_force) due = time_min(due, change.until);
        if (i >= past || in_force || (i + 1 == lasting && says_something)) {
            history->changes[kept++] = change;
        } else {
            release_change(&change);
        }
    }
    history->count = kept;
    return due;
}

void values_tidy(struct values *values, event_time horizon) {
    for (struct timer_entry first; (first = timers_first(&values->expiry)).due < horizon;) {
        struct history *history = (struct history *)first.timer;
        timers_set(&values->expiry, &history->expiry, tidy_history(history, horizon));
        if (history->count || history->variable->kind != VARIABLE_SET) continue;
        text_set_remove(values_members(values, history->variable), &history->member);
        free_history(history);
    }
}

static void visit_history(const struct history *history,
                          void (*visit)(void *context, const struct change *change), void *context) {
    for (size_t i = 0; history && i < history->count; i++) visit(context, &history->changes[i]);
}

void values_visit(const struct values *values, void (*visit)(void *context, const struct change *change),
                  void *context) {
    for (const struct variable_state *state = values->states; state < values->states + values->count;
         state++) {
        visit_history(state->history, visit, context);
        for (size_t i = 0; i < state->members.by_text.capacity; i++)
            visit_history(history_at(&state->members, i), visit, context);
    }
}

struct value values_read(const struct values *values, const struct variable *variable, event_time time) {
    return variable->index < values->count ? value_at(values->states[variable->index].history, time)
                                           : value_null();
}

/* Out of line, so that the usual case is inlined where every event passes. */
__attribute__((noinline)) static bool look_up_switch(const struct values *values, struct switch_memo *memo,
                                                     event_time time) {
    const struct history *history = find_history(values, memo->rule, (struct text){0});
    const struct change *last = history && history->count ? &history->changes[history->count - 1] : NULL;
    memo->as_of = values->switch_changes;
    memo->on_after = last && last->until == TIME_MAX && last->value.integer ? last->time : TIME_MAX;
    return value_at(history, time).integer;
}

bool values_is_on(const struct values *values, struct switch_memo *memo, event_time time) {
    return (memo->as_of == values->switch_changes && time > memo->on_after) ||
           look_up_switch(values, memo, time);
}

static bool is_in_at(const void *time, const struct text *member) {
    return value_at(history_of(member), *(const event_time *)time).integer;
}

struct member_filter values_filter_at(const event_time *time) {
    return (struct member_filter){is_in_at, time};
}

static bool has_text(const struct text_set *members, struct text text, event_time time) {
    if (is_in_at(&time, text_set_find(members, text))) return true;
    char room[VALUE_TEXT_BYTES];
    if (!value_respell(text, room, &text)) return false;
    struct value is_in = value_at(history_of(text_set_find(members, text)), time);
    return is_in.type == VALUE_INT && is_in.integer;
}

bool values_has(const struct values *values, const struct variable *set, struct value value,
                event_time time) {
    const struct text_set *members = values_members(values, set);
    char room[VALUE_TEXT_BYTES];
    struct text text;
    if (!members || value.type == VALUE_OBJECT) return false;
    if (value.type == VALUE_STRING) return has_text(members, value_text(value), time);
    if (value_as_text(value, room, &text))
        return is_in_at(&time, text_set_find(members, text)) ||
               text_set_has_spelling(members, text, values_filter_at(&time));
    struct buffer spelling = {0};
    struct change named;
    change_name_member(&named, value, true, &spelling);
    bool is_in = is_in_at(&time, text_set_find(members, named.member));
    buffer_fini(&spelling);
    return is_in;
}

static int by_text(const void *a, const void *b) {
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

void values_list(const struct values *values, const struct variable *set, event_time time,
                 struct buffer *out) {
    const struct table *members =
        values_members(values, set) ? &values_members(values, set)->by_text : &(struct table){0};
    struct text *texts = alloc_zeroed(members->count, sizeof *texts);
    size_t count = 0;
    for (size_t i = 0; i < members->capacity; i++) {
        const struct text *member = members->slots[i].item;
        if (member && is_in_at(&time, member)) texts[count++] = *member;
    }
    qsort(texts, count, sizeof *texts, by_text);
    buffer_add_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i) buffer_add_char(out, ',');
        value_write_json(out, text_is(texts[i], TEXT_OF_NULL) ? value_null()
                                                              : value_of_text(VALUE_STRING, texts[i]));
    }
    buffer_add_char(out, ']');
    free(texts);
}

bool values_switched_off(const struct values *values, const struct variable *rule, event_time time) {
    const struct history *history = find_history(values, rule, (struct text){0});
    if (!history) return true;
    size_t at = count_before(history, time);
    bool off = !value_after(history, at, time_add(time, 1)).integer;
    for (; at < history->count && history->changes[at].time == time; at++)
        off |= !history->changes[at].value.integer;
    return off;
}
