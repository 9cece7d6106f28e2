/* An inverted index from terms to the starts of runs. There is a term for each gate that a run waits for, for
 * each value that a step like `v == $a.v` waits for, and under `skip overlapping` for each event that has
 * been taken. A posting is only a hint: its start may be gone, or have no use for the event. So none is ever
 * deleted by itself. A look-up consumes the term's postings, and the index is rebuilt when most are stale. */
#include "patterns/runs/index.h"

#include <stdlib.h>

#include "base/containers/hash.h"
#include "base/containers/table.h"
#include "base/value/number.h"

struct run_index {
    struct table postings; /* A list for each term. */
    size_t size;
    size_t size_per_run; /* When it was built. */
};

/* A key gets an index when it has been scanned so often at such a size. */
enum { INDEX_RUNS_MIN = 64, INDEX_SCANS_MIN = 32 };

enum term_kind { TERM_GATE, TERM_VALUE, TERM_ANY_VALUE, TERM_EVENT };

struct posting {
    struct posting *next;
    uint64_t start;
};

static uint64_t term_of(enum term_kind kind, uint64_t which, uint64_t value) {
    return hash_bytes((uint64_t[]){kind, which, value}, 3 * sizeof(uint64_t));
}

/* Equal for values that are equal, as 42, 42.0 and "42" are. */
static uint64_t hash_of_value(struct value value) {
    if (number_from(&value)) return (struct value){.real = number_real(value) + 0.0}.big;
    return !truth_from(&value) && value_has_text(value) ? hash_bytes(value.text, value.size) : value.big;
}

enum equals { EQUALS_NOTHING, EQUALS_ITS_LIKE, EQUALS_OTHERS };

/* Makes the term from one side of each of the step's equalities. Null equals nothing. An array or an object
 * equals values that it has no hash in common with, so the step has one term for all of those. */
static enum equals value_term(struct evaluator *evaluator, const struct rule *rule, uint32_t step,
                              enum side side, uint64_t *term) {
    const struct equalities *equalities = &rule->automaton.equalities[step];
    enum equals equals = EQUALS_ITS_LIKE;
    *term = step;
    for (size_t i = 0; i < equalities->count && equals != EQUALS_NOTHING; i++) {
        struct value value = evaluate(evaluator, equalities->items[i].sides[side]);
        if (value.type == VALUE_NULL) equals = EQUALS_NOTHING;
        if (value.type == VALUE_ARRAY || value.type == VALUE_OBJECT) equals = EQUALS_OTHERS;
        *term = term_of(TERM_VALUE, *term, hash_of_value(value));
    }
    if (equals == EQUALS_OTHERS) *term = term_of(TERM_ANY_VALUE, step, 0);
    evaluator_forget(evaluator);
    return equals;
}

static struct posting *find_postings(const struct run_index *index, uint64_t term) {
    return table_next(&index->postings, term, &(size_t){table_first(&index->postings, term)});
}

static void post(struct runner *runner, struct run_index *index, uint64_t term, uint64_t start) {
    struct posting *first = find_postings(index, term),
                   *posting = pool_take(&runner->work->pool, sizeof *posting);
    *posting = (struct posting){first ? first->next : NULL, start};
    if (first) first->next = posting;
    if (!first) table_add(&index->postings, term, posting);
    index->size++;
}

static void post_by_value(struct runner *runner, const struct runs *runs, const struct run *run,
                          uint32_t step) {
    uint64_t term = 0;
    if (runs->plan->rule->automaton.equalities[step].count &&
        value_term(runner->work->evaluator, runs->plan->rule, step, MATCH_SIDE, &term) != EQUALS_NOTHING)
        post(runner, runs->index, term, run->start);
}

static void post_needs(struct runner *runner, const struct runs *runs, const struct run *run) {
    const struct state *state = run_state(runs->plan->rule, run);
    for (uint64_t gates = state->wants_always; gates; gates &= gates - 1)
        post(runner, runs->index, term_of(TERM_GATE, gates & -gates, 0), run->start);
    runner->work->evaluator->trail = run->trail;
    runner->work->evaluator->registers = run->registers;
    for (uint64_t ways = run->open; ways; ways &= ways - 1) {
        const struct way *way = &state->ways[__builtin_ctzll(ways)];
        if (way->kind < WAY_SILENCE) post_by_value(runner, runs, run, way->step);
    }
    for (uint32_t i = 0; i < state->guard_count; i++) post_by_value(runner, runs, run, state->guards[i]);
}

/* The event that starts a match needs no posting, since its tick is the start. */
static void post_event(struct runner *runner, const struct runs *runs, const struct trail *trail,
                       uint64_t start) {
    if (trail->earlier && runs->plan->rule->ir->skip == SKIP_OVERLAPPING)
        post(runner, runs->index, term_of(TERM_EVENT, trail->tick, 0), start);
}

void index_add(struct runner *runner, const struct runs *runs, const struct run *run) {
    post_needs(runner, runs, run);
    if (run->untouched) post_event(runner, runs, run->trail, run->start);
}

static void add_candidate(struct runner *runner, uint64_t start) {
    runner->candidates = alloc_reserve(runner->candidates, &runner->candidate_capacity,
                                       runner->candidate_count + 1, sizeof start);
    runner->candidates[runner->candidate_count++] = start;
}

static void take_postings(struct runner *runner, struct run_index *index, uint64_t term) {
    struct posting *posting = find_postings(index, term);
    if (posting) table_remove(&index->postings, term, posting);
    for (struct posting *next; posting; posting = next, index->size--) {
        next = posting->next;
        add_candidate(runner, posting->start);
        pool_give(&runner->work->pool, posting, sizeof *posting);
    }
}

static int by_number(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

static void keep_each_once(struct runner *runner) {
    if (runner->candidate_count < 2) return;
    qsort(runner->candidates, runner->candidate_count, sizeof *runner->candidates, by_number);
    size_t kept = 1;
    for (size_t i = 1; i < runner->candidate_count; i++) {
        if (runner->candidates[i] != runner->candidates[kept - 1])
            runner->candidates[kept++] = runner->candidates[i];
    }
    runner->candidate_count = kept;
}

bool index_find(struct runner *runner, struct runs *runs, uint64_t gates) {
    const struct rule *rule = runs->plan->rule;
    bool needs_scan = false;
    runner->candidate_count = 0;
    for (uint64_t rest = gates & runs->wants; rest; rest &= rest - 1)
        take_postings(runner, runs->index, term_of(TERM_GATE, rest & -rest, 0));
    for (uint32_t step = 0; step < rule->ir->step_count; step++) {
        uint64_t term = 0;
        if (!rule->automaton.equalities[step].count || !(gates & rule->steps[step].where.gate)) continue;
        enum equals equals = value_term(runner->work->evaluator, rule, step, EVENT_SIDE, &term);
        needs_scan |= equals == EQUALS_OTHERS;
        if (equals != EQUALS_ITS_LIKE) continue;
        take_postings(runner, runs->index, term);
        take_postings(runner, runs->index, term_of(TERM_ANY_VALUE, step, 0));
    }
    if (needs_scan || runner->candidate_count > runs->count / 2) {
        index_drop(runner, runs);
        return false;
    }
    keep_each_once(runner);
    runner->uses[PATH_INDEX]++;
    return true;
}

void index_find_sharers(struct runner *runner, const struct runs *runs, const struct outcomes *matches) {
    runner->candidate_count = 0;
    for (const struct outcome *match = matches->items; match < matches->items + matches->count; match++) {
        for (const struct trail *trail = match->trail; trail && match->chosen; trail = trail->earlier) {
            add_candidate(runner, trail->tick);
            take_postings(runner, runs->index, term_of(TERM_EVENT, trail->tick, 0));
        }
    }
    keep_each_once(runner);
}

void index_drop(struct runner *runner, struct runs *runs) {
    list_close_holes(runner, runs);
    struct table *postings = &runs->index->postings;
    for (size_t i = 0; i < postings->capacity; i++) {
        for (struct posting *posting = postings->slots[i].item, *next; posting; posting = next) {
            next = posting->next;
            pool_give(&runner->work->pool, posting, sizeof *posting);
        }
    }
    table_fini(postings);
    free(runs->index);
    runs->index = NULL;
    runs->scans = 0;
}

/* Trails share their nodes, so each is marked when it has been indexed. */
static void build(struct runner *runner, struct runs *runs) {
    size_t count = runs->count;
    INVARIANT(count);
    runs->index = alloc_zeroed(1, sizeof *runs->index);
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = run_at(runs, i);
        post_needs(runner, runs, run);
        for (struct trail *trail = run->trail; trail && !trail->marked; trail = trail->earlier) {
            trail->marked = true;
            post_event(runner, runs, trail, run->start);
        }
    }
    for (size_t i = 0; i < runs->count; i++) {
        for (struct trail *trail = run_at(runs, i)->trail; trail && trail->marked; trail = trail->earlier)
            trail->marked = false;
    }
    runs->index->size_per_run = runs->index->size / count + 1;
}

void index_review(struct runner *runner, struct runs *runs) {
    const struct run_index *index = runs->index;
    if (!index) {
        if (runs->count >= INDEX_RUNS_MIN && runs->plan->may_index && !runs->is_traced &&
            ++runs->scans >= INDEX_SCANS_MIN)
            build(runner, runs);
    } else if (list_live(runs) < INDEX_RUNS_MIN / 2) {
        index_drop(runner, runs);
    } else if (index->size > 4 * index->size_per_run * list_live(runs)) {
        index_drop(runner, runs);
        build(runner, runs);
    } else if (runs->holes > runs->count / 2) {
        list_close_holes(runner, runs);
    }
}
