/* Commits control messages. Those from the API wait in a queue while a barrier is on its way. */
#ifndef WEIR_CEP_CONTROL_MESSAGES_H
#define WEIR_CEP_CONTROL_MESSAGES_H

#include "cep/control/results.h"
#include "cep/rules/registry.h"

/* Commits it, or rejects it. `replies` is NULL but for a message from the API. */
void messages_commit(struct rule_registry *registry, struct results *results, struct text text,
                     const char *origin, GAsyncQueue *replies);

/* False if too many are waiting. */
bool messages_enqueue(GQueue *queue, struct text message, GAsyncQueue *replies);
/* Commits all that are waiting, or with a `refusal` sends that back to each. */
void messages_drain(GQueue *queue, struct rule_registry *registry, struct results *results,
                    const char *refusal);

#endif
