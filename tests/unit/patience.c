/* The two waits that `patience` bounds, on a clock that the test sets. The source has two partitions, each on
 * a host of its own. */
#include "streams/time/activity.h"
#include "tests/unit/support/harness.h"

enum { HOSTS = 2, SPELLS_MAX = 4 };

static const event_time START = 1767600000 * SECOND;

/* A partition gets an event every so many seconds, which is `age` seconds old. */
struct spell {
    int host, from, to, every, age;
};

struct story {
    const char *name;
    struct spell spells[SPELLS_MAX];
    int64_t until;
    const char *wanted;   /* The changes of the outage, and the least watermark at the end. */
    int64_t lagging_from; /* From then on, unless it is zero, the second host is not at the end of its log. */
};

struct host {
    struct activity *activity;
    struct timeline timeline;
    struct straggling straggling;
};

static const struct time_policy policy = {2 * SECOND, 5 * SECOND, false, 100 * SECOND};

static void copy_activity(struct activity *to, struct activity *from) {
    struct buffer bytes = {0};
    activity_write(from, &bytes);
    struct wire wire = {buffer_text(&bytes), false};
    activity_merge(to, &wire);
    assert_false(wire.failed);
    buffer_fini(&bytes);
}

static void deliver(struct host *hosts, const struct spell *spell, int second) {
    if (!spell->every || second < spell->from || second > spell->to || (second - spell->from) % spell->every)
        return;
    struct host *host = &hosts[spell->host];
    event_time now = START + second * SECOND, time = now - spell->age * SECOND;
    timeline_judge(&host->timeline, &policy, now, &time);
    activity_deliver(host->activity, "s", &policy, now, host->timeline.newest);
}

static void observe(struct host *hosts, uint32_t index, event_time now) {
    struct host *host = &hosts[index];
    struct source_view view = activity_view(host->activity, "s", &policy, now);
    if (timeline_caught_up(&host->timeline, &host->straggling, &policy, &view, now))
        activity_confirm_quiet(host->activity, "s", index, now);
}

static void follow(const struct story *story) {
    static const char *const changes[] = {
        [OUTAGE_BEGAN] = "began", [OUTAGE_ENDED] = "ended", [OUTAGE_OUTLASTED_PATIENCE] = "outlasted"};
    struct host hosts[HOSTS];
    struct buffer told = {0};
    for (size_t i = 0; i < HOSTS; i++) hosts[i] = (struct host){activity_new(), timeline_from(TIME_MIN), {0}};
    for (int second = 0; second <= story->until; second++) {
        event_time now = START + second * SECOND;
        for (size_t i = 0; i < SPELLS_MAX; i++) deliver(hosts, &story->spells[i], second);
        copy_activity(hosts[1].activity, hosts[0].activity);
        if (!story->lagging_from || second < story->lagging_from) observe(hosts, 1, now);
        copy_activity(hosts[0].activity, hosts[1].activity);
        observe(hosts, 0, now);
        struct outage outage = activity_take_outage(hosts[0].activity, "s", &policy, HOSTS, now);
        if (outage.change) buffer_printf(&told, "%s at %d, ", changes[outage.change], second);
    }
    event_time least = time_min(hosts[0].timeline.watermark, hosts[1].timeline.watermark) - START;
    buffer_printf(&told, "%s %d", least % SECOND ? "just after" : "at", (int)(least / SECOND));
    expect_text(story->name, strdup(buffer_string(&told)), story->wanted);
    buffer_fini(&told);
    for (size_t i = 0; i < HOSTS; i++) activity_free(hosts[i].activity);
}

static void an_outage_holds_time(void **state) {
    (void)state;
    static const struct story stories[] = {
        {"waiting events are matched", {{0, 0, 60, 1, 0}}, 159, "began at 65, just after 60", 0},
        {"the patience ends", {{0, 0, 60, 1, 0}}, 160, "began at 65, outlasted at 160, at 153", 0},
        {"the other partition has `idle` to come back",
         {{0, 0, 60, 1, 0}, {0, 80, 99, 1, 0}},
         84,
         "began at 65, ended at 80, just after 60",
         0},
        {"and no more", {{0, 0, 60, 1, 0}, {0, 80, 99, 1, 0}}, 85, "began at 65, ended at 80, at 78", 0},
        {"steady only together", {{0, 0, 64, 8, 0}, {1, 4, 64, 8, 0}}, 90, "began at 69, just after 64", 0},
        {"one partition goes on", {{0, 0, 60, 1, 0}, {1, 0, 90, 1, 0}}, 90, "at 83", 0},
        {"less than a minute", {{0, 0, 50, 1, 0}}, 90, "at 83", 0},
        {"a gap in the last minute", {{0, 0, 30, 1, 0}, {0, 36, 70, 1, 0}}, 90, "at 83", 0},
        {"old events", {{0, 0, 70, 1, 1000}}, 90, "at 83", 0},
        {"a reader that lags", {{0, 0, 60, 1, 0}, {1, 0, 60, 1, 0}}, 90, "at 58", 61},
        {"twice",
         {{0, 0, 60, 1, 0}, {1, 70, 130, 1, 0}},
         150,
         "began at 65, ended at 70, began at 135, just after 130",
         0},
    };
    for (size_t i = 0; i < COUNT_OF(stories); i++) follow(&stories[i]);
}

static void old_events_hold_time_for_the_patience(void **state) {
    (void)state;
    static const struct story stories[] = {
        {"it is waited for", {{0, 0, 200, 1, 0}, {1, 0, 200, 1, 1000}}, 99, "at -903", 0},
        {"and then no longer", {{0, 0, 200, 1, 0}, {1, 0, 200, 1, 1000}}, 100, "at 93", 0},
        {"nor later", {{0, 0, 200, 1, 0}, {1, 0, 200, 1, 1000}}, 200, "at 193", 0},
        {"a lone current event", {{0, 10, 10, 1, 0}, {1, 0, 200, 1, 1000}}, 110, "at 103", 0},
        {"they are late anyway", {{0, 0, 200, 1, 0}, {1, 30, 200, 1, 1000}}, 60, "at 53", 0},
        {"all are old", {{0, 0, 200, 1, 500}, {1, 0, 200, 1, 1000}}, 200, "at -802", 0},
        {"it is not read to its end", {{0, 0, 200, 1, 0}, {1, 0, 200, 1, 1000}}, 200, "at -802", 50},
        {"it has been current since",
         {{0, 0, 200, 1, 0}, {1, 0, 50, 1, 1000}, {1, 51, 60, 1, 0}, {1, 61, 70, 1, 1}},
         70,
         "at 67",
         0},
    };
    for (size_t i = 0; i < COUNT_OF(stories); i++) follow(&stories[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_outage_holds_time),
                                       cmocka_unit_test(old_events_hold_time_for_the_patience)};
    return RUN_TESTS(tests);
}
