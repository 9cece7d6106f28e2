#include "tests/unit/support/memory_storage.h"

#include <glib.h>

#include "base/value/wire.h"
#include "tests/unit/support/harness.h"

static struct text text_in(GBytes *bytes) {
    gsize size = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    return (struct text){data ? data : "", size};
}

static gint compare(gconstpointer left, gconstpointer right, gpointer unused) {
    (void)unused;
    return g_bytes_compare(left, right);
}

static void put(void *map, struct text key, struct text value) {
    g_tree_replace(map, g_bytes_new(key.data, key.size), g_bytes_new(value.data, value.size));
}

static void remove_key(void *map, struct text key) {
    g_autoptr(GBytes) wanted = g_bytes_new(key.data, key.size);
    assert_true(g_tree_remove(map, wanted));
}

static bool get(void *map, struct text key, struct buffer *value) {
    g_autoptr(GBytes) wanted = g_bytes_new(key.data, key.size);
    GBytes *found = g_tree_lookup(map, wanted);
    if (found) value->size = 0;
    if (found) buffer_add_text(value, text_in(found));
    return found;
}

static void scan(void *map, struct text from, struct text until, storage_visitor *visit, void *context) {
    g_autoptr(GBytes) first = g_bytes_new(from.data, from.size);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (GTreeNode *node = g_tree_lower_bound(map, first);
         node && text_compare(text_in(g_tree_node_key(node)), until) < 0; node = g_tree_node_next(node)) {
        g_ptr_array_add(rows, g_bytes_ref(g_tree_node_key(node)));
        g_ptr_array_add(rows, g_bytes_ref(g_tree_node_value(node)));
    }
    for (guint i = 0; i < rows->len; i += 2) {
        if (!visit(context, text_in(rows->pdata[i]), text_in(rows->pdata[i + 1]))) break;
    }
}

static bool remove_row(void *map, struct text key, struct text value) {
    (void)value;
    remove_key(map, key);
    return true;
}

static void remove_range(void *map, struct text from, struct text until) {
    scan(map, from, until, remove_row, map);
}

static size_t unwritten_bytes(void *map) {
    (void)map;
    return 0;
}

static void write_nothing(void *map) {
    (void)map;
}

static void report_damage(void *map) {
    (void)map;
    fail_msg("the storage's contents make no sense");
}

struct storage memory_storage_new(void) {
    GTree *map = g_tree_new_full(compare, NULL, (GDestroyNotify)g_bytes_unref, (GDestroyNotify)g_bytes_unref);
    return (struct storage){map,           put,          remove_key, remove_range, get, scan, unwritten_bytes,
                            write_nothing, report_damage};
}

void memory_storage_free(const struct storage *storage) {
    g_tree_unref(storage->map);
}

static gboolean dump_row(gpointer key, gpointer value, gpointer out) {
    wire_put_text(out, text_in(key));
    wire_put_text(out, text_in(value));
    return false;
}

void memory_storage_dump(const struct storage *storage, struct buffer *out) {
    g_tree_foreach(storage->map, dump_row, out);
}
