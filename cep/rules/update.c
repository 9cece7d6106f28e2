#include "cep/rules/update.h"

const struct broadcast_type update_offered = {.name = "update offered",
                                              .plain_size = sizeof(struct update_offer)};
const struct broadcast_type update_expected = {.name = "update expected",
                                               .plain_size = sizeof(struct update_offer)};
const struct broadcast_type update_timed = {.name = "update timed",
                                            .plain_size = sizeof(struct update_report)};
const struct broadcast_type update_applied = {.name = "update applied",
                                              .plain_size = sizeof(struct update_report)};
const struct broadcast_type member_finished = {.name = "member finished",
                                               .plain_size = sizeof(struct update_report)};

const struct broadcast_type barrier_reached = {.name = "barrier reached",
                                               .plain_size = sizeof(struct update_report)};
const struct broadcast_type updates_safe = {.name = "updates safe", .plain_size = sizeof(uint64_t)};

static void release_rules(void *item) {
    const struct active_rules *active_rules = item;
    for (size_t i = 0; i < active_rules->count; i++) rule_release(active_rules->members[i].rule);
}

void update_take_active_rules(struct update *update, struct active_rules *active_rules) {
    for (size_t i = 0; i < active_rules->count; i++) rule_retain(active_rules->members[i].rule);
    arena_own(update->arena, active_rules, release_rules);
    update->active_rules = active_rules;
}

struct edit *update_add_edit(struct update *update, const struct variable *variable,
                             const struct value *values, size_t count) {
    struct value *copies = arena_alloc(update->arena, count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        copies[i] = values[i];
        if (value_has_text(values[i]))
            copies[i].text = arena_copy(update->arena, values[i].text, values[i].size);
    }
    update->edits = arena_extend(update->arena, update->edits, update->edit_count, sizeof *update->edits);
    update->edits[update->edit_count] =
        (struct edit){.variable = variable, .values = copies, .value_count = count};
    return &update->edits[update->edit_count++];
}

void update_add_row(struct update *update, const struct variable *table, struct text key, struct text cells) {
    update_add_edit(update, table, NULL, 0)->row =
        (struct row_change){.key = {arena_copy(update->arena, key.data, key.size), key.size},
                            .cells = {arena_copy(update->arena, cells.data, cells.size), cells.size}};
}
