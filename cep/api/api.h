/* The HTTP API of a running service, as docs/openapi.yaml describes it. It listens before the job starts and
 * after it has ended, and can ask the job's tasks only in between. */
#ifndef WEIR_CEP_API_API_H
#define WEIR_CEP_API_API_H

#include "cep/job/pipeline.h"

struct api;

/* NULL if it cannot listen. */
struct api *api_start(struct pipeline *pipeline, struct error *err);
/* Accepts NULL. */
void api_stop(struct api *api);
/* The spec must have asked for a server. */
const char *api_url(const struct api *api);
/* Time is no problem while it is this much further behind the clock than the sources' settings imply. */
void api_expect_delay(struct api *api, event_time extra);
/* True once the job has started, and false before it is finished with. */
void api_set_job(struct api *api, bool has_job);

/* ---- In a cluster, where the API outlasts many pipelines. */

/* While it has no job. It waits for the requests that use the last. */
void api_use(struct api *api, struct pipeline *pipeline);
/* Answers what another node's API has sent this one: a request, or a query. */
void api_answer_node(struct api *api, uint32_t kind, struct text question, struct buffer *answer);

#endif
