/* A sorted run of records in a temporary file, which has no name and so cannot be left behind.
 * It is written once, and then read once. */
#ifndef WEIR_STREAMS_ORDER_RUN_H
#define WEIR_STREAMS_ORDER_RUN_H

#include <stdio.h>

#include "base/report/error.h"
#include "base/text/buffer.h"
#include "streams/api/record.h"

struct run {
    FILE *file;
    uint64_t unread;    /* Records in the file that come after `head`. */
    struct record head; /* Its data is NULL when the run is used up. */
    struct buffer data;
    unsigned level; /* How many merges its records have been through. */
};

/* In $TMPDIR, or /tmp. If it is NULL, errno says why. */
FILE *temporary_file_open(void);

struct run *run_new(unsigned level, struct error *err);
void run_free(struct run *run);
bool run_write(struct run *run, const struct record *record, struct error *err);
/* Ends the writing, and reads the first head. */
bool run_rewind(struct run *run, struct error *err);
bool run_advance(struct run *run, struct error *err);
/* The head and all after it. The run stays where it is. */
bool run_visit(const struct run *run, void (*visit)(void *context, const struct record *record),
               void *context, struct error *err);

#endif
