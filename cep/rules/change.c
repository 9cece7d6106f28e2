/* Works out the list of active rules that follows from putting and deleting rules, and whether it can stand.
 */
#include <stdlib.h>

#include "cep/rules/declarations.h"
#include "cep/rules/registry_state.h"
#include "patterns/compile/ruleset.h"

struct draft {
    struct rule_registry *registry;
    struct update *update;
    struct diagnostics *diagnostics;
    struct active_rules *active_rules;
    struct member **current; /* By variable: the member that starts matches. */
    GHashTable *slots_taken;
    uint32_t free_slot, last_serial;
};

static void index_members(struct draft *draft) {
    memset(draft->current, 0, catalog_size(draft->registry->catalog) * sizeof(struct member *));
    for (struct member *member = draft->active_rules->members;
         member < draft->active_rules->members + draft->active_rules->count; member++) {
        if (!member->retiring) draft->current[member->rule->variable->index] = member;
    }
}

/* Removes the members whose rule has been set to NULL. */
static void sweep(struct draft *draft) {
    size_t kept = 0;
    for (size_t i = 0; i < draft->active_rules->count; i++) {
        if (draft->active_rules->members[i].rule)
            draft->active_rules->members[kept++] = draft->active_rules->members[i];
    }
    draft->active_rules->count = kept;
    index_members(draft);
}

static void drop_versions(struct draft *draft, const struct variable *rule) {
    draft->update->may_drop = true;
    for (struct member *member = draft->active_rules->members;
         member < draft->active_rules->members + draft->active_rules->count; member++) {
        if (member->rule && member->rule->variable == rule) member->rule = NULL;
    }
}

static void put(struct draft *draft, const struct rule *rule, bool drop) {
    struct member *member = draft->current[rule->variable->index];
    if (member && !member->rule) member = NULL;
    if (!member || member->rule->ir->disabled != rule->ir->disabled) {
        update_add_edit(draft->update, rule->variable,
                        (struct value[]){value_of(VALUE_BOOL, !rule->ir->disabled)}, 1);
        draft->update->may_drop |= member && rule->ir->disabled;
    }
    if (member && member->rule->version == rule->version && !drop) {
        member->rule = rule;
        return;
    }
    if (member) warn_of_empty_start(draft->diagnostics, member->rule, rule, drop);
    if (member) member->retiring = true;
    if (member && drop) drop_versions(draft, rule->variable);
    while (g_hash_table_contains(draft->slots_taken, GUINT_TO_POINTER(draft->free_slot))) draft->free_slot++;
    draft->active_rules->members[draft->active_rules->count++] =
        (struct member){.rule = rule, .slot = draft->free_slot++, .serial = ++draft->last_serial};
}

static void check_mention(const struct draft *draft, const struct rule *rule, const struct variable *other,
                          struct span span) {
    if (!other || other->kind != VARIABLE_RULE || draft->current[other->index]) return;
    struct nearest nearest = {.word = text_of(other->name)};
    for (size_t i = 0; i < draft->active_rules->count; i++)
        nearest_offer(&nearest, draft->active_rules->members[i].rule->ir->name);
    if (rule_registry_find(draft->registry, other->name)) {
        diagnose_error(draft->diagnostics, rule->source, span,
                       "`%s` cannot be deleted while `%s` names it\nchange or delete that rule first",
                       other->name, rule->ir->name);
    } else if (nearest.best) {
        diagnose_error(draft->diagnostics, rule->source, span, "there is no rule `%s`\ndid you mean `%s`?",
                       other->name, nearest.best);
    } else {
        diagnose_error(draft->diagnostics, rule->source, span, "there is no rule `%s`", other->name);
    }
}

static void check_mentions(const struct draft *draft) {
    for (const struct member *member = draft->active_rules->members;
         member < draft->active_rules->members + draft->active_rules->count; member++) {
        const struct rule_ir *ir = member->rule->ir;
        if (member->retiring) continue;
        for (size_t i = 0; i < ir->from_count; i++)
            check_mention(draft, member->rule, ir->from[i].rule, ir->from[i].span);
        for (size_t i = 0; i < ir->action_count; i++)
            check_mention(draft, member->rule, ir->actions[i].variable, ir->actions[i].target_span);
    }
}

static void report_circle(const struct draft *draft, const bool *on_circle) {
    struct buffer names = {0};
    const struct rule *shown = NULL;
    bool has_old_version = false;
    for (size_t i = 0; i < draft->active_rules->count; i++) {
        const struct member *member = &draft->active_rules->members[i];
        if (!on_circle[i]) continue;
        if (names.size < 200)
            buffer_printf(&names, "%s`%s`%s", names.size ? ", " : "", member->rule->ir->name,
                          member->retiring ? " (an old version that is still finishing)" : "");
        has_old_version |= member->retiring;
        shown = member->rule;
    }
    INVARIANT(shown);
    diagnose_error(draft->diagnostics, shown->source, shown->ir->name_span,
                   "this rule depends on itself, by a circle through %s\n%s", buffer_string(&names),
                   has_old_version ? "put it with \"state\":\"drop\", or wait for the old version to finish"
                                   : "give an action on the circle a delay, such as `after 1s`");
    buffer_fini(&names);
}

/* A replay cannot know which old versions have finished. One that closes a circle must have, in a run whose
 * history this is, so there it is dropped. */
static bool arrange(struct draft *draft) {
    bool *on_circle = alloc_zeroed(draft->active_rules->count, sizeof *on_circle), ok = false, again = true;
    while (again && !(ok = active_rules_arrange(draft->active_rules, catalog_size(draft->registry->catalog),
                                                on_circle))) {
        again = false;
        for (size_t i = 0; i < draft->active_rules->count && !draft->registry->spec->live; i++) {
            if (!on_circle[i] || !draft->active_rules->members[i].retiring) continue;
            draft->active_rules->members[i].rule = NULL;
            again = true;
        }
        sweep(draft);
    }
    if (!ok) report_circle(draft, on_circle);
    free(on_circle);
    return ok;
}

static size_t automaton_bytes(const struct active_rules *active_rules) {
    size_t bytes = 0;
    for (size_t i = 0; i < active_rules->count; i++)
        bytes += active_rules->members[i].retiring ? 0 : active_rules->members[i].rule->automaton.bytes;
    return bytes;
}

/* A restored rule set may be over the limit, and can still take any change that does not add to it. */
static void check_size(const struct draft *draft, const struct ruleset *put) {
    size_t bytes = automaton_bytes(draft->active_rules);
    if (bytes <= RULESET_BYTES_MAX || bytes <= automaton_bytes(draft->registry->active_rules)) return;
    const struct rule *largest = put->rules[0];
    for (size_t i = 1; i < put->count; i++) {
        if (put->rules[i]->automaton.bytes > largest->automaton.bytes) largest = put->rules[i];
    }
    ruleset_refuse_size(largest, draft->diagnostics);
}

/* Accepts NULL. */
static void take_slots(struct draft *draft, const struct active_rules *list) {
    for (size_t i = 0; list && i < list->count; i++)
        g_hash_table_add(draft->slots_taken, GUINT_TO_POINTER(list->members[i].slot));
}

static void start_draft(struct draft *draft, size_t additions) {
    const struct active_rules *before = draft->registry->active_rules;
    size_t room = before->count + additions;
    draft->active_rules = arena_alloc(draft->update->arena, sizeof *draft->active_rules);
    draft->active_rules->members = arena_alloc(draft->update->arena, room * sizeof *before->members);
    draft->current = alloc_zeroed(catalog_size(draft->registry->catalog), sizeof(struct member *));
    draft->slots_taken = g_hash_table_new(NULL, NULL);
    /* A rule that waits for a slow stream keeps its slot until it gets to the update that removes it. */
    if (draft->registry->spec->live) {
        if (draft->registry->in_force) take_slots(draft, draft->registry->in_force->active_rules);
        for (const GList *link = draft->registry->pending.head; link; link = link->next)
            take_slots(draft, ((const struct update *)link->data)->active_rules);
    }
    take_slots(draft, before);
    for (size_t i = 0; i < before->count; i++) {
        const struct member *member = &before->members[i];
        if (!g_hash_table_contains(draft->registry->finished, GUINT_TO_POINTER(member->serial)))
            draft->active_rules->members[draft->active_rules->count++] = *member;
    }
    index_members(draft);
}

/* `is_trial` leaves the registry as it is. */
static bool change_rules(struct rule_registry *registry, struct update *update,
                         const struct rule_changes *changes, struct diagnostics *diagnostics, bool is_trial) {
    struct draft draft = {.registry = registry,
                          .update = update,
                          .diagnostics = diagnostics,
                          .last_serial = registry->serial_count};
    size_t count = changes->put ? changes->put->count : 0;
    start_draft(&draft, count);
    for (size_t i = 0; i < changes->deleted_count; i++)
        drop_versions(&draft, catalog_find(registry->catalog, changes->deleted[i], true));
    for (size_t i = 0; i < count; i++) put(&draft, changes->put->rules[i], changes->drop);
    sweep(&draft);
    check_mentions(&draft);
    if (count) check_size(&draft, changes->put);
    declarations_check(registry, changes, diagnostics);
    bool ok = !diagnostics->errors && arrange(&draft);
    if (ok && !is_trial) {
        update_take_active_rules(update, draft.active_rules);
        declarations_apply(registry, update, changes);
    }
    free(draft.current);
    g_hash_table_unref(draft.slots_taken);
    return ok;
}

bool rule_registry_change_rules(struct rule_registry *registry, struct update *update,
                                const struct rule_changes *changes, struct diagnostics *diagnostics) {
    return change_rules(registry, update, changes, diagnostics, false);
}

struct ruleset *rule_registry_compile(struct rule_registry *registry, const char *source,
                                      struct diagnostics *diagnostics) {
    struct ruleset *rules = ruleset_new(registry->catalog);
    ruleset_parse(rules, &(struct source){"source", text_of(source)}, diagnostics);
    if (ruleset_compile(rules, diagnostics)) rules_check_streams(registry->spec, rules, diagnostics);
    return rules;
}

/* A schema only grows, so the trial's fields go into one of its own. */
void rule_registry_try(struct rule_registry *registry, const char *source, struct diagnostics *diagnostics,
                       void (*look)(void *context, const struct ruleset *rules), void *context) {
    struct schema *lasting = catalog_swap_schema(registry->catalog, schema_new());
    struct update *update = rule_registry_begin(registry, TIME_MIN, "");
    struct ruleset *rules = rule_registry_compile(registry, source, diagnostics);
    if (!diagnostics->errors &&
        change_rules(registry, update, &(struct rule_changes){.put = rules}, diagnostics, true))
        look(context, rules);
    ruleset_free(rules);
    rule_registry_abandon(registry, update);
    schema_free(catalog_swap_schema(registry->catalog, lasting));
}
