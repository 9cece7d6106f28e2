/* Parses the pattern of a `match` clause. */
#include "base/value/number.h"
#include "patterns/front/cep/parser.h"

static bool parse_sequence(struct parser *parser, struct rule_ir *rule, struct element *group,
                           unsigned depth);

static struct element *new_element(struct parser *parser, struct rule_ir *rule, struct element *parent,
                                   enum element_kind kind) {
    struct element *element = rule_ir_add_element(rule, parent, kind);
    element->span = parser->token.span;
    return element;
}

static bool parse_step_name(struct parser *parser, struct element *step) {
    static const char *const reserved[] = {"any",  "all",    "not",         "next",
                                           "then", "greedy", "consecutive", "combinations"};
    struct span span = parser->token.span;
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        if (token_is(parser->token, reserved[i]))
            return parser_fail(parser, span,
                               "`%s` cannot name a step\na pattern starts with a step; the links between "
                               "steps are next, then, then any, next not and then not",
                               reserved[i]);
    }
    if (token_is(parser->token, "where") && !token_is(parser_peek(parser), "where"))
        return parser_fail(parser, span, "this step has no name\nname it: match login where ...");
    if (step->step == STEPS_MAX)
        return parser_fail(parser, span, "a pattern may have at most %d steps", STEPS_MAX);
    return (step->name = parser_name(parser, "a step's name"));
}

static bool parse_rounds(struct parser *parser, uint32_t *rounds) {
    struct value number;
    if (!number_parse(parser->token.text, &number) || number.type != VALUE_INT ||
        number.integer >= ROUNDS_UNLIMITED)
        return parser_fail(parser, parser->token.span,
                           "expected a number of rounds\nwrite {3}, {3,} or {0,3}");
    parser_advance(parser);
    *rounds = (uint32_t)number.integer;
    return true;
}

/* quantifier = "?" | "+" | "*" | "{" n [ "," [ m ] ] "}" */
static bool parse_quantifier(struct parser *parser, struct element *element) {
    struct token first = parser->token;
    if (parser_accept(parser, "?") || parser_accept(parser, "+") || parser_accept(parser, "*")) {
        element->rounds_min = token_is(first, "+");
        element->rounds_max = token_is(first, "?") ? 1 : ROUNDS_UNLIMITED;
    } else if (parser_accept(parser, "{")) {
        if (!parse_rounds(parser, &element->rounds_min)) return false;
        bool range = parser_accept(parser, ",");
        element->rounds_max = range ? ROUNDS_UNLIMITED : element->rounds_min;
        if (range && !token_is(parser->token, "}") && !parse_rounds(parser, &element->rounds_max))
            return false;
        if (!parser_close(parser, first, "}")) return false;
    } else {
        return true;
    }
    element->quantifier_span = span_join(first.span, parser->previous.span);
    return true;
}

static bool accept_marked(struct parser *parser, const char *keyword, struct span *span) {
    if (!parser_accept(parser, keyword)) return false;
    *span = parser->previous.span;
    return true;
}

static bool parse_condition(struct parser *parser, const char *keyword, struct span *span,
                            struct expr **condition) {
    return !accept_marked(parser, keyword, span) || (*condition = parse_expression(parser));
}

/* modifiers = { "greedy" | "consecutive" | "combinations" } */
static bool parse_modifiers(struct parser *parser, struct element *element) {
    struct span consecutive = {0}, combinations = {0};
    while (accept_marked(parser, "greedy", &element->greedy) ||
           accept_marked(parser, "consecutive", &consecutive) ||
           accept_marked(parser, "combinations", &combinations))
        element->is_greedy = element->greedy.size;
    element->round_link = consecutive.size ? LINK_NEXT : combinations.size ? LINK_THEN_ANY : LINK_THEN;
    element->round_link_span = consecutive.size ? consecutive : combinations;
    return !consecutive.size || !combinations.size ||
           parser_fail(parser, combinations, "`combinations` contradicts `%s`\nkeep one of them",
                       element->is_greedy ? "greedy" : "consecutive");
}

/* suffixes = [ quantifier ] modifiers [ "where" COND ] [ "until" COND ] [ "gap" DURATION ] */
static bool parse_suffixes(struct parser *parser, struct element *element) {
    return parse_quantifier(parser, element) && parse_modifiers(parser, element) &&
           parse_condition(parser, "where", &element->where_span, &element->where) &&
           parse_condition(parser, "until", &element->until_span, &element->until) &&
           (!accept_marked(parser, "gap", &element->gap_span) || parser_limit(parser, "gap", &element->gap));
}

/* "all" "of" "(" NAME [ "where" COND ] { "," NAME [ "where" COND ] } ")" */
static bool parse_all_of(struct parser *parser, struct rule_ir *rule, struct element *all) {
    parser_advance(parser);
    parser_advance(parser);
    struct token opener = parser->token;
    if (!parser_expect(parser, "(")) return false;
    size_t count = 0;
    do {
        if (++count > ALL_OF_MAX)
            return parser_fail(parser, parser->token.span, "`all of` may have at most %d steps", ALL_OF_MAX);
        struct element *step = new_element(parser, rule, all, ELEMENT_STEP);
        if (!parse_step_name(parser, step) ||
            !parse_condition(parser, "where", &step->where_span, &step->where))
            return false;
    } while (parser_accept(parser, ","));
    return parser_close(parser, opener, ")");
}

/* element = ( NAME | "(" sequence ")" ) suffixes | all-of */
static bool parse_element(struct parser *parser, struct rule_ir *rule, struct element *element,
                          unsigned depth) {
    if (element->kind == ELEMENT_ALL_OF) return parse_all_of(parser, rule, element);
    if (element->kind == ELEMENT_STEP)
        return parse_step_name(parser, element) && parse_suffixes(parser, element);
    struct token opener = parser_advance(parser);
    if (depth == GROUP_DEPTH_MAX)
        return parser_fail(parser, opener.span, "groups may be nested at most %d deep", GROUP_DEPTH_MAX);
    return parse_sequence(parser, rule, element, depth + 1) && parser_close(parser, opener, ")") &&
           parse_suffixes(parser, element);
}

/* link = "next" [ "not" ] | "then" [ "any" | "not" ] */
static enum link parse_link(struct parser *parser) {
    if (token_is(parser_advance(parser), "next"))
        return parser_accept(parser, "not") ? LINK_NEXT_NOT : LINK_NEXT;
    return parser_accept(parser, "not")   ? LINK_THEN_NOT
           : parser_accept(parser, "any") ? LINK_THEN_ANY
                                          : LINK_THEN;
}

/* sequence = element { link element } */
static bool parse_sequence(struct parser *parser, struct rule_ir *rule, struct element *group,
                           unsigned depth) {
    struct span link_span = {0};
    for (enum link link = LINK_THEN;;) {
        bool is_all_of = token_is(parser->token, "all") && token_is(parser_peek(parser), "of");
        enum element_kind kind = token_is(parser->token, "(") ? ELEMENT_GROUP : ELEMENT_STEP;
        struct element *element = new_element(parser, rule, group, is_all_of ? ELEMENT_ALL_OF : kind);
        element->link = link;
        element->link_span = link_span;
        if (!parse_element(parser, rule, element, depth)) return false;
        if (!token_is(parser->token, "next") && !token_is(parser->token, "then")) return true;
        link_span = parser->token.span;
        link = parse_link(parser);
        link_span = span_join(link_span, parser->previous.span);
    }
}

bool parse_pattern(struct parser *parser, struct rule_ir *rule) {
    return parse_sequence(parser, rule, new_element(parser, rule, NULL, ELEMENT_GROUP), 0);
}
