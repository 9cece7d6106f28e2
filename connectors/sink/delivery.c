/* A record stays in the log or the outbox, and so in checkpoints, until its destination has taken it or it is
 * parked. Attempts go on for as long as the job runs, and the input is never held back, so an outage costs
 * only disk. At a stop the loop keeps trying for a while. The final checkpoint keeps what is left then;
 * without one, the job fails. */
#include "connectors/sink/delivery.h"

#include <glib.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "connectors/sink/log_writer.h"

/* Every checkpoint has the whole outbox, so that holds no more than keeps a destination busy. */
enum { OUTBOX_BYTES = 16 << 20, SMALL_OUTBOX_BYTES = 1 << 20 };
static const event_time BACK_OFF_MIN = 250 * MILLISECOND, BACK_OFF_MAX = 30 * SECOND;
static const event_time DRAIN_TIMEOUT = 10 * SECOND, BEHIND_TIMEOUT = 2 * SECOND, HOLD_INTERVAL = SECOND;
/* Nothing wakes a task when a checkpoint is complete. */
static const event_time CHECKPOINT_POLL_INTERVAL = 10 * MILLISECOND;

struct loop {
    struct delivery_context delivery; /* First, so that a pointer to it is one to the loop. */
    const struct destination_type *type;
    void *destination;
    struct stage *stage;
    struct undelivered undelivered;
    struct sink_intake from_log, from_parked;
    struct sink_meters meters;
    bool is_down;
    event_time retry_at, back_off, hold_at;
    bool is_saved; /* The final checkpoint holds what is left. */
    struct log_limit failure_limit, refusal_limit;
};

static event_time now(const struct loop *loop) {
    return clock_steady(loop->delivery.clock);
}

/* ---- Filling the outbox */

/* A transaction has all the records between two checkpoints. */
static size_t outbox_bytes_max(const struct loop *loop) {
    size_t limit = loop->delivery.options->bytes_max;
    if (loop->is_down) return MIN(limit, SMALL_OUTBOX_BYTES);
    return loop->type->is_transactional ? limit : MIN(limit, OUTBOX_BYTES);
}

static bool has_room(void *self, const struct sink_record *record) {
    const struct loop *loop = self;
    const struct outbox *outbox = loop->delivery.outbox;
    if (!loop->type->is_by_severity) return outbox_size(outbox).bytes <= outbox_bytes_max(loop);
    return outbox_bytes_of_severity(outbox, record->severity) <=
           MIN(loop->delivery.options->bytes_max / SINK_SEVERITIES, SMALL_OUTBOX_BYTES);
}

static void add_to_outbox(void *self, const struct sink_record *record) {
    const struct loop *loop = self;
    if (loop->type->add) {
        loop->type->add(loop->destination, record);
    } else {
        outbox_add(loop->delivery.outbox, record);
    }
}

/* For a record that reaches the destination before any parked one of its key. An exactly-once sink may repeat
 * nothing. */
static void follow_parked(const struct loop *loop, const struct sink_record *record) {
    if (!loop->type->is_transactional &&
        (loop->type->is_compacted || record->role != SINK_RECORD_STANDS_ALONE))
        parked_follow(loop->undelivered.parked, record);
}

static void add_from_log(void *self, const struct sink_record *record) {
    const struct loop *loop = self;
    if (parked_is_resending(loop->undelivered.parked)) follow_parked(loop, record);
    add_to_outbox(self, record);
}

/* Returns how long there is nothing to do, unless entries leave. */
static event_time fill_outbox(struct loop *loop) {
    event_time idle = parked_read(loop->undelivered.parked, &loop->from_parked);
    idle = time_min(idle, sink_backlog_read(loop->undelivered.backlog, &loop->from_log));
    if (!loop->type->is_transactional)
        outbox_start_waiting(loop->delivery.outbox, loop->delivery.clock, false);
    return idle;
}

static bool has_more_on_disk(const struct loop *loop) {
    return sink_backlog_size(loop->undelivered.backlog).is_behind ||
           parked_is_resending(loop->undelivered.parked);
}

/* The log keeps what is in the outbox too, for a sink that takes this one's place. Finding the first of those
 * takes time, so the hold rises only now and then. */
static void hold_log(struct loop *loop, uint64_t backlog_first) {
    _Atomic uint64_t *hold = loop->delivery.options->hold;
    if (!outbox_first(loop->delivery.outbox) || now(loop) >= loop->hold_at) {
        loop->hold_at = now(loop) + HOLD_INTERVAL;
        *hold = undelivered_first(&loop->undelivered);
    } else if (backlog_first < *hold) {
        *hold = backlog_first;
    }
}

/* Tells the meters what waits, and the log what to keep. */
static void publish(struct loop *loop) {
    struct outbox_size outbox = outbox_size(loop->delivery.outbox);
    struct sink_backlog_size backlog = sink_backlog_size(loop->undelivered.backlog);
    event_time oldest = time_min(outbox.oldest, backlog.oldest);
    hold_log(loop, backlog.first);
    meter_set(loop->meters.parked, (int64_t)parked_count(loop->undelivered.parked));
    sink_show_undelivered(&loop->meters, outbox.count + backlog.count, outbox.bytes + backlog.bytes,
                          oldest == TIME_MAX ? METER_UNKNOWN : oldest);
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
    parked_withdraw(((struct loop *)delivery)->undelivered.parked, entry->record.sequence);
    follow_parked((struct loop *)delivery, &entry->record);
    outbox_remove(delivery->outbox, entry);
}

void delivery_refused(struct delivery_context *delivery, struct outbox_entry *entry, const char *why) {
    enum { SHOWN_BYTES = 300 };
    struct loop *loop = (struct loop *)delivery;
    struct text shown = text_head(entry->body, SHOWN_BYTES);
    log_limited(delivery->options->log, &loop->refusal_limit,
                "%s %s refuses an alert with %s, so it is parked: %.*s", delivery->noun, delivery->name, why,
                (int)shown.size, shown.data);
    meter_add(loop->meters.failures, 1);
    loop->is_down = false; /* It answers again, but a refusal is not logged as a recovery. */
    delivery_answered(delivery);
    ++*delivery->options->parked;
    parked_add(loop->undelivered.parked, &entry->record, why);
    outbox_remove(delivery->outbox, entry);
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
    loop->retry_at = time_max(loop->retry_at, now(loop) + wait);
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

/* ---- What users ask for */

static uint64_t note_skipped(struct loop *loop, uint64_t count, const char *state) {
    log_write(loop->delivery.options->log, LOG_NOTICE,
              "sink %s skips %" PRIu64 " %s alert%s, as it was told to", loop->delivery.options->name, count,
              state, plural(count));
    meter_add(loop->meters.dropped, (int64_t)count);
    publish(loop);
    stage_want_checkpoint(loop->stage);
    return count;
}

uint64_t delivery_skip(void *self) {
    struct loop *loop = self;
    struct outbox *outbox = loop->delivery.outbox;
    uint64_t count = undelivered_waiting(&loop->undelivered);
    sink_backlog_skip(loop->undelivered.backlog, loop->type->needs_closings);
    if (loop->type->skip) loop->type->skip(loop->destination);
    if (!loop->type->skip) outbox_clear(outbox);
    return note_skipped(loop, count - outbox_size(outbox).count, "waiting");
}

uint64_t delivery_skip_parked(void *self) {
    struct loop *loop = self;
    uint64_t count = parked_count(loop->undelivered.parked);
    parked_clear(loop->undelivered.parked);
    return note_skipped(loop, count, "parked");
}

void delivery_resend(void *self, uint64_t sequence) {
    struct loop *loop = self;
    log_write(loop->delivery.options->log, LOG_NOTICE,
              "sink %s sends the log from sequence %" PRIu64 " on, as it was told to",
              loop->delivery.options->name, sequence);
    sink_backlog_rewind(loop->undelivered.backlog, sequence);
    loop->retry_at = 0;
    publish(loop);
    stage_want_checkpoint(loop->stage);
}

bool delivery_resend_parked(void *self) {
    struct loop *loop = self;
    uint64_t count = parked_count(loop->undelivered.parked);
    if (parked_is_resending(loop->undelivered.parked)) return false;
    log_write(loop->delivery.options->log, LOG_NOTICE,
              "sink %s sends %" PRIu64 " parked alert%s again, as it was told to",
              loop->delivery.options->name, count, plural(count));
    for (const struct outbox_entry *entry = outbox_first(loop->delivery.outbox); entry;
         entry = outbox_next(entry))
        follow_parked(loop, &entry->record);
    parked_resend(loop->undelivered.parked);
    loop->retry_at = 0;
    stage_want_checkpoint(loop->stage);
    return true;
}

struct parked *delivery_parked(void *self) {
    return ((struct loop *)self)->undelivered.parked;
}

/* ---- The loop */

/* Returns how long there is nothing to do. The meters are also set beforehand, since a transaction blocks. */
static event_time step(struct loop *loop) {
    event_time until_poll = loop->type->poll ? loop->type->poll(loop->destination) : TIME_MAX;
    size_t before = outbox_size(loop->delivery.outbox).count;
    event_time until_fill = fill_outbox(loop);
    size_t filled = outbox_size(loop->delivery.outbox).count;
    publish(loop);
    event_time idle = now(loop) < loop->retry_at ? 0 : loop->type->send(loop->destination);
    publish(loop);
    if (filled > before || (outbox_size(loop->delivery.outbox).count < filled && has_more_on_disk(loop)))
        return 0;
    event_time wait = loop->retry_at - now(loop);
    return time_min(time_min(until_poll, until_fill), wait > 0 ? wait : idle);
}

/* Entries that are not due can leave only by way of a barrier, so one is asked for before they fill the
 * outbox. */
static bool work(void *self, struct pause *pause) {
    struct loop *loop = self;
    event_time idle = step(loop);
    if (loop->type->is_transactional) {
        struct outbox_size size = outbox_size(loop->delivery.outbox);
        if (!loop->is_down && size.unsealed_bytes > outbox_bytes_max(loop) / 2)
            stage_want_checkpoint(loop->stage);
        if (size.unsealed_bytes < size.bytes) idle = time_min(idle, CHECKPOINT_POLL_INTERVAL);
    }
    if (loop->delivery.wake_fd >= 0) pause->fd = loop->delivery.wake_fd;
    pause->longest = time_min(pause->longest, idle);
    return !idle;
}

static void sleep_briefly(const struct loop *loop, event_time idle) {
    if (idle)
        ppoll(&(struct pollfd){loop->delivery.wake_fd, POLLIN, 0}, 1,
              &(struct timespec){.tv_nsec = time_min(idle, 20 * MILLISECOND)}, NULL);
}

static bool can_send_more(const struct loop *loop) {
    return delivery_due(&loop->delivery) || (!loop->type->is_transactional && has_more_on_disk(loop));
}

/* If what is left would be lost, it goes on for as long as records keep leaving. */
static void drain(struct loop *loop, bool rest_is_lost) {
    event_time deadline = now(loop) + DRAIN_TIMEOUT;
    while (can_send_more(loop) && time_max(now(loop), loop->retry_at) < deadline &&
           !stage_failed(loop->stage)) {
        uint64_t before = undelivered_waiting(&loop->undelivered);
        event_time idle = step(loop);
        if (rest_is_lost && undelivered_waiting(&loop->undelivered) < before)
            deadline = now(loop) + DRAIN_TIMEOUT;
        if (can_send_more(loop)) sleep_briefly(loop, idle);
    }
    deadline = time_min(deadline, now(loop) + BEHIND_TIMEOUT);
    while (loop->type->is_behind && loop->type->is_behind(loop->destination) && now(loop) < deadline &&
           !stage_failed(loop->stage))
        sleep_briefly(loop, step(loop));
}

/* Replies to updates come after the final barrier. They get their own drain, unless one just failed. */
static void take_record(void *self, const struct record *packed) {
    struct loop *loop = self;
    struct sink_record record = log_writer_unpack(packed);
    if (loop->is_saved) loop->is_saved = undelivered_waiting(&loop->undelivered) > 0;
    sink_backlog_offer(loop->undelivered.backlog, &record, &loop->from_log);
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
        outbox_start_waiting(outbox, loop->delivery.clock, true);
    } else if (checkpoint->is_final) {
        drain(loop, false);
        loop->is_saved = true;
    }
    undelivered_save(&loop->undelivered, loop->delivery.options->name, checkpoint);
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
    size_t count = undelivered_waiting(&loop->undelivered);
    if (count) report_undelivered(loop, count);
    stage_end(loop->stage, ending);
}

static void close_loop(void *self) {
    struct loop *loop = self;
    if (loop->destination) loop->type->close(loop->destination);
    undelivered_fini(&loop->undelivered);
    free(loop);
}

static void *open_loop(const void *argument, struct stage *stage, struct error *err) {
    const struct delivery_settings *settings = argument;
    const struct sink_options *options = &settings->options;
    struct loop *loop = alloc_bytes(sizeof *loop);
    *loop = (struct loop){.delivery = {options, stage_clock(stage), stage_meters(stage), NULL, TIME_MIN,
                                       "sink", options->name, -1},
                          .type = settings->type,
                          .stage = stage,
                          .from_log = {has_room, add_from_log, loop},
                          .from_parked = {has_room, add_to_outbox, loop},
                          .meters = sink_meters_of(stage, options)};
    if (undelivered_init(&loop->undelivered, options, loop->type->is_by_severity, stage, err)) {
        loop->delivery.outbox = loop->undelivered.outbox;
        loop->destination = settings->type->open(settings->destination, &loop->delivery, err);
    }
    if (loop->destination) return loop;
    if (!strcmp(loop->delivery.noun, "sink")) error_wrap(err, "sink %s", options->name);
    close_loop(loop);
    return NULL;
}

/* A record that leaves its key's state as it is must not displace the one that has that state. */
static struct text key_of(const struct record *packed) {
    struct sink_record record = sink_record_unpack(packed);
    return record.role == SINK_RECORD_RETRACTS_EARLIER ? record.body : sink_record_routed_key(packed);
}

#define CALLBACKS                                                                                            \
    .open = open_loop, .close = close_loop, .record = take_record, .watermark = take_watermark,              \
    .barrier = take_barrier, .end = end, .work = work

const struct operator_type *delivery_operator(const struct destination_type *type) {
    static const struct operator_type every = {KEEPS_NO_RECORDS, CALLBACKS},
                                      latest = {KEEPS_NO_RECORDS | ONLY_LATEST_MATTERS, key_of, CALLBACKS};
    return type->is_compacted ? &latest : &every;
}
