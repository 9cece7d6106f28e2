/* A sorted run of records in a temporary file, which has no name and so cannot be left behind.
 * It is written once, and then read once. */
#ifndef WEIR_STREAMS_ORDER_SPILL_FILE_H
#define WEIR_STREAMS_ORDER_SPILL_FILE_H

#include <stdio.h>

#include "base/report/error.h"
#include "base/text/buffer.h"
#include "streams/api/record.h"

struct spill_file {
    FILE *file;
    uint64_t unread;    /* Records in the file that come after `head`. */
    struct record head; /* Its data is NULL when the run is used up. */
    struct buffer data;
    unsigned level; /* How many merges its records have been through. */
};

/* In $TMPDIR, or /tmp. If it is NULL, errno says why. */
FILE *temporary_file_open(void);

struct spill_file *spill_file_new(unsigned level, struct error *err);
void spill_file_free(struct spill_file *run);
bool spill_file_write(struct spill_file *run, const struct record *record, struct error *err);
/* Ends the writing, and reads the first head. */
bool spill_file_rewind(struct spill_file *run, struct error *err);
bool spill_file_advance(struct spill_file *run, struct error *err);
/* The head and all after it. The run stays where it is. */
bool spill_file_visit(const struct spill_file *run, void (*visit)(void *context, const struct record *record),
                      void *context, struct error *err);

#endif
