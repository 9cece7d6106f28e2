#include <algorithm>
#include <deque>
#include <functional>
#include <simdjson.h>
#include <string>

/* The C headers use compound literals and flexible arrays, which g++ and clang++ accept. */
#define _Noreturn [[noreturn]] // NOLINT(bugprone-reserved-identifier)
extern "C" {
#include "connectors/format/json.h"
}

static_assert(JSON_PADDING >= simdjson::SIMDJSON_PADDING, "the padding is too small for this simdjson");

using simdjson::dom::element;
using simdjson::dom::element_type;

namespace {

/* simdjson first finds the tokens of a text, and then checks their grammar. The first stage is much cheaper
 * over many lines than over each alone, so it is run on a window of them. A line is accepted only if the
 * second stage reads one document from its first byte to its last. Any other is left to be parsed alone. */
class line_parser {
  public:
    void expect(text lines) {
        start = window = window_end = lines.data;
        end = lines.data + lines.size;
    }

    /* NULL unless the line is among those expected, and valid. */
    const simdjson::dom::document *parse(text line) {
        if (!line.size || std::less<>()(line.data, start) || !std::less<>()(line.data + line.size, end))
            return nullptr;
        if (line.data >= window_end) scan(line.data);
        if (!is_scanned || line.data < window || line.data + line.size > window_end) return nullptr;

        auto &stages = *dom.implementation;
        const uint32_t *tokens = stages.structural_indexes.get();
        uint32_t &next = stages.next_structural_index, first = line.data - window;
        if (tokens[next] != first)
            next = std::lower_bound(tokens, tokens + stages.n_structural_indexes, first) - tokens;
        if (tokens[next] != first || stages.stage2_next(dom.doc)) return nullptr;
        return tokens[next - 1] == first + line.size - 1 ? &dom.doc : nullptr;
    }

  private:
    /* With its tokens it fits the first-level cache, and it bounds what one bad line can slow down. */
    static constexpr size_t WINDOW_BYTES = 16 * 1024;

    /* The second stage takes the byte after the window for a last token. A line feed is never a valid one, so
     * a document that is not closed ends there. */
    void scan(const char *from) {
        size_t most = std::min<size_t>(WINDOW_BYTES, end - from);
        const char *line_feed = static_cast<const char *>(memrchr(from, '\n', most));
        window = from;
        window_end = line_feed ? line_feed : from + most;
        is_scanned = line_feed && has_room() &&
                     !dom.implementation->stage1(reinterpret_cast<const uint8_t *>(window),
                                                 window_end - window, simdjson::stage1_mode::regular);
    }

    bool has_room() {
        return dom.doc.capacity() || (!dom.allocate(WINDOW_BYTES) && !dom.doc.allocate(WINDOW_BYTES));
    }

    simdjson::dom::parser dom;
    const char *start = nullptr, *end = nullptr, *window = nullptr, *window_end = nullptr;
    bool is_scanned = false;
};

} // namespace

struct json_parser {
    line_parser lines;
    simdjson::dom::parser alone;
    element root;
    std::deque<std::string> texts; /* Of the arrays and objects that are fields themselves. */
};

namespace {

value rare_value(json_parser &parser, element item, json_fields &fields) {
    value result{};
    switch (item.type()) {
    case element_type::BOOL: return value_of(VALUE_BOOL, item.get_bool().value_unsafe());
    case element_type::UINT64:
        result.type = VALUE_BIG;
        result.big = item.get_uint64().value_unsafe();
        return result;
    case element_type::DOUBLE:
        fields.has_reals = true;
        result.type = VALUE_REAL;
        result.real = item.get_double().value_unsafe();
        return result;
    default: {
        const std::string &json = parser.texts.emplace_back(simdjson::minify(item));
        return value_of_text(item.is_array() ? VALUE_ARRAY : VALUE_OBJECT, text{json.data(), json.size()});
    }
    }
}

/* Both of these are inlined into the loop over an object's members, where most of the time after parsing
 * goes. */
[[gnu::always_inline]] inline value value_from(json_parser &parser, element item, json_fields &fields) {
    if (item.is_string()) {
        std::string_view string = item.get_string().value_unsafe();
        return value_of_text(VALUE_STRING, text{string.data(), string.size()});
    }
    return item.type() == element_type::INT64 ? value_of(VALUE_INT, item.get_int64().value_unsafe())
                                              : rare_value(parser, item, fields);
}

void take_inner(json_parser &parser, element item, const lookup *node, json_fields &fields);

[[gnu::always_inline]] inline void take(json_parser &parser, element item, const lookup *node,
                                        json_fields &fields) {
    uint32_t slot = node->slot;
    if (slot != NO_SLOT && fields.slots[slot].type == VALUE_NULL && !item.is_null()) {
        fields.slots[slot] = value_from(parser, item, fields);
        fields.filled[fields.filled_count++] = slot;
    }
    if (node->name_count | node->index_count) take_inner(parser, item, node, fields);
}

/* A lone value is a list of one. */
void take_elements(json_parser &parser, element array, const lookup *node, json_fields &fields) {
    for (size_t i = 0; i < node->index_count; i++) {
        element member = array;
        if (array.is_array() ? !array.at(node->indexes[i].index).get(member) : !node->indexes[i].index)
            take(parser, member, node->indexes[i].node, fields);
    }
}

/* simdjson ends each string with a NUL, in a padded buffer. */
void take_inner(json_parser &parser, element item, const lookup *node, json_fields &fields) {
    if (node->index_count) take_elements(parser, item, node, fields);
    if (!item.is_object()) return;
    simdjson::dom::object object = item.get_object().value_unsafe();
    for (auto member = object.begin(), end = object.end(); member != end; ++member) {
        const lookup *child = lookup_padded_name(node, text{member.key_c_str(), member.key_length()});
        if (child) take(parser, member.value(), child, fields);
    }
}

const char *reason_for(simdjson::error_code error) {
    switch (error) {
    case simdjson::UTF8_ERROR: return "it is not UTF-8 text";
    case simdjson::DEPTH_ERROR: return JSON_TOO_DEEP;
    case simdjson::NUMBER_ERROR: return "it is not valid JSON: a number is malformed";
    case simdjson::STRING_ERROR: return "it is not valid JSON: a string has a bad escape";
    case simdjson::UNCLOSED_STRING: return "it is not valid JSON: a string is not closed";
    case simdjson::UNESCAPED_CHARS:
        return "it is not valid JSON: a string has a raw tab or other control character";
    case simdjson::EMPTY: return "it is empty";
    default: return "it is not valid JSON";
    }
}

} // namespace

json_parser *json_parser_new() {
    return new json_parser;
}

void json_parser_free(json_parser *parser) {
    delete parser;
}

void json_expect(json_parser *parser, text lines) {
    parser->lines.expect(lines);
}

const char *json_parse(json_parser *parser, text json, const lookup *lookup, json_fields *fields) {
    if (!parser->texts.empty()) parser->texts.clear();
    const simdjson::dom::document *document = parser->lines.parse(json);
    if (!document) {
        simdjson::error_code error = parser->alone.parse(json.data, json.size, false).error();
        if (error) return reason_for(error);
        document = &parser->alone.doc;
    }
    element root = parser->root = document->root();
    if (!root.is_object()) return "it is not a JSON object";
    take_inner(*parser, root, lookup, *fields);
    return nullptr;
}

void json_visit(json_parser *parser, bool (*wants)(text name),
                void (*visit)(void *context, text name, value value), void *context) {
    json_fields unused{};
    simdjson::dom::object object = parser->root.get_object().value_unsafe();
    for (auto member : object) {
        text name{member.key.data(), member.key.size()};
        if (wants(name)) visit(context, name, value_from(*parser, member.value, unused));
    }
}

struct json_reader {
    simdjson::dom::parser parser;
    simdjson::simdjson_result<element> root;
    std::string result;
};

namespace {

text keep(json_reader *reader, std::string_view result) {
    reader->result = result;
    return {reader->result.c_str(), reader->result.size()};
}

text as_text(json_reader *reader, element value) {
    std::string_view string;
    if (value.is_null()) return keep(reader, "");
    return value.get(string) ? keep(reader, simdjson::minify(value)) : keep(reader, string);
}

} // namespace

json_reader *json_reader_new() {
    return new json_reader;
}

void json_reader_free(json_reader *reader) {
    delete reader;
}

/* What holds an event nests deeper than the event. */
void json_reader_load(json_reader *reader, text json) {
    constexpr size_t DEPTH_MAX = 2 * simdjson::DEFAULT_MAX_DEPTH;
    simdjson::error_code failure = reader->parser.max_depth() == DEPTH_MAX
                                       ? simdjson::SUCCESS
                                       : reader->parser.allocate(json.size, DEPTH_MAX);
    reader->root =
        failure ? simdjson::simdjson_result<element>(failure) : reader->parser.parse(json.data, json.size);
}

text json_read_raw(json_reader *reader, const char *pointer) {
    element value;
    return keep(reader, reader->root.at_pointer(pointer).get(value) ? "null" : simdjson::minify(value));
}

text json_read_text(json_reader *reader, const char *pointer) {
    element value;
    return reader->root.at_pointer(pointer).get(value) ? keep(reader, "") : as_text(reader, value);
}

void json_read_members(json_reader *reader, const char *pointer,
                       void (*visit)(void *context, text name, text value), void *context) {
    simdjson::dom::object object;
    if (reader->root.at_pointer(pointer).get(object)) return;
    for (auto member : object)
        visit(context, {member.key.data(), member.key.size()}, as_text(reader, member.value));
}
