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

event_time quiet_watermark(const struct time_policy *policy, event_time now) {
    return policy->idle == TIME_MAX ? TIME_MIN : time_add(now - policy->idle, -policy->lateness);
}

/* The partitions of a source do not all come back at once, so after an outage the quiet period starts anew.
 */
bool timeline_caught_up(struct timeline *timeline, struct straggling *straggling,
                        const struct time_policy *policy, const struct source_view *source,
                        event_time checked_at) {
    bool was_in_sight = timeline->quiet_since != TIME_MAX;
    if (!was_in_sight) timeline->quiet_since = checked_at;
    event_time current = quiet_watermark(policy, checked_at);
    bool is_quiet = checked_at >= time_add(time_max(timeline->quiet_since, source->back_at), policy->idle);
    if (is_quiet || !was_in_sight || timeline->newest >= current) {
        straggling->since = 0;
    } else if (!straggling->since && source->newest >= current) {
        straggling->since = checked_at;
    }
    /* One that is only about to count as quiet keeps its whole quiet period, however short the patience. */
    bool has_waited = checked_at >= time_add(straggling->since, time_max(policy->patience, policy->idle));
    /* Nothing is gained by a wait for events that are far behind the watermark already, as after a restart.
     */
    bool is_in_vain =
        policy->patience != TIME_MAX && timeline->newest < time_add(timeline->watermark, -policy->idle);
    straggling->is_overdue =
        straggling->since && (has_waited || (is_in_vain && timeline->newest != TIME_MIN));
    if (source->has_outage) current = time_min(current, time_add(source->newest, 1));
    if (is_quiet || straggling->is_overdue) timeline->watermark = time_max(timeline->watermark, current);
    return is_quiet;
}

void timeline_lost_sight(struct timeline *timeline) {
    timeline->quiet_since = TIME_MAX;
}
