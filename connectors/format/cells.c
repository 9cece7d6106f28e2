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
    if (end == start || (cell.data[start] == '0' && end > start + 1) || text_is(cell, "-0")) return false;
    if (end == cell.size)
        return end <= DECIMAL_DIGITS_MAX || (number_parse(cell, &number) && number.type != VALUE_REAL);
    return cell.data[end] == '.' && skip_digits(cell, end + 1) > end + 1 && number_parse(cell, &number);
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

void cells_unmark(struct buffer *out, struct text json) {
    size_t skipped = cells_are_marked(json) ? strlen(CELLS_OPENING) : 0;
    if (skipped) buffer_add_char(out, '{');
    buffer_add(out, json.data + skipped, json.size - skipped);
}

/* In a list, the cell's name and its text follow this. */
struct cell_header {
    uint32_t size, name_size : 31, is_string : 1;
};

struct cell {
    struct text name, text;
    bool is_string; /* Even if it is empty, or spells a number. */
};

static void add_cell(struct buffer *cells, struct cell cell) {
    struct cell_header header = {(uint32_t)cell.text.size, (uint32_t)cell.name.size, cell.is_string};
    buffer_add(cells, &header, sizeof header);
    buffer_add_text(cells, cell.name);
    buffer_add_text(cells, cell.text);
}

void cells_add(struct buffer *cells, struct text name, struct text cell) {
    add_cell(cells, (struct cell){name, cell, false});
}

static struct cell take_cell(struct text *cells) {
    struct cell_header header;
    memcpy(&header, cells->data, sizeof header);
    struct text name = {cells->data + sizeof header, header.name_size},
                text = {name.data + name.size, header.size};
    *cells = (struct text){text.data + text.size, cells->size - sizeof header - name.size - text.size};
    return (struct cell){name, text, header.is_string};
}

void cells_write_json(struct buffer *out, struct text cells) {
    buffer_add_string(out, CELLS_OPENING);
    while (cells.size) {
        struct cell cell = take_cell(&cells);
        escape_json(out, cell.name);
        buffer_add_char(out, ':');
        if (!cell.is_string && (!cell.text.size || text_is(cell.text, "true") ||
                                text_is(cell.text, "false") || is_plain_number(cell.text))) {
            buffer_add_text(out, cell.text.size ? cell.text : text_of("null"));
        } else {
            add_string(out, cell.text);
        }
        if (cells.size) buffer_add_char(out, ',');
    }
    buffer_add_char(out, '}');
}

static bool write_json(const struct payload *payload, struct buffer *out, struct error *err) {
    (void)err;
    cells_write_json(out, payload->bytes);
    return true;
}

/* No byte becomes more than six in JSON. */
static bool decode(const struct payload *payload, const struct lookup *lookup, struct slots *slots,
                   struct buffer *scratch) {
    (void)scratch;
    if (payload->bytes.size > EVENT_BYTES_MAX / 6) return false;
    for (struct text rest = payload->bytes; rest.size;) {
        struct cell cell = take_cell(&rest);
        if (valid_size(cell.text) < cell.text.size) return false;
        const struct lookup *node = cell.text.size || cell.is_string ? lookup_name(lookup, cell.name) : NULL;
        if (!node) continue;
        struct value value = value_of_text(VALUE_STRING, cell.text), truth = value;
        value.is_cell = cell.is_string ? truth_from(&truth) : cell_has_type(cell.text);
        slots_put(slots, node, value);
    }
    return true;
}

static bool add_groups(struct buffer *cells, const struct regex *regex, struct regex_scratch *scratch,
                       struct text line, struct error *err) {
    enum regex_result result = regex_match(regex, scratch, line);
    if (result != REGEX_MATCH)
        return error_set(err, result == REGEX_GAVE_UP ? PARSE_GAVE_UP : "it does not match the parse regex");
    for (uint32_t group = 1; group <= regex_group_count(regex); group++) {
        const char *name = regex_group_name(regex, group);
        struct text cell;
        if (name && regex_group(scratch, group, &cell)) cells_add(cells, text_of(name), cell);
    }
    return true;
}

/* The schema is a regex, and the cells are its named groups and `line`. No match can span a byte that is not
 * UTF-8, so the regex is given the line as it will be once it is repaired. */
static bool split_line(const struct payload *payload, struct regex_scratch *scratch, struct buffer *cells,
                       struct error *err) {
    struct text line = payload->bytes;
    char *repaired = valid_size(line) < line.size ? g_utf8_make_valid(line.data, (gssize)line.size) : NULL;
    bool ok = add_groups(cells, payload->schema, scratch, repaired ? text_of(repaired) : line, err);
    g_free(repaired);
    add_cell(cells, (struct cell){text_of("line"), line, true});
    return ok;
}

const struct format text_format = {{"text"}, split_line, write_json, decode};

/* Only the reader of a file can tell where a row ends, so it is csv.h that splits rows into cells. */
const struct format csv_format = {{"csv", "tsv"}, NULL, write_json, decode};
