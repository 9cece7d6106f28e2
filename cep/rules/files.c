#include "cep/rules/files.h"

#include <dirent.h>
#include <errno.h>
#include <glib.h>
#include <stdlib.h>

enum { FOLDER_DEPTH_MAX = 16 };

bool source_read(struct source *source, struct arena *arena, const char *path, size_t bytes_max,
                 struct diagnostics *diagnostics) {
    enum { CHUNK_BYTES = 65536 };
    FILE *file = fopen(path, "re");
    struct buffer bytes = {0};
    for (size_t got = 1; file && got && bytes.size <= bytes_max; bytes.size += got)
        got = fread(buffer_room(&bytes, CHUNK_BYTES), 1, CHUNK_BYTES, file);
    bool ok = (file && !ferror(file)) || diagnose_plain(diagnostics, "reading %s: %s", path, strerror(errno));
    if (ok && bytes.size > bytes_max)
        ok = diagnose_plain(diagnostics, "%s is larger than the limit of %zu MiB", path, bytes_max >> 20);
    struct text text = text_without_bom(buffer_text(&bytes));
    if (ok)
        *source = (struct source){arena_printf(arena, "%s", path),
                                  {arena_copy(arena, text.data, text.size), text.size}};
    if (file) fclose(file);
    buffer_fini(&bytes);
    return ok;
}

static void load_file(struct ruleset *rules, const char *path, struct diagnostics *diagnostics) {
    struct arena *arena = arena_new();
    struct source source;
    if (source_read(&source, arena, path, RULE_FILE_BYTES_MAX, diagnostics))
        ruleset_add(rules, &source, diagnostics);
    arena_free(arena);
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static void load_folder(struct ruleset *rules, const char *folder, unsigned depth,
                        struct diagnostics *diagnostics) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, alphasort);
    if (count < 0) diagnose_plain(diagnostics, "reading %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *path = g_build_filename(folder, entries[i]->d_name, NULL);
        const char *extension = strrchr(entries[i]->d_name, '.');
        if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
            if (depth < FOLDER_DEPTH_MAX) load_folder(rules, path, depth + 1, diagnostics);
        } else if (extension && text_is_like(text_of(extension), ".cep")) {
            load_file(rules, path, diagnostics);
        }
        g_free(path);
        free(entries[i]);
    }
    free(entries);
}

bool rules_load(struct ruleset *rules, const char *const *paths, size_t count,
                struct diagnostics *diagnostics) {
    size_t errors = diagnostics->errors;
    for (size_t i = 0; i < count; i++) {
        if (g_file_test(paths[i], G_FILE_TEST_IS_DIR)) {
            load_folder(rules, paths[i], 0, diagnostics);
        } else {
            load_file(rules, paths[i], diagnostics);
        }
    }
    if (diagnostics->errors > errors) return false;
    return rules->count || !count ||
           diagnose_plain(diagnostics, "found no rule in %s; rules stand in files named *.cep", paths[0]);
}

static void report_stream(const struct setup *setup, const struct rule *rule, const struct stream_name *from,
                          bool fatal, struct diagnostics *diagnostics) {
    struct nearest nearest = {.word = text_of(from->name)};
    struct buffer hint = {0};
    for (size_t i = 0; i < setup->stream_count; i++) nearest_offer(&nearest, setup->stream_names[i]);
    if (nearest.best) {
        buffer_printf(&hint, "did you mean `%s`?", nearest.best);
    } else {
        buffer_printf(&hint,
                      setup->live ? "add `%s` under `sources` in the config" : "give it with --input %s=FILE",
                      from->name);
    }
    if (fatal) {
        diagnose_error(diagnostics, rule->source, from->span, "there is no stream `%s`\n%s", from->name,
                       buffer_string(&hint));
    } else {
        diagnose_warning(diagnostics, rule->source, from->span, "there is no stream `%s`\n%s", from->name,
                         buffer_string(&hint));
    }
    buffer_fini(&hint);
}

bool rules_check_streams(const struct setup *setup, struct diagnostics *diagnostics) {
    const struct ruleset *rules = setup->rules;
    size_t errors = diagnostics->errors;
    bool some_read = false;
    for (size_t i = 0; i < rules->count; i++) {
        for (size_t j = 0; j < setup->stream_count; j++)
            some_read |= rule_reads(rules->rules[i], setup->stream_names[j]);
    }
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule_syntax *syntax = rules->rules[i]->syntax;
        for (const struct stream_name *from = syntax->from; from < syntax->from + syntax->from_count;
             from++) {
            if (!setup_find_stream(setup, from->name))
                report_stream(setup, rules->rules[i], from, setup->live || !some_read, diagnostics);
        }
    }
    return diagnostics->errors == errors;
}
