/* The router against evaluating every gate directly, and a regex's literals against the regex itself. */
#include <glib.h>
#include <inttypes.h>

#include "base/containers/hash.h"
#include "base/regex/regex.h"
#include "connectors/format/decoder.h"
#include "patterns/compile/ruleset.h"
#include "patterns/route/key.h"
#include "patterns/route/router.h"
#include "tests/unit/support/harness.h"

enum { RULE_SETS = 300, EVENTS = 200, RULES_MAX = 120, PATTERNS = 20000, SUBJECTS = 40 };

/* Returns one of the choices, which are parted by spaces. */
static struct text pick(uint64_t *random, const char *choices) {
    size_t count = 1;
    for (const char *at = choices; *at; at++) count += *at == ' ';
    for (uint64_t skipped = random_below(random, count); skipped; skipped--)
        choices = strchr(choices, ' ') + 1;
    return (struct text){choices, strcspn(choices, " ")};
}

static const char *choices_for(char symbol) {
    switch (symbol) {
    case 'F': return "a a b b c %X";
    case 'X': return "d%D e%D f%D g%D";
    case 'D': return "0 1 2 3 4 5 6 7 8 9";
    case 'U': return "lower(%F) lower(%F) upper(%F)";
    case 'Y': return "%S \"abab\" \"ABAB\" \"abi/ab\" \"ABI/AB\" \"ab/absk\" \"AB/ABSK\"";
    case 'N':
        return "0 1 2 3 5 -1 2.5 1.0 404 9007199254740991 9007199254740992 9007199254740993 "
               "18446744073709551615 0.1 0.100000000000000001 0.099999999999999999 2.50000000000000001";
    case 'S':
        return "\"\" \"a\" \"ab\" \"abk\" \"absk\" \"ABSK\" \"sk/ab\" \"bsk/abab\" \"éab\" \"1\" \"1.0\" "
               "\"404\" \"04\" \"0x194\" \"true\" \"TRUE\" \"rue\"";
    case 'V': return "%N %S";
    case 'J':
        return "%N %N %S %Y \"%W%W%W%W\" \"aB%W/Ab\" \"aB/Ab%W%W\" -0.0 2.4999 1e300 null true [] [%N] "
               "[%V,%V] [%J,%J,%J] {}";
    case 'L': return "%V %V %V %V,%V %V,%V,%V %M %M,%M %M,%M,%M,%M,%M,%M,%M,%M,%M,%M,%M";
    case 'M': return "%V,7,8,9,10,11,12,13,14,15,16,17";
    case 'O': return "< <= > >=";
    case 'T':
        return "%F_==_%S %F_==_%S %F_==_%N %V_==_%F %F_!=_%V %F_%O_%N %F_%O_%N %N_%O_%F %F_%O_%S %F_==_null "
               "%F_in_[%L] %F_not_in_[%V,%V] %F_contains_%S %F_contains_%S %F_startswith_%S "
               "%F_endswith_%S %F_contains_[%S,%S] %F_startswith_[%L] %F_in_[null,true,%V] %F_==_true "
               "%F_matches_/ab%Z/ %F_matches_/bsk.*%Z%Z/ %F_matches_/(?:%Z|sk)%Z/i %F_+_1_>_%N len(%F)_<_3 "
               "%U_==_%Y %U_in_[%Y,%Y] %U_contains_%Y %U_endswith_%Y %U_matches_/abab/ %F %X_==_%V "
               "%X_==_false "
               "not_(%T) (%T_or_%T) "
               "(%T_or_%T) "
               "(%T_or_(%C))";
    case 'C': return "%T %T_and_%T %T_and_%T %T_and_%T_and_%T_and_%T";
    case 'Z': return "ab sk k+ b?s (ab|sk) \\w 04 $";
    case 'K': return "a b c a,_b lower(c)";
    case 'G': return "_ _ _ filter_%T";
    case 'R':
        return "key_%K_%G_match_x_where_%C_then_y_where_%C_within_1s "
               "key_%K_%G_match_x_where_%C_next_y_within_1s";
    case 'W': return "a b ab ab s k sk A B S K / é É ſ İ ı \xE2\x84\xAA 04 . ] {";
    case 'P': return "%A%Q %A%Q %A%Q%A%Q %A%A%Q%A %A%Q%P %P|%P";
    case 'A':
        return "a b ab ab s k sk K é ſ / \\/ \\. . ] { \\w \\d \\b ^ $ [ab] []a] [^]k] [\\]s] [[:alpha:]] "
               "[a[] \\x61 \\Qa|\\E "
               "(%P) (?:%P) (?:ab|sk) (?i) (?-i) (?i:%P) (?=%P) (?!%P) (?<=a) (?<!b) (?>%P) (?<n>%P) (?#a) "
               "(?x) \\1 \\K (*ACCEPT)";
    default: return "%E %E %E %E %E %E ? * + +? ++ {2} {0} {1,} {0,2} {2,3} {5} {,2}";
    }
}

/* In a form, % and a letter stands for one of that letter's choices, %E for nothing, and _ for a space. */
static void expand(struct buffer *out, uint64_t *random, struct text form) {
    for (size_t i = 0; i < form.size; i++) {
        if (form.data[i] != '%') {
            buffer_add_char(out, form.data[i] == '_' ? ' ' : form.data[i]);
        } else if (form.data[++i] != 'E') {
            expand(out, random, pick(random, choices_for(form.data[i])));
        }
    }
}

static uint64_t gates_passed(struct evaluator *evaluator, const struct rule *rule) {
    if (rule->filter_gate && !evaluate_condition(evaluator, rule->filter_gate)) return 0;
    uint64_t gates = rule->automaton.wants & GATE_OPEN;
    for (size_t i = 0; i < rule->gate_count; i++) {
        if (evaluate_condition(evaluator, rule->gates[i])) gates |= GATE_OPEN | UINT64_C(1) << i;
    }
    return gates;
}

static void check_routes(uint64_t seed, const struct ruleset *rules, struct evaluator *evaluator,
                         struct router *router) {
    struct buffer out = {0};
    struct routes routes = router_route(router, evaluator->decoded, &out);
    struct route by_slot[RULES_MAX] = {0};
    const struct routed_key *keys[RULES_MAX] = {0}, *next = (const struct routed_key *)out.data;
    for (size_t i = 0; i < routes.key_count; i++, next = routed_key_after(next)) {
        assert_int_equal(next->hash, routes.key_hashes[i]);
        for (const struct route *route = routes_of(next); route < routes_of(next) + next->route_count;
             route++) {
            assert_int_equal(by_slot[route->slot].gates, 0);
            by_slot[route->slot] = *route;
            keys[route->slot] = next;
        }
    }
    assert_ptr_equal(next, out.data + out.size);
    struct buffer key = {0};
    bool keyless = false;
    for (size_t i = 0; i < rules->count; i++) {
        const struct route *route = &by_slot[i];
        uint64_t gates = gates_passed(evaluator, rules->rules[i]);
        key.size = 0;
        if (gates && !key_encode(&key, evaluator, rules->rules[i]->ir)) {
            keyless = true;
            gates = 0;
        }
        if (route->gates != gates) {
            struct text rule = rule_text(rules->rules[i]), event = evaluator->decoded->json;
            fail_msg("seed %" PRIu64 ": gates %" PRIx64 ", not %" PRIx64 ", for %.*s in %.*s", seed,
                     route->gates, gates, (int)event.size, event.data, (int)rule.size, rule.data);
        }
        if (!keys[i]) continue;
        assert_true(text_equal(buffer_text(&key), (struct text){keys[i]->text, keys[i]->size}));
        assert_int_equal(keys[i]->hash, hash_bytes(key.data, key.size));
    }
    assert_int_equal(routes.keyless != NULL, keyless);
    buffer_fini(&out);
    buffer_fini(&key);
}

static void route_random_events(uint64_t seed, uint64_t *random, const struct ruleset *rules) {
    struct member members[RULES_MAX];
    for (uint32_t i = 0; i < rules->count; i++)
        members[i] = (struct member){.rule = rules->rules[i], .slot = i, .serial = i + 1};
    const struct field_list *named = &rules->rules[0]->named;
    struct decoder *decoder = decoder_new(lookup_new(named->items, named->count, rules->arena));
    struct evaluator routing, direct;
    evaluator_init(&routing);
    evaluator_init(&direct);
    struct stream_list streams = {(const char *const[]){"events"}, 1, 1, NULL};
    struct router *router =
        router_new(route_plan_new(members, rules->count, streams, rules->arena), &routing);
    struct buffer json = {0};
    for (int i = 0; i < EVENTS; i++) {
        json.size = 0;
        expand(&json, random, text_of("{\"a\":%J,\"b\":%J,\"c\":%J,\"%X\":%J,\"%X\":%J,\"%X\":%J}"));
        struct decoded event = {0};
        assert_null(decoder_read(decoder, buffer_text(&json), &event));
        direct.decoded = &event;
        *routing.mismatch = *direct.mismatch = '\0';
        check_routes(seed, rules, &direct, router);
        /* The order of tests must cause no warning that the rules as written would not. */
        assert_true(*direct.mismatch || !*routing.mismatch);
        evaluator_forget(&direct);
    }
    buffer_fini(&json);
    router_free(router);
    evaluator_fini(&routing);
    evaluator_fini(&direct);
    decoder_free(decoder);
}

static void test_routes_are_those_of_the_gates(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= RULE_SETS; seed++) {
        uint64_t random = seed << 32;
        struct buffer text = {0};
        buffer_add_string(&text, "rule names_every_field { match x where a == 1 and b == 1 and c == 1");
        for (int i = 0; i < 40; i++) buffer_printf(&text, " and %c%d == 1", 'd' + i / 10, i % 10);
        buffer_add_string(&text, " }\n");
        for (uint64_t i = random_below(&random, seed % 2 ? 6 : RULES_MAX); i; i--) {
            buffer_printf(&text, "rule r%" PRIu64, i);
            expand(&text, &random, text_of(" { %R }\n"));
        }
        struct catalog *catalog = catalog_new();
        struct ruleset *rules = ruleset_new(catalog);
        struct diagnostics diagnostics = {0};
        ruleset_parse(rules, &(struct source){"t.cep", buffer_text(&text)}, &diagnostics);
        ruleset_compile(rules, &diagnostics);
        if (diagnostics.errors) fail_msg("seed %" PRIu64 ": %s", seed, buffer_string(&diagnostics.text));
        route_random_events(seed, &random, rules);
        diagnostics_fini(&diagnostics);
        ruleset_free(rules);
        catalog_free(catalog);
        buffer_fini(&text);
    }
}

static bool contains(struct text subject, struct text literal) {
    for (size_t at = 0; at + literal.size <= subject.size; at++) {
        if (g_ascii_strncasecmp(subject.data + at, literal.data, literal.size) == 0) return true;
    }
    return false;
}

static bool has_required(struct text subject, const struct literals *literals) {
    for (; literals; literals = literals->next) {
        bool found = false;
        for (size_t i = 0; i < literals->count; i++) found |= contains(subject, literals->items[i]);
        if (!found) return false;
    }
    return true;
}

static void test_every_match_contains_a_literal(void **state) {
    (void)state;
    struct regex_scratch *scratch = regex_scratch_new();
    struct arena *arena = arena_new();
    struct buffer pattern = {0}, subject = {0};
    for (uint64_t seed = 1; seed <= PATTERNS; seed++) {
        uint64_t random = seed << 32;
        struct error err;
        arena_reset(arena);
        pattern.size = 0;
        expand(&pattern, &random, text_of("%P"));
        const struct regex *regex =
            regex_compile(arena, buffer_text(&pattern), text_of(seed % 2 ? "i" : ""), &(size_t){0}, &err);
        for (int i = 0; regex && regex_literals(regex) && i < SUBJECTS; i++) {
            subject.size = 0;
            for (int j = 0; j <= i / 3; j++) expand(&subject, &random, text_of("%W"));
            if (i % 8 == 7) subject.data[random_below(&random, subject.size)] = '\xC5'; /* Bad UTF-8. */
            if (regex_match(regex, scratch, buffer_text(&subject)) == REGEX_MATCH &&
                !has_required(buffer_text(&subject), regex_literals(regex)))
                fail_msg("seed %" PRIu64 ": /%s/ matches %s", seed, buffer_string(&pattern),
                         buffer_string(&subject));
        }
    }
    buffer_fini(&pattern);
    buffer_fini(&subject);
    arena_free(arena);
    regex_scratch_free(scratch);
}

static void test_literals_are_the_rarest(void **state) {
    (void)state;
    static const struct {
        const char *pattern, *literals;
    } cases[] = {
        {"^GET \\/admin", "GET /admin;"},
        {"id=\\d+&token=", "&token=;id=;"},
        {"\\.(?:env|git)\\b", ".env|.git;"},
        {"(ab){2,}c", "abab;abc;"},
        {"colou?r", "colo;r;"},
        {"(?i)ok", "ok|o\xE2\x84\xAA;"},
        {"error|fail.*hard", "error|fail;"},
        {"error|\\d+", ""},
        {"(a)\\1bcd", ""},
    };
    struct arena *arena = arena_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct literals *literals = literals_required(arena, text_of(cases[i].pattern), false);
        struct buffer got = {0};
        for (; literals; literals = literals->next) {
            for (size_t j = 0; j < literals->count; j++)
                buffer_printf(&got, "%s%c", literals->items[j].data, j + 1 < literals->count ? '|' : ';');
        }
        buffer_string(&got);
        expect_text(cases[i].pattern, got.data, cases[i].literals);
    }
    arena_free(arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_routes_are_those_of_the_gates),
        cmocka_unit_test(test_every_match_contains_a_literal),
        cmocka_unit_test(test_literals_are_the_rarest),
    };
    return RUN_TESTS(tests);
}
