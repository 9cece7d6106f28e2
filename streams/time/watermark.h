/* The event time of one partition: its watermark, and the judgement of each event against it. It is told the
 * wall time where that has a say, and reads no clock. */
#ifndef WEIR_STREAMS_TIME_WATERMARK_H
#define WEIR_STREAMS_TIME_WATERMARK_H

#include "base/time/event_time.h"

struct time_policy {
    event_time lateness; /* TIME_MAX takes events in any order. */
    event_time idle;     /* TIME_MAX is `never`. */
    bool reject_late;
    event_time patience; /* Bounds the waits for an outage, and for a partition whose events are old. */
};

struct timeline {
    event_time watermark;
    event_time newest;      /* The latest time that an event has brought, late or not; TIME_MIN at first. */
    event_time quiet_since; /* Wall time; TIME_MAX while it is not known. */
};

/* What all the partitions of a source have brought. */
struct source_view {
    event_time newest;
    event_time back_at; /* The wall time at which its last outage ended. */
    bool has_outage;
};

/* A partition's wait for current events, while it is read to its end and the rest of its source has them. It
 * starts zeroed. */
struct straggling {
    event_time since; /* Wall time; zero while there is no such wait. */
    bool is_overdue;  /* The patience is over, so the watermark follows the clock. */
};

enum timeliness { EVENT_ON_TIME, EVENT_LATE, EVENT_FUTURE };

/* No event will be delivered before `floor`. */
struct timeline timeline_from(event_time floor);
/* Replaces the time of a late or future event by the one at which it is to be delivered. `now` is TIME_MAX in
 * a replay.
 */
enum timeliness timeline_judge(struct timeline *timeline, const struct time_policy *policy, event_time now,
                               event_time *time);
/* Everything that the partition held at the wall time `checked_at` has been read. Returns whether it is
 * quiet. Then its watermark follows the clock, but during an outage only to just after its source's newest
 * event. */
bool timeline_caught_up(struct timeline *timeline, struct straggling *straggling,
                        const struct time_policy *policy, const struct source_view *source,
                        event_time checked_at);
/* Where a quiet partition's watermark is at a wall time. An event that is no earlier is current. */
event_time quiet_watermark(const struct time_policy *policy, event_time now);
/* The partition has been out of sight, and its producers may have been cut off too: the quiet period starts
 * anew. */
void timeline_lost_sight(struct timeline *timeline);

#endif
