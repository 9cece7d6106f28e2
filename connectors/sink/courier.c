#include "connectors/sink/courier.h"

#include <stdlib.h>

static const event_time BACK_OFF_MIN = 250 * MILLISECOND, BACK_OFF_MAX = 30 * SECOND;
static const event_time BEHIND_PATIENCE = 2 * SECOND;

static event_time now(const struct courier *courier) {
    return clock_steady(courier->clock);
}

static void note_answer(struct courier *courier) {
    courier->is_down = false;
    courier->retry_at = courier->back_off = 0;
}

void courier_delivered(struct courier *courier, size_t count) {
    if (courier->is_down)
        log_write(courier->terms->log, LOG_INFO, "sink %s works again", courier->terms->name);
    note_answer(courier);
    sink_count_delivered(&courier->meters, count);
    while (count--) letters_remove(&courier->letters, courier->letters.all.head->data);
}

void courier_refused(struct courier *courier, const char *why) {
    enum { SHOWN_BYTES = 300 };
    struct letter *letter = courier->letters.all.head->data;
    struct text shown = text_head(letter_body(letter), SHOWN_BYTES);
    log_limited(courier->terms->log, &courier->drop_limit,
                "sink %s refuses an alert with %s, so it is dropped: %.*s", courier->terms->name, why,
                (int)shown.size, shown.data);
    meter_add(courier->meters.failures, 1);
    sink_count_dropped(&courier->meters, courier->terms);
    meter_set(courier->meters.up, 1);
    note_answer(courier);
    letters_remove(&courier->letters, letter);
}

/* The waits vary, so that jobs which share a destination do not all come back at once. */
event_time courier_back_off(event_time *back_off, event_time asked) {
    *back_off = CLAMP(*back_off * 2, BACK_OFF_MIN, BACK_OFF_MAX);
    return time_max(asked, (event_time)(g_random_double_range(0.75, 1) * (double)*back_off));
}

void courier_failed(struct courier *courier, const char *why, event_time wait) {
    courier_pause(courier, why, courier_back_off(&courier->back_off, wait));
}

void courier_pause(struct courier *courier, const char *why, event_time wait) {
    courier->is_down = true;
    courier->retry_at = now(courier) + wait;
    sink_count_failure(&courier->meters);
    log_limited(courier->terms->log, &courier->failure_limit,
                "sink %s does not take alerts, which are kept and tried again in %.1f s: %s",
                courier->terms->name, (double)wait / (double)SECOND, why);
}

/* Returns how long there is nothing to do. */
static event_time serve(struct courier *courier) {
    event_time idle = now(courier) < courier->retry_at ? 0 : courier->type->advance(courier->destination);
    letters_start_waiting(&courier->letters, courier->clock);
    letters_show(&courier->letters, &courier->meters);
    event_time wait = courier->retry_at - now(courier);
    return wait > 0 ? wait : idle;
}

static void take(void *self, const struct record *record) {
    struct courier *courier = self;
    struct sink_record sink_record = sink_record_unpack(record);
    courier->all_saved = false;
    if (courier->type->take) {
        courier->type->take(courier->destination, &sink_record);
    } else {
        letters_add(&courier->letters, &sink_record);
    }
}

static void note_watermark(void *self, event_time watermark) {
    struct courier *courier = self;
    courier->watermark = watermark;
}

static bool work(void *self, struct pause *pause) {
    struct courier *courier = self;
    event_time idle = serve(courier);
    bool is_full = courier->letters.bytes > courier->terms->bytes_max && !stage_stopping(courier->stage);
    if (is_full && courier->is_down)
        log_limited(courier->terms->log, &courier->full_limit,
                    "reading waits until sink %s takes alerts again", courier->terms->name);
    stage_hold_input(courier->stage, is_full);
    pause->longest = time_min(pause->longest, idle);
    return !idle;
}

static void sleep_briefly(event_time idle) {
    if (idle) g_usleep((gulong)(time_min(idle, 20 * MILLISECOND) / MICROSECOND));
}

static bool is_behind(const struct courier *courier) {
    return courier->type->is_behind && courier->type->is_behind(courier->destination);
}

/* If what is left would be lost, it goes on for as long as letters keep leaving. */
static void deliver_patiently(struct courier *courier, bool rest_is_lost) {
    event_time limit = now(courier) + STOP_PATIENCE;
    while (courier->letters.bytes && time_max(now(courier), courier->retry_at) < limit &&
           !stage_failed(courier->stage)) {
        size_t before = courier->letters.all.length;
        event_time idle = serve(courier);
        if (rest_is_lost && courier->letters.all.length < before) limit = now(courier) + STOP_PATIENCE;
        if (courier->letters.bytes) sleep_briefly(idle);
    }
    limit = time_min(limit, now(courier) + BEHIND_PATIENCE);
    while (is_behind(courier) && now(courier) < limit && !stage_failed(courier->stage))
        sleep_briefly(serve(courier));
}

static void save(void *self, struct checkpoint *checkpoint) {
    struct courier *courier = self;
    struct error err;
    if (checkpoint->is_final) deliver_patiently(courier, false);
    courier->all_saved = checkpoint->is_final;
    letters_save(&courier->letters, courier->terms->name, checkpoint);
    if (!courier->type->save || courier->type->save(courier->destination, checkpoint, &err)) {
        stage_barrier(courier->stage, checkpoint);
    } else {
        stage_fail(courier->stage, &err);
    }
}

static void end(void *self, struct ending ending) {
    struct courier *courier = self;
    if (!courier->all_saved) deliver_patiently(courier, true);
    letters_end(&courier->letters, courier->all_saved, "sink", courier->terms->name, courier->terms->log,
                courier->stage);
    stage_end(courier->stage, ending);
}

static void close_courier(void *self) {
    struct courier *courier = self;
    if (courier->destination) courier->type->close(courier->destination);
    letters_fini(&courier->letters);
    free(courier);
}

static void *open_courier(const void *argument, struct stage *stage, struct error *err) {
    const struct courier_settings *settings = argument;
    struct courier *courier = alloc_bytes(sizeof *courier);
    *courier = (struct courier){.terms = &settings->terms,
                                .clock = stage_clock(stage),
                                .type = settings->type,
                                .stage = stage,
                                .watermark = TIME_MIN,
                                .meters = sink_meters_of(stage, &settings->terms)};
    if (letters_load(&courier->letters, settings->terms.name, settings->terms.restored, err))
        courier->destination = settings->type->open(settings->destination, courier, err);
    if (courier->destination) return courier;
    error_wrap(err, "sink %s", settings->terms.name);
    close_courier(courier);
    return NULL;
}

const struct operator_type courier_sink = {.attributes = KEEPS_NO_RECORDS,
                                           .open = open_courier,
                                           .close = close_courier,
                                           .record = take,
                                           .watermark = note_watermark,
                                           .barrier = save,
                                           .end = end,
                                           .work = work};
