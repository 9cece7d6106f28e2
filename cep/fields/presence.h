/* Notes which of the fields that rules read have had a value in a task's events, and publishes that as
 * meters.
 *
 * Once a stream has shown all its fields, an event costs one test. Until then it costs a look at its filled
 * slots, and a few events are searched for the names that they do have. A census belongs to one task. */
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

struct census {
    struct meters *meters;
    bool is_for_alerts;  /* It takes the alerts that rules read, and not the input. */
    GHashTable *entries; /* By stream and field. */
    uint64_t plan_count;
    struct stream_census **streams; /* By index. NULL for one that lacks no field. */
    uint32_t stream_count;
};

void census_init(struct census *census, struct meters *meters, bool is_for_alerts);
/* Its meters stay, for the summary. */
void census_fini(struct census *census);
/* Keeps what it knows of the fields that the plan's rules still read. */
void census_use(struct census *census, const struct route_plan *plan, struct stream_list streams);
void census_save(const struct census *census, struct checkpoint *checkpoint);
/* After census_use(). The checkpoint may be NULL. */
void census_restore(struct census *census, const struct checkpoint *checkpoint);

void census_look_at(struct census *census, const struct decoded *event);

static inline void census_take(struct census *census, const struct decoded *event) {
    if (census->streams[event->position.stream]) census_look_at(census, event);
}

#endif
