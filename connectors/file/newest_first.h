/* Reads a file that has its newest records first from the bottom up, so that it gives what the same records
 * in their true order would.
 *
 * A file's first records are put aside for as long as their times have not risen. Most files rise at once.
 * What is put aside is then handed out in the order that it came, and the rest of the file is read as usual.
 * If the file ends first, and its times have fallen, the records are handed out last first. */
#ifndef WEIR_CONNECTORS_FILE_NEWEST_FIRST_H
#define WEIR_CONNECTORS_FILE_NEWEST_FIRST_H

#include <stdio.h>

#include "connectors/file/records.h"
#include "connectors/source/emitter.h"

enum read_order { READ_FORWARD, READ_UNDECIDED, READ_BACKWARD };

/* Zeroed, it reads from the top down and puts nothing aside. */
struct direction {
    enum read_order order;
    /* While that is unknown: the latest record's time if the file is to fall, and if it is to rise. The
     * second is TIME_MAX once it cannot. They differ in the hour that autumn repeats. */
    event_time falling, rising;
    event_time first;
    uint64_t timeless; /* Records before the first that has a time. */
    bool has_ended;

    /* What is put aside: blocks of records, all but the last in a temporary file. */
    struct buffer block;
    size_t block_at;
    FILE *blocks;
    off_t front, back; /* The blocks between them are yet to be handed out. */
};

/* Before the first record: the file may turn out to be one that is read from the bottom up. */
void direction_start_detecting(struct direction *direction);
void direction_fini(struct direction *direction);
/* While the order is unknown: puts some more records aside. Returns RECORD_READ, RECORD_WAIT or
 * RECORD_FAILED. */
enum record_result direction_detect(struct direction *direction, struct records *records,
                                    const struct stream *stream, const struct format *format,
                                    struct emitter *emitter, struct error *err);
/* Whether the next record must come through direction_next(). */
bool direction_holds_records(const struct direction *direction);
/* Once the order is known: as records_next(), but no padding follows the text. */
enum record_result direction_next(struct direction *direction, struct records *records, struct text *text,
                                  struct error *err);

#endif
