/* Makes a table's row from JSON. */
#ifndef WEIR_CEP_UPDATES_ROW_H
#define WEIR_CEP_UPDATES_ROW_H

#include <jansson.h>

#include "base/report/error.h"
#include "base/value/value.h"
#include "patterns/data/catalog.h"

/* Takes what an event may have, such as bad bytes and NaN. An integer from 2^63 on becomes a string. */
json_t *row_parse(struct text json, struct error *err);

/* Borrows a string's text. Arrays and objects are null. */
struct value value_from_json(const json_t *json);

/* Turns a key as it is written into the one that the table files its row under. */
bool row_key_settle(const struct variable *table, struct buffer *key, struct error *err);
/* Appends the row's key and its cells. `is_untyped` tells that it comes from CSV. */
bool row_from_json(const struct variable *table, const json_t *row, bool is_untyped, struct buffer *key,
                   struct buffer *cells, struct error *err);

#endif
