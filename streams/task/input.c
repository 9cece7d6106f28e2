/* Unpacks a task's batches, and merges the watermarks and the ends of its inputs. */
#include "streams/task/task.h"

static void merge_watermarks(struct task *task) {
    event_time least = TIME_MAX;
    for (size_t i = 0; i < task->input_count; i++) least = time_min(least, task->inputs[i]->watermark);
    if (least <= task->watermark) return;
    task->watermark = least;
    stage_take_watermark(task->head, least);
}

/* An input that is complete holds time back no longer. One that was only stopped does. */
static void end_input(struct task *task, struct input *input, struct ending ending) {
    input->ended = true;
    if (!ending.stopped) input->watermark = TIME_MAX;
    task->ending.stopped |= ending.stopped;
    task->ending.watermark = time_max(task->ending.watermark, ending.watermark);
    if (--task->inputs_open) {
        merge_watermarks(task);
    } else {
        stage_take_end(task->head, task->ending);
    }
}

static bool unpack(struct task *task, struct input *input, struct text elements, struct error *err) {
    enum item_type type = ITEM_RECORD;
    struct record record;
    while (!input->ended && batch_next(&elements, &type, &record)) {
        if (type == ITEM_RECORD) {
            task->head->type->record(task->head->self, &record);
        } else if (type == ITEM_WATERMARK) {
            input->watermark = time_max(input->watermark, record.time);
            merge_watermarks(task);
        } else {
            end_input(task, input, (struct ending){type == ITEM_STOP, record.time});
        }
    }
    return !elements.size || error_set(err, "a batch between tasks is damaged");
}

bool input_receive(struct task *task) {
    bool received = false;
    for (size_t i = 0; i < task->input_count; i++) {
        struct input *input = task->inputs[i];
        struct error err;
        nng_msg *batch = NULL;
        enum channel_result result = input->ended ? CHANNEL_WAIT : channel_receive(&input->end, &batch, &err);
        if (result == CHANNEL_DONE) {
            if (!unpack(task, input, channel_elements(batch), &err)) result = CHANNEL_FAILED;
            nng_msg_free(batch);
            received = true;
        }
        if (result == CHANNEL_FAILED) commons_fail(task->commons, &err);
    }
    return received;
}
