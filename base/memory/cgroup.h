/* The limit that Linux's control groups, v1 or v2, put on this process's memory. */
#ifndef WEIR_BASE_MEMORY_CGROUP_H
#define WEIR_BASE_MEMORY_CGROUP_H

#include <stdint.h>

/* The least limit of the process's own group and of those above it, or UINT64_MAX if none can be read.
 * `root` is the folder that holds proc/ and the mounts, which is "/" outside tests. */
uint64_t cgroup_memory_bytes(const char *root);

#endif
