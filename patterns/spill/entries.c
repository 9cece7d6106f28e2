#include "patterns/spill/entries.h"

#include <stdlib.h>

#include "base/containers/hash.h"
#include "patterns/spill/layout.h"

enum { DELETED_AT_ONCE = 4096 };
static const uint64_t SIGN = UINT64_C(1) << 63;

struct entries *entries_new(const struct storage *storage, size_t filter_bytes_max) {
    struct entries *entries = g_new(struct entries, 1);
    *entries = (struct entries){.storage = storage,
                                .dropped = g_array_new(false, false, sizeof(struct dropped_space)),
                                .filter_bytes_max = filter_bytes_max};
    return entries;
}

void entries_free(struct entries *entries) {
    buffer_fini(&entries->key);
    buffer_fini(&entries->place);
    buffer_fini(&entries->value);
    buffer_fini(&entries->dropped_next);
    g_array_unref(entries->dropped);
    free(entries->filter.words);
    g_free(entries);
}

/* ---- Rows. */

struct text row_by_due(struct buffer *out, uint32_t space, struct entry_place place, struct text name) {
    out->size = 0;
    buffer_add_char(out, BY_DUE);
    put_big_endian(out, space, 4);
    put_big_endian(out, place.list, 1);
    put_big_endian(out, (uint64_t)place.due ^ SIGN, 8);
    buffer_add_text(out, name);
    return buffer_text(out);
}

struct text row_by_name(struct buffer *out, uint32_t space, uint64_t hash, struct text name) {
    out->size = 0;
    buffer_add_char(out, BY_NAME);
    put_big_endian(out, hash, 8);
    put_big_endian(out, space, 4);
    buffer_add_text(out, name);
    return buffer_text(out);
}

bool entries_expect(const struct entries *entries, bool condition) {
    if (!condition) entries->storage->report_damage(entries->storage->map);
    return condition;
}

bool entry_of_row(const struct entries *entries, uint32_t suffix_size, struct text key, struct text value,
                  struct entry *entry) {
    if (!entries_expect(entries, key.size >= BY_DUE_BYTES + (size_t)suffix_size)) return false;
    struct text name = {key.data + BY_DUE_BYTES, key.size - BY_DUE_BYTES};
    *entry = (struct entry){hash_bytes(name.data, name.size - suffix_size),
                            name,
                            {(event_time)(get_big_endian(key.data + 6, 8) ^ SIGN), (uint8_t)key.data[5]},
                            value};
    return true;
}

void remove_rows(struct entries *entries, uint32_t space, const struct entry *entry) {
    const struct storage *storage = entries->storage;
    storage->remove(storage->map, row_by_due(&entries->key, space, entry->place, entry->name));
    storage->remove(storage->map, row_by_name(&entries->key, space, entry->hash, entry->name));
}

/* ---- Changes. */

void entries_put(struct entries *entries, struct space *space, const struct entry *entry,
                 const struct entry_place *old) {
    const struct storage *storage = entries->storage;
    if (!space->number) space->number = ++entries->last_space;
    storage->put(storage->map, row_by_due(&entries->key, space->number, entry->place, entry->name),
                 entry->value);
    if (old && old->due == entry->place.due && old->list == entry->place.list) return;
    if (old) storage->remove(storage->map, row_by_due(&entries->key, space->number, *old, entry->name));
    if (old) space->lists[old->list].count--;
    space->lists[entry->place.list].count++;
    entries->count += !old;
    entries->place.size = 0;
    wire_put(&entries->place, entry->place.list);
    wire_put_signed(&entries->place, entry->place.due);
    storage->put(storage->map, row_by_name(&entries->key, space->number, entry->hash, entry->name),
                 buffer_text(&entries->place));
}

void entries_remove(struct entries *entries, struct space *space, const struct entry *entry) {
    if (!space->number) return;
    remove_rows(entries, space->number, entry);
    space->lists[entry->place.list].count--;
    entries->count--;
}

static void set_next(struct space *space, const struct entry *entry) {
    space->lists[entry->place.list].next_due = entry->place.due;
    space->lists[entry->place.list].next_name.size = 0;
    buffer_add_text(&space->lists[entry->place.list].next_name, entry->name);
}

void entries_mark_cold(struct entries *entries, struct space *space, const struct entry *entry) {
    enum entry_list list = entry->place.list;
    event_time next_due = space->lists[list].next_due;
    if (!space->lists[list].cold++ || entry->place.due < next_due ||
        (entry->place.due == next_due &&
         text_compare(entry->name, buffer_text(&space->lists[list].next_name)) < 0))
        set_next(space, entry);
    entries->cold++;
    filter_add(entries, space->number, entry->hash);
}

void entries_mark_hot(struct entries *entries, struct space *space, const struct entry *entry) {
    if (!space->number || !entries_expect(entries, space->lists[entry->place.list].cold)) return;
    space->lists[entry->place.list].cold--;
    entries->cold--;
}

void entries_drop(struct entries *entries, struct space *space) {
    uint64_t count = 0;
    entries->cold -= space_cold(space);
    for (size_t i = 0; i < LIST_COUNT; i++) {
        count += space->lists[i].count;
        buffer_fini(&space->lists[i].next_name);
    }
    entries->count -= count;
    if (count)
        g_array_append_vals(entries->dropped, &(struct dropped_space){space->number, space->suffix_size}, 1);
    *space = (struct space){.suffix_size = space->suffix_size};
}

/* ---- Reading. */

static bool get_value(struct entries *entries, const struct space *space, struct text place,
                      struct entry *entry) {
    const struct storage *storage = entries->storage;
    struct wire wire = {place, false};
    uint64_t list = wire_get(&wire);
    entry->place = (struct entry_place){wire_get_signed(&wire), (enum entry_list)list};
    bool is_found = entries_expect(
        entries,
        wire_expect(&wire, list < LIST_COUNT) &&
            storage->get(storage->map, row_by_due(&entries->key, space->number, entry->place, entry->name),
                         &entries->value));
    entry->value = buffer_text(&entries->value);
    return is_found;
}

bool entries_get(struct entries *entries, const struct space *space, struct entry *entry) {
    const struct storage *storage = entries->storage;
    return storage->get(storage->map, row_by_name(&entries->key, space->number, entry->hash, entry->name),
                        &entries->place) &&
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
    struct entry entry = {.hash = get_big_endian(key.data + 1, 8),
                          .name = {key.data + BY_NAME_BYTES, key.size - BY_NAME_BYTES}};
    return get_value(visiting->entries, visiting->space, value, &entry) &&
           visiting->visit(visiting->context, &entry);
}

void entries_visit_suffixed(struct entries *entries, const struct space *space, struct text name,
                            struct text from, struct text until, entry_visitor *visit, void *context) {
    struct buffer start = {0}, end = {0};
    buffer_add_text(&end, row_by_name(&start, space->number, hash_bytes(name.data, name.size), name));
    buffer_add_text(&start, from);
    buffer_add_text(&end, until);
    entries->storage->scan(entries->storage->map, buffer_text(&start), buffer_text(&end), visit_by_name,
                           &(struct visiting){entries, space, visit, context});
    buffer_fini(&start);
    buffer_fini(&end);
}

static bool visit_by_due(void *context, struct text key, struct text value) {
    const struct visiting *visiting = context;
    struct entry entry;
    return entry_of_row(visiting->entries, visiting->space->suffix_size, key, value, &entry) &&
           visiting->visit(visiting->context, &entry);
}

void entries_visit(struct entries *entries, const struct space *space, enum entry_list first,
                   enum entry_list last, entry_visitor *visit, void *context) {
    while (first < last && !space->lists[first].cold) first++;
    if (!space->lists[first].cold) return;
    struct buffer from = {0}, until = {0};
    row_by_due(&from, space->number, (struct entry_place){space->lists[first].next_due, first},
               buffer_text(&space->lists[first].next_name));
    row_by_due(&until, space->number, (struct entry_place){TIME_MIN, last + 1}, text_of(""));
    entries->storage->scan(entries->storage->map, buffer_text(&from), buffer_text(&until), visit_by_due,
                           &(struct visiting){entries, space, visit, context});
    buffer_fini(&from);
    buffer_fini(&until);
}

struct taking {
    struct space *space;
    event_time until;
    size_t left;
    bool has_more;
    entry_visitor *visit;
    void *context;
};

static bool take_entry(void *context, const struct entry *entry) {
    struct taking *taking = context;
    taking->has_more =
        !taking->left-- || entry->place.due > taking->until || !taking->visit(taking->context, entry);
    if (taking->has_more) set_next(taking->space, entry);
    return !taking->has_more && taking->space->lists[entry->place.list].cold;
}

/* Cold entries that cannot be found are given up, or the caller would look for them without end. */
void entries_take_next(struct entries *entries, struct space *space, enum entry_list list, event_time until,
                       size_t most, entry_visitor *visit, void *context) {
    struct taking taking = {space, until, most, false, visit, context};
    entries_visit(entries, space, list, list, take_entry, &taking);
    if (entries_expect(entries, taking.has_more || !space->lists[list].cold)) return;
    entries->cold -= space->lists[list].cold;
    space->lists[list].cold = 0;
}

struct expiring {
    struct entries *entries;
    struct space *space;
    entry_visitor *is_hot;
    void *context;
};

static bool expire_entry(void *context, const struct entry *entry) {
    const struct expiring *expiring = context;
    if (expiring->is_hot && expiring->is_hot(expiring->context, entry)) return true;
    entries_mark_hot(expiring->entries, expiring->space, entry);
    entries_remove(expiring->entries, expiring->space, entry);
    return true;
}

bool entries_expire(struct entries *entries, struct space *space, event_time time, entry_visitor *is_hot,
                    void *context) {
    if (space->lists[LIST_SILENT].cold && space_next_due(space, LIST_SILENT) <= time)
        entries_take_next(entries, space, LIST_SILENT, time, DELETED_AT_ONCE, expire_entry,
                          &(struct expiring){entries, space, is_hot, context});
    return space->lists[LIST_SILENT].cold && space_next_due(space, LIST_SILENT) <= time;
}

/* ---- Dropped spaces. */

struct deleting {
    struct entries *entries;
    struct dropped_space space;
    size_t left;
};

static bool delete_row(void *context, struct text key, struct text value) {
    struct deleting *deleting = context;
    struct entry entry;
    if (!deleting->left--) {
        buffer_add_text(&deleting->entries->dropped_next, key);
        return false;
    }
    if (entry_of_row(deleting->entries, deleting->space.suffix_size, key, value, &entry))
        remove_rows(deleting->entries, deleting->space.number, &entry);
    return true;
}

static void delete_dropped(struct entries *entries) {
    struct deleting deleting = {entries, g_array_index(entries->dropped, struct dropped_space, 0),
                                DELETED_AT_ONCE};
    struct buffer from = entries->dropped_next, until = {0};
    entries->dropped_next = (struct buffer){0};
    if (!from.size) row_by_due(&from, deleting.space.number, (struct entry_place){TIME_MIN, 0}, text_of(""));
    row_by_due(&until, deleting.space.number, (struct entry_place){TIME_MIN, LIST_COUNT}, text_of(""));
    entries->storage->scan(entries->storage->map, buffer_text(&from), buffer_text(&until), delete_row,
                           &deleting);
    if (!entries->dropped_next.size) g_array_remove_index(entries->dropped, 0);
    buffer_fini(&from);
    buffer_fini(&until);
}

bool entries_tidy(struct entries *entries) {
    if (!entries->cold) filter_renew(entries);
    if (entries->dropped->len) delete_dropped(entries);
    return filter_fill(entries) || entries->dropped->len;
}

/* ---- Checkpoints. */

void entries_save(const struct entries *entries, struct buffer *out) {
    wire_put(out, entries->last_space);
    wire_put(out, entries->dropped->len);
    for (guint i = 0; i < entries->dropped->len; i++) {
        wire_put(out, g_array_index(entries->dropped, struct dropped_space, i).number);
        wire_put(out, g_array_index(entries->dropped, struct dropped_space, i).suffix_size);
    }
}

void entries_load(struct entries *entries, struct wire *wire) {
    entries->last_space = (uint32_t)wire_get(wire);
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        struct dropped_space space = {.number = (uint32_t)wire_get(wire)};
        space.suffix_size = (uint32_t)wire_get(wire);
        g_array_append_val(entries->dropped, space);
    }
}

void space_save(const struct space *space, struct buffer *out) {
    wire_put(out, space->number);
    for (size_t i = 0; space->number && i < LIST_COUNT; i++) wire_put(out, space->lists[i].count);
}

void space_load(struct space *space, struct wire *wire) {
    space->number = (uint32_t)wire_get(wire);
    for (size_t i = 0; space->number && i < LIST_COUNT; i++) {
        space->lists[i].count = space->lists[i].cold = wire_get(wire);
        space->lists[i].next_due = TIME_MIN;
    }
}

void entries_adopt(struct entries *entries, struct space *space, const struct space *loaded) {
    space->number = loaded->number;
    memcpy(space->lists, loaded->lists, sizeof space->lists);
    entries->count += space_cold(space);
    entries->cold += space_cold(space);
    filter_renew(entries);
}
