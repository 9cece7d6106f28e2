/* The memory limit, read from folder trees that stand for the kernel's. */
#include "base/memory/cgroup.h"

#include <glib.h>
#include <inttypes.h>

#include "tests/unit/support/folder.h"
#include "tests/unit/support/harness.h"

#define V2 "30 24 0:26 / /cg rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1                                                                                                   \
    "31 24 0:27 / /cg/cpu rw - cgroup cgroup rw,cpu\n32 24 0:28 / /cg/mem rw - cgroup cgroup rw,memory\n"

static void put_file(const char *root, const char *name, const char *text) {
    char *path = g_build_filename(root, name, NULL), *folder = g_path_get_dirname(path);
    assert_false(g_mkdir_with_parents(folder, 0700));
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    g_free(folder);
    g_free(path);
}

static char *limit_in(const char *groups, const char *mounts, const char *const *files) {
    char *root = folder_new();
    if (groups) put_file(root, "proc/self/cgroup", groups);
    if (mounts) put_file(root, "proc/self/mountinfo", mounts);
    for (; *files; files += 2) put_file(root, files[0], files[1]);
    uint64_t bytes = cgroup_memory_bytes(root);
    folder_free(root);
    return bytes == UINT64_MAX ? g_strdup("none") : g_strdup_printf("%" PRIu64, bytes);
}

static void the_least_limit_above_the_process_counts(void **state) {
    (void)state;
    static const struct {
        const char *name, *limit, *groups, *mounts, *files[7]; /* Each file is a path and a text. */
    } cases[] = {
        {"a v2 container", "5000000000", "0::/\n", V2, {"cg/memory.max", "5000000000\n"}},
        {"a unit's MemoryMax",
         "700",
         "0::/a.slice/weir.service\n",
         V2,
         {"cg/a.slice/weir.service/memory.max", "700\n", "cg/a.slice/memory.max", "900\n",
          "cg/a.slice/other.service/memory.max", "1\n"}},
        {"a slice's MemoryMax",
         "600",
         "0::/a/b/c\n",
         V2,
         {"cg/a/b/c/memory.max", "max\n", "cg/a/b/memory.max", "800\n", "cg/a/memory.max", "600\n"}},
        {"a group with no controller", "600", "0::/a/b\n", V2, {"cg/a/memory.max", "600\n"}},
        {"no limit", "none", "0::/a\n", V2, {"cg/a/memory.max", "max\n", "memory.max", "1\n"}},
        {"v1",
         "300",
         "5:cpu:/x\n4:memory:/a/b\n",
         V1,
         {"cg/mem/a/b/memory.limit_in_bytes", "9223372036854771712\n", "cg/mem/a/memory.limit_in_bytes",
          "300\n", "cg/mem/x/memory.limit_in_bytes", "1\n"}},
        {"v1 beside v2",
         "300",
         "4:memory:/a\n0::/b\n",
         V2 V1,
         {"cg/mem/a/memory.limit_in_bytes", "300\n", "cg/cpu/a/memory.limit_in_bytes", "1\n"}},
        {"v1 with controllers together",
         "300",
         "4:cpu,memory:/a\n",
         "1 2 0:3 / /m rw - cgroup none rw,cpu,memory\n",
         {"m/a/memory.limit_in_bytes", "300\n"}},
        {"a v1 container",
         "400",
         "4:memory:/docker/1f\n",
         "1 2 0:3 /docker/1f /m ro - cgroup cgroup rw,memory\n",
         {"m/memory.limit_in_bytes", "400\n"}},
        {"a v1 limit above the mount",
         "200",
         "4:memory:/pod/1f\n",
         "1 2 0:3 /pod/1f /m ro - cgroup cgroup rw,memory\n",
         {"m/memory.limit_in_bytes", "400\n", "m/memory.stat",
          "cache 1\nhierarchical_memory_limit 200\nhierarchical_memsw_limit 2\n"}},
        {"a mount of another group",
         "none",
         "0::/ab\n",
         "1 2 0:3 /a /m rw - cgroup2 none rw\n",
         {"m/memory.max", "1\n", "m/b/memory.max", "1\n"}},
        {"a group outside the namespace",
         "none",
         "0::/../a\n",
         V2,
         {"cg/memory.max", "1\n", "a/memory.max", "1\n"}},
        {"odd names",
         "500",
         "0::/a\\x2db/c:d\n",
         "1 2 0:3 /a\\134x2db /my\\040cg rw - cgroup2 none rw\n",
         {"my cg/c:d/memory.max", "500\n"}},
        {"texts that make no sense", "none", "x\n0::/\n", "1 2\n" V2, {"cg/memory.max", "-1\n"}},
        {"no /proc", "none", NULL, NULL, {NULL}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_text(cases[i].name, limit_in(cases[i].groups, cases[i].mounts, cases[i].files),
                    cases[i].limit);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_least_limit_above_the_process_counts)};
    return RUN_TESTS(tests);
}
