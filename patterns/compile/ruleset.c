#include "patterns/compile/ruleset.h"

#include <glib.h>

#include "patterns/compile/compiler.h"

struct pending_rule {
    struct rule *rule;
    struct rule_ir *ir;
    const struct front_end *front_end; /* NULL if the form is complete. */
};

/* A rule set, with what only this file knows of it. */
struct loader {
    struct ruleset ruleset;
    struct pending_rule *pending;
    size_t pending_count;
    GHashTable *by_name;  /* The rules' forms. */
    GHashTable *declared; /* One more than the index of each name's declaration. */
};

struct ruleset *ruleset_new(struct catalog *catalog) {
    struct arena *arena = arena_new();
    struct loader *loader = arena_alloc(arena, sizeof *loader);
    loader->ruleset = (struct ruleset){.catalog = catalog, .arena = arena};
    loader->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    loader->declared = g_hash_table_new(g_str_hash, g_str_equal);
    return &loader->ruleset;
}

void ruleset_free(struct ruleset *ruleset) {
    const struct loader *loader = (struct loader *)ruleset;
    if (!loader) return;
    for (size_t i = 0; i < loader->pending_count; i++) rule_release(loader->pending[i].rule);
    g_hash_table_unref(loader->by_name);
    g_hash_table_unref(loader->declared);
    arena_free(ruleset->arena);
}

/* Each of the text's rules holds a reference to it. */
static struct source *share_source(struct arena *arena, const struct source *source) {
    struct text text = text_without_bom(source->text);
    struct source *copy = g_rc_box_alloc0(sizeof *copy + text.size + strlen(source->path) + 2);
    char *bytes = memcpy(copy + 1, text.data, text.size);
    *copy = (struct source){memcpy(bytes + text.size + 1, source->path, strlen(source->path)),
                            {bytes, text.size}};
    arena_own(arena, copy, g_rc_box_release);
    return copy;
}

static void add_rule(struct loader *loader, struct rule_ir *ir, const struct front_end *front_end,
                     struct diagnostics *diagnostics) {
    const struct rule_ir *other = g_hash_table_lookup(loader->by_name, ir->name);
    if (other) {
        diagnose_error(diagnostics, ir->source, ir->name_span,
                       "there is already a rule named `%s`, at %s:%zu\nrename one of them", ir->name,
                       other->source->path, source_line(other->source, other->name_span.offset));
        arena_free(ir->arena);
        return;
    }
    struct rule *rule = arena_alloc(ir->arena, sizeof *rule);
    *rule = (struct rule){.arena = ir->arena, .references = 1, .ir = ir, .source = ir->source};
    loader->pending =
        arena_extend(loader->ruleset.arena, loader->pending, loader->pending_count, sizeof *loader->pending);
    loader->pending[loader->pending_count++] = (struct pending_rule){rule, ir, front_end};
    g_hash_table_insert(loader->by_name, (char *)ir->name, ir);
}

void ruleset_add(struct ruleset *ruleset, struct rule_ir *ir, struct diagnostics *diagnostics) {
    add_rule((struct loader *)ruleset, ir, NULL, diagnostics);
}

static void add_parsed_rule(const struct unit *unit, struct rule_ir *ir) {
    arena_own(ir->arena, g_rc_box_acquire((struct source *)unit->source), g_rc_box_release);
    add_rule(unit->context, ir, front_end_for(unit->source->path), unit->diagnostics);
}

/* Whether the declaration is one of that variable. If not, it makes another of the same name. */
static bool fits(const struct variable *known, const struct variable *model) {
    bool both_numbers = value_is_number((struct value){.type = known->type}) &&
                        value_is_number((struct value){.type = model->type});
    return known->kind == model->kind &&
           (!known->type || !model->type || known->type == model->type || both_numbers) &&
           (!known->key_field ||
            (strcmp(known->key_field, model->key_field) == 0 && known->has_ranges == model->has_ranges));
}

/* The texts may declare a name again, as long as they do so in the same words. */
static void add_declaration(const struct unit *unit, struct declaration declaration) {
    struct loader *loader = unit->context;
    struct ruleset *ruleset = &loader->ruleset;
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(loader->declared, declaration.model.name));
    const struct declaration *other = number ? &ruleset->declarations[number - 1] : NULL;
    if (other &&
        !text_equal(source_slice(other->source, other->span), source_slice(unit->source, declaration.span)))
        diagnose_error(unit->diagnostics, unit->source, declaration.name_span,
                       "`$%s` is declared differently at %s:%zu\nremove one of them", other->model.name,
                       other->source->path, source_line(other->source, other->span.offset));
    if (other) return;
    declaration.variable = catalog_find(ruleset->catalog, declaration.model.name, false);
    if (!declaration.variable || !fits(declaration.variable, &declaration.model))
        declaration.variable = catalog_add(ruleset->catalog, &declaration.model);
    ruleset->declarations =
        arena_extend(ruleset->arena, ruleset->declarations, ruleset->declaration_count, sizeof declaration);
    ruleset->declarations[ruleset->declaration_count++] = declaration;
    g_hash_table_insert(loader->declared, (char *)declaration.model.name,
                        GSIZE_TO_POINTER(ruleset->declaration_count));
}

void ruleset_parse(struct ruleset *ruleset, const struct source *source, struct diagnostics *diagnostics) {
    if (source->text.size > RULE_FILE_BYTES_MAX) {
        diagnose_plain(diagnostics, "%s: a pattern file may have at most %d MiB", source->path,
                       RULE_FILE_BYTES_MAX >> 20);
        return;
    }
    source = share_source(ruleset->arena, source);
    struct unit unit = {source,         diagnostics, catalog_schema(ruleset->catalog),
                        ruleset->arena, ruleset,     add_parsed_rule,
                        add_declaration};
    if (diagnose_encoding(diagnostics, source)) front_end_for(source->path)->parse(&unit);
}

const struct rule_ir *ruleset_parsed_at(const struct ruleset *ruleset, size_t index) {
    const struct loader *loader = (const struct loader *)ruleset;
    return index < loader->pending_count ? loader->pending[index].ir : NULL;
}

bool ruleset_refuse_size(const struct rule *rule, struct diagnostics *diagnostics) {
    return diagnose_error(
        diagnostics, rule->source, rule->ir->name_span,
        "with this rule, the patterns of all rules together are over the limit of %d MiB\n"
        "its counts multiply to %zu states; use smaller counts, or {n,} in place of a large maximum",
        RULESET_BYTES_MAX >> 20, rule->automaton.state_count);
}

static bool has_room(const struct rule *rule, size_t own_bytes, size_t held_bytes,
                     struct diagnostics *diagnostics) {
    if (own_bytes > RULESET_BYTES_MAX) return ruleset_refuse_size(rule, diagnostics);
    return held_bytes <= HELD_BYTES_MAX ||
           diagnose_error(
               diagnostics, rule->source, rule->ir->name_span,
               "with this rule, the patterns of all rules, their old versions and the updates that are "
               "not yet in force are over the limit of %d MiB\nwait for the old versions to finish, or "
               "delete their rules",
               HELD_BYTES_MAX >> 20);
}

bool ruleset_compile(struct ruleset *ruleset, struct diagnostics *diagnostics) {
    const struct loader *loader = (struct loader *)ruleset;
    size_t *held = catalog_automaton_bytes(ruleset->catalog), held_before = *held;
    ruleset->rules = arena_alloc(ruleset->arena, loader->pending_count * sizeof(struct rule *));
    for (size_t i = 0; i < loader->pending_count && diagnostics->errors <= DIAGNOSTICS_SHOWN_MAX; i++) {
        struct pending_rule next = loader->pending[i];
        struct compiler compiler = {next.rule, ruleset->catalog, diagnostics, diagnostics->errors};
        if (next.front_end) next.front_end->lower(next.ir, diagnostics);
        if (compile_rule(&compiler)) ruleset->rules[ruleset->count++] = next.rule;
        next.rule->held_bytes = g_rc_box_acquire(held);
        *held += next.rule->automaton.bytes;
        if (!ruleset->is_unlimited && !has_room(next.rule, *held - held_before, *held, diagnostics)) break;
    }
    return !diagnostics->errors;
}
