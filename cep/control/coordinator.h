/* The control plane of a job. It takes updates from files, topics and the API, hands them to the tasks, takes
 * the checkpoints, and tells the senders what became of their updates.
 *
 * It is prepared on the main thread: restore, load the rules, prepare. In the service it then runs as a task
 * of the job. A worker of a cluster has one only to restore from, since its registry follows the leader's. */
#ifndef WEIR_CEP_CONTROL_COORDINATOR_H
#define WEIR_CEP_CONTROL_COORDINATOR_H

#include <jansson.h>

#include "cep/control/followers.h"
#include "cep/state/opening.h"
#include "streams/api/operator.h"

struct coordinator;

/* Borrows its arguments. It fills `opening`, and counts in `gaps` the times that its topics may have lost
 * records. */
struct coordinator *coordinator_new(struct rule_registry *registry, struct store *store,
                                    struct opening *opening, _Atomic uint64_t *gaps);
void coordinator_free(struct coordinator *coordinator);

/* Takes over the checkpoint. The spec gains the streams that only it still names. */
bool coordinator_restore(struct coordinator *coordinator, struct job_spec *spec,
                         struct checkpoint *checkpoint, struct error *err);
/* The same for a job that is to run, which with NULL starts afresh. */
bool coordinator_resume(struct coordinator *coordinator, struct job_spec *spec, struct checkpoint *checkpoint,
                        struct error *err);
/* Loads the rule files, and checks that they declare the spec's tables. It contacts nothing. */
bool coordinator_load_rules(struct coordinator *coordinator, struct diagnostics *diagnostics);
/* Reads the tables, the control file and the control topic to their ends, and completes the opening. It gives
 * up if `cancel_fd`, which may be -1, becomes readable. */
bool coordinator_prepare(struct coordinator *coordinator, int cancel_fd, struct error *err);

/* Its settings are the coordinator. */
extern const struct operator_type coordinator_operator;

/* ---- For any thread. */

/* Whether it runs, has stored its first checkpoint, and is not stopping. */
bool coordinator_is_ready(const struct coordinator *coordinator);
/* Has the rule files read soon, even if they look the same. */
void coordinator_ask_reload(struct coordinator *coordinator);

/* ---- For its own thread, or once that has ended. */

/* Takes a control message. `replies` later gets the first reply to it, or a JSON string that says why it was
 * not looked at. Returns NULL, or why it takes none now. */
const char *coordinator_submit(struct coordinator *coordinator, struct text message, GAsyncQueue *replies);
/* As rule_history_of(). */
json_t *coordinator_history_of(const struct coordinator *coordinator, const char *rule);
/* In a cluster, the bytes of each table in the last checkpoint, by name. Otherwise NULL. */
GHashTable *coordinator_table_sizes(const struct coordinator *coordinator);
/* How many updates and rows it has rejected. */
uint64_t coordinator_rejected(const struct coordinator *coordinator);

/* ---- In a cluster. */

/* After coordinator_resume() on the leader. It borrows the followers. */
void coordinator_lead(struct coordinator *coordinator, struct followers *followers);
/* The job must not start with the rows of any other file than the one that the spec names for this table. */
void coordinator_require_table_file(struct coordinator *coordinator, size_t table);
/* On a worker, in place of loading and preparing: completes the opening from the registry as it is. */
void coordinator_complete_opening(struct coordinator *coordinator);
/* On a worker: when its tasks are launched, and when all have passed a barrier. */
void coordinator_note_launch(struct coordinator *coordinator);
void coordinator_note_barrier(struct coordinator *coordinator);

#endif
