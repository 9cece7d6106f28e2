/* Lets other threads have a task run a function on its operator, between two batches. */
#include <sys/eventfd.h>
#include <time.h>

#include "streams/runtime/task.h"

/* False once the deadline has passed. */
static bool await_change(struct job_state *job_state, const struct timespec *deadline) {
    return !pthread_cond_clockwait(&job_state->request_changed, &job_state->request_lock, CLOCK_MONOTONIC,
                                   deadline);
}

bool task_request_send(struct task *task, struct task_request *request, event_time patience) {
    struct job_state *job_state = task->job_state;
    event_time limit = g_get_monotonic_time() * MICROSECOND + patience;
    struct timespec deadline = {limit / SECOND, limit % SECOND};
    pthread_mutex_lock(&job_state->request_lock);
    while (task->request && await_change(job_state, &deadline)) continue;
    if (!task->request) {
        task->request = request;
        eventfd_write(job_state->progress[task->number].wake_fd, 1);
        while (task->request == request && await_change(job_state, &deadline)) continue;
    }
    if (task->request == request) task->request = NULL;
    while (request->is_taken && !request->is_done)
        pthread_cond_wait(&job_state->request_changed, &job_state->request_lock);
    pthread_cond_broadcast(&job_state->request_changed);
    pthread_mutex_unlock(&job_state->request_lock);
    return request->is_done;
}

void task_request_run(struct task *task) {
    struct job_state *job_state = task->job_state;
    pthread_mutex_lock(&job_state->request_lock);
    struct task_request *request = atomic_exchange(&task->request, NULL);
    if (request) request->is_taken = true;
    pthread_mutex_unlock(&job_state->request_lock);
    if (!request) return;
    request->run(request->context, request->stage->self);
    pthread_mutex_lock(&job_state->request_lock);
    request->is_done = true;
    pthread_cond_broadcast(&job_state->request_changed);
    pthread_mutex_unlock(&job_state->request_lock);
}
