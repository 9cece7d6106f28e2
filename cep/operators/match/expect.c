/* Starts the keys that rules expect, each with a stand-in event that has nothing but the key. */
#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "cep/operators/match/worker.h"
#include "patterns/route/key.h"

struct expecting {
    struct worker *worker;
    const struct member *member;
    event_time time;
    bool only_new; /* Rows that the table did not have up to that time. */
    struct buffer key, json, packed;
};

static void expect_row(void *context, struct text name, struct text cells) {
    struct expecting *expecting = context;
    struct worker *worker = expecting->worker;
    const struct rule *rule = expecting->member->rule;
    expecting->key.size = expecting->json.size = expecting->packed.size = 0;
    key_add_part(&expecting->key, name);
    uint64_t hash = hash_bytes(expecting->key.data, expecting->key.size);
    if (!cells.size || key_owner(hash, stage_parallelism(worker->stage)) != stage_index(worker->stage))
        return;
    if (expecting->only_new &&
        rows_read(rule->expected->rows, name, NULL, expecting->time, NULL).type != VALUE_NULL)
        return;

    buffer_add_char(&expecting->json, '{');
    escape_json(&expecting->json, text_of(rule->ir->keys->expr->field->spelling));
    buffer_add_char(&expecting->json, ':');
    escape_json(&expecting->json, name);
    buffer_add_string(&expecting->json, ",\"expected\":true}");
    struct decoded event = {.time = expecting->time, .position.partition = UINT32_MAX};
    if (decoder_read(worker->decoder, decoder_pad(worker->decoder, buffer_text(&expecting->json)), &event))
        return;
    event_pack(&expecting->packed, &event, worker->dispatcher.routing->kept);
    matcher_expect(worker->matcher, expecting->member, (const struct event *)expecting->packed.data,
                   buffer_text(&expecting->key));
}

static void expect(struct expecting expecting, const struct row_change *row) {
    struct rows *rows = expecting.member->rule->expected->rows;
    if (!row) {
        struct edition *copy = rows_copy(rows, time_add(expecting.time, 1));
        edition_visit(copy, expect_row, &expecting);
        edition_free(copy);
    } else if (row->edition) {
        edition_visit(row->edition, expect_row, &expecting);
    } else {
        expect_row(&expecting, row->key, row->cells);
    }
    buffer_fini(&expecting.key);
    buffer_fini(&expecting.json);
    buffer_fini(&expecting.packed);
}

static bool is_switched_on(const struct worker *worker, const struct update *update,
                           const struct variable *rule, event_time time) {
    for (size_t i = 0; update && i < update->edit_count; i++) {
        if (update->edits[i].variable == rule)
            return update->edits[i].values->integer && values_switched_off(worker->values, rule, time);
    }
    return false;
}

void expect_keys(struct worker *worker, const struct update *update, event_time time) {
    uint32_t newest = worker->expected_serial;
    for (size_t i = 0; i < worker->active_rules->count; i++) {
        const struct member *member = &worker->active_rules->members[i];
        if (member->serial > newest) newest = member->serial;
        if (!member->rule->expected || member->retiring) continue;
        if (member->serial > worker->expected_serial ||
            is_switched_on(worker, update, member->rule->variable, time)) {
            expect((struct expecting){.worker = worker, .member = member, .time = time}, NULL);
            continue;
        }
        for (size_t j = 0; update && j < update->edit_count; j++) {
            if (update->edits[j].variable == member->rule->expected)
                expect((struct expecting){.worker = worker, .member = member, .time = time, .only_new = true},
                       &update->edits[j].row);
        }
    }
    worker->expected_serial = newest;
}

/* Time begins with the input's first event, or on silent topics with the first watermark. */
void begin_time(struct worker *worker, event_time limit) {
    if (worker->has_begun || (worker->first_event >= limit && !worker->shared->setup->live)) return;
    worker->has_begun = true;
    expect_keys(worker, NULL, time_max(worker->done - 1, time_min(worker->first_event, limit - 1)));
}
