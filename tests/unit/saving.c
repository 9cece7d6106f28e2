/* Saving a matcher changes nothing in it, whichever form its keys are in. */
#include <glib.h>

#include "patterns/engine/saved.h"
#include "tests/unit/support/harness.h"

struct row {
    const char *path, *rule;
    const char *letters; /* Events are drawn from these. */
};

static const struct row rows[] = {
    {"compact_starts", "match a where t == \"a\" then b where t == \"b\" within 400s", "ab"},
    {"shared_loop", "match a{3,} consecutive where t == \"a\" next b where t == \"b\" within 30s",
     "aaaaaaaab"},
    {"indexed_runs", "match a where t == \"a\" then b where t == \"b\" and v == $a.v within 400s", "aab"},
    {"indexed_runs",
     "match a where t == \"a\" then b where t == \"b\" and v == $a.v within 400s skip to next", "aab"},
    {"lazy_loop", "match a{3,} where t == \"a\" then b where t == \"b\" within 30s", "aaaaaaaab"},
    {NULL, "window 20s when count(where t == \"a\") > 12 suppress 30s resolve", "aab"},
};

struct trial {
    bool saves_always;
    GChecksum *all; /* Of every save. */
    struct buffer last;
    char *matches;
    struct buffer uses;
};

static void write_event(void *context, struct buffer *out, const struct event *event) {
    (void)context;
    assert_false(event->marked);
    wire_put(out, event->position.offset);
}

static void save(void *context, struct matcher *matcher, bool is_last) {
    struct trial *trial = context;
    if (!trial->saves_always && !is_last) return;
    trial->last.size = 0;
    matcher_save(matcher, &(struct event_codec){.write = write_event}, &trial->last);
    if (trial->last.size)
        g_checksum_update(trial->all, (const guchar *)trial->last.data, (gssize)trial->last.size);
}

static struct trial try_row(const struct row *row, const char *off, bool saves_always) {
    struct trial trial = {.saves_always = saves_always, .all = g_checksum_new(G_CHECKSUM_MD5)};
    struct observer observer = {fast_paths_new(off), save, &trial};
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
    g_checksum_free(trial->all);
    buffer_fini(&trial->last);
    buffer_fini(&trial->uses);
    g_free(trial->matches);
}

static void saving_changes_nothing(void **state) {
    (void)state;
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        struct trial often = try_row(row, "", true), once = try_row(row, "", false);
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

/* The first two rows are written as the plain runs that they stand for. */
static void compact_forms_do_not_show_in_the_bytes(void **state) {
    (void)state;
    for (const struct row *row = rows; row < rows + 2; row++) {
        struct trial on = try_row(row, "", true), off = try_row(row, row->path, true);
        assert_string_equal(on.matches, off.matches);
        expect_text(row->rule, g_strdup(g_checksum_get_string(on.all)), g_checksum_get_string(off.all));
        trial_fini(&on);
        trial_fini(&off);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saving_changes_nothing),
        cmocka_unit_test(compact_forms_do_not_show_in_the_bytes),
    };
    return RUN_TESTS(tests);
}
