/* Parses a file, its rules and their clauses. Each clause's parser starts after the clause's keyword. */
#include "patterns/front/cep/parser.h"

enum { NAMED_MAX = 1000 };

/* from = stream { "," stream }, where stream = NAME | STRING | "rule" NAME */
static bool parse_from(struct parser *parser, struct rule_ir *rule) {
    do {
        bool is_rule = parser_accept(parser, "rule");
        struct span span = parser->token.span;
        const struct expr *quoted = parser->token.kind == TOKEN_STRING ? parse_string(parser) : NULL;
        if (!quoted && parser->previous.kind == TOKEN_STRING) return false;
        const char *name = quoted ? quoted->value.text : parser_name(parser, "a stream's name");
        if (!name) return false;
        if (token_is(parser->token, "-") || token_is(parser->token, "."))
            return parser_fail(parser, parser->token.span,
                               "a stream's name with `-` or `.` needs quotes\nwrite from \"auth-events\"");
        rule->from = arena_extend(parser->arena, rule->from, rule->from_count, sizeof *rule->from);
        rule->from[rule->from_count++] = (struct stream_name){name, is_rule, span, NULL};
    } while (parser_accept(parser, ","));
    return true;
}

/* The clauses that are a keyword and at most one value. */
static bool parse_plain(struct parser *parser, struct rule_ir *rule) {
    struct token keyword = parser->previous;
    if (token_is(keyword, "filter")) return (rule->filter = parse_expression(parser));
    if (token_is(keyword, "unless")) return (rule->unless = parse_expression(parser));
    if (token_is(keyword, "alert")) return (rule->alert = parse_template(parser));
    if (token_is(keyword, "window")) return parser_limit(parser, "window", &rule->window);
    if (token_is(keyword, "suppress")) return parser_limit(parser, "suppress", &rule->suppress);
    *(token_is(keyword, "quiet") ? &rule->quiet : &rule->disabled) = true;
    return true;
}

/* named = [ NAME "=" ] expression. Without a name, it is called what it is written as. */
static bool parse_named(struct parser *parser, struct named_expr **list, size_t *count) {
    struct span span = parser->token.span;
    const char *name = NULL;
    if (parser->token.kind == TOKEN_WORD && token_is(parser_peek(parser), "=")) {
        name = parser_name(parser, "a name");
        parser_advance(parser);
    }
    struct expr *expr = parse_expression(parser);
    if (!expr) return false;
    if (!name) {
        struct text written = expr->kind == EXPR_FIELD ? text_of(expr->field->spelling)
                                                       : source_slice(parser->source, expr->span);
        name = arena_copy(parser->arena, written.data, written.size);
    }
    if (*count == NAMED_MAX)
        return parser_fail(parser, span, "a rule may have at most %d keys, and as many fields", NAMED_MAX);
    for (size_t i = 0; i < *count; i++) {
        if (strcmp((*list)[i].name, name) == 0)
            return parser_fail(parser, span, "`%s` is given twice\nremove one, or give it another name",
                               name);
    }
    *list = arena_extend(parser->arena, *list, *count, sizeof **list);
    (*list)[(*count)++] = (struct named_expr){name, expr};
    return true;
}

/* key = named { "," named } */
static bool parse_key(struct parser *parser, struct rule_ir *rule) {
    do {
        if (!parse_named(parser, &rule->keys, &rule->key_count)) return false;
    } while (parser_accept(parser, ","));
    return true;
}

/* field = NAME "=" expression */
static bool parse_field(struct parser *parser, struct rule_ir *rule) {
    if (parser->token.kind != TOKEN_WORD || !token_is(parser_peek(parser), "="))
        return parser_fail(parser, parser->token.span,
                           "a field needs a name and a value\nwrite field NAME = EXPRESSION");
    parser->texts_have_holes = true;
    bool ok = parse_named(parser, &rule->fields, &rule->field_count);
    parser->texts_have_holes = false;
    return ok;
}

static bool parse_within(struct parser *parser, struct rule_ir *rule) {
    rule->may_wait_forever = parser_accept(parser, "forever");
    return rule->may_wait_forever || parser_limit(parser, "within", &rule->within);
}

/* skip = "overlapping" | "none" | "to" "next" | "past" "last" | "to" ( "first" | "last" ) STEP */
static bool parse_skip(struct parser *parser, struct rule_ir *rule) {
    static const struct {
        const char *first, *second;
    } modes[] = {[SKIP_OVERLAPPING] = {"overlapping", NULL},
                 [SKIP_NONE] = {"none", NULL},
                 [SKIP_TO_NEXT] = {"to", "next"},
                 [SKIP_PAST_LAST] = {"past", "last"},
                 [SKIP_TO_FIRST] = {"to", "first"},
                 [SKIP_TO_LAST] = {"to", "last"}};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (!token_is(parser->token, modes[i].first) ||
            (modes[i].second && !token_is(parser_peek(parser), modes[i].second)))
            continue;
        parser_advance(parser);
        if (modes[i].second) parser_advance(parser);
        rule->skip = (enum skip_mode)i;
        rule->links_matches = false;
        if (rule->skip != SKIP_TO_FIRST && rule->skip != SKIP_TO_LAST) return true;
        rule->skip_step_span = parser->token.span;
        return parser_name(parser, "the step to skip to");
    }
    return parser_fail(parser, parser->token.span,
                       "unknown skip mode\nthe modes are overlapping, none, to next, past last, to first "
                       "STEP and to last STEP");
}

/* on = "timeout" "alert" template | "match" action */
static bool parse_on(struct parser *parser, struct rule_ir *rule) {
    if (parser_accept(parser, "match")) return parse_action(parser, rule);
    rule->timeout_span = span_join(parser->previous.span, parser->token.span);
    if (rule->timeout_alert)
        return parser_fail(parser, rule->timeout_span, "this rule already has `on timeout`\nremove one");
    return parser_expect(parser, "timeout") && parser_expect(parser, "alert") &&
           (rule->timeout_alert = parse_template(parser));
}

static bool parse_severity(struct parser *parser, struct rule_ir *rule) {
    static const char *const levels[] = {"info", "low", "medium", "high", "critical", NULL};
    for (const char *const *level = levels; *level; level++) {
        if (!parser_accept(parser, *level)) continue;
        rule->severity = *level;
        return true;
    }
    return parser_unexpected(parser, "info, low, medium, high or critical", levels);
}

/* when = expression [ "for" DURATION ] */
static bool parse_when(struct parser *parser, struct rule_ir *rule) {
    rule->when = parse_expression(parser);
    return rule->when && (!parser_accept(parser, "for") || parser_duration(parser, "for", &rule->when_for));
}

/* resolve = [ "after" DURATION ] [ "when" expression [ "for" DURATION ] ] [ "after" DURATION ], with one
 * "after" */
static bool parse_resolve(struct parser *parser, struct rule_ir *rule) {
    if (rule->resolves && !token_is(parser->token, rule->resolve_after ? "when" : "after"))
        return parser_fail(parser, parser->previous.span,
                           "this rule already has `resolve`\nmerge the two, or remove one");
    rule->resolves = true;
    rule->resolve_span = parser->previous.span;
    for (bool ok = true; ok;) {
        if (!rule->resolve_after && parser_accept(parser, "after")) {
            ok = parser_limit(parser, "resolve after", &rule->resolve_after);
        } else if (!rule->resolve_when && (!rule->resolve_after || rule->when || rule->pattern) &&
                   parser_accept(parser, "when")) {
            rule->resolve_when = parse_expression(parser);
            ok = rule->resolve_when &&
                 (!parser_accept(parser, "for") || parser_duration(parser, "for", &rule->resolve_for));
        } else {
            return true;
        }
    }
    return false;
}

/* expect = "keys" "from" TABLE */
static bool parse_expect(struct parser *parser, struct rule_ir *rule) {
    return parser_expect(parser, "keys") && parser_expect(parser, "from") &&
           (rule->expected = parser_variable(parser, "a table, such as $devices", &rule->expected_span));
}

static const struct {
    const char *keyword;
    bool (*parse)(struct parser *parser, struct rule_ir *rule);
    bool repeats;
} clauses[] = {
    {"from", parse_from, false},      {"filter", parse_plain, false},  {"key", parse_key, false},
    {"match", parse_pattern, false},  {"within", parse_within, false}, {"skip", parse_skip, false},
    {"unless", parse_plain, false},   {"on", parse_on, true},          {"severity", parse_severity, false},
    {"alert", parse_plain, false},    {"field", parse_field, true},    {"disabled", parse_plain, false},
    {"quiet", parse_plain, false},    {"window", parse_plain, false},  {"when", parse_when, false},
    {"resolve", parse_resolve, true}, {"expect", parse_expect, false}, {"suppress", parse_plain, false},
};

static bool parse_clause(struct parser *parser, struct rule_ir *rule, bool seen[COUNT_OF(clauses)]) {
    const char *keywords[COUNT_OF(clauses) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(clauses); i++) {
        keywords[i] = clauses[i].keyword;
        if (!parser_accept(parser, keywords[i])) continue;
        if (seen[i] && !clauses[i].repeats)
            return parser_fail(parser, parser->previous.span,
                               "this rule already has `%s`\nmerge the two, or remove one", keywords[i]);
        seen[i] = true;
        return clauses[i].parse(parser, rule);
    }
    return parser_unexpected(parser, "a clause or `}`", keywords);
}

static bool at_rule(const struct parser *parser) {
    struct token name = parser_peek(parser);
    return token_is(parser->token, "rule") && name.kind == TOKEN_WORD &&
           token_is(lexer_token(parser->source->text, token_end(name)), "{");
}

/* rule = "rule" NAME "{" { clause } "}" */
static bool parse_rule(struct parser *parser, struct rule_ir *rule) {
    struct span start = parser->token.span;
    rule->severity = "medium";
    rule->links_matches = true; /* A `skip` clause or cep_lower() may take this back. */
    if (!parser_accept(parser, "rule"))
        return parser_unexpected(parser, "`rule`, `param` or `table`",
                                 (const char *const[]){"rule", "param", "table", NULL});
    rule->name_span = parser->token.span;
    rule->name = parser_name(parser, "the rule's name");
    struct token opener = parser->token;
    if (!rule->name || !parser_expect(parser, "{")) return false;
    bool seen[COUNT_OF(clauses)] = {0};
    while (!token_is(parser->token, "}") && parser->token.kind != TOKEN_END && !at_rule(parser)) {
        if (!parse_clause(parser, rule, seen)) return false;
    }
    if (!parser_close(parser, opener, "}")) return false;
    rule->span = span_join(start, parser->previous.span);
    if (rule->pattern && rule->when)
        return parser_fail(parser, rule->when->span,
                           "a rule has either `match` or `when`\nmove the condition into a step's `where`");
    if (rule->pattern || rule->when) return true;
    return parser_fail(parser, rule->name_span, "this rule has no `match` and no `when`\n%s",
                       rule->resolve_when
                           ? "a `when` directly after `resolve` belongs to it; put `resolve` last"
                           : "add one: match e where CONDITION");
}

static bool at_declaration(const struct parser *parser) {
    struct token name = parser_peek(parser), after = lexer_token(parser->source->text, token_end(name));
    return name.kind == TOKEN_WORD && ((token_is(parser->token, "param") && token_is(after, "=")) ||
                                       (token_is(parser->token, "table") && token_is(after, "key")));
}

static bool add_rule(struct parser *parser, const struct unit *unit) {
    struct rule_ir *rule = rule_ir_new(unit->source);
    parser->arena = rule->arena;
    bool ok = parse_rule(parser, rule);
    if (ok) unit->add_rule(unit, rule);
    if (!ok) arena_free(rule->arena);
    return ok;
}

static bool add_declaration(struct parser *parser, const struct unit *unit) {
    struct declaration declaration;
    parser->arena = unit->arena;
    bool ok = parse_declaration(parser, &declaration);
    if (ok) unit->add_declaration(unit, declaration);
    return ok;
}

/* file = { rule | param | table }. After a mistake, it goes on at the next of these. */
void cep_parse(const struct unit *unit) {
    struct parser parser = {.source = unit->source, .diagnostics = unit->diagnostics, .schema = unit->schema};
    parser_seek(&parser, 0);
    while (parser.token.kind != TOKEN_END && unit->diagnostics->errors <= DIAGNOSTICS_SHOWN_MAX) {
        bool declares = token_is(parser.token, "param") || token_is(parser.token, "table");
        if ((declares ? add_declaration : add_rule)(&parser, unit)) continue;
        while (parser.token.kind != TOKEN_END && !at_rule(&parser) && !at_declaration(&parser))
            parser_advance(&parser);
    }
}
