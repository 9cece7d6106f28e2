/* A change to what a job does, compiled and ready to apply. The coordinator owns it, and keeps it until no
 * task can need it any more. */
#ifndef WEIR_CEP_RULES_UPDATE_H
#define WEIR_CEP_RULES_UPDATE_H

#include <glib.h>

#include "connectors/format/lookup.h"
#include "patterns/data/rows.h"
#include "patterns/route/plan.h"
#include "streams/api/broadcast.h"

/* What a task needs to decode and route events for every member that is in force anywhere, or is about to be.
 */
struct routing {
    struct arena *arena;
    uint32_t references;
    const struct lookup *lookup;
    const bool *kept; /* By slot. */
    const struct route_plan *plan;
    struct stream_list streams;
    const struct variable **variables; /* By index. */
    const bool *waits_with;            /* As in struct source_plan. */
};

/* A param's or a switch's one value, all of a set's members, or a change to a table. */
struct edit {
    const struct variable *variable;
    const struct value *values;
    size_t value_count;
    struct row_change row;
    const char
        *spool; /* For a partitioned table's edition: the file in the state folder with all its rows. */
};

struct update {
    struct arena *arena;
    uint64_t number;
    event_time at; /* The earliest time that it may be given; TIME_MIN if it asks for none. */
    struct active_rules *active_rules; /* NULL if the rules stay as they are. */
    struct routing *routing;           /* There with a list of active rules. */
    struct edit *edits;
    size_t edit_count;

    /* The coordinator's own. */
    GList link;             /* Among the registry's pending updates. */
    struct json_t *message; /* As the history has it; NULL if it changes nothing that can be seen. */
    const char *origin, *warnings;
    struct buffer merged; /* Until it is announced: the origin and text of each message that it took in. */
    GAsyncQueue *replies; /* Where the API waits for the first reply, or NULL. */
    bool may_drop, is_quiet, is_announced;
    bool is_restored; /* It comes from a checkpoint, whose rule history has it. */
    event_time time;
    uint32_t catalog_size;
};

/* From the coordinator to route, and from there to match with `time` raised to what the source has reached.
 */
struct update_offer {
    uint64_t number;
    event_time time;
};

/* From match to the coordinator. */
struct update_report {
    uint64_t number; /* Of the update, or the serial of a member that has finished. */
    event_time time;
    uint64_t dropped;
    event_time stall; /* How long saving a checkpoint took. */
};

extern const struct broadcast_type update_offered, update_timed, update_applied, member_finished,
    barrier_reached;
/* From the coordinator by way of route: a checkpoint holds the updates up to this number, a uint64_t. */
extern const struct broadcast_type updates_safe;
/* From route to match, just before its offer. A match task gets each copy at once, where it gets the offers
 * only when all have come. */
extern const struct broadcast_type update_expected;

/* The next that is pending, or NULL. */
static inline struct update *update_next(const struct update *update) {
    return update->link.next ? update->link.next->data : NULL;
}

/* The list of active rules must be in the update's arena. The update holds a reference to each of its rules.
 */
void update_take_active_rules(struct update *update, struct active_rules *active_rules);

/* The pointer lasts until the next edit is added. */
struct edit *update_add_edit(struct update *update, const struct variable *variable,
                             const struct value *values, size_t count);
/* Copies the row. With no cells, it is the removal of the key. */
void update_add_row(struct update *update, const struct variable *table, struct text key, struct text cells);

#endif
