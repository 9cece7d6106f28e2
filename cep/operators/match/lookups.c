/* The look-up stage: before a stretch of events is matched, fetches from other hosts the rows that their
 * rules may read. What cannot be known ahead, such as the row for an earlier step's field, is fetched when it
 * is read. */
#include <stdlib.h>

#include "cep/operators/match/worker.h"
#include "streams/transport/batch.h"

static void note_dependence(void *is_known_ahead, const struct expr *expr) {
    bool is_plain = expr->kind == EXPR_CONSTANT || expr->kind == EXPR_FIELD || expr->kind == EXPR_REGEX ||
                    expr->kind == EXPR_ARITHMETIC || expr->kind == EXPR_JOIN ||
                    (expr->kind == EXPR_CALL && expr->count);
    if (!is_plain || expr->reads_match) *(bool *)is_known_ahead = false;
}

void plan_lookups(struct worker *worker) {
    if (!worker->remote) return;
    g_hash_table_remove_all(worker->lookups);
    for (size_t i = 0; i < worker->active_rules->count; i++) {
        const struct member *member = &worker->active_rules->members[i];
        GPtrArray *lookups = NULL;
        for (size_t j = 0; j < member->rule->lookup_count; j++) {
            const struct expr *lookup = member->rule->lookups[j];
            bool is_known_ahead = shards_find(worker->shared->setup->shards, lookup->variable->name) >= 0;
            expr_visit(lookup->operands[0], note_dependence, &is_known_ahead);
            if (is_known_ahead && !lookups)
                g_hash_table_insert(worker->lookups, GUINT_TO_POINTER(member->serial),
                                    lookups = g_ptr_array_new());
            if (is_known_ahead) g_ptr_array_add(lookups, (void *)lookup);
        }
    }
}

static void want_rows(struct worker *worker, const struct route *route) {
    const GPtrArray *lookups = g_hash_table_lookup(worker->lookups, GUINT_TO_POINTER(route->serial));
    for (guint i = 0; lookups && i < lookups->len; i++) {
        const struct expr *lookup = lookups->pdata[i];
        struct text key;
        if (evaluator_row_key(&worker->lookup_evaluator, lookup->variable,
                              evaluate(&worker->lookup_evaluator, lookup->operands[0]), &key))
            remote_lookup_want(worker->remote, lookup->variable, key);
        evaluator_forget(&worker->lookup_evaluator);
    }
}

void look_ahead(struct worker *worker, event_time bound) {
    struct text rest = buffer_text(&worker->pulled);
    enum item_type type = ITEM_RECORD;
    worker->lookup_evaluator.stream_names = worker->evaluator.stream_names;
    for (struct record record; batch_next(&rest, &type, &record) && record.time < bound;) {
        const struct routed *routed = record.data;
        worker->lookup_evaluator.event = routed_event(routed);
        worker->lookup_evaluator.now = record.time;
        for (size_t i = 0, count = pick_keys(worker, routed, 0); i < count; i++) {
            const struct routed_key *key = worker->own_keys[i];
            for (size_t j = 0; j < key->route_count; j++) want_rows(worker, &routes_of(key)[j]);
        }
    }
    remote_lookup_fetch(worker->remote, worker_present(worker));
}
