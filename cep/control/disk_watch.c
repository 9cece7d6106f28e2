#include "cep/control/disk_watch.h"

#include <glib.h>

#include "streams/state/work_folder.h"

static const event_time INTERVAL = 500 * MILLISECOND;

enum { USED, ROOM, AT_LIMIT, METER_COUNT };

static const struct meter_family families[METER_COUNT] = {
    [USED] = {"weir_disk_used_bytes", "What weir's files take of the disk.", METER_GAUGE, {"disk"}},
    [ROOM] = {"weir_disk_room_bytes", "What may be added before reading waits.", METER_GAUGE, {"disk"}},
    [AT_LIMIT] = {"weir_disks_at_limit", "The disks that reading waits for.", METER_SUM, {0}},
};

struct disk_watch {
    const struct job_spec *spec;
    const char *state; /* NULL for the temporary folder. */
    struct meter *meters[METER_COUNT];
    event_time due_at;
    bool is_at_limit;
};

static const char *folder_of(const struct disk_watch *watch) {
    return watch->state ? watch->state : work_folder_default_parent();
}

/* What a crash has left must not keep reading waiting. */
static struct disk_watch *watch_new(const struct job_spec *spec, const char *state, const char *label) {
    struct disk_watch *watch = g_new(struct disk_watch, 1);
    *watch = (struct disk_watch){.spec = spec, .state = state, .due_at = TIME_MIN};
    for (size_t i = 0; i < METER_COUNT; i++)
        watch->meters[i] = meters_use(spec->meters, &families[i], &label);
    meter_set(watch->meters[ROOM], METER_UNKNOWN);
    work_folders_sweep(folder_of(watch));
    return watch;
}

struct disk_watch *disk_watch_of_job(const struct job_spec *spec) {
    return watch_new(spec, spec->state, spec->state ? "state" : "temporary");
}

struct disk_watch *disk_watch_of_node(const struct job_spec *spec, const char *address) {
    return watch_new(spec, NULL, address);
}

void disk_watch_free(struct disk_watch *watch) {
    g_free(watch);
}

static void tell_of_limit(const struct disk_watch *watch, const char *folder, struct disk_usage usage) {
    g_autofree char *own = g_format_size_full(usage.own, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *left = g_format_size_full(usage.free, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *size = g_format_size_full(usage.size, G_FORMAT_SIZE_IEC_UNITS);
    log_write(
        &watch->spec->log, LOG_ERROR,
        "reading waits, as %s is at `limits.disk`: weir's files take %s, and the disk has %s free of %s; "
        "make room there, or raise the limit",
        folder, own, left, size);
}

/* A temporary folder matters only once weir has files there. */
static void measure(struct disk_watch *watch) {
    const char *folder = folder_of(watch);
    struct disk_usage usage = {0};
    bool matters =
        disk_measure(folder, watch->state ? "" : WORK_FOLDER_PREFIX, &usage) && (watch->state || usage.own);
    uint64_t room = disk_room(watch->spec->limits.disk, usage, watch->is_at_limit);
    meter_set(watch->meters[USED], (int64_t)usage.own);
    meter_set(watch->meters[ROOM], matters ? (int64_t)room : METER_UNKNOWN);
    if (watch->is_at_limit == (matters && !room)) return;
    watch->is_at_limit = !watch->is_at_limit;
    meter_add(watch->meters[AT_LIMIT], watch->is_at_limit ? 1 : -1);
    if (watch->is_at_limit) {
        tell_of_limit(watch, folder, usage);
    } else {
        log_write(&watch->spec->log, LOG_NOTICE, "%s has room again", folder);
    }
}

bool disk_watch_poll(struct disk_watch *watch, event_time now) {
    if (now >= watch->due_at) {
        watch->due_at = now + INTERVAL;
        measure(watch);
    }
    return watch->meters[AT_LIMIT]->value > 0;
}
