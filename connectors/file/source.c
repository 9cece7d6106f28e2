#include "connectors/file/source.h"

#include "base/memory/arena.h"
#include "connectors/file/records.h"

enum { RECORDS_PER_TURN = 1024 };

struct file {
    struct partition partition;
    struct records records;
    enum format format;
    const char *time_fields[TIME_FIELDS_MAX];
    uint64_t count;
};

struct source {
    const struct file_source_settings *settings;
    struct arena *arena;
    struct stage *stage;
    struct intake *intake;
    struct file *files;
    size_t opened;
};

static void close_source(void *self) {
    struct source *source = self;
    for (size_t i = 0; i < source->opened; i++) records_close(&source->files[i].records);
    intake_free(source->intake);
    arena_free(source->arena);
}

static bool open_file(struct source *source, struct file *file, const struct input_file *input,
                      struct error *err) {
    const struct intake_settings *intake = source->settings->intake;
    const struct stream *stream = input->stream;
    file->format = stream_format(stream, input->path);
    size_t count = stream_time_fields(stream, file->time_fields);
    struct csv_reader *csv =
        file->format == FORMAT_CSV ? csv_reader_new(intake->schema, file->time_fields, count) : NULL;
    const char *hint =
        stream->time_field
            ? arena_printf(source->arena, "the column `%s`", stream->time_field)
            : arena_printf(source->arena,
                           "a column named @timestamp, timestamp, time or ts; name the time column with %s",
                           intake->live ? "`time`" : "--time");
    bool ok = records_open(&file->records, input->path, csv, hint, err);
    file->partition = (struct partition){stream, input->partition,
                                         arena_printf(source->arena, "%s:", file->records.lines.path),
                                         timeline_from(TIME_MIN)};
    return ok;
}

static void *open_source(const void *argument, struct stage *stage, struct error *err) {
    const struct file_source_settings *settings = argument;
    struct arena *arena = arena_new();
    struct source *source = arena_alloc(arena, sizeof *source);
    *source = (struct source){settings,
                              arena,
                              stage,
                              intake_new(settings->intake, stage),
                              arena_alloc(arena, settings->file_count * sizeof *source->files),
                              0};
    for (size_t i = 0; i < settings->file_count; i++) {
        source->opened++;
        if (open_file(source, &source->files[i], &settings->files[i], err)) continue;
        close_source(source);
        return NULL;
    }
    return source;
}

static struct file *furthest_behind(const struct source *source) {
    struct file *behind = source->files;
    for (struct file *file = source->files; file < source->files + source->opened; file++) {
        if (file->partition.timeline.watermark < behind->partition.timeline.watermark) behind = file;
    }
    return behind;
}

static enum record_result read_record(struct source *source, struct file *file, struct error *err) {
    struct text text;
    enum record_result result = records_next(&file->records, &text, err);
    if (result != RECORD_READ && result != RECORD_BAD) return result;
    struct origin origin = {&file->partition, file->count++, file->records.line};
    if (result == RECORD_BAD) {
        intake_reject(source->intake, &origin, text.data);
    } else if (file->format == FORMAT_TEXT) {
        intake_line(source->intake, &origin, text);
    } else {
        intake_json(source->intake, &origin, text_trim(text), file->format == FORMAT_JSON);
    }
    return RECORD_READ;
}

static void end(struct source *source, bool stopped) {
    event_time last = source->settings->drain ? TIME_MAX : time_add(intake_latest(source->intake), 1);
    stage_end(source->stage, (struct ending){stopped, last});
}

static bool work(void *self, struct pause *pause) {
    struct source *source = self;
    struct file *file = furthest_behind(source);
    if (file->partition.timeline.watermark == TIME_MAX || stage_stopping(source->stage)) {
        end(source, file->partition.timeline.watermark != TIME_MAX);
        return false;
    }
    struct error err;
    enum record_result result = RECORD_READ;
    intake_begin(source->intake);
    for (size_t i = 0; i < RECORDS_PER_TURN && result == RECORD_READ; i++)
        result = read_record(source, file, &err);
    if (result == RECORD_FAILED) stage_fail(source->stage, &err);
    if (result == RECORD_WAIT) pause->fd = file->records.lines.fd;
    if (result == RECORD_END) {
        file->partition.timeline.watermark = TIME_MAX;
        records_close(&file->records);
    }
    event_time watermark = furthest_behind(source)->partition.timeline.watermark;
    stage_share_progress(source->stage, watermark);
    if (watermark != TIME_MAX) stage_watermark(source->stage, watermark);
    return result != RECORD_WAIT;
}

const struct operator_type file_source = {.open = open_source, .close = close_source, .work = work};
