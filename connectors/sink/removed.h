/* The sinks that have left the config with alerts undelivered. Each keeps its position and its alerts, so
 * that it goes on where it was if it comes back. It is forgotten when the log's retention has passed since
 * its removal, and at least a day. They belong to the log's task. */
#ifndef WEIR_CONNECTORS_SINK_REMOVED_H
#define WEIR_CONNECTORS_SINK_REMOVED_H

#include "connectors/sink/undelivered.h"

struct removed_settings {
    struct sink_options options; /* What they have in common, which is all but the name. */
    event_time retention;
    /* NULL if none is to be kept. */
    bool (*is_removed)(const void *context, const char *sink);
    const void *context;
};

struct removed_sink {
    struct undelivered_counts counts;
    uint64_t first; /* The sequence of the first alert that waits, or 0 if the log does not have it. */
    event_time removed_at, forgotten_at;
};

struct removed_sinks;

/* Borrows the settings. NULL on failure. */
struct removed_sinks *removed_sinks_open(const struct removed_settings *settings, struct stage *stage,
                                         struct error *err);
void removed_sinks_close(struct removed_sinks *sinks);
/* Forgets those whose time is over, and saves the rest. */
void removed_sinks_save(struct removed_sinks *sinks, struct checkpoint *checkpoint);

/* False past the last. */
bool removed_sinks_get(const struct removed_sinks *sinks, size_t index, struct removed_sink *sink);
/* The parked alerts of one of them. */
struct parked *removed_sinks_parked(const struct removed_sinks *sinks, size_t index);
/* Gives up the alerts that wait or those that are parked, and returns their count. A sink that then has
 * neither is forgotten. */
uint64_t removed_sinks_skip(struct removed_sinks *sinks, size_t index, bool skips_parked);

#endif
