#include "patterns/eval/array.h"

#include <glib.h>
#include <stdlib.h>

#include "base/value/number.h"

/* Takes the next name or value off `rest`, which starts at the bracket, comma or colon before it. */
static bool next_part(struct text *rest, struct text *part) {
    size_t end = 1, depth = 0;
    for (bool quoted = false; end < rest->size; end++) {
        char c = rest->data[end];
        if (c == '\\') end++;
        if (c == '"') quoted = !quoted;
        if (quoted) continue;
        if (!depth && (c == ',' || c == ':' || c == ']' || c == '}')) break;
        depth += c == '[' || c == '{';
        depth -= c == ']' || c == '}';
    }
    if (end >= rest->size || end == 1) return false;
    *part = (struct text){rest->data + 1, end - 1};
    *rest = (struct text){rest->data + end, rest->size - end};
    return true;
}

/* The writers of these texts spell only control characters by number. */
static struct text unquote(struct evaluator *evaluator, struct text json) {
    static const char written[] = "bfnrt", meant[] = "\b\f\n\r\t";
    struct text inner = {json.data + 1, json.size >= 2 ? json.size - 2 : 0};
    if (!evaluator || !memchr(inner.data, '\\', inner.size)) return inner;
    char *plain = evaluator_alloc(evaluator, inner.size), *to = plain;
    for (const char *at = inner.data, *end = at + inner.size; at < end; at++) {
        if (*at != '\\' || ++at == end) {
            *to++ = at[-(at == end)];
        } else if (*at == 'u' && end - at > 4) {
            to += g_unichar_to_utf8((g_ascii_xdigit_value(at[3]) * 16 + g_ascii_xdigit_value(at[4])) & 0xFF,
                                    to);
            at += 4;
        } else {
            const char *known = *at ? strchr(written, *at) : NULL;
            *to++ = known ? meant[known - written] : *at;
        }
    }
    return (struct text){plain, (size_t)(to - plain)};
}

static struct value value_from(struct evaluator *evaluator, struct text json) {
    struct value number;
    switch (*json.data) {
    case '"': return value_of_text(VALUE_STRING, unquote(evaluator, json));
    case '[': return value_of_text(VALUE_ARRAY, json);
    case '{': return value_of_text(VALUE_OBJECT, json);
    case 't':
    case 'f': return value_of(VALUE_BOOL, *json.data == 't');
    default: return number_parse(json, &number) ? number : value_null();
    }
}

bool array_next(struct evaluator *evaluator, struct text *rest, struct value *element) {
    struct text json;
    if (!next_part(rest, &json)) return false;
    *element = value_from(evaluator, json);
    return true;
}

size_t members_count(struct value value) {
    size_t parts = 0;
    for (struct text rest = value_text(value), part; next_part(&rest, &part);) parts++;
    return value.type == VALUE_OBJECT ? parts / 2 : parts;
}

static bool is_punctuation(char c) {
    return c == '[' || c == ']' || c == ',';
}

bool elements_next(struct evaluator *evaluator, struct elements *elements, struct value *element) {
    struct text *rest = &elements->rest;
    *element = elements->lone;
    elements->lone = value_null();
    while (element->type == VALUE_NULL && rest->size > 1) {
        if (is_punctuation(rest->data[1])) {
            *rest = (struct text){rest->data + 1, rest->size - 1};
        } else if (!array_next(evaluator, rest, element)) {
            break;
        }
    }
    return element->type != VALUE_NULL;
}

/* No number is spelled with an escape, so nothing needs an evaluator's memory. */
bool elements_next_number(struct elements *elements, struct value *number) {
    while (elements_next(NULL, elements, number)) {
        if (number_from(number)) return true;
    }
    return false;
}

struct member {
    struct text name, json;
    size_t place;
};

static int by_name(const void *left, const void *right) {
    const struct member *a = left, *b = right;
    int order = text_compare(a->name, b->name);
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

/* The caller frees them. */
static struct member *members_of(struct evaluator *evaluator, struct value value, size_t *count) {
    struct member *members = NULL, member = {{"", 0}, {"", 0}, 0};
    size_t capacity = 0;
    for (struct text rest = value_text(value);
         (value.type == VALUE_ARRAY || next_part(&rest, &member.name)) && next_part(&rest, &member.json);
         member.place++) {
        if (value.type == VALUE_OBJECT) member.name = unquote(evaluator, member.name);
        members = alloc_reserve(members, &capacity, member.place + 1, sizeof member);
        members[member.place] = member;
    }
    *count = member.place;
    if (members && value.type == VALUE_OBJECT) qsort(members, *count, sizeof member, by_name);
    return members;
}

/* Each level reads all that is in it again, so below some depth the texts must agree. */
static bool equal_to_depth(struct evaluator *evaluator, struct value a, struct value b, unsigned depth) {
    if (a.type == VALUE_NULL || b.type == VALUE_NULL) return a.type == b.type;
    if (value_equal(a, b)) return true;
    if (a.type != b.type || (a.type != VALUE_ARRAY && a.type != VALUE_OBJECT) || !depth) return false;
    size_t count = 0, other_count = 0;
    struct member *these = members_of(evaluator, a, &count), *those = members_of(evaluator, b, &other_count);
    bool is_equal = count == other_count;
    for (size_t i = 0; is_equal && i < count; i++)
        is_equal = text_equal(these[i].name, those[i].name) &&
                   equal_to_depth(evaluator, value_from(evaluator, these[i].json),
                                  value_from(evaluator, those[i].json), depth - 1);
    free(these);
    free(those);
    return is_equal;
}

bool members_equal(struct evaluator *evaluator, struct value a, struct value b) {
    return equal_to_depth(evaluator, a, b, PATH_SEGMENTS_MAX);
}

/* How many of the segments the name spells, with dots between them; 0 if it does not. */
static size_t segments_in(struct text name, const struct segment *segments, size_t count) {
    for (size_t used = 0, at = 0; used < count && segments[used].name; at++) {
        struct text segment = text_of(segments[used++].name);
        if (name.size - at < segment.size || memcmp(name.data + at, segment.data, segment.size) != 0) break;
        at += segment.size;
        if (at == name.size) return used;
        if (name.data[at] != '.') break;
    }
    return 0;
}

struct value value_descend(struct evaluator *evaluator, struct value value, const struct segment *segments,
                           size_t count) {
    if (!count) return value;
    if (!segments->name && !segments->index && value.type != VALUE_ARRAY)
        return value_descend(evaluator, value, segments + 1, count - 1);
    if (value.type != (segments->name ? VALUE_OBJECT : VALUE_ARRAY)) return value_null();
    struct text rest = value_text(value), name = {0}, json;
    for (uint32_t index = 0; (!segments->name || next_part(&rest, &name)) && next_part(&rest, &json);
         index++) {
        size_t used = segments->name ? segments_in(unquote(evaluator, name), segments, count)
                                     : index == segments->index;
        struct value found =
            used ? value_descend(evaluator, value_from(evaluator, json), segments + used, count - used)
                 : value_null();
        if (found.type != VALUE_NULL) return found;
    }
    return value_null();
}
