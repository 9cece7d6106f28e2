#include "streams/time/activity.h"

#include <glib.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory/alloc.h"
#include "streams/graph/graph.h"

/* A source's marks, which start at zero. All but NEWEST are wall times. Checkpoints have them in this order.
 */
enum mark {
    NEWEST,
    DELIVERED_AT,
    STEADY_SINCE, /* It has brought current events in every `idle` period from then to DELIVERED_AT. */
    BACK_AT,
    OPENED, /* These two name an outage by the last delivery before it. */
    CLOSED,
    QUIET_AT, /* These two have one for each reader. */
    STARTED_AT = QUIET_AT + PARALLELISM_MAX,
    MARKS = STARTED_AT + PARALLELISM_MAX
};

struct activity {
    pthread_mutex_t lock;
    GHashTable *marks; /* By source. */
};

struct activity *activity_new(void) {
    struct activity *activity = alloc_bytes(sizeof *activity);
    *activity = (struct activity){PTHREAD_MUTEX_INITIALIZER,
                                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free)};
    return activity;
}

void activity_free(struct activity *activity) {
    g_hash_table_unref(activity->marks);
    free(activity);
}

static event_time *lock_marks(struct activity *activity, const char *source) {
    pthread_mutex_lock(&activity->lock);
    event_time *marks = g_hash_table_lookup(activity->marks, source);
    if (!marks)
        g_hash_table_insert(activity->marks, g_strdup(source), marks = alloc_zeroed(MARKS, sizeof *marks));
    return marks;
}

static void advance(event_time *mark, event_time time) {
    *mark = time_max(*mark, time);
}

/* Whether a silence until `time` is an outage that is still waited for. The periods of a minute can all have
 * a delivery when the first and the last are one period less apart. With a long `idle` that would be true of
 * a lone event, so it takes at least two whole periods. */
static bool is_awaited(const event_time *marks, const struct time_policy *policy, event_time time) {
    event_time last = marks[DELIVERED_AT],
               steady_for = time_max(MINUTE - policy->idle, time_add(policy->idle, policy->idle));
    return last >= time_add(marks[STEADY_SINCE], steady_for) && time >= time_add(last, policy->idle) &&
           time < time_add(last, policy->patience);
}

/* Old events show how fast a backlog is read, and not that the producers are steady. */
void activity_deliver(struct activity *activity, const char *source, const struct time_policy *policy,
                      event_time now, event_time newest) {
    event_time *marks = lock_marks(activity, source);
    advance(&marks[NEWEST], newest);
    if (is_awaited(marks, policy, now)) advance(&marks[BACK_AT], now);
    if (now >= time_add(marks[DELIVERED_AT], policy->idle) || marks[NEWEST] < quiet_watermark(policy, now))
        advance(&marks[STEADY_SINCE], now);
    advance(&marks[DELIVERED_AT], now);
    pthread_mutex_unlock(&activity->lock);
}

void activity_confirm_quiet(struct activity *activity, const char *source, uint32_t reader,
                            event_time checked_at) {
    advance(&lock_marks(activity, source)[QUIET_AT + reader], checked_at);
    pthread_mutex_unlock(&activity->lock);
}

void activity_confirm_start(struct activity *activity, const char *source, uint32_t reader, event_time now) {
    advance(&lock_marks(activity, source)[STARTED_AT + reader], now);
    pthread_mutex_unlock(&activity->lock);
}

bool activity_has_started(struct activity *activity, const char *source, uint32_t readers, event_time since) {
    const event_time *marks = lock_marks(activity, source);
    bool has_started = true;
    for (uint32_t i = 0; i < readers; i++) has_started &= marks[STARTED_AT + i] >= since;
    pthread_mutex_unlock(&activity->lock);
    return has_started;
}

struct source_view activity_view(struct activity *activity, const char *source,
                                 const struct time_policy *policy, event_time now) {
    const event_time *marks = lock_marks(activity, source);
    struct source_view view = {marks[NEWEST], marks[BACK_AT], is_awaited(marks, policy, now)};
    pthread_mutex_unlock(&activity->lock);
    return view;
}

struct outage activity_take_outage(struct activity *activity, const char *source,
                                   const struct time_policy *policy, uint32_t readers, event_time now) {
    event_time *marks = lock_marks(activity, source), quiet_at = now;
    for (uint32_t i = 0; i < readers; i++) quiet_at = time_min(quiet_at, marks[QUIET_AT + i]);
    enum outage_change change = OUTAGE_UNCHANGED;
    if (marks[OPENED] > marks[CLOSED]) {
        if (now >= time_add(marks[OPENED], policy->patience)) change = OUTAGE_OUTLASTED_PATIENCE;
        if (marks[DELIVERED_AT] > marks[OPENED]) change = OUTAGE_ENDED;
        if (change) marks[CLOSED] = marks[OPENED];
    } else if (marks[DELIVERED_AT] > marks[OPENED] && is_awaited(marks, policy, quiet_at) &&
               is_awaited(marks, policy, now)) {
        change = OUTAGE_BEGAN;
        marks[OPENED] = marks[DELIVERED_AT];
    }
    struct outage outage = {change, marks[OPENED] > marks[CLOSED], marks[OPENED]};
    pthread_mutex_unlock(&activity->lock);
    return outage;
}

static void write_marks(void *source, void *marks, void *out) {
    wire_put_string(out, source);
    for (size_t i = 0; i < MARKS; i++) wire_put_signed(out, ((const event_time *)marks)[i]);
}

void activity_write(struct activity *activity, struct buffer *out) {
    pthread_mutex_lock(&activity->lock);
    wire_put(out, g_hash_table_size(activity->marks));
    g_hash_table_foreach(activity->marks, write_marks, out);
    pthread_mutex_unlock(&activity->lock);
}

void activity_merge(struct activity *activity, struct wire *wire) {
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        event_time *marks = lock_marks(activity, wire_get_string(wire));
        for (size_t i = 0; i < MARKS; i++) advance(&marks[i], wire_get_signed(wire));
        pthread_mutex_unlock(&activity->lock);
    }
}
