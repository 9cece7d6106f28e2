/* Silent entries. Most are never read, so they are neither sorted by time nor deleted one by one. With more
 * generations less would outstay its time, but a name would have to be looked for in more places. */
#include <math.h>

#include "base/containers/hash.h"
#include "patterns/spill/layout.h"

enum { GENERATIONS_PER_SPAN = 4 };

static uint64_t number_of(const struct space *space, event_time due) {
    return ((uint64_t)due ^ SIGN) / space->generation_width + 1;
}

/* That of the first generation whose number is no lower. */
static size_t index_of(const struct space *space, uint64_t number) {
    size_t index = generations_count(space);
    while (index && generation_at(space, index - 1)->number >= number) index--;
    return index;
}

struct generation *generation_of(const struct space *space, event_time due) {
    if (!generations_count(space)) return NULL;
    uint64_t number = number_of(space, due);
    size_t index = index_of(space, number);
    bool is_there = index < generations_count(space) && generation_at(space, index)->number == number;
    return is_there ? generation_at(space, index) : NULL;
}

static void make_list(struct space *space, uint64_t width, event_time expired) {
    space->generations = g_array_new(false, false, sizeof(struct generation));
    space->generation_width = width;
    space->expired = expired;
}

uint64_t generations_add(struct space *space, event_time due) {
    if (!space->generations)
        make_list(space, (uint64_t)time_max(space->span / GENERATIONS_PER_SPAN, SECOND), TIME_MIN);
    struct generation *generation = generation_of(space, due);
    if (!generation) {
        struct generation first = {number_of(space, due), 0, 0, due, due};
        size_t index = index_of(space, first.number);
        g_array_insert_val(space->generations, (guint)index, first);
        generation = generation_at(space, index);
    }
    generation->count++;
    generation->first_due = time_min(generation->first_due, due);
    generation->last_due = time_max(generation->last_due, due);
    return generation->number;
}

void entries_expire(struct entries *entries, struct space *space, event_time time) {
    if (!space->generations) return;
    space->expired = time_max(space->expired, time);
    size_t count = 0;
    for (; count < generations_count(space) && generation_at(space, count)->last_due <= time; count++) {
        const struct generation *generation = generation_at(space, count);
        space->lists[LIST_SILENT].count -= generation->count;
        space->lists[LIST_SILENT].cold -= generation->cold;
        entries->count -= generation->count;
        entries->cold -= generation->cold;
    }
    if (!count) return;
    uint64_t first = generation_at(space, 0)->number, last = generation_at(space, count - 1)->number;
    entries->storage->remove_range(entries->storage->map,
                                   row_by_name(&entries->key, space->number, first, 0, text_of("")),
                                   row_by_name(&entries->value, space->number, last + 1, 0, text_of("")));
    g_array_remove_range(space->generations, 0, (guint)count);
}

/* ---- Reading. */

static void visit_generations(struct entries *entries, const struct space *space, size_t first, size_t last,
                              entry_visitor *visit, void *context) {
    struct buffer from = {0}, until = {0};
    rows_visit_by_name(
        entries, space,
        row_by_name(&from, space->number, generation_at(space, first)->number, 0, text_of("")),
        row_by_name(&until, space->number, generation_at(space, last)->number + 1, 0, text_of("")), visit,
        context);
    buffer_fini(&from);
    buffer_fini(&until);
}

void entries_visit_silent(struct entries *entries, const struct space *space, entry_visitor *visit,
                          void *context) {
    if (generations_count(space))
        visit_generations(entries, space, 0, generations_count(space) - 1, visit, context);
}

void entries_visit_suffixed(struct entries *entries, const struct space *space, struct text name,
                            struct text from, struct text until, entry_visitor *visit, void *context) {
    struct buffer start = {0}, end = {0};
    uint64_t hash = hash_bytes(name.data, name.size);
    for (size_t i = 0; i < generations_count(space); i++) {
        row_by_name(&start, space->number, generation_at(space, i)->number, hash, name);
        row_by_name(&end, space->number, generation_at(space, i)->number, hash, name);
        buffer_add_text(&start, from);
        buffer_add_text(&end, until);
        rows_visit_by_name(entries, space, buffer_text(&start), buffer_text(&end), visit, context);
    }
    buffer_fini(&start);
    buffer_fini(&end);
}

uint64_t space_estimate_silent(const struct space *space, event_time time) {
    uint64_t count = 0;
    for (size_t i = 0; i < generations_count(space); i++) {
        const struct generation *generation = generation_at(space, i);
        double left = (double)generation->last_due - (double)time,
               whole = (double)generation->last_due - (double)generation->first_due;
        if (generation->first_due > time) {
            count += generation->cold;
        } else if (left > 0) {
            count += (uint64_t)ceil((double)generation->cold * left / whole);
        }
    }
    return count;
}

struct counting {
    event_time time;
    entry_visitor *is_hot;
    void *context;
    uint64_t count;
};

static bool count_entry(void *context, const struct entry *entry) {
    struct counting *counting = context;
    counting->count += entry->place.due > counting->time && !counting->is_hot(counting->context, entry);
    return true;
}

uint64_t entries_count_silent(struct entries *entries, const struct space *space, event_time time,
                              entry_visitor *is_hot, void *context) {
    struct counting counting = {time, is_hot, context, 0};
    for (size_t i = 0; i < generations_count(space); i++) {
        const struct generation *generation = generation_at(space, i);
        if (generation->first_due > time) {
            counting.count += generation->cold;
        } else if (generation->cold && generation->last_due > time) {
            visit_generations(entries, space, i, i, count_entry, &counting);
        }
    }
    return counting.count;
}

/* ---- Checkpoints. */

void generations_save(const struct space *space, struct buffer *out) {
    wire_put(out, generations_count(space));
    if (!generations_count(space)) return;
    wire_put(out, space->generation_width);
    wire_put_signed(out, space->expired);
    for (size_t i = 0; i < generations_count(space); i++) {
        wire_put(out, generation_at(space, i)->count);
        wire_put_signed(out, generation_at(space, i)->first_due);
        wire_put_signed(out, generation_at(space, i)->last_due);
    }
}

void generations_load(struct space *space, struct wire *wire) {
    size_t count = wire_get_count(wire);
    uint64_t width = count ? wire_get(wire) : 0;
    if (!count || !wire_expect(wire, width >= SECOND)) return;
    make_list(space, width, wire_get_signed(wire));
    for (; count && !wire->failed; count--) {
        struct generation generation = {.count = wire_get(wire)};
        generation.cold = generation.count;
        generation.first_due = wire_get_signed(wire);
        generation.last_due = wire_get_signed(wire);
        generation.number = number_of(space, generation.first_due);
        g_array_append_val(space->generations, generation);
    }
}
