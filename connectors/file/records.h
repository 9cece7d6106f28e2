/* Reads the records of a file: its lines that are not blank, or its CSV rows as lists of cells. */
#ifndef WEIR_CONNECTORS_FILE_RECORDS_H
#define WEIR_CONNECTORS_FILE_RECORDS_H

#include "connectors/file/lines.h"
#include "connectors/format/csv.h"
#include "connectors/format/format.h"

struct records {
    struct lines lines;
    struct csv_reader *csv; /* NULL unless the file is CSV. */
    const char *header_hint;
    uint64_t line; /* Where the last record starts. */
    bool unfinished, has_text;
};

/* The format that the extension names, or else JSON. */
const struct format *format_of_path(const char *path);
/* Takes over `csv`. `header_hint` ends the sentence "no header row with". Close the reader even if this
 * fails. */
bool records_open(struct records *records, const char *path, struct csv_reader *csv, const char *header_hint,
                  struct error *err);
void records_close(struct records *records);
/* The text lasts until the next call. Unless the file is CSV, JSON_PADDING readable bytes follow it. */
enum record_result records_next(struct records *records, struct text *text, struct error *err);
/* The same, but it waits in place of RECORD_WAIT. */
enum record_result records_await(struct records *records, struct text *text, struct error *err);

#endif
