/* The last changes to each rule, with its texts, so that one can be rolled back. They belong to the
 * coordinator. */
#ifndef WEIR_CEP_RULES_HISTORY_H
#define WEIR_CEP_RULES_HISTORY_H

#include <jansson.h>

#include "cep/rules/update.h"
#include "streams/checkpoint/checkpoint.h"

struct rule_history;

struct rule_history *rule_history_new(void);
void rule_history_free(struct rule_history *rule_history);
/* For an update that has its time. One that is told again after a restart adds nothing. */
void rule_history_note(struct rule_history *rule_history, const struct update *update);
/* A new list, newest first, or NULL if the rule is unknown. */
json_t *rule_history_of(const struct rule_history *rule_history, const char *rule);
void rule_history_save(struct rule_history *rule_history, struct checkpoint *checkpoint);
bool rule_history_load(struct rule_history *rule_history, const struct checkpoint *checkpoint,
                       struct error *err);

#endif
