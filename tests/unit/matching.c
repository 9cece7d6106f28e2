/* What the conformance cases leave out: where weir differs from Flink on purpose, `all of`, and alert times.
 */
#include <glib.h>

#include "tests/unit/support/harness.h"

/* In a pattern, a capital letter is a step that takes the events of that letter: A+ is `a+ where t == "a"`.
 */
struct row {
    const char *pattern, *events, *matches;
};

static char *rule_of(const char *pattern) {
    GRegex *step =
        g_regex_new("([A-Z])((?:[?+*]|\\{[\\d,]+\\})?(?: greedy| consecutive| combinations)*)", 0, 0, NULL);
    char *steps = g_regex_replace(step, pattern, -1, 0, "\\l\\1\\2 where t == \"\\l\\1\"", 0, NULL);
    char *rule =
        g_strdup_printf("rule r { match %s %s %s }", steps, strstr(pattern, "within") ? "" : "within forever",
                        strstr(pattern, "skip") ? "" : "skip none");
    g_free(steps);
    g_regex_unref(step);
    return rule;
}

static void check(const struct row *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char *rule = rule_of(rows[i].pattern);
        expect_text(rule, matches_of(rule, rows[i].events), rows[i].matches);
        g_free(rule);
    }
}

static void differs_from_flink_on_purpose(void **state) {
    (void)state;
    static const struct row rows[] = {
        {"A then B and v == $a.v skip past last", "a1:1 a2:2 b:2", "a2 b @3"},
        {"A then B+ then C skip to next", "a1 a2 b1 b2 c", "a1 b1 b2 c @5; a2 b1 b2 c @5"},
        {"A+ then B within 5s on timeout alert \"\"", "a x", "timeout a @6"},
        {"(A then B)+ then C", "a b x c", "a b c @4"},
        {"(A then B)+ next C", "a b x c", ""},
        {"C then ((A then B) then D)", "c x a b d", "c a b d @5"},
        {"(A{2} consecutive then B)", "a x a b", ""},
        {"(A then (B then C))+ until t == \"x\"", "a b x c", ""},
        {"A+ then not B within 5s", "a", "a @6"},
        {"A then not B then not C within 5s", "a b", ""},
        {"A then not B then c", "a b", ""},
        {"A{1,2} then not C then B", "a1 x c a2 b", "a2 b @5"},
        {"A then not B then C{1,2}", "a c1 x b c2", "a c1 @2; a c1 c2 @5"},
        {"A next not b where t == \"a\" then C?", "a", "a @1"},
        {"C then A{1,2} greedy then B", "c a1 a2 a3 b", "c a1 a2 b @5"},
        {"C then A+ greedy next not D then B", "c a1 x a2 b", "c a1 a2 b @5"},
        {"A then not B then C* greedy then D", "a c d", "a c d @3"},
        {"(A then B+ greedy)+", "a b", "a b @2"},
        {"A+ then B gap 2s", "a@0 b@5", ""},
        {"A{2} gap 2s", "a1@0 a2@5", ""},
        {"A then B? gap 2s then C", "a@0 c@5", "a c @5"},
    };
    check(rows, COUNT_OF(rows));
}

static void an_alert_has_the_time_of_its_cause(void **state) {
    (void)state;
    static const struct row rows[] = {
        {"A then B within 5s", "a@0 b@4.999", "a b @4.999"},
        {"A then B within 5s", "a@0 b@5", ""},
        {"A then not B within 5s", "a@1 b@6", "a @6"},
        {"A then B then not C gap 3s within 1m", "a@0 b@10", "a b @13"},
        {"A then B then not C gap 3s within 11s", "a@0 b@10", "a b @11"},
        {"A next not B", "a@1 x@9", "a @9"},
        {"A then B gap 2s on timeout alert \"\"", "a@1 x@50", "timeout a @3"},
        {"A then any B within 5s on timeout alert \"\"", "a b", "a b @2; timeout a @6"},
        {"A then B and v == $a.v within 9s skip past last", "a1:1 a2:2 b:2 x@30", "a2 b @3"},
    };
    check(rows, COUNT_OF(rows));
}

static void all_of_takes_any_order(void **state) {
    (void)state;
    static const struct row rows[] = {
        {"all of (A, B, C)", "c x a b", "c a b @4"},
        {"all of (A, B)", "a1 a2", ""},
        {"D next all of (A, B)", "d b x a", "d b a @4"},
        {"D next all of (A, B)", "d x b a", ""},
        {"all of (A, B) then C skip overlapping", "a b1 b2 c", "a b1 c @4"},
    };
    check(rows, COUNT_OF(rows));
}

static void greedy_binds_a_step_and_not_its_group(void **state) {
    (void)state;
    static const struct row rows[] = {
        {"A then B* greedy then d", "a b", ""},
        {"A then (B+ greedy then C)? then d", "a b", "a b @2"},
    };
    check(rows, COUNT_OF(rows));
}

static void indexed_conditions_miss_nothing(void **state) {
    (void)state;
    static const struct row rows[] = {
        {"a where v >= 3 and v < 5", "a1:2 a2:3 a3:4 a4:5", "a2 @2; a3 @3"},
        {"a where v > 3 then b where v <= 1 and v > -1", "a1:3 a2:4 b1:-1 b2:1", "a2 b2 @4"},
        {"a where v == 9007199254740993", "a1:9007199254740992 a2:9007199254740993", "a2 @2"},
        {"a where v contains \"2345\" then b where v endswith \"0000\"",
         "a1:2346 a2:123456 b1:100001 b2:10000", "a2 b2 @4"},
    };
    check(rows, COUNT_OF(rows));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(differs_from_flink_on_purpose),
        cmocka_unit_test(an_alert_has_the_time_of_its_cause),
        cmocka_unit_test(all_of_takes_any_order),
        cmocka_unit_test(indexed_conditions_miss_nothing),
        cmocka_unit_test(greedy_binds_a_step_and_not_its_group),
    };
    return RUN_TESTS(tests);
}
