/* Parsing JSON in batches, finding its fields, and the table of formats. */
#include <stdlib.h>

#include "base/memory/arena.h"
#include "connectors/format/decoder.h"
#include "tests/unit/support/harness.h"

enum { ROUNDS = 300, LINES = 400 };

/* Some join up with their neighbours to make a valid document, and some spoil the scan of a whole window. */
static const char *const odd_lines[] = {"{\"n\":1}{\"n\":2}",
                                        "{\"n\":1} {\"n\":2}",
                                        "{\"n\":1},",
                                        "{\"n\":1}}",
                                        "{\"n\":1} x",
                                        "{\"n\":",
                                        "{\"n\":[",
                                        "[",
                                        "{",
                                        "]}",
                                        "}",
                                        "1",
                                        "12",
                                        "true",
                                        "[1]",
                                        "",
                                        "{\"n\":\"open",
                                        "shut\"}",
                                        "{\"n\":\"\xff\"}",
                                        "{\"n\":\"\t\"}",
                                        "{\"n\":tru}",
                                        "{\"n\":1.2.3}",
                                        "{\"n\":\"\\q\"}",
                                        "\\",
                                        "{\"n\":1e999}",
                                        "{}",
                                        "\xEF\xBB\xBF{}",
                                        " {\"n\":3} ",
                                        "{\"n\":\n4}",
                                        "{\"n\":{\"a\":[1, 2]}}",
                                        "{\"n\":\"\\u00e9\"}"};

static char *verdict(struct decoder *decoder, struct text line) {
    struct decoded event = {0};
    struct buffer out = {0};
    const char *fault =
        decoder_decode(decoder, &(struct payload){.format = &json_format, .bytes = line}, &event);
    if (fault) buffer_add_string(&out, fault);
    if (!fault) value_write_json(&out, event.slots[0]);
    buffer_string(&out);
    return out.data;
}

/* Fills `starts` with where each line starts, and where the last one's line feed ends. */
static void write_lines(struct buffer *text, size_t starts[LINES + 1], uint64_t *random) {
    uint64_t odd_one_in = UINT64_C(1) << random_below(random, 9);
    for (size_t i = 0; i < LINES; i++) {
        starts[i] = text->size;
        if (random_below(random, odd_one_in)) {
            int width = (int)random_below(random, random_below(random, 200) ? 200 : 40000);
            buffer_printf(text, "{\"pad\":\"%*s\",\"n\":%zu}\n", width, "", i);
        } else {
            buffer_printf(text, "%s\n", odd_lines[random_below(random, COUNT_OF(odd_lines))]);
        }
    }
    starts[LINES] = text->size;
    memset(buffer_room(text, JSON_PADDING), '}', JSON_PADDING);
}

static void a_line_is_judged_as_if_it_were_alone(void **state) {
    (void)state;
    struct arena *arena = arena_new();
    struct schema *schema = schema_new();
    const struct field *field = schema_add_dotted(schema, "n");
    const struct lookup *lookup = lookup_new(&field, 1, arena);
    struct decoder *together = decoder_new(lookup), *alone = decoder_new(lookup);
    struct buffer text = {0}, name = {0};
    for (unsigned seed = 1; seed <= ROUNDS; seed++) {
        uint64_t random = seed;
        size_t starts[LINES + 1];
        text.size = 0;
        write_lines(&text, starts, &random);
        decoder_expect(together, buffer_text(&text));
        for (size_t i = 0; i < LINES; i++) {
            struct text line = {text.data + starts[i], starts[i + 1] - starts[i] - 1};
            char *wanted = verdict(alone, line);
            name.size = 0;
            buffer_printf(&name, "seed %u, line %zu", seed, i);
            expect_text(buffer_string(&name), verdict(together, line), wanted);
            free(wanted);
        }
    }
    buffer_fini(&text);
    buffer_fini(&name);
    decoder_free(together);
    decoder_free(alone);
    schema_free(schema);
    arena_free(arena);
}

/* The names before it differ from the wanted one in one byte, or by one byte more. */
static void a_field_is_found_by_its_whole_name(void **state) {
    (void)state;
    enum { LONGEST = 40 };
    char name[LONGEST + 2] = {0};
    for (size_t size = 1; size <= LONGEST; size++) {
        struct arena *arena = arena_new();
        struct schema *schema = schema_new();
        const struct field *field = schema_add_dotted(schema, memset(name, 'a', size));
        struct decoder *decoder = decoder_new(lookup_new(&field, 1, arena));
        struct buffer json = {0};
        buffer_printf(&json, "{\"\":0,\"%sa\":0,\"%s\\u0000\":0", name, name);
        for (size_t i = 0; i < size; i++) buffer_printf(&json, ",\"%.*sb%s\":0", (int)i, name, name + i + 1);
        buffer_printf(&json, ",\"%s\":1}", name);
        buffer_room(&json, JSON_PADDING);
        expect_text(name, verdict(decoder, buffer_text(&json)), "1");
        assert_int_equal(decoder_slot(decoder, name), field->slot);
        buffer_fini(&json);
        decoder_free(decoder);
        schema_free(schema);
        arena_free(arena);
    }
}

static void the_help_names_every_format(void **state) {
    (void)state;
    struct buffer names = {0};
    for (size_t i = 0; named_formats[i]; i++)
        buffer_printf(&names, "%s%s", i ? "|" : "", named_formats[i]->names[0]);
    assert_string_equal(format_choices, buffer_string(&names));
    buffer_fini(&names);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_line_is_judged_as_if_it_were_alone),
                                       cmocka_unit_test(a_field_is_found_by_its_whole_name),
                                       cmocka_unit_test(the_help_names_every_format)};
    return RUN_TESTS(tests);
}
