/* The template of a webhook's body: JSON whose strings have holes, such as {{key.user}} or
 * {{message | slack}}. A value is escaped as it goes in, so none can change the body's structure. */
#ifndef WEIR_CEP_SINKS_WEBHOOK_BODY_H
#define WEIR_CEP_SINKS_WEBHOOK_BODY_H

#include "base/text/buffer.h"
#include "cep/yaml/yaml.h"
#include "connectors/format/json.h"

/* Reads a mapping or a list. A template is an array of parts, in the YAML file's arena. */
const struct body_part *body_read(struct setting setting);
/* Whether it has a hole by which a reader can tell a retraction from the alert that it takes back. */
bool body_shows_kind(const struct body_part *part);
void body_write(const struct body_part *part, struct json_reader *alert, struct buffer *out);

#endif
