#include "base/containers/timers.h"

#include <stdlib.h>

#include "base/memory/alloc.h"

enum { ARITY = 4 };

void timers_fini(struct timers *timers) {
    free(timers->heap);
    *timers = (struct timers){0};
}

static void put(struct timers *timers, size_t at, struct timer_entry entry) {
    timers->heap[at] = entry;
    entry.timer->place = (uint32_t)at + 1;
}

/* Fills the hole at `at` with the entry, moving it up or down to where it belongs. */
static void settle(struct timers *timers, size_t at, struct timer_entry entry) {
    const struct timer_entry *heap = timers->heap;
    for (; at && heap[(at - 1) / ARITY].due > entry.due; at = (at - 1) / ARITY)
        put(timers, at, heap[(at - 1) / ARITY]);
    for (size_t first; (first = at * ARITY + 1) < timers->count;) {
        size_t least = first;
        for (size_t i = first + 1; i < first + ARITY && i < timers->count; i++) {
            if (heap[i].due < heap[least].due) least = i;
        }
        if (heap[least].due >= entry.due) break;
        put(timers, at, heap[least]);
        at = least;
    }
    put(timers, at, entry);
}

void timers_set(struct timers *timers, struct timer *timer, event_time due) {
    if (due != TIME_MAX) {
        if (!timer->place) {
            timers->heap =
                alloc_reserve(timers->heap, &timers->capacity, timers->count + 1, sizeof *timers->heap);
            timer->place = (uint32_t)++timers->count;
        }
        settle(timers, timer->place - 1, (struct timer_entry){due, timer});
    } else if (timer->place) {
        size_t hole = timer->place - 1;
        timer->place = 0;
        if (hole != --timers->count) settle(timers, hole, timers->heap[timers->count]);
    }
}
