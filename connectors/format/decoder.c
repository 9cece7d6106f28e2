#include "connectors/format/decoder.h"

#include <stdlib.h>

#include "base/memory/arena.h"
#include "base/value/number.h"
#include "connectors/format/cells.h"
#include "connectors/format/fractions.h"
#include "connectors/format/mend.h"
#include "connectors/source/stream.h"

struct decoder {
    struct json_parser *parser;
    const struct lookup *lookup;
    struct json_fields fields;
    struct buffer padded, mended;
    /* For the spellings of numbers, which simdjson does not keep. */
    struct json_parser *quoted_parser;
    struct json_fields quoted_fields;
    struct buffer quoted;
    struct arena *spellings;
};

static void resize_fields(struct json_fields *fields, size_t slot_count) {
    free(fields->slots);
    free(fields->filled);
    *fields = (struct json_fields){.slots = alloc_zeroed(slot_count, sizeof(struct value)),
                                   .filled = alloc_zeroed(slot_count, sizeof(uint32_t))};
}

struct decoder *decoder_new(const struct lookup *lookup) {
    struct decoder *decoder = alloc_bytes(sizeof *decoder);
    *decoder = (struct decoder){
        .parser = json_parser_new(), .quoted_parser = json_parser_new(), .spellings = arena_new()};
    decoder_use(decoder, lookup);
    return decoder;
}

void decoder_use(struct decoder *decoder, const struct lookup *lookup) {
    decoder->lookup = lookup;
    resize_fields(&decoder->fields, lookup->slot_count);
    resize_fields(&decoder->quoted_fields, lookup->slot_count);
}

void decoder_free(struct decoder *decoder) {
    if (!decoder) return;
    json_parser_free(decoder->parser);
    json_parser_free(decoder->quoted_parser);
    buffer_fini(&decoder->padded);
    buffer_fini(&decoder->mended);
    buffer_fini(&decoder->quoted);
    arena_free(decoder->spellings);
    free(decoder->fields.slots);
    free(decoder->fields.filled);
    free(decoder->quoted_fields.slots);
    free(decoder->quoted_fields.filled);
    free(decoder);
}

void decoder_expect(struct decoder *decoder, struct text lines) {
    json_expect(decoder->parser, lines);
}

static struct json_fields *cleared(struct json_fields *fields) {
    struct json_fields old = *fields;
    for (size_t i = 0; i < old.filled_count; i++) old.slots[old.filled[i]] = value_null();
    fields->filled_count = 0;
    fields->has_reals = false;
    return fields;
}

/* The same slots, with each number as the string that it is written as. */
static const struct value *read_spellings(struct decoder *decoder, struct text json) {
    decoder->quoted.size = 0;
    json_quote_numbers(&decoder->quoted, json);
    buffer_room(&decoder->quoted, JSON_PADDING);
    json_parse(decoder->quoted_parser, buffer_text(&decoder->quoted), decoder->lookup,
               cleared(&decoder->quoted_fields));
    return decoder->quoted_fields.slots;
}

static void parse_spellings(struct decoder *decoder, struct text json) {
    const struct value *spellings = read_spellings(decoder, json);
    for (size_t i = 0; i < decoder->fields.filled_count; i++) {
        uint32_t slot = decoder->fields.filled[i];
        if (value_is_number(decoder->fields.slots[slot]))
            number_parse(value_text(spellings[slot]), &decoder->fields.slots[slot]);
    }
}

/* Gives the number to the slots that have its double. False if one of those may have been written otherwise:
 * a double that is no short decimal's must come from a long fraction, and from this one unless another has
 * the same. */
static bool give_digits(const struct json_fields *fields, struct value number) {
    double real = number_real(number);
    for (size_t i = 0; i < fields->filled_count; i++) {
        struct value *slot = &fields->slots[fields->filled[i]];
        if ((slot->type != VALUE_REAL && slot->type != VALUE_DECIMAL) || number_real(*slot) != real) continue;
        bool is_known = slot->type == VALUE_DECIMAL || decimal_of(*slot, &(struct decimal){0});
        if (is_known ? number_compare(*slot, number) != 0 : number.type != VALUE_DECIMAL) return false;
        *slot = number;
    }
    return true;
}

static void restore_digits(struct decoder *decoder, struct text json) {
    enum { FRACTIONS_MATCHED_MAX = 16 };
    struct text fraction;
    struct value number;
    size_t count = 0;
    for (struct text rest = json; fractions_next_long(&rest, &fraction);) {
        if (++count <= FRACTIONS_MATCHED_MAX &&
            (!number_parse(fraction, &number) || give_digits(&decoder->fields, number)))
            continue;
        parse_spellings(decoder, json);
        return;
    }
}

static void restore_cells(struct decoder *decoder, struct text json) {
    const struct value *spellings =
        decoder->fields.has_reals && fractions_have_spelling(json) ? read_spellings(decoder, json) : NULL;
    arena_reset(decoder->spellings);
    for (size_t i = 0; i < decoder->fields.filled_count; i++) {
        uint32_t slot = decoder->fields.filled[i];
        struct value *value = &decoder->fields.slots[slot], truth = *value;
        struct text text;
        if (!value_is_number(*value) && !truth_from(&truth)) continue;
        value_as_text(spellings ? spellings[slot] : *value, arena_alloc(decoder->spellings, VALUE_TEXT_BYTES),
                      &text);
        *value = value_of_text(VALUE_STRING, text);
        value->is_cell = true;
    }
}

static const char *read_mended(struct decoder *decoder, struct decoded *event, const char *fault) {
    decoder->mended.size = 0;
    bool was_invalid = json_mend(&decoder->mended, event->json);
    buffer_room(&decoder->mended, JSON_PADDING);
    struct text mended = buffer_text(&decoder->mended);
    if (text_equal(mended, event->json)) return fault;
    if (was_invalid && mended.size > EVENT_BYTES_MAX) return EVENT_TOO_LARGE;
    fault = json_parse(decoder->parser, mended, decoder->lookup, &decoder->fields);
    event->is_mended = was_invalid && !fault;
    if (event->is_mended) event->json = mended;
    return fault;
}

const char *decoder_read(struct decoder *decoder, struct text json, struct decoded *event) {
    struct json_fields *fields = cleared(&decoder->fields);
    const char *fault = json_parse(decoder->parser, json, decoder->lookup, fields);
    *event = (struct decoded){event->time, event->position, json, fields->slots, fields->filled, 0, false};
    if (fault) fault = read_mended(decoder, event, fault);
    event->filled_count = fields->filled_count;
    if (fault) return fault;
    if (cells_are_marked(json)) {
        restore_cells(decoder, json);
    } else if (fields->has_reals) {
        restore_digits(decoder, json);
    }
    return NULL;
}

void decoder_visit(struct decoder *decoder, bool (*wants)(struct text name),
                   void (*visit)(void *context, struct text name, struct value value), void *context) {
    json_visit(decoder->parser, wants, visit, context);
}

void decoder_unpack(struct decoder *decoder, const struct event *packed, struct decoded *event) {
    struct json_fields *fields = cleared(&decoder->fields);
    struct value *slots = fields->slots;
    uint32_t *filled = fields->filled, count = packed->field_count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = packed->fields[i].slot;
        slots[slot] = event_field_value(packed, &packed->fields[i]);
        filled[i] = slot;
    }
    fields->filled_count = count;
    *event = (struct decoded){packed->time,  packed->position, event_json(packed),
                              fields->slots, fields->filled,   fields->filled_count,
                              false};
}

uint32_t decoder_slot(const struct decoder *decoder, const char *dotted) {
    return lookup_name(decoder->lookup, text_of(dotted))->slot;
}

struct text decoder_pad(struct decoder *decoder, struct text json) {
    char *copy = buffer_room(&decoder->padded, json.size + JSON_PADDING);
    return (struct text){memcpy(copy, json.data, json.size), json.size};
}
