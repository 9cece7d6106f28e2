/* One request to the API, and the functions that answer them. For the files of this folder. */
#ifndef WEIR_CEP_API_CALL_H
#define WEIR_CEP_API_CALL_H

#include <jansson.h>

#include "cep/api/api.h"
#include "connectors/http/server.h"
#include "patterns/engine/inspect.h"

struct api {
    struct pipeline *pipeline;
    const struct job_spec *spec;
    struct http_server *server; /* NULL if the spec asks for none. */
    event_time started_at;
    event_time counting_since; /* Later in a cluster, whose meters start again with each layout. */
    pthread_rwlock_t job_lock; /* Guards `has_job`, and is held for as long as the job is being asked. */
    bool has_job;
    pthread_rwlock_t pipeline_lock; /* Guards the first two, and is held for the whole of a request. */
    struct losses *losses;          /* NULL if no one can ask for the status. */
    GThread *sampler;               /* It samples them until something is put in this queue. */
    GAsyncQueue *sampler_stop;
};

struct call {
    struct api *api;
    const struct http_request *request;
    struct http_response *response;
    const char *rule; /* From the path, or else from the query; or NULL. */
    const char *sink; /* From the path. */
};

/* A question for every match task, which gathers their answers as it goes round. */
struct task_query {
    const char *rule; /* May be NULL. */
    struct text key;
    struct buffer items; /* JSON; or for steps, a struct step_counts for each. */
    struct {
        enum { QUERY_KEY, QUERY_INCIDENTS, QUERY_STEPS } kind;
        uint32_t serial;
        size_t parts_wanted;
        struct key_summary summary;
        uint64_t room, total;
        bool is_known;
    } state;
};

/* NULL unless it has a job in a cluster. */
static inline const struct layout *layout_of(const struct api *api) {
    return api->pipeline->shared.transport ? transport_layout(api->pipeline->shared.transport) : NULL;
}

static inline bool is_on_worker(const struct api *api) {
    return layout_of(api) && layout_of(api)->own;
}

/* api.c */
void answer_request(void *context, const struct http_request *request, struct http_response *response);

/* remote.c */
void pass_to_leader(const struct call *call);
/* On every node. It fails as ask_match_tasks() does. */
bool query_all_tasks(const struct call *call, struct task_query *query);

/* call.c */
/* Takes the JSON over. */
void answer_json(const struct call *call, json_t *json);
/* These call `run` on a task's own thread. They return false, with a 503 as the response, if there is no
 * job or a task is held up. */
bool ask_coordinator(const struct call *call, void (*run)(void *context, const struct pipeline *pipeline),
                     void *context);
/* A node that has one task, which is on the leader. */
bool ask_operator(const struct call *call, uint32_t node, void (*run)(void *context, void *self),
                  void *context);
/* Some of this node's match tasks, one after another. */
bool ask_match_tasks(const struct call *call, uint32_t first, uint32_t count,
                     void (*run)(void *context, void *task), void *context);
/* Leaves `number` alone if the parameter is absent. False, with a 400, if it is no number in that range. */
bool read_number(const struct call *call, const char *name, uint64_t least, uint64_t most, uint64_t *number);
bool read_limit(const struct call *call, uint64_t *limit);
void refuse_unknown_rule(const struct call *call);

/* status.c and metrics.c, which ask no task. */
void get_status(const struct call *call);
json_t *describe_sinks(const struct call *call);
json_t *describe_time_of_rule(const struct call *call);
void get_metrics(const struct call *call);
/* rules.c */
void count_steps(void *query, void *task);
void get_rules(const struct call *call);
void get_rule(const struct call *call);
void get_history(const struct call *call);
/* updates.c */
void post_update(const struct call *call);
void post_check(const struct call *call);
/* keys.c */
void look_at_key(void *context, void *self);
void look_at_incidents(void *context, void *self);
void get_matches(const struct call *call);
void get_incidents(const struct call *call);
/* alerts.c */
/* The first record that was logged at that time of day or later. False, with a 503, if the log cannot be
 * read. */
bool find_logged_since(const struct call *call, struct alert_log *log, event_time time, uint64_t *sequence);
void get_alerts(const struct call *call);
/* sinks.c */
void get_sinks(const struct call *call);
void get_parked(const struct call *call);
void post_skip(const struct call *call);
void post_resend(const struct call *call);
/* params.c */
void get_params(const struct call *call);

#endif
