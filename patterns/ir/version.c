/* A rule's version and an expression's fingerprint are hashes of a description that layout, comments and
 * wording do not reach. Alert ids depend on versions, so the description must not change between releases. */
#include <inttypes.h>

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "base/value/number.h"
#include "patterns/ir/rule_ir.h"

/* A version knows a constant of many digits by its double, and a fingerprint by all of them. */
static void describe(struct buffer *out, const struct expr *expr, bool is_exact) {
    static const char *const names[] = {
        [EXPR_CONSTANT] = "constant",
        [EXPR_FIELD] = "field",
        [EXPR_WINDOW] = "window",
        [EXPR_ELEMENT] = "element",
        [EXPR_VARIABLE] = "variable",
        [EXPR_MEMBER] = "member",
        [EXPR_AGGREGATE] = "aggregate",
        [EXPR_PREVIOUS] = "prev",
        [EXPR_REGEX] = "regex",
        [EXPR_CALL] = "call",
        [EXPR_OR] = "or",
        [EXPR_AND] = "and",
        [EXPR_NOT] = "not",
        [EXPR_COMPARE] = "compare",
        [EXPR_IS_NULL] = "null",
        [EXPR_IN] = "in",
        [EXPR_CONTAINS] = "contains",
        [EXPR_STARTS_WITH] = "startswith",
        [EXPR_ENDS_WITH] = "endswith",
        [EXPR_MATCHES] = "matches",
        [EXPR_ARITHMETIC] = "arithmetic",
        [EXPR_JOIN] = "arithmetic",
        [EXPR_TEMPLATE] = "template",
        [EXPR_LIST] = "list",
    };
    if (!expr) {
        buffer_add_string(out, "()");
        return;
    }
    buffer_printf(out, "(%s %u %s", names[expr->kind], expr->op,
                  expr->value.type == VALUE_DURATION ? "~" : "");
    bool is_rounded = expr->value.type == VALUE_DECIMAL && !is_exact;
    value_write_json(out, is_rounded ? number_of_real(number_real(expr->value)) : expr->value);
    if (expr->field) escape_json(out, text_of(expr->field->spelling));
    for (uint32_t i = 0; i < expr->count; i++) describe(out, expr->operands[i], is_exact);
    buffer_add_char(out, ')');
}

void expr_take_fingerprints(struct expr *expr) {
    if (!expr) return;
    struct buffer description = {0};
    describe(&description, expr, true);
    XXH128_hash_t digest = XXH3_128bits(description.data, description.size);
    expr->fingerprint = (struct fingerprint){{digest.low64, digest.high64}};
    buffer_fini(&description);
    for (uint32_t i = 0; i < expr->count && expr->kind == EXPR_AND; i++)
        expr_take_fingerprints(expr->operands[i]);
}

static void describe_element(struct buffer *out, const struct element *element) {
    buffer_printf(out, "[%d %d %s %u %u %d%d%d %" PRId64, element->kind, element->link,
                  element->name ? element->name : "", element->rounds_min, element->rounds_max,
                  element->is_greedy, element->round_link == LINK_NEXT, element->round_link == LINK_THEN_ANY,
                  element->gap);
    describe(out, element->where, false);
    describe(out, element->until, false);
    for (const struct element *child = element->first_child; child; child = child->next)
        describe_element(out, child);
    buffer_add_char(out, ']');
}

static void describe_input(struct buffer *out, const struct rule_ir *ir, bool with_unless) {
    for (size_t i = 0; i < ir->from_count; i++) {
        if (ir->from[i].is_rule) buffer_add_string(out, "rule");
        escape_json(out, text_of(ir->from[i].name));
    }
    describe(out, ir->filter, false);
    if (with_unless) describe(out, ir->unless, false);
    for (size_t i = 0; i < ir->key_count; i++) describe(out, ir->keys[i].expr, false);
}

/* Frees the description. */
static uint64_t digest(struct buffer *description) {
    uint64_t hash = hash_bytes(description->data, description->size);
    buffer_fini(description);
    return hash;
}

uint64_t rule_ir_input_version(const struct rule_ir *ir) {
    struct buffer out = {0};
    describe_input(&out, ir, false);
    return digest(&out);
}

uint64_t rule_ir_version(const struct rule_ir *ir) {
    struct buffer out = {0};
    describe_input(&out, ir, true);
    if (ir->pattern) describe_element(&out, ir->pattern);
    if (ir->window || ir->when || ir->resolves || ir->suppress || ir->expected) {
        buffer_printf(&out, "{%" PRId64 " %" PRId64 " %" PRId64 " %d %s}", ir->window, ir->when_for,
                      ir->suppress, ir->resolves, ir->expected ? ir->expected : "");
        describe(&out, ir->when, false);
        describe(&out, ir->resolve_when, false);
        if (ir->resolve_for || ir->resolve_after)
            buffer_printf(&out, "{%" PRId64 " %" PRId64 "}", ir->resolve_for, ir->resolve_after);
    }
    buffer_printf(&out, "%" PRId64 " %d %s %d", ir->within, ir->skip,
                  ir->skip_step ? ir->skip_step->name : "", ir->timeout_alert != NULL);
    return digest(&out);
}
