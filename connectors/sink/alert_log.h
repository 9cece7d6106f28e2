/* The records of a job's sinks, numbered in the order of their arrival, on disk and in checkpoints. One task
 * appends, and any thread may read. A record stays until its retention is over and no sink holds it.
 *
 * No call waits for the disk to have room. */
#ifndef WEIR_CONNECTORS_SINK_ALERT_LOG_H
#define WEIR_CONNECTORS_SINK_ALERT_LOG_H

#include "connectors/sink/sink_record.h"
#include "streams/state/database.h"

/* It borrows all. */
struct alert_log_options {
    const char *name; /* As a database's. */
    struct database_folders folders;
    const struct log *log;
    event_time retention;
};

/* Some consecutive records. It starts zeroed, and its owner finishes `bytes`. */
struct alert_block {
    struct buffer bytes;
    struct wire rest;
    uint64_t next; /* The sequence of the first in `rest`. */
};

enum alert_log_result {
    ALERT_LOG_FOUND,
    ALERT_LOG_NONE,
    ALERT_LOG_LATER, /* A checkpoint is being taken, the disk is full, or the log has failed. */
};

/* It is empty if `first` is past `latest`. */
struct alert_log_range {
    uint64_t first, latest;
    uint64_t at_start; /* What `latest` was when it was opened. */
};

struct alert_log;

/* It has no records until it is opened. */
struct alert_log *alert_log_new(const struct alert_log_options *options);
/* Accepts NULL. */
void alert_log_free(struct alert_log *log);
/* Before any task starts. The log keeps every record from the hold's sequence on, which starts at 0. */
_Atomic uint64_t *alert_log_add_hold(struct alert_log *log);
/* Every task that uses the log calls it, and the first call restores it. If the checkpoint is NULL or has no
 * such log, it starts at `first`, which is at least 1. */
bool alert_log_open(struct alert_log *log, const struct checkpoint *restored, uint64_t first,
                    struct error *err);

/* Returns the record's sequence. */
uint64_t alert_log_append(struct alert_log *log, const struct sink_record *record);
/* Writes what has gathered, and removes what is no longer kept. False if the log has failed. */
bool alert_log_maintain(struct alert_log *log, event_time time_of_day, struct error *err);
/* What waits in memory to be written. It grows while the disk is full. */
size_t alert_log_unwritten_bytes(struct alert_log *log);
void alert_log_save(struct alert_log *log, struct checkpoint *checkpoint);

struct alert_log_range alert_log_range(struct alert_log *log);
/* The block that has the sequence. With a `label`, the last one up to there that has a record of that label.
 * A search that takes long ends in an empty block, and can go on before its `next`. */
enum alert_log_result alert_log_read(struct alert_log *log, uint64_t sequence, const char *label,
                                     struct alert_block *block);
/* The first record that was logged at that time of day or later, or the one after the latest. */
enum alert_log_result alert_log_find_time(struct alert_log *log, event_time time, uint64_t *sequence);
/* The record borrows from the block. False at its end. */
bool alert_block_next(struct alert_block *block, struct sink_record *record);

#endif
