/* A record stays in the outbox, and so in checkpoints, until its destination has taken it. Attempts go on for
 * as long as the job runs, and a full outbox holds the input back, so an outage slows the job and loses
 * nothing. At a stop the loop keeps trying for a while. The final checkpoint keeps what is left then; without
 * one, the job fails. */
#include "connectors/sink/delivery.h"

#include <glib.h>
#include <stdlib.h>

static const event_time BACK_OFF_MIN = 250 * MILLISECOND, BACK_OFF_MAX = 30 * SECOND;
static const event_time DRAIN_TIMEOUT = 10 * SECOND, BEHIND_TIMEOUT = 2 * SECOND;
/* Nothing wakes a task when a checkpoint is complete. */
static const event_time CHECKPOINT_POLL_INTERVAL = 10 * MILLISECOND;

struct loop {
    struct delivery_context delivery; /* First, so that a pointer to it is one to the loop. */
    const struct destination_type *type;
    void *destination;
    struct stage *stage;
    struct sink_meters meters;
    bool is_down;
    event_time retry_at, back_off;
    bool is_saved; /* The final checkpoint holds what is left. */
    struct log_limit failure_limit, drop_limit, full_limit;
};

static event_time now(const struct loop *loop) {
    return clock_steady(loop->delivery.clock);
}

/* ---- What destinations call */

struct outbox_entry *delivery_due(const struct delivery_context *delivery) {
    const struct loop *loop = (const struct loop *)delivery;
    struct outbox_entry *first = outbox_first(delivery->outbox);
    if (!first || !loop->type->is_transactional) return first;
    return first->checkpoint && first->checkpoint <= stage_last_checkpoint(loop->stage) ? first : NULL;
}

void delivery_answered(struct delivery_context *delivery) {
    struct loop *loop = (struct loop *)delivery;
    if (loop->is_down && !loop->type->retry_interval)
        log_write(delivery->options->log, LOG_INFO, "%s %s works again", delivery->noun, delivery->name);
    loop->is_down = false;
    loop->back_off = 0;
    meter_set(loop->meters.up, 1);
}

void delivery_succeeded(struct delivery_context *delivery, struct outbox_entry *entry) {
    delivery_answered(delivery);
    meter_add(((struct loop *)delivery)->meters.delivered, 1);
    outbox_remove(delivery->outbox, entry);
}

void delivery_drop(struct delivery_context *delivery, struct outbox_entry *entry) {
    meter_add(((struct loop *)delivery)->meters.dropped, 1);
    ++*delivery->options->dropped;
    outbox_remove(delivery->outbox, entry);
}

void delivery_refused(struct delivery_context *delivery, const char *why) {
    enum { SHOWN_BYTES = 300 };
    struct loop *loop = (struct loop *)delivery;
    struct outbox_entry *entry = outbox_first(delivery->outbox);
    struct text shown = text_head(entry->body, SHOWN_BYTES);
    log_limited(delivery->options->log, &loop->drop_limit,
                "%s %s refuses an alert with %s, so it is dropped: %.*s", delivery->noun, delivery->name, why,
                (int)shown.size, shown.data);
    meter_add(loop->meters.failures, 1);
    loop->is_down = false; /* It answers again, but a refusal is not logged as a recovery. */
    delivery_answered(delivery);
    delivery_drop(delivery, entry);
}

/* The waits vary, so that jobs which share a destination do not all come back at once. */
event_time delivery_back_off(event_time *back_off, event_time asked) {
    *back_off = CLAMP(*back_off * 2, BACK_OFF_MIN, BACK_OFF_MAX);
    return time_max(asked, (event_time)(g_random_double_range(0.75, 1) * (double)*back_off));
}

void delivery_failed(struct delivery_context *delivery, const char *why, event_time asked) {
    struct loop *loop = (struct loop *)delivery;
    event_time interval = loop->type->retry_interval;
    delivery_pause(delivery, why,
                   interval ? time_max(interval, asked) : delivery_back_off(&loop->back_off, asked));
}

void delivery_pause(struct delivery_context *delivery, const char *why, event_time wait) {
    struct loop *loop = (struct loop *)delivery;
    char when[32] = "";
    loop->retry_at = now(loop) + wait;
    if (!why) return;
    delivery_count_failure(delivery, true);
    if (!loop->type->retry_interval) snprintf(when, sizeof when, " in %.1f s", (double)wait / (double)SECOND);
    log_limited(delivery->options->log, &loop->failure_limit,
                "%s %s does not take alerts, which are kept and tried again%s: %s", delivery->noun,
                delivery->name, when, why);
}

void delivery_count_failure(struct delivery_context *delivery, bool is_down) {
    struct loop *loop = (struct loop *)delivery;
    meter_add(loop->meters.failures, 1);
    loop->is_down |= is_down;
    meter_set(loop->meters.up, !loop->is_down);
}

void delivery_abort(struct delivery_context *delivery, const struct error *err) {
    stage_fail(((struct loop *)delivery)->stage, err);
}

/* ---- The loop */

/* Returns how long there is nothing to do. The meters are also set beforehand, since a transaction blocks. */
static event_time step(struct loop *loop) {
    struct outbox *outbox = loop->delivery.outbox;
    if (!loop->type->is_transactional) outbox_start_waiting(outbox, loop->delivery.clock);
    outbox_show(outbox, &loop->meters);
    event_time until_poll = loop->type->poll ? loop->type->poll(loop->destination) : TIME_MAX;
    event_time idle = now(loop) < loop->retry_at ? 0 : loop->type->send(loop->destination);
    outbox_show(outbox, &loop->meters);
    event_time wait = loop->retry_at - now(loop);
    return time_min(until_poll, wait > 0 ? wait : idle);
}

/* Entries that are not due can leave only by way of a barrier, so the input is not held back for them. */
static bool work(void *self, struct pause *pause) {
    struct loop *loop = self;
    const struct sink_options *options = loop->delivery.options;
    event_time idle = step(loop);
    struct outbox_size size = outbox_size(loop->delivery.outbox);
    bool is_full =
        size.bytes > options->bytes_max && delivery_due(&loop->delivery) && !stage_stopping(loop->stage);
    if (is_full && loop->is_down)
        log_limited(options->log, &loop->full_limit, "reading waits until %s %s takes alerts again",
                    loop->delivery.noun, loop->delivery.name);
    stage_hold_input(loop->stage, is_full);
    if (loop->type->is_transactional) {
        if (size.unsealed_bytes > options->bytes_max / 2) stage_want_checkpoint(loop->stage);
        if (size.unsealed_bytes < size.bytes) idle = time_min(idle, CHECKPOINT_POLL_INTERVAL);
    }
    pause->longest = time_min(pause->longest, idle);
    return !idle;
}

static void sleep_briefly(event_time idle) {
    if (idle) g_usleep((gulong)(time_min(idle, 20 * MILLISECOND) / MICROSECOND));
}

/* If what is left would be lost, it goes on for as long as entries keep leaving. */
static void drain(struct loop *loop, bool rest_is_lost) {
    const struct delivery_context *delivery = &loop->delivery;
    event_time deadline = now(loop) + DRAIN_TIMEOUT;
    while (delivery_due(delivery) && time_max(now(loop), loop->retry_at) < deadline &&
           !stage_failed(loop->stage)) {
        size_t before = outbox_size(delivery->outbox).count;
        event_time idle = step(loop);
        if (rest_is_lost && outbox_size(delivery->outbox).count < before)
            deadline = now(loop) + DRAIN_TIMEOUT;
        if (delivery_due(delivery)) sleep_briefly(idle);
    }
    deadline = time_min(deadline, now(loop) + BEHIND_TIMEOUT);
    while (loop->type->is_behind && loop->type->is_behind(loop->destination) && now(loop) < deadline &&
           !stage_failed(loop->stage))
        sleep_briefly(step(loop));
}

/* Replies to updates come after the final barrier. They get their own drain, unless one just failed. */
static void take_record(void *self, const struct record *packed) {
    struct loop *loop = self;
    struct sink_record record = sink_record_unpack(packed);
    if (loop->is_saved) loop->is_saved = outbox_size(loop->delivery.outbox).count > 0;
    if (loop->type->add) {
        loop->type->add(loop->destination, &record);
    } else {
        outbox_add(loop->delivery.outbox, &record);
    }
}

static void take_watermark(void *self, event_time watermark) {
    ((struct loop *)self)->delivery.watermark = watermark;
}

/* A transactional entry counts as waiting only from here on, so that rare checkpoints raise no alarm. */
static void take_barrier(void *self, struct checkpoint *checkpoint) {
    struct loop *loop = self;
    struct outbox *outbox = loop->delivery.outbox;
    struct error err;
    if (loop->type->is_transactional) {
        outbox_seal(outbox, checkpoint->number);
        outbox_start_waiting(outbox, loop->delivery.clock);
    } else if (checkpoint->is_final) {
        drain(loop, false);
        loop->is_saved = true;
    }
    outbox_save(outbox, loop->delivery.options->name, checkpoint);
    if (!loop->type->save || loop->type->save(loop->destination, checkpoint, &err)) {
        stage_barrier(loop->stage, checkpoint);
    } else {
        stage_fail(loop->stage, &err);
    }
}

static void report_undelivered(const struct loop *loop, size_t count) {
    const struct log *log = loop->delivery.options->log;
    char what[32] = "alerts";
    struct error err;
    if (!loop->type->is_transactional) snprintf(what, sizeof what, "%zu record%s", count, plural(count));
    error_set(&err, "stopped with %s that %s %s has not taken", what, loop->delivery.noun,
              loop->delivery.name);
    if (loop->is_saved || loop->type->is_transactional) {
        log_write(log, LOG_WARNING, "%s; the next start sends them", err.message);
    } else {
        stage_fail(loop->stage, &err);
    }
}

static void end(void *self, struct ending ending) {
    struct loop *loop = self;
    if (!loop->is_saved) drain(loop, !loop->type->is_transactional);
    size_t count = outbox_size(loop->delivery.outbox).count;
    if (count) report_undelivered(loop, count);
    stage_end(loop->stage, ending);
}

static void close_loop(void *self) {
    struct loop *loop = self;
    if (loop->destination) loop->type->close(loop->destination);
    outbox_free(loop->delivery.outbox);
    free(loop);
}

static void *open_loop(const void *argument, struct stage *stage, struct error *err) {
    const struct delivery_settings *settings = argument;
    const struct sink_options *options = &settings->options;
    struct loop *loop = alloc_bytes(sizeof *loop);
    *loop = (struct loop){.delivery = {options, stage_clock(stage), stage_meters(stage), outbox_new(),
                                       TIME_MIN, "sink", options->name},
                          .type = settings->type,
                          .stage = stage,
                          .meters = sink_meters_of(stage, options)};
    if (outbox_load(loop->delivery.outbox, options->name, options->restored, err))
        loop->destination = settings->type->open(settings->destination, &loop->delivery, err);
    if (loop->destination) return loop;
    if (!strcmp(loop->delivery.noun, "sink")) error_wrap(err, "sink %s", options->name);
    close_loop(loop);
    return NULL;
}

/* A record that leaves its key's state as it is must not displace the one that has that state. */
static struct text key_of(const struct record *packed) {
    struct sink_record record = sink_record_unpack(packed);
    return record.role == SINK_RECORD_RETRACTS_EARLIER ? record.body : record.key;
}

#define CALLBACKS                                                                                            \
    .open = open_loop, .close = close_loop, .record = take_record, .watermark = take_watermark,              \
    .barrier = take_barrier, .end = end, .work = work

const struct operator_type *delivery_operator(const struct destination_type *type) {
    static const struct operator_type every = {KEEPS_NO_RECORDS, CALLBACKS},
                                      latest = {KEEPS_NO_RECORDS | ONLY_LATEST_MATTERS, key_of, CALLBACKS};
    return type->is_compacted ? &latest : &every;
}
