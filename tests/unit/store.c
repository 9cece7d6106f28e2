/* Who may use a state folder at the same time. */
#include "streams/checkpoint/store.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/unit/support/folder.h"
#include "tests/unit/support/harness.h"

/* Stands in for the C library's, and acts as if each caller were another NFS client: nobody sees the lock of
 * a folder, and the lock of a file must suit the way in which it is open. */
int flock(int fd, int operation) {
    struct stat status;
    if (fstat(fd, &status)) return -1;
    if (S_ISDIR(status.st_mode)) return 0;
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) == (operation & LOCK_EX ? O_RDONLY : O_WRONLY)) {
        errno = EBADF;
        return -1;
    }
    return (int)syscall(SYS_flock, fd, operation);
}

enum user { ALONE, NODE, READER };

/* Returns why it is refused, or an empty text. */
static char *enter(struct store *store, const char *path, enum user user) {
    struct error err;
    bool ok = user == NODE ? store_share(store, path, (struct store_term){0}, &err)
                           : store_open(store, path, user == ALONE, &err);
    return g_strdup(ok ? "" : err.message);
}

static void locks_hold_between_nfs_clients(void **state) {
    (void)state;
    static const char USED[] = "another weir is using the state folder";
    static const struct {
        const char *name;
        enum user first, second;
        const char *refusal;
    } cases[] = {
        {"two that are alone", ALONE, ALONE, USED},     {"a node after one alone", ALONE, NODE, USED},
        {"one alone after a node", NODE, ALONE, USED},  {"two nodes", NODE, NODE, ""},
        {"a reader after a writer", ALONE, READER, ""}, {"a writer after a reader", READER, ALONE, ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        char *path = folder_new();
        struct store first, second;
        expect_text(cases[i].name, enter(&first, path, cases[i].first), "");
        expect_part(cases[i].name, enter(&second, path, cases[i].second), cases[i].refusal);
        store_close(&second);
        store_close(&first);
        expect_text("once both have left", enter(&first, path, ALONE), "");
        store_close(&first);
        folder_free(path);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(locks_hold_between_nfs_clients)};
    return RUN_TESTS(tests);
}
