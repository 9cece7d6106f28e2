/* Control messages: JSON objects that put, delete, enable or disable rules, set params and change tables. */
#ifndef WEIR_CEP_UPDATES_MESSAGE_H
#define WEIR_CEP_UPDATES_MESSAGE_H

#include <jansson.h>

#include "cep/rules/registry.h"

enum { MESSAGE_BYTES_MAX = RULE_FILE_BYTES_MAX };

/* NULL after reporting why it is not a JSON object with a usable `at`. With no `at`, that is TIME_MIN. */
json_t *message_parse(struct text text, event_time *at, struct diagnostics *diagnostics);
/* Commits the message as an update and returns that, or reports why not and changes nothing. */
struct update *message_commit(struct rule_registry *registry, json_t *message, event_time at,
                              const char *origin, struct diagnostics *diagnostics);

#endif
