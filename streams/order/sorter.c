#include "streams/order/sorter.h"

#include <stdlib.h>

#include "base/memory/alloc.h"
#include "base/memory/pool.h"
#include "streams/order/heap.h"
#include "streams/order/run.h"

/* So many runs of one level are merged into one of the next. */
enum { RUNS_MERGED = 32, SLACK_BYTES = HUGE_PAGE_BYTES };

struct sorter {
    struct pool pool;
    struct record_heap heap;
    size_t bytes, bytes_max;
    size_t recent_bytes; /* The highest that `bytes` has been of late. It fades with each record. */
    struct run **runs;   /* Their levels never rise. */
    size_t run_count, run_capacity;
    struct record yielded[SORTER_GROUP]; /* Their data is the pool's. */
    size_t yielded_count;
    bool failed;
    struct error failure;
};

struct sorter *sorter_new(size_t bytes_max) {
    struct sorter *sorter = alloc_zeroed(1, sizeof *sorter);
    sorter->bytes_max = bytes_max;
    return sorter;
}

static struct record copy_of(struct sorter *sorter, const struct record *record) {
    struct record copy = *record;
    copy.data = memcpy(pool_take(&sorter->pool, record->size + 1), record->data, record->size);
    sorter->bytes += record->size + 2 * sizeof copy;
    return copy;
}

static void forget(struct sorter *sorter, struct record *record) {
    if (!record->data) return;
    pool_give(&sorter->pool, (void *)record->data, record->size + 1);
    sorter->bytes -= record->size + 2 * sizeof *record;
    record->data = NULL;
}

void sorter_free(struct sorter *sorter) {
    if (!sorter) return;
    while (sorter->yielded_count) forget(sorter, &sorter->yielded[--sorter->yielded_count]);
    for (size_t i = 0; i < sorter->heap.count; i++) forget(sorter, &sorter->heap.items[i]);
    for (size_t i = 0; i < sorter->run_count; i++) run_free(sorter->runs[i]);
    free(sorter->runs);
    record_heap_fini(&sorter->heap);
    pool_fini(&sorter->pool);
    free(sorter);
}

/* Among the runs from `first` on, of which there must be one. */
static size_t earliest_run(const struct sorter *sorter, size_t first) {
    size_t earliest = first;
    for (size_t i = first + 1; i < sorter->run_count; i++) {
        if (record_precedes(&sorter->runs[i]->head, &sorter->runs[earliest]->head)) earliest = i;
    }
    return earliest;
}

static bool advance_run(struct sorter *sorter, size_t index) {
    bool ok = run_advance(sorter->runs[index], &sorter->failure);
    if (sorter->runs[index]->head.data) return ok;
    run_free(sorter->runs[index]);
    memmove(sorter->runs + index, sorter->runs + index + 1,
            (--sorter->run_count - index) * sizeof(struct run *));
    return ok;
}

/* Takes over the run, which is complete if `ok`. */
static bool add_run(struct sorter *sorter, struct run *run, bool ok) {
    sorter->runs =
        alloc_reserve(sorter->runs, &sorter->run_capacity, sorter->run_count + 1, sizeof(struct run *));
    sorter->runs[sorter->run_count++] = run;
    return ok && run_rewind(run, &sorter->failure);
}

static bool merge_runs(struct sorter *sorter, size_t first) {
    struct run *merged = run_new(sorter->runs[first]->level + 1, &sorter->failure);
    bool ok = merged != NULL;
    while (ok && sorter->run_count > first) {
        size_t index = earliest_run(sorter, first);
        ok = run_write(merged, &sorter->runs[index]->head, &sorter->failure) && advance_run(sorter, index);
    }
    return merged && add_run(sorter, merged, ok);
}

static bool spill(struct sorter *sorter) {
    struct run *run = run_new(0, &sorter->failure);
    bool ok = run != NULL;
    while (ok && sorter->heap.count) {
        struct record record = record_heap_pop(&sorter->heap);
        ok = run_write(run, &record, &sorter->failure);
        forget(sorter, &record);
    }
    ok = run && add_run(sorter, run, ok);
    while (ok && sorter->run_count >= RUNS_MERGED) {
        size_t first = sorter->run_count - RUNS_MERGED;
        if (sorter->runs[first]->level != sorter->runs[sorter->run_count - 1]->level) break;
        ok = merge_runs(sorter, first);
    }
    return ok;
}

void sorter_add(struct sorter *sorter, const struct record *record) {
    if (sorter->failed) return;
    record_heap_push(&sorter->heap, copy_of(sorter, record));
    sorter->recent_bytes -= sorter->recent_bytes / 65536;
    if (sorter->bytes > sorter->recent_bytes) sorter->recent_bytes = sorter->bytes;
    if (sorter->bytes > sorter->bytes_max) sorter->failed = !spill(sorter);
}

/* A pool keeps the highest mark of each size, and the sizes of records drift as rules change. */
static void compact(struct sorter *sorter) {
    struct pool old = sorter->pool;
    sorter->pool = (struct pool){0};
    sorter->bytes = 0;
    for (size_t i = 0; i < sorter->heap.count; i++) {
        struct record record = sorter->heap.items[i];
        sorter->heap.items[i] = copy_of(sorter, &record);
        pool_give(&old, (void *)record.data, record.size + 1);
    }
    pool_fini(&old);
}

static bool take_earliest(struct sorter *sorter, event_time limit, struct record *record) {
    const struct record *in_memory = sorter->heap.count ? sorter->heap.items : NULL;
    if (sorter->run_count) {
        size_t index = earliest_run(sorter, 0);
        const struct record *on_disk = &sorter->runs[index]->head;
        if (on_disk->time < limit && (!in_memory || record_precedes(on_disk, in_memory))) {
            *record = copy_of(sorter, on_disk);
            sorter->failed = !advance_run(sorter, index);
            return true;
        }
    }
    if (!in_memory || in_memory->time >= limit) return false;
    *record = record_heap_pop(&sorter->heap);
    __builtin_prefetch(record->data);
    return true;
}

static size_t take(struct sorter *sorter, event_time limit, size_t most) {
    while (sorter->yielded_count) forget(sorter, &sorter->yielded[--sorter->yielded_count]);
    if (sorter->pool.slab_bytes > 4 * sorter->bytes + SLACK_BYTES &&
        sorter->pool.slab_bytes > 2 * sorter->recent_bytes + SLACK_BYTES)
        compact(sorter);
    while (sorter->yielded_count < most && !sorter->failed &&
           take_earliest(sorter, limit, &sorter->yielded[sorter->yielded_count]))
        sorter->yielded_count++;
    return sorter->yielded_count;
}

const struct record *sorter_next(struct sorter *sorter, event_time limit) {
    return take(sorter, limit, 1) ? sorter->yielded : NULL;
}

size_t sorter_next_group(struct sorter *sorter, event_time limit, const struct record **records) {
    *records = sorter->yielded;
    return take(sorter, limit, SORTER_GROUP);
}

void sorter_visit(struct sorter *sorter, void (*visit)(void *context, const struct record *record),
                  void *context) {
    for (size_t i = 0; i < sorter->heap.count; i++) visit(context, &sorter->heap.items[i]);
    for (size_t i = 0; i < sorter->run_count && !sorter->failed; i++)
        sorter->failed = !run_visit(sorter->runs[i], visit, context, &sorter->failure);
}

event_time sorter_earliest(const struct sorter *sorter) {
    if (sorter->failed) return TIME_MAX;
    event_time earliest = sorter->heap.count ? sorter->heap.items->time : TIME_MAX;
    return sorter->run_count ? time_min(earliest, sorter->runs[earliest_run(sorter, 0)]->head.time)
                             : earliest;
}

const struct error *sorter_failure(const struct sorter *sorter) {
    return sorter->failed ? &sorter->failure : NULL;
}
