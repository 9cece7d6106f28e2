/* A database against a map in memory, across checkpoints and crashes. */
#include "streams/state/database.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "streams/checkpoint/files.h"
#include "streams/checkpoint/store.h"
#include "tests/unit/support/folder.h"
#include "tests/unit/support/harness.h"

enum { KEYS = 3000 };

struct rig {
    char *path;
    struct log log;
    struct store store;
    struct database *database;
    uint32_t values[KEYS]; /* Zero if the key is not there. */
};

struct name {
    char text[16];
};

static struct name name_of(uint32_t key) {
    struct name name;
    snprintf(name.text, sizeof name.text, "%06u", key);
    return name;
}

static char *contents_of(uint32_t value) {
    return g_compute_checksum_for_data(G_CHECKSUM_SHA512, (const guchar *)&value, sizeof value);
}

static void restart(struct rig *rig) {
    struct error err;
    struct checkpoint *checkpoint = NULL;
    database_close(rig->database);
    store_close(&rig->store);
    assert_true(store_open(&rig->store, rig->path, true, &err));
    assert_true(store_load(&rig->store, &rig->log, &checkpoint, &err));
    rig->database =
        database_open(&(struct database_options){"test", {rig->path, rig->path}, 1 << 20, &rig->log, NULL},
                      checkpoint, &err);
    assert_non_null(rig->database);
    checkpoint_free(checkpoint);
}

static void put(struct rig *rig, uint32_t key, uint32_t value) {
    g_autofree char *text = contents_of(value);
    database_put(rig->database, text_of(name_of(key).text), text_of(text));
    rig->values[key] = value;
}

static void change_some(struct rig *rig, GRand *random, int count) {
    for (; count; count--) {
        uint32_t key = (uint32_t)g_rand_int_range(random, 0, KEYS - 20), kind = g_rand_int(random) % 20;
        if (kind > 4) {
            put(rig, key, g_rand_int(random) | 1);
        } else if (kind) {
            database_delete(rig->database, text_of(name_of(key).text));
            rig->values[key] = 0;
        } else {
            database_delete_range(rig->database, text_of(name_of(key).text), text_of(name_of(key + 20).text));
            memset(&rig->values[key], 0, 20 * sizeof *rig->values);
        }
    }
}

static void expect_contents(struct rig *rig) {
    struct database_cursor *cursor = database_scan(rig->database, text_of(""), text_of("a"));
    struct text key, value;
    struct buffer found = {0};
    for (uint32_t i = 0; i < KEYS; i++) {
        assert_int_equal(database_get(rig->database, text_of(name_of(i).text), &found), rig->values[i] != 0);
        if (!rig->values[i]) continue;
        g_autofree char *expected = contents_of(rig->values[i]);
        assert_true(database_next(cursor, &key, &value));
        assert_true(text_equal(key, text_of(name_of(i).text)) && text_equal(value, text_of(expected)));
        assert_string_equal(buffer_string(&found), expected);
    }
    assert_false(database_next(cursor, &key, &value));
    database_end_scan(cursor);
    buffer_fini(&found);
}

static struct checkpoint *begin_checkpoint(struct rig *rig) {
    struct checkpoint *checkpoint = checkpoint_new(++rig->store.latest_number);
    checkpoint_add(checkpoint, "other");
    database_save(rig->database, checkpoint);
    return checkpoint;
}

static struct file_bytes end_checkpoint(struct rig *rig, struct checkpoint *checkpoint) {
    struct error err;
    while (checkpoint->tasks_left) g_thread_yield();
    assert_true(store_save(&rig->store, checkpoint, &err));
    struct file_bytes bytes = checkpoint_file_bytes(checkpoint);
    checkpoint_free(checkpoint);
    return bytes;
}

static int set_up(void **state) {
    struct rig *rig = *state = g_new0(struct rig, 1);
    rig->path = folder_new();
    restart(rig);
    return 0;
}

static int tear_down(void **state) {
    struct rig *rig = *state;
    database_close(rig->database);
    store_close(&rig->store);
    folder_free(rig->path);
    g_free(rig);
    return 0;
}

static void a_restart_finds_what_was_there_at_the_barrier(void **state) {
    struct rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint32_t at_barrier[KEYS];
    for (int round = 0; round < 24; round++) {
        change_some(rig, random, g_rand_boolean(random) ? 30 : 3000);
        struct checkpoint *checkpoint = begin_checkpoint(rig);
        memcpy(at_barrier, rig->values, sizeof at_barrier);
        change_some(rig, random, g_rand_int_range(random, 0, 200));
        if (g_rand_boolean(random)) expect_contents(rig);
        end_checkpoint(rig, checkpoint);
        if (g_rand_boolean(random)) continue;
        restart(rig);
        memcpy(rig->values, at_barrier, sizeof at_barrier);
        expect_contents(rig);
    }
}

static void a_checkpoint_adds_only_what_has_changed(void **state) {
    struct rig *rig = *state;
    put(rig, 0, 1);
    assert_int_equal(end_checkpoint(rig, begin_checkpoint(rig)).all, 0);
    for (uint32_t i = 0; i < KEYS; i++) put(rig, i, i + 1);
    struct file_bytes whole = end_checkpoint(rig, begin_checkpoint(rig));
    assert_true(whole.brought > KEYS * 64 && whole.brought == whole.all);
    put(rig, 0, 2);
    assert_int_equal(end_checkpoint(rig, begin_checkpoint(rig)).brought, 0);
    for (uint32_t i = 0; i < KEYS / 5; i++) put(rig, i, i + 7);
    assert_in_range(end_checkpoint(rig, begin_checkpoint(rig)).brought, 1, whole.all / 4);
}

static uint64_t bytes_kept(const struct rig *rig) {
    g_autofree char *path = checkpoint_file_path(rig->path, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    uint64_t bytes = 0;
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *file = checkpoint_file_path(rig->path, name), *contents = NULL;
        gsize size = 0;
        assert_true(g_file_get_contents(file, &contents, &size, NULL));
        bytes += size;
    }
    return bytes;
}

static void files_go_when_no_checkpoint_names_them(void **state) {
    struct rig *rig = *state;
    struct file_bytes before = {0};
    for (uint32_t round = 1; round <= 30; round++) {
        for (uint32_t i = 0; i < KEYS / 3; i++) put(rig, i, round * KEYS + i);
        struct file_bytes bytes = end_checkpoint(rig, begin_checkpoint(rig));
        assert_int_equal(bytes_kept(rig), before.all + bytes.brought);
        before = bytes;
    }
}

/* Returns why it has failed, or zero. */
static int try_checkpoint(struct rig *rig) {
    struct checkpoint *checkpoint = begin_checkpoint(rig);
    while (checkpoint->tasks_left) g_thread_yield();
    int cause = store_save(&rig->store, checkpoint, &(struct error){0}) ? 0 : errno;
    checkpoint_free(checkpoint);
    return cause;
}

/* tests/disk.c is linked in, and refuses the writes. */
static void checkpoints_are_whole_after_a_full_disk(void **state) {
    struct rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autofree char *room = g_build_filename(rig->path, "room", NULL);
    change_some(rig, random, 3000);
    assert_int_equal(try_checkpoint(rig), 0);
    for (int i = 0; i < 50; i++) {
        change_some(rig, random, 100);
        database_write(rig->database);
    }
    assert_true(g_file_set_contents(room, "1000000 0", -1, NULL));
    g_setenv("TEST_DISK_CONTROL", rig->path, true);
    g_setenv("TEST_DISK", rig->path, true);
    change_some(rig, random, 6000);
    for (int i = 0; i < 2; i++) assert_int_equal(try_checkpoint(rig), ENOSPC);
    unlink(room);
    expect_contents(rig);
    assert_int_equal(try_checkpoint(rig), 0);
    change_some(rig, random, 1000);
    assert_int_equal(try_checkpoint(rig), 0);
    restart(rig);
    expect_contents(rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_restart_finds_what_was_there_at_the_barrier, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_checkpoint_adds_only_what_has_changed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(files_go_when_no_checkpoint_names_them, set_up, tear_down),
        cmocka_unit_test_setup_teardown(checkpoints_are_whole_after_a_full_disk, set_up, tear_down)};
    return RUN_TESTS(tests);
}
