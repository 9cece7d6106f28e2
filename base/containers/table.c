#include "base/containers/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/assert/invariant.h"
#include "base/memory/alloc.h"
#include "base/memory/pool.h"

enum { CAPACITY_MIN = 16 };

void table_fini(struct table *table) {
    if (!table->pool) free(table->slots);
    if (table->pool && table->slots)
        pool_give(table->pool, table->slots, table->capacity * sizeof *table->slots);
    *table = (struct table){.pool = table->pool};
}

static void place(struct table *table, struct table_slot slot) {
    size_t at = table_first(table, slot.hash);
    while (table->slots[at].item) at = (at + 1) & (table->capacity - 1);
    table->slots[at] = slot;
}

static void resize(struct table *table, size_t capacity) {
    struct table old = *table;
    size_t bytes = capacity * sizeof *table->slots;
    table->slots = memset(table->pool ? pool_take(table->pool, bytes) : alloc_scattered(bytes), 0, bytes);
    table->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].item) place(table, old.slots[i]);
    }
    table_fini(&old);
}

void table_reserve(struct table *table, size_t count) {
    size_t capacity = CAPACITY_MIN;
    while (count * 2 >= capacity) capacity *= 2;
    if (capacity > table->capacity) resize(table, capacity);
}

void table_add(struct table *table, uint64_t hash, void *item) {
    if (table->count * 2 >= table->capacity)
        resize(table, table->capacity ? table->capacity * 2 : CAPACITY_MIN);
    place(table, (struct table_slot){hash, item});
    table->count++;
}

/* Later slots of the run move back into the hole, so that there are no tombstones. */
void table_remove(struct table *table, uint64_t hash, const void *item) {
    size_t mask = table->capacity - 1, hole = table_first(table, hash);
    for (; table->slots[hole].item != item; hole = (hole + 1) & mask) INVARIANT(table->slots[hole].item);
    for (size_t at = (hole + 1) & mask; table->slots[at].item; at = (at + 1) & mask) {
        size_t home = table_first(table, table->slots[at].hash);
        if (((at - home) & mask) < ((at - hole) & mask)) continue;
        table->slots[hole] = table->slots[at];
        hole = at;
    }
    table->slots[hole].item = NULL;
    table->count--;
    if (table->capacity > 1024 && table->count * 16 < table->capacity) resize(table, table->capacity / 4);
}
