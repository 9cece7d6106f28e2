/* Gathers a task's elements into batches, and sends them. */
#include "streams/runtime/task.h"

/* Each batch costs several thread switches. An idle task keeps only a bare watermark back, and briefly. One
 * that stays busy is behind already, so it gains more from larger batches. */
static const event_time IDLE_INTERVAL = 5 * MILLISECOND, BUSY_INTERVAL = 20 * MILLISECOND;

static bool has_news(const struct task *task, const struct output *output) {
    return output->end.size || output->watermark < task->tail->watermark;
}

void output_add_watermark(const struct task *task, struct output *output) {
    if (output->watermark >= task->tail->watermark) return;
    output->watermark = task->tail->watermark;
    channel_add(&output->end, ITEM_WATERMARK, &(struct record){.time = output->watermark});
}

/* True if the output has nothing left to send. What a task makes after a failure may be wrong, and stays with
 * it. */
static bool try_to_send(struct task *task, struct output *output) {
    if (task->job_state->failed) return false;
    while (output->unsent || has_news(task, output)) {
        if (!output->unsent) {
            output_add_watermark(task, output);
            output->unsent = channel_seal(&output->end);
            output->sealed_at = clock_steady(task->job_state->clock);
        }
        struct error err;
        enum channel_result result = channel_send(&output->end, output->unsent, &err);
        if (result == CHANNEL_FAILED) job_state_fail(task->job_state, &err);
        if (result != CHANNEL_DONE) return false;
        output->unsent = NULL;
    }
    output->urgent = false;
    return true;
}

/* It wakes now and then, so that the meter grows during a long wait. */
static void await_room(struct task *task, size_t watched_count) {
    enum { METER_INTERVAL_MS = 500 };
    struct meter **meters = task->tail->meters;
    event_time since = clock_steady(task->job_state->clock);
    meter_add(meters[STAGE_BLOCKED], 1);
    poll(task->watched, watched_count, METER_INTERVAL_MS);
    meter_add(meters[STAGE_BLOCKED], -1);
    meter_add(meters[STAGE_BLOCKED_TIME], clock_steady(task->job_state->clock) - since);
}

/* While one output is full the others are kept flowing and feedback is taken in, as its receiver may be
 * waiting for either. */
static void send_or_wait(struct task *task, struct output *output) {
    while (!try_to_send(task, output) && !task->job_state->failed) {
        size_t count = 0;
        task->watched[count++] = (struct pollfd){task->job_state->failure_fd, POLLIN, 0};
        for (size_t i = 0; i < task->output_count; i++) {
            struct output *other = task->outputs[i];
            if (other == output || !try_to_send(task, other))
                task->watched[count++] = (struct pollfd){other->end.ready_fd, POLLIN, 0};
        }
        for (size_t i = 0; i < task->input_count; i++) {
            if (task->inputs[i]->feedback && !task->inputs[i]->ended)
                task->watched[count++] = (struct pollfd){task->inputs[i]->end.ready_fd, POLLIN, 0};
        }
        await_room(task, count);
        input_set_feedback_aside(task);
    }
    output->end.size = 0;
}

/* A full batch is sent before it outgrows its room, which a last watermark must also fit. */
void output_add(struct task *task, struct output *output, enum item_type type, const struct record *record) {
    size_t size = output->end.size + batch_item_bytes(record) + sizeof(struct batch_item);
    if (size > output->batch_bytes && output->end.size) send_or_wait(task, output);
    channel_add(&output->end, type, record);
}

event_time output_flush(struct task *task, bool idle) {
    event_time now = clock_steady(task->job_state->clock), soonest = TIME_MAX;
    for (size_t i = 0; i < task->output_count; i++) {
        struct output *output = task->outputs[i];
        event_time remaining = output->sealed_at + (idle ? IDLE_INTERVAL : BUSY_INTERVAL) - now;
        if (remaining <= 0 || output->urgent || (idle && (output->end.size || output->unsent)))
            send_or_wait(task, output);
        if (has_news(task, output)) soonest = time_min(soonest, remaining);
    }
    return soonest;
}

void output_barrier(struct task *task, struct checkpoint *checkpoint) {
    for (size_t i = 0; i < task->output_count; i++) {
        if (task->outputs[i]->feedback) continue;
        output_add_watermark(task, task->outputs[i]);
        channel_add(&task->outputs[i]->end, ITEM_BARRIER,
                    &(struct record){.rank = {checkpoint->number, checkpoint->is_final}});
    }
    for (size_t i = 0; i < task->output_count; i++) send_or_wait(task, task->outputs[i]);
    checkpoint->tasks_left--;
}

void output_end(struct task *task, struct ending ending) {
    for (size_t i = 0; i < task->output_count; i++) {
        output_add_watermark(task, task->outputs[i]);
        channel_add(&task->outputs[i]->end, ITEM_END,
                    &(struct record){.time = ending.watermark, .rank = {ending.stopped, ending.drain}});
    }
    for (size_t i = 0; i < task->output_count; i++) send_or_wait(task, task->outputs[i]);
}
