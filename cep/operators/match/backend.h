/* Where a match task keeps its keys: in its share of the memory, and beyond that in a database of its own. */
#ifndef WEIR_CEP_OPERATORS_MATCH_BACKEND_H
#define WEIR_CEP_OPERATORS_MATCH_BACKEND_H

#include "cep/operators/match/task.h"
#include "patterns/engine/saved.h"

struct backend;

struct backend *backend_new(const struct match_task *task);
/* After the matcher. */
void backend_free(struct backend *backend);
/* Sets those that concern memory and the storage. */
void backend_fill_options(struct backend *backend, struct matcher_options *options);
/* Opens the database, once the matcher has the rules of the opening's checkpoint, and before it has a key. */
bool backend_restore(struct backend *backend, struct error *err);
/* After the matcher has changed its rules. */
void backend_forget_rules(struct backend *backend);

/* As an operator's `work`. */
bool backend_work(struct backend *backend, struct pause *pause);
void backend_save(struct backend *backend, struct checkpoint *checkpoint);

/* Visits each member once for each task that has keys of it. */
void checkpoint_count_keys(const struct checkpoint *checkpoint,
                           void (*visit)(void *context, struct saved_counts counts), void *context);

#endif
