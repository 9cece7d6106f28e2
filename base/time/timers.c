#include "base/time/timers.h"

#include <stdlib.h>

#include "base/memory/alloc.h"

enum { ARITY = 4, LANE_CAPACITY_MIN = 64 };

void timers_fini(struct timers *timers) {
    free(timers->heap);
    for (size_t i = 0; i < timers->lane_count; i++) free(timers->lanes[i].entries);
    *timers = (struct timers){0};
}

/* ---- The heap. */

static void put(struct timers *timers, size_t at, struct timer_entry entry) {
    timers->heap[at] = entry;
    entry.timer->place = (uint32_t)at;
}

/* Fills the hole at `at` with the entry, moving it up or down to where it belongs. */
static void settle(struct timers *timers, size_t at, struct timer_entry entry) {
    const struct timer_entry *heap = timers->heap;
    for (; at && heap[(at - 1) / ARITY].due > entry.due; at = (at - 1) / ARITY)
        put(timers, at, heap[(at - 1) / ARITY]);
    for (size_t first; (first = at * ARITY + 1) < timers->count;) {
        size_t least = first;
        for (size_t i = first + 1; i < first + ARITY && i < timers->count; i++)
            least = heap[i].due < heap[least].due ? i : least;
        if (heap[least].due >= entry.due) break;
        put(timers, at, heap[least]);
        at = least;
    }
    put(timers, at, entry);
}

/* ---- The lanes. */

static struct timer_entry *lane_at(const struct timer_lane *lane, uint32_t place) {
    return &lane->entries[place & lane->mask];
}

/* The timers keep their places, so none is touched. */
static void resize(struct timer_lane *lane, size_t capacity) {
    struct timer_lane old = *lane;
    lane->entries = alloc_scattered(capacity * sizeof *lane->entries);
    lane->mask = (uint32_t)(capacity - 1);
    for (uint32_t place = old.first; place != old.end; place++) *lane_at(lane, place) = *lane_at(&old, place);
    free(old.entries);
}

static void close_gaps(struct timer_lane *lane) {
    uint32_t end = lane->first;
    for (uint32_t place = lane->first; place != lane->end; place++) {
        struct timer_entry entry = *lane_at(lane, place);
        if (entry.timer) *lane_at(lane, entry.timer->place = end++) = entry;
    }
    lane->end = end;
    lane->cancelled = 0;
}

static void leave_lane(struct timer_lane *lane, uint32_t place) {
    lane_at(lane, place)->timer = NULL;
    lane->cancelled++;
    for (; lane->first != lane->end && !lane_at(lane, lane->first)->timer; lane->first++) lane->cancelled--;
    if (lane->mask >= LANE_CAPACITY_MIN * 4 && lane->end - lane->first - lane->cancelled < lane->mask / 16) {
        close_gaps(lane);
        resize(lane, ((size_t)lane->mask + 1) / 4);
    }
}

static void make_room(struct timer_lane *lane) {
    if (!lane->entries) resize(lane, LANE_CAPACITY_MIN);
    if (lane->end - lane->first <= lane->mask) return;
    if (lane->cancelled > lane->mask / 2) {
        close_gaps(lane);
    } else {
        resize(lane, ((size_t)lane->mask + 1) * 2);
    }
}

/* NULL if the lanes are all taken. */
static struct timer_lane *lane_for(struct timers *timers, event_time duration) {
    struct timer_lane *vacant = NULL;
    for (struct timer_lane *lane = timers->lanes; lane < timers->lanes + timers->lane_count; lane++) {
        if (lane->duration == duration) return lane;
        if (lane->first == lane->end) vacant = lane;
    }
    if (!vacant && timers->lane_count < TIMER_LANES) vacant = &timers->lanes[timers->lane_count++];
    if (vacant) vacant->duration = duration;
    return vacant;
}

/* ---- Both. */

static void cancel(struct timers *timers, struct timer *timer) {
    if (timer->home >= TIMER_IN_FIRST_LANE)
        leave_lane(&timers->lanes[timer->home - TIMER_IN_FIRST_LANE], timer->place);
    if (timer->home == TIMER_IN_HEAP && timer->place != --timers->count)
        settle(timers, timer->place, timers->heap[timers->count]);
    timer->home = TIMER_UNSET;
}

void timers_set(struct timers *timers, struct timer *timer, event_time due) {
    if (due == TIME_MAX || timer->home != TIMER_IN_HEAP) cancel(timers, timer);
    if (due == TIME_MAX) return;
    if (!timer_is_set(timer)) {
        timers->heap =
            alloc_reserve(timers->heap, &timers->capacity, timers->count + 1, sizeof *timers->heap);
        *timer = (struct timer){TIMER_IN_HEAP, (uint32_t)timers->count++};
    }
    settle(timers, timer->place, (struct timer_entry){due, timer});
}

void timers_set_after(struct timers *timers, struct timer *timer, event_time now, event_time duration) {
    event_time due = time_add(now, duration);
    if (timer_is_set(timer)) cancel(timers, timer);
    struct timer_lane *lane = due == TIME_MAX ? NULL : lane_for(timers, duration);
    if (!lane || (lane->first != lane->end && lane_at(lane, lane->end - 1)->due > due)) {
        timers_set(timers, timer, due);
        return;
    }
    make_room(lane);
    *timer = (struct timer){TIMER_IN_FIRST_LANE + (uint32_t)(lane - timers->lanes), lane->end};
    *lane_at(lane, lane->end++) = (struct timer_entry){due, timer};
}

event_time timers_due(const struct timers *timers, const struct timer *timer) {
    if (timer->home < TIMER_IN_FIRST_LANE)
        return timer_is_set(timer) ? timers->heap[timer->place].due : TIME_MAX;
    return lane_at(&timers->lanes[timer->home - TIMER_IN_FIRST_LANE], timer->place)->due;
}
