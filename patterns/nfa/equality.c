/* Finds the equalities in a condition, so that a partial match can be found by the value it waits for. */
#include "patterns/nfa/automaton.h"

/* Whether it gives one value for as long as the partial match lives. A bare call reads the event. */
static bool is_fixed_by_match(const struct expr *expr) {
    if (expr->kind != EXPR_ARITHMETIC && expr->kind != EXPR_JOIN && (expr->kind != EXPR_CALL || !expr->count))
        return expr->kind == EXPR_AGGREGATE || expr->kind == EXPR_PREVIOUS || expr->kind == EXPR_CONSTANT;
    for (uint32_t i = 0; i < expr->count; i++) {
        if (!is_fixed_by_match(expr->operands[i])) return false;
    }
    return true;
}

void equalities_find(struct equalities *equalities, const struct expr *condition, struct arena *arena) {
    if (!condition) return;
    for (uint32_t i = 0; condition->kind == EXPR_AND && i < condition->count; i++)
        equalities_find(equalities, condition->operands[i], arena);
    if (condition->kind != EXPR_COMPARE || condition->op != ORDER_EQUAL) return;
    bool is_reversed = condition->operands[0]->reads_match;
    const struct expr *of_event = condition->operands[is_reversed],
                      *of_match = condition->operands[!is_reversed];
    if (of_event->reads_match || !is_fixed_by_match(of_match)) return;
    equalities->items = arena_extend(arena, equalities->items, equalities->count, sizeof *equalities->items);
    equalities->items[equalities->count++] = (struct equality){{of_event, of_match}};
}
