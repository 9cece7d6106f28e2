/* The records that a sink has yet to deliver, oldest first. They are part of every checkpoint. */
#ifndef WEIR_CONNECTORS_SINK_OUTBOX_H
#define WEIR_CONNECTORS_SINK_OUTBOX_H

#include "connectors/sink/sink.h"
#include "connectors/sink/sink_record.h"

/* The name of an outbox in a checkpoint. It starts with the sink's name and the number of entries. */
#define OUTBOX_PART "letters"

struct outbox;

/* It does not move until it is removed, and only the outbox changes it. */
struct outbox_entry {
    struct text key, body;
    uint64_t checkpoint; /* The number that it was sealed with, or 0. */
};

struct outbox_size {
    size_t count, bytes, unsealed_bytes;
};

struct outbox *outbox_new(void);
void outbox_free(struct outbox *outbox);

/* Copies the key and the body. */
struct outbox_entry *outbox_add(struct outbox *outbox, const struct sink_record *record);
void outbox_remove(struct outbox *outbox, struct outbox_entry *entry);
/* Cuts the body down to its essential part. False if it is no more than that. */
bool outbox_truncate(struct outbox *outbox, struct outbox_entry *entry);
/* Gives the checkpoint's number to the entries that have none. */
void outbox_seal(struct outbox *outbox, uint64_t checkpoint);
/* The entries that are not yet counted as waiting are so from now on. */
void outbox_start_waiting(struct outbox *outbox, const struct clock *clock);

/* Each returns NULL if there is no such entry. */
struct outbox_entry *outbox_first(const struct outbox *outbox);
struct outbox_entry *outbox_next(const struct outbox_entry *entry);
struct outbox_size outbox_size(const struct outbox *outbox);
void outbox_show(const struct outbox *outbox, const struct sink_meters *meters);

void outbox_save(const struct outbox *outbox, const char *sink, struct checkpoint *checkpoint);
/* The checkpoint may be NULL. */
bool outbox_load(struct outbox *outbox, const char *sink, const struct checkpoint *checkpoint,
                 struct error *err);

#endif
