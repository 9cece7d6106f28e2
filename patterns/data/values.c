#include "patterns/data/values.h"

#include <stddef.h>
#include <stdlib.h>

#include "base/containers/table.h"
#include "base/time/timers.h"

struct cell {
    struct timer untidy; /* First. Due when the horizon makes a change needless. */
    const struct variable *variable;
    struct change *changes; /* In order. Each owns its text and the name in its cause. */
    size_t count, capacity;
    struct text member; /* It lies in `bytes`. */
    char bytes[];
};

struct holder {
    struct cell *cell;
    struct text_set members; /* Of a set. */
};

struct values {
    struct holder *holders; /* By variable. */
    size_t count, capacity;
    uint64_t switch_changes;
    struct timers untidy;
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
static struct cell *cell_of(const struct text *member) {
    return member ? (struct cell *)((char *)member - offsetof(struct cell, member)) : NULL;
}

/* NULL in a free slot. */
static struct cell *cell_at(const struct text_set *members, size_t slot) {
    return cell_of(members->by_text.slots[slot].item);
}

static void free_cell(struct cell *cell) {
    if (!cell) return;
    for (size_t i = 0; i < cell->count; i++) release_change(&cell->changes[i]);
    free(cell->changes);
    free(cell);
}

void values_free(struct values *values) {
    if (!values) return;
    for (struct holder *holder = values->holders; holder < values->holders + values->count; holder++) {
        free_cell(holder->cell);
        for (size_t i = 0; i < holder->members.by_text.capacity; i++) free_cell(cell_at(&holder->members, i));
        text_set_fini(&holder->members);
    }
    timers_fini(&values->untidy);
    free(values->holders);
    free(values);
}

/* NULL if it has never had any. Searches add indexes to it. */
static struct text_set *members_of(const struct values *values, const struct variable *set) {
    return set->index < values->count ? &values->holders[set->index].members : NULL;
}

static struct cell *find_cell(const struct values *values, const struct variable *variable,
                              struct text member) {
    if (variable->index >= values->count) return NULL;
    const struct holder *holder = &values->holders[variable->index];
    return variable->kind == VARIABLE_SET ? cell_of(text_set_find(&holder->members, member)) : holder->cell;
}

static struct cell *add_cell(struct values *values, const struct variable *variable, struct text member) {
    values->holders =
        alloc_reserve(values->holders, &values->capacity, variable->index + 1, sizeof *values->holders);
    while (values->count <= variable->index) values->holders[values->count++] = (struct holder){0};
    struct cell *cell = alloc_bytes(sizeof *cell + member.size);
    *cell = (struct cell){.variable = variable,
                          .changes = alloc_bytes(sizeof *cell->changes),
                          .capacity = 1,
                          .member = {cell->bytes, member.size}};
    if (member.size) memcpy(cell->bytes, member.data, member.size);
    if (variable->kind == VARIABLE_SET) {
        text_set_add(members_of(values, variable), &cell->member);
    } else {
        values->holders[variable->index].cell = cell;
    }
    return cell;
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
    struct cell *cell = find_cell(values, change->variable, change->member);
    uint32_t index = change->variable->index;
    if (!cell && change->cause.rule && index < values->count &&
        values->holders[index].members.by_text.count >= SET_MEMBERS_MAX)
        return false;
    if (!cell) cell = add_cell(values, change->variable, change->member);
    cell->changes = alloc_reserve(cell->changes, &cell->capacity, cell->count + 1, sizeof *change);
    struct change *place = cell->changes + cell->count++;
    for (; place > cell->changes && comes_before(change, place - 1); place--) *place = place[-1];
    *place = *change;
    place->member = cell->member;
    if (value_has_text(change->value))
        place->value.text = memcpy(alloc_bytes(change->value.size), change->value.text, change->value.size);
    if (change->cause.rule) place->cause.rule = alloc_string(change->cause.rule);
    if (change->time < timers_due(&values->untidy, &cell->untidy))
        timers_set(&values->untidy, &cell->untidy, change->time);
    values->switch_changes += change->variable->kind == VARIABLE_RULE;
    return true;
}

void values_empty_set(struct values *values, const struct variable *set, event_time time) {
    const struct text_set *members = members_of(values, set);
    for (size_t i = 0; members && i < members->by_text.capacity; i++) {
        const struct cell *cell = cell_at(members, i);
        if (cell)
            values_change(values, &(struct change){.variable = set,
                                                   .member = cell->member,
                                                   .value = value_of(VALUE_BOOL, false),
                                                   .time = time,
                                                   .until = TIME_MAX});
    }
}

static size_t count_before(const struct cell *cell, event_time time) {
    size_t low = 0, high = cell->count;
    if (high && cell->changes[high - 1].time < time) return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (cell->changes[middle].time < time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* The value at `time`, if there were only the first `count` changes. */
static struct value value_after(const struct cell *cell, size_t count, event_time time) {
    if (count && time <= cell->changes[count - 1].until) return cell->changes[count - 1].value;
    while (count && cell->changes[count - 1].until != TIME_MAX) count--;
    return count ? cell->changes[count - 1].value : value_null();
}

static struct value value_at(const struct cell *cell, event_time time) {
    return cell ? value_after(cell, count_before(cell, time), time) : value_null();
}

/* Of the changes before the horizon, only the last lasting one and a timed one that is in force can matter.
 * Returns when there will be more to do. */
static event_time tidy_cell(struct cell *cell, event_time horizon) {
    size_t past = count_before(cell, horizon), lasting = past, kept = 0;
    while (lasting && cell->changes[lasting - 1].until != TIME_MAX) lasting--;
    event_time due = past < cell->count ? cell->changes[past].time : TIME_MAX;
    for (size_t i = 0; i < cell->count; i++) {
        struct change change = cell->changes[i];
        bool in_force = i + 1 == past && change.until != TIME_MAX && change.until >= horizon;
        bool says_something = cell->variable->kind != VARIABLE_SET || change.value.integer;
        if (in_force) due = time_min(due, change.until);
        if (i >= past || in_force || (i + 1 == lasting && says_something)) {
            cell->changes[kept++] = change;
        } else {
            release_change(&change);
        }
    }
    cell->count = kept;
    return due;
}

void values_tidy(struct values *values, event_time horizon) {
    for (struct timer_entry first; (first = timers_first(&values->untidy)).due < horizon;) {
        struct cell *cell = (struct cell *)first.timer;
        timers_set(&values->untidy, &cell->untidy, tidy_cell(cell, horizon));
        if (cell->count || cell->variable->kind != VARIABLE_SET) continue;
        text_set_remove(members_of(values, cell->variable), &cell->member);
        free_cell(cell);
    }
}

static void visit_cell(const struct cell *cell, void (*visit)(void *context, const struct change *change),
                       void *context) {
    for (size_t i = 0; cell && i < cell->count; i++) visit(context, &cell->changes[i]);
}

void values_visit(const struct values *values, void (*visit)(void *context, const struct change *change),
                  void *context) {
    for (const struct holder *holder = values->holders; holder < values->holders + values->count; holder++) {
        visit_cell(holder->cell, visit, context);
        for (size_t i = 0; i < holder->members.by_text.capacity; i++)
            visit_cell(cell_at(&holder->members, i), visit, context);
    }
}

struct value values_read(const struct values *values, const struct variable *variable, event_time time) {
    return variable->index < values->count ? value_at(values->holders[variable->index].cell, time)
                                           : value_null();
}

bool values_is_on(const struct values *values, struct switch_memo *memo, event_time time) {
    if (memo->as_of == values->switch_changes && time > memo->on_after) return true;
    const struct cell *cell = find_cell(values, memo->rule, (struct text){0});
    const struct change *last = cell && cell->count ? &cell->changes[cell->count - 1] : NULL;
    memo->as_of = values->switch_changes;
    memo->on_after = last && last->until == TIME_MAX && last->value.integer ? last->time : TIME_MAX;
    return value_at(cell, time).integer;
}

static bool is_in_at(const void *time, const struct text *member) {
    return value_at(cell_of(member), *(const event_time *)time).integer;
}

static bool has_text(const struct text_set *members, struct text text, event_time time) {
    if (is_in_at(&time, text_set_find(members, text))) return true;
    char room[VALUE_TEXT_BYTES];
    if (!value_respell(text, room, &text)) return false;
    struct value is_in = value_at(cell_of(text_set_find(members, text)), time);
    return is_in.type == VALUE_INT && is_in.integer;
}

bool values_has(const struct values *values, const struct variable *set, struct value value,
                event_time time) {
    const struct text_set *members = members_of(values, set);
    char room[VALUE_TEXT_BYTES];
    struct text text;
    if (!members || value.type == VALUE_OBJECT) return false;
    if (value.type == VALUE_STRING) return has_text(members, value_text(value), time);
    if (value_as_text(value, room, &text))
        return is_in_at(&time, text_set_find(members, text)) ||
               text_set_has_spelling(members, text, (struct member_test){is_in_at, &time});
    struct buffer spelling = {0};
    struct change named;
    change_name_member(&named, value, true, &spelling);
    bool is_in = is_in_at(&time, text_set_find(members, named.member));
    buffer_fini(&spelling);
    return is_in;
}

bool values_has_part(const struct values *values, const struct variable *set, struct text subject,
                     enum text_place place, event_time time) {
    struct text_set *members = members_of(values, set);
    if (members) text_set_index_parts(members);
    return members && text_set_has_part(members, subject, place, (struct member_test){is_in_at, &time});
}

const struct text *values_index_ranges(const struct values *values, const struct variable *set) {
    return members_of(values, set) ? text_set_index_ranges(members_of(values, set)) : NULL;
}

bool values_has_range(const struct values *values, const struct variable *set, const struct network *address,
                      event_time time) {
    const struct text_set *members = members_of(values, set);
    return members && text_set_has_range(members, address, (struct member_test){is_in_at, &time});
}

static int by_text(const void *a, const void *b) {
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

void values_list(const struct values *values, const struct variable *set, event_time time,
                 struct buffer *out) {
    const struct table *members =
        members_of(values, set) ? &members_of(values, set)->by_text : &(struct table){0};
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
    const struct cell *cell = find_cell(values, rule, (struct text){0});
    if (!cell) return true;
    size_t at = count_before(cell, time);
    bool off = !value_after(cell, at, time_add(time, 1)).integer;
    for (; at < cell->count && cell->changes[at].time == time; at++) off |= !cell->changes[at].value.integer;
    return off;
}
