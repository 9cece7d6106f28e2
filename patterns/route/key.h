/* A key as bytes: the text of each part, after its size in four bytes. So 42 and "42" are one key. */
#ifndef WEIR_PATTERNS_ROUTE_KEY_H
#define WEIR_PATTERNS_ROUTE_KEY_H

#include "patterns/eval/evaluate.h"
#include "patterns/ir/rule_ir.h"

void key_add_part(struct buffer *key, struct text part);
/* Appends the current event's key. False, with nothing appended, if a part is null, an array or an object. */
bool key_encode(struct buffer *out, struct evaluator *evaluator, const struct rule_ir *rule);
/* Returns the key's first part, and leaves the others in `key`. */
struct text key_next_part(struct text *key);

#endif
