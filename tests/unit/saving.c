/* Neither saving a matcher nor evicting its keys changes anything, whichever form the keys are in. */
#include <glib.h>

#include "patterns/engine/saved.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/memory_storage.h"

enum { ROOMY = 1 << 30 };

struct row {
    const char *path, *rule;
    const char *letters; /* Events are drawn from these. */
};

static const struct row rows[] = {
    {"compact_starts", "match a where t == \"a\" then b where t == \"b\" within 400s", "ab"},
    {"shared_loop",
     "match a{3,} consecutive where t == \"a\" next b where t == \"b\" within 30s skip to next", "aaaaaaaab"},
    {"indexed_runs", "match a where t == \"a\" then b where t == \"b\" and v == $a.v within 400s", "aab"},
    {"indexed_runs",
     "match a where t == \"a\" then b where t == \"b\" and v == $a.v within 400s skip to next", "aab"},
    {"lazy_loop", "match a{3,} where t == \"a\" then b where t == \"b\" within 30s", "aaaaaaaab"},
    {"lazy_runs", "match a{3,} where t == \"a\" then b where t == \"b\" and distinct($a.v) > 20 within 30s",
     "aaaaaaaab"},
    {"lazy_runs",
     "match a+ where t == \"a\" then b where t == \"b\" and v > first($a.v) within 30s skip past last",
     "aaab"},
    {NULL, "window 20s when count(where t == \"a\") > 12 suppress 30s resolve", "aab"},
};

struct trial {
    bool saves_always;
    struct storage storage;
    struct buffer last; /* The storage after the last event. */
    char *matches;
    struct buffer uses;
    uint64_t loads;
};

static void save(void *context, struct matcher *matcher, bool is_last) {
    struct trial *trial = context;
    if (!trial->saves_always && !is_last) return;
    trial->last.size = 0;
    matcher_save(matcher, &trial->last);
    trial->last.size = 0;
    if (is_last) memory_storage_dump(&trial->storage, &trial->last);
    trial->loads = matcher_usage(matcher).loads;
}

static struct trial try_row(const struct row *row, const char *off, bool saves_always, size_t bytes_max) {
    struct trial trial = {.saves_always = saves_always, .storage = memory_storage_new()};
    struct observer observer = {fast_paths_new(off), save, &trial, &trial.storage, bytes_max};
    struct buffer events = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < 900; i++) {
        char letter = row->letters[random_below(&seed, strlen(row->letters))];
        buffer_printf(&events, "%c%zu:%d ", letter, i, (int)random_below(&seed, 200));
    }
    buffer_printf(&events, "a a a");
    char *rule = g_strdup_printf("rule r { %s }", row->rule);
    trial.matches = matches_observed(rule, buffer_string(&events), &observer);
    fast_paths_describe(observer.fast_paths, &trial.uses);
    fast_paths_free(observer.fast_paths);
    buffer_fini(&events);
    g_free(rule);
    return trial;
}

static void trial_fini(struct trial *trial) {
    memory_storage_free(&trial->storage);
    buffer_fini(&trial->last);
    buffer_fini(&trial->uses);
    g_free(trial->matches);
}

static void saving_changes_nothing(void **state) {
    (void)state;
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        struct trial often = try_row(row, "", true, ROOMY), once = try_row(row, "", false, ROOMY);
        char *unused = g_strdup_printf(" %s=0", row->path ? row->path : "");
        assert_null(strstr(buffer_string(&once.uses), unused));
        g_free(unused);
        assert_true(*once.matches && once.last.size);
        assert_string_equal(often.matches, once.matches);
        assert_string_equal(buffer_string(&often.uses), buffer_string(&once.uses));
        assert_true(text_equal(buffer_text(&often.last), buffer_text(&once.last)));
        trial_fini(&often);
        trial_fini(&once);
    }
}

static void a_shared_loop_is_written_as_its_runs(void **state) {
    (void)state;
    const struct row *row = &rows[1];
    struct trial on = try_row(row, "", true, ROOMY), off = try_row(row, row->path, true, ROOMY);
    assert_true(text_equal(buffer_text(&on.last), buffer_text(&off.last)));
    trial_fini(&on);
    trial_fini(&off);
}

static void evicting_changes_nothing(void **state) {
    (void)state;
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        struct trial hot = try_row(row, "", false, ROOMY), cold = try_row(row, "", false, 0);
        assert_true(!hot.loads && cold.loads);
        assert_string_equal(hot.matches, cold.matches);
        trial_fini(&hot);
        trial_fini(&cold);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saving_changes_nothing),
        cmocka_unit_test(a_shared_loop_is_written_as_its_runs),
        cmocka_unit_test(evicting_changes_nothing),
    };
    return RUN_TESTS(tests);
}
