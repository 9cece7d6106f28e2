#include "cep/spec/job_spec.h"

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
void job_spec_init(struct job_spec *spec, bool live) {
    enum { DEFAULT_PARALLELISM_MAX = 8 };
    const char *paths_off = getenv("WEIR_FAST_PATHS_OFF");
    *spec = (struct job_spec){.arena = arena_new(),
                              .fast_paths = paths_off ? fast_paths_new(paths_off) : NULL,
                              .log = {.file = stderr, .clock = live ? clock_system() : NULL},
                              .meters = meters_new(),
                              .unseen = unseen_new(),
                              .parallelism = MIN(g_get_num_processors(), (guint)DEFAULT_PARALLELISM_MAX),
                              .live = live,
                              .from = TIME_MIN,
                              .to = TIME_MAX,
                              .output = stdout,
                              .limits = {250000, 4000, memory_bytes() / 3, 256 << 20, {0}}};
}

void job_spec_fini(struct job_spec *spec) {
    fast_paths_free(spec->fast_paths);
    unseen_free(spec->unseen);
    meters_free(spec->meters);
    arena_free(spec->arena);
}

struct stream *spec_find_stream(const struct job_spec *spec, const char *name) {
    for (size_t i = 0; i < spec->stream_count; i++) {
        if (strcmp(spec->stream_names[i], name) == 0) return spec->streams[i];
    }
    return NULL;
}

struct stream *spec_stream(struct job_spec *spec, const char *name) {
    struct stream *stream = spec_find_stream(spec, name);
    if (stream) return stream;
    stream = arena_alloc(spec->arena, sizeof *stream);
    *stream = (struct stream){.name = arena_printf(spec->arena, "%s", name),
                              .index = (uint32_t)spec->stream_count,
                              .policy = {spec->live ? 2 * SECOND : TIME_MAX, 5 * SECOND, false, 5 * MINUTE}};
    spec->streams = arena_extend(spec->arena, spec->streams, stream->index, sizeof(struct stream *));
    spec->stream_names = arena_extend(spec->arena, spec->stream_names, stream->index, sizeof(char *));
    spec->streams[stream->index] = stream;
    spec->stream_names[spec->stream_count++] = stream->name;
    return stream;
}

void spec_add_file(struct job_spec *spec, const struct stream *stream, const char *path) {
    uint32_t partition = 0;
    for (size_t i = 0; i < spec->file_count; i++) partition += spec->files[i].stream == stream;
    spec->files = arena_extend(spec->arena, spec->files, spec->file_count, sizeof *spec->files);
    spec->files[spec->file_count++] = (struct input_file){stream, path, partition};
}

void spec_add_topic(struct job_spec *spec, const struct stream *stream, const char *name, event_time start) {
    uint32_t number = 0;
    for (size_t i = 0; i < spec->topic_count; i++) number += spec->topics[i].stream == stream;
    spec->topics = arena_extend(spec->arena, spec->topics, spec->topic_count, sizeof *spec->topics);
    spec->topics[spec->topic_count++] = (struct input_topic){stream, name, number, start, NULL};
}

void spec_add_rule_path(struct job_spec *spec, const char *path) {
    if (!path) return;
    spec->rule_paths = arena_extend(spec->arena, spec->rule_paths, spec->rule_path_count, sizeof path);
    spec->rule_paths[spec->rule_path_count++] = path;
}

void spec_add_table(struct job_spec *spec, struct table_spec table) {
    spec->tables = arena_extend(spec->arena, spec->tables, spec->table_count, sizeof table);
    spec->tables[spec->table_count++] = table;
}

void spec_choose_display(struct job_spec *spec, bool json) {
    const char *no_colour = getenv("NO_COLOR");
    spec->readable = !json && isatty(STDOUT_FILENO);
    spec->colour = spec->readable && !(no_colour && *no_colour);
}

bool spec_waits_for_all_input(const struct job_spec *spec) {
    for (size_t i = 0; i < spec->stream_count; i++) {
        if (spec->streams[i]->policy.lateness != TIME_MAX) return false;
    }
    return true;
}
