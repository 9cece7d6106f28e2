#include "cep/operators/match/updates.h"

#include <stdlib.h>

#include "cep/rules/safe_updates.h"
#include "streams/order/heap.h"

struct updates {
    const struct match_task *task;
    struct record_heap heap;
    struct safe_updates safe;
};

struct updates *updates_new(const struct match_task *task) {
    struct updates *updates = alloc_bytes(sizeof *updates);
    *updates = (struct updates){.task = task,
                                .safe = safe_updates_start(task->shared->opening->update_count,
                                                           task->shared->spec->checkpoint_interval)};
    return updates;
}

void updates_free(struct updates *updates) {
    record_heap_fini(&updates->heap);
    free(updates);
}

void updates_schedule(struct updates *updates, struct update *update, event_time time) {
    record_heap_push(&updates->heap, (struct record){.time = time, .rank = {update->number}, .data = update});
    safe_updates_on_offer(&updates->safe, update->number, time);
    stage_broadcast(updates->task->stage, &update_timed,
                    &(struct update_report){.number = update->number, .time = time});
}

void updates_release(struct updates *updates, uint64_t last) {
    safe_updates_on_release(&updates->safe, last);
}

event_time updates_limit(const struct updates *updates) {
    return safe_updates_limit(&updates->safe, updates->task->done, updates->task->watermark);
}

event_time updates_next_time(const struct updates *updates) {
    return updates->heap.count ? updates->heap.items->time + 1 : TIME_MAX;
}

struct update *updates_take_due(struct updates *updates, event_time *time) {
    const struct record *next = updates->heap.items;
    if (!updates->heap.count || next->time >= updates->task->done || next->rank[0] > updates->safe.last)
        return NULL;
    *time = next->time;
    return (struct update *)record_heap_pop(&updates->heap).data;
}

static void replace_members(const struct match_task *task, const struct edit *edit, struct change change) {
    struct buffer member = {0};
    values_empty_set(task->values, edit->variable, change.time);
    for (size_t i = 0; i < edit->value_count; i++) {
        change_name_member(&change, edit->values[i], true, &member);
        values_change(task->values, &change);
    }
    buffer_fini(&member);
}

static uint64_t apply_edit(const struct match_task *task, struct edit *edit, event_time time) {
    const struct variable *variable = edit->variable;
    struct change change = {.variable = variable, .time = time, .until = TIME_MAX};
    if (variable->kind == VARIABLE_TABLE) {
        rows_change(variable->rows, &edit->row, time,
                    !edit->row.edition && !shards_keep(task->shared->spec->shards, variable, edit->row.key));
        if (task->remote) remote_lookup_note_change(task->remote, variable, &edit->row, time);
    } else if (variable->kind == VARIABLE_SET) {
        replace_members(task, edit, change);
    } else {
        change.value = edit->values[0];
        values_change(task->values, &change);
    }
    return variable->kind == VARIABLE_RULE && !change.value.integer
               ? matcher_drop(task->matcher, variable, ANY_LEVEL, false)
               : 0;
}

uint64_t update_apply_edits(struct update *update, const struct match_task *task, event_time time) {
    uint64_t dropped = 0;
    for (size_t i = 0; i < update->edit_count; i++) dropped += apply_edit(task, &update->edits[i], time);
    return dropped;
}

static int by_time(const void *a, const void *b) {
    return record_precedes(b, a) - record_precedes(a, b);
}

GHashTable *updates_awaited_edits(const struct updates *updates) {
    GHashTable *edits = g_hash_table_new(NULL, NULL);
    GArray *awaited = g_array_new(false, false, sizeof(struct record));
    event_time now = clock_wall(stage_clock(updates->task->stage));
    for (size_t i = 0; i < updates->heap.count; i++) {
        const struct update *update = updates->heap.items[i].data;
        bool is_of_table = !update->active_rules && update->edit_count && update->edits->variable->rows;
        if (update->at <= now && !is_of_table) g_array_append_vals(awaited, &updates->heap.items[i], 1);
    }
    g_array_sort(awaited, by_time);
    for (guint i = 0; i < awaited->len; i++) {
        const struct update *update = g_array_index(awaited, struct record, i).data;
        for (size_t j = 0; j < update->edit_count; j++)
            g_hash_table_insert(edits, (void *)update->edits[j].variable, &update->edits[j]);
    }
    g_array_unref(awaited);
    return edits;
}
