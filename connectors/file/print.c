#include "connectors/file/print.h"

#include <stdlib.h>
#include <unistd.h>

#include "connectors/parcel.h"

enum { WRITE_BYTES = 64 * 1024 };

struct printer {
    const struct print_settings *settings;
    struct stage *stage;
    struct buffer lines;
    struct log_limit limit;
};

static void *open_printer(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    struct printer *printer = alloc_bytes(sizeof *printer);
    *printer = (struct printer){.settings = settings, .stage = stage};
    return printer;
}

static void close_printer(void *self) {
    buffer_fini(&((struct printer *)self)->lines);
    free(self);
}

static void flush(struct printer *printer) {
    FILE *file = printer->settings->file;
    if (printer->lines.size && (!fwrite(printer->lines.data, printer->lines.size, 1, file) || fflush(file))) {
        struct error err;
        error_from_errno(&err, "writing %s", printer->settings->log ? "dead letters" : "alerts");
        if (printer->settings->log) log_limited(printer->settings->log, &printer->limit, "%s", err.message);
        if (!printer->settings->log) stage_fail(printer->stage, &err);
    }
    printer->lines.size = 0;
}

static void print(void *self, const struct record *record) {
    struct printer *printer = self;
    struct parcel parcel = parcel_unpack(record);
    if (printer->settings->tell) printer->settings->tell(printer->settings->context, parcel.label);
    buffer_add_text(&printer->lines, printer->settings->readable ? parcel.display : parcel.body);
    buffer_add_char(&printer->lines, '\n');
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

const struct operator_type print_sink = {
    .open = open_printer, .close = close_printer, .record = print, .barrier = save, .end = end, .work = work};
