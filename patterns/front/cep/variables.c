/* Parses what lets rules change while they run: params, tables and actions. */
#include "patterns/front/cep/parser.h"

static bool parse_target(struct parser *parser, struct action *action) {
    return (action->target = parser_variable(parser, "a param, such as $limit", &action->target_span));
}

static bool parse_effect(struct parser *parser, struct action *action) {
    if (action->kind == ACTION_SET)
        return parse_target(parser, action) && parser_expect(parser, "=") &&
               (action->value = parse_expression(parser));
    if (action->kind == ACTION_ADD || action->kind == ACTION_REMOVE) {
        action->value = parse_expression(parser);
        return action->value && parser_expect(parser, action->kind == ACTION_ADD ? "to" : "from") &&
               parse_target(parser, action);
    }
    action->target_span = parser->token.span;
    action->target = parser_name(parser, "a rule's name");
    return action->target != NULL;
}

/* action = ( "set" PARAM "=" expression | "add" expression "to" PARAM | "remove" expression "from" PARAM
 *          | "enable" RULE | "disable" RULE ) { "for" DURATION | "after" DURATION } */
bool parse_action(struct parser *parser, struct rule_ir *rule) {
    static const char *const verbs[] = {"set", "add", "remove", "enable", "disable", NULL};
    struct action action = {.duration = TIME_MAX};
    while (verbs[action.kind] && !parser_accept(parser, verbs[action.kind])) action.kind++;
    if (!verbs[action.kind]) return parser_unexpected(parser, "set, add, remove, enable or disable", verbs);
    if (!parse_effect(parser, &action)) return false;
    for (;;) {
        if (action.duration == TIME_MAX && parser_accept(parser, "for")) {
            if (!parser_limit(parser, "for", &action.duration)) return false;
        } else if (!action.after && parser_accept(parser, "after")) {
            if (!parser_duration(parser, "after", &action.after)) return false;
        } else {
            break;
        }
    }
    rule->actions = arena_extend(parser->arena, rule->actions, rule->action_count, sizeof action);
    rule->actions[rule->action_count++] = action;
    return true;
}

static bool parse_constant(struct parser *parser, struct declaration *declaration) {
    const struct expr *expr = parse_unary(parser);
    if (!expr) return false;
    if (expr->kind != EXPR_CONSTANT)
        return parser_fail(
            parser, expr->span,
            "a param starts as a constant\nwrite a number, a duration, true, false or \"text\"");
    declaration->values =
        arena_extend(parser->arena, declaration->values, declaration->value_count, sizeof expr->value);
    declaration->values[declaration->value_count++] = expr->value;
    return true;
}

/* param = "param" NAME "=" ( constant | "[" [ constant { "," constant } [ "," ] ] "]" ) */
static bool parse_param(struct parser *parser, struct declaration *declaration) {
    if (!parser_expect(parser, "=")) return false;
    struct token opener = parser->token;
    if (!parser_accept(parser, "[")) {
        if (!parse_constant(parser, declaration)) return false;
        declaration->model.type =
            declaration->values->type == VALUE_DECIMAL ? VALUE_REAL : declaration->values->type;
        return true;
    }
    declaration->model.kind = VARIABLE_SET;
    do {
        if (!token_is(parser->token, "]") && !parse_constant(parser, declaration)) return false;
    } while (parser_accept(parser, ","));
    return parser_close(parser, opener, "]");
}

/* table = "table" NAME ( "key" | "ranges" ) path */
static bool parse_table(struct parser *parser, struct declaration *declaration) {
    declaration->model.kind = VARIABLE_TABLE;
    declaration->model.has_ranges = parser_accept(parser, "ranges");
    const struct field *key =
        declaration->model.has_ranges || parser_expect(parser, "key") ? parse_field_path(parser) : NULL;
    if (key) declaration->model.key_field = key->spelling;
    return key != NULL;
}

bool parse_declaration(struct parser *parser, struct declaration *declaration) {
    struct token keyword = parser_advance(parser);
    *declaration = (struct declaration){.source = parser->source, .name_span = parser->token.span};
    declaration->model.name = parser_name(parser, "a name, with no `$`");
    bool ok = declaration->model.name &&
              (token_is(keyword, "param") ? parse_param : parse_table)(parser, declaration);
    declaration->span = span_join(keyword.span, parser->previous.span);
    return ok;
}
