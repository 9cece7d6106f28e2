/* Keeps postings (postings.h) that lead to the starts of a list's runs. Under `skip overlapping` they also
 * lead from each event that has been taken. */
#include "patterns/runs/index.h"

#include <stdlib.h>

#include "patterns/runs/postings.h"

struct run_index {
    struct postings *postings;
    size_t size_per_run; /* When it was built. */
};

/* A key gets an index when it has been scanned in vain so often at such a size. */
enum { INDEX_RUNS_MIN = 64, INDEX_SCANS_MIN = 32 };

/* The event that starts a match needs no posting, since its tick is the start. */
static void post_event(struct runner *runner, const struct runs *runs, const struct trail *trail,
                       uint64_t start) {
    if (trail->earlier && runs->plan->rule->ir->skip == SKIP_OVERLAPPING)
        postings_add_event(runner, runs->index->postings, trail->tick, start);
}

void index_add(struct runner *runner, const struct runs *runs, const struct run *run) {
    postings_add_run(runner, runs->index->postings, runs->plan->rule, run);
    if (run->untouched) post_event(runner, runs, run->trail, run->start);
}

bool index_find(struct runner *runner, struct runs *runs, uint64_t gates) {
    if (!postings_take_runs(runner, runs->index->postings, runs->plan->rule->steps, gates & runs->wants) ||
        runner->candidate_count > runs->count / 2) {
        index_drop(runner, runs);
        return false;
    }
    candidates_sort(runner);
    runner->uses[PATH_INDEX]++;
    return true;
}

void index_find_sharers(struct runner *runner, const struct runs *runs, const struct outcomes *matches) {
    runner->candidate_count = 0;
    for (const struct outcome *match = matches->items; match < matches->items + matches->count; match++) {
        for (const struct trail *trail = match->trail; trail && match->chosen; trail = trail->earlier) {
            candidates_add(runner, trail->tick);
            postings_take_event(runner, runs->index->postings, trail->tick);
        }
    }
    candidates_sort(runner);
}

void index_drop(struct runner *runner, struct runs *runs) {
    list_close_holes(runner, runs);
    postings_free(runner, runs->index->postings);
    free(runs->index);
    runs->index = NULL;
    runs->scans = 0;
}

/* Trails share their nodes, so each is marked when it has been indexed. */
static void build(struct runner *runner, struct runs *runs) {
    size_t count = runs->count;
    INVARIANT(count);
    runs->index = alloc_zeroed(1, sizeof *runs->index);
    runs->index->postings = postings_new(runner, runs->plan->rule);
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = run_at(runs, i);
        postings_add_run(runner, runs->index->postings, runs->plan->rule, run);
        for (struct trail *trail = run->trail; trail && !trail->marked; trail = trail->earlier) {
            trail->marked = true;
            post_event(runner, runs, trail, run->start);
        }
    }
    for (size_t i = 0; i < runs->count; i++) {
        for (struct trail *trail = run_at(runs, i)->trail; trail && trail->marked; trail = trail->earlier)
            trail->marked = false;
    }
    runs->index->size_per_run = postings_count(runs->index->postings) / count + 1;
}

void index_note_scan(struct runs *runs, size_t concerned) {
    if (runs->count >= INDEX_RUNS_MIN && concerned <= runs->count / 2 && runs->scans < INDEX_SCANS_MIN)
        runs->scans++;
}

void index_review(struct runner *runner, struct runs *runs) {
    const struct run_index *index = runs->index;
    if (!index) {
        if (runs->count >= INDEX_RUNS_MIN && runs->plan->may_index && !runs->is_traced &&
            runs->scans >= INDEX_SCANS_MIN)
            build(runner, runs);
    } else if (list_live(runs) < INDEX_RUNS_MIN / 2) {
        index_drop(runner, runs);
    } else if (postings_count(index->postings) > 4 * index->size_per_run * list_live(runs)) {
        index_drop(runner, runs);
        build(runner, runs);
    } else if (runs->holes > runs->count / 2) {
        list_close_holes(runner, runs);
    }
}
