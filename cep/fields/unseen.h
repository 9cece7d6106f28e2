/* Works out, from the meters of every task's record of fields, the fields that a rule reads and that no event
 * of its streams has had. It keeps a copy of what each rule reads, so any thread may ask while the tasks are
 * held up. */
#ifndef WEIR_CEP_FIELDS_UNSEEN_H
#define WEIR_CEP_FIELDS_UNSEEN_H

#include <jansson.h>

#include "base/report/meters.h"
#include "patterns/route/plan.h"

struct unseen;

struct unseen *unseen_new(void);
void unseen_free(struct unseen *unseen);
/* Replaces the rules. */
void unseen_use(struct unseen *unseen, const struct active_rules *active_rules, struct stream_list streams);
/* An array of objects with `field`, `nearest`, which may be null, and `rules`, in the order of the fields. */
json_t *unseen_list(struct unseen *unseen, struct meters *meters);
/* Appends a sentence for one of those objects. It may lack `rules`. */
void unseen_describe(struct buffer *out, const json_t *item);

#endif
