/* Takes each request to the function that answers it. */
#include "cep/api/api.h"

#include "cep/api/call.h"
#include "cep/health/losses.h"
#include "cep/plan/describe.h"
#include "cep/release/embedded.h"
#include "cep/updates/message.h"

static void answer_text(const struct call *call, unsigned status, const char *text) {
    call->response->status = status;
    call->response->type = "text/plain; charset=utf-8";
    buffer_add_string(&call->response->body, text);
}

static void get_health(const struct call *call) {
    answer_text(call, 200, "ok\n");
}

static void get_readiness(const struct call *call) {
    bool is_ready = coordinator_is_ready(call->api->pipeline->coordinator);
    answer_text(call, is_ready ? 200 : 503, is_ready ? "ok\n" : "starting or stopping\n");
}

static void refuse_path(const struct call *call) {
    http_refuse(call->response, 404, "there is nothing at this path; /v1/openapi.yaml lists them all");
}

/* By its name, without the folder. */
static void get_file(const struct call *call) {
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    const char *name = call->request->path[1] ? strrchr(call->request->path, '/') : "/index.html";
    const struct source *file = served_files;
    while (file->path && !g_str_has_suffix(file->path, name)) file++;
    if (!file->path) {
        refuse_path(call);
        return;
    }
    answer_text(call, 200, "");
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (g_str_has_suffix(name, types[i][0])) call->response->type = types[i][1];
    }
    buffer_add_text(&call->response->body, file->text);
}

static void describe_plan(void *call, const struct pipeline *pipeline) {
    json_t *plan = describe_graphs(&pipeline->graph);
    GHashTable *sizes = coordinator_table_sizes(pipeline->coordinator);
    if (sizes) json_object_set_new(plan, "tables", describe_tables(pipeline->shared.registry, sizes));
    answer_json(call, plan);
}

static void get_plan(const struct call *call) {
    ask_coordinator(call, describe_plan, (void *)call);
}

/* A star stands for a name. Only a sink's may have a slash. */
static const struct api_endpoint {
    const char *method, *path;
    void (*answer)(const struct call *call);
} endpoints[] = {
    {"GET", "/", get_file},
    {"GET", "/console/*", get_file},
    {"GET", "/healthz", get_health},
    {"GET", "/readyz", get_readiness},
    {"GET", "/metrics", get_metrics},
    {"GET", "/v1/openapi.yaml", get_file},
    {"GET", "/v1/status", get_status},
    {"GET", "/v1/plan", get_plan},
    {"POST", "/v1/updates", post_update},
    {"POST", "/v1/check", post_check},
    {"GET", "/v1/rules", get_rules},
    {"GET", "/v1/rules/*", get_rule},
    {"GET", "/v1/rules/*/history", get_history},
    {"GET", "/v1/rules/*/matches", get_matches},
    {"GET", "/v1/params", get_params},
    {"GET", "/v1/incidents", get_incidents},
    {"GET", "/v1/alerts", get_alerts},
    {"GET", "/v1/sinks", get_sinks},
    {"GET", "/v1/sinks/*/parked", get_parked},
    {"POST", "/v1/sinks/*/skip", post_skip},
    {"POST", "/v1/sinks/*/resend", post_resend},
};

static bool fits(const char *pattern, const char *path, struct text *starred) {
    size_t before = strcspn(pattern, "*");
    if (!pattern[before] || strncmp(pattern, path, before) != 0) return strcmp(pattern, path) == 0;
    const char *ending = pattern + before + 1, *rest = path + before;
    if (strlen(rest) <= strlen(ending) || !g_str_has_suffix(rest, ending)) return false;
    struct text segment = {rest, strlen(rest) - strlen(ending)};
    if (memchr(segment.data, '/', segment.size) && !g_str_has_prefix(pattern, "/v1/sinks/")) return false;
    *starred = segment;
    return true;
}

/* Needs the pipeline's lock. Only a leader has all the meters of a cluster. */
static void sample_losses(const struct api *api) {
    if (api->losses && (!api->spec->cluster.name || (layout_of(api) && !is_on_worker(api))))
        losses_sample(api->losses, api->spec->meters, clock_system());
}

/* A loss counts from the sample that finds it, so there must be samples while no one asks. */
static void *keep_sampling(void *context) {
    enum { INTERVAL_US = 2 * G_USEC_PER_SEC };
    struct api *api = context;
    while (!g_async_queue_timeout_pop(api->sampler_stop, INTERVAL_US)) {
        pthread_rwlock_rdlock(&api->pipeline_lock);
        sample_losses(api);
        pthread_rwlock_unlock(&api->pipeline_lock);
    }
    return NULL;
}

void answer_request(void *context, const struct http_request *request, struct http_response *response) {
    struct api *api = context;
    struct text rule = {0};
    http_parameter(request, "rule", 0, &rule);
    const struct api_endpoint *endpoint = endpoints, *end = endpoints + COUNT_OF(endpoints);
    while (endpoint < end && !fits(endpoint->path, request->path, &rule)) endpoint++;
    g_autofree char *name = g_strndup(rule.data, rule.size);
    struct call call = {api, request, response, .rule = name, .sink = name};
    pthread_rwlock_rdlock(&api->pipeline_lock);
    if (endpoint == end) {
        refuse_path(&call);
    } else if (strcmp(strcmp(request->method, "HEAD") ? request->method : "GET", endpoint->method) != 0) {
        http_refuse(response, 405, "this path takes %s", response->allow = endpoint->method);
    } else if (is_on_worker(api) && g_str_has_prefix(endpoint->path, "/v1/") &&
               endpoint->answer != get_file) {
        pass_to_leader(&call);
    } else {
        if (endpoint->answer == get_status || endpoint->answer == get_metrics) sample_losses(api);
        endpoint->answer(&call);
    }
    pthread_rwlock_unlock(&api->pipeline_lock);
}

/* The console's files hold no data, and it asks for the token itself. */
static bool needs_token(const char *path) {
    return !g_strv_contains((const char *const[]){"/", "/healthz", "/readyz", NULL}, path) &&
           !fits("/console/*", path, &(struct text){0});
}

void api_expect_delay(struct api *api, event_time extra) {
    static const struct meter_family delay = {
        "weir_source_delay_seconds",
        "How far behind the clock it is meant to be: lateness plus idle.",
        METER_GAUGE,
        {"source"}};
    for (size_t i = 0; i < api->spec->stream_count; i++) {
        const struct stream *stream = api->spec->streams[i];
        event_time idle = stream->policy.idle == TIME_MAX ? 0 : stream->policy.idle;
        if (!stream->is_gone)
            meter_set(meters_use(api->spec->meters, &delay, &stream->name),
                      time_add(stream->policy.lateness, idle + extra));
    }
}

/* It tells a reader of the partitions' meters which of them are files, and whose late events are lost. */
static void describe_sources(const struct job_spec *spec) {
    static const struct meter_family rejects_late = {
        "weir_source_rejects_late", "1 if its late events are dropped.", METER_GAUGE, {"source"}};
    for (size_t i = 0; i < spec->stream_count; i++) {
        const struct stream *stream = spec->streams[i];
        if (!stream->is_gone)
            meter_set(meters_use(spec->meters, &rejects_late, &stream->name), stream->policy.reject_late);
    }
    static const struct meter_family files = {
        "weir_source_files", "The files that it reads, if it reads no topic.", METER_GAUGE, {"source"}};
    for (size_t i = 0; i < spec->file_count; i++)
        meter_add(meters_use(spec->meters, &files, &spec->files[i].stream->name), 1);
}

struct api *api_start(struct pipeline *pipeline, struct error *err) {
    const struct job_spec *spec = pipeline->shared.spec;
    struct api *api = g_new(struct api, 1);
    *api = (struct api){.pipeline = pipeline,
                        .spec = spec,
                        .started_at = clock_wall(clock_system()),
                        .counting_since = clock_wall(clock_system()),
                        .job_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                        .pipeline_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    if (!spec_is_watched(spec)) return api;
    if (!spec->cluster.name) api_expect_delay(api, 0);
    if (!spec->cluster.name) describe_sources(spec);
    api->losses = losses_new();
    api->sampler_stop = g_async_queue_new();
    api->sampler = g_thread_new("losses", keep_sampling, api);
    if (!*spec->http.address.host) return api;
    api->server = http_server_start(
        &spec->http, (struct http_handler){answer_request, needs_token, api, MESSAGE_BYTES_MAX}, err);
    if (!api->server) {
        api_stop(api);
        return NULL;
    }
    log_write(&spec->log, LOG_INFO, "the console and the API are at %s/", api_url(api));
    return api;
}

void api_stop(struct api *api) {
    if (!api) return;
    http_server_stop(api->server);
    if (api->sampler) {
        g_async_queue_push(api->sampler_stop, api);
        g_thread_join(api->sampler);
        g_async_queue_unref(api->sampler_stop);
    }
    losses_free(api->losses);
    g_free(api);
}

const char *api_url(const struct api *api) {
    return http_server_url(api->server);
}

void api_use(struct api *api, struct pipeline *pipeline) {
    pthread_rwlock_wrlock(&api->pipeline_lock);
    sample_losses(api);
    if (api->losses) losses_change_meters(api->losses);
    api->pipeline = pipeline;
    api->spec = pipeline->shared.spec;
    if (layout_of(api) && !is_on_worker(api)) {
        api->counting_since = clock_wall(clock_system());
        api_expect_delay(api, 0);
        describe_sources(api->spec);
    }
    pthread_rwlock_unlock(&api->pipeline_lock);
}

void api_set_job(struct api *api, bool has_job) {
    pthread_rwlock_wrlock(&api->job_lock);
    api->has_job = has_job;
    pthread_rwlock_unlock(&api->job_lock);
}
