/* The net effect of some accepted updates: the rules and declarations that they leave, the last `set` or
 * switch of each, and the rows of each table. It works on their texts, and compiles nothing. */
#ifndef WEIR_CEP_UPDATES_FOLDED_H
#define WEIR_CEP_UPDATES_FOLDED_H

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

#include "base/report/error.h"

struct folded;

struct folded *folded_new(void);
void folded_free(struct folded *folded);
/* In the order in which they took effect. `line` numbers them, from 1, in the order in which they were
 * accepted. */
void folded_add(struct folded *folded, json_t *message, uint64_t line);
/* Whether the message is for a param or table that a later line has removed or retyped. */
bool folded_outdates(const struct folded *folded, const json_t *message, uint64_t line);

/* Appends to the array messages with that effect, of which the first is a `put`. A table with changed rows
 * gets a new file in the folder, whose name starts with `prefix`. */
bool folded_write(const struct folded *folded, const char *folder, const char *prefix, json_t *messages,
                  struct error *err);

#endif
