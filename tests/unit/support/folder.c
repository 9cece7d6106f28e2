#include "tests/unit/support/folder.h"

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

#include "tests/unit/support/harness.h"

char *folder_new(void) {
    char *path = g_dir_make_tmp("weir-test-XXXXXX", NULL);
    assert_non_null(path);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void folder_free(char *path) {
    enum { OPEN_FOLDERS_MAX = 8 };
    assert_false(nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS));
    g_free(path);
}
