#include "base/report/fast_paths.h"

#include <glib.h>
#include <pthread.h>

struct fast_paths {
    char **off;
    pthread_mutex_t lock;
    GTree *uses; /* By name. */
};

static int compare_names(const void *a, const void *b, void *unused) {
    (void)unused;
    return strcmp(a, b);
}

struct fast_paths *fast_paths_new(const char *off) {
    struct fast_paths *paths = g_new(struct fast_paths, 1);
    *paths = (struct fast_paths){g_strsplit(off, ",", 0), PTHREAD_MUTEX_INITIALIZER,
                                 g_tree_new_full(compare_names, NULL, g_free, NULL)};
    return paths;
}

void fast_paths_free(struct fast_paths *paths) {
    if (!paths) return;
    g_strfreev(paths->off);
    g_tree_unref(paths->uses);
    g_free(paths);
}

bool fast_path_is_on(const struct fast_paths *paths, const char *name) {
    return !paths || !g_strv_contains((const char *const *)paths->off, name);
}

void fast_path_add_uses(struct fast_paths *paths, const char *name, uint64_t uses) {
    if (!paths) return;
    pthread_mutex_lock(&paths->lock);
    uses += GPOINTER_TO_SIZE(g_tree_lookup(paths->uses, name));
    g_tree_insert(paths->uses, g_strdup(name), GSIZE_TO_POINTER(uses));
    pthread_mutex_unlock(&paths->lock);
}

void fast_paths_describe(struct fast_paths *paths, struct buffer *out) {
    pthread_mutex_lock(&paths->lock);
    for (GTreeNode *node = g_tree_node_first(paths->uses); node; node = g_tree_node_next(node))
        buffer_printf(out, " %s=%zu", (const char *)g_tree_node_key(node),
                      GPOINTER_TO_SIZE(g_tree_node_value(node)));
    pthread_mutex_unlock(&paths->lock);
}
