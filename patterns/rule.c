#include "patterns/rule.h"

const struct rule *rule_retain(const struct rule *rule) {
    ((struct rule *)rule)->references++;
    return rule;
}

void rule_release(const struct rule *rule) {
    INVARIANT(rule->references);
    if (!--((struct rule *)rule)->references) arena_free(rule->arena);
}

bool rule_reads(const struct rule *rule, const char *stream) {
    for (size_t i = 0; i < rule->syntax->from_count; i++) {
        if (!rule->syntax->from[i].is_rule && strcmp(rule->syntax->from[i].name, stream) == 0) return true;
    }
    return rule->syntax->from_count == 0;
}
