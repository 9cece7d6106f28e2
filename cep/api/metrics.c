/* The meters, and the process's own figures, in Prometheus's text format. */
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cep/api/call.h"
#include "cep/release/version.h"

struct exposition {
    struct buffer *out;
    const char *family; /* The one whose header was written last. */
};

static void add_header(struct buffer *out, const char *name, const char *help, enum meter_kind kind) {
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  kind == METER_COUNTER ? "counter" : "gauge");
}

static void add_label(struct buffer *out, const char *name, const char *value) {
    buffer_printf(out, "%s=\"", name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value)) buffer_add_char(out, '\\');
        buffer_add(out, *value == '\n' ? "n" : value, 1);
    }
    buffer_add_char(out, '"');
}

static void add_value(struct buffer *out, const char *name, int64_t value) {
    if (!strstr(name, "_seconds")) {
        buffer_printf(out, " %" PRId64 "\n", value);
    } else if (value == TIME_MAX) {
        buffer_add_string(out, " +Inf\n");
    } else {
        buffer_printf(out, " %s%" PRIdMAX ".%09" PRIdMAX "\n", value < 0 ? "-" : "", imaxabs(value / SECOND),
                      imaxabs(value % SECOND));
    }
}

static void add_meter(void *context, const struct meter *meter) {
    struct exposition *exposition = context;
    struct buffer *out = exposition->out;
    const struct meter_family *family = meter->family;
    int64_t value = meter->value;
    if (value == METER_UNKNOWN) return;
    if (g_strcmp0(exposition->family, family->name))
        add_header(out, family->name, family->help, family->kind);
    exposition->family = family->name;
    buffer_add_string(out, family->name);
    for (size_t i = 0; i < METER_LABELS_MAX && family->labels[i]; i++) {
        buffer_add_char(out, i ? ',' : '{');
        add_label(out, family->labels[i], meter->labels[i]);
    }
    if (family->labels[0]) buffer_add_char(out, '}');
    add_value(out, family->name, value);
}

static void add_figure(struct buffer *out, const char *name, const char *help, int64_t value) {
    if (value == METER_UNKNOWN) return;
    add_header(out, name, help, g_str_has_suffix(name, "_total") ? METER_COUNTER : METER_GAUGE);
    buffer_add_string(out, name);
    add_value(out, name, value);
}

static event_time duration_of(struct timeval time) {
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

static int64_t resident_bytes(void) {
    char *pages = NULL;
    const char *resident =
        g_file_get_contents("/proc/self/statm", &pages, NULL, NULL) ? strchr(pages, ' ') : NULL;
    int64_t bytes = resident ? g_ascii_strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : METER_UNKNOWN;
    g_free(pages);
    return bytes;
}

static int64_t open_descriptors(void) {
    GDir *folder = g_dir_open("/proc/self/fd", 0, NULL);
    if (!folder) return METER_UNKNOWN;
    int64_t count = 0;
    while (g_dir_read_name(folder)) count++;
    g_dir_close(folder);
    return count;
}

static void add_process(struct buffer *out, const struct api *api) {
    struct rusage usage = {0};
    struct rlimit files = {0};
    getrusage(RUSAGE_SELF, &usage);
    getrlimit(RLIMIT_NOFILE, &files);
    add_figure(out, "process_cpu_seconds_total", "User and system time.",
               duration_of(usage.ru_utime) + duration_of(usage.ru_stime));
    add_figure(out, "process_resident_memory_bytes", "Memory in use.", resident_bytes());
    add_figure(out, "process_open_fds", "Open file descriptors.", open_descriptors());
    add_figure(out, "process_max_fds", "The limit on them.", (int64_t)files.rlim_cur);
    add_figure(out, "process_start_time_seconds", "When the service started.", api->started_at);
    add_figure(out, "weir_ready", "1 if /readyz answers 200.",
               coordinator_is_ready(api->pipeline->coordinator));
    add_header(out, "weir_build_info", "Always 1. Its label has the release.", METER_GAUGE);
    buffer_add_string(out, "weir_build_info{version=\"" WEIR_VERSION "\"} 1\n");
}

void get_metrics(const struct call *call) {
    struct buffer *out = &call->response->body;
    call->response->type = "text/plain; version=0.0.4; charset=utf-8";
    add_process(out, call->api);
    if (call->api->spec->cluster.name)
        add_figure(out, "weir_cluster_leader",
                   "1 if this node leads, and so has the whole cluster's metrics.",
                   layout_of(call->api) && !is_on_worker(call->api));
    if (is_on_worker(call->api)) return;
    if (layout_of(call->api))
        add_figure(out, "weir_cluster_nodes", "Nodes that run the job.", layout_of(call->api)->host_count);
    meters_visit(call->api->spec->meters, add_meter, &(struct exposition){out, NULL});
}
