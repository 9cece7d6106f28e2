/* The room that a disk has under each kind of limit. */
#include "streams/state/disk.h"

#include <glib.h>
#include <unistd.h>

#include "tests/unit/support/folder.h"
#include "tests/unit/support/harness.h"

static void room_follows_the_limit(void **state) {
    (void)state;
    static const struct {
        const char *name;
        uint64_t limit, percent, size, free, own; /* In MiB, as is `room`. */
        bool was_at_limit;
        uint64_t room;
    } cases[] = {
        {"a small disk keeps a tenth", 0, 0, 1000, 300, 5, false, 200},
        {"a small disk that is 90% full", 0, 0, 1000, 100, 5, false, 0},
        {"a large disk that others have filled", 0, 0, 1000000, 20000, 5, false, 20000 - 1024},
        {"the same with little left", 0, 0, 1000000, 1000, 5, false, 0},
        {"a large disk that weir has filled", 0, 0, 1000000, 100000, 900000, false, 0},
        {"no room for a compaction", 0, 0, 1000000, 20000, 30000, false, 0},
        {"a percentage is taken as it is", 0, 90, 1000000, 20000, 5, false, 0},
        {"the whole disk", 0, 100, 1000, 1, 5, true, 1},
        {"a size", 100, 0, 1000, 80, 70, false, 30},
        {"a size that is exceeded", 100, 0, 1000, 500, 170, false, 0},
        {"a size beyond the disk", 5000, 0, 1000, 10, 70, false, 10},
        {"too little to go on", 0, 0, 1000, 104, 5, true, 0},
        {"enough to go on", 0, 0, 1000, 105, 5, true, 5},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct disk_limit limit = {cases[i].limit << 20, (unsigned)cases[i].percent};
        struct disk_usage usage = {cases[i].size << 20, cases[i].free << 20, cases[i].own << 20};
        if (disk_room(limit, usage, cases[i].was_at_limit) != cases[i].room << 20)
            fail_msg("%s", cases[i].name);
    }
}

static void a_file_with_two_names_counts_once(void **state) {
    (void)state;
    char *folder = folder_new();
    g_autofree char *first = g_build_filename(folder, "a", NULL),
                    *second = g_build_filename(folder, "b", NULL);
    struct disk_usage before = {0}, after = {0};
    assert_true(g_file_set_contents(first, "bytes", -1, NULL) && disk_measure(folder, "", &before));
    assert_true(!link(first, second) && disk_measure(folder, "", &after));
    assert_int_equal(after.own, before.own);
    assert_true(disk_measure(folder, "c", &after) && !after.own);
    folder_free(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(room_follows_the_limit),
                                       cmocka_unit_test(a_file_with_two_names_counts_once)};
    return RUN_TESTS(tests);
}
