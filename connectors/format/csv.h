/* Splits the rows of a CSV file into the lists of cells that `csv_format` reads.
 *
 * The header is the first row that has one of the wanted columns, so titles above it are passed over, and the
 * separator is the one that makes it so. A column also gives each field of the schema that differs from its
 * name only in letter case, and has no column of its own. */
#ifndef WEIR_CONNECTORS_FORMAT_CSV_H
#define WEIR_CONNECTORS_FORMAT_CSV_H

#include "base/event/schema.h"
#include "base/text/buffer.h"

enum csv_result {
    CSV_ROW,
    CSV_NOTHING,    /* A title, a header or a blank row. */
    CSV_UNFINISHED, /* A quote is open: try again with the next line joined on. */
    CSV_BAD_ROW,
    CSV_BAD_HEADER,
};

struct csv_reader;

/* Borrows the wanted names. It takes the schema as it is now. */
struct csv_reader *csv_reader_new(const struct schema *schema, const char *const *wanted,
                                  size_t wanted_count);
/* Accepts NULL. */
void csv_reader_free(struct csv_reader *reader);
bool csv_reader_has_header(const struct csv_reader *reader);
/* `out` is the row's cells, or what is bad about it, followed by a NUL. It lasts until the next call. */
enum csv_result csv_reader_read(struct csv_reader *reader, struct text row, struct text *out);

#endif
