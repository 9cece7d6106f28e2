/* How long a loss is a problem, on a clock that the test sets. */
#include "cep/health/losses.h"

#include "tests/unit/support/harness.h"
#include "tests/unit/support/status.h"

static const event_time START = 1767600000 * SECOND;

struct test_clock {
    struct clock clock;
    event_time now;
};

static event_time read_clock(const struct clock *clock) {
    return ((const struct test_clock *)clock)->now;
}

#define PARTITION                                                                                            \
    { "source", "topic", "partition" }
static const struct meter_family EVENTS = {"weir_partition_events_total", .labels = PARTITION},
                                 REJECTED = {"weir_partition_rejected_total", .labels = PARTITION},
                                 LATE = {"weir_partition_late_total", .labels = PARTITION},
                                 REJECTS_LATE = {"weir_source_rejects_late", .labels = {"source"}},
                                 SHED = {"weir_rule_shed_matches_total", .labels = {"rule"}},
                                 UNPLACED = {"weir_rule_unplaced_events_total", .labels = {"rule"}},
                                 LIMIT = {"weir_limit_losses_total", .labels = {"limit"}},
                                 DROPPED = {"weir_sink_dropped_total", .labels = {"sink"}},
                                 OLDEST = {"weir_sink_oldest_timestamp_seconds", .labels = {"sink"}},
                                 REFUSED = {"weir_file_refused", .labels = {"file"}},
                                 REFUSALS = {"weir_file_refusals_total", .labels = {"file"}},
                                 NEW_LAYOUT = {0};

/* At so many seconds a meter gets a value. If `problems` is not NULL, a sample follows. */
struct step {
    int second;
    const struct meter_family *family;
    const char *name;
    int64_t value;
    const char *problems;
};

static void follow(const struct step *steps, size_t count) {
    struct test_clock clock = {{read_clock, read_clock}, START};
    struct meters *meters = meters_new();
    struct losses *losses = losses_new();
    for (const struct step *step = steps; step < steps + count; step++) {
        clock.now = START + step->second * SECOND;
        if (step->family == &NEW_LAYOUT) {
            losses_change_meters(losses);
            meters_free(meters);
            meters = meters_new();
        } else if (step->family) {
            meter_set(meters_use(meters, step->family, (const char *[]){step->name, "t", "0"}), step->value);
        }
        if (!step->problems) continue;
        char name[32];
        g_snprintf(name, sizeof name, "at %d s", step->second);
        losses_sample(losses, meters, &clock.clock);
        expect_text(name, problems_at(meters, clock.now, clock.now), step->problems);
    }
    losses_free(losses);
    meters_free(meters);
}

static void a_loss_is_a_problem_for_five_minutes(void **state) {
    (void)state;
    const struct step steps[] = {
        {0, &SHED, "r", 0, ""},
        {10, &SHED, "r", 1, "The rule `r` has lost 1 started match at a limit in the last five minutes."},
        {100, &SHED, "r", 8, "The rule `r` has lost 8 started matches at a limit in the last five minutes."},
        {101, &NEW_LAYOUT, NULL, 0,
         "The rule `r` has lost 8 started matches at a limit in the last five minutes."},
        {102, &SHED, "r", 2, "The rule `r` has lost 10 started matches at a limit in the last five minutes."},
        {401, NULL, NULL, 0, "The rule `r` has lost 2 started matches at a limit in the last five minutes."},
        {402, NULL, NULL, 0, ""},
        {500, &LIMIT, "regex", 3,
         "In the last five minutes there were regex matches given up at the limit of their work: 3."},
        {800, &DROPPED, "pager", 1,
         "The sink `pager` has dropped 1 alert in the last five minutes. The log says why."},
        {1100, NULL, NULL, 0, ""},
        {1200, &UNPLACED, "r", 2,
         "The rule `r` could not place 2 late events in the last five minutes. The log gives the `lateness` "
         "that it needs."},
        {1500, NULL, NULL, 0, ""},
    };
    follow(steps, COUNT_OF(steps));
}

static void only_a_recent_share_of_rejected_records_counts(void **state) {
    (void)state;
    static const char over[] = "Over 1% of the records of the source `s` were rejected, 2 in the last five "
                               "minutes. The log says why.";
    const struct step steps[] = {
        {0, &REJECTS_LATE, "s", 0, NULL},
        {0, &EVENTS, "s", 990000, NULL},
        {0, &LATE, "s", 5, NULL},
        {0, &REJECTED, "s", 10000, ""},
        {1000, &EVENTS, "s", 990100, NULL},
        {1000, &REJECTED, "s", 10002, over},
        {1299, &EVENTS, "s", 5000000, over},
        {1300, NULL, NULL, 0, ""},
        {1301, &REJECTED, "s", 10004, ""},
    };
    follow(steps, COUNT_OF(steps));
}

static void late_events_are_lost_if_their_source_rejects_them(void **state) {
    (void)state;
    const struct step steps[] = {
        {0, &REJECTS_LATE, "s", 1, NULL},
        {0, &LATE, "s", 1, "The source `s` has dropped 1 late event in the last five minutes."},
        {300, NULL, NULL, 0, ""},
    };
    follow(steps, COUNT_OF(steps));
}

static void a_condition_is_a_problem_while_it_lasts_and_five_minutes_more(void **state) {
    (void)state;
    static const char refused[] =
        "The table file `t.csv` is refused, so its last good version stays in force. The log says why.",
                      was_refused[] = "The table file `t.csv` was refused in the last five minutes.",
                      was_slow[] =
                          "In the last five minutes, the sink `pager` kept alerts waiting for over a minute.";
    const struct step steps[] = {
        {0, &REFUSALS, "t.csv", 1, NULL},
        {0, &REFUSED, "t.csv", 1, refused},
        {9000, NULL, NULL, 0, refused},
        {9001, &REFUSED, "t.csv", 0, was_refused},
        {9299, NULL, NULL, 0, was_refused},
        {9300, NULL, NULL, 0, ""},
        {9400, &REFUSALS, "the rule files", 1, "A rule file was refused in the last five minutes."},
        {10000, &OLDEST, "pager", START + 9940 * SECOND, ""},
        {10001, NULL, NULL, 0, "The sink `pager` is too slow, with 0 alerts waiting, the oldest for 1m1s."},
        {10002, &OLDEST, "pager", METER_UNKNOWN, was_slow},
        {10301, NULL, NULL, 0, ""},
    };
    follow(steps, COUNT_OF(steps));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loss_is_a_problem_for_five_minutes),
        cmocka_unit_test(only_a_recent_share_of_rejected_records_counts),
        cmocka_unit_test(late_events_are_lost_if_their_source_rejects_them),
        cmocka_unit_test(a_condition_is_a_problem_while_it_lasts_and_five_minutes_more)};
    return RUN_TESTS(tests);
}
