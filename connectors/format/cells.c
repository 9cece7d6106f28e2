#include "connectors/format/cells.h"

#include "base/data/number.h"
#include "base/text/escape.h"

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
    if (end == cell.size) return number.type != VALUE_REAL;
    return cell.data[end] == '.' && skip_digits(cell, end + 1) > end + 1;
}

static void add_name(struct buffer *json, struct text name) {
    if (json->size > 1) buffer_add_char(json, ',');
    escape_json(json, name);
    buffer_add_char(json, ':');
}

void cells_add(struct buffer *json, struct text name, struct text cell) {
    add_name(json, name);
    if (!cell.size) {
        buffer_add_string(json, "null");
    } else if (text_is_like(cell, "true") || text_is_like(cell, "false")) {
        buffer_add_string(json, cell.size == 4 ? "true" : "false");
    } else if (is_plain_number(cell)) {
        buffer_add_text(json, cell);
    } else {
        escape_json(json, cell);
    }
}

const char *cells_from_line(struct buffer *json, const struct regex *regex, struct regex_scratch *scratch,
                            struct text line) {
    enum regex_result result = regex ? regex_match(regex, scratch, line) : REGEX_MATCH;
    if (result != REGEX_MATCH)
        return result == REGEX_GAVE_UP ? "the parse regex reached its limit of work on it"
                                       : "it does not match the parse regex";
    json->size = 0;
    buffer_add_char(json, '{');
    for (uint32_t group = 1; regex && group <= regex_group_count(regex); group++) {
        const char *name = regex_group_name(regex, group);
        struct text cell;
        if (name && regex_group(scratch, group, &cell)) cells_add(json, text_of(name), cell);
    }
    add_name(json, text_of("line"));
    escape_json(json, line);
    buffer_add_char(json, '}');
    return NULL;
}
