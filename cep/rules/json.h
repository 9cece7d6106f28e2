/* Times, texts and versions of rules as JSON values, the same in replies, histories and the API. */
#ifndef WEIR_CEP_RULES_JSON_H
#define WEIR_CEP_RULES_JSON_H

#include <jansson.h>

#include "patterns/nfa/rule.h"

/* As `at` is written. Null for TIME_MIN, "before the first event". */
json_t *json_of_time(event_time time);
/* With any bytes that are not UTF-8 replaced. */
json_t *json_of_string(const char *string);
json_t *json_of_version(const struct rule *rule);

#endif
