/* What the status makes of the meters, in the cases that take minutes to come about. */
#include <stdlib.h>

#include "base/time/clock.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/status.h"

enum { METERS_MAX = 6 };

/* A timestamp is given as its age. */
struct sample {
    const char *name, *labels[METER_LABELS_MAX];
    int64_t value;
};

static const char WATERMARK[] = "weir_partition_watermark_timestamp_seconds",
                  LAG[] = "weir_partition_lag_records";

static char *problems_of(const struct sample *samples) {
    struct meters *meters = meters_new();
    struct meter_family families[METERS_MAX] = {0};
    event_time now = clock_wall(clock_system());
    for (size_t i = 0; i < METERS_MAX && samples[i].name; i++) {
        int64_t value = samples[i].value;
        families[i].name = samples[i].name;
        memcpy((void *)families[i].labels, (const void *)samples[i].labels, sizeof samples[i].labels);
        bool is_age = strstr(samples[i].name, "timestamp") && value != METER_UNKNOWN && value != TIME_MAX;
        meter_set(meters_use(meters, &families[i], samples[i].labels), is_age ? now - value : value);
    }
    char *problems = problems_at(meters, now - DAY, now);
    meters_free(meters);
    return problems;
}

static void each_trouble_has_its_sentence(void **state) {
    (void)state;
    static const struct {
        const char *name;
        struct sample samples[METERS_MAX];
        const char *problems;
    } cases[] = {
        {"up to date", {{WATERMARK, {"s", "t", "0"}, MINUTE}}, ""},
        {"ended", {{WATERMARK, {"s", "t", "0"}, TIME_MAX}}, ""},
        {"the earliest is named",
         {{WATERMARK, {"s", "t", "2"}, 2 * MINUTE}, {WATERMARK, {"s", "t", "10"}, 90 * MINUTE + SECOND}},
         "Time is held back 1h30m by `t[10]`."},
        {"old events",
         {{WATERMARK, {"s", "t", "0"}, HOUR}, {LAG, {"s", "t", "0"}, 0}},
         "Time is held back 1h by `t[0]`, which has no newer event."},
        {"lag breaks a tie",
         {{WATERMARK, {"s", "t", "0"}, HOUR}, {WATERMARK, {"s", "t", "1"}, HOUR}, {LAG, {"s", "t", "1"}, 7}},
         "Time is held back 1h by `t[1]`, which has 7 records still to read."},
        {"a long lateness",
         {{WATERMARK, {"s", "t", "0"}, HOUR}, {"weir_source_delay_seconds", {"s"}, HOUR}},
         ""},
        {"no watermark",
         {{WATERMARK, {"s", "t", "0"}, HOUR}, {WATERMARK, {"s", "t", "1"}, METER_UNKNOWN}},
         "Time stands still, as `t[1]` has no watermark yet."},
        {"one slow task",
         {{WATERMARK, {"s", "t", "0"}, 0},
          {"weir_matched_until_timestamp_seconds", {"0"}, 0},
          {"weir_matched_until_timestamp_seconds", {"1"}, 5 * MINUTE}},
         "Matching is 5m behind the clock, although the sources are up to date."},
        {"a missing topic",
         {{WATERMARK, {"s", "t", "-1"}, 0}, {"weir_source_up", {"s"}, 1}},
         "The topic `t` does not exist, or cannot be read."},
        {"an outage",
         {{"weir_source_outage_timestamp_seconds", {"s"}, 12 * SECOND}},
         "The source `s` has an outage: all its partitions have been silent for 12s. Time waits until it is "
         "back, or its `patience` is over."},
        {"no registry",
         {{"weir_source_tasks_awaiting_schema", {"s"}, 1}},
         "The source `s` waits for its schema registry."},
        {"the wrong format",
         {{WATERMARK, {"s", "t", "0"}, 0},
          {"weir_source_up", {"s"}, 1},
          {"weir_partition_rejected_total", {"s", "t", "0"}, 9}},
         "Every record of the source `s` has been rejected, 9 so far. The log says why."},
        {"a dead sink, a refusing one and a removed one",
         {{"weir_sink_up", {"a"}, 0},
          {"weir_sink_up", {"b"}, 1},
          {"weir_sink_parked_alerts", {"b"}, 1},
          {"weir_sink_removed_alerts", {"c"}, 2}},
         "The sink `a` is down, with 0 alerts waiting. | "
         "The sink `b` has parked 1 refused alert. `weir sinks` can resend or skip what is parked. | "
         "The sink `c` has left the config with 2 alerts undelivered. Put it back, or use `weir sinks "
         "skip`."},
        {"disks at their limit",
         {{"weir_disk_room_bytes", {"a:1"}, 0},
          {"weir_disk_room_bytes", {"b:1"}, 1},
          {"weir_disk_room_bytes", {"state"}, 0}},
         "Reading waits, as the temporary folder of a:1 is at `limits.disk`. Make room on its disk, or raise "
         "the limit. | Reading waits, as the state folder is at `limits.disk`. Make room on its disk, or "
         "raise "
         "the limit."},
        {"a full disk",
         {{"weir_checkpoint_failing", {0}, 1}},
         "Checkpoints cannot be stored, so updates wait. The log says why."},
        {"a full disk and an update",
         {{"weir_checkpoint_failing", {0}, 1}, {"weir_checkpoint_blocks_matching", {0}, 1}},
         "Checkpoints cannot be stored, so all matching waits. The log says why."},
        {"an overdue checkpoint",
         {{"weir_checkpoint_timestamp_seconds", {0}, 2 * MINUTE},
          {"weir_checkpoint_interval_seconds", {0}, SECOND}},
         "No checkpoint has been stored for 2m."},
        {"rare checkpoints",
         {{"weir_checkpoint_timestamp_seconds", {0}, HOUR}, {"weir_checkpoint_interval_seconds", {0}, HOUR}},
         ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(cases[i].name, problems_of(cases[i].samples), cases[i].problems);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_trouble_has_its_sentence)};
    return RUN_TESTS(tests);
}
