#include "connectors/file/source.h"

#include <stdlib.h>

/* While another task is slow with its turn, so many are decoded ahead. */
enum { TURNS_MAX = 4 };

struct source {
    const struct file_source_settings *settings;
    struct stage *stage;
    struct intake *intake;
    struct turn turns[TURNS_MAX];
    /* From intake_prepare(), for each record of a turn. */
    struct buffer prepared[TURNS_MAX];
};

static void *open_source(const void *argument, struct stage *stage, struct error *err) {
    (void)err;
    const struct file_source_settings *settings = argument;
    struct source *source = alloc_bytes(sizeof *source);
    *source =
        (struct source){.settings = settings, .stage = stage, .intake = intake_new(settings->intake, stage)};
    fileset_use_meters(settings->files, stage_meters(stage));
    return source;
}

static void close_source(void *self) {
    struct source *source = self;
    intake_free(source->intake);
    for (size_t i = 0; i < TURNS_MAX; i++) {
        turn_fini(&source->turns[i]);
        buffer_fini(&source->prepared[i]);
    }
    free(source);
}

/* A bad record has no bytes. */
static struct payload payload_at(const struct turn *turn, size_t index) {
    const struct turn_record *record = &turn->records[index];
    return (struct payload){.format = turn->format,
                            .schema = turn->partition.stream->parse,
                            .bytes = {turn->bytes.data + record->start, record->bad ? 0 : record->size}};
}

/* `prepared` may be NULL. A CSV row has been split into cells, so its dead letter shows their JSON. */
static void emit(struct source *source, struct turn *turn, size_t index, const struct event *prepared) {
    struct payload payload = payload_at(turn, index);
    struct origin origin = {&turn->partition, turn->first_offset + index, turn->records[index].line,
                            payload.bytes, payload};
    if (turn->records[index].bad) {
        intake_reject(source->intake, &origin, payload.bytes.data);
        return;
    }
    if (turn->format == &csv_format) origin.bytes.data = NULL;
    intake_take(source->intake, &origin, prepared);
}

/* Days since 1900, read as seconds since 1970, put the years 1955 to 2119 on the first day. */
static void warn_of_serial_dates(const struct source *source, const struct turn *turn) {
    event_time newest = turn->partition.timeline.newest;
    if (turn->format != &csv_format || turn->first_offset || newest < 20000 * SECOND ||
        newest > 80000 * SECOND)
        return;
    log_write(source->settings->intake->log, LOG_WARNING,
              "%s its times are read as seconds since 1970, but look like a spreadsheet's day numbers; if "
              "they are, format the column as yyyy-mm-dd hh:mm:ss",
              turn->partition.label);
}

static void finish_turn(const struct source *source, struct turn *turn) {
    partition_count(&turn->partition);
    warn_of_serial_dates(source, turn);
}

static event_time read_alone(struct source *source) {
    struct turn *turn = source->turns;
    event_time now = source->settings->intake->live ? clock_wall(stage_clock(source->stage)) : TIME_MAX;
    intake_expect(source->intake, buffer_text(&turn->bytes));
    for (size_t i = 0; i < turn->count; i++) emit(source, turn, i, NULL);
    intake_expect(source->intake, text_of(""));
    if (turn->wait_fd >= 0 && !turn->count && now != TIME_MAX)
        timeline_caught_up(&turn->partition.timeline, &turn->partition.stream->policy, now);
    fileset_pass(source->settings->files, turn);
    finish_turn(source, turn);
    return turn->watermark;
}

static void add_time(struct turn *turn, event_time earlier, event_time later) {
    buffer_add(&turn->times, &(struct timestamp){earlier, later, false}, sizeof(struct timestamp));
}

static void prepare_turn(struct source *source, struct turn *turn, struct buffer *prepared) {
    event_time newest = TIME_MIN;
    prepared->size = turn->times.size = 0;
    intake_expect(source->intake, buffer_text(&turn->bytes));
    for (size_t i = 0; i < turn->count; i++) {
        struct payload payload = payload_at(turn, i);
        struct timestamp stamp = intake_prepare(source->intake, turn->partition.stream, &payload, prepared);
        if (stamp.earlier == stamp.later) {
            newest = time_max(newest, stamp.earlier);
            continue;
        }
        add_time(turn, newest, newest);
        add_time(turn, stamp.earlier, stamp.later);
    }
    add_time(turn, newest, newest);
    intake_expect(source->intake, text_of(""));
    fileset_tell(source->settings->files, turn);
}

static enum turn_result take_turn(struct source *source, struct turn *turn) {
    struct error err;
    enum turn_result result = fileset_take(source->settings->files, source->intake, turn, &err);
    if (result == TURN_FAILED) stage_fail(source->stage, &err);
    return result;
}

static event_time read_with_others(struct source *source) {
    size_t count = 0;
    do {
        prepare_turn(source, &source->turns[count], &source->prepared[count]);
    } while (++count < TURNS_MAX && !source->turns->is_reached &&
             take_turn(source, &source->turns[count]) == TURN_TAKEN);
    event_time watermark = TIME_MIN;
    for (size_t i = 0; i < count; i++) {
        struct turn *turn = &source->turns[i];
        fileset_await(source->settings->files, turn);
        const char *at = source->prepared[i].data;
        for (size_t j = 0; j < turn->count; j++) emit(source, turn, j, next_prepared(&at));
        finish_turn(source, turn);
        watermark = time_max(watermark, turn->watermark);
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
        stage_end(source->stage, intake_ending(source->intake, source->settings->drain));
    }
}

static bool work(void *self, struct pause *pause) {
    struct source *source = self;
    if (intake_is_paused(source->intake)) return false;
    enum turn_result result = take_turn(source, source->turns);
    if (result == TURN_NONE_LEFT) conclude(source);
    if (result != TURN_TAKEN) return false;

    intake_begin(source->intake);
    event_time watermark =
        stage_parallelism(source->stage) == 1 ? read_alone(source) : read_with_others(source);
    stage_share_progress(source->stage, watermark);
    if (watermark != TIME_MAX) stage_watermark(source->stage, watermark);
    *pause = (struct pause){source->turns->wait_fd, 200 * MILLISECOND};
    return pause->fd < 0;
}

static void on_command(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    intake_obey(((struct source *)self)->intake, copy->event);
}

static void save(void *self, struct checkpoint *checkpoint) {
    struct source *source = self;
    fileset_save(source->settings->files, checkpoint_add(checkpoint, "files"));
    intake_barrier(source->intake, checkpoint);
}

static const struct subscription subscriptions[] = {{&source_command_type, DELIVER_EACH, on_command}, {0}};

const struct operator_type file_source = {.open = open_source,
                                          .close = close_source,
                                          .subscriptions = subscriptions,
                                          .barrier = save,
                                          .work = work};
