/* The errors and warnings of pattern files. */
#include <glib.h>

#include "tests/unit/support/harness.h"

struct row {
    const char *clauses, *says;
};

static void check(const struct row *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char *rule = g_strdup_printf("rule r { %s }", rows[i].clauses);
        expect_part(rule, load_report(rule), rows[i].says);
        g_free(rule);
    }
}

static void shows_the_place_and_the_fix(void **state) {
    (void)state;
    expect_text("caret", load_report("rule r {\r\n  match a where n = 1\r\n}\r\n"),
                "t.cep:2:19: error: expected a clause or `}`, found `=`\n"
                "    2 |   match a where n = 1\n"
                "      |                   ^\n"
                "      = to compare, write `==`\n");
    expect_part("each rule", load_report("rule a { match } rule b { match x wihtin 1s }"),
                "did you mean `within`?");
    expect_part("twice", load_report("rule a { match x }\nrule a { match y }"),
                "already a rule named `a`, at t.cep:1");
}

static void refuses_what_a_pattern_may_not_be(void **state) {
    (void)state;
    static const struct row rows[] = {
        {"match a then b", "error: this pattern could wait without limit"},
        {"match a then a within 1s", "error: two steps are named `a`"},
        {"match a{0} then b within 1s", "error: this allows no round"},
        {"match a{0,0} then b within 1s", "error: this allows no round"},
        {"match a{3,2} within 1s", "write {2,3}"},
        {"match a then b within 0s", "`within` of zero"},
        {"match a then b gap 0s", "`gap` of zero"},
        {"match a then b within forever on timeout alert \"x\"", "never times out"},
        {"match a greedy", "`greedy` applies only to a loop"},
        {"match a? consecutive then b within 1s", "`consecutive` applies only to a loop"},
        {"match a combinations", "`combinations` applies only to a loop"},
        {"match a until x", "`until` applies only to a loop"},
        {"match a+ combinations consecutive within 1s", "contradicts `consecutive`"},
        {"match a+ greedy combinations then b within 1s", "contradicts `greedy`"},
        {"match (a then b) where x within 1s", "a group cannot have `where`"},
        {"match (a then b)+ greedy within 1s", "a group cannot have `greedy`"},
        {"match (a then b) gap 1s within 1s", "a group cannot have `gap`"},
        {"match (a then not b) then c within 1s", "a group cannot end in a negation"},
        {"match (a? then b*) then c within 1s", "every step of this group is optional"},
        {"match a then not (b then c) within 1s", "only a single step can be negated"},
        {"match a then not b+ within 1s", "a negation cannot have a quantifier"},
        {"match a then b? then not c then d within 1s", "cannot directly follow an optional"},
        {"match (a then b?) next not c within 1s", "cannot directly follow an optional"},
        {"match a then not b gap 1s then c within 1s", "a negation can have a `gap` only"},
        {"match a then not b within forever", "needs a deadline"},
        {"match a then not b then c within 1s skip to first b", "is a negation"},
        {"match fail then b within 1s skip to last fial", "did you mean `fail`?"},
        {"match a where $b.v > 1", "no step `b`"},
        {"match a key $a.v", "sees only the current event"},
        {"match a where x matches /(/", "error:"},
        {"match a where 1 < x < 5", "comparisons do not chain"},
        {"match a where lowr(x) == \"a\"", "did you mean `lower`?"},
        {"match a where cidr(ip, \"10.0.0/8\")", "not an address range"},
        {"match then", "error:"},
        {"when count() > 1", "or needs a `window`"},
        {"match e when true", "either `match` or `when`"},
        {"match e resolve", "must say what resolves it"},
        {"window 1m key count() when true", "sees only the current event"},
        {"window 1m when sum(count()) > 1", "only each event's own fields"},
        {"when hour(time(), \"Mars/Olympus\") > 1", "unknown time zone"},
        {"key k expect keys from $t match e", "no table `t`"},
        {"key k", "has no `match`"},
        {"match (((a{99}){99}){99}) within 1s", "more than 200000 states"},
    };
    check(rows, COUNT_OF(rows));
}

static void allows_what_only_flink_refuses(void **state) {
    (void)state;
    static const struct row rows[] = {
        {"match a", ""},
        {"match a+ greedy then b? then c within 1s", ""},
        {"match a{2} until x then b within 1s", ""},
        {"match a then b gap 5s within 1s", ""},
        {"match a then (b then c) within 1s skip to last b", ""},
        {"match a where severity > 1 and key == from and alert.severity == 2 severity low", ""},
    };
    check(rows, COUNT_OF(rows));
}

static void warns_of_traps(void **state) {
    (void)state;
    static const struct row rows[] = {
        {"match a then b+ greedy within 1s", "warning: a final loop completes as soon as it may"},
        {"match a next b+ then c within 1s", "warning: `next` holds only for this loop's first round"},
        {"match a next b+ consecutive then c within 1s", ""},
        {"match a+ where v > $a.v then b within 1s", "warning: `a` can never start"},
        {"match a+ where v > prev(v) then b within 1s", "warning: `a` can never start"},
        {"match a{1,9} where count($a) == 0 or v > $a.v then b within 1s", ""},
        {"match a+ combinations where v > 0 then b within 1s", "warning: `combinations` on so wide"},
        {"match a+ combinations where t == \"a\" then b within 1s", "warning: `combinations` multiplies"},
        {"match s then a+ combinations where id == $s.id then b within 1s", ""},
        {"match a then any b+ then c within 1s", "warning: `then any` makes a partial match for each pair"},
        {"match a then any b where id == $a.id then c within 1s", ""},
        {"match a then any b within 1s", ""},
        {"match a{5,} then b where distinct($a.user) >= 5 within 1s", ""},
        {"match a{5,} then b within 1s skip none", "because of the rule's `skip` clause"},
        {"match a{5,20} then b within 1s skip none", ""},
        {"match (a{1,3} then b{1,3}){2,10} then c within 1s",
         "warning: the loops can divide the same events"},
        {"match (a{1,10} then b){2,5} then c within 1s", "warning: the loops can divide the same events"},
        {"match (a then b){2,10} then c within 1s", ""},
        {"match a{5,1000} then b where distinct($a.user) >= 5 within 1s",
         "warning: with a maximum, `distinct`"},
        {"match a{5,20} then b where distinct($a.user) >= 5 within 1s", ""},
    };
    check(rows, COUNT_OF(rows));
}

static void refuses_deep_nesting(void **state) {
    (void)state;
    char *openers = g_strnfill(100000, '(');
    const char *const starts[] = {"rule r { match a where ", "rule r { match "};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        char *rule = g_strconcat(starts[i], openers, NULL);
        expect_part(starts[i], load_report(rule), "deep");
        g_free(rule);
    }
    g_free(openers);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shows_the_place_and_the_fix),    cmocka_unit_test(refuses_what_a_pattern_may_not_be),
        cmocka_unit_test(allows_what_only_flink_refuses), cmocka_unit_test(warns_of_traps),
        cmocka_unit_test(refuses_deep_nesting),
    };
    return RUN_TESTS(tests);
}
