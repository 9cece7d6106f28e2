/* The HTTP API of a running service, as docs/openapi.yaml describes it. It listens before the job starts and
 * after it has ended, and can ask the job's tasks only in between. */
#ifndef WEIR_CEP_API_API_H
#define WEIR_CEP_API_API_H

#include "cep/job/pipeline.h"
#include "connectors/http/server.h"

struct api {
    struct pipeline *pipeline;
    const struct setup *setup;
    struct http_server *server; /* NULL if the setup asks for none. */
    event_time started_at;
    event_time counting_since; /* Later in a cluster, whose meters start again with each layout. */
    pthread_rwlock_t lock;     /* Guards `has_job`, and is held for as long as the job is being asked. */
    bool has_job;
    pthread_rwlock_t tenancy; /* Guards the first two, and is held for the whole of a request. */
    struct losses *losses;    /* NULL if no one can ask for the status. */
    GThread *sampler;         /* It samples them until something is put in this queue. */
    GAsyncQueue *sampler_stop;
};

/* Zeroed, it may be stopped without having been started. */
bool api_start(struct api *api, struct pipeline *pipeline, struct error *err);
void api_stop(struct api *api);
/* Time is no problem while it is this much further behind the clock than the sources' settings imply. */
void api_expect_delay(struct api *api, event_time extra);
/* True once the job has started, and false before it is finished with. */
void api_set_job(struct api *api, bool has_job);

/* ---- In a cluster, where the API outlasts many pipelines. */

/* While it has no job. It waits for the requests that use the last. */
void api_use(struct api *api, struct pipeline *pipeline);
/* Answers what another node's API has sent this one: a request, or an inquiry. */
void api_answer_node(struct api *api, uint32_t kind, struct text question, struct buffer *answer);

#endif
