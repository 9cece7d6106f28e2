/* The making of rows' keys, and the reading of entries from rows. */
#include "base/containers/hash.h"
#include "patterns/spill/layout.h"

struct text row_by_due(struct buffer *out, uint32_t space, struct entry_place place, struct text name) {
    out->size = 0;
    buffer_add_char(out, BY_DUE);
    put_big_endian(out, space, 4);
    put_big_endian(out, place.list, 1);
    put_big_endian(out, (uint64_t)place.due ^ SIGN, 8);
    buffer_add_text(out, name);
    return buffer_text(out);
}

struct text row_by_name(struct buffer *out, uint32_t space, uint64_t generation, uint64_t hash,
                        struct text name) {
    out->size = 0;
    buffer_add_char(out, BY_NAME);
    put_big_endian(out, space, 4);
    put_big_endian(out, generation, 8);
    put_big_endian(out, hash, 8);
    buffer_add_text(out, name);
    return buffer_text(out);
}

static bool get_value(struct entries *entries, const struct space *space, struct text row,
                      struct entry *entry) {
    const struct storage *storage = entries->storage;
    struct wire wire = {row, false};
    uint64_t list = wire_get(&wire);
    entry->place = (struct entry_place){wire_get_signed(&wire), (enum entry_list)list};
    entry->value = wire.rest;
    if (!entries_expect(entries, wire_expect(&wire, list < LIST_COUNT))) return false;
    if (list == LIST_SILENT) return true;
    bool is_found = storage->get(
        storage->map, row_by_due(&entries->key, space->number, entry->place, entry->name), &entries->value);
    entry->value = buffer_text(&entries->value);
    return entries_expect(entries, is_found);
}

bool rows_get(struct entries *entries, const struct space *space, uint64_t generation, struct entry *entry) {
    const struct storage *storage = entries->storage;
    struct text key = row_by_name(&entries->key, space->number, generation, entry->hash, entry->name);
    return storage->get(storage->map, key, &entries->place) &&
           get_value(entries, space, buffer_text(&entries->place), entry);
}

struct visiting {
    struct entries *entries;
    const struct space *space;
    entry_visitor *visit;
    void *context;
};

static bool visit_by_name(void *context, struct text key, struct text value) {
    const struct visiting *visiting = context;
    if (!entries_expect(visiting->entries, key.size >= BY_NAME_BYTES + (size_t)visiting->space->suffix_size))
        return false;
    struct entry entry = {.hash = get_big_endian(key.data + BY_NAME_BYTES - 8, 8),
                          .name = {key.data + BY_NAME_BYTES, key.size - BY_NAME_BYTES}};
    return get_value(visiting->entries, visiting->space, value, &entry) &&
           visiting->visit(visiting->context, &entry);
}

void rows_visit_by_name(struct entries *entries, const struct space *space, struct text from,
                        struct text until, entry_visitor *visit, void *context) {
    entries->storage->scan(entries->storage->map, from, until, visit_by_name,
                           &(struct visiting){entries, space, visit, context});
}

static bool visit_by_due(void *context, struct text key, struct text value) {
    const struct visiting *visiting = context;
    if (!entries_expect(visiting->entries, key.size >= BY_DUE_BYTES)) return false;
    struct text name = {key.data + BY_DUE_BYTES, key.size - BY_DUE_BYTES};
    struct entry_place place = {(event_time)(get_big_endian(key.data + 6, 8) ^ SIGN), (uint8_t)key.data[5]};
    return visiting->visit(visiting->context,
                           &(struct entry){hash_bytes(name.data, name.size), name, place, value});
}

void rows_visit_by_due(struct entries *entries, const struct space *space, struct text from,
                       struct text until, entry_visitor *visit, void *context) {
    entries->storage->scan(entries->storage->map, from, until, visit_by_due,
                           &(struct visiting){entries, space, visit, context});
}
