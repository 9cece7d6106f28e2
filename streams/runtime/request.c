/* Lets other threads have a task run a function on its operator, between two batches. */
#include <sys/eventfd.h>
#include <time.h>

#include "streams/runtime/task.h"

/* False once the deadline has passed. */
static bool await_change(struct commons *commons, const struct timespec *deadline) {
    return !pthread_cond_clockwait(&commons->request_changed, &commons->request_lock, CLOCK_MONOTONIC,
                                   deadline);
}

bool task_request_send(struct task *task, struct task_request *request, event_time patience) {
    struct commons *commons = task->commons;
    event_time limit = clock_steady(clock_system()) + patience;
    struct timespec deadline = {limit / SECOND, limit % SECOND};
    pthread_mutex_lock(&commons->request_lock);
    while (task->request && await_change(commons, &deadline)) continue;
    if (!task->request) {
        task->request = request;
        eventfd_write(commons->progress[task->number].wake_fd, 1);
        while (task->request == request && await_change(commons, &deadline)) continue;
    }
    if (task->request == request) task->request = NULL;
    while (request->is_taken && !request->is_done)
        pthread_cond_wait(&commons->request_changed, &commons->request_lock);
    pthread_cond_broadcast(&commons->request_changed);
    pthread_mutex_unlock(&commons->request_lock);
    return request->is_done;
}

void task_request_run(struct task *task) {
    struct commons *commons = task->commons;
    pthread_mutex_lock(&commons->request_lock);
    struct task_request *request = atomic_exchange(&task->request, NULL);
    if (request) request->is_taken = true;
    pthread_mutex_unlock(&commons->request_lock);
    if (!request) return;
    request->run(request->context, task->head->self);
    pthread_mutex_lock(&commons->request_lock);
    request->is_done = true;
    pthread_cond_broadcast(&commons->request_changed);
    pthread_mutex_unlock(&commons->request_lock);
}
