/* When each source has delivered, over all its partitions, and so whether it has an outage: it has delivered
 * steadily, and has then fallen silent everywhere at once. Its devices have not all died, so its time is
 * held.
 *
 * A source's partitions are spread over readers, which may be on several hosts. All that is kept are times
 * that only rise, so copies merge in any order. Any thread may use it. It is told the wall time. */
#ifndef WEIR_STREAMS_TIME_ACTIVITY_H
#define WEIR_STREAMS_TIME_ACTIVITY_H

#include "base/value/wire.h"
#include "streams/time/watermark.h"

struct activity;

struct activity *activity_new(void);
void activity_free(struct activity *activity);

/* A reader has taken events. `newest` is the latest time that its partitions have brought. */
void activity_deliver(struct activity *activity, const char *source, const struct time_policy *policy,
                      event_time now, event_time newest);
/* At `checked_at`, all of the reader's partitions were read to their ends, and quiet. */
void activity_confirm_quiet(struct activity *activity, const char *source, uint32_t reader,
                            event_time checked_at);
/* At `now`, the reader knew the offset from which it reads each of its partitions. */
void activity_confirm_start(struct activity *activity, const char *source, uint32_t reader, event_time now);
/* Whether all readers have done so since that time. What they confirmed before it may be of an earlier run.
 */
bool activity_has_started(struct activity *activity, const char *source, uint32_t readers, event_time since);
struct source_view activity_view(struct activity *activity, const char *source,
                                 const struct time_policy *policy, event_time now);

enum outage_change { OUTAGE_UNCHANGED, OUTAGE_BEGAN, OUTAGE_ENDED, OUTAGE_OUTLASTED_PATIENCE };

struct outage {
    enum outage_change change;
    bool is_open;
    event_time since; /* The last delivery before it. */
};

/* Gives each change once. An outage begins only when all the readers have confirmed the silence, since one
 * that is held up or cut off may have events to read. */
struct outage activity_take_outage(struct activity *activity, const char *source,
                                   const struct time_policy *policy, uint32_t readers, event_time now);

/* For another host, or for a checkpoint. */
void activity_write(struct activity *activity, struct buffer *out);
void activity_merge(struct activity *activity, struct wire *wire);

#endif
