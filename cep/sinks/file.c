/* The sink `file`, which appends a line for each alert. */
#include <glib.h>

#include "cep/sinks/kinds.h"
#include "connectors/file/append.h"

static bool is_same_path(const char *a, const char *b) {
    char *left = g_canonicalize_filename(a, NULL), *right = g_canonicalize_filename(b, NULL);
    bool is_same = strcmp(left, right) == 0;
    g_free(left);
    g_free(right);
    return is_same;
}

static void read_file_sink(struct job_spec *spec, struct setting setting, struct sink_spec *sink) {
    struct setting file = setting_get(setting, "file");
    const char *path = setting_path(file);
    if (path && (!*path || !strcmp(path, "-")))
        setting_fail(file, "this is not a file's path\nfor standard output, write `stdout: true`");
    for (size_t i = 0; path && i < spec->file_count; i++) {
        if (spec->files[i].path && is_same_path(path, spec->files[i].path))
            setting_fail(file, "a source reads this file");
    }
    sink->destination = &file_destination;
    sink->settings = path;
}

const struct sink_kind file_sink_kind = {{"file"}, .read = read_file_sink};
