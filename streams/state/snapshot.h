/* A database as it was at one time: the files of it that the state folder keeps, and the few small ones that
 * a checkpoint holds itself.
 *
 *     | ( name in the database | kept name, or empty | size, or contents )... |
 */
#ifndef WEIR_STREAMS_STATE_SNAPSHOT_H
#define WEIR_STREAMS_STATE_SNAPSHOT_H

#include "streams/checkpoint/checkpoint.h"

/* Keeps those files in `folder` that `snapshot` lacks, and then replaces it. An empty one has no files. On
 * failure, errno is the cause. */
bool snapshot_renew(struct buffer *snapshot, const char *folder, const char *label, const char *state_folder,
                    const struct checkpoint *checkpoint, struct error *err);
void snapshot_name_files(struct text snapshot, struct checkpoint *checkpoint);
/* Puts its files into an empty folder. */
bool snapshot_unpack(struct text snapshot, const char *state_folder, const char *folder, struct error *err);

#endif
