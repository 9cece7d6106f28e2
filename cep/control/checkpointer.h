/* Takes one checkpoint at a time: starts its barrier, waits for every part, stores it, and reports how that
 * went. */
#ifndef WEIR_CEP_CONTROL_CHECKPOINTER_H
#define WEIR_CEP_CONTROL_CHECKPOINTER_H

#include "cep/control/followers.h"
#include "cep/control/rollout.h"
#include "streams/api/operator.h"

struct checkpointer;

/* Borrows its arguments. `followers` is NULL unless it leads a cluster. It connects to Kafka, to commit
 * offsets. */
struct checkpointer *checkpointer_open(const struct job_spec *spec, struct store *store,
                                       struct followers *followers, struct error *err);
/* Accepts NULL. */
void checkpointer_close(struct checkpointer *checkpointer);

void checkpointer_start(struct checkpointer *checkpointer, struct stage *stage, bool is_final);
/* When the match tasks have reached the barrier, and have handled all before `done`. The caller adds its
 * parts to the result. */
struct checkpoint *checkpointer_reach_barrier(struct checkpointer *checkpointer, event_time done,
                                              event_time stall);
/* Whether one has been started, and has all its parts. */
bool checkpointer_is_complete(const struct checkpointer *checkpointer);
/* Sets `err` unless it is stored. */
enum checkpoint_outcome checkpointer_store(struct checkpointer *checkpointer, struct stage *stage,
                                           struct error *err);
/* After each: shows what waits because checkpoints fail. `err` is NULL if they do not. */
void checkpointer_report_failure(struct checkpointer *checkpointer, const struct error *err,
                                 bool blocks_matching);
/* In a cluster, the bytes of each table in the last that was stored, by name. Otherwise NULL. */
GHashTable *checkpointer_table_sizes(const struct checkpointer *checkpointer);

#endif
