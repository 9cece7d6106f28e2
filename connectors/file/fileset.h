/* The open files of a source, shared by its tasks, which take chunks of some hundred records each.
 *
 * Whether an event is late depends on all before it in its file. So a task first decodes its chunk, which is
 * most of the work and needs no one else, and submits its times. The file's timeline moves through the
 * chunks that have submitted theirs, in order, and gives each the timeline that it starts from. So the same
 * events are late as with one task. */
#ifndef WEIR_CONNECTORS_FILE_FILESET_H
#define WEIR_CONNECTORS_FILE_FILESET_H

#include "connectors/file/records.h"
#include "connectors/source/emitter.h"

struct input_file {
    const struct stream *stream;
    const char *path;
    uint32_t partition; /* Its number among the stream's files. */
};

struct chunk_record {
    size_t start, size; /* In `bytes`. */
    uint64_t line;
    bool bad; /* Its text says why, and ends in a NUL. */
};

/* Starts zeroed, and is reused. */
struct chunk {
    struct open_file *file;
    struct partition partition; /* Its timeline is valid once it has been reached. */
    const struct format *format;
    uint64_t number, first_offset;
    bool is_last;
    int wait_fd;         /* -1, or a pipe that has nothing more for now. */
    struct buffer bytes; /* JSON_PADDING readable bytes follow. */
    struct chunk_record *records;
    size_t count, capacity;
    struct buffer prepared; /* From emitter_prepare(), for each record. */

    /* What it submits, as struct timestamp: each time that has two readings, and the newest of each run of
     * the others. */
    struct buffer times;
    event_time watermark; /* Once it has been reached: that of all chunks yet to be taken. */
    atomic_bool is_reached;
    struct chunk *next_submitted;
};

enum chunk_result { CHUNK_TAKEN, CHUNK_NONE_LEFT, CHUNK_FAILED };

struct fileset;

struct fileset *fileset_open(const struct input_file *files, size_t count, const struct schema *schema,
                             bool live, struct error *err);
/* Accepts NULL. */
void fileset_close(struct fileset *set);
/* With no chunk taken. A file that is still the same one, and can be read again, goes on after the records
 * that have been read. Any other starts from its beginning. It borrows the settings. */
bool fileset_restore(struct fileset *set, const struct source_settings *settings, struct error *err);
void fileset_save(const struct fileset *set, struct buffer *out);
/* Each task calls it before its first chunk. */
void fileset_use_meters(struct fileset *set, struct meters *meters);
/* The latest time in any file, with no chunk taken. */
event_time fileset_newest(const struct fileset *set);
size_t fileset_count(const struct fileset *set);
/* Whether several tasks would read it faster than one. */
bool fileset_is_worth_sharing(const struct fileset *set);

/* Takes records from the file whose time is furthest behind. Every chunk that is taken must be submitted or
 * passed, with no wait for another task in between. */
enum chunk_result fileset_take(struct fileset *set, struct emitter *emitter, struct chunk *chunk,
                               struct error *err);
/* For a file that several tasks read. */
void fileset_submit_times(struct fileset *set, struct chunk *chunk);
void fileset_await(struct fileset *set, const struct chunk *chunk);
/* For a task that reads alone, whose chunks are reached as they are taken: moves the file to the chunk's
 * timeline. */
void fileset_pass(struct fileset *set, struct chunk *chunk);
void chunk_fini(struct chunk *chunk);

#endif
