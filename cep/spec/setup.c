#include "cep/spec/setup.h"

#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory/cgroup.h"

/* The machine's, or the limit of a container or a systemd unit if that is less. */
static size_t memory_bytes(void) {
    size_t machine = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    uint64_t allowed = cgroup_memory_bytes("/");
    return (size_t)MIN(machine, allowed);
}

/* A checkpoint is about as large as the state and is made in memory, so the state may have only a third. */
void setup_init(struct setup *setup, bool live) {
    enum { DEFAULT_PARALLELISM_MAX = 8 };
    const char *paths_off = getenv("WEIR_FAST_PATHS_OFF");
    *setup = (struct setup){.arena = arena_new(),
                            .fast_paths = paths_off ? fast_paths_new(paths_off) : NULL,
                            .log = {.file = stderr, .clock = live ? clock_system() : NULL},
                            .meters = meters_new(),
                            .unseen = unseen_new(),
                            .parallelism = MIN(g_get_num_processors(), (guint)DEFAULT_PARALLELISM_MAX),
                            .live = live,
                            .from = TIME_MIN,
                            .to = TIME_MAX,
                            .output = stdout,
                            .limits = {250000, memory_bytes() / 3, 256 << 20}};
}

void setup_fini(struct setup *setup) {
    fast_paths_free(setup->fast_paths);
    unseen_free(setup->unseen);
    meters_free(setup->meters);
    arena_free(setup->arena);
}

struct stream *setup_find_stream(const struct setup *setup, const char *name) {
    for (size_t i = 0; i < setup->stream_count; i++) {
        if (strcmp(setup->stream_names[i], name) == 0) return setup->streams[i];
    }
    return NULL;
}

struct stream *setup_stream(struct setup *setup, const char *name) {
    struct stream *stream = setup_find_stream(setup, name);
    if (stream) return stream;
    stream = arena_alloc(setup->arena, sizeof *stream);
    *stream = (struct stream){.name = arena_printf(setup->arena, "%s", name),
                              .index = (uint32_t)setup->stream_count,
                              .policy = {setup->live ? 2 * SECOND : TIME_MAX, 5 * SECOND, false}};
    setup->streams = arena_extend(setup->arena, setup->streams, stream->index, sizeof(struct stream *));
    setup->stream_names = arena_extend(setup->arena, setup->stream_names, stream->index, sizeof(char *));
    setup->streams[stream->index] = stream;
    setup->stream_names[setup->stream_count++] = stream->name;
    return stream;
}

void setup_add_file(struct setup *setup, const struct stream *stream, const char *path) {
    uint32_t partition = 0;
    for (size_t i = 0; i < setup->file_count; i++) partition += setup->files[i].stream == stream;
    setup->files = arena_extend(setup->arena, setup->files, setup->file_count, sizeof *setup->files);
    setup->files[setup->file_count++] = (struct input_file){stream, path, partition};
}

void setup_add_topic(struct setup *setup, const struct stream *stream, const char *name, bool from_earliest) {
    uint32_t number = 0;
    for (size_t i = 0; i < setup->topic_count; i++) number += setup->topics[i].stream == stream;
    setup->topics = arena_extend(setup->arena, setup->topics, setup->topic_count, sizeof *setup->topics);
    setup->topics[setup->topic_count++] = (struct input_topic){stream, name, number, from_earliest, NULL};
}

void setup_add_rule_path(struct setup *setup, const char *path) {
    if (!path) return;
    setup->rule_paths = arena_extend(setup->arena, setup->rule_paths, setup->rule_path_count, sizeof path);
    setup->rule_paths[setup->rule_path_count++] = path;
}

void setup_add_table(struct setup *setup, struct table_setup table) {
    setup->tables = arena_extend(setup->arena, setup->tables, setup->table_count, sizeof table);
    setup->tables[setup->table_count++] = table;
}

void setup_choose_display(struct setup *setup, bool json) {
    const char *no_colour = getenv("NO_COLOR");
    setup->readable = !json && isatty(STDOUT_FILENO);
    setup->colour = setup->readable && !(no_colour && *no_colour);
}
