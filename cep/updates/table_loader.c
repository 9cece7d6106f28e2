#include "cep/updates/table_loader.h"

#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "cep/tables/paging.h"
#include "cep/tables/shards.h"
#include "cep/updates/row.h"
#include "connectors/file/decompress.h"
#include "connectors/file/records.h"
#include "connectors/format/cells.h"

enum { COPIES_KEPT = 8 };

void table_loader_init(struct table_loader *loader, const struct rule_registry *registry,
                       const struct variable *table) {
    const struct job_spec *spec = rule_registry_spec(registry);
    *loader = (struct table_loader){.registry = registry, .table = table, .edition = paged_edition_new(spec)};
    if (shards_find(spec->shards, table->id) >= 0) {
        loader->spool_path =
            store_scratch_path(spec->shards->store, "rows-%08x%08x", g_random_int(), g_random_int());
        loader->spool = fopen(loader->spool_path, "we");
    }
    if (!spec->history_bytes) return;
    loader->copy_path = g_strdup_printf("%s/table-%s.partial", spec->state, table->name);
    loader->copy = fopen(loader->copy_path, "we");
}

void count_rejected_row(struct meters *meters, const struct variable *table) {
    static const struct meter_family family = {
        "weir_table_rows_rejected_total", "Rows that were left out of the table.", METER_COUNTER, {"table"}};
    meter_add(meters_use(meters, &family, &table->name), 1);
}

static void reject(struct table_loader *loader, const char *label, uint64_t place, const char *reason) {
    const struct job_spec *spec = rule_registry_spec(loader->registry);
    loader->rejected++;
    count_rejected_row(spec->meters, loader->table);
    log_limited(&spec->log, &loader->limit, "%s%" PRIu64 ": rejected: %s", label, place, reason);
}

static void keep_copy(struct table_loader *loader, struct text json) {
    for (size_t i = 0; i < json.size; i++)
        putc_unlocked(json.data[i] == '\n' || json.data[i] == '\r' ? ' ' : json.data[i], loader->copy);
    putc_unlocked('\n', loader->copy);
}

static void add_row(struct table_loader *loader) {
    const struct shards *shards = rule_registry_spec(loader->registry)->shards;
    struct text key = buffer_text(&loader->key), cells = buffer_text(&loader->cells);
    loader->bytes += key.size + cells.size;
    if (!shards_is_too_large(shards, loader->table, loader->bytes) && shards_keep(shards, loader->table, key))
        edition_add(loader->edition, key, cells);
    if (!loader->spool) return;
    struct buffer row = {0};
    wire_put_text(&row, key);
    wire_put_text(&row, cells);
    fwrite(row.data, row.size, 1, loader->spool);
    buffer_fini(&row);
}

bool table_loader_end(struct table_loader *loader, const char *source, struct error *err) {
    if (loader->rejected && !loader->bytes) return error_set(err, "%s has no usable row", source);
    return !loader->spool_path ||
           (loader->spool && !fflush(loader->spool) && !ferror(loader->spool) &&
            !fsync(fileno(loader->spool))) ||
           error_from_errno(err, "writing %s", loader->spool_path);
}

bool table_loader_outgrows(const struct table_loader *loader) {
    const struct job_spec *spec = rule_registry_spec(loader->registry);
    if (!shards_is_too_large(spec->shards, loader->table, loader->bytes)) return false;
    shards_outgrow(spec->shards, loader->table->id);
    return true;
}

/* The text must end in a brace. */
static const char *truth_in_quotes(const char *at) {
    if (g_ascii_strncasecmp(at, "\"true\"", strlen("\"true\"")) == 0) return "true";
    return g_ascii_strncasecmp(at, "\"false\"", strlen("\"false\"")) == 0 ? "false" : NULL;
}

/* Checkpoints hold digests, and a file whose digest differs is loaded again, which undoes the updates to its
 * rows. So a CSV row is hashed as plain JSON with its truth values bare, whatever form the decoder takes it
 * in. */
static void add_to_digest(struct table_loader *loader, struct text json) {
    struct buffer *plain = &loader->cells;
    bool is_csv = cells_are_marked(json);
    plain->size = 0;
    if (is_csv) buffer_add_char(plain, '{');
    for (size_t at = strlen(CELLS_OPENING); is_csv && at < json.size; at++) {
        const char *word =
            json.data[at - 1] == ':' && json.data[at - 2] == '"' ? truth_in_quotes(json.data + at) : NULL;
        if (word) {
            buffer_add_string(plain, word);
            at += strlen(word) + 1;
        } else {
            buffer_add_char(plain, json.data[at]);
        }
    }
    if (is_csv) json = buffer_text(plain);
    loader->digest = XXH3_64bits_withSeed(json.data, json.size, loader->digest);
}

void table_loader_add(struct table_loader *loader, struct text json, const char *label, uint64_t place) {
    struct error err;
    json_t *row = row_parse(json, &err);
    loader->key.size = loader->cells.size = 0;
    if (json_is_string(row)) buffer_add_text(&loader->key, value_text(value_from_json(row)));
    if (row && (json_is_string(row) ? row_key_settle(loader->table, &loader->key, &err)
                                    : row_from_json(loader->table, row, cells_are_marked(json), &loader->key,
                                                    &loader->cells, &err))) {
        add_row(loader);
        add_to_digest(loader, json);
        if (loader->copy) keep_copy(loader, json);
    } else {
        reject(loader, label, place, err.message);
    }
    json_decref(row);
}

static bool is_plain_list(const char *path) {
    size_t size = decompressed_path_size(path);
    return size >= 4 && text_is_like((struct text){path + size - 4, 4}, ".txt");
}

/* A comment starts the line or follows a space, so that `C#` is a key. */
static struct text without_comment(struct text line) {
    for (size_t at = 0; at < line.size; at++) {
        if (line.data[at] == '#' && (!at || g_ascii_isspace(line.data[at - 1])))
            return (struct text){line.data, at};
    }
    return line;
}

/* A GUID in braces is a key, and an object with a quoted name is a row. */
static bool is_json_row(struct text line) {
    struct text rest =
        line.size && *line.data == '{' ? text_trim((struct text){line.data + 1, line.size - 1}) : text_of("");
    return rest.size && *rest.data == '"';
}

static void add_listed(struct table_loader *loader, struct text line, const char *label, uint64_t place) {
    struct text key = text_trim(without_comment(line));
    if (is_json_row(text_trim(line))) {
        table_loader_add(loader, line, label, place);
    } else if (key.size) {
        struct buffer row = {0};
        buffer_add_char(&row, '{');
        escape_json(&row, text_of(loader->table->key_field));
        buffer_add_char(&row, ':');
        escape_json(&row, key);
        buffer_add_char(&row, '}');
        table_loader_add(loader, buffer_text(&row), label, place);
        buffer_fini(&row);
    }
}

bool table_loader_read(struct table_loader *loader, const char *path, struct error *err) {
    const char *const *key_field = &loader->table->key_field;
    struct csv_reader *csv =
        format_of_path(path) == &csv_format
            ? csv_reader_new(catalog_schema(rule_registry_catalog(loader->registry)), key_field, 1)
            : NULL;
    char *hint = g_strdup_printf("the column `%s`", *key_field), *label = g_strconcat(path, ":", NULL);
    struct records records;
    struct buffer json = {0};
    struct text text;
    enum record_result result = records_open(&records, path, csv, hint, err) ? RECORD_READ : RECORD_FAILED;
    bool is_list = is_plain_list(path);
    records.lines.may_be_objects = !csv && !is_list;
    while (result != RECORD_FAILED && (result = records_await(&records, &text, err)) != RECORD_END) {
        if (result == RECORD_READ && csv) {
            json.size = 0;
            cells_write_json(&json, text);
            text = buffer_text(&json);
        }
        if (result == RECORD_READ)
            (is_list ? add_listed : table_loader_add)(loader, text, label, records.line);
        if (result == RECORD_BAD) reject(loader, label, records.line, text.data);
    }
    records_close(&records);
    buffer_fini(&json);
    g_free(hint);
    g_free(label);
    return result == RECORD_END && table_loader_end(loader, path, err);
}

static event_time modified(const char *path) {
    struct stat status;
    return stat(path, &status) ? TIME_MIN : status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
}

static void prune_copies(const char *folder, const char *table) {
    char *pattern = g_strdup_printf("%s/table-%s-*.jsonl", folder, table);
    glob_t found;
    if (!glob(pattern, 0, NULL, &found) && found.gl_pathc > COPIES_KEPT) {
        const char *oldest = found.gl_pathv[0];
        for (size_t i = 1; i < found.gl_pathc; i++)
            oldest = modified(found.gl_pathv[i]) < modified(oldest) ? found.gl_pathv[i] : oldest;
        unlink(oldest);
    }
    globfree(&found);
    g_free(pattern);
}

static void remove_spool(void *path) {
    if (path) unlink(path);
    g_free(path);
}

void table_loader_finish(struct table_loader *loader, struct update *update) {
    const struct job_spec *spec = rule_registry_spec(loader->registry);
    bool copied = loader->copy && !(ferror(loader->copy) | fclose(loader->copy));
    if (loader->spool) fclose(loader->spool);
    if (update) {
        const char *name =
            arena_printf(update->arena, "table-%s-%016" PRIx64 ".jsonl", loader->table->name, loader->digest);
        copied =
            copied && !rename(loader->copy_path, arena_printf(update->arena, "%s/%s", spec->state, name));
        if (copied) prune_copies(spec->state, loader->table->name);
        if (loader->copy_path && !copied)
            log_write(&spec->log, LOG_WARNING,
                      "the history lacks this version of $%s, since %s could not be written",
                      loader->table->name, loader->copy_path);
        if (!update->message)
            update->message =
                json_pack("{ss ss ss}", "op", "load", "table", loader->table->name, "file", name);
        struct edit *edit = update_add_edit(update, loader->table, NULL, 0);
        edit->row.edition = loader->edition;
        edit->spool = loader->spool_path ? strrchr(loader->spool_path, '/') + 1 : NULL;
        arena_own(update->arena, loader->spool_path, remove_spool);
    } else {
        remove_spool(loader->spool_path);
        edition_free(loader->edition);
    }
    if (loader->copy_path) unlink(loader->copy_path);
    g_free(loader->copy_path);
    buffer_fini(&loader->key);
    buffer_fini(&loader->cells);
}
