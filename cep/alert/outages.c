#include "cep/alert/outages.h"

static const event_time INTERVAL = 250 * MILLISECOND;

static const struct meter_family silent_since = {
    "weir_source_outage_timestamp_seconds",
    "Since when the source has been silent, while time waits for it.",
    METER_GAUGE,
    {"source"}};

static void describe(struct buffer *out, const struct stream *stream, struct outage outage) {
    buffer_printf(out, "source %s fell silent on all its partitions at ", stream->name);
    time_format(out, outage.since / MILLISECOND * MILLISECOND);
    if (outage.change == OUTAGE_ENDED) {
        buffer_add_string(out, ", and is back");
    } else if (outage.change == OUTAGE_OUTLASTED_PATIENCE) {
        buffer_add_string(out, ", and its `patience` is over, so time goes on without it");
    } else if (stream->policy.patience == TIME_MAX) {
        buffer_add_string(out, ", so time waits for it");
    } else {
        buffer_add_string(out, ", so time waits for it for up to ");
        duration_format(out, stream->policy.patience);
    }
}

static struct record write_alert(struct alert_writer *writer, const struct stream *stream,
                                 struct outage outage, event_time time) {
    static const char *const reasons[] = {
        [OUTAGE_ENDED] = "condition", [OUTAGE_OUTLASTED_PATIENCE] = "no_data"};
    struct buffer message = {0};
    describe(&message, stream, outage);
    log_write(&writer->spec->log, outage.change == OUTAGE_ENDED ? LOG_NOTICE : LOG_ERROR, "%s",
              buffer_string(&message));
    struct record record = alert_write_outage(
        writer, &(struct outage_alert){stream->name, reasons[outage.change], time, buffer_text(&message)});
    buffer_fini(&message);
    return record;
}

/* Of files, only a lone one can have an outage, and one task reads it. */
static uint32_t readers_of(const struct job_spec *spec, const struct stream *stream) {
    return spec->file_count && spec->files->stream == stream ? 1 : spec->parallelism;
}

uint64_t outages_report(struct activity *activity, struct alert_writer *writer, struct stage *stage,
                        event_time done, struct pause *pause) {
    const struct job_spec *spec = writer->spec;
    if (stage_index(stage) || !spec->live) return 0;
    pause->longest = time_min(pause->longest, INTERVAL);
    event_time now = clock_wall(stage_clock(stage));
    uint64_t count = 0;
    for (size_t i = 0; i < spec->stream_count; i++) {
        const struct stream *stream = spec->streams[i];
        struct outage outage =
            activity_take_outage(activity, stream->name, &stream->policy, readers_of(spec, stream), now);
        if (outage.change || outage.is_open)
            meter_set(meters_use(spec->meters, &silent_since, &stream->name),
                      outage.is_open ? outage.since : METER_UNKNOWN);
        if (!outage.change) continue;
        struct record record =
            write_alert(writer, stream, outage, done > TIME_MIN + 1 && done < TIME_MAX ? done - 1 : now);
        stage_emit(stage, &record);
        count++;
    }
    return count;
}
