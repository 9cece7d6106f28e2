/* Immutable files that checkpoints name, so that what has not changed is not written again. They lie in the
 * folder `files` of the state folder. A name starts with the number of the checkpoint that brought the file,
 * and the file is removed once no checkpoint that is kept names it. */
#ifndef WEIR_STREAMS_CHECKPOINT_FILES_H
#define WEIR_STREAMS_CHECKPOINT_FILES_H

#include "streams/checkpoint/checkpoint.h"

/* The name for a file that this checkpoint brings. The caller frees it with g_free(), as the next. */
char *checkpoint_file_name(const struct checkpoint *checkpoint, const char *label);
char *checkpoint_file_path(const char *state_folder, const char *name);

/* Links a finished and synced file into the state folder, or copies it there from another file system. On
 * failure, errno is the cause, as with the next two. */
bool checkpoint_file_keep(const char *state_folder, const char *name, const char *path, struct error *err);
/* The other way round. */
bool checkpoint_file_fetch(const char *state_folder, const char *name, const char *path, struct error *err);
/* After the last new file of a checkpoint. */
bool checkpoint_files_sync(const char *state_folder, struct error *err);

/* A new file, which is written in pieces. A failure shows only at its end. */
struct checkpoint_file;

struct checkpoint_file *checkpoint_file_begin(const char *state_folder, const char *name);
void checkpoint_file_append(struct checkpoint_file *file, struct text bytes);
/* Syncs it and the folder, and frees it. On failure no file is left, and errno is the cause. */
bool checkpoint_file_end(struct checkpoint_file *file, struct error *err);

/* Every checkpoint must name each file that it needs, old or new. Any thread may call it. */
void checkpoint_add_file(struct checkpoint *checkpoint, const char *name, uint64_t size);

struct file_bytes {
    uint64_t all, brought;
};

struct file_bytes checkpoint_file_bytes(const struct checkpoint *checkpoint);
/* False if one is missing, or has another size. */
bool checkpoint_files_check(const struct checkpoint *checkpoint, const char *state_folder, struct error *err);
/* Removes the files that neither names, but for those of later checkpoints. `earlier` may be NULL. */
void checkpoint_files_sweep(const char *state_folder, const struct checkpoint *latest,
                            const struct checkpoint *earlier);

#endif
