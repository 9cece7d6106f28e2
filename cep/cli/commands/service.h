/* Runs a live pipeline until a signal stops it, or its input ends. */
#ifndef WEIR_CEP_CLI_COMMANDS_SERVICE_H
#define WEIR_CEP_CLI_COMMANDS_SERVICE_H

#include "cep/api/api.h"
#include "cep/cli/flags/command.h"
#include "cep/job/pipeline.h"

struct service {
    struct pipeline pipeline;
    struct api *api;
    int signal_fd, reload_fd; /* For SIGINT and SIGTERM, and for SIGHUP. */
    bool owes_ready;          /* systemd waits to be told. Until it is, service_wait may return early. */
};

/* Call it before any thread is started, so that none of them takes the signals. */
bool service_catch_signals(struct service *service, struct error *err);
/* After the API has started, if there is to be one. */
bool service_start(struct service *service, struct error *err);
/* False as soon as the service should end. A negative timeout is none. */
bool service_wait(struct service *service, int timeout_ms);
/* Stops the pipeline, and reports how it went. A further signal ends the process at once. */
enum status service_finish(struct service *service);

#endif
