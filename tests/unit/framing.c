/* A schema's id or GUID is read from a header, and an id from the front of the data. */
#include "connectors/kafka/registry/framing.h"

#include "base/assert/invariant.h"
#include "tests/unit/support/harness.h"

#define GUID "\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff"

static void ids_are_taken_whole_or_not_at_all(void **state) {
    (void)state;
    static const struct {
        struct text bytes;
        const char *id; /* Empty if there is none. */
        size_t left;    /* After a prefix is taken, if there is one. */
    } cases[] = {
        {{"\0\0\0\1\2", 5}, "258", 0},
        {{"\0\x7f\xff\xff\xffxy", 7}, "2147483647", 2},
        {{"\1" GUID "x", 18}, "00112233-4455-6677-8899-aabbccddeeff", 18},
        {{"\0\x80\0\0\0", 5}, "", 5},
        {{"\0\0\0\1", 4}, "", 4},
        {{"\1" GUID, 16}, "", 16},
        {{"\2" GUID, 17}, "", 17},
        {{NULL, 0}, "", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text bytes = cases[i].bytes;
        struct schema_id id;
        char text[SCHEMA_ID_TEXT_BYTES];
        assert_string_equal(framing_read_header(bytes, &id) ? framing_id_text(&id, text) : "", cases[i].id);
        if (framing_take_prefix(&bytes, &id)) assert_string_equal(framing_id_text(&id, text), cases[i].id);
        assert_int_equal(bytes.size, cases[i].left);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(ids_are_taken_whole_or_not_at_all)};
    return RUN_TESTS(tests);
}
