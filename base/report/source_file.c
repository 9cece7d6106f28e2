#include "base/report/source_file.h"

#include <errno.h>
#include <stdio.h>

bool source_read(struct source *source, struct arena *arena, const char *path, size_t bytes_max,
                 struct diagnostics *diagnostics) {
    enum { CHUNK_BYTES = 65536 };
    FILE *file = fopen(path, "re");
    struct buffer bytes = {0};
    for (size_t got = 1; file && got && bytes.size <= bytes_max; bytes.size += got)
        got = fread(buffer_room(&bytes, CHUNK_BYTES), 1, CHUNK_BYTES, file);
    bool ok = (file && !ferror(file)) || diagnose_plain(diagnostics, "reading %s: %s", path, strerror(errno));
    if (ok && bytes.size > bytes_max)
        ok = diagnose_plain(diagnostics, "%s is larger than the limit of %zu MiB", path, bytes_max >> 20);
    struct text text = text_without_bom(buffer_text(&bytes));
    if (ok)
        *source = (struct source){arena_printf(arena, "%s", path),
                                  {arena_copy(arena, text.data, text.size), text.size}};
    if (file) fclose(file);
    buffer_fini(&bytes);
    return ok;
}
