/* Applies updates in a match task, each when everything up to its time has been handled. */
#include <stdlib.h>

#include "cep/operators/match/worker.h"

void schedule_update(struct worker *worker, struct update *update, event_time time) {
    record_heap_push(&worker->updates,
                     (struct record){.time = time, .rank = {update->number}, .data = update});
    if (update->number > worker->safe) {
        worker->unsafe_from = worker->last_unsafe > worker->safe ? time_min(worker->unsafe_from, time) : time;
        worker->last_unsafe = update->number;
    }
    if (update->edit_count && update->edits->variable->kind == VARIABLE_RULE) worker->meters_due_at = 0;
    stage_broadcast(worker->stage, &update_timed,
                    &(struct update_report){.number = update->number, .time = time});
}

event_time next_update_time(const struct worker *worker) {
    return worker->updates.count ? worker->updates.items->time + 1 : TIME_MAX;
}

/* A checkpoint holds all the updates that came before its barrier, so they become safe together. */
event_time open_until(const struct worker *worker) {
    if (!worker->may_start) return worker->done;
    return worker->last_unsafe > worker->safe ? time_min(worker->watermark, worker->unsafe_from + 1)
                                              : worker->watermark;
}

static uint64_t take_active_rules(struct worker *worker, const struct update *update) {
    const struct active_rules *active_rules = worker->active_rules = update->active_rules;
    free(worker->level_has_effects);
    worker->level_has_effects = alloc_zeroed(active_rules->level_count, sizeof(bool));
    for (const struct member *member = active_rules->members;
         member < active_rules->members + active_rules->count; member++) {
        worker->level_has_effects[member->level] |= member->is_read || member->rule->ir->action_count;
    }
    if (!active_rules->has_rounds) worker->unread.size = 0;
    plan_lookups(worker);
    dispatcher_use(&worker->dispatcher, update->routing);
    decoder_use(worker->decoder, update->routing->lookup);
    worker->evaluator.stream_names = worker->writer.evaluator.stream_names = update->routing->streams.names;
    return matcher_enlist(worker->matcher, active_rules);
}

static void replace_members(struct worker *worker, const struct edit *edit, struct change change) {
    struct buffer member = {0};
    values_empty_set(worker->values, edit->variable, change.time);
    for (size_t i = 0; i < edit->value_count; i++) {
        change_name_member(&change, edit->values[i], true, &member);
        values_change(worker->values, &change);
    }
    buffer_fini(&member);
}

static uint64_t apply_edit(struct worker *worker, struct edit *edit, event_time time) {
    const struct variable *variable = edit->variable;
    struct change change = {.variable = variable, .time = time, .until = TIME_MAX};
    if (variable->kind == VARIABLE_TABLE) {
        rows_change(variable->rows, &edit->row, time,
                    !edit->row.edition &&
                        !shards_keep(worker->shared->setup->shards, variable, edit->row.key));
        if (worker->remote) remote_lookup_note_change(worker->remote, variable, &edit->row, time);
    } else if (variable->kind == VARIABLE_SET) {
        replace_members(worker, edit, change);
    } else {
        change.value = edit->values[0];
        values_change(worker->values, &change);
    }
    return variable->kind == VARIABLE_RULE && !change.value.integer
               ? matcher_drop(worker->matcher, variable, ANY_LEVEL, false)
               : 0;
}

static bool has_due_update(const struct worker *worker) {
    const struct record *next = worker->updates.items;
    return worker->updates.count && next->time < worker->done && next->rank[0] <= worker->safe;
}

void apply_due_updates(struct worker *worker) {
    while (has_due_update(worker)) {
        struct record timed = record_heap_pop(&worker->updates);
        struct update *update = (struct update *)timed.data;
        worker->evaluator.now = timed.time;
        uint64_t dropped = update->active_rules ? take_active_rules(worker, update) : 0;
        for (size_t i = 0; i < update->edit_count; i++)
            dropped += apply_edit(worker, &update->edits[i], timed.time);
        if (worker->has_begun) expect_keys(worker, update, timed.time);
        stage_broadcast(worker->stage, &update_applied,
                        &(struct update_report){.number = update->number, .dropped = dropped});
    }
}

static int by_time(const void *a, const void *b) {
    return record_precedes(b, a) - record_precedes(a, b);
}

GHashTable *awaited_edits(const struct worker *worker) {
    GHashTable *edits = g_hash_table_new(NULL, NULL);
    GArray *awaited = g_array_new(false, false, sizeof(struct record));
    event_time now = clock_wall(stage_clock(worker->stage));
    for (size_t i = 0; i < worker->updates.count; i++) {
        const struct update *update = worker->updates.items[i].data;
        bool is_of_table = !update->active_rules && update->edit_count && update->edits->variable->rows;
        if (update->at <= now && !is_of_table) g_array_append_vals(awaited, &worker->updates.items[i], 1);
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

void report_finished_members(struct worker *worker) {
    for (uint32_t serial; (serial = matcher_take_finished(worker->matcher));) {
        stage_broadcast(worker->stage, &member_finished, &(struct update_report){.number = serial});
    }
}
