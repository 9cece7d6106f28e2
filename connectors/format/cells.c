#include "connectors/format/cells.h"

#include "base/text/escape.h"
#include "base/value/number.h"
#include <glib.h>

static size_t skip_digits(struct text text, size_t at) {
    while (at < text.size && is_digit(text.data[at])) at++;
    return at;
}

/* An exponent counts only after a fraction, since ids such as 12e45 are commoner than such numbers. */
static bool is_plain_number(struct text cell) {
    size_t start = cell.data[0] == '-', end = skip_digits(cell, start);
    struct value number;
    if (end == start || (cell.data[start] == '0' && end > start + 1) || !number_parse(cell, &number))
        return false;
    if (end == cell.size) return number.type != VALUE_REAL && !text_is(cell, "-0");
    return cell.data[end] == '.' && skip_digits(cell, end + 1) > end + 1;
}

bool cell_has_type(struct text cell) {
    return text_is_like(cell, "true") || text_is_like(cell, "false") || (cell.size && is_plain_number(cell));
}

/* The bytes before the first that is not UTF-8. */
static size_t valid_size(struct text text) {
    size_t at = 0;
    for (size_t size; at < text.size; at += size) {
        size = (unsigned char)text.data[at] < 0x80
                   ? 1
                   : text_character_size((struct text){text.data + at, text.size - at});
        if (!size) break;
    }
    return at;
}

static void add_string(struct buffer *json, struct text text) {
    buffer_add_char(json, '"');
    for (size_t at = 0; at < text.size; at++) {
        size_t size = valid_size((struct text){text.data + at, text.size - at});
        escape_json_part(json, (struct text){text.data + at, size});
        at += size;
        if (at < text.size) buffer_add_char(json, '\xFF');
    }
    buffer_add_char(json, '"');
}

static void add_name(struct buffer *json, struct text name) {
    char last = json->data[json->size - 1];
    if (last != '{' && !is_space(last)) buffer_add_char(json, ',');
    escape_json(json, name);
    buffer_add_char(json, ':');
}

void cells_unmark(struct buffer *out, struct text json) {
    size_t skipped = cells_are_marked(json) ? strlen(CELLS_OPENING) : 0;
    if (skipped) buffer_add_char(out, '{');
    buffer_add(out, json.data + skipped, json.size - skipped);
}

void cells_begin(struct buffer *json) {
    json->size = 0;
    buffer_add_string(json, CELLS_OPENING);
}

void cells_add(struct buffer *json, struct text name, struct text cell) {
    add_name(json, name);
    if (!cell.size) {
        buffer_add_string(json, "null");
    } else if (text_is(cell, "true") || text_is(cell, "false") || is_plain_number(cell)) {
        buffer_add_text(json, cell);
    } else {
        add_string(json, cell);
    }
}

static const char *add_groups(struct buffer *json, const struct regex *regex, struct regex_scratch *scratch,
                              struct text line) {
    enum regex_result result = regex_match(regex, scratch, line);
    if (result != REGEX_MATCH)
        return result == REGEX_GAVE_UP ? "the parse regex reached its limit of work on it"
                                       : "it does not match the parse regex";
    for (uint32_t group = 1; group <= regex_group_count(regex); group++) {
        const char *name = regex_group_name(regex, group);
        struct text cell;
        if (name && regex_group(scratch, group, &cell)) cells_add(json, text_of(name), cell);
    }
    return NULL;
}

/* No match can span a bad byte, so the regex is given the line as it will read. */
const char *cells_from_line(struct buffer *json, const struct regex *regex, struct regex_scratch *scratch,
                            struct text line) {
    char *mended =
        regex && valid_size(line) < line.size ? g_utf8_make_valid(line.data, (gssize)line.size) : NULL;
    cells_begin(json);
    const char *fault = regex ? add_groups(json, regex, scratch, mended ? text_of(mended) : line) : NULL;
    g_free(mended);
    if (fault) return fault;
    add_name(json, text_of("line"));
    add_string(json, line);
    buffer_add_char(json, '}');
    return NULL;
}
