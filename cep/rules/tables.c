#include "cep/rules/tables.h"

#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "cep/tables/shards.h"
#include "connectors/file/records.h"
#include "connectors/file/unpack.h"

enum { COPIES_KEPT = 8, CELL_DEPTH_MAX = 8 };

struct value value_from_json(const json_t *json) {
    if (json_is_string(json))
        return value_of_text(VALUE_STRING, (struct text){json_string_value(json), json_string_length(json)});
    if (json_is_real(json)) return (struct value){.type = VALUE_REAL, .real = json_real_value(json)};
    if (json_is_integer(json)) return value_of(VALUE_INT, json_integer_value(json));
    return json_is_boolean(json) ? value_of(VALUE_BOOL, json_is_true(json)) : value_null();
}

struct flattening {
    const char *key_field;
    struct buffer name, *key, *cells;
    bool has_key;
};

static void flatten_members(struct flattening *flattening, const json_t *json, unsigned depth);

static void flatten(struct flattening *flattening, const json_t *json, unsigned depth) {
    struct value value = value_from_json(json);
    if (value.type != VALUE_NULL) {
        cells_pack(flattening->cells, buffer_text(&flattening->name), value);
        if (flattening->has_key || !text_is(buffer_text(&flattening->name), flattening->key_field)) return;
        value_write_plain(flattening->key, value);
        flattening->has_key = true;
    } else if (!json_is_null(json) && depth < CELL_DEPTH_MAX) {
        char *text = json_dumps(json, JSON_COMPACT);
        cells_pack(flattening->cells, buffer_text(&flattening->name),
                   value_of_text(json_is_array(json) ? VALUE_ARRAY : VALUE_OBJECT, text_of(text)));
        free(text);
        flatten_members(flattening, json, depth + 1);
    }
}

static void flatten_members(struct flattening *flattening, const json_t *json, unsigned depth) {
    size_t size = flattening->name.size;
    for (void *at = json_object_iter((json_t *)json); at; at = json_object_iter_next((json_t *)json, at)) {
        if (size) buffer_add_char(&flattening->name, '.');
        buffer_add_string(&flattening->name, json_object_iter_key(at));
        flatten(flattening, json_object_iter_value(at), depth);
        flattening->name.size = size;
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        buffer_printf(&flattening->name, "[%zu]", i);
        flatten(flattening, json_array_get(json, i), depth);
        flattening->name.size = size;
    }
}

bool row_key_settle(const struct variable *table, struct buffer *key, struct error *err) {
    return !table->has_ranges || range_make_key(key) ||
           error_set(err, "`%.60s` is not an address range, such as 10.0.0.0/8 or 2001:db8::/32",
                     buffer_string(key));
}

bool row_from_json(const struct variable *table, const json_t *row, struct buffer *key, struct buffer *cells,
                   struct error *err) {
    if (!json_is_object(row)) return error_set(err, "a row is a JSON object");
    struct flattening flattening = {.key_field = table->key_field, .key = key, .cells = cells};
    flatten_members(&flattening, row, 0);
    buffer_fini(&flattening.name);
    return flattening.has_key ? row_key_settle(table, key, err)
                              : error_set(err, "the row has no `%s`, which is the key of $%s",
                                          table->key_field, table->name);
}

void table_loader_init(struct table_loader *loader, const struct book *book, const struct variable *table) {
    *loader = (struct table_loader){.book = book, .table = table, .edition = edition_new()};
    if (shards_find(book->setup->shards, table->id) >= 0) {
        loader->spool_path =
            store_scratch_path(book->setup->shards->store, "rows-%08x%08x", g_random_int(), g_random_int());
        loader->spool = fopen(loader->spool_path, "we");
    }
    if (!book->setup->keeps_history) return;
    loader->copy_path = g_strdup_printf("%s/table-%s.partial", book->setup->state, table->name);
    loader->copy = fopen(loader->copy_path, "we");
}

static void reject(struct table_loader *loader, const char *label, uint64_t place, const char *reason) {
    loader->rejected++;
    log_limited(&loader->book->setup->log, &loader->limit, "%s%" PRIu64 ": rejected: %s", label, place,
                reason);
}

static void keep_copy(struct table_loader *loader, struct text json) {
    for (size_t i = 0; i < json.size; i++)
        putc_unlocked(json.data[i] == '\n' || json.data[i] == '\r' ? ' ' : json.data[i], loader->copy);
    putc_unlocked('\n', loader->copy);
}

static void add_row(struct table_loader *loader) {
    const struct shards *shards = loader->book->setup->shards;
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

bool table_loader_flush(struct table_loader *loader, struct error *err) {
    return !loader->spool_path ||
           (loader->spool && !fflush(loader->spool) && !ferror(loader->spool) &&
            !fsync(fileno(loader->spool))) ||
           error_from_errno(err, "writing %s", loader->spool_path);
}

bool table_loader_outgrows(const struct table_loader *loader) {
    if (!shards_is_too_large(loader->book->setup->shards, loader->table, loader->bytes)) return false;
    shards_outgrow(loader->book->setup->shards, loader->table->id);
    return true;
}

void table_loader_add(struct table_loader *loader, struct text json, const char *label, uint64_t place) {
    json_error_t fault;
    struct error err;
    json_t *row = json_loadb(json.data, json.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    loader->key.size = loader->cells.size = 0;
    if (json_is_string(row)) buffer_add_text(&loader->key, value_text(value_from_json(row)));
    if (!row) error_set(&err, "it is not valid JSON: %s", fault.text);
    if (row &&
        (json_is_string(row) ? row_key_settle(loader->table, &loader->key, &err)
                             : row_from_json(loader->table, row, &loader->key, &loader->cells, &err))) {
        add_row(loader);
        loader->digest = XXH3_64bits_withSeed(json.data, json.size, loader->digest);
        if (loader->copy) keep_copy(loader, json);
    } else {
        reject(loader, label, place, err.message);
    }
    json_decref(row);
}

static bool is_plain_list(const char *path) {
    size_t size = unpacked_path_size(path);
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
    struct csv_reader *csv = stream_format(&(struct stream){0}, path) == FORMAT_CSV
                                 ? csv_reader_new(catalog_schema(loader->book->catalog), key_field, 1)
                                 : NULL;
    char *hint = g_strdup_printf("the column `%s`", *key_field), *label = g_strconcat(path, ":", NULL);
    struct records records;
    struct text text;
    enum record_result result = records_open(&records, path, csv, hint, err) ? RECORD_READ : RECORD_FAILED;
    bool is_list = is_plain_list(path);
    records.lines.may_be_objects = !csv && !is_list;
    while (result != RECORD_FAILED && (result = records_await(&records, &text, err)) != RECORD_END) {
        if (result == RECORD_READ)
            (is_list ? add_listed : table_loader_add)(loader, text, label, records.line);
        if (result == RECORD_BAD) reject(loader, label, records.line, text.data);
    }
    records_close(&records);
    g_free(hint);
    g_free(label);
    if (result == RECORD_END && loader->rejected && !loader->bytes)
        return error_set(err, "%s has no usable row", path);
    return result == RECORD_END && table_loader_flush(loader, err);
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
    const struct setup *setup = loader->book->setup;
    bool copied = loader->copy && !(ferror(loader->copy) | fclose(loader->copy));
    if (loader->spool) fclose(loader->spool);
    if (update) {
        const char *name =
            arena_printf(update->arena, "table-%s-%016" PRIx64 ".jsonl", loader->table->name, loader->digest);
        copied =
            copied && !rename(loader->copy_path, arena_printf(update->arena, "%s/%s", setup->state, name));
        if (copied) prune_copies(setup->state, loader->table->name);
        if (loader->copy_path && !copied)
            log_write(&setup->log, LOG_WARNING,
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
