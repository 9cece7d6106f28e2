/* Reads of partitioned tables: a match task's questions, and a host's answers.
 *
 * A key goes to the one host that may have its row. An address goes to every host, and the narrowest of their
 * ranges wins. A question says how many changes to the table its task has applied, and waits until the host
 * has made as many. Rows are versioned by event time, so the answer is what a whole copy would have given. */
#ifndef WEIR_CEP_TABLES_REMOTE_LOOKUP_H
#define WEIR_CEP_TABLES_REMOTE_LOOKUP_H

#include "cep/tables/shards.h"
#include "patterns/data/rows.h"
#include "patterns/eval/evaluate.h"

/* It belongs to one task, and remembers the answers. */
struct far;

/* NULL if every row is on this host. */
struct far *far_new(const struct shards *shards, struct fabric *fabric);
/* Accepts NULL. */
void far_free(struct far *far);
struct far_reader far_reader(struct far *far);
/* The task tells it of every change that it applies. */
void far_note_change(struct far *far, const struct variable *table, const struct row_change *change,
                     event_time time);

/* Notes a key that may be read soon. far_fetch() asks for them all at once, as of a time after every change
 * so far. */
void far_want(struct far *far, const struct variable *table, struct text key);
void far_fetch(struct far *far, event_time time);

/* On the mesh's thread. False if it must be tried again later. */
bool far_answer(const struct shards *shards, struct fabric *fabric, const struct envelope *question,
                struct text payload);

#endif
