/* The records that a sink has in memory and has yet to deliver, in the order in which they were added. They
 * are part of every checkpoint. */
#ifndef WEIR_CONNECTORS_SINK_OUTBOX_H
#define WEIR_CONNECTORS_SINK_OUTBOX_H

#include "base/time/clock.h"
#include "connectors/sink/sink_record.h"

struct outbox;

/* It does not move until it is removed, and only the outbox changes it. */
struct outbox_entry {
    struct sink_record record; /* As it was logged, less its display and its events' times. */
    struct text body;          /* What is to be sent: the record's, unless it has been truncated. */
    uint64_t checkpoint;       /* The number that it was sealed with, or 0. */
};

struct outbox_size {
    size_t count, bytes, unsealed_bytes;
    event_time oldest; /* The time of day since which the first has waited, or TIME_MAX. */
};

struct outbox *outbox_new(void);
void outbox_free(struct outbox *outbox);

/* Copies the record. */
struct outbox_entry *outbox_add(struct outbox *outbox, const struct sink_record *record);
void outbox_remove(struct outbox *outbox, struct outbox_entry *entry);
void outbox_clear(struct outbox *outbox);
/* Cuts the body that is to be sent down to its essential part. False if it is no more than that. */
bool outbox_truncate(struct outbox_entry *entry);
/* Gives the checkpoint's number to the entries that have none. */
void outbox_seal(struct outbox *outbox, uint64_t checkpoint);
/* The entries that are not yet counted as waiting are so from now on, or else from when they were logged. */
void outbox_start_waiting(struct outbox *outbox, const struct clock *clock, bool from_now);

/* Each returns NULL if there is no such entry. */
struct outbox_entry *outbox_first(const struct outbox *outbox);
struct outbox_entry *outbox_next(const struct outbox_entry *entry);
struct outbox_size outbox_size(const struct outbox *outbox);
size_t outbox_bytes_of_severity(const struct outbox *outbox, uint8_t severity);

void outbox_save(const struct outbox *outbox, struct buffer *out);
/* Format 2 had no log, and its entries get the sequences from 1 up. */
void outbox_load(struct outbox *outbox, struct wire *wire, uint32_t format);

#endif
