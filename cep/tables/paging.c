#include "cep/tables/paging.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cep/tables/shards.h"
#include "streams/state/work_folder.h"

enum { SHARE_OF_STATE = 4 };

/* The file is written before it is mapped, so a full disk only leaves the rows in memory. */
static void page_out(const void *spec, void *pages, size_t size) {
    const char *folder = spec_database_folders(spec).work;
    g_autofree char *path =
        g_build_filename(folder ? folder : work_folder_default_parent(), "weir-rows-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) return;
    if (!unlink(path) && write(fd, pages, size) == (ssize_t)size && !fdatasync(fd) &&
        mmap(pages, size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
        alloc_exhausted(size);
    close(fd);
}

/* In a cluster, the spec has this node's limit as if all tasks of the job had as much. */
static size_t own_state_bytes(const struct job_spec *spec) {
    const struct layout *layout = spec->shards ? spec->shards->layout : NULL;
    return layout ? spec->limits.state_bytes / spec->parallelism * layout->hosts[layout->own].slots
                  : spec->limits.state_bytes;
}

struct edition *paged_edition_new(const struct job_spec *spec) {
    return edition_new((struct row_paging){own_state_bytes(spec) / SHARE_OF_STATE, page_out, spec});
}
