#include "connectors/file/source.h"

#include <stdlib.h>

/* While another task is slow with its chunk, so many are decoded ahead. */
enum { CHUNKS_MAX = 4 };

struct source {
    const struct file_source_settings *settings;
    struct stage *stage;
    struct emitter *emitter;
    struct chunk chunks[CHUNKS_MAX];
};

static void *open_source(const void *argument, struct stage *stage, struct error *err) {
    (void)err;
    const struct file_source_settings *settings = argument;
    struct source *source = alloc_bytes(sizeof *source);
    *source = (struct source){
        .settings = settings, .stage = stage, .emitter = emitter_new(settings->common, stage)};
    fileset_use_meters(settings->files, stage_meters(stage));
    return source;
}

static void close_source(void *self) {
    struct source *source = self;
    emitter_free(source->emitter);
    for (size_t i = 0; i < CHUNKS_MAX; i++) chunk_fini(&source->chunks[i]);
    free(source);
}

/* Of all the chunk's records, but for its bytes. */
static struct payload payload_of(const struct chunk *chunk) {
    return (struct payload){.format = chunk->format, .schema = chunk->partition.stream->parse};
}

/* A bad record has none, and its reason in their place. */
static struct text bytes_at(const struct chunk *chunk, size_t index) {
    const struct chunk_record *record = &chunk->records[index];
    return (struct text){chunk->bytes.data + record->start, record->bad ? 0 : record->size};
}

/* `prepared` may be NULL. A CSV row has been split into cells, so its dead letter shows their JSON. */
static void emit_chunk(struct source *source, struct chunk *chunk, const char *prepared) {
    struct origin origin = {&chunk->partition, chunk->first_offset, .payload = payload_of(chunk)};
    for (size_t i = 0; i < chunk->count; i++, origin.offset++) {
        const struct event *event = prepared ? next_prepared(&prepared) : NULL;
        origin.place = chunk->records[i].line;
        origin.bytes = origin.payload.bytes = bytes_at(chunk, i);
        if (chunk->records[i].bad) {
            emitter_reject(source->emitter, &origin, origin.bytes.data);
            continue;
        }
        if (chunk->format == &csv_format) origin.bytes.data = NULL;
        emitter_take(source->emitter, &origin, event);
    }
}

/* Days since 1900, read as seconds since 1970, put the years 1955 to 2119 on the first day. */
static void warn_of_serial_dates(const struct source *source, const struct chunk *chunk) {
    event_time newest = chunk->partition.timeline.newest;
    if (chunk->format != &csv_format || chunk->first_offset || newest < 20000 * SECOND ||
        newest > 80000 * SECOND)
        return;
    log_write(source->settings->common->log, LOG_WARNING,
              "%s its times are read as seconds since 1970, but look like a spreadsheet's day numbers; if "
              "they are, format the column as yyyy-mm-dd hh:mm:ss",
              chunk->partition.label);
}

static void finish_chunk(const struct source *source, struct chunk *chunk) {
    partition_count(&chunk->partition);
    warn_of_serial_dates(source, chunk);
}

/* Only the file that is furthest behind is read, so one that held time for an outage would keep the others
 * from being read. Only a lone one tells of its deliveries, and so can have an outage. */
static void watch_for_quiet(const struct source *source, struct chunk *chunk, event_time now) {
    struct activity *activity = source->settings->common->activity;
    struct partition *partition = &chunk->partition;
    const struct stream *stream = partition->stream;
    if (partition->events && fileset_count(source->settings->files) == 1)
        activity_deliver(activity, stream->name, &stream->policy, now, partition->timeline.newest);
    if (chunk->wait_fd < 0 || chunk->count) return;
    struct source_view view = activity_view(activity, stream->name, &stream->policy, now);
    if (timeline_caught_up(&partition->timeline, &partition->straggling, &stream->policy, &view, now))
        activity_confirm_quiet(activity, stream->name, 0, now);
}

static event_time read_alone(struct source *source) {
    struct chunk *chunk = source->chunks;
    event_time now = source->settings->common->live ? clock_wall(stage_clock(source->stage)) : TIME_MAX;
    emitter_expect(source->emitter, buffer_text(&chunk->bytes));
    emit_chunk(source, chunk, NULL);
    emitter_expect(source->emitter, text_of(""));
    if (now != TIME_MAX) watch_for_quiet(source, chunk, now);
    fileset_pass(source->settings->files, chunk);
    finish_chunk(source, chunk);
    return chunk->watermark;
}

static void add_time(struct chunk *chunk, event_time earlier, event_time later) {
    buffer_add(&chunk->times, &(struct timestamp){earlier, later, false}, sizeof(struct timestamp));
}

static void prepare_chunk(struct source *source, struct chunk *chunk) {
    event_time newest = TIME_MIN;
    chunk->prepared.size = chunk->times.size = 0;
    emitter_expect(source->emitter, buffer_text(&chunk->bytes));
    struct payload payload = payload_of(chunk);
    for (size_t i = 0; i < chunk->count; i++) {
        payload.bytes = bytes_at(chunk, i);
        struct timestamp stamp =
            emitter_prepare(source->emitter, chunk->partition.stream, &payload, &chunk->prepared);
        if (stamp.earlier == stamp.later) {
            newest = time_max(newest, stamp.earlier);
            continue;
        }
        add_time(chunk, newest, newest);
        add_time(chunk, stamp.earlier, stamp.later);
    }
    add_time(chunk, newest, newest);
    emitter_expect(source->emitter, text_of(""));
    fileset_submit_times(source->settings->files, chunk);
}

static enum chunk_result take_chunk(struct source *source, struct chunk *chunk) {
    struct error err;
    enum chunk_result result = fileset_take(source->settings->files, source->emitter, chunk, &err);
    if (result == CHUNK_FAILED) stage_fail(source->stage, &err);
    return result;
}

static event_time read_with_others(struct source *source) {
    size_t count = 0;
    do {
        prepare_chunk(source, &source->chunks[count]);
    } while (++count < CHUNKS_MAX && !source->chunks->is_reached &&
             take_chunk(source, &source->chunks[count]) == CHUNK_TAKEN);
    event_time watermark = TIME_MIN;
    for (size_t i = 0; i < count; i++) {
        struct chunk *chunk = &source->chunks[i];
        fileset_await(source->settings->files, chunk);
        emit_chunk(source, chunk, chunk->prepared.data);
        finish_chunk(source, chunk);
        watermark = time_max(watermark, chunk->watermark);
    }
    return watermark;
}

static void conclude(const struct source *source) {
    if (source->settings->at_end == FILES_STEP_ASIDE) {
        stage_watermark(source->stage, TIME_MAX);
    } else if (source->settings->at_end == FILES_STOP_JOB) {
        stage_watermark(source->stage, time_add(fileset_newest(source->settings->files), 1));
        stage_stop_job(source->stage);
    } else {
        stage_end(source->stage, emitter_ending(source->emitter, source->settings->drain));
    }
}

static bool work(void *self, struct pause *pause) {
    struct source *source = self;
    if (emitter_is_paused(source->emitter)) return false;
    enum chunk_result result = take_chunk(source, source->chunks);
    if (result == CHUNK_NONE_LEFT) conclude(source);
    if (result != CHUNK_TAKEN) return false;

    emitter_begin(source->emitter);
    event_time watermark =
        stage_parallelism(source->stage) == 1 ? read_alone(source) : read_with_others(source);
    stage_share_progress(source->stage, watermark);
    if (watermark != TIME_MAX) stage_watermark(source->stage, watermark);
    *pause = (struct pause){source->chunks->wait_fd, 200 * MILLISECOND};
    return pause->fd < 0;
}

static void on_command(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    emitter_obey(((struct source *)self)->emitter, copy->event);
}

static void save(void *self, struct checkpoint *checkpoint) {
    struct source *source = self;
    fileset_save(source->settings->files, checkpoint_add(checkpoint, "files"));
    emitter_barrier(source->emitter, checkpoint);
}

static const struct subscription subscriptions[] = {{&source_command_type, DELIVER_EACH, on_command}, {0}};

const struct operator_type file_source = {.open = open_source,
                                          .close = close_source,
                                          .subscriptions = subscriptions,
                                          .barrier = save,
                                          .work = work};
