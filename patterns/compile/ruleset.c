#include "patterns/compile/ruleset.h"

#include <glib.h>

#include "patterns/compile/compiler.h"
#include "patterns/front/cep/parser.h"

struct ruleset *ruleset_new(struct catalog *catalog) {
    struct arena *arena = arena_new();
    struct ruleset *ruleset = arena_alloc(arena, sizeof *ruleset);
    *ruleset = (struct ruleset){.catalog = catalog,
                                .arena = arena,
                                .by_name = g_hash_table_new(g_str_hash, g_str_equal),
                                .declared = g_hash_table_new(g_str_hash, g_str_equal)};
    return ruleset;
}

void ruleset_free(struct ruleset *ruleset) {
    if (!ruleset) return;
    for (size_t i = 0; i < ruleset->parsed_count; i++) rule_release(ruleset->parsed[i]);
    g_hash_table_unref(ruleset->by_name);
    g_hash_table_unref(ruleset->declared);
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

static bool is_new(const struct ruleset *ruleset, struct parser *parser, const struct rule_ir *ir) {
    const struct rule *other = g_hash_table_lookup(ruleset->by_name, ir->name);
    if (!other) return true;
    return parser_fail(parser, ir->name_span,
                       "there is already a rule named `%s`, at %s:%zu\nrename one of them", ir->name,
                       other->source->path, source_line(other->source, other->ir->name_span.offset));
}

static void add_next_rule(struct ruleset *ruleset, struct parser *parser) {
    struct arena *arena = parser->arena = arena_new();
    struct rule_ir *ir = parse_rule(parser);
    if (!ir || !is_new(ruleset, parser, ir)) {
        arena_free(arena);
        return;
    }
    struct rule *rule = arena_alloc(arena, sizeof *rule);
    *rule = (struct rule){.arena = arena, .references = 1, .ir = ir, .source = parser->source};
    arena_own(arena, g_rc_box_acquire((struct source *)parser->source), g_rc_box_release);
    ruleset->parsed =
        arena_extend(ruleset->arena, ruleset->parsed, ruleset->parsed_count, sizeof(struct rule *));
    ruleset->parsed[ruleset->parsed_count++] = rule;
    g_hash_table_insert(ruleset->by_name, (char *)ir->name, rule);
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
static bool agrees(const struct ruleset *ruleset, struct parser *parser,
                   const struct declaration *declaration) {
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(ruleset->declared, declaration->model.name));
    const struct declaration *other = number ? &ruleset->declarations[number - 1] : NULL;
    if (!other ||
        text_equal(source_slice(other->source, other->span), source_slice(parser->source, declaration->span)))
        return true;
    return parser_fail(parser, declaration->name_span,
                       "`$%s` is declared differently at %s:%zu\nremove one of them", other->model.name,
                       other->source->path, source_line(other->source, other->span.offset));
}

static void add_next_declaration(struct ruleset *ruleset, struct parser *parser) {
    struct declaration declaration;
    parser->arena = ruleset->arena;
    if (!parse_declaration(parser, &declaration) || !agrees(ruleset, parser, &declaration) ||
        g_hash_table_contains(ruleset->declared, declaration.model.name))
        return;
    declaration.variable = catalog_find(ruleset->catalog, declaration.model.name, false);
    if (!declaration.variable || !fits(declaration.variable, &declaration.model))
        declaration.variable = catalog_add(ruleset->catalog, &declaration.model);
    ruleset->declarations =
        arena_extend(ruleset->arena, ruleset->declarations, ruleset->declaration_count, sizeof declaration);
    ruleset->declarations[ruleset->declaration_count++] = declaration;
    g_hash_table_insert(ruleset->declared, (char *)declaration.model.name,
                        GSIZE_TO_POINTER(ruleset->declaration_count));
}

void ruleset_parse(struct ruleset *ruleset, const struct source *source, struct diagnostics *diagnostics) {
    if (source->text.size > RULE_FILE_BYTES_MAX) {
        diagnose_plain(diagnostics, "%s: a pattern file may have at most %d MiB", source->path,
                       RULE_FILE_BYTES_MAX >> 20);
        return;
    }
    source = share_source(ruleset->arena, source);
    if (!diagnose_encoding(diagnostics, source)) return;
    struct parser parser = {
        .source = source, .diagnostics = diagnostics, .schema = catalog_schema(ruleset->catalog)};
    for (parser_seek(&parser, 0);
         parser.token.kind != TOKEN_END && diagnostics->errors <= DIAGNOSTICS_SHOWN_MAX;) {
        bool declares = token_is(parser.token, "param") || token_is(parser.token, "table");
        (declares ? add_next_declaration : add_next_rule)(ruleset, &parser);
    }
}

/* A rule's share in the catalog's count. */
struct charge {
    size_t *held, bytes;
};

static void release_charge(void *item) {
    const struct charge *charge = item;
    *charge->held -= charge->bytes;
    g_rc_box_release(charge->held);
}

static void charge_for(const struct rule *rule, size_t *held) {
    struct charge charge = {g_rc_box_acquire(held), rule->automaton.bytes};
    *held += charge.bytes;
    arena_own(rule->arena, arena_copy(rule->arena, &charge, sizeof charge), release_charge);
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
    size_t *held = catalog_automaton_bytes(ruleset->catalog), held_before = *held;
    ruleset->rules = arena_alloc(ruleset->arena, ruleset->parsed_count * sizeof(struct rule *));
    for (size_t i = 0; i < ruleset->parsed_count && diagnostics->errors <= DIAGNOSTICS_SHOWN_MAX; i++) {
        if (compile_rule(ruleset->parsed[i], ruleset->catalog, diagnostics))
            ruleset->rules[ruleset->count++] = ruleset->parsed[i];
        charge_for(ruleset->parsed[i], held);
        if (!ruleset->is_unlimited && !has_room(ruleset->parsed[i], *held - held_before, *held, diagnostics))
            break;
    }
    return !diagnostics->errors;
}
