/* The values of expressions. */
#include "tests/unit/support/harness.h"

static const char event[] =
    "{\"n\":7,\"big\":9007199254740993,\"huge\":18446744073709551615,\"digits\":\"250\",\"name\":\"Ärger\","
    "\"a\":{\"b\":{\"c\":1},\"x.y\":2},\"p.q\":3,\"tags\":[\"x\",{\"k\":5}],\"@at\":\"2026-01-05T07:59:58Z\","
    "\"url\":\"/api/v2/users\",\"ip\":\"10.1.2.3\",\"none\":null,\"twice\":1,\"twice\":2}";

static void evaluates(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"a.b.c + a.x.y + p.q + tags[1].k", "11"},
        {"a.b", "{\"c\":1}"},
        {"tags[2]", "null"},
        {"twice", "1"},
        {"1 + 2 * 3 - -4", "11"},
        {"n / 2", "3.5"},
        {"n % 4", "3"},
        {"n / 0", "null"},
        {"none + 1", "null"},
        {"big - 1", "9007199254740992"},
        {"big == 9007199254740992", "false"},
        {"huge - 1", "18446744073709551614"},
        {"digits > 100", "true"},
        {"digits + 1", "251"},
        {"digits in [250]", "true"},
        {"name > 1", "false"},
        {"none != 1", "false"},
        {"none not in [1]", "false"},
        {"not (none > 1)", "true"},
        {"missing == null", "true"},
        {"n != null", "true"},
        {"true or false and false", "true"},
        {"not n == 7 or n == 7", "true"},
        {"url contains \"v2\" and url startswith \"/api\" and url endswith \"s\"", "true"},
        {"url matches /^\\/API/i", "true"},
        {"extract(url, /v(\\d+)/)", "\"2\""},
        {"extract(url, /z(.)/)", "null"},
        {"lower(name)", "\"ärger\""},
        {"upper(url)", "\"/API/V2/USERS\""},
        {"len(name)", "5"},
        {"len(tags)", "2"},
        {"abs(-2.5)", "2.5"},
        {"round(2.5)", "3"},
        {"round(2.345, 1)", "2.3"},
        {"if(none, 1, 2)", "2"},
        {"coalesce(none, missing, n)", "7"},
        {"cidr(ip, \"10.0.0.0/8\")", "true"},
        {"cidr(ip, \"10.2.0.0/16\")", "false"},
        {"cidr(name, \"10.0.0.0/8\")", "false"},
        {"\"x\" in tags", "true"},
        {"\"y\" not in tags", "true"},
        {"1 not in missing", "false"},
        {"any(tags, it.k == 5 and n == 7)", "true"},
        {"all(tags, it == \"x\")", "false"},
        {"any(name, true)", "true"},
        {"any(none, true)", "null"},
        {"round(geo_km(52.52, 13.405, 48.8566, 2.3522))", "877"},
        {"hour(time(), \"Asia/Kolkata\")", "13"},
        {"weekday(time(), \"Pacific/Honolulu\")", "7"},
        {"hour(`@at`)", "7"},
        {"hour(time(), name)", "null"},
        {"stream()", "\"events\""},
        {"time()", "\"2026-01-05T08:00:00.000Z\""},
        {"seconds(time() - parse_time(`@at`))", "2"},
        {"time() - parse_time(`@at`) > 1500ms", "true"},
        {"seconds(1h30m)", "5400"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_text(rows[i][0], value_for(rows[i][0], event), rows[i][1]);
}

static void a_regex_that_backtracks_too_much_is_decided_all_the_same(void **state) {
    (void)state;
    expect_text(
        "runaway",
        value_for("s matches /(a+)+$/", "{\"s\":\"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab a\"}"),
        "true");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(evaluates),
        cmocka_unit_test(a_regex_that_backtracks_too_much_is_decided_all_the_same)};
    return RUN_TESTS(tests);
}
