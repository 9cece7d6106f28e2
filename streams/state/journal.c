#include "streams/state/journal.h"

#include <glib.h>

enum { PIECE_BYTES = 64 << 10 };

/* It is forgotten as a whole. */
struct piece {
    uint64_t count;
    size_t size, capacity;
    char changes[];
};

struct journal {
    GQueue pieces; /* The oldest first. */
    uint64_t count;
};

struct journal *journal_new(void) {
    return g_new0(struct journal, 1);
}

void journal_free(struct journal *journal) {
    journal_clear(journal);
    g_free(journal);
}

void journal_clear(struct journal *journal) {
    g_queue_clear_full(&journal->pieces, g_free);
    journal->count = 0;
}

static struct text next_change(struct wire *wire) {
    struct text before = wire->rest;
    wire_get(wire);
    wire_get_text(wire);
    wire_get_text(wire);
    return (struct text){before.data, before.size - wire->rest.size};
}

static void add_change(struct journal *journal, struct text change) {
    struct piece *last = g_queue_peek_tail(&journal->pieces);
    if (!last || last->capacity - last->size < change.size) {
        size_t capacity = change.size > PIECE_BYTES / 2 ? change.size : PIECE_BYTES;
        g_queue_push_tail(&journal->pieces, last = g_malloc(sizeof *last + capacity));
        *last = (struct piece){.capacity = capacity};
    }
    memcpy(last->changes + last->size, change.data, change.size);
    last->size += change.size;
    last->count++;
    journal->count++;
}

static void keep_last(struct journal *journal, uint64_t count) {
    for (struct piece *first;
         (first = g_queue_peek_head(&journal->pieces)) && journal->count - first->count >= count;) {
        journal->count -= first->count;
        g_free(g_queue_pop_head(&journal->pieces));
    }
}

void journal_add(struct journal *journal, struct text changes, struct rocks *rocks) {
    guint before = journal->pieces.length;
    for (struct wire wire = {changes, false}; wire_has_more(&wire);) add_change(journal, next_change(&wire));
    if (journal->pieces.length > before) keep_last(journal, rocks_count_unflushed(rocks));
}

bool journal_replay(const struct journal *journal, struct rocks *rocks, struct error *err) {
    for (const GList *link = journal->pieces.head; link; link = link->next) {
        const struct piece *piece = link->data;
        if (!rocks_apply(rocks, (struct text){piece->changes, piece->size}, err)) return false;
    }
    return true;
}
