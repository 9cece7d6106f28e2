/* A cursor against a model of a log that is appended to, cut, replaced, compacted and expired. */
#include "connectors/kafka/consumer/cursor.h"
#include "base/memory/alloc.h"
#include "tests/unit/support/harness.h"

enum { SEEDS = 3000, RANDOM_TIMES = 1000, ROUNDS = 30, OFFSETS_MAX = (ROUNDS + 1) * 300 };

enum timestamps { RISING, CONSTANT, RANDOM };

struct model {
    uint64_t random;
    enum timestamps timestamps;
    struct entry {
        uint32_t id; /* Zero for an offset with no record. */
        int64_t timestamp;
    } log[OFFSETS_MAX];
    int64_t start, end, clock;
    uint32_t id_count;
    bool is_taken[OFFSETS_MAX + 1];
    struct cursor cursor;
    unsigned changes[LOG_REPLACED + 1];
};

static int64_t below(struct model *model, int64_t limit) {
    return (int64_t)random_below(&model->random, (uint64_t)limit);
}

static void append(struct model *model, int64_t count, bool has_markers) {
    for (model->clock++; count-- > 0; model->clock += below(model, 2)) {
        int64_t times[] = {[RISING] = model->clock, [CONSTANT] = -1, [RANDOM] = below(model, RANDOM_TIMES)};
        model->log[model->end++] =
            (struct entry){has_markers && !below(model, 3) ? 0 : ++model->id_count, times[model->timestamps]};
    }
}

/* As a consumer does it: from a check to the end of the log. */
static void read_to_end(struct model *model) {
    struct cursor *cursor = &model->cursor;
    cursor_check(cursor, model->timestamps == RANDOM ? RANDOM_TIMES : model->clock);
    struct cursor_step step = {CURSOR_REFETCH, LOG_UNCHANGED};
    for (int64_t at = 0, fetches = 0;; at++) {
        if (step.action == CURSOR_REFETCH) {
            at = cursor->fetched == OFFSET_EARLIEST ? model->start : cursor->fetched;
            assert_true(++fetches < LANDMARKS_MAX + 6);
        }
        while (at >= model->start && at < model->end && !model->log[at].id) at++;
        if (at < model->start || at >= model->end) {
            step = at == model->end ? cursor_on_end(cursor, at) : cursor_on_out_of_range(cursor);
            model->changes[step.change]++;
            if (step.action == CURSOR_REFETCH) continue;
            break;
        }
        const struct entry *entry = &model->log[at];
        struct log_record record = {at, entry->timestamp, {(const char *)&entry->id, sizeof entry->id}};
        step = cursor_on_record(cursor, &record);
        model->changes[step.change]++;
        if (step.action != CURSOR_TAKE) continue;
        assert_false(model->is_taken[entry->id]);
        model->is_taken[entry->id] = true;
        cursor_advance(cursor, &record, at + 1 == model->end || !model->log[at + 1].id || !below(model, 20));
    }
    assert_true(cursor_has_reached(cursor, model->end));
}

static void save_and_load(struct model *model) {
    struct buffer saved = {0};
    cursor_save_landmarks(&model->cursor, &saved);
    struct wire wire = {buffer_text(&saved), false};
    model->cursor = cursor_at(model->cursor.next);
    cursor_load_landmarks(&model->cursor, &wire);
    assert_true(!wire.failed && !wire_has_more(&wire));
    buffer_fini(&saved);
}

/* Records that have been read are compacted away or expire. */
static void age(struct model *model) {
    bool is_thorough = !below(model, 4);
    for (int64_t at = model->start; at < model->end && at < model->cursor.next; at++) {
        if (!below(model, 10) || (is_thorough && below(model, 30))) model->log[at].id = 0;
    }
    int64_t read = (model->cursor.next < model->end ? model->cursor.next : model->end) - model->start;
    if (read > 0 && !below(model, 3)) model->start += below(model, 2) ? read : below(model, read);
}

/* What lies before the start must never be taken, so it counts as taken already. */
static void start_at_end(struct model *model, bool ends_in_aborted_records) {
    append(model, below(model, 200), false);
    if (ends_in_aborted_records) model->end += 70;
    for (uint32_t id = 1; id <= model->id_count; id++) model->is_taken[id] = true;
    model->cursor = cursor_at(model->end);
    read_to_end(model);
}

static void run(uint64_t seed, enum timestamps timestamps, bool is_disturbed,
                void (*check)(const struct model *model)) {
    struct model *model = test_calloc(1, sizeof *model);
    *model =
        (struct model){.random = seed << 32, .timestamps = timestamps, .cursor = cursor_at(OFFSET_EARLIEST)};
    /* A guess needs a record that differs, and a new log might have only markers where the landmarks are. */
    bool has_markers = seed % 2 && !(is_disturbed && seed % 5 < 2);
    if (seed % 5 < 2) start_at_end(model, seed % 5);
    for (int round = 0; round < ROUNDS; round++) {
        int64_t fate = is_disturbed ? below(model, 6) : 2, size = model->end - model->start;
        if (fate == 0) model->start = model->end = 0;
        if (fate == 1 && size) model->end -= 1 + below(model, below(model, 2) ? size : 1);
        if (fate == 2) age(model);
        append(model, below(model, below(model, 2) ? 300 : 3), has_markers);
        if (below(model, 2)) save_and_load(model);
        read_to_end(model);
        if (cursor_is_past_end(&model->cursor, model->end)) {
            model->changes[cursor_confirm_end(&model->cursor).change]++;
            read_to_end(model);
        }
        check(model);
    }
    test_free(model);
}

static void has_taken_all(const struct model *model) {
    for (int64_t at = model->start; at < model->end; at++)
        assert_true(!model->log[at].id || model->is_taken[model->log[at].id]);
}

static void has_taken_all_quietly(const struct model *model) {
    has_taken_all(model);
    assert_int_equal(model->changes[LOG_EXPIRED] + model->changes[LOG_CUT] + model->changes[LOG_REPLACED], 0);
}

static void has_a_place_in_the_log(const struct model *model) {
    assert_int_equal(model->cursor.fetched, model->end);
}

static void a_log_that_only_ages_is_read_once_and_raises_no_alarm(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) run(seed, seed % 3, false, has_taken_all_quietly);
}

static void with_rising_timestamps_every_record_of_every_log_is_read_once(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) run(seed, RISING, true, has_taken_all);
}

static void with_any_timestamps_no_record_is_read_twice(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        run(seed, seed % 4 < 2 ? CONSTANT : RANDOM, true, has_a_place_in_the_log);
}

static void a_new_log_with_the_same_timestamps_is_read_whole(void **state) {
    (void)state;
    struct model *model = test_calloc(1, sizeof *model);
    *model = (struct model){.timestamps = CONSTANT, .cursor = cursor_at(OFFSET_EARLIEST)};
    for (unsigned edition = 0; edition < 3; edition++) {
        model->end = 0;
        append(model, 1000, false);
        read_to_end(model);
        has_taken_all(model);
        assert_int_equal(model->changes[LOG_REPLACED], edition);
    }
    test_free(model);
}

static void a_leader_whose_end_lags_causes_no_repeat(void **state) {
    (void)state;
    struct model *model = test_calloc(1, sizeof *model);
    model->cursor = cursor_at(OFFSET_EARLIEST);
    append(model, 100, false);
    read_to_end(model);
    model->end--;
    read_to_end(model);
    model->end++;
    append(model, 5, false);
    read_to_end(model);
    has_taken_all_quietly(model);
    test_free(model);
}

/* As after `start: latest`, or from a checkpoint of format 2. */
static void a_bare_offset_is_gone_on_from_unless_the_log_is_shorter(void **state) {
    (void)state;
    static const struct {
        int64_t start, end, next, first_taken;
        enum log_change change;
    } cases[] = {{0, 200, 150, 150, LOG_UNCHANGED},   {0, 200, 3, 3, LOG_UNCHANGED},
                 {140, 200, 150, 150, LOG_UNCHANGED}, {160, 200, 150, 160, LOG_EXPIRED},
                 {0, 20, 150, 0, LOG_REPLACED},       {0, 2, 3, 0, LOG_REPLACED}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct model *model = test_calloc(1, sizeof *model);
        model->cursor = cursor_at(cases[i].next);
        append(model, cases[i].end, false);
        model->start = cases[i].start;
        read_to_end(model);
        for (int64_t at = 0; at < model->end; at++)
            assert_int_equal(model->is_taken[model->log[at].id], at >= cases[i].first_taken);
        for (enum log_change change = LOG_EXPIRED; change <= LOG_REPLACED; change++)
            assert_int_equal(model->changes[change], change == cases[i].change);
        test_free(model);
    }
}

static void a_start_that_cannot_be_found_is_no_loss(void **state) {
    (void)state;
    struct cursor cursor = cursor_at(OFFSET_EARLIEST);
    cursor_check(&cursor, 0);
    struct cursor_step step = cursor_on_out_of_range(&cursor);
    assert_int_equal(step.action, CURSOR_REFETCH);
    assert_int_equal(step.change, LOG_UNCHANGED);
    assert_int_equal(cursor_on_record(&cursor, &(struct log_record){.offset = 7}).action, CURSOR_TAKE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_that_only_ages_is_read_once_and_raises_no_alarm),
        cmocka_unit_test(with_rising_timestamps_every_record_of_every_log_is_read_once),
        cmocka_unit_test(with_any_timestamps_no_record_is_read_twice),
        cmocka_unit_test(a_new_log_with_the_same_timestamps_is_read_whole),
        cmocka_unit_test(a_leader_whose_end_lags_causes_no_repeat),
        cmocka_unit_test(a_start_that_cannot_be_found_is_no_loss),
        cmocka_unit_test(a_bare_offset_is_gone_on_from_unless_the_log_is_shorter)};
    return RUN_TESTS(tests);
}
