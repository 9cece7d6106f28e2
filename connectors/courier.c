#include "connectors/courier.h"

#include <stdlib.h>

static const event_time BACK_OFF_MIN = 250 * MILLISECOND, BACK_OFF_MAX = 30 * SECOND;

static event_time now(const struct courier *courier) {
    return clock_steady(courier->clock);
}

void courier_delivered(struct courier *courier, size_t count) {
    if (courier->back_off)
        log_write(courier->terms->log, LOG_INFO, "sink %s works again", courier->terms->name);
    courier->retry_at = courier->back_off = 0;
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
    courier->retry_at = courier->back_off = 0;
    letters_remove(&courier->letters, letter);
}

/* The waits vary, so that jobs which share a destination do not all come back at once. */
void courier_failed(struct courier *courier, const char *why, event_time wait) {
    courier->back_off = CLAMP(courier->back_off * 2, BACK_OFF_MIN, BACK_OFF_MAX);
    wait = time_max(wait, (event_time)(g_random_double_range(0.75, 1) * (double)courier->back_off));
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
    struct parcel parcel = parcel_unpack(record);
    courier->all_saved = false;
    if (courier->type->take) {
        courier->type->take(courier->destination, &parcel);
    } else {
        letters_add(&courier->letters, &parcel);
    }
}

static bool work(void *self, struct pause *pause) {
    struct courier *courier = self;
    event_time idle = serve(courier);
    bool is_full = courier->letters.bytes > courier->terms->bytes_max && !stage_stopping(courier->stage);
    if (is_full && courier->back_off)
        log_limited(courier->terms->log, &courier->full_limit,
                    "reading waits until sink %s takes alerts again", courier->terms->name);
    stage_hold_input(courier->stage, is_full);
    pause->longest = time_min(pause->longest, idle);
    return !idle;
}

/* If what is left would be lost, it goes on for as long as letters keep leaving. */
static void deliver_patiently(struct courier *courier, bool rest_is_lost) {
    event_time limit = now(courier) + STOP_PATIENCE;
    while (courier->letters.bytes && time_max(now(courier), courier->retry_at) < limit &&
           !stage_failed(courier->stage)) {
        size_t before = courier->letters.all.length;
        event_time idle = serve(courier);
        if (rest_is_lost && courier->letters.all.length < before) limit = now(courier) + STOP_PATIENCE;
        if (idle && courier->letters.bytes)
            g_usleep((gulong)(time_min(idle, 20 * MILLISECOND) / MICROSECOND));
    }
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
                                           .barrier = save,
                                           .end = end,
                                           .work = work};
