/* The event time of one partition: its watermark, and the judgement of each event against it. It is told the
 * wall time where that has a say, and reads no clock. */
#ifndef WEIR_STREAMS_TIME_WATERMARK_H
#define WEIR_STREAMS_TIME_WATERMARK_H

#include "base/time/event_time.h"

struct time_policy {
    event_time lateness; /* TIME_MAX takes events in any order. */
    event_time idle;     /* TIME_MAX is `never`. */
    bool reject_late;
};

struct timeline {
    event_time watermark;
    event_time newest;      /* The latest time that an event has brought, late or not; TIME_MIN at first. */
    event_time quiet_since; /* Wall time; TIME_MAX while it is not known. */
};

enum timeliness { EVENT_ON_TIME, EVENT_LATE, EVENT_FUTURE };

/* No event will be delivered before `floor`. */
struct timeline timeline_from(event_time floor);
/* Replaces the time of a late or future event by the one at which it is to be delivered. `now` is TIME_MAX in
 * a replay.
 */
enum timeliness timeline_judge(struct timeline *timeline, const struct time_policy *policy, event_time now,
                               event_time *time);
/* Everything that the partition held at the wall time `checked_at` has been read. */
void timeline_caught_up(struct timeline *timeline, const struct time_policy *policy, event_time checked_at);
/* The partition has been out of sight, and its producers may have been cut off too: the quiet period starts
 * anew. */
void timeline_lost_sight(struct timeline *timeline);

#endif
