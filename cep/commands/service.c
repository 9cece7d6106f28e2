#include "cep/commands/service.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

bool service_catch_signals(struct service *service, struct error *err) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    service->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return service->signal_fd >= 0 || error_from_errno(err, "catching signals");
}

enum wake { WAKE_NOTHING, WAKE_SIGNAL, WAKE_FINISHED };

static enum wake sleep_for(struct service *service, int timeout_ms) {
    struct pollfd watched[] = {{service->signal_fd, POLLIN, 0},
                               {job_finished_fd(service->pipeline.job), POLLIN, 0}};
    struct signalfd_siginfo caught;
    if (poll(watched, COUNT_OF(watched), timeout_ms) <= 0) return WAKE_NOTHING;
    if (watched[1].revents) return WAKE_FINISHED;
    return read(service->signal_fd, &caught, sizeof caught) > 0 && caught.ssi_signo != SIGHUP ? WAKE_SIGNAL
                                                                                              : WAKE_NOTHING;
}

bool service_wait(struct service *service, int timeout_ms) {
    return sleep_for(service, timeout_ms) == WAKE_NOTHING;
}

enum status service_finish(struct service *service) {
    job_stop(service->pipeline.job);
    for (enum wake wake; (wake = sleep_for(service, -1)) != WAKE_FINISHED;) {
        if (wake == WAKE_SIGNAL) _exit(STATUS_FAILED);
    }
    close(service->signal_fd);
    struct error err;
    bool ok = pipeline_finish(&service->pipeline, &err);
    pipeline_summarize(&service->pipeline);
    return ok ? STATUS_DONE : command_failed(&err);
}
