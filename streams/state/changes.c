#include "streams/state/changes.h"

#include <glib.h>

enum { SORTED_BYTES_MIN = 16 * 1024, SORTED_BYTES_MAX = 4 << 20 };

struct change {
    struct text key, whole;
};

static int compare_keys(const void *left, const void *right) {
    return text_compare(((const struct change *)left)->key, ((const struct change *)right)->key);
}

/* Takes the changes up to the next deleted range, and returns their size. */
static size_t take_run(struct wire *wire, GArray *run) {
    size_t size = 0;
    g_array_set_size(run, 0);
    while (wire_has_more(wire) && size < SORTED_BYTES_MAX) {
        const char *start = wire->rest.data;
        uint64_t kind = wire_get(wire);
        struct text key = wire_get_text(wire);
        wire_get_text(wire);
        if (kind == CHANGE_DELETE_RANGE || wire->failed) break;
        struct change change = {key, {start, (size_t)(wire->rest.data - start)}};
        g_array_append_val(run, change);
        size += change.whole.size;
    }
    return size;
}

/* GLib's sort is stable, so the changes of one key stay in order. */
void changes_sort(struct buffer *changes) {
    if (changes->size < SORTED_BYTES_MIN) return;
    g_autoptr(GArray) run = g_array_new(false, false, sizeof(struct change));
    struct buffer sorted = {0};
    for (struct wire wire = {buffer_text(changes), false}; wire_has_more(&wire);) {
        char *start = changes->data + changes->size - wire.rest.size;
        size_t size = take_run(&wire, run);
        if (run->len < 2) continue;
        g_array_sort(run, compare_keys);
        sorted.size = 0;
        for (guint i = 0; i < run->len; i++)
            buffer_add_text(&sorted, g_array_index(run, struct change, i).whole);
        memcpy(start, buffer_text(&sorted).data, size);
    }
    buffer_fini(&sorted);
}
