#include "streams/order/heap.h"

#include <stdlib.h>

#include "base/memory/alloc.h"
#include "base/text/text.h"

enum { ARITY = 4 };

static bool precedes_at_one_time(const struct record *a, const struct record *b) {
    if (a->rank[0] != b->rank[0]) return a->rank[0] < b->rank[0];
    if (a->rank[1] != b->rank[1]) return a->rank[1] < b->rank[1];
    return text_compare((struct text){a->data, a->size}, (struct text){b->data, b->size}) < 0;
}

bool record_precedes(const struct record *a, const struct record *b) {
    return __builtin_expect(a->time == b->time, 0) ? precedes_at_one_time(a, b) : a->time < b->time;
}

void record_heap_fini(struct record_heap *heap) {
    free(heap->items);
    *heap = (struct record_heap){0};
}

static void rise(struct record *items, size_t at, struct record record) {
    for (; at && record_precedes(&record, &items[(at - 1) / ARITY]); at = (at - 1) / ARITY)
        items[at] = items[(at - 1) / ARITY];
    items[at] = record;
}

void record_heap_push(struct record_heap *heap, struct record record) {
    heap->items = alloc_reserve(heap->items, &heap->capacity, heap->count + 1, sizeof record);
    rise(heap->items, heap->count++, record);
}

/* The last record nearly always belongs at the bottom, so the hole goes all the way down before it is filled.
 */
struct record record_heap_pop(struct record_heap *heap) {
    struct record *items = heap->items, earliest = items[0];
    size_t hole = 0, count = --heap->count;
    for (size_t first; (first = hole * ARITY + 1) < count;) {
        size_t least = first, end = first + ARITY < count ? first + ARITY : count;
        for (size_t i = first + 1; i < end; i++)
            least = record_precedes(&items[i], &items[least]) ? i : least;
        items[hole] = items[least];
        hole = least;
    }
    rise(items, hole, items[count]);
    return earliest;
}
