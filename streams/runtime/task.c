/* The loop of a task. */
#include "streams/runtime/task.h"

#include <stdio.h>
#include <sys/eventfd.h>

void job_state_fail(struct job_state *job_state, const struct error *err) {
    if (atomic_exchange(&job_state->failed, true)) return;
    job_state->failure = *err;
    eventfd_write(job_state->failure_fd, 1);
}

void job_state_leave(struct job_state *job_state) {
    if (!--job_state->running) eventfd_write(job_state->finished_fd, 1);
}

static bool do_work(struct task *task, struct pause *pause) {
    bool more = false;
    for (struct stage *stage = task->head; stage; stage = stage->next) {
        if (stage->type->work && !stage->ended) more |= stage->type->work(stage->self, pause);
    }
    return more;
}

static void sleep_until_needed(struct task *task, struct pause pause, bool knew_of_stop) {
    size_t count = 0;
    struct pollfd *progress = &task->watched[count++];
    *progress = (struct pollfd){task->job_state->progress[task->number].wake_fd, POLLIN, 0};
    task->watched[count++] = (struct pollfd){task->job_state->failure_fd, POLLIN, 0};
    task->watched[count++] = (struct pollfd){knew_of_stop ? -1 : task->job_state->stop_fd, POLLIN, 0};
    task->watched[count++] = (struct pollfd){pause.fd, POLLIN, 0};
    for (size_t i = 0; i < task->input_count; i++) {
        if (task->inputs[i]->set_aside.length) return;
        if (input_is_wanted(task, task->inputs[i]))
            task->watched[count++] = (struct pollfd){task->inputs[i]->end.ready_fd, POLLIN, 0};
    }
    event_time longest = time_max(pause.longest, 0);
    struct timespec timeout = {longest / SECOND, longest % SECOND};
    ppoll(task->watched, count, longest == TIME_MAX ? NULL : &timeout, NULL);
    if (progress->revents) eventfd_read(progress->fd, &(eventfd_t){0});
}

static bool is_finished(const struct task *task) {
    return (task->tail->ended && !task->inputs_open) || task->job_state->failed;
}

static void loop(struct task *task) {
    while (!is_finished(task)) {
        bool knew_of_stop = task->job_state->stopping;
        struct pause pause = {-1, TIME_MAX};
        if (task->request) task_request_run(task);
        bool busy = input_receive(task);
        busy |= do_work(task, &pause);
        meters_publish(task);
        if (task->copies) arena_reset(task->copies);
        pause.longest = time_min(pause.longest, output_flush(task, !busy));
        if (!busy && !is_finished(task)) sleep_until_needed(task, pause, knew_of_stop);
    }
}

/* From the tail, so that an operator may emit as it opens. */
static bool open_stages(struct stage *stage) {
    if (stage->next && !open_stages(stage->next)) return false;
    struct error err;
    stage->self = stage->type->open(stage->settings, stage, &err);
    if (!stage->self) stage_fail(stage, &err);
    return stage->self != NULL;
}

static void *run(void *argument) {
    struct task *task = argument;
    char name[16];
    snprintf(name, sizeof name, "%.11s/%u", task->name, task->index % 100);
    pthread_setname_np(pthread_self(), name);
    if (open_stages(task->head)) loop(task);
    for (struct stage *stage = task->head; stage; stage = stage->next) {
        if (stage->self) stage->type->close(stage->self);
    }
    arena_free(task->copies);
    job_state_leave(task->job_state);
    return NULL;
}

void task_start(struct task *task) {
    if (!task->is_own || atomic_exchange(&task->is_started, true)) return;
    task->job_state->running++;
    int failure = pthread_create(&task->thread, NULL, run, task);
    task->has_thread = !failure;
    if (!failure) return;
    struct error err;
    error_set(&err, "starting a task: %s", strerror(failure));
    job_state_fail(task->job_state, &err);
    task->job_state->running--;
}
