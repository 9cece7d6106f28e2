#include "patterns/spill/entries.h"

#include <stdlib.h>

#include "patterns/spill/layout.h"

struct entries *entries_new(const struct storage *storage, size_t filter_bytes_max) {
    struct entries *entries = g_new(struct entries, 1);
    *entries = (struct entries){.storage = storage, .filter_bytes_max = filter_bytes_max};
    return entries;
}

void entries_free(struct entries *entries) {
    buffer_fini(&entries->key);
    buffer_fini(&entries->place);
    buffer_fini(&entries->value);
    buffer_fini(&entries->next_row);
    free(entries->filter.words);
    free(entries->next_filter.words);
    g_free(entries);
}

bool entries_are_unused(const struct entries *entries) {
    return !entries->last_space;
}

bool entries_expect(const struct entries *entries, bool condition) {
    if (!condition) entries->storage->report_damage(entries->storage->map);
    return condition;
}

/* ---- Changes. */

/* It leaves the row by name of an entry that is not silent. A silent entry whose time has passed goes with
 * its generation, if it has not gone already. */
static void leave_place(struct entries *entries, struct space *space, const struct entry *entry,
                        struct entry_place place) {
    const struct storage *storage = entries->storage;
    if (place.list != LIST_SILENT) {
        storage->remove(storage->map, row_by_due(&entries->key, space->number, place, entry->name));
    } else {
        struct generation *generation = place.due > space->expired ? generation_of(space, place.due) : NULL;
        if (!generation) return;
        storage->remove(storage->map, row_by_name(&entries->key, space->number, generation->number,
                                                  entry->hash, entry->name));
        generation->count--;
    }
    space->lists[place.list].count--;
    entries->count--;
}

void entries_put(struct entries *entries, struct space *space, const struct entry *entry,
                 const struct entry_place *old) {
    const struct storage *storage = entries->storage;
    bool is_silent = entry->place.list == LIST_SILENT;
    if (!space->number) space->number = ++entries->last_space;
    if (!is_silent)
        storage->put(storage->map, row_by_due(&entries->key, space->number, entry->place, entry->name),
                     entry->value);
    if (old && old->due == entry->place.due && old->list == entry->place.list) return;
    if (old) leave_place(entries, space, entry, *old);
    space->lists[entry->place.list].count++;
    entries->count++;
    entries->place.size = 0;
    wire_put(&entries->place, entry->place.list);
    wire_put_signed(&entries->place, entry->place.due);
    if (is_silent) buffer_add_text(&entries->place, entry->value);
    uint64_t generation = is_silent ? generations_add(space, entry->place.due) : NO_GENERATION;
    storage->put(storage->map,
                 row_by_name(&entries->key, space->number, generation, entry->hash, entry->name),
                 buffer_text(&entries->place));
}

void entries_remove(struct entries *entries, struct space *space, const struct entry *entry) {
    if (!space->number) return;
    leave_place(entries, space, entry, entry->place);
    if (entry->place.list != LIST_SILENT)
        entries->storage->remove(entries->storage->map, row_by_name(&entries->key, space->number,
                                                                    NO_GENERATION, entry->hash, entry->name));
}

static void set_next(struct space *space, const struct entry *entry) {
    space->lists[entry->place.list].next_due = entry->place.due;
    space->lists[entry->place.list].next_name.size = 0;
    buffer_add_text(&space->lists[entry->place.list].next_name, entry->name);
}

void entries_mark_cold(struct entries *entries, struct space *space, const struct entry *entry) {
    enum entry_list list = entry->place.list;
    event_time next_due = space->lists[list].next_due;
    if (list == LIST_SILENT) {
        struct generation *generation = generation_of(space, entry->place.due);
        if (!generation) return;
        generation->cold++;
    } else if (!space->lists[list].cold || entry->place.due < next_due ||
               (entry->place.due == next_due &&
                text_compare(entry->name, buffer_text(&space->lists[list].next_name)) < 0)) {
        set_next(space, entry);
    }
    space->lists[list].cold++;
    entries->cold++;
    filter_add(entries, space->number, entry->hash);
}

void entries_mark_hot(struct entries *entries, struct space *space, const struct entry *entry) {
    if (!space->number || !entries_expect(entries, space->lists[entry->place.list].cold)) return;
    if (entry->place.list == LIST_SILENT) {
        struct generation *generation = generation_of(space, entry->place.due);
        if (!entries_expect(entries, generation && generation->cold) || !generation) return;
        generation->cold--;
    }
    space->lists[entry->place.list].cold--;
    entries->cold--;
}

void space_fini(struct space *space) {
    for (size_t i = 0; i < LIST_COUNT; i++) buffer_fini(&space->lists[i].next_name);
    if (space->generations) g_array_unref(space->generations);
    *space = (struct space){.suffix_size = space->suffix_size, .span = space->span};
}

static void remove_space(struct entries *entries, uint32_t number, char table) {
    struct buffer *bounds[] = {&entries->key, &entries->value};
    for (uint32_t i = 0; i < COUNT_OF(bounds); i++) {
        bounds[i]->size = 0;
        buffer_add_char(bounds[i], table);
        put_big_endian(bounds[i], number + i, 4);
    }
    entries->storage->remove_range(entries->storage->map, buffer_text(bounds[0]), buffer_text(bounds[1]));
}

void entries_drop(struct entries *entries, struct space *space) {
    entries->cold -= space_cold(space);
    for (size_t i = 0; i < LIST_COUNT; i++) entries->count -= space->lists[i].count;
    if (space->number) remove_space(entries, space->number, BY_DUE);
    if (space->number) remove_space(entries, space->number, BY_NAME);
    space_fini(space);
}

/* ---- Reading. */

bool entries_get(struct entries *entries, const struct space *space, event_time time, struct entry *entry) {
    if (space_cold(space) > space->lists[LIST_SILENT].cold && rows_get(entries, space, NO_GENERATION, entry))
        return true;
    time = time_max(time, space->expired);
    for (size_t i = generations_count(space); i-- && generation_at(space, i)->last_due > time;) {
        const struct generation *generation = generation_at(space, i);
        if (generation->cold && rows_get(entries, space, generation->number, entry) &&
            entry->place.due > time)
            return true;
    }
    return false;
}

void entries_visit(struct entries *entries, const struct space *space, enum entry_list first,
                   enum entry_list last, entry_visitor *visit, void *context) {
    while (first < last && !space->lists[first].cold) first++;
    if (!space->lists[first].cold) return;
    struct buffer from = {0}, until = {0};
    row_by_due(&from, space->number, (struct entry_place){space->lists[first].next_due, first},
               buffer_text(&space->lists[first].next_name));
    row_by_due(&until, space->number, (struct entry_place){TIME_MIN, last + 1}, text_of(""));
    rows_visit_by_due(entries, space, buffer_text(&from), buffer_text(&until), visit, context);
    buffer_fini(&from);
    buffer_fini(&until);
}

struct taking {
    struct space *space;
    size_t left;
    bool has_more;
    entry_visitor *visit;
    void *context;
};

static bool take_entry(void *context, const struct entry *entry) {
    struct taking *taking = context;
    taking->has_more = !taking->left-- || !taking->visit(taking->context, entry);
    if (taking->has_more) set_next(taking->space, entry);
    return !taking->has_more && taking->space->lists[entry->place.list].cold;
}

/* Cold entries that cannot be found are given up, or the caller would look for them without end. */
void entries_take_next(struct entries *entries, struct space *space, enum entry_list list, size_t most,
                       entry_visitor *visit, void *context) {
    struct taking taking = {space, most, false, visit, context};
    entries_visit(entries, space, list, list, take_entry, &taking);
    if (entries_expect(entries, taking.has_more || !space->lists[list].cold)) return;
    entries->cold -= space->lists[list].cold;
    space->lists[list].cold = 0;
}

bool entries_tidy(struct entries *entries) {
    if (!entries->cold) filter_reset(entries);
    return filter_fill(entries);
}

/* ---- Checkpoints. */

void entries_save(const struct entries *entries, struct buffer *out) {
    wire_put(out, entries->last_space);
}

void entries_load(struct entries *entries, struct wire *wire) {
    entries->last_space = (uint32_t)wire_get(wire);
}

void space_save(const struct space *space, struct buffer *out) {
    wire_put(out, space->number);
    for (size_t i = 0; space->number && i < LIST_COUNT; i++) wire_put(out, space->lists[i].count);
    generations_save(space, out);
}

void space_load(struct space *space, struct wire *wire) {
    space->number = (uint32_t)wire_get(wire);
    for (size_t i = 0; space->number && i < LIST_COUNT; i++) {
        space->lists[i].count = space->lists[i].cold = wire_get(wire);
        space->lists[i].next_due = TIME_MIN;
    }
    generations_load(space, wire);
}

void entries_adopt(struct entries *entries, struct space *space, struct space *loaded) {
    loaded->suffix_size = space->suffix_size;
    loaded->span = space->span;
    *space = *loaded;
    *loaded = (struct space){0};
    entries->count += space_cold(space);
    entries->cold += space_cold(space);
    filter_reset(entries);
}
