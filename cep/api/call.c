#include "cep/api/call.h"

#include <inttypes.h>

static const event_time PATIENCE = 3 * SECOND;

static int add_to_buffer(const char *bytes, size_t size, void *buffer) {
    buffer_add(buffer, bytes, size);
    return 0;
}

void answer_json(const struct call *call, json_t *json) {
    INVARIANT(json);
    call->response->body.size = 0;
    json_dump_callback(json, add_to_buffer, &call->response->body, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(json);
}

static bool ask(const struct call *call, uint32_t node, uint32_t first, uint32_t count,
                void (*run)(void *context, void *self), void *context) {
    struct api *api = call->api;
    pthread_rwlock_rdlock(&api->job_lock);
    bool has_job = api->has_job, ok = has_job;
    for (uint32_t i = first; ok && i < first + count; i++)
        ok = job_visit(api->pipeline->job, node, i, run, context, PATIENCE);
    pthread_rwlock_unlock(&api->job_lock);
    if (!ok)
        http_refuse(call->response, 503, "%s",
                    has_job ? "the job is held up; the status says by what"
                            : "the job is starting or stopping");
    return ok;
}

struct question {
    void (*run)(void *context, const struct pipeline *pipeline);
    void *context;
    const struct api *api;
};

static void run_question(void *context, void *task) {
    (void)task;
    const struct question *question = context;
    question->run(question->context, question->api->pipeline);
}

bool ask_coordinator(const struct call *call, void (*run)(void *context, const struct pipeline *pipeline),
                     void *context) {
    return ask(call, 0, 0, 1, run_question, &(struct question){run, context, call->api});
}

bool ask_operator(const struct call *call, uint32_t node, void (*run)(void *context, void *self),
                  void *context) {
    return ask(call, node, 0, 1, run, context);
}

bool ask_match_tasks(const struct call *call, uint32_t first, uint32_t count,
                     void (*run)(void *context, void *task), void *context) {
    return ask(call, call->api->pipeline->match_node, first, count, run, context);
}

bool read_number(const struct call *call, const char *name, uint64_t least, uint64_t most, uint64_t *number) {
    struct text text;
    if (!http_parameter(call->request, name, 0, &text) ||
        g_ascii_string_to_unsigned(text.data, 10, least, most, number, NULL))
        return true;
    http_refuse(call->response, 400, "`%s` takes a whole number from %" PRIu64 " to %" PRIu64, name, least,
                most);
    return false;
}

bool read_limit(const struct call *call, uint64_t *limit) {
    *limit = 100;
    return read_number(call, "limit", 1, 1000, limit);
}

void refuse_unknown_rule(const struct call *call) {
    http_refuse(call->response, 404, "there is no rule `%.200s`", call->rule);
}
