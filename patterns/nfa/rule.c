#include "patterns/nfa/rule.h"

#include <glib.h>

const struct rule *rule_retain(const struct rule *rule) {
    ((struct rule *)rule)->references++;
    return rule;
}

void rule_release(const struct rule *rule) {
    INVARIANT(rule->references);
    if (--((struct rule *)rule)->references) return;
    if (rule->held_bytes) {
        *rule->held_bytes -= rule->automaton.bytes;
        g_rc_box_release(rule->held_bytes);
    }
    arena_free(rule->arena);
}

bool rule_reads(const struct rule *rule, const char *stream) {
    for (size_t i = 0; i < rule->ir->from_count; i++) {
        if (!rule->ir->from[i].is_rule && strcmp(rule->ir->from[i].name, stream) == 0) return true;
    }
    return rule->ir->from_count == 0;
}

bool rule_keeps_more(const struct rule *rule, const struct rule *other) {
    for (size_t i = 0; i < rule->kept.count; i++) {
        size_t j = 0;
        while (j < other->kept.count && other->kept.items[j] != rule->kept.items[i]) j++;
        if (j == other->kept.count) return true;
    }
    return false;
}
