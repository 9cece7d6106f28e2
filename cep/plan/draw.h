/* A plan for people and for Graphviz. It is given as `weir plan --format json` prints it. */
#ifndef WEIR_CEP_PLAN_DRAW_H
#define WEIR_CEP_PLAN_DRAW_H

#include <jansson.h>

#include "base/text/buffer.h"

/* text.c */
void draw_text(struct buffer *out, const json_t *plan);
/* dot.c */
void draw_dot(struct buffer *out, const json_t *plan);

/* ---- For both. */

/* Empty if it is null. */
static inline const char *string_at(const json_t *object, const char *name) {
    const char *string = json_string_value(json_object_get(object, name));
    return string ? string : "";
}

static inline int number_at(const json_t *object, const char *name) {
    return (int)json_integer_value(json_object_get(object, name));
}

static inline bool flag_at(const json_t *object, const char *name) {
    return json_is_true(json_object_get(object, name));
}

/* Visits the items of an object's array. */
#define EACH_AT(item, object, name)                                                                          \
    for (size_t item##_index = 0; ((item) = json_array_get(json_object_get(object, name), item##_index));    \
         item##_index++)

static inline const json_t *node_of(const json_t *plan, json_int_t id) {
    return json_array_get(json_object_get(json_object_get(plan, "stream_graph"), "nodes"), (size_t)id);
}

#endif
