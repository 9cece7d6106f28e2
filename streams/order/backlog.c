#include "streams/order/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "streams/order/heap.h"

enum { SPARE_CHUNKS_MAX = 64, PREFETCHED_BYTES_MAX = 1024 };

struct chunk {
    struct chunk *next; /* Among the spare ones. */
    size_t size, used, holders;
    char bytes[];
};

/* The data follows. */
struct held {
    uint64_t rank[2];
    uint32_t size;
    uint32_t offset; /* In its chunk. */
};

static struct record record_of(struct wheel_entry entry) {
    const struct held *held = entry.item;
    return (struct record){entry.time, {held->rank[0], held->rank[1]}, held + 1, held->size};
}

static void let_go(struct backlog *backlog, struct chunk *chunk) {
    if (!chunk || --chunk->holders) return;
    backlog->bytes -= chunk->size;
    if (chunk->size != backlog->chunk_bytes || backlog->spare_count == SPARE_CHUNKS_MAX) {
        free(chunk);
        return;
    }
    chunk->next = backlog->spare;
    backlog->spare = chunk;
    backlog->spare_count++;
}

static void start_chunk(struct backlog *backlog, size_t needed) {
    let_go(backlog, backlog->filling);
    size_t size = needed > backlog->chunk_bytes ? needed : backlog->chunk_bytes;
    struct chunk *chunk = size == backlog->chunk_bytes ? backlog->spare : NULL;
    if (chunk) {
        backlog->spare = chunk->next;
        backlog->spare_count--;
    } else {
        chunk = alloc_bytes(sizeof *chunk + size);
    }
    *chunk = (struct chunk){.size = size, .holders = 1};
    backlog->filling = chunk;
    backlog->bytes += size;
}

static struct held *hold(struct backlog *backlog, const struct record *record) {
    size_t needed = sizeof(struct held) + align8(record->size);
    if (!backlog->filling || backlog->filling->size - backlog->filling->used < needed)
        start_chunk(backlog, needed);
    struct chunk *chunk = backlog->filling;
    struct held *held = (struct held *)(chunk->bytes + chunk->used);
    *held = (struct held){{record->rank[0], record->rank[1]}, (uint32_t)record->size, (uint32_t)chunk->used};
    memcpy(held + 1, record->data, record->size);
    chunk->used += needed;
    chunk->holders++;
    backlog->bytes += 2 * sizeof(struct wheel_entry);
    return held;
}

void backlog_add(struct backlog *backlog, const struct record *record) {
    wheel_add(&backlog->wheel, (struct wheel_entry){record->time, hold(backlog, record)});
}

struct record backlog_copy(struct backlog *backlog, const struct record *record) {
    return record_of((struct wheel_entry){record->time, hold(backlog, record)});
}

void backlog_release(struct backlog *backlog, const struct record *record) {
    const struct held *held = (const struct held *)record->data - 1;
    backlog->bytes -= 2 * sizeof(struct wheel_entry);
    let_go(backlog, (struct chunk *)((const char *)held - held->offset) - 1);
}

static int by_record(const void *left, const void *right) {
    struct record a = record_of(*(const struct wheel_entry *)left),
                  b = record_of(*(const struct wheel_entry *)right);
    return record_precedes(&a, &b) ? -1 : record_precedes(&b, &a);
}

static bool precedes(const struct wheel_entry *a, const struct wheel_entry *b) {
    return a->time == b->time ? by_record(a, b) < 0 : a->time < b->time;
}

static void sort(struct wheel_entry *entries, size_t count) {
    if (count > WHEEL_FEW) {
        qsort(entries, count, sizeof *entries, by_record);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct wheel_entry entry = entries[i];
        prefetch(entry.item);
        size_t at = i;
        for (; at && precedes(&entry, &entries[at - 1]); at--) entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

bool backlog_peek(struct backlog *backlog, event_time limit, struct record *record) {
    struct wheel_slot *ready = &backlog->ready;
    if (backlog->taken == ready->count) {
        wheel_take(&backlog->wheel, limit, ready);
        sort(ready->entries, ready->count);
        backlog->taken = 0;
    }
    if (!ready->count || ready->entries[backlog->taken].time >= limit) return false;
    *record = record_of(ready->entries[backlog->taken]);
    return true;
}

void backlog_take(struct backlog *backlog) {
    const struct held *held = backlog->ready.entries[backlog->taken++].item;
    size_t bytes = sizeof *held + held->size;
    prefetch_lines(held, bytes < PREFETCHED_BYTES_MAX ? bytes : PREFETCHED_BYTES_MAX);
}

event_time backlog_earliest(const struct backlog *backlog) {
    return backlog->taken < backlog->ready.count ? backlog->ready.entries[backlog->taken].time
                                                 : wheel_earliest(&backlog->wheel);
}

struct visitor {
    void (*visit)(void *context, const struct record *record);
    void *context;
};

static void visit_entry(void *context, struct wheel_entry entry) {
    const struct visitor *visitor = context;
    struct record record = record_of(entry);
    visitor->visit(visitor->context, &record);
}

void backlog_visit(const struct backlog *backlog, void (*visit)(void *context, const struct record *record),
                   void *context) {
    struct visitor visitor = {visit, context};
    for (size_t i = backlog->taken; i < backlog->ready.count; i++)
        visit_entry(&visitor, backlog->ready.entries[i]);
    wheel_visit(&backlog->wheel, visit_entry, &visitor);
}

static void release_visited(void *backlog, const struct record *record) {
    backlog_release(backlog, record);
}

void backlog_fini(struct backlog *backlog) {
    backlog_visit(backlog, release_visited, backlog);
    let_go(backlog, backlog->filling);
    for (struct chunk *chunk; (chunk = backlog->spare); free(chunk)) backlog->spare = chunk->next;
    free(backlog->ready.entries);
    wheel_fini(&backlog->wheel);
}
