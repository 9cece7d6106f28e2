/* Tells what one rule made of one key's events. It listens to the production matcher, in a replay with one
 * match task, and gets a copy of each of the key's events that has every field, whether the rule wants it or
 * not. */
#ifndef WEIR_CEP_EXPLAIN_EXPLAINER_H
#define WEIR_CEP_EXPLAIN_EXPLAINER_H

#include <stdio.h>

#include "patterns/engine/matcher.h"

struct explainer *explainer_new(const struct rule *rule, const char *const *key_parts, FILE *out);
void explainer_free(struct explainer *explainer);
/* For the matcher. NULL if the explainer is. */
const struct tracer *explainer_tracer(const struct explainer *explainer);
/* For every event, from any task. True if the rule reads it and it has the key. */
bool explainer_survey(struct explainer *explainer, const struct decoded *event,
                      const struct stream_list *streams);
/* Shows the evaluator's event, at its own time. False if the rule does not see it. */
bool explainer_show(struct explainer *explainer, const struct rule *rule, struct evaluator *evaluator);
/* For every alert. Accepts NULL. */
void explainer_show_alert(struct explainer *explainer, const struct match *match, const char *message);
/* Tells of the usual reasons why a rule stays quiet. */
void explainer_conclude(struct explainer *explainer, uint64_t late, uint64_t rejected);

#endif
