/* Lets the sources of a job, on all hosts, learn how far the slowest of them has come. */
#include <sys/eventfd.h>

#include "base/value/wire.h"
#include "streams/runtime/task.h"

static void set_all(const struct job_state *job_state, size_t index, event_time time) {
    for (size_t i = 0; i < job_state->time_count; i++) job_state->progress[index].times[i] = time;
}

void job_progress_open(struct job_state *job_state, struct arena *arena, size_t stream_count,
                       const struct layout *layout) {
    job_state->time_count = 1 + stream_count;
    job_state->progress_count = job_state->task_count + (layout ? layout->host_count : 0);
    job_state->progress = arena_alloc(arena, job_state->progress_count * sizeof *job_state->progress);
    for (size_t i = 0; i < job_state->progress_count; i++) {
        job_state->progress[i] = (struct progress){
            .times = arena_alloc(arena, job_state->time_count * sizeof(event_time)), .wake_fd = -1};
        bool is_elsewhere = layout && i >= job_state->task_count && i - job_state->task_count != layout->own;
        set_all(job_state, i, is_elsewhere ? TIME_MIN : TIME_MAX);
    }
}

void job_progress_hold(struct job_state *job_state, size_t task) {
    set_all(job_state, task, TIME_MIN);
}

/* Among the first `count`. */
static event_time least_of(const struct job_state *job_state, size_t count, size_t time) {
    event_time least = TIME_MAX;
    for (size_t i = 0; i < count; i++) least = time_min(least, job_state->progress[i].times[time]);
    return least;
}

/* Wakes the tasks that wait for a change, and returns the digest. `least` may be NULL. */
static uint64_t announce(struct job_state *job_state, event_time *least) {
    uint64_t digest = 0;
    for (size_t i = 0; i < job_state->time_count; i++) {
        event_time time = least_of(job_state, job_state->progress_count, i);
        if (least) least[i] = time;
        digest = digest * UINT64_C(0x9E3779B97F4A7C15) + (uint64_t)time;
    }
    digest += !digest;
    for (struct progress *task = job_state->progress; task < job_state->progress + job_state->task_count;
         task++) {
        uint64_t awaited = task->awaited;
        if (awaited && awaited != digest && atomic_exchange(&task->awaited, 0))
            eventfd_write(task->wake_fd, 1);
    }
    return digest;
}

void stage_share_progress(struct stage *stage, event_time watermark) {
    struct job_state *job_state = stage->task->job_state;
    for (size_t i = 0; i < job_state->time_count; i++)
        job_state->progress[stage->task->number].times[i] = i ? TIME_MAX : watermark;
    announce(job_state, NULL);
}

void stage_share_stream_progress(struct stage *stage, const event_time *own, event_time *least) {
    struct job_state *job_state = stage->task->job_state;
    struct progress *progress = &job_state->progress[stage->task->number];
    progress->awaited = 0;
    for (size_t i = 0; i < job_state->time_count; i++) progress->times[i] = own[i];
    progress->seen = announce(job_state, least);
}

/* The others may have moved on since, before they could know of the wait. */
void stage_await_progress(struct stage *stage) {
    struct progress *progress = &stage->task->job_state->progress[stage->task->number];
    progress->awaited = progress->seen;
    announce(stage->task->job_state, NULL);
}

void job_progress_write(void *context, struct buffer *out) {
    const struct job_state *job_state = context;
    for (size_t i = 0; i < job_state->time_count; i++)
        wire_put_signed(out, least_of(job_state, job_state->task_count, i));
}

void job_progress_read(void *context, uint32_t host, struct text bytes) {
    struct job_state *job_state = context;
    struct wire wire = {bytes, false};
    for (size_t i = 0; i < job_state->time_count && wire_has_more(&wire); i++)
        job_state->progress[job_state->task_count + host].times[i] = wire_get_signed(&wire);
    announce(job_state, NULL);
}
