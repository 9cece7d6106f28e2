#include "cep/cli/commands/service.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { READY_POLL_MS = 50 };

static int catch_signals(int first, int second) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, first);
    sigaddset(&signals, second);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

bool service_catch_signals(struct service *service, struct error *err) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    service->signal_fd = catch_signals(SIGINT, SIGTERM);
    service->reload_fd = catch_signals(SIGHUP, SIGHUP);
    return (service->signal_fd >= 0 && service->reload_fd >= 0) || error_from_errno(err, "catching signals");
}

bool service_start(struct service *service, struct error *err) {
    service->owes_ready = sd_notify(0, "STATUS=Starting") > 0;
    if (!pipeline_start(&service->pipeline, service->signal_fd, err)) return false;
    api_set_job(service->api, true);
    return true;
}

enum wake { WAKE_NOTHING, WAKE_SIGNAL, WAKE_FINISHED };

static enum wake sleep_for(struct service *service, int timeout_ms) {
    struct pollfd watched[] = {{service->signal_fd, POLLIN, 0},
                               {job_finished_fd(service->pipeline.job), POLLIN, 0},
                               {service->reload_fd, POLLIN, 0}};
    struct signalfd_siginfo caught;
    if (poll(watched, COUNT_OF(watched), timeout_ms) <= 0) return WAKE_NOTHING;
    if (watched[1].revents) return WAKE_FINISHED;
    if (watched[2].revents && read(service->reload_fd, &caught, sizeof caught) > 0)
        coordinator_ask_reload(service->pipeline.coordinator);
    return watched[0].revents && read(service->signal_fd, &caught, sizeof caught) > 0 ? WAKE_SIGNAL
                                                                                      : WAKE_NOTHING;
}

static void announce_ready(struct service *service) {
    if (service->owes_ready) sd_notify(0, "READY=1\nSTATUS=Running");
    service->owes_ready = false;
}

bool service_wait(struct service *service, int timeout_ms) {
    if (coordinator_is_ready(service->pipeline.coordinator)) announce_ready(service);
    if (service->owes_ready && (timeout_ms < 0 || timeout_ms > READY_POLL_MS)) timeout_ms = READY_POLL_MS;
    return sleep_for(service, timeout_ms) == WAKE_NOTHING;
}

enum status service_finish(struct service *service) {
    if (!service->owes_ready) sd_notify(0, "STOPPING=1\nSTATUS=Stopping");
    job_stop(service->pipeline.job);
    event_time asked_at = clock_steady(clock_system());
    for (enum wake wake; (wake = sleep_for(service, -1)) != WAKE_FINISHED;) {
        /* Some supervisors signal both the process and its group. */
        if (wake != WAKE_SIGNAL || clock_steady(clock_system()) - asked_at < SECOND / 2) continue;
        log_write(&service->pipeline.shared.spec->log, LOG_ERROR, "stopping at once, on a second signal");
        _exit(STATUS_FAILED);
    }
    struct error err;
    api_set_job(service->api, false);
    bool ok = job_finish(service->pipeline.job, &err);
    /* A short job can end between two looks, and systemd would restart one that never was ready. */
    if (ok) announce_ready(service);
    pipeline_summarize(&service->pipeline);
    return ok ? STATUS_DONE : command_log_failure(&service->pipeline.shared.spec->log, &err);
}
