/* The marks of how far alerts have been sent. */
#include "cep/state/sent_marks.h"

#include "tests/unit/support/folder.h"
#include "tests/unit/support/harness.h"

static void send_one(const char *folder, event_time alert) {
    struct error err;
    struct sent_mark *mark = sent_mark_open(folder, 0, &err);
    assert_non_null(mark);
    sent_mark_cover(mark, alert, alert);
    sent_mark_close(mark);
}

static void alerts_that_are_sent_again_after_a_crash_do_not_lower_the_mark(void **state) {
    (void)state;
    char *folder = folder_new();
    assert_true(sent_marks_latest(folder) == TIME_MIN);
    send_one(folder, 50);
    send_one(folder, 20);
    assert_int_equal(sent_marks_latest(folder), 50);
    send_one(folder, 70);
    assert_int_equal(sent_marks_latest(folder), 70);
    folder_free(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(alerts_that_are_sent_again_after_a_crash_do_not_lower_the_mark)};
    return RUN_TESTS(tests);
}
