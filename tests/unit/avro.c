/* Avro's bytes become plain JSON, or are refused with a cause. */
#include "connectors/format/avro.h"

#include <glib.h>
#include <stdlib.h>

#include "connectors/format/decoder.h"
#include "tests/unit/support/harness.h"

#define DECIMAL(scale) "{'type':'bytes','logicalType':'decimal','precision':38,'scale':" #scale "}"
#define LIST "{'type':'record','name':'a.L','fields':[{'name':'next','type':['null','L']}]}"
#define SUIT "{'type':'enum','name':'Suit','symbols':['HEARTS','CLUBS']}"

struct sample {
    const char *schema, *hex, *wanted; /* Single quotes stand for double ones. */
};

static char *with_quotes(struct arena *arena, const char *text) {
    return g_strdelimit(arena_printf(arena, "%s", text), "'", '"');
}

/* The type and the value in each slot, or the fault. */
static char *decode_with(struct fast_paths *paths, const struct payload *payload, struct arena *arena) {
    static const struct path wanted[] = {
        {{{"v", 0}}, 1}, {{{"v", 0}, {NULL, 0}}, 2}, {{{"in", 0}, {"v", 0}}, 2}, {{{"last", 0}}, 1}};
    struct schema *fields = schema_new();
    const struct field *listed[COUNT_OF(wanted)];
    for (size_t i = 0; i < COUNT_OF(wanted); i++) listed[i] = schema_add(fields, &wanted[i]);
    struct decoder *decoder = decoder_new(lookup_new(listed, COUNT_OF(wanted), arena));
    decoder_use_fast_paths(decoder, paths);
    struct decoded event = {0};
    struct buffer out = {0};
    const char *fault = decoder_decode(decoder, payload, &event);
    for (size_t i = 0; !fault && i < COUNT_OF(wanted); i++) {
        buffer_printf(&out, " %d:", event.slots[i].type);
        value_write_json(&out, event.slots[i]);
    }
    buffer_add_text(&out, fault ? text_of(fault) : decoded_json(&event));
    decoder_free(decoder);
    schema_free(fields);
    buffer_string(&out);
    return out.data;
}

/* Puts the value into a record, as a field that is read, a nested one, and one that is not read. Returns how
 * many of these were decoded directly. */
static unsigned compare_with_json(struct sample sample, struct text bytes, struct arena *arena) {
    static const char *const fields[][2] = {
        {"'v','type':", ""},
        {"'in','type':{'type':'record','name':'Inner','fields':[{'name':'v','type':", "}]}"},
        {"'unread','type':", ""}};
    struct fast_paths *on = fast_paths_new(""), *off = fast_paths_new("direct_decoding");
    struct buffer record = {0}, uses = {0};
    buffer_add_text(&record, bytes);
    buffer_add_char(&record, 14);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *written = with_quotes(
            arena,
            arena_printf(
                arena,
                "{'type':'record','name':'Outer','fields':[{'name':%s%s%s},{'name':'last','type':'int'}]}",
                fields[i][0], sample.schema, fields[i][1]));
        struct avro_context context = {avro_schema_parse(arena, &written, 1, &(struct error){""}),
                                       "number 1"};
        if (!context.root) continue;
        struct payload payload = {.format = &avro_format, .schema = &context, .bytes = buffer_text(&record)};
        char *wanted = decode_with(off, &payload, arena);
        expect_text(written, decode_with(on, &payload, arena), wanted);
        free(wanted);
    }
    fast_paths_describe(on, &uses);
    unsigned count = (unsigned)strtoul(uses.size ? strrchr(buffer_string(&uses), '=') + 1 : "0", NULL, 10);
    fast_paths_free(on);
    fast_paths_free(off);
    buffer_fini(&record);
    buffer_fini(&uses);
    return count;
}

/* Returns what compare_with_json() does. */
static unsigned check(struct sample sample) {
    struct arena *arena = arena_new();
    struct buffer bytes = {0}, json = {0};
    buffer_room(&bytes, 1); /* No bytes are not the same as a null. */
    struct error err;
    for (const char *at = sample.hex; *at; at += 2)
        buffer_add_char(&bytes, (char)(g_ascii_xdigit_value(at[0]) << 4 | g_ascii_xdigit_value(at[1])));
    const char *written = with_quotes(arena, sample.schema);
    const struct avro_schema *schema = avro_schema_parse(arena, &written, 1, &err);
    const char *fault = schema ? avro_write_json(&json, 1 << 16, schema, buffer_text(&bytes)) : err.message;
    expect_text(sample.schema, strdup(fault ? fault : buffer_string(&json)),
                with_quotes(arena, sample.wanted));
    unsigned direct = compare_with_json(sample, buffer_text(&bytes), arena);
    buffer_fini(&bytes);
    buffer_fini(&json);
    arena_free(arena);
    return direct;
}

static void every_type_has_its_json(void **state) {
    (void)state;
    static const struct sample samples[] = {
        {"'null'", "", "null"},
        {"'boolean'", "01", "true"},
        {"'int'", "7f", "-64"},
        {"'long'", "ffffffffffffffffff01", "-9223372036854775808"},
        {"{'type':'long','logicalType':'timestamp-micros'}", "8001", "64"},
        {"'float'", "cdcccc3d", "0.1"},
        {"'double'", "000000000000f83f", "1.5"},
        {"'double'", "000000000000f043", "1.8446744073709552e+19"},
        {"'double'", "000000000000f87f", "null"},
        {"'double'", "343333333333d33f", "0.30000000000000004"},
        {"'double'", "0000000000000040", "2"},
        {"'string'", "0461ff", "'a\xEF\xBF\xBD'"},
        {"[" DECIMAL(2) "]", "000264", "1.00"},
        {"[" DECIMAL(2) "]", "001001b69b4ba630f34e", "1234567890123456.78"},
        {"{'type':'string','avro.java.string':'String'}", "06612262", "'a\\'b'"},
        {"['bytes']", "000400ff", "'0x00ff'"},
        {"['bytes']", "0000", "''"},
        {"{'type':'fixed','name':'F','size':2}", "6869", "'hi'"},
        {"[" DECIMAL(2) "]", "00043039", "123.45"},
        {"[" DECIMAL(3) "]", "0002fb", "-0.005"},
        {"[" DECIMAL(0) "]", "000200", "0"},
        {SUIT, "02", "'CLUBS'"},
        {"['null','string']", "020261", "'a'"},
        {"{'type':'array','items':'long'}", "04063601020200", "[3,27,1]"},
        {"{'type':'map','values':" DECIMAL(1) "}", "020261020f00", "{'a':1.5}"},
        {LIST, "0200", "{'next':{'next':null}}"},
        {"{'type':'record','name':'E','fields':[]}", "", "{}"},
        {"{'type':'record','name':'R','fields':[{'name':'a-b','type':'double','default':"
         "100000000000000000000}]}",
         "000000000000f83f", "{'a-b':1.5}"},
        {"{'type':'record','name':'R','fields':[{'name':'default','type':'bytes','default':'\\u0000'}]}",
         "00", "{'default':''}"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        bool is_number =
            is_digit(samples[i].wanted[samples[i].wanted[0] == '-']) && !strchr(samples[i].wanted, 'e');
        assert_true(check(samples[i]) >= (is_number && strlen(samples[i].wanted) < 19 ? 3 : 1));
    }
}

/* The schemas, bytes and values are as Apache Avro 1.11.4 and 1.12.0 for Java write them. */
static void what_java_writes_is_read(void **state) {
    (void)state;
    static const struct sample samples[] = {
        {"{'type':'record','name':'Maß','namespace':'büro','fields':"
         "[{'name':'größe','type':'int'},{'name':'色','type':{'type':'enum','name':'Farbe','symbols':['GRÜN']"
         "}}]}",
         "0e00", "{'größe':7,'色':'GRÜN'}"},
        {"{'type':'record','name':'R','namespace':'a','fields':"
         "[{'name':'p','type':{'type':'record','name':'P','namespace':'','fields':[{'name':'x','type':'int'}]"
         "}},"
         "{'name':'q','type':'P'}]}",
         "0204", "{'p':{'x':1},'q':{'x':2}}"},
        {"{'type':'record','name':'R','fields':"
         "[{'name':'p','type':{'type':'record','name':'P','fields':[{'name':'x','type':'int'}]}},{'name':'in'"
         ",'type':{'type':'record','name':'In','namespace':'a','fields':[{'name':'q','type':'P'}]}}]}",
         "0204", "{'p':{'x':1},'in':{'q':{'x':2}}}"},
        {"{'type':'record','name':'R','namespace':'a','fields':"
         "[{'name':'p','type':{'type':'enum','name':'E','symbols':['A']}},"
         "{'name':'q','type':{'type':'enum','name':'E','namespace':'b','symbols':['B']}},{'name':'r','type':'"
         "E'},{'name':'s','type':'b.E'}]}",
         "00000000", "{'p':'A','q':'B','r':'A','s':'B'}"},
        {"{'type':'error','name':'Oops','fields':"
         "[{'name':'x','type':'int'}]}",
         "02", "{'x':1}"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) check(samples[i]);
}

static void bytes_alone_have_no_length(void **state) {
    (void)state;
    static const struct sample samples[] = {
        {"'bytes'", "6869", "'hi'"},
        {"'bytes'", "0400ff", "'0x0400ff'"},
        {"{'type':'bytes'}", "", "''"},
        {DECIMAL(2), "3039", "123.45"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) check(samples[i]);
}

/* Two schemas that a third refers to may each spell out one type. */
static void schemas_share_their_names(void **state) {
    (void)state;
    struct arena *arena = arena_new();
    struct buffer json = {0};
    const char *schemas[] = {with_quotes(arena, SUIT),
                             with_quotes(arena, "{'type':'array','items':" SUIT "}"),
                             with_quotes(arena, "{'type':'Suit'}")};
    const struct avro_schema *schema =
        avro_schema_parse(arena, schemas, COUNT_OF(schemas), &(struct error){0});
    assert_non_null(schema);
    assert_null(avro_write_json(&json, 100, schema, text_of("\2")));
    assert_string_equal(buffer_string(&json), "\"CLUBS\"");
    schemas[0] = "{";
    assert_null(avro_schema_parse(arena, schemas, COUNT_OF(schemas), &(struct error){0}));
    buffer_fini(&json);
    arena_free(arena);
}

static void bad_bytes_and_schemas_are_refused(void **state) {
    (void)state;
    static const struct sample samples[] = {
        {"'long'", "80", "the bytes end too soon"},
        {"'long'", "0000", "bytes are left over"},
        {"'long'", "8080808080808080808001", "a number has more than ten bytes"},
        {"'string'", "01", "a length is negative"},
        {"'string'", "feffffffffffffff7f", "the bytes end too soon"},
        {SUIT, "04", "an enum has no such symbol"},
        {"['null','int']", "01", "a union has no such branch"},
        {"{'type':'array','items':'null'}", "feffffffffffffff7f00", "it is too large as JSON"},
        {"{'type':'record','name':'R','fields':[{'name':'r','type':'R'}]}", "",
         "it is nested more than 512 deep"},
        {"{'type':'fixed','name':'F','size':-1}", "00", "a fixed has no valid `size`"},
        {"'Unknown'", "", "the type `Unknown` is not defined"},
        {"{'type':'record','fields':[]}", "", "a type `record` has no `name`"},
        {"{'type':'record','name':'R'}", "", "a record has no list of `fields`"},
        {"{'type':'record','name':'R','fields':[{'type':'int'}]}", "", "a field has no `name`"},
        {"{'type':'enum','name':'E'}", "", "an enum has no list of `symbols`"},
        {"{'type':'enum','name':'E','symbols':[1]}", "", "a symbol is not a string"},
        {"{'type':'map'}", "", "a type is missing, or is not a name, a union or an object with a `type`"},
        {"[['int']]", "", "a union holds a union"},
        {"[" SUIT ",{'type':'fixed','name':'Suit','size':1}]", "", "the type `Suit` has two definitions"},
        {"[" LIST ",'L']", "", "the type `L` is not defined"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) check(samples[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_has_its_json), cmocka_unit_test(what_java_writes_is_read),
        cmocka_unit_test(bytes_alone_have_no_length), cmocka_unit_test(schemas_share_their_names),
        cmocka_unit_test(bad_bytes_and_schemas_are_refused)};
    return RUN_TESTS(tests);
}
