#include "patterns/route/tester.h"

#include <math.h>

#include "base/value/number.h"
#include "patterns/eval/array.h"

/* One residual in so many has its tests sorted. A prime, so that the same few are not always picked. */
enum { SORT_PERIOD = 251, RUNS_REMEMBERED = 1 << 12, SORTED_TESTS_MAX = 32 };

/* In both, the result is that of the current event if `stamp` is the tester's. */

struct test_result {
    uint64_t stamp;
    uint16_t runs, failures;
    bool holds;
    bool gave_up; /* It fails only since a regex was given up. */
};

struct scan {
    uint64_t stamp;
    struct finds finds;
};

void tester_init(struct tester *tester, struct arena *arena, const struct forest *forest,
                 struct evaluator *evaluator) {
    *tester =
        (struct tester){.forest = forest,
                        .evaluator = evaluator,
                        .results = arena_alloc(arena, forest->test_count * sizeof *tester->results),
                        .scans = arena_alloc(arena, forest->needle_sets.slot_count * sizeof *tester->scans)};
    if (forest->residual_test_count)
        tester->residual_tests =
            arena_copy(arena, forest->residual_tests, forest->residual_test_count * sizeof(uint32_t));
    for (uint32_t slot = 0; slot < forest->needle_sets.slot_count; slot++) {
        if (forest->needle_sets.by_slot[slot])
            tester->scans[slot].finds = finds_new(forest->needle_sets.by_slot[slot], arena);
    }
}

/* The texts of the elements, parted by a byte that no needle has. */
__attribute__((noinline)) static struct text join_elements(struct evaluator *evaluator, struct value value) {
    struct buffer *out = &evaluator->text;
    struct value element;
    out->size = 0;
    for (struct elements elements = elements_of(value); elements_next(evaluator, &elements, &element);) {
        struct text text;
        if (evaluator_subject_text(evaluator, element, &text)) buffer_add_text(out, text);
        buffer_add_char(out, '\xFF');
    }
    return buffer_text(out);
}

const struct finds *tester_scan(struct tester *tester, uint32_t slot) {
    struct scan *scan = &tester->scans[slot];
    if (scan->stamp == tester->stamp) return &scan->finds;
    scan->stamp = tester->stamp;
    struct value value = tester->evaluator->decoded->slots[slot];
    struct text text = value.type == VALUE_STRING ? value_text(value)
                       : value.type == VALUE_NULL ? text_of("")
                                                  : join_elements(tester->evaluator, value);
    needles_find(tester->forest->needle_sets.by_slot[slot], text, &scan->finds);
    return &scan->finds;
}

void tester_note_mismatch(struct tester *tester, const struct gate *gate) {
    struct evaluator *evaluator = tester->evaluator;
    if (*evaluator->mismatch || !gate) return;
    uint64_t given_up = evaluator->regexes_given_up;
    if ((!gate->filter || evaluate_condition(evaluator, gate->filter)) && gate->condition)
        evaluate_condition(evaluator, gate->condition);
    evaluator->regexes_given_up = given_up;
}

static bool holds_for(struct tester *tester, const struct term *term, struct value value,
                      const struct gate *gate) {
    switch (term->kind) {
    case TERM_TEXT: return value.type == VALUE_STRING && text_equal(value_text(value), term->text);
    case TERM_NUMBER: return number_from(&value) && number_rank(value) == term->number;
    default:
        if (number_from(&value))
            return number_rank(value) >= term->interval.low && number_rank(value) < term->interval.high;
        if (value.type != VALUE_NULL) tester_note_mismatch(tester, gate);
        return false;
    }
}

__attribute__((noinline)) static bool holds_for_element(struct tester *tester, const struct term *term,
                                                        struct value array, const struct gate *gate) {
    struct value element;
    for (struct elements elements = elements_of(array);
         elements_next(tester->evaluator, &elements, &element);) {
        if (holds_for(tester, term, element, NULL)) return true;
    }
    if (term->kind == TERM_INTERVAL) tester_note_mismatch(tester, gate);
    return false;
}

static bool term_holds(struct tester *tester, const struct term *term, const struct gate *gate) {
    if (term->kind == TERM_NEEDLE) return tester_scan(tester, term->slot)->has[term->needle];
    struct value value = tester->evaluator->decoded->slots[term->slot];
    return value.type == VALUE_ARRAY ? holds_for_element(tester, term, value, gate)
                                     : holds_for(tester, term, value, gate);
}

static inline bool any_holds(struct tester *tester, const struct terms *terms, const struct gate *gate) {
    for (uint32_t i = 0; i < terms->count; i++) {
        if (term_holds(tester, &terms->items[i], gate)) return true;
    }
    return false;
}

/* Terms are worth checking if one is all there is to check, or if they may spare as much as a scan. */
static bool compute(struct tester *tester, const struct test *test, const struct gate *gate) {
    bool is_costly = test->cost >= COST_SCAN;
    if (test->is_exact && (is_costly || test->terms->count == 1)) return any_holds(tester, test->terms, gate);
    for (const struct terms *terms = test->terms; terms && is_costly; terms = terms->next) {
        if (!any_holds(tester, terms, gate)) return false;
    }
    return evaluate_condition(tester->evaluator, test->expr);
}

static bool holds(struct tester *tester, uint32_t number, const struct gate *gate) {
    struct test_result *result = &tester->results[number];
    if (result->stamp == tester->stamp) return result->holds;
    result->stamp = tester->stamp;
    uint64_t given_up = tester->evaluator->regexes_given_up;
    result->holds = compute(tester, tester->forest->tests[number], gate);
    result->gave_up = !result->holds && tester->evaluator->regexes_given_up != given_up;
    tester->evaluator->regexes_given_up = given_up;
    result->failures += !result->holds;
    if (++result->runs == RUNS_REMEMBERED) {
        result->runs /= 2;
        result->failures /= 2;
    }
    return result->holds;
}

/* What the test costs for each event that it turns away. One that may warn stays behind those that may be
 * there to guard it. */
static float price_of(const struct tester *tester, uint32_t number) {
    const struct test *test = tester->forest->tests[number];
    const struct test_result *result = &tester->results[number];
    return test->may_warn ? INFINITY
                          : (float)test->cost * (float)(result->runs + 2) / (float)(result->failures + 1);
}

/* By insertion, which is stable, and quick on a list that is sorted already. */
static void sort_tests(const struct tester *tester, uint32_t *numbers, uint32_t count) {
    for (uint32_t i = 1; i < count && i < SORTED_TESTS_MAX; i++) {
        uint32_t number = numbers[i], at = i;
        for (; at && price_of(tester, numbers[at - 1]) > price_of(tester, number); at--)
            numbers[at] = numbers[at - 1];
        numbers[at] = number;
    }
}

/* A regex that is given up counts only if no other test fails, so the order of the tests has no say in it. */
static inline bool all_hold(struct tester *tester, const uint32_t *numbers, uint32_t count,
                            const struct gate *gate) {
    bool is_undecided = false;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = numbers ? numbers[i] : gate->tests[i]->number;
        if (holds(tester, number, gate)) continue;
        if (!tester->results[number].gave_up) return false;
        is_undecided = true;
    }
    tester->evaluator->regexes_given_up += is_undecided;
    return !is_undecided;
}

bool tester_passes_gate(struct tester *tester, const struct gate *gate) {
    return all_hold(tester, NULL, gate->test_count, gate);
}

bool tester_passes(struct tester *tester, const struct residual *residual) {
    uint32_t *numbers = tester->residual_tests + residual->first;
    if (residual->count > 1 && tester->residuals_run++ % SORT_PERIOD == 0)
        sort_tests(tester, numbers, residual->count);
    return all_hold(tester, numbers, residual->count, residual->gate);
}
