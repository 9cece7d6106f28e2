/* Notes which of the fields that rules read have had a value in a task's events, and publishes that as
 * meters.
 *
 * Once a stream has shown all its fields, an event costs one test. Until then it costs a look at its filled
 * slots, and a few events are searched for the names that they do have. It belongs to one task. */
#ifndef WEIR_CEP_FIELDS_PRESENCE_H
#define WEIR_CEP_FIELDS_PRESENCE_H

#include <glib.h>

#include "base/event/event.h"
#include "base/report/meters.h"
#include "patterns/route/plan.h"
#include "streams/checkpoint/checkpoint.h"

/* Their labels are the stream and the field. The second has the nearest name too, or an empty one. Each task
 * speaks for itself, so a field is missing only if no task has seen it. */
extern const struct meter_family field_seen_family, field_missing_family;

/* What comes before a rule's name in the label for the stream of its alerts. */
#define ALERTS_OF "rule "

struct field_presence {
    struct meters *meters;
    bool is_for_alerts;  /* It takes the alerts that rules read, and not the input. */
    GHashTable *entries; /* By stream and field. */
    uint64_t plan_count;
    struct stream_presence **streams; /* By index. NULL for one that lacks no field. */
    uint32_t stream_count;
};

void field_presence_init(struct field_presence *presence, struct meters *meters, bool is_for_alerts);
/* Its meters stay, for the summary. */
void field_presence_fini(struct field_presence *presence);
/* Keeps what it knows of the fields that the plan's rules still read. */
void field_presence_use(struct field_presence *presence, const struct route_plan *plan,
                        struct stream_list streams);
void field_presence_save(const struct field_presence *presence, struct checkpoint *checkpoint);
/* After field_presence_use(). The checkpoint may be NULL. */
void field_presence_restore(struct field_presence *presence, const struct checkpoint *checkpoint);

void field_presence_look_at(struct field_presence *presence, const struct decoded *event);

static inline void field_presence_take(struct field_presence *presence, const struct decoded *event) {
    if (presence->streams[event->position.stream]) field_presence_look_at(presence, event);
}

#endif
