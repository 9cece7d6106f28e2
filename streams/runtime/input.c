/* Unpacks a task's batches, and merges the watermarks and the ends of its inputs. */
#include "streams/runtime/task.h"

static void merge_watermarks(struct task *task) {
    event_time least = TIME_MAX;
    for (size_t i = 0; i < task->input_count; i++) {
        if (!task->inputs[i]->feedback) least = time_min(least, task->inputs[i]->watermark);
    }
    if (least <= task->watermark) return;
    task->watermark = least;
    stage_take_watermark(task->head, least);
}

/* Feedback decides a task's end only if it has no other input. */
static bool decides_end(const struct task *task, const struct input *input) {
    for (size_t i = 0; i < task->input_count && input->feedback; i++) {
        if (!task->inputs[i]->feedback) return false;
    }
    return true;
}

/* An input that is complete holds time back no longer. One that was only stopped does. */
static void end_input(struct task *task, struct input *input, struct ending ending) {
    input->ended = true;
    task->inputs_open--;
    broadcast_realign(task, input->feedback);
    if (!decides_end(task, input)) return;
    if (!ending.stopped) input->watermark = TIME_MAX;
    task->ending = (struct ending){task->ending.stopped || ending.stopped, task->ending.drain || ending.drain,
                                   time_max(task->ending.watermark, ending.watermark)};
    bool all_ended = true;
    for (size_t i = 0; i < task->input_count; i++)
        all_ended &= task->inputs[i]->ended || task->inputs[i]->feedback != input->feedback;
    if (all_ended) {
        if (!task->head->ended) stage_take_end(task->head, task->ending);
    } else if (!input->feedback) {
        merge_watermarks(task);
    }
}

/* On the first host that is the one which was started. On another, the first task to ask makes its share. */
static struct checkpoint *checkpoint_of(struct job_state *job_state, const struct record *barrier) {
    struct checkpoint *known = job_state->checkpoint;
    if (known) return known;
    struct checkpoint *share = checkpoint_new(barrier->rank[0]);
    share->is_final = barrier->rank[1];
    share->tasks_left = job_state->own_task_count;
    if (!atomic_compare_exchange_strong(&job_state->checkpoint, &known, share)) checkpoint_free(share);
    return job_state->checkpoint;
}

static void take_barrier(struct task *task, struct input *input, const struct record *barrier) {
    input->at_barrier = true;
    for (size_t i = 0; i < task->input_count; i++) {
        if (!task->inputs[i]->at_barrier && !task->inputs[i]->feedback) return;
    }
    for (size_t i = 0; i < task->input_count; i++) task->inputs[i]->at_barrier = false;
    stage_take_barrier(task->head, checkpoint_of(task->job_state, barrier));
}

static bool take_item(struct task *task, size_t index, enum item_type type, const struct record *item) {
    struct input *input = task->inputs[index];
    const struct stage *head = task->head;
    switch (type) {
    case ITEM_RECORD:
        task->records_taken++;
        (input->feedback ? head->type->feedback : head->type->record)(head->self, item);
        break;
    case ITEM_WATERMARK:
        input->watermark = time_max(input->watermark, item->time);
        merge_watermarks(task);
        break;
    case ITEM_BARRIER: take_barrier(task, input, item); break;
    case ITEM_BROADCAST: return broadcast_receive(task, index, item);
    default: end_input(task, input, (struct ending){item->rank[0], item->rank[1], item->time});
    }
    return true;
}

static void unpack(struct task *task, size_t index, struct text items) {
    enum item_type type = ITEM_RECORD;
    struct record item;
    bool ok = true;
    while (ok && !task->inputs[index]->ended && batch_next(&items, &type, &item))
        ok = take_item(task, index, type, &item);
    if (!ok || items.size)
        job_state_fail(task->job_state, &(struct error){"a batch between tasks is damaged"});
}

static nng_msg *receive(struct task *task, struct input *input) {
    struct error err;
    nng_msg *batch = NULL;
    enum channel_result result = channel_receive(&input->end, &batch, &err);
    if (result == CHANNEL_FAILED) job_state_fail(task->job_state, &err);
    return result == CHANNEL_DONE ? batch : NULL;
}

bool input_is_wanted(const struct task *task, const struct input *input) {
    return !input->ended && !input->at_barrier && (input->feedback || !task->holding);
}

bool input_receive(struct task *task) {
    bool received = false;
    for (size_t i = 0; i < task->input_count; i++) {
        struct input *input = task->inputs[i];
        if (!input_is_wanted(task, input)) continue;
        nng_msg *batch = input->set_aside.length ? g_queue_pop_head(&input->set_aside) : receive(task, input);
        if (!batch) continue;
        unpack(task, i, channel_elements(batch));
        channel_recycle(&input->end, batch);
        received = true;
    }
    return received;
}

void input_set_feedback_aside(struct task *task) {
    for (size_t i = 0; i < task->input_count; i++) {
        struct input *input = task->inputs[i];
        for (nng_msg *batch; input->feedback && !input->ended && (batch = receive(task, input));)
            g_queue_push_tail(&input->set_aside, batch);
    }
}
