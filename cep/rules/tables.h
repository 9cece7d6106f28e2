/* Makes the rows of tables from JSON and from files. */
#ifndef WEIR_CEP_RULES_TABLES_H
#define WEIR_CEP_RULES_TABLES_H

#include <jansson.h>

#include "cep/rules/book.h"

/* Borrows a string's text. Arrays and objects are null. */
struct value value_from_json(const json_t *json);

/* Appends the row's key and its cells. */
bool row_from_json(const struct variable *table, const json_t *row, struct buffer *key, struct buffer *cells,
                   struct error *err);

/* Gathers an edition, and keeps a copy of it for the history, if there is one. */
struct table_loader {
    const struct book *book;
    const struct variable *table;
    struct edition *edition;
    struct buffer key, cells;
    FILE *copy;
    char *copy_path;
    uint64_t digest, rejected;
    struct log_limit limit;
};

void table_loader_init(struct table_loader *loader, const struct book *book, const struct variable *table);
/* The JSON is a row, or a string that is the key of a row to remove. A bad one is reported, and costs no
 * other. */
void table_loader_add(struct table_loader *loader, struct text json, const char *label, uint64_t place);
/* Reads CSV or JSON Lines, by the file's extension. */
bool table_loader_read(struct table_loader *loader, const char *path, struct error *err);
/* Gives the edition to the update, or discards it if that is NULL. */
void table_loader_finish(struct table_loader *loader, struct update *update);

#endif
