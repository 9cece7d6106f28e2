#include "cep/operators/match/storage.h"

static void put(void *database, struct text key, struct text value) {
    database_put(database, key, value);
}

static void remove_key(void *database, struct text key) {
    database_delete(database, key);
}

static void remove_range(void *database, struct text from, struct text until) {
    database_delete_range(database, from, until);
}

static bool get(void *database, struct text key, struct buffer *value) {
    return database_get(database, key, value);
}

static void scan(void *database, struct text from, struct text until, storage_visitor *visit, void *context) {
    struct database_cursor *cursor = database_scan(database, from, until);
    for (struct text key, value; database_next(cursor, &key, &value) && visit(context, key, value);) {
    }
    database_end_scan(cursor);
}

static size_t unwritten_bytes(void *database) {
    return database_unwritten_bytes(database);
}

static void write_changes(void *database) {
    database_write(database);
}

static void report_damage(void *database) {
    struct error err;
    error_set(&err, "what was read back makes no sense; restore the state folder from a backup");
    database_fail(database, &err);
}

struct storage storage_of(struct database *database) {
    return (struct storage){database,        put,           remove_key,   remove_range, get, scan,
                            unwritten_bytes, write_changes, report_damage};
}
