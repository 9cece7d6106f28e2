/* All that a sink has not delivered: its outbox, its backlog in the log, and what is parked. It is one part
 * of a checkpoint. */
#ifndef WEIR_CONNECTORS_SINK_UNDELIVERED_H
#define WEIR_CONNECTORS_SINK_UNDELIVERED_H

#include "connectors/sink/outbox.h"
#include "connectors/sink/parked.h"

/* It starts zeroed. */
struct undelivered {
    struct outbox *outbox;
    struct sink_backlog *backlog;
    struct parked *parked;
    event_time removed_at; /* The time of day at which the sink left the config, or 0. */
};

struct undelivered_counts {
    const char *sink;
    uint64_t waiting, parked;
};

/* It starts as the restored checkpoint has it. A sink that is new there gets only what is logged from now on.
 * It must be finished even if this fails. */
bool undelivered_init(struct undelivered *undelivered, const struct sink_options *options, bool by_severity,
                      struct stage *stage, struct error *err);
void undelivered_fini(struct undelivered *undelivered);
void undelivered_save(const struct undelivered *undelivered, const char *sink, struct checkpoint *checkpoint);

/* Those in the outbox and in the backlog. */
uint64_t undelivered_waiting(const struct undelivered *undelivered);
/* The least sequence among them, or the next that the sink will see. It looks at the whole outbox. */
uint64_t undelivered_first(const struct undelivered *undelivered);

/* Visits the sinks of a checkpoint, which may be NULL. `cursor` starts at 0. */
bool undelivered_next_saved(const struct checkpoint *checkpoint, size_t *cursor,
                            struct undelivered_counts *counts);
/* Opens the options' log. A new one starts after the sequences that the entries of format 2 are given. */
bool undelivered_open_log(const struct sink_options *options, struct error *err);

#endif
