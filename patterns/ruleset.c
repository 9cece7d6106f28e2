#include "patterns/ruleset.h"

#include <glib.h>

#include "patterns/compile/compiler.h"
#include "patterns/syntax/parser.h"

struct ruleset *ruleset_new(void) {
    struct arena *arena = arena_new();
    struct ruleset *ruleset = arena_alloc(arena, sizeof *ruleset);
    *ruleset = (struct ruleset){
        .schema = schema_new(), .arena = arena, .by_name = g_hash_table_new(g_str_hash, g_str_equal)};
    return ruleset;
}

void ruleset_free(struct ruleset *ruleset) {
    if (!ruleset) return;
    for (size_t i = 0; i < ruleset->count; i++) arena_free(ruleset->rules[i]->arena);
    g_hash_table_unref(ruleset->by_name);
    schema_free(ruleset->schema);
    arena_free(ruleset->arena);
}

static const struct source *keep_source(struct arena *arena, const struct source *source) {
    struct text text = text_without_bom(source->text);
    struct source *copy = arena_alloc(arena, sizeof *copy);
    *copy = (struct source){arena_printf(arena, "%s", source->path),
                            {arena_copy(arena, text.data, text.size), text.size}};
    return copy;
}

static bool is_new(const struct ruleset *ruleset, struct parser *parser, const struct rule_syntax *syntax) {
    const struct rule *other = g_hash_table_lookup(ruleset->by_name, syntax->name);
    if (!other) return true;
    return parser_fail(parser, syntax->name_span,
                       "there is already a rule named `%s`, at %s:%zu\nrename one of them", syntax->name,
                       other->source->path, source_line(other->source, other->syntax->name_span.offset));
}

static void add_next_rule(struct ruleset *ruleset, struct parser *parser) {
    parser->arena = arena_new();
    struct rule_syntax *syntax = parse_rule(parser);
    struct rule *rule = syntax && is_new(ruleset, parser, syntax)
                            ? compile_rule(parser->arena, syntax, parser->source, parser->diagnostics)
                            : NULL;
    if (!rule) {
        arena_free(parser->arena);
        return;
    }
    ruleset->rules = arena_extend(ruleset->arena, ruleset->rules, ruleset->count, sizeof(struct rule *));
    ruleset->rules[ruleset->count++] = rule;
    g_hash_table_insert(ruleset->by_name, (char *)syntax->name, rule);
}

bool ruleset_add(struct ruleset *ruleset, const struct source *source, struct diagnostics *diagnostics) {
    if (source->text.size > RULE_FILE_BYTES_MAX) {
        return diagnose_plain(diagnostics, "%s: a pattern file may have at most %d MiB", source->path,
                              RULE_FILE_BYTES_MAX >> 20);
    }
    source = keep_source(ruleset->arena, source);
    if (!diagnose_encoding(diagnostics, source)) return false;
    size_t errors = diagnostics->errors;
    struct parser parser = {.source = source, .diagnostics = diagnostics, .schema = ruleset->schema};
    parser_seek(&parser, 0);
    while (parser.token.kind != TOKEN_END && diagnostics->errors - errors < DIAGNOSTICS_SHOWN_MAX)
        add_next_rule(ruleset, &parser);
    return diagnostics->errors == errors;
}

bool rule_reads(const struct rule *rule, const char *stream) {
    for (size_t i = 0; i < rule->syntax->from_count; i++) {
        if (strcmp(rule->syntax->from[i].name, stream) == 0) return true;
    }
    return rule->syntax->from_count == 0;
}
