#include "patterns/nfa/search_plan.h"

#include "base/value/number.h"

/* A counted loop with no more rounds than this is cheap enough as runs. */
enum { ROUNDS_CHEAP_MAX = 64 };

static uint64_t bit_of(size_t index) {
    return UINT64_C(1) << index;
}

static bool is_of_run(const struct expr *expr) {
    return expr->kind == EXPR_AGGREGATE || expr->kind == EXPR_PREVIOUS;
}

static bool reads_run(const struct expr *expr) {
    return expr_find(expr, is_of_run);
}

static bool is_previous(const struct expr *expr) {
    return expr->kind == EXPR_PREVIOUS;
}

static bool walks_trail(const struct expr *expr) {
    return expr->kind == EXPR_AGGREGATE && expr->first_register == NO_REGISTER;
}

/* Whether it may give another value for the same event and run later. */
static bool is_changeable(const struct expr *expr) {
    return expr->kind == EXPR_VARIABLE || expr->kind == EXPR_WINDOW || expr_is_call(expr, "now") ||
           (expr->kind == EXPR_CALL && expr->reads_match && !expr->count);
}

/* Whether one of the parts that `and` joins reads both the run and something changeable. */
static bool changes_for_run(const struct expr *condition) {
    if (!condition || condition->kind != EXPR_AND)
        return reads_run(condition) && expr_find(condition, is_changeable);
    for (uint32_t i = 0; i < condition->count; i++) {
        if (changes_for_run(condition->operands[i])) return true;
    }
    return false;
}

/* ---- Which rules it suits. */

static const struct element *last_positive(const struct rule_ir *ir) {
    size_t step = ir->step_count - 1;
    while (step && element_is_negation(ir->steps[step])) step--;
    return ir->steps[step];
}

static const char *obstacle_in_clauses(const struct rule *rule) {
    const struct rule_ir *ir = rule->ir;
    if (ir->skip != SKIP_OVERLAPPING && ir->skip != SKIP_PAST_LAST) return "of the rule's `skip` clause";
    if (ir->timeout_alert && (ir->skip != SKIP_OVERLAPPING || pattern_absence(ir->pattern)))
        return "of the rule's `on timeout`";
    if (rule->automaton.has_gaps && (ir->skip != SKIP_OVERLAPPING || ir->timeout_alert))
        return "the rule has a `gap` beside `skip past last` or `on timeout`";
    if (reads_run(rule->unless.rest)) return "`unless` reads the match";
    if (ir->step_count > SEARCH_STEPS_MAX) return "the pattern has so many steps";
    return element_is_optional(last_positive(ir)) ? "the pattern ends in an optional step" : NULL;
}

static const char *obstacle_in_element(const struct rule *rule, const struct element *element,
                                       bool may_read_run) {
    if (element->kind != ELEMENT_STEP) return "the pattern has a group or an `all of`";
    if (element->link == LINK_THEN_ANY || element->round_link == LINK_THEN_ANY)
        return "the pattern has `then any` or `combinations`";
    if (element->link == LINK_NEXT_NOT) return "the pattern has a `next not`";
    const struct step *step = &rule->steps[element->step];
    if (!may_read_run && (reads_run(step->where.rest) || reads_run(step->until.rest)))
        return "a condition of a loop, or of a step before it, reads the match";
    if ((element->next || element_is_negation(element)) && changes_for_run(step->where.rest))
        return "a condition other than the last step's compares the match with a param, a table, the window "
               "or now()";
    return NULL;
}

const char *search_obstacle(const struct rule *rule) {
    const char *obstacle = obstacle_in_clauses(rule);
    bool is_past_loop = false, may_start = true;
    for (const struct element *element = rule->ir->pattern->first_child; element && !obstacle;
         element = element->next) {
        obstacle =
            obstacle_in_element(rule, element, is_past_loop && !may_start && !element_is_loop(element));
        is_past_loop |= element_is_loop(element);
        may_start &= element_is_optional(element);
    }
    return obstacle;
}

/* A loop like a{5,20} leaves a run for each of its lengths to wait for the next step. */
static bool gains_from_search(const struct rule *rule) {
    for (size_t i = 0; i < rule->ir->step_count; i++) {
        const struct element *step = rule->ir->steps[i];
        if (step->rounds_min > ROUNDS_CHEAP_MAX || (step->next && step->rounds_max > step->rounds_min + 2))
            return !rule->automaton.has_lazy_loop;
    }
    return false;
}

/* ---- Conditions. */

struct planner {
    const struct rule *rule;
    struct search_plan *plan;
    uint32_t step;                  /* Whose `where` is being taken apart. */
    struct expr *common, *of_run;   /* Each is an EXPR_AND. */
    const struct expr *only_helped; /* An aggregate for which more events cannot make the part false. */
    uint32_t reads_up_to;
};

static bool grows_into(const struct expr *aggregate, uint32_t orders, const struct expr *other) {
    bool is_above = (orders & ~(uint32_t)ORDER_EQUAL) == ORDER_GREATER,
         is_below = (orders & ~(uint32_t)ORDER_EQUAL) == ORDER_LESS,
         is_number = other->kind == EXPR_CONSTANT && value_is_number(other->value);
    switch (aggregate->op) {
    case AGGREGATE_COUNT:
    case AGGREGATE_DISTINCT:
    case AGGREGATE_SUM: return is_above;
    case AGGREGATE_MAX: return is_above && is_number;
    case AGGREGATE_MIN: return is_below && is_number;
    default: return false;
    }
}

/* It has no aggregate if the part is no bound. */
static struct bound bound_of(const struct expr *part, uint32_t step) {
    bool is_member = part->kind == EXPR_MEMBER && !part->op;
    if (part->kind != EXPR_COMPARE && !is_member) return (struct bound){0};
    bool is_reversed = part->operands[1]->kind == EXPR_AGGREGATE;
    const struct expr *aggregate = part->operands[is_reversed], *other = part->operands[!is_reversed];
    if (aggregate->kind != EXPR_AGGREGATE || aggregate->step >= step || reads_run(other))
        return (struct bound){0};
    uint32_t orders = is_member ? ORDER_EQUAL : part->op;
    if (is_reversed && !op_is_equality(orders)) orders ^= ORDER_LESS | ORDER_GREATER;
    bool picks_one =
        aggregate->field && (aggregate->op == AGGREGATE_FIRST || aggregate->op == AGGREGATE_LAST);
    bool is_bound = is_member               ? is_reversed && aggregate->op == AGGREGATE_VALUES
                    : orders == ORDER_EQUAL ? picks_one
                                            : grows_into(aggregate, orders, other);
    return (struct bound){is_bound ? aggregate : NULL, other, orders, step};
}

static void weaken(struct search_step *step, enum dominance dominance) {
    if (step->dominance < dominance) step->dominance = dominance;
}

static void note_read(void *self, const struct expr *expr) {
    struct planner *planner = self;
    if (expr->kind != EXPR_AGGREGATE || expr->step >= planner->step) return;
    struct search_step *steps = planner->plan->steps;
    if (expr->step > planner->reads_up_to) planner->reads_up_to = expr->step;
    for (uint32_t between = expr->step + 1; between < planner->step; between++)
        weaken(&steps[between], DOMINANCE_NONE);
    if (expr == planner->only_helped) {
        steps[expr->step].enough_rounds = UINT32_MAX;
    } else if (expr->op != AGGREGATE_LAST && expr->op != AGGREGATE_TIME) {
        weaken(&steps[expr->step], DOMINANCE_SAME_ROUNDS);
    }
}

/* `then` takes the first event that fits. So a run with more events stands for one with fewer only if it
 * cannot have taken an earlier event that the other has let go by, or if the other then has no future. */
static const struct expr *note_bound(struct planner *planner, struct bound bound) {
    struct search_plan *plan = planner->plan;
    if (!bound.aggregate || plan->negated & bit_of(planner->step)) return NULL;
    plan->bounds = arena_extend(planner->rule->arena, plan->bounds, plan->bound_count, sizeof bound);
    plan->bounds[plan->bound_count++] = bound;
    plan->has_sums |= bound.aggregate->op == AGGREGATE_SUM;
    if (bound.aggregate->op == AGGREGATE_FIRST || bound.aggregate->op == AGGREGATE_LAST) return NULL;
    if (bound.other->kind == EXPR_CONSTANT && !planner->rule->ir->timeout_alert) return bound.aggregate;
    if (planner->step + 1 < plan->step_count) return NULL;
    plan->replays_last_step = false;
    return bound.aggregate;
}

/* A `distinct` that is compared with a constant need not count beyond it. */
static struct expr *with_short_count(struct arena *arena, struct expr *part, struct bound bound) {
    if (!bound.aggregate || bound.aggregate->op != AGGREGATE_DISTINCT || bound.other->kind != EXPR_CONSTANT ||
        bound.other->value.type != VALUE_INT || (uint64_t)bound.other->value.integer >= UINT32_MAX)
        return part;
    struct expr *aggregate = arena_copy(arena, bound.aggregate, sizeof *aggregate),
                *copy = arena_copy(arena, part, sizeof *part);
    aggregate->counts_up_to = (uint32_t)bound.other->value.integer + 1;
    copy->operands = arena_copy(arena, part->operands, part->count * sizeof(struct expr *));
    copy->operands[part->operands[1] == bound.aggregate] = aggregate;
    return copy;
}

static void add_part(struct planner *planner, struct expr *part) {
    struct arena *arena = planner->rule->arena;
    if (!reads_run(part)) {
        expr_add_operand(arena, planner->common, part);
        return;
    }
    struct bound bound = bound_of(part, planner->step);
    planner->only_helped = note_bound(planner, bound);
    planner->reads_up_to = 0;
    expr_visit(part, note_read, planner);
    part = with_short_count(arena, part, bound);
    expr_add_operand(arena, planner->of_run, part);
    if (expr_find(part, is_previous)) return;
    struct search_step *step = &planner->plan->steps[planner->step];
    step->early_tests =
        arena_extend(arena, step->early_tests, step->early_test_count, sizeof *step->early_tests);
    step->early_tests[step->early_test_count++] = (struct early_test){part, planner->reads_up_to};
}

static void add_parts(struct planner *planner, struct expr *condition, bool that_walk) {
    if (condition->kind == EXPR_AND) {
        for (uint32_t i = 0; i < condition->count; i++) add_parts(planner, condition->operands[i], that_walk);
    } else if ((expr_find(condition, walks_trail) != NULL) == that_walk) {
        add_part(planner, condition);
    }
}

static const struct expr *simplified(const struct expr *parts) {
    return parts->count > 1 ? parts : parts->count ? parts->operands[0] : NULL;
}

/* The parts that walk the trail go last, since they cost the most. */
static void split_conditions(const struct rule *rule, struct search_plan *plan, uint32_t index) {
    struct planner planner = {rule, plan, index, expr_new(rule->arena, (struct expr){.kind = EXPR_AND}),
                              .of_run = expr_new(rule->arena, (struct expr){.kind = EXPR_AND})};
    struct step *step = &plan->replayed.steps[index];
    if (step->where.rest) add_parts(&planner, (struct expr *)step->where.rest, false);
    if (step->where.rest) add_parts(&planner, (struct expr *)step->where.rest, true);
    plan->steps[index].common = simplified(planner.common);
    step->where = (struct condition){bit_of(index), simplified(planner.of_run)};
    step->until = (struct condition){step->until.gate ? bit_of(plan->step_count + index) : 0, NULL};
    if (step->where.rest) plan->reading_runs |= bit_of(index);
}

/* ---- The shape of the pattern. */

static uint64_t steps_after(const struct state *state) {
    uint64_t steps = 0;
    for (uint32_t i = 0; i < state->way_count; i++) steps |= bit_of(state->ways[i].step);
    for (uint32_t i = 0; i < state->guard_count; i++) steps |= bit_of(state->guards[i]);
    return steps;
}

static void note_way(struct search_plan *plan, const struct way *way) {
    const struct state *target = &plan->replayed.automaton.states[way->target];
    bool can_wait = !target->way_count;
    for (uint32_t i = 0; i < target->way_count; i++) can_wait |= target->ways[i].kind != WAY_NEXT;
    plan->has_next |= way->kind == WAY_NEXT;
    plan->steps[way->step].followers |= steps_after(target);
    if (!can_wait) plan->needing_next |= bit_of(way->step);
}

static void note_element(struct search_plan *plan, const struct element *element) {
    bool is_endless = element->rounds_max == ROUNDS_UNLIMITED;
    plan->steps[element->step] =
        (struct search_step){.rounds_needed = element_is_negation(element) ? 0 : element->rounds_min,
                             .dominance = is_endless ? DOMINANCE_AS_MANY_ROUNDS : DOMINANCE_SAME_ROUNDS,
                             .enough_rounds = element->rounds_min};
    if (element_is_negation(element)) plan->negated |= bit_of(element->step);
    if (is_endless) plan->endless_loops |= bit_of(element->step);
}

const struct search_plan *search_plan_of(const struct rule *rule) {
    if (!gains_from_search(rule) || search_obstacle(rule)) return NULL;
    const struct rule_ir *ir = rule->ir;
    const struct state *states = rule->automaton.states;
    struct search_plan *plan = arena_alloc(rule->arena, sizeof *plan);
    *plan = (struct search_plan){.replayed = *rule,
                                 .steps = arena_alloc(rule->arena, ir->step_count * sizeof *plan->steps),
                                 .step_count = (uint32_t)ir->step_count,
                                 .last_step = last_positive(ir)->step,
                                 .starting = steps_after(states),
                                 .ends_in_absence = pattern_absence(ir->pattern) != NULL};
    plan->replayed.steps = arena_copy(rule->arena, rule->steps, ir->step_count * sizeof *rule->steps);
    plan->replayed.unless = (struct condition){0};
    plan->replays_last_step = !changes_for_run(rule->steps[plan->last_step].where.rest);
    for (size_t i = 0; i < ir->step_count; i++) note_element(plan, ir->steps[i]);
    for (uint32_t i = 0; i < ir->step_count; i++) split_conditions(rule, plan, i);
    for (const struct state *state = states; state < states + rule->automaton.state_count; state++) {
        for (const struct way *way = state->ways; way < state->ways + state->way_count; way++) {
            if (way->kind < WAY_SILENCE) note_way(plan, way);
        }
    }
    plan->has_lasting_starts = plan->starting == 1 && !rule->automaton.has_gaps && plan->endless_loops & 1 &&
                               !ir->steps[0]->until && ir->steps[0]->round_link == LINK_THEN &&
                               !(plan->steps->followers & plan->negated);
    return plan;
}
