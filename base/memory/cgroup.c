/* /proc/self/cgroup gives the group's path within each hierarchy, and /proc/self/mountinfo gives where that
 * hierarchy is mounted. A container may have only a part of it mounted, whose path is then the mount's root.
 */
#include "base/memory/cgroup.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

struct version {
    const char *file_system;
    const char *controller; /* NULL for v2, whose one hierarchy lists none. */
    const char *limit_file;
    const char *inherited_key; /* The line of memory.stat that covers groups above the mount, or NULL. */
};

static const struct version VERSIONS[] = {
    {"cgroup", "memory", "memory.limit_in_bytes", "hierarchical_memory_limit "},
    {"cgroup2", NULL, "memory.max", NULL},
};

/* None if the file cannot be read. The caller frees them with g_strfreev(). */
static char **read_lines(const char *folder, const char *name) {
    char *path = g_build_filename(folder, name, NULL), *text = NULL;
    char **lines = g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);
    g_free(text);
    g_free(path);
    return lines;
}

/* The number on the line that starts with `key`. A word such as "max" is no limit. */
static uint64_t read_limit(const char *folder, const char *name, const char *key) {
    char **lines = read_lines(folder, name);
    guint64 bytes = UINT64_MAX;
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, key) &&
            g_ascii_string_to_unsigned(*line + strlen(key), 10, 1, UINT64_MAX, &bytes, NULL))
            break;
    }
    g_strfreev(lines);
    return bytes;
}

static bool list_has(const char *list, const char *separator, const char *item) {
    char **items = g_strsplit(list, separator, -1);
    bool has_it = g_strv_contains((const char *const *)items, item);
    g_strfreev(items);
    return has_it;
}

/* Each line is ID:CONTROLLERS:PATH. Returns NULL, or a path that the caller frees with g_free(). */
static char *own_group(const char *root, const struct version *version) {
    char **lines = read_lines(root, "proc/self/cgroup"), *group = NULL;
    for (char **line = lines; *line && !group; line++) {
        char **fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) == 3 &&
            (version->controller ? list_has(fields[1], ",", version->controller) : !*fields[1]))
            group = g_strdup(fields[2]);
        g_strfreev(fields);
    }
    g_strfreev(lines);
    return group;
}

/* The rest of `group` below `top`, or NULL if it is elsewhere. Outside its cgroup namespace, a group has ".."
 * in its path. */
static const char *path_below(const char *top, const char *group) {
    size_t size = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, size) != 0) return NULL;
    const char *rest = group + size;
    return (!*rest || *rest == '/') && !list_has(rest, "/", "..") ? rest : NULL;
}

static uint64_t least_on_path(const char *mount_point, const char *path, const struct version *version) {
    char *folder = g_build_filename(mount_point, path, NULL);
    uint64_t least =
        version->inherited_key ? read_limit(folder, "memory.stat", version->inherited_key) : UINT64_MAX;
    for (char *end = strchr(folder, '\0'); end && end >= folder + strlen(mount_point);
         end = strrchr(folder, '/')) {
        *end = '\0';
        uint64_t bytes = read_limit(folder, version->limit_file, "");
        least = MIN(least, bytes);
    }
    g_free(folder);
    return least;
}

/* A line is ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS, with octal escapes. */
static uint64_t least_in_mount(const char *root, const char *line, const char *group,
                               const struct version *version) {
    char **fields = g_strsplit(line, " ", -1);
    guint count = g_strv_length(fields);
    uint64_t least = UINT64_MAX;
    if (count >= 10 && strcmp(fields[count - 3], version->file_system) == 0 &&
        (!version->controller || list_has(fields[count - 1], ",", version->controller))) {
        char *top = g_strcompress(fields[3]), *place = g_strcompress(fields[4]);
        char *mount_point = g_build_filename(root, place, NULL);
        const char *path = path_below(top, group);
        if (path) least = least_on_path(mount_point, path, version);
        g_free(mount_point);
        g_free(place);
        g_free(top);
    }
    g_strfreev(fields);
    return least;
}

uint64_t cgroup_memory_bytes(const char *root) {
    char **mounts = read_lines(root, "proc/self/mountinfo");
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(VERSIONS); i++) {
        char *group = own_group(root, &VERSIONS[i]);
        for (char **mount = mounts; group && *mount; mount++) {
            uint64_t bytes = least_in_mount(root, *mount, group, &VERSIONS[i]);
            least = MIN(least, bytes);
        }
        g_free(group);
    }
    g_strfreev(mounts);
    return least;
}
