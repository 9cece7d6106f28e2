/* Names a rule's version: a hash of a description that layout, comments and wording do not reach. Alert ids
 * depend on it, so the description must not change between releases. */
#include <inttypes.h>

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "patterns/compile/compiler.h"

static void describe_element(struct buffer *out, const struct element *element) {
    buffer_printf(out, "[%d %d %s %u %u %d%d%d %" PRId64, element->kind, element->link,
                  element->name ? element->name : "", element->rounds_min, element->rounds_max,
                  element->greedy.size > 0, element->consecutive.size > 0, element->combinations.size > 0,
                  element->gap);
    expr_describe(out, element->where);
    expr_describe(out, element->until);
    for (const struct element *child = element->first_child; child; child = child->next)
        describe_element(out, child);
    buffer_add_char(out, ']');
}

static void describe_input(struct buffer *out, const struct rule_syntax *syntax, bool with_unless) {
    for (size_t i = 0; i < syntax->from_count; i++) {
        if (syntax->from[i].is_rule) buffer_add_string(out, "rule");
        escape_json(out, text_of(syntax->from[i].name));
    }
    expr_describe(out, syntax->filter);
    if (with_unless) expr_describe(out, syntax->unless);
    for (size_t i = 0; i < syntax->key_count; i++) expr_describe(out, syntax->keys[i].expr);
}

/* Frees the description. */
static uint64_t digest(struct buffer *description) {
    uint64_t hash = hash_bytes(description->data, description->size);
    buffer_fini(description);
    return hash;
}

uint64_t rule_input_version(const struct rule_syntax *syntax) {
    struct buffer out = {0};
    describe_input(&out, syntax, false);
    return digest(&out);
}

uint64_t rule_version(const struct rule_syntax *syntax) {
    struct buffer out = {0};
    describe_input(&out, syntax, true);
    if (syntax->pattern) describe_element(&out, syntax->pattern);
    if (syntax->window || syntax->when || syntax->resolves || syntax->suppress || syntax->expected) {
        buffer_printf(&out, "{%" PRId64 " %" PRId64 " %" PRId64 " %d %s}", syntax->window, syntax->when_for,
                      syntax->suppress, syntax->resolves, syntax->expected ? syntax->expected : "");
        expr_describe(&out, syntax->when);
        expr_describe(&out, syntax->resolve_when);
        if (syntax->resolve_for || syntax->resolve_after)
            buffer_printf(&out, "{%" PRId64 " %" PRId64 "}", syntax->resolve_for, syntax->resolve_after);
    }
    buffer_printf(&out, "%" PRId64 " %d %s %d", syntax->within, syntax->skip,
                  syntax->skip_step ? syntax->skip_step : "", syntax->timeout_alert != NULL);
    return digest(&out);
}
