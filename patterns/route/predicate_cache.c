#include "patterns/route/predicate_cache.h"

#include <math.h>

#include "base/value/number.h"
#include "patterns/eval/array.h"

/* One residual in so many has its predicates sorted. A prime, so that the same few are not always picked. */
enum { SORT_PERIOD = 251, RUNS_REMEMBERED = 1 << 12, SORTED_MAX = 32 };

/* In both, the result is that of the current event if `stamp` is the cache's. */

struct result {
    uint64_t stamp;
    uint16_t runs, failures;
    bool holds;
    bool gave_up; /* It fails only since a regex was given up. */
};

struct scan {
    uint64_t stamp;
    struct hits hits;
};

void cache_init(struct predicate_cache *cache, struct arena *arena, const struct forest *forest,
                struct evaluator *evaluator) {
    *cache = (struct predicate_cache){
        .forest = forest,
        .evaluator = evaluator,
        .results = arena_alloc(arena, forest->predicate_count * sizeof *cache->results),
        .scans = arena_alloc(arena, forest->searches.slot_count * sizeof *cache->scans)};
    if (forest->residual_order_size)
        cache->residual_order =
            arena_copy(arena, forest->residual_order, forest->residual_order_size * sizeof(uint32_t));
    for (uint32_t slot = 0; slot < forest->searches.slot_count; slot++) {
        if (forest->searches.by_slot[slot])
            cache->scans[slot].hits = hits_new(forest->searches.by_slot[slot], arena);
    }
}

/* The texts of the elements, parted by a byte that no substring has. */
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

const struct hits *cache_scan(struct predicate_cache *cache, uint32_t slot) {
    struct scan *scan = &cache->scans[slot];
    if (scan->stamp == cache->stamp) return &scan->hits;
    scan->stamp = cache->stamp;
    struct value value = cache->evaluator->decoded->slots[slot];
    struct text text = value.type == VALUE_STRING ? value_text(value)
                       : value.type == VALUE_NULL ? text_of("")
                                                  : join_elements(cache->evaluator, value);
    substrings_find(cache->forest->searches.by_slot[slot], text, &scan->hits);
    return &scan->hits;
}

void cache_note_mismatch(struct predicate_cache *cache, const struct gate *gate) {
    struct evaluator *evaluator = cache->evaluator;
    if (*evaluator->mismatch || !gate) return;
    uint64_t given_up = evaluator->regexes_given_up;
    if ((!gate->filter || evaluate_condition(evaluator, gate->filter)) && gate->condition)
        evaluate_condition(evaluator, gate->condition);
    evaluator->regexes_given_up = given_up;
}

static bool holds_for(struct predicate_cache *cache, const struct term *term, struct value value,
                      const struct gate *gate) {
    switch (term->kind) {
    case TERM_TEXT: return value.type == VALUE_STRING && text_equal(value_text(value), term->text);
    case TERM_NUMBER: return number_from(&value) && number_rank(value) == term->number;
    default:
        if (number_from(&value))
            return number_rank(value) >= term->interval.low && number_rank(value) < term->interval.high;
        if (value.type != VALUE_NULL) cache_note_mismatch(cache, gate);
        return false;
    }
}

__attribute__((noinline)) static bool holds_for_element(struct predicate_cache *cache,
                                                        const struct term *term, struct value array,
                                                        const struct gate *gate) {
    struct value element;
    for (struct elements elements = elements_of(array);
         elements_next(cache->evaluator, &elements, &element);) {
        if (holds_for(cache, term, element, NULL)) return true;
    }
    if (term->kind == TERM_INTERVAL) cache_note_mismatch(cache, gate);
    return false;
}

static bool term_holds(struct predicate_cache *cache, const struct term *term, const struct gate *gate) {
    if (term->kind == TERM_SUBSTRING) return cache_scan(cache, term->slot)->has[term->substring];
    struct value value = cache->evaluator->decoded->slots[term->slot];
    return value.type == VALUE_ARRAY ? holds_for_element(cache, term, value, gate)
                                     : holds_for(cache, term, value, gate);
}

static inline bool any_holds(struct predicate_cache *cache, const struct terms *terms,
                             const struct gate *gate) {
    for (uint32_t i = 0; i < terms->count; i++) {
        if (term_holds(cache, &terms->items[i], gate)) return true;
    }
    return false;
}

/* Terms are worth checking if one is all there is to check, or if they may spare as much as a scan. */
static bool compute(struct predicate_cache *cache, const struct predicate *predicate,
                    const struct gate *gate) {
    bool is_costly = predicate->cost >= COST_SCAN;
    if (predicate->is_exact && (is_costly || predicate->terms->count == 1))
        return any_holds(cache, predicate->terms, gate);
    for (const struct terms *terms = predicate->terms; terms && is_costly; terms = terms->next) {
        if (!any_holds(cache, terms, gate)) return false;
    }
    return evaluate_condition(cache->evaluator, predicate->expr);
}

static bool holds(struct predicate_cache *cache, uint32_t number, const struct gate *gate) {
    struct result *result = &cache->results[number];
    if (result->stamp == cache->stamp) return result->holds;
    result->stamp = cache->stamp;
    uint64_t given_up = cache->evaluator->regexes_given_up;
    result->holds = compute(cache, cache->forest->predicates[number], gate);
    result->gave_up = !result->holds && cache->evaluator->regexes_given_up != given_up;
    cache->evaluator->regexes_given_up = given_up;
    result->failures += !result->holds;
    if (++result->runs == RUNS_REMEMBERED) {
        result->runs /= 2;
        result->failures /= 2;
    }
    return result->holds;
}

/* What the predicate costs for each event that it turns away. One that may warn stays behind those that may
 * be there to guard it. */
static float cost_per_failure(const struct predicate_cache *cache, uint32_t number) {
    const struct predicate *predicate = cache->forest->predicates[number];
    const struct result *result = &cache->results[number];
    return predicate->may_warn
               ? INFINITY
               : (float)predicate->cost * (float)(result->runs + 2) / (float)(result->failures + 1);
}

/* By insertion, which is stable, and quick on a list that is sorted already. */
static void sort_predicates(const struct predicate_cache *cache, uint32_t *numbers, uint32_t count) {
    for (uint32_t i = 1; i < count && i < SORTED_MAX; i++) {
        uint32_t number = numbers[i], at = i;
        for (; at && cost_per_failure(cache, numbers[at - 1]) > cost_per_failure(cache, number); at--)
            numbers[at] = numbers[at - 1];
        numbers[at] = number;
    }
}

/* A regex that is given up counts only if no other predicate fails, so their order has no say in it. */
static inline bool all_hold(struct predicate_cache *cache, const uint32_t *numbers, uint32_t count,
                            const struct gate *gate) {
    bool is_undecided = false;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = numbers ? numbers[i] : gate->predicates[i]->number;
        if (holds(cache, number, gate)) continue;
        if (!cache->results[number].gave_up) return false;
        is_undecided = true;
    }
    cache->evaluator->regexes_given_up += is_undecided;
    return !is_undecided;
}

bool cache_passes_gate(struct predicate_cache *cache, const struct gate *gate) {
    return all_hold(cache, NULL, gate->predicate_count, gate);
}

bool cache_passes(struct predicate_cache *cache, const struct residual *residual) {
    uint32_t *numbers = cache->residual_order + residual->first;
    if (residual->count > 1 && cache->residuals_run++ % SORT_PERIOD == 0)
        sort_predicates(cache, numbers, residual->count);
    return all_hold(cache, numbers, residual->count, residual->gate);
}
