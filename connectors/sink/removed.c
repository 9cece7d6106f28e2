#include "connectors/sink/removed.h"

#include <glib.h>
#include <inttypes.h>

static const struct meter_family LEFT = {"weir_sink_removed_alerts",
                                         "Alerts that are kept for a sink that is no longer in the config.",
                                         METER_GAUGE,
                                         {"sink"}};

struct kept {
    char *name;
    struct undelivered undelivered;
    struct buffer destination_part; /* Empty if it had none. */
    struct meter *meter;
};

struct removed_sinks {
    const struct removed_settings *settings;
    struct stage *stage;
    GPtrArray *kept;
};

static void free_kept(void *self) {
    struct kept *kept = self;
    undelivered_fini(&kept->undelivered);
    buffer_fini(&kept->destination_part);
    g_free(kept->name);
    g_free(kept);
}

bool removed_sinks_get(const struct removed_sinks *sinks, size_t index, struct removed_sink *sink) {
    if (index >= sinks->kept->len) return false;
    const struct kept *kept = sinks->kept->pdata[index];
    const struct undelivered *undelivered = &kept->undelivered;
    struct undelivered_counts counts = {kept->name, undelivered_waiting(undelivered),
                                        parked_count(undelivered->parked)};
    uint64_t first = undelivered_first(undelivered);
    bool is_logged = counts.waiting && first >= alert_log_range(sinks->settings->options.alerts).first;
    event_time kept_for = time_max(sinks->settings->retention, DAY);
    *sink = (struct removed_sink){counts, is_logged ? first : 0, undelivered->removed_at,
                                  time_add(undelivered->removed_at, kept_for)};
    return true;
}

struct parked *removed_sinks_parked(const struct removed_sinks *sinks, size_t index) {
    return ((const struct kept *)sinks->kept->pdata[index])->undelivered.parked;
}

static void hold_log(const struct removed_sinks *sinks) {
    uint64_t first = UINT64_MAX;
    for (guint i = 0; i < sinks->kept->len; i++) {
        uint64_t needed = undelivered_first(&((const struct kept *)sinks->kept->pdata[i])->undelivered);
        first = MIN(first, needed);
    }
    *sinks->settings->options.hold = first;
}

static void announce(const struct removed_sinks *sinks, size_t index) {
    struct removed_sink sink;
    struct kept *kept = sinks->kept->pdata[index];
    if (!removed_sinks_get(sinks, index, &sink)) return;
    uint64_t count = sink.counts.waiting + sink.counts.parked;
    kept->meter = meters_use(stage_meters(sinks->stage), &LEFT, &sink.counts.sink);
    meter_set(kept->meter, (int64_t)count);
    log_write(sinks->settings->options.log, LOG_WARNING,
              "sink %s is no longer in the config, and has not taken %" PRIu64
              " alert%s, which it gets if it comes back; see `weir sinks`",
              kept->name, count, plural(count));
}

/* Another format's part would not be readable in the checkpoints to come. */
static void copy_destination_part(struct kept *kept, const struct checkpoint *restored) {
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(restored, DESTINATION_PART, &cursor, &wire);) {
        struct text whole = wire.rest;
        if (restored->format == CHECKPOINT_FORMAT && strcmp(wire_get_string(&wire), kept->name) == 0)
            buffer_add_text(&kept->destination_part, whole);
    }
}

static bool keep(struct removed_sinks *sinks, const char *name, struct error *err) {
    struct kept *kept = g_new0(struct kept, 1);
    struct sink_options options = sinks->settings->options;
    options.name = kept->name = g_strdup(name);
    g_ptr_array_add(sinks->kept, kept);
    if (!undelivered_init(&kept->undelivered, &options, false, sinks->stage, err)) return false;
    if (!kept->undelivered.removed_at) kept->undelivered.removed_at = clock_wall(stage_clock(sinks->stage));
    copy_destination_part(kept, options.restored);
    announce(sinks, sinks->kept->len - 1);
    return true;
}

struct removed_sinks *removed_sinks_open(const struct removed_settings *settings, struct stage *stage,
                                         struct error *err) {
    struct removed_sinks *sinks = g_new(struct removed_sinks, 1);
    *sinks = (struct removed_sinks){settings, stage, .kept = g_ptr_array_new_with_free_func(free_kept)};
    struct undelivered_counts counts;
    for (size_t cursor = 0;
         settings->is_removed && undelivered_next_saved(settings->options.restored, &cursor, &counts);) {
        bool is_kept =
            (counts.waiting || counts.parked) && settings->is_removed(settings->context, counts.sink);
        if (!is_kept || keep(sinks, counts.sink, err)) continue;
        removed_sinks_close(sinks);
        return NULL;
    }
    hold_log(sinks);
    return sinks;
}

void removed_sinks_close(struct removed_sinks *sinks) {
    g_ptr_array_unref(sinks->kept);
    g_free(sinks);
}

static void forget(struct removed_sinks *sinks, size_t index) {
    struct removed_sink sink;
    if (!removed_sinks_get(sinks, index, &sink)) return;
    const struct kept *kept = sinks->kept->pdata[index];
    uint64_t count = sink.counts.waiting + sink.counts.parked;
    meters_leave(stage_meters(sinks->stage), kept->meter);
    log_write(sinks->settings->options.log, LOG_WARNING,
              "the removed sink %s is forgotten, with %" PRIu64 " alert%s that it has not taken", kept->name,
              count, plural(count));
    g_ptr_array_remove_index(sinks->kept, (guint)index);
    hold_log(sinks);
    stage_want_checkpoint(sinks->stage);
}

uint64_t removed_sinks_skip(struct removed_sinks *sinks, size_t index, bool skips_parked) {
    const struct kept *kept = sinks->kept->pdata[index];
    const struct undelivered *undelivered = &kept->undelivered;
    uint64_t waiting = undelivered_waiting(undelivered), parked = parked_count(undelivered->parked);
    uint64_t skipped = skips_parked ? parked : waiting;
    if (skipped == waiting + parked) {
        forget(sinks, index);
        return skipped;
    }
    if (skips_parked) {
        parked_clear(undelivered->parked);
    } else {
        outbox_clear(undelivered->outbox);
        sink_backlog_skip(undelivered->backlog, false);
    }
    log_write(sinks->settings->options.log, LOG_NOTICE,
              "the removed sink %s skips %" PRIu64 " %s alert%s, as it was told to", kept->name, skipped,
              skips_parked ? "parked" : "waiting", plural(skipped));
    meter_add(kept->meter, -(int64_t)skipped);
    hold_log(sinks);
    stage_want_checkpoint(sinks->stage);
    return skipped;
}

void removed_sinks_save(struct removed_sinks *sinks, struct checkpoint *checkpoint) {
    struct removed_sink sink;
    for (size_t index = 0; removed_sinks_get(sinks, index, &sink);) {
        if (clock_wall(stage_clock(sinks->stage)) >= sink.forgotten_at) {
            forget(sinks, index);
            continue;
        }
        const struct kept *kept = sinks->kept->pdata[index++];
        undelivered_save(&kept->undelivered, kept->name, checkpoint);
        if (kept->destination_part.size)
            buffer_add_text(checkpoint_add(checkpoint, DESTINATION_PART),
                            buffer_text(&kept->destination_part));
    }
}
