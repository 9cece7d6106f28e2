/* The last changes to each rule, with its texts, so that one can be rolled back. They belong to the
 * coordinator. */
#ifndef WEIR_CEP_RULES_HISTORY_H
#define WEIR_CEP_RULES_HISTORY_H

#include <jansson.h>

#include "cep/rules/update.h"
#include "streams/checkpoint/checkpoint.h"

struct annals;

struct annals *annals_new(void);
/* Accepts NULL. */
void annals_free(struct annals *annals);
/* For an update that has its time. One that is told again after a restart adds nothing. */
void annals_note(struct annals *annals, const struct update *update);
/* A new list, newest first, or NULL if the rule is unknown. */
json_t *annals_of(const struct annals *annals, const char *rule);
void annals_save(struct annals *annals, struct checkpoint *checkpoint);
bool annals_load(struct annals *annals, const struct checkpoint *checkpoint, struct error *err);

#endif
