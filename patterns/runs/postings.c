/* There is a list of postings for each gate, for each value that a step like `v == $a.v` waits for, and for
 * each event. A step like `v > $a.v` has a heap, with the bound that is easiest to pass on top. The runs that
 * outlive an event at a step like `v != $a.v` mostly hold that event's value, so those have a list apart. */
#include "patterns/runs/postings.h"

#include "base/containers/hash.h"
#include "base/containers/table.h"
#include "base/memory/array.h"
#include "base/value/number.h"

struct posting {
    struct posting *next;
    uint64_t start;
};

struct threshold {
    struct value value;
    uint64_t start;
};

/* What one step's inequality has. */
struct inequality {
    struct threshold *heap; /* All are numbers, or all times, or all durations. */
    uint32_t count, capacity;
    struct buffer latest; /* For `!=`: the value of the last event, in its wire form. */
};

struct postings {
    struct table lists; /* By term. */
    size_t count, step_count;
    struct buffer scratch;
    struct inequality inequalities[]; /* By step. */
};

enum term_kind { TERM_GATE, TERM_VALUE, TERM_ANY_VALUE, TERM_LATEST_VALUE, TERM_EVENT };

static size_t postings_size(size_t step_count) {
    return sizeof(struct postings) + step_count * sizeof(struct inequality);
}

struct postings *postings_new(struct runner *runner, const struct rule *rule) {
    size_t size = postings_size(rule->ir->step_count);
    struct postings *postings = memset(pool_take(&runner->work->pool, size), 0, size);
    postings->step_count = rule->ir->step_count;
    return postings;
}

void postings_free(struct runner *runner, struct postings *postings) {
    struct pool *pool = &runner->work->pool;
    for (size_t i = 0; i < postings->lists.capacity; i++) {
        for (struct posting *posting = postings->lists.slots[i].item, *next; posting; posting = next) {
            next = posting->next;
            pool_give(pool, posting, sizeof *posting);
        }
    }
    for (size_t i = 0; i < postings->step_count; i++) {
        struct inequality *inequality = &postings->inequalities[i];
        array_free(pool, inequality->heap, inequality->capacity, sizeof *inequality->heap);
        buffer_fini(&inequality->latest);
    }
    table_fini(&postings->lists);
    buffer_fini(&postings->scratch);
    pool_give(pool, postings, postings_size(postings->step_count));
}

size_t postings_count(const struct postings *postings) {
    return postings->count;
}

/* ---- Lists. */

static uint64_t term_of(enum term_kind kind, uint64_t which, uint64_t value) {
    return hash_bytes((uint64_t[]){kind, which, value}, 3 * sizeof(uint64_t));
}

static struct posting *find_list(const struct postings *postings, uint64_t term) {
    return table_next(&postings->lists, term, &(size_t){table_first(&postings->lists, term)});
}

static void post(struct runner *runner, struct postings *postings, uint64_t term, uint64_t start) {
    struct posting *first = find_list(postings, term),
                   *posting = pool_take(&runner->work->pool, sizeof *posting);
    *posting = (struct posting){first ? first->next : NULL, start};
    if (first) first->next = posting;
    if (!first) table_add(&postings->lists, term, posting);
    postings->count++;
}

static void take_list(struct runner *runner, struct postings *postings, uint64_t term) {
    struct posting *posting = find_list(postings, term);
    if (posting) table_remove(&postings->lists, term, posting);
    for (struct posting *next; posting; posting = next, postings->count--) {
        next = posting->next;
        candidates_add(runner, posting->start);
        pool_give(&runner->work->pool, posting, sizeof *posting);
    }
}

/* ---- Equalities. */

uint64_t hash_of_value(struct value value) {
    if (number_from(&value)) return (struct value){.real = number_real(value) + 0.0}.big;
    return !truth_from(&value) && value_has_text(value) ? hash_bytes(value.text, value.size) : value.big;
}

enum equals { EQUALS_NOTHING, EQUALS_ITS_LIKE, EQUALS_OTHERS };

/* Makes the term from one side of each of the step's equalities. Null equals nothing. An array or an object
 * equals values that it has no hash in common with, so the step has one term for all of those. */
static enum equals value_term(struct evaluator *evaluator, const struct step_lookup *lookup, uint32_t step,
                              enum side side, uint64_t *term) {
    enum equals equals = EQUALS_ITS_LIKE;
    *term = step;
    for (size_t i = 0; i < lookup->equality_count && equals != EQUALS_NOTHING; i++) {
        struct value value = evaluate(evaluator, lookup->equalities[i].sides[side]);
        if (value.type == VALUE_NULL) equals = EQUALS_NOTHING;
        if (value.type == VALUE_ARRAY || value.type == VALUE_OBJECT) equals = EQUALS_OTHERS;
        *term = term_of(TERM_VALUE, *term, hash_of_value(value));
    }
    if (equals == EQUALS_OTHERS) *term = term_of(TERM_ANY_VALUE, step, 0);
    return equals;
}

/* ---- Inequalities. */

/* Whether the value has a place in the heap's order. A text that spells a number becomes that number. */
static bool suits_heap(const struct inequality *inequality, struct value *value) {
    if (number_from(value)) return !inequality->count || value_is_number(inequality->heap->value);
    return (value->type == VALUE_TIME || value->type == VALUE_DURATION) &&
           (!inequality->count || inequality->heap->value.type == value->type);
}

static bool is_easier(struct value a, struct value b, uint32_t orders) {
    return value_compare(a, b) == (orders & ORDER_GREATER ? ORDER_LESS : ORDER_GREATER);
}

static void heap_push(struct pool *pool, struct inequality *inequality, struct threshold item,
                      uint32_t orders) {
    struct threshold *heap = inequality->heap =
        array_reserve(pool, inequality->heap, &inequality->capacity, inequality->count + 1, sizeof item);
    size_t at = inequality->count++;
    for (; at && is_easier(item.value, heap[(at - 1) / 2].value, orders); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
}

static void heap_pop(struct inequality *inequality, uint32_t orders) {
    struct threshold *heap = inequality->heap, item = heap[--inequality->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < inequality->count; at = child) {
        child += child + 1 < inequality->count && is_easier(heap[child + 1].value, heap[child].value, orders);
        if (!is_easier(heap[child].value, item.value, orders)) break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

/* Leaves the value's wire form in the scratch. */
static bool is_latest(struct postings *postings, uint32_t step, struct value value) {
    postings->scratch.size = 0;
    wire_put_value(&postings->scratch, value);
    return text_equal(buffer_text(&postings->scratch), buffer_text(&postings->inequalities[step].latest));
}

static void post_by_inequality(struct runner *runner, struct postings *postings,
                               struct lookup_test comparison, uint32_t step, uint64_t start) {
    struct value value = evaluate(runner->work->evaluator, comparison.sides[MATCH_SIDE]);
    if (value.type == VALUE_NULL) return;
    if (op_is_equality(comparison.orders)) {
        enum term_kind kind = is_latest(postings, step, value) ? TERM_LATEST_VALUE : TERM_ANY_VALUE;
        post(runner, postings, term_of(kind, step, 0), start);
    } else if (suits_heap(&postings->inequalities[step], &value)) {
        heap_push(&runner->work->pool, &postings->inequalities[step], (struct threshold){value, start},
                  comparison.orders);
        postings->count++;
    } else {
        post(runner, postings, term_of(TERM_ANY_VALUE, step, 0), start);
    }
}

static void take_by_inequality(struct runner *runner, struct postings *postings,
                               struct lookup_test comparison, uint32_t step) {
    struct inequality *inequality = &postings->inequalities[step];
    struct value value = evaluate(runner->work->evaluator, comparison.sides[EVENT_SIDE]);
    if (value.type == VALUE_NULL) return;
    take_list(runner, postings, term_of(TERM_ANY_VALUE, step, 0));
    if (op_is_equality(comparison.orders) && !is_latest(postings, step, value)) {
        take_list(runner, postings, term_of(TERM_LATEST_VALUE, step, 0));
        inequality->latest.size = 0;
        buffer_add_text(&inequality->latest, buffer_text(&postings->scratch));
    }
    bool is_ordered = suits_heap(inequality, &value);
    while (inequality->count &&
           (!is_ordered || value_compare(value, inequality->heap->value) & comparison.orders)) {
        candidates_add(runner, inequality->heap->start);
        heap_pop(inequality, comparison.orders);
        postings->count--;
    }
}

/* ---- Runs. */

static void post_by_lookup(struct runner *runner, struct postings *postings, const struct step *steps,
                           uint32_t step, uint64_t start) {
    const struct step_lookup *lookup = &steps[step].lookup;
    uint64_t term = 0;
    if (lookup->inequality.orders) {
        post_by_inequality(runner, postings, lookup->inequality, step, start);
    } else if (lookup->part_count &&
               value_term(runner->work->evaluator, lookup, step, MATCH_SIDE, &term) != EQUALS_NOTHING) {
        post(runner, postings, term, start);
    }
}

void postings_add_run(struct runner *runner, struct postings *postings, const struct rule *rule,
                      const struct run *run) {
    const struct state *state = run_state(rule, run);
    for (uint64_t gates = state->wants_always; gates; gates &= gates - 1)
        post(runner, postings, term_of(TERM_GATE, gates & -gates, 0), run->start);
    runner->work->evaluator->trail = run->trail;
    runner->work->evaluator->registers = run->registers;
    for (uint64_t ways = run->open; ways; ways &= ways - 1) {
        const struct way *way = &state->ways[__builtin_ctzll(ways)];
        if (way->kind < WAY_SILENCE) post_by_lookup(runner, postings, rule->steps, way->step, run->start);
    }
    for (uint32_t i = 0; i < state->guard_count; i++)
        post_by_lookup(runner, postings, rule->steps, state->guards[i], run->start);
    evaluator_forget(runner->work->evaluator);
}

void postings_add_event(struct runner *runner, struct postings *postings, uint64_t tick, uint64_t start) {
    post(runner, postings, term_of(TERM_EVENT, tick, 0), start);
}

/* False if only a scan can find them. */
static bool take_by_lookup(struct runner *runner, struct postings *postings, const struct step_lookup *lookup,
                           uint32_t step) {
    for (size_t i = 0; i < lookup->common_count; i++) {
        if (!evaluate_condition(runner->work->evaluator, lookup->parts[i])) return true;
    }
    if (lookup->inequality.orders) {
        take_by_inequality(runner, postings, lookup->inequality, step);
        return true;
    }
    uint64_t term = 0;
    enum equals equals = value_term(runner->work->evaluator, lookup, step, EVENT_SIDE, &term);
    if (equals != EQUALS_ITS_LIKE) return equals == EQUALS_NOTHING;
    take_list(runner, postings, term);
    take_list(runner, postings, term_of(TERM_ANY_VALUE, step, 0));
    return true;
}

bool postings_take_runs(struct runner *runner, struct postings *postings, const struct step *steps,
                        uint64_t gates) {
    bool is_complete = true;
    runner->candidate_count = 0;
    for (uint64_t rest = gates; rest; rest &= rest - 1)
        take_list(runner, postings, term_of(TERM_GATE, rest & -rest, 0));
    for (uint32_t step = 0; step < postings->step_count; step++) {
        if (steps[step].lookup.part_count && gates & steps[step].where.gate)
            is_complete &= take_by_lookup(runner, postings, &steps[step].lookup, step);
    }
    evaluator_forget(runner->work->evaluator);
    return is_complete;
}

void postings_take_event(struct runner *runner, struct postings *postings, uint64_t tick) {
    take_list(runner, postings, term_of(TERM_EVENT, tick, 0));
}

/* ---- What postings would give. */

/* Whether the value has neither a hash nor a place in a heap to be found by. */
static bool is_unindexed(struct value value, uint32_t orders) {
    if (op_is_equality(orders))
        return orders == ORDER_EQUAL && (value.type == VALUE_ARRAY || value.type == VALUE_OBJECT);
    return !suits_heap(&(struct inequality){0}, &value);
}

static bool lookup_leads_to(struct evaluator *evaluator, const struct step *step, uint64_t gates) {
    const struct step_lookup *lookup = &step->lookup;
    if (!lookup->part_count || !(gates & step->where.gate)) return false;
    size_t held = 0;
    while (held < lookup->part_count && evaluate_condition(evaluator, lookup->parts[held])) held++;
    if (held < lookup->common_count || held == lookup->part_count) return held == lookup->part_count;
    const struct lookup_test *tests = lookup->inequality.orders ? &lookup->inequality : lookup->equalities;
    bool has_unindexed = false;
    for (size_t i = 0; i < lookup->part_count - lookup->common_count; i++) {
        for (enum side side = EVENT_SIDE; side <= MATCH_SIDE; side++) {
            struct value value = evaluate(evaluator, tests[i].sides[side]);
            if (value.type == VALUE_NULL) return false;
            has_unindexed |= is_unindexed(value, tests[i].orders);
        }
    }
    return has_unindexed;
}

bool postings_lead_to(struct runner *runner, const struct rule *rule, const struct run *run, uint64_t gates) {
    const struct state *state = run_state(rule, run);
    if (!(state->wants & gates) || state->wants_always & gates) return state->wants_always & gates;
    struct evaluator *evaluator = runner->work->evaluator;
    evaluator->trail = run->trail;
    evaluator->registers = run->registers;
    bool leads = false;
    for (uint64_t ways = run->open; ways && !leads; ways &= ways - 1) {
        const struct way *way = &state->ways[__builtin_ctzll(ways)];
        leads = way->kind < WAY_SILENCE && lookup_leads_to(evaluator, &rule->steps[way->step], gates);
    }
    for (uint32_t i = 0; i < state->guard_count && !leads; i++)
        leads = lookup_leads_to(evaluator, &rule->steps[state->guards[i]], gates);
    evaluator_forget(evaluator);
    return leads;
}
