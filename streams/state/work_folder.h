/* A folder of one database's own files. It is removed when it is closed, and one that a crash has left is
 * removed when the next is made beside it. */
#ifndef WEIR_STREAMS_STATE_WORK_FOLDER_H
#define WEIR_STREAMS_STATE_WORK_FOLDER_H

#include "base/report/error.h"

struct work_folder {
    char *path; /* NULL until it is made. */
    int lock_fd;
};

/* The name of each starts with it. */
extern const char WORK_FOLDER_PREFIX[];

/* $TMPDIR, or else /var/tmp, since /tmp is often memory. */
const char *work_folder_default_parent(void);
/* Removes those that crashes have left there. */
void work_folders_sweep(const char *parent);
/* `parent` may be NULL, for the default. */
bool work_folder_make(struct work_folder *folder, const char *parent, struct error *err);
void work_folder_close(struct work_folder *folder);
/* With all that is in it. */
void remove_folder(const char *path);

#endif
