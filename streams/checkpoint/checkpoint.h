/* The state of a job at one barrier: named parts, which operators add as the barrier passes them. Several
 * parts may have one name, as when each task of a node adds its own. */
#ifndef WEIR_STREAMS_CHECKPOINT_CHECKPOINT_H
#define WEIR_STREAMS_CHECKPOINT_CHECKPOINT_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/report/error.h"
#include "base/value/wire.h"

/* It rises whenever the layout of the file or of a part changes. All from the oldest on must stay readable.
 */
enum { CHECKPOINT_FORMAT = 3, CHECKPOINT_FORMAT_OLDEST = 2 };

struct part {
    char *name;
    struct buffer bytes; /* With no capacity if they are borrowed from a file. */
};

struct checkpoint {
    uint64_t number;
    uint32_t format;            /* That of the file it was read from. A part's reader goes by it. */
    bool is_final;              /* Sources read no further, and the job is about to stop. */
    atomic_bool is_provisional; /* A source does not know its position yet, so another should follow soon. */
    atomic_size_t tasks_left;   /* Zero when the barrier has passed them all, and no thread is writing. */

    pthread_mutex_t lock;
    pthread_cond_t writer_ended;
    size_t writer_count;
    int failure_cause; /* Zero, or the errno with which a part has failed. */
    struct error failure;
    struct part **parts;
    size_t part_count, part_capacity;
    struct text mapping;
    struct checkpoint *share; /* The first of those that it borrows parts from, and owns. */
};

struct checkpoint *checkpoint_new(uint64_t number);
/* Waits for the threads that are writing. Accepts NULL. */
void checkpoint_free(struct checkpoint *checkpoint);
/* Any task may call it. */
struct buffer *checkpoint_add(struct checkpoint *checkpoint, const char *name);
/* For a thread that adds parts after its task has passed the barrier on. The task calls the first. */
void checkpoint_begin_writing(struct checkpoint *checkpoint);
void checkpoint_end_writing(struct checkpoint *checkpoint);
/* A part could not be made, so the checkpoint cannot be stored. `cause` is an errno. */
void checkpoint_fail(struct checkpoint *checkpoint, const struct error *err, int cause);
/* Takes the share over, and adds its parts and its failure. */
void checkpoint_merge(struct checkpoint *checkpoint, struct checkpoint *share);
/* Visits the parts of that name. `cursor` starts at 0, and the checkpoint may be NULL. */
bool checkpoint_next(const struct checkpoint *checkpoint, const char *name, size_t *cursor,
                     struct wire *part);
/* The first part of that name. If there is none, the wire has failed. */
struct wire checkpoint_part(const struct checkpoint *checkpoint, const char *name);
/* Sets the error for a part that did not read as it should, and returns false. */
bool checkpoint_unreadable(const struct checkpoint *checkpoint, const char *name, struct error *err);

/* The file is a magic word and the format, then the number and the parts, each with a checksum:
 *
 *     | "weir checkpoint\n" | format | number | part count | ( name | checksum | size | bytes )... |
 */
bool checkpoint_write(const struct checkpoint *checkpoint, int fd);
/* Borrows the bytes. NULL if they are damaged, or if `is_foreign`, in a format that this weir cannot read. */
struct checkpoint *checkpoint_parse(struct text bytes, bool *is_foreign, struct error *err);

#endif
