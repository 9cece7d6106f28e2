#include "connectors/file/print.h"

#include <stdlib.h>
#include <unistd.h>

enum { WRITE_BYTES = 64 * 1024 };

struct printer {
    const struct print_settings *settings;
    struct stage *stage;
    struct sink_meters meters;
    struct buffer lines;
    size_t line_count;
    struct log_limit limit;
};

static void *open_printer(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    struct printer *printer = alloc_bytes(sizeof *printer);
    *printer = (struct printer){.settings = settings, .stage = stage};
    printer->meters = sink_meters_of(stage, &printer->settings->options);
    return printer;
}

static void close_printer(void *self) {
    buffer_fini(&((struct printer *)self)->lines);
    free(self);
}

static void report_failure(struct printer *printer) {
    struct error err;
    error_from_errno(&err, "writing %s", printer->settings->may_lose ? "dead letters" : "alerts");
    meter_add(printer->meters.failures, 1);
    if (printer->settings->may_lose) {
        meter_add(printer->meters.dropped, (int64_t)printer->line_count);
        log_limited(printer->settings->options.log, &printer->limit, "%s", err.message);
    } else {
        stage_fail(printer->stage, &err);
    }
}

static void flush(struct printer *printer) {
    FILE *file = printer->settings->file;
    if (!printer->line_count) return;
    /* The write waits for as long as a pipe's reader does. */
    sink_show_undelivered(&printer->meters, printer->line_count, printer->lines.size,
                          clock_wall(stage_clock(printer->stage)));
    bool is_written = fwrite(printer->lines.data, printer->lines.size, 1, file) && !fflush(file);
    meter_set(printer->meters.up, is_written);
    if (is_written) {
        meter_add(printer->meters.delivered, (int64_t)printer->line_count);
    } else {
        report_failure(printer);
    }
    printer->lines.size = printer->line_count = 0;
    sink_show_undelivered(&printer->meters, 0, 0, METER_UNKNOWN);
}

static void print(void *self, const struct record *record) {
    struct printer *printer = self;
    struct sink_record sink_record = sink_record_unpack(record);
    if (!sink_filter_passes(printer->settings->options.filter, &sink_record)) return;
    if (printer->settings->on_record) printer->settings->on_record(printer->settings->context, &sink_record);
    buffer_add_text(&printer->lines, printer->settings->readable ? sink_record.display : sink_record.body);
    buffer_add_char(&printer->lines, '\n');
    printer->line_count++;
    if (printer->lines.size >= WRITE_BYTES) flush(printer);
}

static bool work(void *self, struct pause *pause) {
    (void)pause;
    flush(self);
    return false;
}

/* On a pipe or a terminal the sync fails, and has nothing to do. */
static void save(void *self, struct checkpoint *checkpoint) {
    struct printer *printer = self;
    flush(printer);
    fdatasync(fileno(printer->settings->file));
    if (!stage_failed(printer->stage)) stage_barrier(printer->stage, checkpoint);
}

static void end(void *self, struct ending ending) {
    flush(self);
    stage_end(((struct printer *)self)->stage, ending);
}

const struct operator_type print_sink = {.attributes = KEEPS_NO_RECORDS,
                                         .open = open_printer,
                                         .close = close_printer,
                                         .record = print,
                                         .barrier = save,
                                         .end = end,
                                         .work = work};
