/* Lets other threads have a task run a function on its operator, between two batches. */
#include <sys/eventfd.h>
#include <time.h>

#include "streams/runtime/task.h"

/* False once the deadline has passed. */
static bool await_change(struct commons *commons, const struct timespec *deadline) {
    return !pthread_cond_clockwait(&commons->errand_changed, &commons->errand_lock, CLOCK_MONOTONIC,
                                   deadline);
}

bool errand_send(struct task *task, struct errand *errand, event_time patience) {
    struct commons *commons = task->commons;
    event_time limit = clock_steady(clock_system()) + patience;
    struct timespec deadline = {limit / SECOND, limit % SECOND};
    pthread_mutex_lock(&commons->errand_lock);
    while (task->errand && await_change(commons, &deadline)) continue;
    if (!task->errand) {
        task->errand = errand;
        eventfd_write(commons->progress[task->number].wake_fd, 1);
        while (task->errand == errand && await_change(commons, &deadline)) continue;
    }
    if (task->errand == errand) task->errand = NULL;
    while (errand->is_taken && !errand->is_done)
        pthread_cond_wait(&commons->errand_changed, &commons->errand_lock);
    pthread_cond_broadcast(&commons->errand_changed);
    pthread_mutex_unlock(&commons->errand_lock);
    return errand->is_done;
}

void errand_run(struct task *task) {
    struct commons *commons = task->commons;
    pthread_mutex_lock(&commons->errand_lock);
    struct errand *errand = atomic_exchange(&task->errand, NULL);
    if (errand) errand->is_taken = true;
    pthread_mutex_unlock(&commons->errand_lock);
    if (!errand) return;
    errand->run(errand->context, task->head->self);
    pthread_mutex_lock(&commons->errand_lock);
    errand->is_done = true;
    pthread_cond_broadcast(&commons->errand_changed);
    pthread_mutex_unlock(&commons->errand_lock);
}
