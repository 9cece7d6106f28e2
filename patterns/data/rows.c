#include "patterns/data/rows.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/containers/hash.h"
#include "base/containers/table.h"
#include "base/value/wire.h"
#include "patterns/data/network.h"

/* It is followed by its key, and then its cells. */
struct row {
    uint32_t key_size, cells_size;
};

/* When something was done, and how many things had been done before it. */
struct stamp {
    event_time time;
    uint64_t order;
};

struct version {
    struct stamp stamp;
    struct version *older;
    struct row row;
};

struct edition {
    struct stamp stamp;
    struct edition *older;
    struct row_blocks *blocks;
    struct table by_key;   /* Of struct row. */
    struct table by_usual; /* A row of each key that is an unusual spelling of a number, by the usual one. */
    size_t count, bytes;
    bool has_replaced; /* Some row in the blocks has a later one of its key. */
};

struct rows {
    pthread_rwlock_t lock;
    struct edition *editions;
    struct table changes;  /* Of the struct row in each key's newest version. */
    struct table by_usual; /* As an edition's, for those. */
    uint64_t order;
    size_t bytes;
    size_t garbage; /* How much may have become invisible. */
    bool has_ranges;
    bool has_length[UINT8_MAX + 1]; /* Some range has had a prefix of so many bits. */
};

void cells_pack(struct buffer *cells, struct text name, struct value value) {
    wire_put_text(cells, name);
    wire_put_value(cells, value);
}

bool cells_are_sound(struct text cells) {
    struct wire wire = {cells, false};
    while (wire_has_more(&wire)) {
        wire_get_text(&wire);
        wire_get_value(&wire);
    }
    return !wire.failed;
}

static struct text key_of(const struct row *row) {
    return (struct text){(const char *)(row + 1), row->key_size};
}

static struct text cells_of(const struct row *row) {
    return (struct text){key_of(row).data + row->key_size, row->cells_size};
}

/* Accepts NULL. */
static size_t bytes_of(const struct row *row) {
    return row && row->cells_size ? (size_t)row->key_size + row->cells_size : 0;
}

struct value cells_read(struct text cells, const char *name, struct arena *arena) {
    if (cells.size && !name) return value_of(VALUE_BOOL, true);
    for (struct wire wire = {cells, false}; wire_has_more(&wire);) {
        bool found = text_is(wire_get_text(&wire), name);
        struct value value = wire_get_value(&wire);
        if (found && value_has_text(value)) value.text = arena_copy(arena, value.text, value.size);
        if (found) return value;
    }
    return value_null();
}

bool range_make_key(struct buffer *key) {
    struct network network;
    if (!network_parse(buffer_text(key), &network)) return false;
    struct network range = network_widen(network, network.prefix_bits);
    key->size = 0;
    buffer_add(key, &range, sizeof range);
    return true;
}

static struct row *fill_row(struct row *row, struct text key, struct text cells) {
    *row = (struct row){(uint32_t)key.size, (uint32_t)cells.size};
    if (key.size) memcpy(row + 1, key.data, key.size);
    if (cells.size) memcpy((char *)(row + 1) + key.size, cells.data, cells.size);
    return row;
}

static struct row *find_row(const struct table *table, struct text key, uint64_t hash) {
    struct row *row = NULL;
    for (size_t at = table_first(table, hash); (row = table_next(table, hash, &at));) {
        if (text_equal(key_of(row), key)) break;
    }
    return row;
}

/* Returns the row that it replaces, or NULL. */
static struct row *put_row(struct table *table, struct row *row) {
    uint64_t hash = hash_bytes(row + 1, row->key_size);
    struct row *replaced = find_row(table, key_of(row), hash);
    if (replaced) table_remove(table, hash, replaced);
    table_add(table, hash, row);
    return replaced;
}

static bool is_in_any_spelling(struct text key) {
    return key.size && key.data[key.size - 1] == ROW_KEY_IN_ANY_SPELLING;
}

struct text row_key_usual(struct text key, char room[VALUE_TEXT_BYTES]) {
    struct text usual;
    if (is_in_any_spelling(key)) return (struct text){key.data, key.size - 1};
    return value_respell(key, room, &usual) ? usual : key;
}

static void note_spelling(struct table *by_usual, struct row *row) {
    char room[VALUE_TEXT_BYTES];
    struct text usual;
    if (value_respell(key_of(row), room, &usual))
        table_add(by_usual, hash_bytes(usual.data, usual.size), row);
}

static struct version *version_of(struct row *row) {
    return row ? (struct version *)((char *)row - offsetof(struct version, row)) : NULL;
}

struct edition *edition_new(struct row_paging paging) {
    struct edition *edition = alloc_bytes(sizeof *edition);
    *edition = (struct edition){.blocks = row_blocks_new(paging)};
    return edition;
}

void edition_free(struct edition *edition) {
    while (edition) {
        struct edition *older = edition->older;
        table_fini(&edition->by_key);
        table_fini(&edition->by_usual);
        row_blocks_free(edition->blocks);
        free(edition);
        edition = older;
    }
}

bool edition_add(struct edition *edition, struct text key, struct text cells) {
    struct row *row =
        fill_row(row_blocks_add(edition->blocks, sizeof *row + key.size + cells.size), key, cells);
    const struct row *replaced = put_row(&edition->by_key, row);
    edition->count = edition->count + (bytes_of(row) > 0) - (bytes_of(replaced) > 0);
    edition->bytes = edition->bytes + bytes_of(row) - bytes_of(replaced);
    edition->has_replaced |= replaced != NULL;
    if (replaced) return false;
    note_spelling(&edition->by_usual, row);
    return true;
}

size_t edition_size(const struct edition *edition) {
    return edition->count;
}

size_t edition_bytes(const struct edition *edition) {
    return edition->bytes;
}

/* It reads no other row. */
static bool is_replaced(const struct edition *edition, const struct row *row) {
    uint64_t hash = hash_bytes(row + 1, row->key_size);
    const struct row *found = NULL;
    for (size_t at = table_first(&edition->by_key, hash);
         (found = table_next(&edition->by_key, hash, &at));) {
        if (found == row) return false;
    }
    return true;
}

/* In the order of their addition, so that those on disk are read in sequence. */
void edition_visit(const struct edition *edition, row_visitor *visit, void *context) {
    for (size_t i = 0; i < row_blocks_count(edition->blocks); i++) {
        struct text block = row_blocks_at(edition->blocks, i);
        for (size_t at = 0; at < block.size;) {
            const struct row *row = (const void *)(block.data + at);
            if (row->cells_size && !(edition->has_replaced && is_replaced(edition, row)))
                visit(context, key_of(row), cells_of(row));
            at += align8(sizeof *row + row->key_size + row->cells_size);
        }
    }
}

struct rows *rows_new(bool has_ranges) {
    struct rows *rows = alloc_bytes(sizeof *rows);
    *rows = (struct rows){.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                          .editions = edition_new((struct row_paging){0}),
                          .has_ranges = has_ranges};
    rows->editions->stamp.time = TIME_MIN;
    return rows;
}

static void free_versions(struct version *version) {
    while (version) {
        struct version *older = version->older;
        free(version);
        version = older;
    }
}

void rows_free(struct rows *rows) {
    if (!rows) return;
    for (size_t i = 0; i < rows->changes.capacity; i++)
        free_versions(version_of(rows->changes.slots[i].item));
    table_fini(&rows->changes);
    table_fini(&rows->by_usual);
    edition_free(rows->editions);
    free(rows);
}

static void note_length(void *rows, struct text key, struct text cells) {
    (void)cells;
    if (key.size == sizeof(struct network))
        ((struct rows *)rows)->has_length[((const struct network *)key.data)->prefix_bits] = true;
}

uint64_t rows_change_count(struct rows *rows) {
    pthread_rwlock_rdlock(&rows->lock);
    uint64_t count = rows->order;
    pthread_rwlock_unlock(&rows->lock);
    return count;
}

size_t rows_bytes(struct rows *rows) {
    pthread_rwlock_rdlock(&rows->lock);
    size_t bytes = rows->bytes;
    pthread_rwlock_unlock(&rows->lock);
    return bytes;
}

static struct edition *edition_at(const struct rows *rows, event_time time) {
    struct edition *edition = rows->editions;
    while (edition->older && edition->stamp.time >= time) edition = edition->older;
    return edition;
}

static struct version *version_at(struct version *version, event_time time) {
    while (version && version->stamp.time >= time) version = version->older;
    return version;
}

/* NULL unless a single change hides what the edition has for the key. */
static const struct row *changed_row(struct row *newest, const struct edition *edition, event_time time) {
    const struct version *version = version_at(version_of(newest), time);
    return version && version->stamp.order > edition->stamp.order ? &version->row : NULL;
}

static const struct row *row_at(const struct rows *rows, struct text key, event_time time) {
    uint64_t hash = hash_bytes(key.data, key.size);
    const struct edition *edition = edition_at(rows, time);
    const struct row *row = changed_row(find_row(&rows->changes, key, hash), edition, time);
    if (!row) row = find_row(&edition->by_key, key, hash);
    return row && row->cells_size ? row : NULL;
}

void rows_change(struct rows *rows, struct row_change *change, event_time time, bool is_elsewhere) {
    pthread_rwlock_wrlock(&rows->lock);
    if (!change->made && change->edition) {
        change->edition->stamp = (struct stamp){time, ++rows->order};
        change->edition->older = rows->editions;
        rows->editions = change->edition;
        rows->bytes = change->edition->bytes;
        rows->garbage += rows->changes.count + 1;
        if (rows->has_ranges) edition_visit(change->edition, note_length, rows);
    } else if (!change->made && is_elsewhere) {
        rows->order++;
    } else if (!change->made) {
        note_length(rows, change->key, change->cells);
        rows->bytes -= bytes_of(row_at(rows, change->key, TIME_MAX));
        struct version *version = alloc_bytes(sizeof *version + change->key.size + change->cells.size);
        version->stamp = (struct stamp){time, ++rows->order};
        version->older =
            version_of(put_row(&rows->changes, fill_row(&version->row, change->key, change->cells)));
        if (!version->older) note_spelling(&rows->by_usual, &version->row);
        rows->bytes += bytes_of(&version->row);
        rows->garbage++;
    }
    change->made = true;
    pthread_rwlock_unlock(&rows->lock);
}

struct visiting {
    const struct rows *rows;
    const struct edition *edition;
    event_time time;
    row_visitor *visit;
    void *context;
};

static void visit_unless_changed(void *self, struct text key, struct text cells) {
    const struct visiting *visiting = self;
    struct row *newest = find_row(&visiting->rows->changes, key, hash_bytes(key.data, key.size));
    if (!changed_row(newest, visiting->edition, visiting->time))
        visiting->visit(visiting->context, key, cells);
}

void rows_visit(struct rows *rows, event_time time, row_visitor *visit, void *context) {
    pthread_rwlock_rdlock(&rows->lock);
    const struct edition *edition = edition_at(rows, time);
    edition_visit(edition, visit_unless_changed, &(struct visiting){rows, edition, time, visit, context});
    for (size_t i = 0; i < rows->changes.capacity; i++) {
        const struct row *row = changed_row(rows->changes.slots[i].item, edition, time);
        if (row && row->cells_size) visit(context, key_of(row), cells_of(row));
    }
    pthread_rwlock_unlock(&rows->lock);
}

/* Of several, it is that of the least key, so that the order in which they came has no say. */
static const struct row *row_spelled_otherwise(const struct rows *rows, struct text usual, event_time time) {
    const struct table *tables[] = {&rows->by_usual, &edition_at(rows, time)->by_usual};
    uint64_t hash = hash_bytes(usual.data, usual.size);
    const struct row *best = NULL, *row = NULL;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (size_t at = table_first(tables[i], hash); (row = table_next(tables[i], hash, &at));) {
            char room[VALUE_TEXT_BYTES];
            row =
                text_equal(row_key_usual(key_of(row), room), usual) ? row_at(rows, key_of(row), time) : NULL;
            if (row && (!best || text_compare(key_of(row), key_of(best)) < 0)) best = row;
        }
    }
    return best;
}

static const struct row *row_of_key(const struct rows *rows, struct text key, event_time time) {
    if (!is_in_any_spelling(key)) return row_at(rows, key, time);
    key.size--;
    const struct row *row = row_at(rows, key, time);
    return row ? row : row_spelled_otherwise(rows, key, time);
}

static const struct row *look_up(const struct rows *rows, struct text key, event_time time) {
    if (!rows->has_ranges) return row_of_key(rows, key, time);
    struct network network;
    const struct row *row = NULL;
    for (unsigned bits = network_parse(key, &network) ? network.prefix_bits + 1U : 0; !row && bits--;) {
        if (!rows->has_length[bits]) continue;
        struct network range = network_widen(network, bits);
        row = row_at(rows, (struct text){(const char *)&range, sizeof range}, time);
    }
    return row;
}

unsigned rows_find(struct rows *rows, struct text key, event_time time, struct buffer *cells) {
    pthread_rwlock_rdlock(&rows->lock);
    const struct row *row = look_up(rows, key, time);
    unsigned rank = !row ? 0 : rows->has_ranges ? 1U + ((const struct network *)(row + 1))->prefix_bits : 1;
    if (row) buffer_add_text(cells, cells_of(row));
    pthread_rwlock_unlock(&rows->lock);
    return rank;
}

struct value rows_read(struct rows *rows, struct text key, const char *name, event_time time,
                       struct arena *arena) {
    pthread_rwlock_rdlock(&rows->lock);
    const struct row *row = look_up(rows, key, time);
    struct value value = row ? cells_read(cells_of(row), name, arena) : value_null();
    pthread_rwlock_unlock(&rows->lock);
    return value;
}

/* Returns how many of the key's versions are still to come. */
static size_t tidy_key(struct rows *rows, struct table_slot slot, const struct edition *edition,
                       event_time horizon) {
    struct version *newest = version_of(slot.item), *current = version_at(newest, horizon);
    if (current) {
        free_versions(current->older);
        current->older = NULL;
    }
    bool needless =
        current && current == newest &&
        (current->stamp.order < edition->stamp.order ||
         (!current->row.cells_size && !find_row(&edition->by_key, key_of(&current->row), slot.hash)));
    if (needless) {
        free(current);
        return 0;
    }
    table_add(&rows->changes, slot.hash, slot.item);
    note_spelling(&rows->by_usual, slot.item);
    return current != newest;
}

/* It visits every changed key, so it waits until a good part of them is worth the visit. */
void rows_tidy(struct rows *rows, event_time horizon) {
    pthread_rwlock_wrlock(&rows->lock);
    struct edition *edition = edition_at(rows, horizon), *unseen = edition->older;
    edition->older = NULL;
    if (unseen || rows->garbage > rows->changes.count / 2) {
        struct table all = rows->changes;
        rows->changes = (struct table){0};
        table_fini(&rows->by_usual);
        rows->garbage = 0;
        for (size_t i = 0; i < all.capacity; i++) {
            if (all.slots[i].item) rows->garbage += tidy_key(rows, all.slots[i], edition, horizon);
        }
        table_fini(&all);
    }
    pthread_rwlock_unlock(&rows->lock);
    edition_free(unseen);
}
