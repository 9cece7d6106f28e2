/* The coordinator's parts, for the two files that prepare it and run it. */
#ifndef WEIR_CEP_CONTROL_PARTS_H
#define WEIR_CEP_CONTROL_PARTS_H

#include "cep/control/checkpointer.h"
#include "cep/control/coordinator.h"
#include "cep/control/disk_watch.h"
#include "cep/control/file_watcher.h"
#include "cep/control/topic_reader.h"
#include "cep/rules/history.h"
#include "cep/state/saved_tables.h"

struct coordinator {
    const struct job_spec *spec;
    struct rule_registry *registry;
    struct store *store;
    struct opening *opening;
    struct followers *followers; /* NULL unless it leads a cluster. */
    struct checkpoint *restored; /* NULL after a fresh start, and once another is stored. */

    struct last_load last_load;
    struct rule_history *rule_history;
    struct history_file *history; /* NULL if none is kept. */
    struct results *results;
    struct file_watcher *files;
    struct topic_reader *topics;
    GQueue submitted;                  /* Messages from the API. */
    struct checkpointer *checkpointer; /* NULL if there are no checkpoints. */
    atomic_bool is_ready, is_reload_asked;

    struct stage *stage; /* NULL unless it runs. The rest is for that time. */
    struct rollout *rollout;
    struct disk_watch *disk;
    struct saved_tables *saved_tables;
    uint64_t noted;       /* The number of the last update that the rollout knows of. */
    struct error failure; /* Of the last checkpoint. */
    event_time polled_at;
    event_time reached; /* No update that is yet to be accepted takes effect before it. */
};

#endif
