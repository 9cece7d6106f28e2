#include "connectors/format/csv.h"

#include <csv.h>
#include <glib.h>
#include <stdlib.h>

#include "base/value/number.h"
#include "connectors/format/cells.h"

/* A column gives a member for each spelling that it is known by. */
struct member {
    struct text name;
    size_t column;
    bool has_decimal_comma; /* An earlier cell has shown it. */
};

struct csv_reader {
    const char **fields;
    size_t field_count;
    const char *const *wanted;
    size_t wanted_count;
    struct csv_parser parser;
    GArray *members; /* NULL until the header is found. */
    size_t column_count;
    char *header_line;
    struct arena *arena;
    const struct regex *grouped_with_point, *with_comma, *grouped_whole, *negative;
    struct regex_scratch *scratch;

    struct buffer cells; /* The row's, end to end. */
    size_t *cell_ends;
    size_t cell_count, cell_capacity;
    bool row_ended;
    struct buffer out;
};

static const struct regex *compile(struct arena *arena, const char *pattern) {
    struct error err;
    return regex_compile(arena, text_of(pattern), text_of(""), &(size_t){0}, &err);
}

struct csv_reader *csv_reader_new(const struct schema *schema, const char *const *wanted,
                                  size_t wanted_count) {
    struct csv_reader *reader = alloc_bytes(sizeof *reader);
    *reader = (struct csv_reader){
        .field_count = schema_size(schema), .wanted = wanted, .wanted_count = wanted_count};
    reader->arena = arena_new();
    reader->fields = arena_alloc(reader->arena, reader->field_count * sizeof *reader->fields);
    for (uint32_t slot = 0; slot < reader->field_count; slot++)
        reader->fields[slot] = schema_field(schema, slot)->spelling;
    reader->grouped_with_point = compile(reader->arena, "^-?[1-9]\\d{0,2}(,\\d{3})+\\.\\d+$");
    reader->with_comma =
        compile(reader->arena,
                "^-?(?![1-9]\\d{0,2},\\d{3}$)(0|[1-9]\\d*|[1-9]\\d{0,2}([. \\x{a0}\\x{202f}]\\d{3})+),\\d+$");
    reader->grouped_whole = compile(reader->arena, "^-?[1-9]\\d{0,2}([. \\x{a0}\\x{202f}]\\d{3})+$");
    reader->negative = compile(reader->arena, "^\\x{2212}\\d[\\d,. \\x{a0}\\x{202f}]*$");
    reader->scratch = regex_scratch_new();
    csv_init(&reader->parser, 0);
    csv_set_blk_size(&reader->parser, 65536);
    return reader;
}

void csv_reader_free(struct csv_reader *reader) {
    if (!reader) return;
    csv_free(&reader->parser);
    regex_scratch_free(reader->scratch);
    arena_free(reader->arena);
    if (reader->members) g_array_unref(reader->members);
    g_free(reader->header_line);
    buffer_fini(&reader->cells);
    buffer_fini(&reader->out);
    free(reader->cell_ends);
    free(reader);
}

bool csv_reader_has_header(const struct csv_reader *reader) {
    return reader->members != NULL;
}

static void on_cell(void *data, size_t size, void *context) {
    struct csv_reader *reader = context;
    buffer_add(&reader->cells, data, size);
    reader->cell_ends =
        alloc_reserve(reader->cell_ends, &reader->cell_capacity, reader->cell_count + 1, sizeof(size_t));
    reader->cell_ends[reader->cell_count++] = reader->cells.size;
}

static void on_row(int terminator, void *context) {
    (void)terminator;
    ((struct csv_reader *)context)->row_ended = true;
}

/* False if the row ends inside quotes. */
static bool split(struct csv_reader *reader, struct text row) {
    reader->cells.size = reader->cell_count = 0;
    csv_parse(&reader->parser, row.data, row.size, on_cell, NULL, reader);
    reader->row_ended = false;
    csv_parse(&reader->parser, "\n", 1, on_cell, on_row, reader);
    csv_fini(&reader->parser, NULL, NULL, NULL);
    return reader->row_ended;
}

static struct text cell_at(const struct csv_reader *reader, size_t index) {
    size_t start = index ? reader->cell_ends[index - 1] : 0;
    return (struct text){buffer_text(&reader->cells).data + start, reader->cell_ends[index] - start};
}

static bool has_wanted_column(const struct csv_reader *reader) {
    for (size_t i = 0; i < reader->cell_count; i++) {
        for (size_t j = 0; j < reader->wanted_count; j++) {
            if (text_is_like(text_trim(cell_at(reader, i)), reader->wanted[j])) return true;
        }
    }
    return false;
}

static void add_member(struct csv_reader *reader, const char *name, size_t column) {
    g_array_append_vals(reader->members, &(struct member){text_of(name), column, false}, 1);
}

/* Adds the spellings that differ from the column's name only in letter case, unless another column has them.
 * True if the name itself is among them. */
static bool add_spellings(struct csv_reader *reader, GHashTable *taken, const char *name, size_t column,
                          const char *const *spellings, size_t count) {
    bool is_known = false;
    for (size_t i = 0; i < count; i++) {
        is_known |= strcmp(name, spellings[i]) == 0;
        if (text_is_like(text_of(name), spellings[i]) && g_hash_table_add(taken, (char *)spellings[i]))
            add_member(reader, spellings[i], column);
    }
    return is_known;
}

static enum csv_result take_header(struct csv_reader *reader, struct text row) {
    reader->header_line = g_strndup(row.data, row.size);
    reader->members = g_array_new(false, false, sizeof(struct member));
    reader->column_count = reader->cell_count;
    char **names = arena_alloc(reader->arena, reader->column_count * sizeof *names);
    GHashTable *taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < reader->column_count && !reader->out.size; i++) {
        struct text cell = text_trim(cell_at(reader, i));
        names[i] = g_utf8_make_valid(cell.data, (gssize)cell.size);
        arena_own(reader->arena, names[i], g_free);
        if (*names[i] && !g_hash_table_add(taken, names[i]))
            buffer_printf(&reader->out, "two columns are named `%s`; rename one", names[i]);
    }
    for (size_t i = 0; i < reader->column_count && !reader->out.size; i++) {
        if (!*names[i]) continue;
        guint before = reader->members->len;
        bool is_known = add_spellings(reader, taken, names[i], i, reader->fields, reader->field_count);
        is_known |= add_spellings(reader, taken, names[i], i, reader->wanted, reader->wanted_count);
        if (is_known || reader->members->len == before) add_member(reader, names[i], i);
    }
    g_hash_table_unref(taken);
    return reader->out.size ? CSV_BAD_HEADER : CSV_NOTHING;
}

static enum csv_result seek_header(struct csv_reader *reader, struct text row) {
    for (const char *separator = ",;\t|"; *separator; separator++) {
        csv_set_delim(&reader->parser, (unsigned char)*separator);
        if (split(reader, row) && has_wanted_column(reader)) return take_header(reader, row);
    }
    return CSV_NOTHING;
}

static bool fits(const struct csv_reader *reader, const struct regex *form, struct text cell) {
    return regex_match(form, reader->scratch, cell) == REGEX_MATCH;
}

/* Keeps the sign, the digits and the decimal mark, as a point. The cell may lie in `digits`. */
static struct text plain_digits(struct text cell, char mark, char digits[NUMBER_TEXT_BYTES]) {
    size_t size = 0;
    for (size_t i = 0; i < cell.size; i++) {
        char c = cell.data[i];
        if (is_digit(c) || c == '-' || c == mark) digits[size++] = c == ',' ? '.' : c;
    }
    return (struct text){digits, size};
}

/* 1,5 and 1.499,5 and 1,499.5 as a spreadsheet shows them. 1,499 could be either of two numbers, so it stays
 * text. 12.000 is a whole number only below a cell with a decimal comma. */
static struct text without_grouping(struct csv_reader *reader, struct member *member, struct text cell,
                                    char digits[NUMBER_TEXT_BYTES]) {
    const size_t minus_bytes = strlen("\u2212");
    if (cell.size >= NUMBER_TEXT_BYTES || cell.size < 2) return cell;
    if (*cell.data == *"\u2212" && fits(reader, reader->negative, cell)) {
        *digits = '-';
        memcpy(digits + 1, cell.data + minus_bytes, cell.size - minus_bytes);
        cell = (struct text){digits, cell.size - minus_bytes + 1};
    }
    if (!memchr(cell.data, ',', cell.size))
        return member->has_decimal_comma && fits(reader, reader->grouped_whole, cell)
                   ? plain_digits(cell, ',', digits)
                   : cell;
    if (fits(reader, reader->grouped_with_point, cell)) return plain_digits(cell, '.', digits);
    if (csv_get_delim(&reader->parser) == ',' || !fits(reader, reader->with_comma, cell)) return cell;
    member->has_decimal_comma = true;
    return plain_digits(cell, ',', digits);
}

static enum csv_result read_row(struct csv_reader *reader, struct text row) {
    if (!split(reader, row)) return CSV_UNFINISHED;
    if (!text_trim(buffer_text(&reader->cells)).size) return CSV_NOTHING;
    size_t columns = reader->column_count;
    if (reader->cell_count > columns && reader->cells.size > reader->cell_ends[columns - 1]) {
        buffer_printf(
            &reader->out,
            "it has %zu cells, but the header has %zu; put quotes around a cell that holds the separator",
            reader->cell_count, columns);
        return CSV_BAD_ROW;
    }

    for (guint i = 0; i < reader->members->len; i++) {
        struct member *member = &g_array_index(reader->members, struct member, i);
        struct text cell =
            member->column < reader->cell_count ? cell_at(reader, member->column) : text_of("");
        char digits[NUMBER_TEXT_BYTES];
        cells_add(&reader->out, member->name, without_grouping(reader, member, cell, digits));
    }

    return CSV_ROW;
}

enum csv_result csv_reader_read(struct csv_reader *reader, struct text row, struct text *out) {
    reader->out.size = 0;
    if (!text_trim(row).size || (reader->members && text_is(row, reader->header_line))) return CSV_NOTHING;
    enum csv_result result = reader->members ? read_row(reader, row) : seek_header(reader, row);
    *out = (struct text){buffer_string(&reader->out), reader->out.size};
    return result;
}
