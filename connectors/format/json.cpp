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

/* simdjson parses many small documents faster as one stream than one by one, so lines are given to it in
 * windows. A line is accepted only if the stream has a document that spans exactly that line. Any other is
 * left to be parsed alone, which also gives the reason. A stream cannot go on after an error, so the lines
 * after a bad one in its window are parsed alone too. So is one that starts with a byte-order mark, which a
 * stream would skip without counting it. */
class batch_parser {
  public:
    void expect(text lines) {
        start = window = window_end = lines.data;
        end = lines.data + lines.size;
    }

    /* False unless the line is among those expected, and a valid object. Lines must come in order. */
    bool parse(text line, element &root) {
        if (!line.size || std::less<>()(line.data, start) || !std::less<>()(line.data + line.size, end))
            return false;
        if (line.data < window || *line.data != '{') return false;
        if (line.data >= window_end) open(line.data);
        size_t index = line.data - window;
        while (has_document() && document.current_index() < index) ++document;
        return has_document() && document.current_index() == index && !(*document).get(root) &&
               document.source().size() == line.size;
    }

  private:
    /* With its tokens it fits the first-level cache, and it bounds what one bad line can slow down. */
    static constexpr size_t WINDOW_BYTES = 16 * 1024;

    bool has_document() {
        return document != simdjson::dom::document_stream::iterator() && !(*document).error();
    }

    /* A window is one batch of the stream, so simdjson starts no thread. It ends before a line feed, which
     * can close no document that the last line leaves open. */
    void open(const char *from) {
        size_t most = std::min<size_t>(WINDOW_BYTES, end - from);
        const char *line_feed = static_cast<const char *>(memrchr(from, '\n', most));
        window = from;
        window_end = line_feed ? line_feed : from + most;
        document = {};
        if (line_feed && !dom.parse_many(window, window_end - window, WINDOW_BYTES).get(stream))
            document = stream.begin();
    }

    simdjson::dom::parser dom;
    simdjson::dom::document_stream stream;
    simdjson::dom::document_stream::iterator document;
    const char *start = nullptr, *end = nullptr, *window = nullptr, *window_end = nullptr;
};

} // namespace

struct json_parser {
    batch_parser lines;
    uint64_t batched_count = 0;
    simdjson::dom::parser alone;
    element root;
    std::deque<std::string> texts; /* Of the arrays and objects that are fields themselves. */
};

namespace {

value rare_value(json_parser &parser, element item, struct slots &slots) {
    value result{};
    switch (item.type()) {
    case element_type::BOOL: return value_of(VALUE_BOOL, item.get_bool().value_unsafe());
    case element_type::UINT64:
        result.type = VALUE_BIG;
        result.big = item.get_uint64().value_unsafe();
        return result;
    case element_type::DOUBLE:
        slots.has_reals = true;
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
[[gnu::always_inline]] inline value value_from(json_parser &parser, element item, struct slots &slots) {
    if (item.is_string()) {
        std::string_view string = item.get_string().value_unsafe();
        return value_of_text(VALUE_STRING, text{string.data(), string.size()});
    }
    return item.type() == element_type::INT64 ? value_of(VALUE_INT, item.get_int64().value_unsafe())
                                              : rare_value(parser, item, slots);
}

void take_inner(json_parser &parser, element item, const lookup *node, struct slots &slots);

[[gnu::always_inline]] inline void take(json_parser &parser, element item, const lookup *node,
                                        struct slots &slots) {
    uint32_t slot = node->slot;
    if (slot != NO_SLOT && slots.values[slot].type == VALUE_NULL && !item.is_null()) {
        slots.values[slot] = value_from(parser, item, slots);
        slots.filled[slots.filled_count++] = slot;
    }
    if (node->name_count | node->index_count) take_inner(parser, item, node, slots);
}

/* A lone value is a list of one. */
void take_elements(json_parser &parser, element array, const lookup *node, struct slots &slots) {
    for (size_t i = 0; i < node->index_count; i++) {
        element member = array;
        if (array.is_array() ? !array.at(node->indexes[i].index).get(member) : !node->indexes[i].index)
            take(parser, member, node->indexes[i].node, slots);
    }
}

/* simdjson ends each string with a NUL, in a padded buffer. */
void take_inner(json_parser &parser, element item, const lookup *node, struct slots &slots) {
    if (node->index_count) take_elements(parser, item, node, slots);
    if (!item.is_object()) return;
    simdjson::dom::object object = item.get_object().value_unsafe();
    for (auto member = object.begin(), end = object.end(); member != end; ++member) {
        const lookup *child = lookup_padded_name(node, text{member.key_c_str(), member.key_length()});
        if (child) take(parser, member.value(), child, slots);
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

uint64_t json_batched_count(const json_parser *parser) {
    return parser->batched_count;
}

const char *json_parse(json_parser *parser, text json, const lookup *lookup, struct slots *slots) {
    if (!parser->texts.empty()) parser->texts.clear();
    element &root = parser->root;
    if (parser->lines.parse(json, root)) {
        parser->batched_count++;
    } else if (simdjson::error_code error = parser->alone.parse(json.data, json.size, false).get(root)) {
        return reason_for(error);
    }
    if (!root.is_object()) return "it is not a JSON object";
    take_inner(*parser, root, lookup, *slots);
    return nullptr;
}

void json_visit(json_parser *parser, bool (*wants)(text name),
                void (*visit)(void *context, text name, value value), void *context) {
    struct slots unused {};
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
