/* A plan for people and for Graphviz. It is given as `weir plan --format json` prints it. */
#ifndef WEIR_CEP_PLAN_DRAW_H
#define WEIR_CEP_PLAN_DRAW_H

#include <jansson.h>

#include "base/text/buffer.h"

void draw_text(struct buffer *out, const json_t *plan);
void draw_dot(struct buffer *out, const json_t *plan);

#endif
