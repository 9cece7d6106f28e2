/* Gathers a task's elements into batches, and sends them. */
#include "streams/runtime/task.h"

/* Each batch costs several thread switches. An idle task keeps only a bare watermark back, and briefly. One
 * that stays busy is behind already, so it gains more from larger batches. */
static const event_time IDLE_INTERVAL = 5 * MILLISECOND, BUSY_INTERVAL = 20 * MILLISECOND;

static bool has_news(const struct task *task, const struct lane *lane) {
    return lane->end.size || lane->watermark < task->tail->watermark;
}

void output_add_watermark(const struct task *task, struct lane *lane) {
    if (lane->watermark >= task->tail->watermark) return;
    lane->watermark = task->tail->watermark;
    channel_add(&lane->end, ITEM_WATERMARK, &(struct record){.time = lane->watermark});
}

/* True if the lane has nothing left to send. What a task makes after a failure may be wrong, and stays with
 * it. */
static bool try_to_send(struct task *task, struct lane *lane) {
    if (task->commons->failed) return false;
    while (lane->unsent || has_news(task, lane)) {
        if (!lane->unsent) {
            output_add_watermark(task, lane);
            lane->unsent = channel_seal(&lane->end);
            lane->sealed_at = clock_steady(task->commons->clock);
        }
        struct error err;
        enum channel_result result = channel_send(&lane->end, lane->unsent, &err);
        if (result == CHANNEL_FAILED) commons_fail(task->commons, &err);
        if (result != CHANNEL_DONE) return false;
        lane->unsent = NULL;
    }
    lane->urgent = false;
    return true;
}

/* It wakes now and then, so that the meter grows during a long wait. */
static void await_room(struct task *task, size_t watched_count) {
    enum { METER_INTERVAL_MS = 500 };
    struct meter **meters = task->tail->meters;
    event_time since = clock_steady(task->commons->clock);
    meter_add(meters[STAGE_BLOCKED], 1);
    poll(task->watched, watched_count, METER_INTERVAL_MS);
    meter_add(meters[STAGE_BLOCKED], -1);
    meter_add(meters[STAGE_BLOCKED_TIME], clock_steady(task->commons->clock) - since);
}

/* While one lane is full the others are kept flowing and feedback is taken in, as its receiver may be waiting
 * for either. */
static void send_or_wait(struct task *task, struct lane *lane) {
    while (!try_to_send(task, lane) && !task->commons->failed) {
        size_t count = 0;
        task->watched[count++] = (struct pollfd){task->commons->failure_fd, POLLIN, 0};
        for (size_t i = 0; i < task->lane_count; i++) {
            struct lane *other = task->lanes[i];
            if (other == lane || !try_to_send(task, other))
                task->watched[count++] = (struct pollfd){other->end.ready_fd, POLLIN, 0};
        }
        for (size_t i = 0; i < task->input_count; i++) {
            if (task->inputs[i]->feedback && !task->inputs[i]->ended)
                task->watched[count++] = (struct pollfd){task->inputs[i]->end.ready_fd, POLLIN, 0};
        }
        await_room(task, count);
        input_set_feedback_aside(task);
    }
    lane->end.size = 0;
}

/* A full batch is sent before it outgrows its room, which a last watermark must also fit. */
void output_add(struct task *task, struct lane *lane, enum item_type type, const struct record *record) {
    size_t size = lane->end.size + batch_item_bytes(record) + sizeof(struct batch_item);
    if (size > lane->batch_bytes && lane->end.size) send_or_wait(task, lane);
    channel_add(&lane->end, type, record);
}

event_time output_flush(struct task *task, bool idle) {
    event_time now = clock_steady(task->commons->clock), soonest = TIME_MAX;
    for (size_t i = 0; i < task->lane_count; i++) {
        struct lane *lane = task->lanes[i];
        event_time remaining = lane->sealed_at + (idle ? IDLE_INTERVAL : BUSY_INTERVAL) - now;
        if (remaining <= 0 || lane->urgent || (idle && (lane->end.size || lane->unsent)))
            send_or_wait(task, lane);
        if (has_news(task, lane)) soonest = time_min(soonest, remaining);
    }
    return soonest;
}

void output_barrier(struct task *task, struct checkpoint *checkpoint) {
    for (size_t i = 0; i < task->lane_count; i++) {
        if (task->lanes[i]->feedback) continue;
        output_add_watermark(task, task->lanes[i]);
        channel_add(&task->lanes[i]->end, ITEM_BARRIER,
                    &(struct record){.rank = {checkpoint->number, checkpoint->is_final}});
    }
    for (size_t i = 0; i < task->lane_count; i++) send_or_wait(task, task->lanes[i]);
    checkpoint->tasks_left--;
}

void output_end(struct task *task, struct ending ending) {
    for (size_t i = 0; i < task->lane_count; i++) {
        output_add_watermark(task, task->lanes[i]);
        channel_add(&task->lanes[i]->end, ITEM_END,
                    &(struct record){.time = ending.watermark, .rank = {ending.stopped, ending.drain}});
    }
    for (size_t i = 0; i < task->lane_count; i++) send_or_wait(task, task->lanes[i]);
}
