/* Tells what became of each update: to the log, the reply topic, history.jsonl, and the API's request that
 * brought it. */
#ifndef WEIR_CEP_CONTROL_RESULTS_H
#define WEIR_CEP_CONTROL_RESULTS_H

#include <jansson.h>

#include "cep/control/history_file.h"
#include "cep/rules/update.h"
#include "cep/spec/job_spec.h"
#include "streams/api/operator.h"

struct results;

struct results *results_new(const struct job_spec *spec);
void results_free(struct results *results);
/* Borrows it. */
void results_use_history(struct results *results, struct history_file *history);

/* Does nothing for an update that has been announced. */
void results_accept(struct results *results, struct update *update);
void results_apply(struct results *results, const struct update *update, uint64_t dropped);
/* `message` and `replies` may be NULL. */
void results_reject(struct results *results, const json_t *message, const char *origin, const char *why,
                    GAsyncQueue *replies);
/* For updates and rows whose rejection has been reported elsewhere. */
void results_count_rejected(struct results *results, uint64_t count);
uint64_t results_rejected(const struct results *results);
/* Emits the replies that have gathered. */
void results_send(struct results *results, struct stage *stage);

#endif
