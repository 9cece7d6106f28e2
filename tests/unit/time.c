/* Reading times, and a partition's watermark. */
#include "base/memory/arena.h"
#include "base/value/timestamp.h"
#include "connectors/source/times.h"
#include "streams/time/watermark.h"
#include "tests/unit/support/harness.h"

static void reads_times_as_producers_write_them(void **state) {
    (void)state;
    static const struct {
        const char *text, *format, *zone, *wanted;
    } rows[] = {
        {"2026-01-05T09:00:03+01:00", NULL, NULL, "2026-01-05T08:00:03.000Z"},
        {"2026-01-05 08:00:02,5", NULL, NULL, "2026-01-05T08:00:02.500Z"},
        {"2026-01-05t08:00:02.123456789z", NULL, NULL, "2026-01-05T08:00:02.123456789Z"},
        {"2026-07-05 08:00:00", NULL, "Europe/Berlin", "2026-07-05T06:00:00.000Z"},
        {"2026-10-25 02:30:00", NULL, "Europe/Berlin", "2026-10-25T01:30:00.000Z"},
        {"2026-07-05T08:00:00Z", NULL, "Europe/Berlin", "2026-07-05T08:00:00.000Z"},
        {"1767600001", NULL, NULL, "2026-01-05T08:00:01.000Z"},
        {"1767600001.25", NULL, NULL, "2026-01-05T08:00:01.250Z"},
        {"1767600001002", NULL, NULL, "2026-01-05T08:00:01.002Z"},
        {"1767600001000003", NULL, NULL, "2026-01-05T08:00:01.000003Z"},
        {"1767600001000000004", NULL, NULL, "2026-01-05T08:00:01.000000004Z"},
        {"05/Jan/2026:09:00:00 +0100", "%d/%b/%Y:%H:%M:%S %z", NULL, "2026-01-05T08:00:00.000Z"},
        {"134120736010000001", NULL, NULL, "2026-01-05T08:00:01.000000100Z"},
        {"116444736000000000", NULL, NULL, "1970-01-01T00:00:00.000Z"},
        {"1767600001.123456", NULL, NULL, "2026-01-05T08:00:01.123456Z"},
        {"1767600001123.456", NULL, NULL, "2026-01-05T08:00:01.123456Z"},
        {"2026-03-29 02:30:00", NULL, "Europe/Berlin", "2026-03-29T01:30:00.000Z"},
        {"2026-03-29 03:00:00", NULL, "Europe/Berlin", "2026-03-29T01:00:00.000Z"},
        {"1/5/2026 8:00:01.25 PM", "%m/%d/%Y %I:%M:%S.%f %p", NULL, "2026-01-05T20:00:01.250Z"},
        {"01/02/2026 08:00", NULL, NULL, ""},
        {"2026-02-30T08:00:00Z", NULL, NULL, ""},
        {"2024-02-29T23:59:59.1234567891Z", NULL, NULL, "2024-02-29T23:59:59.123456789Z"},
        {"2000-12-31", NULL, NULL, "2000-12-31T00:00:00.000Z"},
        {"2100-02-29", NULL, NULL, ""},
        {"2026-13-01", NULL, NULL, ""},
        {"9999-01-01T00:00:00Z", NULL, NULL, ""},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct arena *arena = arena_new();
        struct time_style style = {.format = rows[i].format};
        struct error err;
        struct buffer out = {0};
        struct timestamp stamp;
        assert_true(!rows[i].zone || time_style_set_zone(&style, arena, rows[i].zone, &err));
        if (timestamp_parse(&style, &(struct zone_day){0}, value_of_text(VALUE_STRING, text_of(rows[i].text)),
                            &stamp) == TIMESTAMP_OK)
            time_format(&out, stamp.later);
        buffer_string(&out);
        expect_text(rows[i].text, out.data, rows[i].wanted);
        arena_free(arena);
    }
}

static void refuses_a_format_that_gives_no_full_time(void **state) {
    (void)state;
    static const struct {
        const char *format, *complaint;
    } rows[] = {
        {"%Y-%m-%d", ""},
        {"%b %e %T", ""},
        {"%-d/%-m/%y %r %z", ""},
        {"%Y.%j %H%% %%p", ""},
        {"%c", ""},
        {"%H:%M:%S", "no full date"},
        {"%Y-%m %H:%M", "no full date"},
        {"%j %T", "no full date"},
        {"yyyy-MM-dd HH:mm:ss", "no full date"},
        {"%F %H:%M %p", "%I"},
        {"%F %T %p", "%I"},
        {"%F %l:%M", "add %p"},
        {"%Y-%m-%d %H:%m:%S", "%m twice"},
        {"%F %M:%S", "no hour"},
        {"%F %H:%S", "no minutes"},
        {"%G-%m-%d", "write %Y"},
        {"%F %T.%L", "`%L`"},
        {"%F %", "`%`"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error err = {""};
        bool ok = time_style_set_format(&(struct time_style){0}, rows[i].format, &err);
        assert_int_equal(ok, !*rows[i].complaint);
        expect_part(rows[i].format, strdup(err.message), rows[i].complaint);
    }
}

/* Lord Howe goes back by half an hour, and Moscow once went back with no summer time to end. */
static void every_instant_is_a_reading_of_its_local_time(void **state) {
    (void)state;
    static const char *const zones[] = {"Europe/Berlin", "Europe/Dublin", "Europe/Moscow",
                                        "America/Sao_Paulo", "Australia/Lord_Howe"};
    struct arena *arena = arena_new();
    struct buffer text = {0};
    struct zone_day day = {0};
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        struct time_style style = {0};
        size_t repeated = 0;
        assert_true(time_style_set_zone(&style, arena, zones[i], &(struct error){""}));
        for (event_time start = 1388534400 * SECOND, time = start; time < start + 365 * DAY;
             time += 30 * MINUTE) {
            struct timestamp stamp;
            int64_t local = time_local_seconds(style.zone, time);
            text.size = 0;
            time_format(&text, local * SECOND);
            text.size--;
            assert_int_equal(
                timestamp_parse(&style, &day, value_of_text(VALUE_STRING, buffer_text(&text)), &stamp),
                TIMESTAMP_OK);
            assert_true(time == stamp.earlier || time == stamp.later);
            assert_int_equal(time_local_seconds(style.zone, stamp.earlier), local);
            assert_int_equal(time_local_seconds(style.zone, stamp.later), local);
            repeated += stamp.earlier < stamp.later;
        }
        assert_in_range(repeated, 2, 4);
    }
    buffer_fini(&text);
    arena_free(arena);
}

static const struct time_policy policy = {2 * SECOND, 5 * SECOND, false, 5 * MINUTE};

/* Returns the second that the event is given. */
static int64_t judge(struct timeline *timeline, int64_t now, int64_t second, enum timeliness wanted) {
    event_time time = second * SECOND;
    assert_int_equal(timeline_judge(timeline, &policy, now * SECOND, &time), wanted);
    return time / SECOND;
}

static void a_late_event_happens_at_the_watermark(void **state) {
    (void)state;
    struct timeline timeline = timeline_from(TIME_MIN);
    judge(&timeline, 100, 50, EVENT_ON_TIME);
    assert_int_equal(judge(&timeline, 100, 48, EVENT_ON_TIME), 48);
    assert_int_equal(judge(&timeline, 100, 47, EVENT_LATE), 48);
}

static void catch_up(struct timeline *timeline, const struct time_policy *chosen, event_time checked_at) {
    timeline_caught_up(timeline, &(struct straggling){0}, chosen, &(struct source_view){0}, checked_at);
}

static void an_event_from_the_future_moves_nothing(void **state) {
    (void)state;
    struct timeline timeline = timeline_from(TIME_MIN);
    judge(&timeline, 100, 99, EVENT_ON_TIME);
    assert_int_equal(judge(&timeline, 104, 4000000000, EVENT_FUTURE), 99);
    assert_int_equal(timeline.watermark, 97 * SECOND);
    catch_up(&timeline, &policy, 106 * SECOND);
    assert_int_equal(timeline.watermark, 99 * SECOND);
}

static void quiet_counts_only_while_in_sight(void **state) {
    (void)state;
    struct timeline timeline = timeline_from(TIME_MIN);
    catch_up(&timeline, &policy, 100 * SECOND);
    catch_up(&timeline, &policy, 104 * SECOND);
    assert_true(timeline.watermark == TIME_MIN);
    catch_up(&timeline, &policy, 105 * SECOND);
    assert_int_equal(timeline.watermark, 98 * SECOND);
    timeline_lost_sight(&timeline);
    catch_up(&timeline, &policy, 500 * SECOND);
    catch_up(&timeline, &policy, 504 * SECOND);
    assert_int_equal(timeline.watermark, 98 * SECOND);
    catch_up(&timeline, &(struct time_policy){2 * SECOND, TIME_MAX, false, 5 * MINUTE}, 900 * SECOND);
    assert_int_equal(timeline.watermark, 98 * SECOND);
}

static void a_live_partition_takes_the_repeated_hour_that_it_is_in(void **state) {
    (void)state;
    const struct timestamp stamp = {DAY, DAY + HOUR, false};
    static const struct {
        event_time newest, now, wanted;
    } rows[] = {
        {TIME_MIN, DAY + SECOND, DAY},
        {TIME_MIN, DAY + HOUR + SECOND, DAY + HOUR},
        {TIME_MIN, 2 * DAY, DAY},
        {DAY + 5 * MINUTE, DAY + 5 * MINUTE, DAY},
        {DAY + 50 * MINUTE, DAY + HOUR, DAY + HOUR},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct timeline timeline = {TIME_MIN, rows[i].newest, TIME_MAX};
        assert_int_equal(time_settle(stamp, &timeline, &policy, rows[i].now), rows[i].wanted);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_times_as_producers_write_them),
        cmocka_unit_test(refuses_a_format_that_gives_no_full_time),
        cmocka_unit_test(every_instant_is_a_reading_of_its_local_time),
        cmocka_unit_test(a_live_partition_takes_the_repeated_hour_that_it_is_in),
        cmocka_unit_test(a_late_event_happens_at_the_watermark),
        cmocka_unit_test(an_event_from_the_future_moves_nothing),
        cmocka_unit_test(quiet_counts_only_while_in_sight),
    };
    return RUN_TESTS(tests);
}
