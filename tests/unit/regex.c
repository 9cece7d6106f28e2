/* Regexes: their character classes, the bound on their work, and their rewritten forms and required literals
 * against PCRE2 on the pattern as it was written. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <glib.h>
#include <inttypes.h>
#include <pcre2.h>

#include "base/regex/regex.h"
#include "base/regex/rewrite.h"
#include "patterns/route/substrings.h"
#include "tests/unit/support/harness.h"

enum { PATTERNS = 8000, SUBJECTS = 24 };

static const struct regex *compiled(struct arena *arena, const char *pattern, const char *flags) {
    struct error err;
    const struct regex *regex = regex_compile(arena, text_of(pattern), text_of(flags), &(size_t){0}, &err);
    if (!regex) fail_msg("/%s/%s: %s", pattern, flags, err.message);
    return regex;
}

static void words_know_unicode_and_digits_do_not(void **state) {
    (void)state;
    static const struct {
        const char *pattern, *flags, *subject, *match;
    } rows[] = {
        {"\\w+", "", "<jürgen>", "jürgen"},
        {"\\bадмин\\b", "i", "ЛжеАдмин Админ", "Админ"},
        {"\\bber\\b", "", "über", "none"},
        {"straße", "i", "STRAẞE", "STRAẞE"},
        {"\\d+", "", "٤٢ 42", "42"},
        {"[x\\d]+", "", "٤٢ 42", "42"},
        {"[[:digit:]]+", "", "٤٢ 42", "42"},
        {"[\\D]+", "i", "4٤k2", "٤k"},
        {"\\S+", "", "a\u00a0b c", "a\u00a0b"},
        {"[^\\s,]+", "", "a\u2003b c", "a\u2003b"},
        {"(*UCP)\\d+", "", "٤٢ 42", "٤٢"},
        {"\\Q\\d\\E|\\\\s", "", "1 \\d", "\\d"},
        {"a # [ \n \\d", "x", "a0", "a0"},
    };
    struct arena *arena = arena_new();
    struct regex_scratch *scratch = regex_scratch_new();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct text match = text_of("none");
        if (regex_match(compiled(arena, rows[i].pattern, rows[i].flags), scratch, text_of(rows[i].subject)) ==
            REGEX_MATCH)
            regex_group(scratch, 0, &match);
        expect_text(rows[i].pattern, strndup(match.data, match.size), rows[i].match);
    }
    regex_scratch_free(scratch);
    arena_free(arena);
}

static void count_given_up(void *count, struct text pattern, struct text subject) {
    (void)pattern;
    (void)subject;
    ++*(int *)count;
}

/* An answer is "no", "given up", or the first group. */
static void long_subjects_get_their_answer_or_are_given_up(void **state) {
    (void)state;
    static const struct {
        const char *pattern, *filler, *ending;
        enum regex_result tested;
        const char *answer;
    } rows[] = {
        {"([a-z]+)\\d", "a", "", REGEX_NO_MATCH, "no"},
        {"(?<user>\\w+)@", "a", " bob@", REGEX_MATCH, "bob"},
        {"^(\\S+) .*$", "some words ", "", REGEX_MATCH, "some"},
        {"\\b(\\d+(?:\\.\\d+){3})\\b", "v1.2 or 3 ", "192.0.2.1", REGEX_MATCH, "192.0.2.1"},
        {"foo.*o.*(bar)", "foo ", "r", REGEX_NO_MATCH, "no"},
        {"(a+)+$", "a", "b", REGEX_NO_MATCH, "no"},
        {"(a+)+$", "a", "b a", REGEX_MATCH, "given up"},
        {"(?=[a-z]*\\d)", "a", "", REGEX_GAVE_UP, "given up"},
        {"(\\w+)\\1\\d", "a", "", REGEX_GAVE_UP, "given up"},
    };
    struct arena *arena = arena_new();
    struct regex_scratch *scratch = regex_scratch_new();
    struct buffer subject = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct regex *regex = compiled(arena, rows[i].pattern, "");
        int given_up = 0;
        for (subject.size = 0; subject.size < 100000;) buffer_add_string(&subject, rows[i].filler);
        buffer_add_string(&subject, rows[i].ending);
        regex_scratch_observe(scratch, (struct regex_observer){count_given_up, &given_up});
        assert_int_equal(regex_test(regex, scratch, buffer_text(&subject)), rows[i].tested);
        assert_int_equal(given_up, rows[i].tested == REGEX_GAVE_UP);
        enum regex_result result = regex_match(regex, scratch, buffer_text(&subject));
        struct text answer = text_of(result == REGEX_GAVE_UP ? "given up" : "no");
        if (result == REGEX_MATCH) regex_group(scratch, 1, &answer);
        expect_text(rows[i].pattern, strndup(answer.data, answer.size), rows[i].answer);
    }
    buffer_fini(&subject);
    regex_scratch_free(scratch);
    arena_free(arena);
}

#define PICK(random, choices) (choices)[random_below(random, COUNT_OF(choices))]

static void add_pattern(struct buffer *out, uint64_t *random, unsigned depth) {
    static const char *const atoms[] = {"a",
                                        "b",
                                        "ask",
                                        "sk",
                                        "k",
                                        "S",
                                        "ß",
                                        "é",
                                        "σ",
                                        "ſ",
                                        "1",
                                        " ",
                                        "#",
                                        "]",
                                        "{",
                                        ".",
                                        "^",
                                        "$",
                                        "\\b",
                                        "\\B",
                                        "\\w",
                                        "\\W",
                                        "\\d",
                                        "\\D",
                                        "\\s",
                                        "\\S",
                                        "\\x61",
                                        "\\x{e9}",
                                        "\\pL",
                                        "\\p{Lu}",
                                        "\\N",
                                        "\\R",
                                        "\\X",
                                        "\\141",
                                        "\\(",
                                        "\\\\",
                                        "\\ ",
                                        "\\G",
                                        "\\K",
                                        "\\1",
                                        "\\g{-1}",
                                        "(?1)",
                                        "(?i)",
                                        "(?x)",
                                        "(?-x)",
                                        "(?#[)",
                                        "\\E",
                                        "\\Qa+(\\E",
                                        "[ab]",
                                        "[]\\d]",
                                        "[^]\\s]",
                                        "[\\S1]",
                                        "[^\\Da]",
                                        "[[:digit:])]",
                                        "[[:^space:]]",
                                        "[a[]",
                                        "[\\W\\D]",
                                        "[^\\w\\S]",
                                        "[^\\W\\d]",
                                        "[\\s\\S-]",
                                        "[^é\\D]",
                                        "[\\D\\pL]",
                                        "[\\Q]\\d\\E]",
                                        "(?<=a)",
                                        "(?<!\\d)",
                                        "(*COMMIT)",
                                        "# (\n"};
    static const char *const openings[] = {"(",    "(",    "(?:",   "(?:", "(?=",   "(?!",     "(?>",
                                           "(?i:", "(?x:", "(?<n>", "(?|", "(?(1)", "(?(?=a)", "(*atomic:"};
    static const char *const quantifiers[] = {"?",   "*",    "+",     "+",     "+?", "*+",
                                              "{2}", "{2,}", "{0,}?", "{1,2}", " +", "+ ?"};
    for (uint64_t count = 1 + random_below(random, 4); count--;) {
        if (depth < 2 && !random_below(random, 4)) {
            buffer_add_string(out, PICK(random, openings));
            add_pattern(out, random, depth + 1);
            buffer_add_char(out, ')');
        } else {
            buffer_add_string(out,
                              atoms[random_below(random, random_below(random, 2) ? 10 : COUNT_OF(atoms))]);
        }
        if (!random_below(random, 3)) buffer_add_string(out, PICK(random, quantifiers));
        if (!random_below(random, 8)) buffer_add_char(out, '|');
    }
}

/* It has no digit or space beyond ASCII, on which the forms are meant to differ from the pattern. */
static struct text random_subject(struct buffer *out, uint64_t *random) {
    static const char *const pieces[] = {"a", "a", "b", "ask", "aſ\u212A", "SK", "k",  "s", "ß", "ẞ",
                                         "é", "É", "ς", "Σ",   "1",        " ",  "\n", "]", "#"};
    out->size = 0;
    for (uint64_t count = random_below(random, 8); count--;) buffer_add_string(out, PICK(random, pieces));
    return buffer_text(out);
}

static pcre2_code *compile_directly(struct text pattern, uint32_t options) {
    return pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, options | PCRE2_UTF | PCRE2_UCP, &(int){0},
                         &(size_t){0}, NULL);
}

/* The match's bounds as one number, which is 0 if there is none. In one pass it is 1 if there is. Negative if
 * PCRE2 cannot tell. */
static long outcome(const pcre2_code *code, struct text subject, bool in_one_pass, pcre2_match_data *data) {
    int workspace[1000];
    int found = in_one_pass ? pcre2_dfa_match(code, (PCRE2_SPTR)subject.data, subject.size, 0,
                                              PCRE2_ANCHORED | PCRE2_DFA_SHORTEST, data, NULL, workspace,
                                              COUNT_OF(workspace))
                            : pcre2_match(code, (PCRE2_SPTR)subject.data, subject.size, 0, 0, data, NULL);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(data);
    if (found < 0) return found == PCRE2_ERROR_NOMATCH ? 0 : -1;
    return in_one_pass ? 1 : (long)(1 + bounds[0] * 1000 + bounds[1]);
}

static void every_form_has_the_answers_of_its_pattern(void **state) {
    (void)state;
    /* The optimizations change what some verbs do, and callouts change which of them apply. */
    const uint32_t literally = PCRE2_NO_AUTO_POSSESS | PCRE2_NO_START_OPTIMIZE | PCRE2_NO_DOTSTAR_ANCHOR;
    struct buffer pattern = {0}, text = {0}, subject = {0};
    pcre2_match_data *data = pcre2_match_data_create(32, NULL);
    size_t compared[REWRITE_ONE_PASS + 1] = {0};
    for (uint64_t seed = 1; seed <= PATTERNS; seed++) {
        uint64_t random = seed << 32;
        uint32_t options = literally | (seed % 2 ? PCRE2_CASELESS : 0) | (seed % 5 ? 0 : PCRE2_EXTENDED) |
                           (seed % 7 ? 0 : PCRE2_MULTILINE);
        pattern.size = 0;
        add_pattern(&pattern, &random, 0);
        pcre2_code *original = compile_directly(buffer_text(&pattern), options);
        for (enum rewriting form = REWRITE_PLAIN; original && form <= REWRITE_ONE_PASS; form++) {
            if (!rewrite_pattern(&text, buffer_text(&pattern), options & PCRE2_EXTENDED, form)) continue;
            pcre2_code *code = compile_directly(buffer_text(&text), options);
            if (!code)
                fail_msg("seed %" PRIu64 ": /%s/ became /%s/", seed, buffer_string(&pattern),
                         buffer_string(&text));
            for (int i = 0; i < SUBJECTS; i++) {
                long wanted = outcome(original, random_subject(&subject, &random), false, data),
                     got = outcome(code, buffer_text(&subject), form == REWRITE_ONE_PASS, data);
                if (wanted < 0 || got < 0) continue;
                compared[form] += wanted > 0;
                if (got != (form == REWRITE_ONE_PASS ? wanted > 0 : wanted))
                    fail_msg("seed %" PRIu64 ": /%s/ and /%s/ differ on \"%s\"", seed,
                             buffer_string(&pattern), buffer_string(&text), buffer_string(&subject));
            }
            pcre2_code_free(code);
        }
        pcre2_code_free(original);
    }
    for (size_t form = 0; form < COUNT_OF(compared); form++) assert_true(compared[form] > PATTERNS);
    pcre2_match_data_free(data);
    buffer_fini(&pattern);
    buffer_fini(&text);
    buffer_fini(&subject);
}

/* Whether the router's scan finds one of the literals, or does not look for them as one is too short. */
static bool passes_index(struct arena *arena, const struct literals *literals, struct text subject) {
    struct substrings *substrings = substrings_new(arena);
    for (size_t i = 0; i < literals->count; i++) {
        if (literals->items[i].size < SUBSTRING_BYTES_MIN) return true;
        substrings_add(substrings, literals->items[i], true);
    }
    struct hits hits = hits_new(substrings, arena);
    substrings_find(substrings, subject, &hits);
    return hits.count;
}

static void the_index_passes_every_subject_that_matches(void **state) {
    (void)state;
    struct regex_scratch *scratch = regex_scratch_new();
    struct buffer pattern = {0}, subject = {0};
    size_t checked = 0;
    for (uint64_t seed = 1; seed <= PATTERNS; seed++) {
        uint64_t random = seed << 32;
        struct arena *arena = arena_new();
        pattern.size = 0;
        add_pattern(&pattern, &random, 1);
        const struct regex *regex = regex_compile(arena, buffer_text(&pattern), text_of(seed % 4 ? "i" : ""),
                                                  &(size_t){0}, &(struct error){""});
        for (int i = 0; regex && regex_literals(regex) && i < 2 * SUBJECTS; i++) {
            if (regex_test(regex, scratch, random_subject(&subject, &random)) != REGEX_MATCH) continue;
            for (const struct literals *literals = regex_literals(regex); literals;
                 literals = literals->next, checked++) {
                if (!passes_index(arena, literals, buffer_text(&subject)))
                    fail_msg("seed %" PRIu64 ": /%s/ matches %s", seed, buffer_string(&pattern),
                             buffer_string(&subject));
            }
        }
        arena_free(arena);
    }
    assert_true(checked > PATTERNS);
    buffer_fini(&pattern);
    buffer_fini(&subject);
    regex_scratch_free(scratch);
}

/* The literals rely on it. */
static void only_two_characters_are_another_case_of_ascii(void **state) {
    (void)state;
    struct arena *arena = arena_new();
    struct regex_scratch *scratch = regex_scratch_new();
    const struct regex *ascii = compiled(arena, "[\\x00-\\x7f]", "i");
    struct buffer found = {0};
    for (gunichar code = 0x80; code <= 0x10FFFF; code++) {
        char bytes[6];
        struct text character = {bytes, (size_t)g_unichar_to_utf8(code, bytes)};
        if (regex_test(ascii, scratch, character) == REGEX_MATCH) buffer_add_text(&found, character);
    }
    buffer_string(&found);
    expect_text("cases of ASCII", found.data, "ſ\u212A");
    regex_scratch_free(scratch);
    arena_free(arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_know_unicode_and_digits_do_not),
        cmocka_unit_test(long_subjects_get_their_answer_or_are_given_up),
        cmocka_unit_test(every_form_has_the_answers_of_its_pattern),
        cmocka_unit_test(the_index_passes_every_subject_that_matches),
        cmocka_unit_test(only_two_characters_are_another_case_of_ascii),
    };
    return RUN_TESTS(tests);
}
