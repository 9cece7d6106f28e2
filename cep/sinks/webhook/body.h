/* The template of a webhook's body: JSON whose strings have holes, such as {{key.user}} or
 * {{message | slack}}. A value is escaped as it goes in, so none can change the body's structure. */
#ifndef WEIR_CEP_SINKS_WEBHOOK_BODY_H
#define WEIR_CEP_SINKS_WEBHOOK_BODY_H

#include "base/memory/arena.h"
#include "base/report/error.h"
#include "base/text/buffer.h"
#include "connectors/format/json.h"

/* Starts zeroed. */
struct body_template {
    struct body_part *parts;
    size_t count;
};

/* These build a template from left to right. */
void body_add_json(struct body_template *body, struct arena *arena, struct text json);
/* The error's second line is a hint. */
bool body_add_string(struct body_template *body, struct arena *arena, const char *string, struct error *err);

void body_write(const struct body_template *body, struct json_reader *alert, struct buffer *out);

#endif
