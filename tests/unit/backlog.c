/* A sink's backlog under random arrivals, room, trimming and restarts. Whatever happens, it must hand over
 * each record that passes its filter once, and those of one label in order. */
#include "connectors/sink/backlog.h"

#include <glib.h>

#include "streams/state/work_folder.h"
#include "tests/unit/support/harness.h"

enum { SEEDS = 12, RECORDS = 1500, LABELS = 6, BODY_BYTES_MAX = 2000 };

struct trial {
    uint64_t random;
    struct alert_log_options options;
    struct alert_log *log;
    _Atomic uint64_t *hold;
    struct sink_backlog *backlog;
    bool by_severity;
    size_t room[SINK_SEVERITIES];
    GQueue expected[LABELS];
    uint64_t checkpoints, waiting;
};

static bool passes(const void *settings, const struct sink_record *record) {
    (void)settings;
    return *record->label != '0';
}

static bool has_room(void *trial, const struct sink_record *record) {
    return ((const struct trial *)trial)->room[record->severity] > 0;
}

static void take(void *context, const struct sink_record *record) {
    struct trial *trial = context;
    trial->room[record->severity]--;
    trial->waiting--;
    assert_int_equal(record->sequence,
                     GPOINTER_TO_SIZE(g_queue_pop_head(&trial->expected[*record->label - '0'])));
}

static void start(struct trial *trial, const struct checkpoint *restored) {
    trial->log = alert_log_new(&trial->options);
    trial->hold = alert_log_add_hold(trial->log);
    assert_true(alert_log_open(trial->log, restored, 1, &(struct error){""}));
    trial->backlog = sink_backlog_new(trial->log, (struct sink_filter){passes, NULL}, trial->by_severity);
}

static void restart(struct trial *trial) {
    struct checkpoint *checkpoint = checkpoint_new(++trial->checkpoints);
    struct buffer saved = {0};
    alert_log_save(trial->log, checkpoint);
    sink_backlog_save(trial->backlog, &saved);
    sink_backlog_free(trial->backlog);
    alert_log_free(trial->log);
    start(trial, checkpoint);
    struct wire wire = {buffer_text(&saved), false};
    sink_backlog_load(trial->backlog, &wire);
    assert_false(wire.failed);
    buffer_fini(&saved);
    checkpoint_free(checkpoint);
}

/* A label's severity changes now and then, as a rule's may. */
static void arrive(struct trial *trial, const struct sink_intake *intake) {
    static const char body[BODY_BYTES_MAX];
    uint64_t number = random_below(&trial->random, LABELS);
    char label[] = {(char)('0' + number), '\0'};
    struct sink_record record = {
        label,
        text_of("key"),
        {body, random_below(&trial->random, BODY_BYTES_MAX)},
        .severity = (uint8_t)((number + !random_below(&trial->random, 20)) % SINK_SEVERITIES)};
    record.sequence = alert_log_append(trial->log, &record);
    if (number) g_queue_push_tail(&trial->expected[number], GSIZE_TO_POINTER(record.sequence));
    trial->waiting += number > 0;
    sink_backlog_offer(trial->backlog, &record, intake);
}

static void run_trial(uint64_t seed) {
    g_autofree char *folder = g_dir_make_tmp("weir-backlog-XXXXXX", NULL);
    struct trial trial = {
        seed, {"alerts", {folder, folder}, &(struct log){.file = stderr}, 0}, .by_severity = seed % 2};
    struct sink_intake intake = {has_room, take, &trial};
    print_message("seed %u\n", (unsigned)seed);
    start(&trial, NULL);
    for (size_t step = 1; step <= RECORDS || trial.waiting; step++) {
        assert_true(step < 100 * RECORDS);
        if (step <= RECORDS) arrive(&trial, &intake);
        if (!random_below(&trial.random, 40))
            trial.room[random_below(&trial.random, SINK_SEVERITIES)] += random_below(&trial.random, 50);
        if (!random_below(&trial.random, 5)) sink_backlog_read(trial.backlog, &intake);
        if (!random_below(&trial.random, 1000)) restart(&trial);
        *trial.hold = sink_backlog_size(trial.backlog).first;
        assert_true(alert_log_maintain(trial.log, (event_time)step * SECOND / 100, &(struct error){""}));
        assert_int_equal(sink_backlog_size(trial.backlog).count, trial.waiting);
    }
    assert_true(alert_log_range(trial.log).first > 1);
    sink_backlog_free(trial.backlog);
    alert_log_free(trial.log);
    remove_folder(folder);
}

static void every_record_is_handed_over_once_and_in_its_labels_order(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) run_trial(seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_record_is_handed_over_once_and_in_its_labels_order)};
    return RUN_TESTS(tests);
}
