#include "connectors/file/records.h"

#include <inttypes.h>
#include <poll.h>

#include "connectors/file/decompress.h"

enum { TITLE_LINES_MAX = 100, ROW_LINES_MAX = 200 };

/* Text needs a regex, which no extension can give. */
const struct format *format_of_path(const char *path) {
    const char *end = path + decompressed_path_size(path), *dot = memrchr(path, '.', (size_t)(end - path));
    const struct format *format = dot ? format_named((struct text){dot + 1, (size_t)(end - dot - 1)}) : NULL;
    return format && format != &text_format ? format : &json_format;
}

bool records_open(struct records *records, const char *path, struct csv_reader *csv, const char *header_hint,
                  struct error *err) {
    *records = (struct records){.csv = csv, .header_hint = header_hint};
    return lines_open(&records->lines, path, err);
}

void records_close(struct records *records) {
    lines_close(&records->lines);
    csv_reader_free(records->csv);
    records->csv = NULL;
}

static enum record_result lacks_header(const struct records *records, struct error *err) {
    error_set(err, "%s has no header row with %s", records->lines.path, records->header_hint);
    return RECORD_FAILED;
}

/* The lines that a stray quote has swallowed are read again as rows of their own. */
static enum record_result give_up_row(struct records *records, struct text *text) {
    lines_retreat(&records->lines);
    records->unfinished = false;
    *text = text_of("a quote is not closed");
    return RECORD_BAD;
}

static enum record_result no_line(struct records *records, enum record_result result, struct text *text,
                                  struct error *err) {
    if (result == RECORD_WAIT || result == RECORD_FAILED) return result;
    if (records->unfinished) return give_up_row(records, text);
    return result == RECORD_END && records->csv && records->has_text && !csv_reader_has_header(records->csv)
               ? lacks_header(records, err)
               : result;
}

enum record_result records_await(struct records *records, struct text *text, struct error *err) {
    enum record_result result = RECORD_WAIT;
    while ((result = records_next(records, text, err)) == RECORD_WAIT)
        poll(&(struct pollfd){records->lines.fd, POLLIN, 0}, 1, -1);
    return result;
}

enum record_result records_next(struct records *records, struct text *text, struct error *err) {
    for (;;) {
        enum record_result result =
            (records->unfinished ? lines_extend : lines_next)(&records->lines, text, err);
        if (!records->unfinished) records->line = records->lines.number;
        if (result != RECORD_READ) return no_line(records, result, text, err);
        if (!text_trim(*text).size) continue;
        records->has_text = true;

        if (!records->csv) return RECORD_READ;

        enum csv_result row = csv_reader_read(records->csv, *text, text);
        if (records->unfinished &&
            (row == CSV_BAD_ROW || records->lines.number - records->line >= ROW_LINES_MAX))
            return give_up_row(records, text);
        records->unfinished = row == CSV_UNFINISHED;
        if (row == CSV_ROW || row == CSV_BAD_ROW) return row == CSV_ROW ? RECORD_READ : RECORD_BAD;
        if (row == CSV_BAD_HEADER) {
            error_set(err, "%s:%" PRIu64 ": %s", records->lines.path, records->line, text->data);
            return RECORD_FAILED;
        }
        if (records->line > TITLE_LINES_MAX && !csv_reader_has_header(records->csv))
            return lacks_header(records, err);
    }
}
