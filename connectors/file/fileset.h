/* The open files of a source, shared by its tasks, which take turns of some hundred records each.
 *
 * Whether an event is late depends on all before it in its file. So a task first decodes its turn, which is
 * most of the work and needs no one else, and tells its times. The file's timeline moves through the
 * turns that have told theirs, in order, and leaves each the timeline that it starts from. */
#ifndef WEIR_CONNECTORS_FILE_FILESET_H
#define WEIR_CONNECTORS_FILE_FILESET_H

#include "connectors/file/records.h"
#include "connectors/source/intake.h"

struct input_file {
    const struct stream *stream;
    const char *path;
    uint32_t partition; /* Its number among the stream's files. */
};

struct turn_record {
    size_t start, size; /* In `bytes`. */
    uint64_t line;
    bool bad; /* Its text says why, and ends in a NUL. */
};

/* Starts zeroed, and is reused. */
struct turn {
    struct open_file *file;
    struct partition partition; /* Its timeline is valid once it has been reached. */
    const struct format *format;
    uint64_t number, first_offset;
    bool is_last;
    int wait_fd;         /* -1, or a pipe that has nothing more for now. */
    struct buffer bytes; /* JSON_PADDING readable bytes follow. */
    struct turn_record *records;
    size_t count, capacity;

    /* What it tells, as struct timestamp: each time that has two readings, and the newest of each run of the
     * others. */
    struct buffer times;
    event_time watermark; /* Once it has been reached: that of all turns yet to be taken. */
    atomic_bool is_reached;
    struct turn *next_told;
};

enum turn_result { TURN_TAKEN, TURN_NONE_LEFT, TURN_FAILED };

struct fileset;

struct fileset *fileset_open(const struct input_file *files, size_t count, const struct schema *schema,
                             bool live, struct error *err);
/* Accepts NULL. */
void fileset_close(struct fileset *set);
/* With no turn taken. A file that is still the same one, and can be read again, goes on after the records
 * that have been read. Any other starts from its beginning. It borrows the settings. */
bool fileset_restore(struct fileset *set, const struct intake_settings *settings, struct error *err);
void fileset_save(const struct fileset *set, struct buffer *out);
/* Each task calls it before its first turn. */
void fileset_use_meters(struct fileset *set, struct meters *meters);
/* The latest time in any file, with no turn taken. */
event_time fileset_newest(const struct fileset *set);
/* Whether several tasks would read it faster than one. */
bool fileset_is_worth_sharing(const struct fileset *set);

/* Takes records from the file whose time is furthest behind. Every turn that is taken must be told or passed,
 * with no wait for another task in between. */
enum turn_result fileset_take(struct fileset *set, struct intake *intake, struct turn *turn,
                              struct error *err);
/* For a file that several tasks read. */
void fileset_tell(struct fileset *set, struct turn *turn);
void fileset_await(struct fileset *set, const struct turn *turn);
/* For a task that reads alone, whose turns are reached as they are taken: moves the file to the turn's
 * timeline. */
void fileset_pass(struct fileset *set, struct turn *turn);
void turn_fini(struct turn *turn);

#endif
