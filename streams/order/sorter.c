#include "streams/order/sorter.h"

#include <stdlib.h>

#include "base/memory/alloc.h"
#include "streams/order/backlog.h"
#include "streams/order/heap.h"
#include "streams/order/spill_file.h"

/* So many runs of one level are merged into one of the next. */
enum { RUNS_MERGED = 32, CHUNK_BYTES = 64 * 1024 };

struct sorter {
    size_t bytes_max;
    struct spill_file **runs; /* Their levels never rise. */
    size_t run_count, run_capacity;
    struct record yielded[SORTER_GROUP]; /* Their data is the backlog's. */
    size_t yielded_count;
    bool failed;
    struct error failure;
    struct backlog backlog;
};

struct sorter *sorter_new(size_t bytes_max) {
    struct sorter *sorter = alloc_zeroed(1, sizeof *sorter);
    sorter->bytes_max = bytes_max;
    sorter->backlog.chunk_bytes = bytes_max / 8 < CHUNK_BYTES ? bytes_max / 8 : CHUNK_BYTES;
    return sorter;
}

static void release_yielded(struct sorter *sorter) {
    while (sorter->yielded_count)
        backlog_release(&sorter->backlog, &sorter->yielded[--sorter->yielded_count]);
}

void sorter_free(struct sorter *sorter) {
    if (!sorter) return;
    release_yielded(sorter);
    for (size_t i = 0; i < sorter->run_count; i++) spill_file_free(sorter->runs[i]);
    free(sorter->runs);
    backlog_fini(&sorter->backlog);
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
    bool ok = spill_file_advance(sorter->runs[index], &sorter->failure);
    if (sorter->runs[index]->head.data) return ok;
    spill_file_free(sorter->runs[index]);
    memmove(sorter->runs + index, sorter->runs + index + 1,
            (--sorter->run_count - index) * sizeof(struct spill_file *));
    return ok;
}

/* Takes over the run, which is complete if `ok`. */
static bool add_run(struct sorter *sorter, struct spill_file *run, bool ok) {
    sorter->runs = alloc_reserve(sorter->runs, &sorter->run_capacity, sorter->run_count + 1,
                                 sizeof(struct spill_file *));
    sorter->runs[sorter->run_count++] = run;
    return ok && spill_file_rewind(run, &sorter->failure);
}

static bool merge_runs(struct sorter *sorter, size_t first) {
    struct spill_file *merged = spill_file_new(sorter->runs[first]->level + 1, &sorter->failure);
    bool ok = merged != NULL;
    while (ok && sorter->run_count > first) {
        size_t index = earliest_run(sorter, first);
        ok = spill_file_write(merged, &sorter->runs[index]->head, &sorter->failure) &&
             advance_run(sorter, index);
    }
    return merged && add_run(sorter, merged, ok);
}

static bool spill(struct sorter *sorter) {
    struct spill_file *run = spill_file_new(0, &sorter->failure);
    bool ok = run != NULL;
    for (struct record record; ok && backlog_peek(&sorter->backlog, TIME_MAX, &record);) {
        ok = spill_file_write(run, &record, &sorter->failure);
        backlog_take(&sorter->backlog);
        backlog_release(&sorter->backlog, &record);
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
    backlog_add(&sorter->backlog, record);
    if (sorter->backlog.bytes > sorter->bytes_max) sorter->failed = !spill(sorter);
}

static bool take_earliest(struct sorter *sorter, event_time limit, struct record *record) {
    bool in_memory = backlog_peek(&sorter->backlog, limit, record);
    if (sorter->run_count) {
        size_t index = earliest_run(sorter, 0);
        const struct record *on_disk = &sorter->runs[index]->head;
        if (on_disk->time < limit && (!in_memory || record_precedes(on_disk, record))) {
            *record = backlog_copy(&sorter->backlog, on_disk);
            sorter->failed = !advance_run(sorter, index);
            return true;
        }
    }
    if (in_memory) backlog_take(&sorter->backlog);
    return in_memory;
}

static size_t take(struct sorter *sorter, event_time limit, size_t most) {
    release_yielded(sorter);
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
    backlog_visit(&sorter->backlog, visit, context);
    for (size_t i = 0; i < sorter->run_count && !sorter->failed; i++)
        sorter->failed = !spill_file_visit(sorter->runs[i], visit, context, &sorter->failure);
}

event_time sorter_earliest(const struct sorter *sorter) {
    if (sorter->failed) return TIME_MAX;
    event_time earliest = backlog_earliest(&sorter->backlog);
    return sorter->run_count ? time_min(earliest, sorter->runs[earliest_run(sorter, 0)]->head.time)
                             : earliest;
}

const struct error *sorter_failure(const struct sorter *sorter) {
    return sorter->failed ? &sorter->failure : NULL;
}
