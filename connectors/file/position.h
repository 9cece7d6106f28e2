/* How far a file has been read, as the checkpoint's part "files" has it. */
#ifndef WEIR_CONNECTORS_FILE_POSITION_H
#define WEIR_CONNECTORS_FILE_POSITION_H

#include "base/time/event_time.h"
#include "base/value/wire.h"

struct file_position {
    const char *stream;
    int64_t partition;
    int64_t next;    /* The number of the next record, among all that the partition has had. */
    int64_t records; /* Read from this file. Negative while it is being read from the bottom. */
    int64_t inode;   /* Zero for a pipe. */
    event_time watermark, newest;
};

void file_position_save(struct buffer *out, const struct file_position *position);
/* False at the end of the part, or if it is damaged. */
bool file_position_load(struct wire *wire, struct file_position *position);

#endif
