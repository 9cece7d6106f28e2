#include "patterns/runs/list.h"

void list_fini(struct pool *pool, const struct runs *runs) {
    if (runs->items != (const char *)(runs + 1))
        pool_give(pool, runs->items, (size_t)runs->capacity * runs->plan->run_size);
}

static void forget(struct runner *runner, struct runs *runs, const struct run *run) {
    if (run->trail) {
        trail_discard(runner, run->trail);
    } else {
        runs->holes--;
    }
}

static bool can_be_first(const struct run *run) {
    return run->trail && !run->is_placeholder;
}

void list_drop(struct runner *runner, struct runs *runs, size_t count) {
    size_t dropped = 0;
    for (; dropped < runs->count && (dropped < count || !can_be_first(run_at(runs, dropped))); dropped++)
        forget(runner, runs, run_at(runs, dropped));
    runs->first += (uint32_t)dropped;
    runs->count -= (uint32_t)dropped;
}

/* Moves the runs to the front of a block that suits `needed` of them. */
static void relocate(struct pool *pool, struct runs *runs, size_t needed) {
    size_t capacity = needed + needed / 2 + 1;
    INVARIANT(capacity <= UINT32_MAX);
    char *block = pool_take(pool, capacity * runs->plan->run_size);
    memcpy(block, run_at(runs, 0), (size_t)runs->count * runs->plan->run_size);
    list_fini(pool, runs);
    runs->items = block;
    runs->first = 0;
    runs->capacity = (uint32_t)capacity;
}

struct run *list_extend(struct pool *pool, struct runs *runs, size_t count) {
    if (!runs->count) runs->first = 0;
    size_t needed = runs->count + count;
    if (runs->first + needed > runs->capacity || runs->capacity > 8 * needed + 64)
        relocate(pool, runs, needed);
    runs->count += (uint32_t)count;
    return run_at(runs, needed - count);
}

void list_append(struct pool *pool, struct runs *runs, const char *items, size_t count) {
    if (count) memcpy(list_extend(pool, runs, count), items, count * runs->plan->run_size);
}

/* Moves the runs from `at` on back, as far as the next hole, and returns how many. */
static size_t open_place(struct pool *pool, struct runs *runs, size_t at) {
    size_t hole = at;
    while (hole < runs->count && run_at(runs, hole)->trail) hole++;
    if (hole == runs->count) {
        list_extend(pool, runs, 1);
    } else {
        runs->holes--;
    }
    memmove(run_at(runs, at + 1), run_at(runs, at), (hole - at) * runs->plan->run_size);
    return hole - at;
}

static void leave_hole(struct runs *runs, size_t index) {
    run_at(runs, index)->trail = NULL;
    run_at(runs, index)->open = 0;
    runs->holes++;
}

void list_make_hole(struct runner *runner, struct runs *runs, size_t index) {
    trail_discard(runner, run_at(runs, index)->trail);
    leave_hole(runs, index);
}

size_t list_replace(struct runner *runner, struct runs *runs, struct range group) {
    size_t count = runner->made.size / runs->plan->run_size, moved = 0;
    for (; group.to - group.from < count; group.to++)
        moved += open_place(&runner->work->pool, runs, group.to);
    if (count) memcpy(run_at(runs, group.from), runner->made.data, runner->made.size);
    for (size_t i = group.from + count; i < group.to; i++) leave_hole(runs, i);
    list_drop(runner, runs, 0);
    return moved;
}

/* The survivors move back to join the rest, so the cost does not depend on how many follow. */
void list_sweep(struct runner *runner, struct runs *runs, size_t count) {
    size_t removed = 0;
    for (size_t i = count; i--;) {
        struct run *run = run_at(runs, i);
        if (!run->open) {
            forget(runner, runs, run);
            removed++;
        } else if (removed) {
            memcpy(run_at(runs, i + removed), run, runs->plan->run_size);
        }
    }
    runs->first += (uint32_t)removed;
    runs->count -= (uint32_t)removed;
    list_drop(runner, runs, 0);
}

void list_close_holes(struct runner *runner, struct runs *runs) {
    if (runs->holes) list_sweep(runner, runs, runs->count);
}

size_t list_count_before(const struct runs *runs, uint64_t tick) {
    size_t low = 0, high = runs->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (run_at(runs, middle)->start < tick) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct range list_group(const struct runs *runs, uint64_t start) {
    size_t from = list_count_before(runs, start), to = from;
    while (to < runs->count && run_at(runs, to)->start == start) to++;
    return (struct range){from, to};
}
