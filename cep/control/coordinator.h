/* Takes updates from wherever they come, hands them to the tasks, and tells their senders what became of
 * them. It is prepared on the main thread, and in the service it then runs as a task of the job. */
#ifndef WEIR_CEP_CONTROL_COORDINATOR_H
#define WEIR_CEP_CONTROL_COORDINATOR_H

#include <jansson.h>
#include <stdatomic.h>

#include "cep/control/followers.h"
#include "cep/rules/history.h"
#include "cep/rules/registry.h"
#include "cep/rules/tables.h"
#include "cep/state/opening.h"
#include "connectors/kafka/tail.h"
#include "streams/api/operator.h"
#include "streams/checkpoint/store.h"

/* The state of some files on disk. It is taken up once it has been the same at two looks. */
struct watch {
    uint64_t loaded, seen;
    event_time changed_at; /* Of the files that were last taken up, by any node of a cluster. */

    /* The rest is for a table of the setup, which may have a topic in place of a file. */
    const struct variable *table;
    uint64_t digest;  /* Of the file's rows, or 0 for none. The same rows again would undo later changes. */
    bool is_loaded;   /* That table has been filled from that topic, or from a file. */
    bool is_required; /* A submitted plan names the file, so the job must not start with the rows of another.
                       */
};

enum {
    CHECKPOINTS_STORED,
    CHECKPOINTS_FAILED,
    CHECKPOINT_STORED_AT,
    CHECKPOINT_TOOK,
    CHECKPOINT_STALL,
    CHECKPOINT_SIZE,
    CHECKPOINT_FAILING,
    CHECKPOINT_BLOCKING,
    CHECKPOINT_INTERVAL,
    CHECKPOINT_METERS
};

struct coordinator {
    const struct setup *setup;
    struct rule_registry *registry;
    GHashTable *as_read; /* The rule files' texts by name, as of their last good reading. */
    struct watch rules, *tables;
    atomic_bool reload_asked;
    atomic_bool is_ready; /* It runs, has stored its first checkpoint, and is not stopping. */
    GQueue submitted;     /* Updates from the API that wait for the barrier to pass. */
    struct rule_history *rule_history;
    uint64_t rejected;

    struct tail *tail; /* The topics of tables, in the setup's order, and then the control topic. */
    const char **topics;
    const struct variable **topic_tables; /* NULL for the control topic. */
    struct table_loader *loaders;         /* By topic. One that has a table gets the topic's rows. */
    size_t topic_count;
    _Atomic uint64_t *gaps; /* NULL, or counts the times that records of these topics may have been lost. */
    struct meter *brokers_up[2]; /* A list that ends in NULL. */

    /* What the tasks start with. */
    struct opening opening;
    struct checkpoint *restored; /* NULL after a fresh start, and once another is stored. */

    /* Checkpoints. The first starts before any update is taken in, so tasks may read the catalog as they
     * open. */
    struct store store;
    struct summary summary;
    struct checkpoint *taking;
    struct kafka_client committer;
    uint64_t safe; /* The number of the last update that may be announced. */
    event_time started_at, longest_stall, checkpoint_due_at, rows_due_at;
    bool has_own_parts, has_stored, is_failing, has_final;
    struct log_limit store_limit;
    struct meter *meters[CHECKPOINT_METERS];

    struct followers *followers; /* NULL unless it leads a cluster. */
    GHashTable *table_sizes;     /* In a cluster: as of the last checkpoint. */
    struct stage *stage;
    uint64_t offered;     /* The number of the last update that the tasks have. */
    uint64_t looked_over; /* Those after it have not yet been asked whether they need a checkpoint. */
    bool has_rows_to_offer, has_urgent_update;
    GHashTable *finishing; /* For a member's serial, how many tasks have finished it. */
    event_time looked_at, horizon;
    bool stopping, has_paused_for_stop;
    GQueue replies; /* Of json_t, until the task runs. */
    FILE *history;
    struct log_limit row_limit;
};

extern const struct operator_type coordinator_operator;

void coordinator_init(struct coordinator *coordinator, const struct setup *setup);
void coordinator_fini(struct coordinator *coordinator);
/* Locks the setup's state folder, if it has one, and restores the latest checkpoint. It comes before the
 * rules. */
bool coordinator_open_state(struct coordinator *coordinator, struct setup *setup, struct error *err);
/* What that ends with: takes over the store's checkpoint, or with NULL starts afresh. */
bool coordinator_resume(struct coordinator *coordinator, struct setup *setup, struct checkpoint *checkpoint,
                        struct error *err);
/* Takes over the checkpoint. The setup gains the streams that only it still names. */
bool coordinator_restore(struct coordinator *coordinator, struct setup *setup, struct checkpoint *checkpoint,
                         struct error *err);
/* Loads the rule files, and checks that they declare the setup's tables. It contacts nothing. */
bool coordinator_load_rules(struct coordinator *coordinator, struct diagnostics *diagnostics);
/* Reads the tables, the control file and the control topic to their ends. It gives up if `cancel_fd`, which
 * may be -1, becomes readable. */
bool coordinator_prepare(struct coordinator *coordinator, int cancel_fd, struct error *err);
/* What that ends with. A worker, whose registry is a mirror, needs only this. */
void coordinator_list_opening(struct coordinator *coordinator);

/* On its own thread: takes a control message. `replies` later gets the first reply to it, or a JSON string
 * that says why it was not looked at. Returns NULL, or why it takes none now. */
const char *coordinator_submit(struct coordinator *coordinator, struct text message, GAsyncQueue *replies);

/* ---- For the files of this folder. */

/* topics.c: opens the topics of tables and the control topic, and reads them to their ends. */
bool coordinator_open_topics(struct coordinator *coordinator, int cancel_fd, struct error *err);
void coordinator_close_topics(struct coordinator *coordinator);
/* Commits what has arrived on them. True if there may be more. */
bool coordinator_read_topics(struct coordinator *coordinator);
void coordinator_meter_topics(struct coordinator *coordinator);

/* inputs.c: commits a control message, or rejects it. `replies` is NULL but for the API's messages. */
void coordinator_take_message(struct coordinator *coordinator, struct text text, const char *origin,
                              GAsyncQueue *replies);
/* Commits what the API has submitted, or with a `refusal` sends that back. */
void coordinator_read_submitted(struct coordinator *coordinator, const char *refusal);

/* files.c: NULL if no rule file declares it. */
const struct variable *table_of(const struct coordinator *coordinator, const struct table_setup *table);
/* Finishes the loader, and makes its rows the table's. */
void commit_table(struct coordinator *coordinator, struct table_loader *loader, const char *origin);
/* At the start. It fails if that would leave a table without its file's rows. */
bool load_table_files(struct coordinator *coordinator, struct error *err);
/* Commits what has changed on disk. With `force` it reads the rule files even if they look the same. */
void coordinator_read_files(struct coordinator *coordinator, bool force);

/* checkpoints.c */
void open_checkpoint_meters(struct coordinator *coordinator);
bool checkpoint_is_due(struct coordinator *coordinator);
void start_checkpoint(struct coordinator *coordinator, bool is_final);
void on_barrier_reached(void *self, const struct broadcast *copies, size_t count);
/* False while the barrier is on its way. */
bool finish_checkpoint(struct coordinator *coordinator);

/* results.c */
bool history_open(struct coordinator *coordinator, struct error *err);
/* Does nothing for one that has been announced. */
void announce_accepted(struct coordinator *coordinator, struct update *update);
void announce_applied(struct coordinator *coordinator, const struct update *update, uint64_t dropped);
/* `message` may be NULL. Returns the reply, which the caller frees. */
json_t *reject_update(struct coordinator *coordinator, const json_t *message, const char *origin,
                      const char *why);
void announce_rejected(struct coordinator *coordinator, const char *origin, const char *why);
void send_replies(struct coordinator *coordinator);

#endif
