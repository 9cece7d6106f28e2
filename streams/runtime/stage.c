/* Takes what an operator emits to the next one in its chain, or to the task's edges. */
#include <sys/eventfd.h>

#include "streams/runtime/task.h"

uint32_t stage_index(const struct stage *stage) {
    return stage->task->index;
}

uint32_t stage_parallelism(const struct stage *stage) {
    return stage->task->parallelism;
}

const struct clock *stage_clock(const struct stage *stage) {
    return stage->task->job_state->clock;
}

struct meters *stage_meters(const struct stage *stage) {
    return stage->task->job_state->meters;
}

static const struct record *copy_of(struct task *task, const struct record *record) {
    if (!task->copies) task->copies = arena_new();
    struct record *copy = arena_copy(task->copies, record, sizeof *record);
    copy->data = arena_copy(task->copies, record->data, record->size);
    return copy;
}

static void emit(struct stage *stage, enum edge_kind kind, const struct record *record,
                 const uint64_t *key_hashes, size_t count) {
    struct task *task = stage->task;
    stage->emitted++;
    if (stage->next) {
        stage->next->type->record(
            stage->next->self, stage->next->attributes & KEEPS_NO_RECORDS ? record : copy_of(task, record));
        return;
    }
    for (struct out_edge *out_edge = task->out_edges; out_edge < task->out_edges + task->out_edge_count;
         out_edge++) {
        if (out_edge->kind != kind) continue;
        uint64_t receivers = kind == EDGE_FORWARD ? UINT64_C(1) << task->index % out_edge->output_count : 0;
        for (size_t i = 0; i < count; i++)
            receivers |= UINT64_C(1) << key_owner(key_hashes[i], out_edge->output_count);
        for (; receivers; receivers &= receivers - 1)
            output_add(task, &out_edge->outputs[__builtin_ctzll(receivers)], ITEM_RECORD, record);
    }
}

/* An operator whose state has failed finishes its batch without it, so what it makes then may be false. */
void stage_emit(struct stage *stage, const struct record *record) {
    if (!stage_failed(stage)) emit(stage, EDGE_FORWARD, record, NULL, 0);
}

void stage_emit_keyed(struct stage *stage, const struct record *record, const uint64_t *key_hashes,
                      size_t count) {
    emit(stage, EDGE_KEYED, record, key_hashes, count);
}

void stage_hold_input(struct stage *stage, bool hold) {
    stage->task->holding = hold;
}

void stage_take_watermark(struct stage *stage, event_time watermark) {
    if (stage->type->watermark) {
        stage->type->watermark(stage->self, watermark);
    } else {
        stage_watermark(stage, watermark);
    }
}

/* The tail's watermark goes out with the next batch of each output. */
void stage_watermark(struct stage *stage, event_time watermark) {
    if (watermark <= stage->watermark) return;
    stage->watermark = watermark;
    if (stage->next) stage_take_watermark(stage->next, watermark);
}

void stage_take_barrier(struct stage *stage, struct checkpoint *checkpoint) {
    if (stage->type->barrier) {
        stage->type->barrier(stage->self, checkpoint);
    } else {
        stage_barrier(stage, checkpoint);
    }
}

void stage_barrier(struct stage *stage, struct checkpoint *checkpoint) {
    if (stage->next) {
        stage_take_barrier(stage->next, checkpoint);
    } else {
        output_barrier(stage->task, checkpoint);
    }
}

void stage_start_checkpoint(struct stage *stage, struct checkpoint *checkpoint) {
    checkpoint->tasks_left = stage->task->job_state->own_task_count;
    stage->task->job_state->checkpoint = checkpoint;
    stage_barrier(stage, checkpoint);
}

void stage_complete_checkpoint(struct stage *stage, uint64_t number) {
    stage->task->job_state->last_checkpoint = number;
    stage->task->job_state->checkpoint_wanted = false;
}

bool stage_checkpoint_wanted(const struct stage *stage) {
    return stage->task->job_state->checkpoint_wanted;
}

uint64_t stage_last_checkpoint(const struct stage *stage) {
    return stage->task->job_state->last_checkpoint;
}

void stage_want_checkpoint(struct stage *stage) {
    stage->task->job_state->checkpoint_wanted = true;
}

void stage_stop_job(struct stage *stage) {
    if (!atomic_exchange(&stage->task->job_state->stopping, true))
        eventfd_write(stage->task->job_state->stop_fd, 1);
}

void stage_take_end(struct stage *stage, struct ending ending) {
    struct task *task = stage->task;
    for (size_t i = 0; stage == task->tail && i < task->output_count; i++) {
        if (task->outputs[i]->receiver->starts_late) task_start(task->outputs[i]->receiver);
    }
    if (stage->type->end) {
        stage->type->end(stage->self, ending);
    } else {
        stage_end(stage, ending);
    }
}

void stage_end(struct stage *stage, struct ending ending) {
    INVARIANT(!stage->ended);
    stage->ended = true;
    if (!ending.stopped) stage_share_progress(stage, TIME_MAX);
    if (stage->next) {
        stage_take_end(stage->next, ending);
    } else {
        output_end(stage->task, ending);
    }
}

void stage_fail(struct stage *stage, const struct error *err) {
    job_state_fail(stage->task->job_state, err);
}

bool stage_failed(const struct stage *stage) {
    return stage->task->job_state->failed;
}

bool stage_stopping(const struct stage *stage) {
    return stage->task->job_state->stopping;
}

struct fast_paths *stage_fast_paths(const struct stage *stage) {
    return stage->task->job_state->fast_paths;
}
