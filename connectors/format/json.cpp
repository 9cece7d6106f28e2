#include <deque>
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

struct json_parser {
    simdjson::dom::parser dom;
    std::deque<std::string> texts; /* Of the arrays and objects that are fields themselves. */
};

namespace {

value value_from(json_parser &parser, element item) {
    value result{};
    switch (item.type()) {
    case element_type::STRING: {
        std::string_view string = item.get_string().value_unsafe();
        return value_of_text(VALUE_STRING, text{string.data(), string.size()});
    }
    case element_type::INT64: return value_of(VALUE_INT, item.get_int64().value_unsafe());
    case element_type::BOOL: return value_of(VALUE_BOOL, item.get_bool().value_unsafe());
    case element_type::UINT64:
        result.type = VALUE_BIG;
        result.big = item.get_uint64().value_unsafe();
        return result;
    case element_type::DOUBLE:
        result.type = VALUE_REAL;
        result.real = item.get_double().value_unsafe();
        return result;
    case element_type::NULL_VALUE: return result;
    default: {
        const std::string &json = parser.texts.emplace_back(simdjson::minify(item));
        return value_of_text(item.is_array() ? VALUE_ARRAY : VALUE_OBJECT, text{json.data(), json.size()});
    }
    }
}

void take_inner(json_parser &parser, element item, const lookup *node, json_fields &fields);

inline void take(json_parser &parser, element item, const lookup *node, json_fields &fields) {
    if (node->slot != NO_SLOT && fields.slots[node->slot].type == VALUE_NULL && !item.is_null()) {
        fields.slots[node->slot] = value_from(parser, item);
        fields.filled[fields.filled_count++] = node->slot;
    }
    if (node->name_count || node->index_count) take_inner(parser, item, node, fields);
}

void take_inner(json_parser &parser, element item, const lookup *node, json_fields &fields) {
    if (node->name_count && item.is_object()) {
        simdjson::dom::object object = item.get_object().value_unsafe();
        for (auto member = object.begin(), end = object.end(); member != end; ++member) {
            const lookup *child = lookup_name(node, text{member.key_c_str(), member.key_length()});
            if (child) take(parser, member.value(), child, fields);
        }
    }
    for (size_t i = 0; i < node->index_count && item.is_array(); i++) {
        element member;
        if (!item.at(node->indexes[i].index).get(member)) take(parser, member, node->indexes[i].node, fields);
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

const char *json_parse(json_parser *parser, text json, const lookup *lookup, json_fields *fields) {
    if (!parser->texts.empty()) parser->texts.clear();
    element root;
    simdjson::error_code error = parser->dom.parse(json.data, json.size, false).get(root);
    if (error) return reason_for(error);
    if (!root.is_object()) return "it is not a JSON object";
    take_inner(*parser, root, lookup, *fields);
    return nullptr;
}
