#include "cep/operators/match/expect.h"

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "base/value/wire.h"
#include "patterns/route/key.h"

struct expecting {
    const struct match_task *task;
    const struct member *member;
    event_time time;
    bool only_new; /* Rows that the table did not have up to that time. */
    struct buffer key, json, packed, names;
};

/* It leaves the row's key in `key`. */
static bool is_own(struct expecting *expecting, struct text name) {
    expecting->key.size = 0;
    key_add_part(&expecting->key, name);
    return task_owns(expecting->task, hash_bytes(expecting->key.data, expecting->key.size));
}

static void expect_key(struct expecting *expecting, struct text name) {
    const struct match_task *task = expecting->task;
    const struct rule *rule = expecting->member->rule;
    expecting->json.size = expecting->packed.size = 0;
    if (!is_own(expecting, name)) return;
    if (expecting->only_new &&
        rows_read(rule->expected->rows, name, NULL, expecting->time, NULL).type != VALUE_NULL)
        return;

    buffer_add_char(&expecting->json, '{');
    escape_json(&expecting->json, text_of(rule->ir->keys->expr->field->spelling));
    buffer_add_char(&expecting->json, ':');
    escape_json(&expecting->json, name);
    buffer_add_string(&expecting->json, ",\"expected\":true}");
    struct decoded event = {.time = expecting->time, .position.partition = UINT32_MAX};
    if (decoder_read(task->decoder, buffer_text(&expecting->json), &event)) return;
    event_pack(&expecting->packed, &event, task->dispatcher->routing->kept);
    matcher_expect(task->matcher, expecting->member, (const struct event *)expecting->packed.data,
                   buffer_text(&expecting->key));
}

static void expect_row(void *expecting, struct text name, struct text cells) {
    if (cells.size) expect_key(expecting, name);
}

static void note_name(void *context, struct text name, struct text cells) {
    (void)cells;
    struct expecting *expecting = context;
    if (is_own(expecting, name)) wire_put_text(&expecting->names, name);
}

/* The rule may read the table, so it gets no key during the visit. */
static void expect_all(struct expecting *expecting) {
    rows_visit(expecting->member->rule->expected->rows, time_add(expecting->time, 1), note_name, expecting);
    for (struct wire names = {buffer_text(&expecting->names), false}; wire_has_more(&names);)
        expect_key(expecting, wire_get_text(&names));
    buffer_fini(&expecting->names);
}

static void expect(struct expecting expecting, const struct row_change *row) {
    if (!row) {
        expect_all(&expecting);
    } else if (row->edition) {
        edition_visit(row->edition, expect_row, &expecting);
    } else {
        expect_row(&expecting, row->key, row->cells);
    }
    buffer_fini(&expecting.key);
    buffer_fini(&expecting.json);
    buffer_fini(&expecting.packed);
}

static bool is_switched_on(const struct match_task *task, const struct update *update,
                           const struct variable *rule, event_time time) {
    for (size_t i = 0; update && i < update->edit_count; i++) {
        if (update->edits[i].variable == rule)
            return update->edits[i].values->integer && values_switched_off(task->values, rule, time);
    }
    return false;
}

void expect_keys(const struct match_task *task, const struct rule_group *group, uint32_t started,
                 const struct update *update, event_time time) {
    for (size_t i = 0; i < task->active_rules->count; i++) {
        const struct member *member = &task->active_rules->members[i];
        if (!member->rule->expected || member->retiring || !group_has_level(group, member->level)) continue;
        if (member->serial > started || is_switched_on(task, update, member->rule->variable, time)) {
            expect((struct expecting){.task = task, .member = member, .time = time}, NULL);
            continue;
        }
        for (size_t j = 0; update && j < update->edit_count; j++) {
            if (update->edits[j].variable == member->rule->expected)
                expect((struct expecting){.task = task, .member = member, .time = time, .only_new = true},
                       &update->edits[j].row);
        }
    }
}
