#include "streams/time/watermark.h"

struct timeline timeline_from(event_time floor) {
    return (struct timeline){floor, TIME_MIN, TIME_MAX};
}

/* An event that cannot move time does not end the quiet either, or a producer with a wrong clock would stop
 * time for all. One that is late but newer than those before it is part of old data that is still being
 * loaded. */
enum timeliness timeline_judge(struct timeline *timeline, const struct time_policy *policy, event_time now,
                               event_time *time) {
    if (*time > time_add(now, policy->lateness)) {
        event_time latest = time_max(timeline->newest, timeline->watermark);
        *time = timeline->newest == TIME_MIN ? time_max(latest, now) : latest;
        return EVENT_FUTURE;
    }
    bool late = *time < timeline->watermark;
    if (!late || *time > timeline->newest) timeline->quiet_since = now;
    timeline->newest = time_max(timeline->newest, *time);
    if (late) {
        *time = timeline->watermark;
        return EVENT_LATE;
    }
    if (policy->lateness != TIME_MAX)
        timeline->watermark = time_max(timeline->watermark, time_add(*time, -policy->lateness));
    return EVENT_ON_TIME;
}

void timeline_caught_up(struct timeline *timeline, const struct time_policy *policy, event_time checked_at) {
    if (timeline->quiet_since == TIME_MAX) timeline->quiet_since = checked_at;
    if (checked_at < time_add(timeline->quiet_since, policy->idle)) return;
    timeline->watermark =
        time_max(timeline->watermark, time_add(checked_at - policy->idle, -policy->lateness));
}

void timeline_lost_sight(struct timeline *timeline) {
    timeline->quiet_since = TIME_MAX;
}
