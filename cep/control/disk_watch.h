/* Holds one disk against `limits.disk`, and tells the log and the meters. A worker's meters reach the leader,
 * so the coordinator's watch knows of all the job's disks. */
#ifndef WEIR_CEP_CONTROL_DISK_WATCH_H
#define WEIR_CEP_CONTROL_DISK_WATCH_H

#include "cep/spec/job_spec.h"

struct disk_watch;

/* That of the state folder, or of the temporary folder if the job has none. */
struct disk_watch *disk_watch_of_job(const struct job_spec *spec);
/* That of the temporary folder, in which a cluster's node works. */
struct disk_watch *disk_watch_of_node(const struct job_spec *spec, const char *address);
/* Accepts NULL. */
void disk_watch_free(struct disk_watch *watch);

/* Measures the disk if that is due. Returns whether any disk that the meters know of is at the limit. */
bool disk_watch_poll(struct disk_watch *watch, event_time now);

#endif
