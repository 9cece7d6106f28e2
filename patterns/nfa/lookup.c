#include "patterns/nfa/lookup.h"

/* Whether it gives one value for as long as the partial match lives. A bare call reads the event. */
static bool is_fixed_by_match(const struct expr *expr) {
    if (expr->kind != EXPR_ARITHMETIC && expr->kind != EXPR_JOIN && (expr->kind != EXPR_CALL || !expr->count))
        return expr->kind == EXPR_AGGREGATE || expr->kind == EXPR_PREVIOUS || expr->kind == EXPR_CONSTANT;
    for (uint32_t i = 0; i < expr->count; i++) {
        if (!is_fixed_by_match(expr->operands[i])) return false;
    }
    return true;
}

static bool reads_run(const struct expr *expr) {
    return expr->kind == EXPR_AGGREGATE || expr->kind == EXPR_PREVIOUS;
}

/* Its `orders` are zero if the part is no such comparison. */
static struct lookup_test comparison_of(const struct expr *part) {
    if (part->kind != EXPR_COMPARE || !expr_find(part, reads_run)) return (struct lookup_test){0};
    bool is_reversed = part->operands[0]->reads_match;
    const struct expr *of_event = part->operands[is_reversed], *of_match = part->operands[!is_reversed];
    if (of_event->reads_match || !is_fixed_by_match(of_match)) return (struct lookup_test){0};
    bool turns = is_reversed && !op_is_equality(part->op);
    return (struct lookup_test){{of_event, of_match},
                                turns ? part->op ^ (ORDER_LESS | ORDER_GREATER) : part->op};
}

enum part_kind { PART_COMMON, PART_EQUALITY, PART_ORDER, PART_DIFFERENCE, PART_KINDS };

static void add_part(struct step_lookup *lookup, const struct expr *part, struct arena *arena) {
    lookup->parts = arena_extend(arena, lookup->parts, lookup->part_count, sizeof(struct expr *));
    lookup->parts[lookup->part_count++] = part;
}

/* Adds the parts of one kind. */
static void add_parts(struct step_lookup *lookup, const struct expr *condition, enum part_kind kind,
                      struct arena *arena) {
    if (condition->kind == EXPR_AND) {
        for (uint32_t i = 0; i < condition->count; i++)
            add_parts(lookup, condition->operands[i], kind, arena);
        return;
    }
    struct lookup_test comparison = comparison_of(condition);
    enum part_kind inequality = op_is_equality(comparison.orders) ? PART_DIFFERENCE : PART_ORDER;
    if (kind == PART_COMMON && !expr_find(condition, reads_run)) {
        lookup->common_count++;
        add_part(lookup, condition, arena);
    } else if (kind == PART_EQUALITY && comparison.orders == ORDER_EQUAL) {
        lookup->equalities =
            arena_extend(arena, lookup->equalities, lookup->equality_count, sizeof comparison);
        lookup->equalities[lookup->equality_count++] = comparison;
        add_part(lookup, condition, arena);
    } else if (kind == inequality && comparison.orders && lookup->part_count == lookup->common_count) {
        lookup->inequality = comparison;
        add_part(lookup, condition, arena);
    }
}

struct step_lookup step_lookup_of(const struct expr *condition, struct arena *arena) {
    struct step_lookup lookup = {0};
    for (enum part_kind kind = 0; condition && kind < PART_KINDS; kind++)
        add_parts(&lookup, condition, kind, arena);
    return lookup;
}
