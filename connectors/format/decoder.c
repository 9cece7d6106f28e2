#include "connectors/format/decoder.h"

#include <stdlib.h>

#include "base/memory/arena.h"
#include "base/value/number.h"
#include "connectors/format/cells.h"
#include "connectors/format/fractions.h"
#include "connectors/format/repair.h"

struct decoder {
    struct json_parser *parser;
    const struct lookup *lookup;
    struct slots slots;
    struct buffer padded, repaired;

    /* For a payload that is not JSON. */
    struct payload payload; /* As split. */
    struct regex_scratch *regex;
    struct buffer split;
    struct renderer renderer;
    struct buffer rendered; /* Empty until its JSON is needed. */
    struct error fault;

    /* For the spellings of numbers, which simdjson does not keep. */
    struct json_parser *quoted_parser;
    struct slots quoted_slots;
    struct buffer quoted;
    struct arena *spellings;

    struct fast_paths *fast_paths;
    bool skips_batch_parsing, skips_direct_decoding;
    uint64_t direct_count;
};

static void resize_slots(struct slots *slots, size_t count) {
    free(slots->values);
    free(slots->filled);
    *slots = (struct slots){.values = count ? alloc_zeroed(count, sizeof(struct value)) : NULL,
                            .filled = count ? alloc_zeroed(count, sizeof(uint32_t)) : NULL};
}

static struct text with_padding(struct buffer *json) {
    buffer_room(json, JSON_PADDING);
    return buffer_text(json);
}

/* A payload that was decoded is not faulty. */
static struct text render(void *context) {
    struct decoder *decoder = context;
    if (!decoder->rendered.size)
        decoder->payload.format->write_json(&decoder->payload, &decoder->rendered, &decoder->fault);
    return with_padding(&decoder->rendered);
}

struct decoder *decoder_new(const struct lookup *lookup) {
    struct decoder *decoder = alloc_bytes(sizeof *decoder);
    *decoder = (struct decoder){.parser = json_parser_new(),
                                .renderer = {render, decoder},
                                .quoted_parser = json_parser_new(),
                                .regex = regex_scratch_new(),
                                .spellings = arena_new()};
    decoder_use(decoder, lookup);
    return decoder;
}

void decoder_use(struct decoder *decoder, const struct lookup *lookup) {
    decoder->lookup = lookup;
    resize_slots(&decoder->slots, lookup->slot_count);
    resize_slots(&decoder->quoted_slots, lookup->slot_count);
}

void decoder_use_fast_paths(struct decoder *decoder, struct fast_paths *paths) {
    decoder->fast_paths = paths;
    decoder->skips_batch_parsing = !fast_path_is_on(paths, "batch_parsing");
    decoder->skips_direct_decoding = !fast_path_is_on(paths, "direct_decoding");
}

void decoder_free(struct decoder *decoder) {
    if (!decoder) return;
    fast_path_add_uses(decoder->fast_paths, "batch_parsing", json_batched_count(decoder->parser));
    fast_path_add_uses(decoder->fast_paths, "direct_decoding", decoder->direct_count);
    json_parser_free(decoder->parser);
    json_parser_free(decoder->quoted_parser);
    struct buffer *buffers[] = {&decoder->padded, &decoder->repaired, &decoder->rendered, &decoder->quoted,
                                &decoder->split};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_fini(buffers[i]);
    arena_free(decoder->spellings);
    regex_scratch_free(decoder->regex);
    resize_slots(&decoder->slots, 0);
    resize_slots(&decoder->quoted_slots, 0);
    free(decoder);
}

void decoder_expect(struct decoder *decoder, struct text lines) {
    if (!decoder->skips_batch_parsing) json_expect(decoder->parser, lines);
}

static struct slots *cleared(struct slots *slots) {
    struct slots old = *slots;
    for (size_t i = 0; i < old.filled_count; i++) old.values[old.filled[i]] = value_null();
    slots->filled_count = 0;
    slots->has_reals = false;
    return slots;
}

/* The same slots, with each number as the string that it is written as. */
static const struct value *read_spellings(struct decoder *decoder, struct text json) {
    decoder->quoted.size = 0;
    json_quote_numbers(&decoder->quoted, json);
    json_parse(decoder->quoted_parser, with_padding(&decoder->quoted), decoder->lookup,
               cleared(&decoder->quoted_slots));
    return decoder->quoted_slots.values;
}

static void restore_digits(struct decoder *decoder, struct text json) {
    if (fractions_restore(&decoder->slots, json)) return;
    const struct value *spellings = read_spellings(decoder, json);
    for (size_t i = 0; i < decoder->slots.filled_count; i++) {
        uint32_t slot = decoder->slots.filled[i];
        if (value_is_number(decoder->slots.values[slot]))
            number_parse(value_text(spellings[slot]), &decoder->slots.values[slot]);
    }
}

static void restore_cells(struct decoder *decoder, struct text json) {
    const struct value *spellings = decoder->slots.has_reals ? read_spellings(decoder, json) : NULL;
    arena_reset(decoder->spellings);
    for (size_t i = 0; i < decoder->slots.filled_count; i++) {
        uint32_t slot = decoder->slots.filled[i];
        struct value *value = &decoder->slots.values[slot], truth = *value;
        struct text text;
        if (!value_is_number(*value) && !truth_from(&truth)) continue;
        value_as_text(spellings ? spellings[slot] : *value, arena_alloc(decoder->spellings, VALUE_TEXT_BYTES),
                      &text);
        *value = value_of_text(VALUE_STRING, text);
        value->is_cell = true;
    }
}

static const char *read_repaired(struct decoder *decoder, struct decoded *event, const char *fault) {
    decoder->repaired.size = 0;
    bool was_invalid = json_repair(&decoder->repaired, event->json);
    struct text repaired = with_padding(&decoder->repaired);
    if (text_equal(repaired, event->json)) return fault;
    if (was_invalid && repaired.size > EVENT_BYTES_MAX) return EVENT_TOO_LARGE;
    fault = json_parse(decoder->parser, repaired, decoder->lookup, &decoder->slots);
    event->is_repaired = was_invalid && !fault;
    if (event->is_repaired) event->json = repaired;
    return fault;
}

static const char *read_json(struct decoder *decoder, struct text json, struct decoded *event) {
    struct slots *slots = cleared(&decoder->slots);
    const char *fault = json_parse(decoder->parser, json, decoder->lookup, slots);
    *event =
        (struct decoded){event->time, event->position, json, NULL, slots->values, slots->filled, 0, false};
    if (fault) fault = read_repaired(decoder, event, fault);
    event->filled_count = slots->filled_count;
    if (fault) return fault;
    if (cells_are_marked(json)) {
        restore_cells(decoder, json);
    } else if (slots->has_reals) {
        restore_digits(decoder, json);
    }
    return NULL;
}

/* Makes an event of the slots, and leaves its JSON to be written on demand. */
static void set_event(struct decoder *decoder, const struct payload *payload, struct decoded *event) {
    const struct slots *slots = &decoder->slots;
    if (payload->format->write_json) decoder->payload = *payload;
    decoder->rendered.size = 0;
    *event = (struct decoded){event->time,         event->position,
                              payload->bytes,      payload->format->write_json ? &decoder->renderer : NULL,
                              slots->values,       slots->filled,
                              slots->filled_count, false};
}

/* What is not an object is left as it is, to be rejected. */
static struct text with_metadata(struct buffer *out, struct text json, struct text metadata) {
    if (!json.size || json.data[0] != '{') return json;
    struct text rest = text_trim((struct text){json.data + 1, json.size - 1});
    buffer_add_string(out, cells_are_marked(json) ? CELLS_OPENING : "{");
    buffer_add_text(out, metadata);
    if (!text_is(rest, "}")) buffer_add_char(out, ',');
    buffer_add_text(out, rest);
    return with_padding(out);
}

/* It is out of line, so that plain JSON costs few registers. */
__attribute__((noinline)) static const char *convert(struct decoder *decoder, struct payload payload,
                                                     struct decoded *event) {
    const struct format *format = payload.format;
    decoder->padded.size = decoder->split.size = decoder->rendered.size = 0;
    if (format->split && !format->split(&payload, decoder->regex, &decoder->split, &decoder->fault))
        return decoder->fault.message;
    if (format->split) payload.bytes = buffer_text(&decoder->split);
    if (format->decode && !payload.metadata.size && !decoder->skips_direct_decoding &&
        format->decode(&payload, decoder->lookup, cleared(&decoder->slots), &decoder->padded)) {
        decoder->direct_count++;
        set_event(decoder, &payload, event);
        return NULL;
    }
    if (format->write_json && !format->write_json(&payload, &decoder->rendered, &decoder->fault))
        return decoder->fault.message;
    struct text json = format->write_json ? with_padding(&decoder->rendered) : payload.bytes;
    if (payload.metadata.size) json = with_metadata(&decoder->padded, json, payload.metadata);
    return json.size > EVENT_BYTES_MAX ? EVENT_TOO_LARGE : read_json(decoder, json, event);
}

const char *decoder_decode(struct decoder *decoder, const struct payload *payload, struct decoded *event) {
    bool is_plain =
        payload->format == &json_format && !payload->metadata.size && payload->bytes.size <= EVENT_BYTES_MAX;
    return is_plain ? read_json(decoder, payload->bytes, event) : convert(decoder, *payload, event);
}

void decoder_unpack(struct decoder *decoder, const struct payload *payload, const struct event *packed,
                    struct decoded *event) {
    struct slots *slots = cleared(&decoder->slots);
    struct value *values = slots->values;
    uint32_t *filled = slots->filled, count = packed->field_count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = packed->fields[i].slot;
        values[slot] = event_field_value(packed, &packed->fields[i]);
        filled[i] = slot;
    }
    slots->filled_count = count;
    set_event(decoder, payload, event);
}

void decoder_visit(struct decoder *decoder, const struct decoded *event, bool (*wants)(struct text name),
                   void (*visit)(void *context, struct text name, struct value value), void *context) {
    if (event->renderer) json_parse(decoder->parser, render(decoder), &(struct lookup){0}, &decoder->slots);
    json_visit(decoder->parser, wants, visit, context);
}

uint32_t decoder_slot(const struct decoder *decoder, const char *dotted) {
    return lookup_name(decoder->lookup, text_of(dotted))->slot;
}

const char *decoder_read(struct decoder *decoder, struct text json, struct decoded *event) {
    decoder->padded.size = 0;
    buffer_add_text(&decoder->padded, json);
    return read_json(decoder, with_padding(&decoder->padded), event);
}
