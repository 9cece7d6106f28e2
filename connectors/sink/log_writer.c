#include "connectors/sink/log_writer.h"

#include <glib.h>

enum { UNWRITTEN_BYTES_MAX = 32 << 20 };
static const event_time IDLE_INTERVAL = SECOND, HOLDING_INTERVAL = 10 * MILLISECOND;

struct writer {
    const struct sink_options *options;
    struct stage *stage;
    struct removed_sinks *removed;
    event_time now; /* The time of day, read once for each batch. Zero between two. */
};

static void *open_writer(const void *argument, struct stage *stage, struct error *err) {
    const struct removed_settings *settings = argument;
    struct removed_sinks *removed =
        undelivered_open_log(&settings->options, err) ? removed_sinks_open(settings, stage, err) : NULL;
    if (!removed) return NULL;
    struct writer *writer = g_new(struct writer, 1);
    *writer = (struct writer){&settings->options, stage, .removed = removed};
    return writer;
}

static void close_writer(void *self) {
    removed_sinks_close(((struct writer *)self)->removed);
    g_free(self);
}

/* Nothing sorts records after this, so their ranks are free. */
static void append(void *self, const struct record *packed) {
    struct writer *writer = self;
    struct sink_record record = sink_record_unpack(packed);
    if (!writer->now) writer->now = clock_wall(stage_clock(writer->stage));
    record.logged_at = writer->now;
    uint64_t sequence = alert_log_append(writer->options->alerts, &record);
    stage_emit(writer->stage,
               &(struct record){packed->time, {sequence, (uint64_t)writer->now}, packed->data, packed->size});
}

struct sink_record log_writer_unpack(const struct record *record) {
    struct sink_record unpacked = sink_record_unpack(record);
    unpacked.sequence = record->rank[0];
    unpacked.logged_at = (event_time)record->rank[1];
    return unpacked;
}

/* The input is held only for a disk that is full or too slow, and never for a sink. */
static bool work(void *self, struct pause *pause) {
    struct writer *writer = self;
    struct alert_log *alerts = writer->options->alerts;
    struct error err;
    writer->now = 0;
    if (!alert_log_maintain(alerts, clock_wall(stage_clock(writer->stage)), &err))
        stage_fail(writer->stage, &err);
    bool holds = alert_log_unwritten_bytes(alerts) > UNWRITTEN_BYTES_MAX && !stage_stopping(writer->stage);
    stage_hold_input(writer->stage, holds);
    pause->longest = time_min(pause->longest, holds ? HOLDING_INTERVAL : IDLE_INTERVAL);
    return false;
}

static void save(void *self, struct checkpoint *checkpoint) {
    struct writer *writer = self;
    alert_log_save(writer->options->alerts, checkpoint);
    removed_sinks_save(writer->removed, checkpoint);
    stage_barrier(writer->stage, checkpoint);
}

struct removed_sinks *log_writer_removed_sinks(void *self) {
    return ((struct writer *)self)->removed;
}

const struct operator_type log_writer_operator = {.attributes = KEEPS_NO_RECORDS,
                                                  .open = open_writer,
                                                  .close = close_writer,
                                                  .record = append,
                                                  .barrier = save,
                                                  .work = work};
