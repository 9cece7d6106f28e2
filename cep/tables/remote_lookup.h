/* Reads of partitioned tables: a match task's questions, and a host's answers.
 *
 * A key goes to the one host that may have its row. An address goes to every host, and the narrowest of their
 * ranges wins. A question says how many changes to the table its task has applied, and waits until the host
 * has made as many. Rows are versioned by event time, so the answer is what a whole copy would have given. */
#ifndef WEIR_CEP_TABLES_REMOTE_LOOKUP_H
#define WEIR_CEP_TABLES_REMOTE_LOOKUP_H

#include "cep/tables/shards.h"
#include "patterns/compile/active_rules.h"
#include "patterns/data/rows.h"
#include "patterns/eval/evaluate.h"
#include "patterns/route/router.h"

/* It belongs to one task, and remembers the answers. */
struct remote_lookup;

/* NULL if every row is on this host. */
struct remote_lookup *remote_lookup_new(const struct shards *shards, struct transport *transport);
/* Accepts NULL. */
void remote_lookup_free(struct remote_lookup *remote);
struct remote_reader remote_lookup_reader(struct remote_lookup *remote);
/* The task tells it of every change that it applies. */
void remote_lookup_note_change(struct remote_lookup *remote, const struct variable *table,
                               const struct row_change *change, event_time time);

/* Finds the rules' reads whose keys an event alone gives. Any other, such as that of the row for an earlier
 * step's field, is fetched when it is read. */
void remote_lookup_plan(struct remote_lookup *remote, const struct active_rules *active_rules,
                        const char *const *stream_names);
/* Notes the rows that the keys' rules may read for the event. remote_lookup_fetch() asks for them all at
 * once, as of a time after every change so far. */
void remote_lookup_expect(struct remote_lookup *remote, const struct event *event, event_time delivered,
                          const struct routed_key *const *keys, size_t count);
void remote_lookup_fetch(struct remote_lookup *remote, event_time time);

/* On the endpoint's thread. False if it must be tried again later. */
bool remote_lookup_answer(const struct shards *shards, struct transport *transport,
                          const struct envelope *question, struct text payload);

#endif
