/* Names a rule's version: a hash of a description that layout, comments and wording do not reach. Alert ids
 * depend on it, so the description must not change between releases. */
#include <inttypes.h>

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "patterns/ir/rule_ir.h"

static void describe_element(struct buffer *out, const struct element *element) {
    buffer_printf(out, "[%d %d %s %u %u %d%d%d %" PRId64, element->kind, element->link,
                  element->name ? element->name : "", element->rounds_min, element->rounds_max,
                  element->is_greedy, element->round_link == LINK_NEXT, element->round_link == LINK_THEN_ANY,
                  element->gap);
    expr_describe(out, element->where);
    expr_describe(out, element->until);
    for (const struct element *child = element->first_child; child; child = child->next)
        describe_element(out, child);
    buffer_add_char(out, ']');
}

static void describe_input(struct buffer *out, const struct rule_ir *ir, bool with_unless) {
    for (size_t i = 0; i < ir->from_count; i++) {
        if (ir->from[i].is_rule) buffer_add_string(out, "rule");
        escape_json(out, text_of(ir->from[i].name));
    }
    expr_describe(out, ir->filter);
    if (with_unless) expr_describe(out, ir->unless);
    for (size_t i = 0; i < ir->key_count; i++) expr_describe(out, ir->keys[i].expr);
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
        expr_describe(&out, ir->when);
        expr_describe(&out, ir->resolve_when);
        if (ir->resolve_for || ir->resolve_after)
            buffer_printf(&out, "{%" PRId64 " %" PRId64 "}", ir->resolve_for, ir->resolve_after);
    }
    buffer_printf(&out, "%" PRId64 " %d %s %d", ir->within, ir->skip,
                  ir->skip_step ? ir->skip_step->name : "", ir->timeout_alert != NULL);
    return digest(&out);
}
