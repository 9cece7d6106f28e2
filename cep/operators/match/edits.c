#include "cep/operators/match/edits.h"

static void replace_members(const struct match_task *task, const struct edit *edit, struct change change) {
    struct buffer member = {0};
    values_empty_set(task->values, edit->variable, change.time);
    for (size_t i = 0; i < edit->value_count; i++) {
        change_name_member(&change, edit->values[i], true, &member);
        values_change(task->values, &change);
    }
    buffer_fini(&member);
}

static void apply_edit(const struct match_task *task, struct edit *edit, event_time time) {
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
}

/* A set that actions add to is emptied by the linked group, since only that knows all that they added before.
 */
uint64_t edits_apply(const struct match_task *task, const struct rule_group *group,
                     const struct active_rules *before, struct update *update, event_time time,
                     bool is_first) {
    uint64_t dropped = 0;
    for (struct edit *edit = update->edits; edit < update->edits + update->edit_count; edit++) {
        bool is_for_linked =
            edit->variable->kind == VARIABLE_SET && before && active_rules_act_on(before, edit->variable);
        if (is_for_linked ? group->is_linked : is_first) apply_edit(task, edit, time);
        if (edit->variable->kind != VARIABLE_RULE || edit->values->integer) continue;
        for (uint32_t level = 0; level < group_level_count(group); level++)
            dropped += matcher_drop(task->matcher, edit->variable, group_level(group, level), false);
    }
    return dropped;
}
