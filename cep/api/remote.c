/* Between the APIs of a cluster. A worker passes its requests on to the leader, and the leader sends
 * queries round the workers. */
#include "cep/api/call.h"
#include "cep/protocol/messages.h"

/* Takes the question over. NULL if the job is lost meanwhile. */
static nng_msg *ask_node(const struct call *call, uint32_t host, uint32_t kind, struct buffer *question) {
    struct transport *transport = call->api->pipeline->shared.transport;
    nng_msg *answer =
        transport_await(transport, transport_request(transport, host, kind, buffer_text(question)));
    buffer_fini(question);
    if (!answer)
        http_refuse(call->response, 503, "the cluster lost a node before it answered%s",
                    strcmp(call->request->path, "/v1/updates") ? "" : "; the update may have been taken");
    return answer;
}

static void write_response(struct buffer *out, const struct http_response *response) {
    wire_put(out, response->status);
    wire_put_text(out, buffer_text(&response->body));
}

static void read_response(struct wire *wire, struct http_response *response) {
    response->status = (unsigned)wire_get(wire);
    buffer_add_text(&response->body, wire_get_text(wire));
}

void pass_to_leader(const struct call *call) {
    struct buffer question = {0};
    wire_put_string(&question, call->request->method);
    wire_put_string(&question, call->request->path);
    wire_put_text(&question, call->request->body);
    wire_put_text(&question, call->request->query);
    nng_msg *answer = ask_node(call, 0, MESSAGE_REQUEST, &question);
    if (answer) read_response(&(struct wire){message_text(answer), false}, call->response);
    nng_msg_free(answer);
}

static void answer_passed_request(struct api *api, struct wire *wire, struct http_response *response) {
    struct http_request request = {.method = wire_get_string(wire)};
    request.path = wire_get_string(wire);
    request.body = wire_get_text(wire);
    request.query = wire_get_text(wire);
    answer_request(api, &request, response);
}

static bool query_own_tasks(const struct call *call, struct task_query *query) {
    static void (*const runs[])(void *, void *) = {
        [QUERY_KEY] = look_at_key, [QUERY_INCIDENTS] = look_at_incidents, [QUERY_STEPS] = count_steps};
    const struct layout *layout = layout_of(call->api);
    uint32_t first = 0, count = layout ? layout->hosts[layout->own].slots : call->api->spec->parallelism;
    for (uint32_t host = 0; layout && host < layout->own; host++) first += layout->hosts[host].slots;
    return ask_match_tasks(call, first, count, runs[query->state.kind], query);
}

static void write_results(struct buffer *out, const struct task_query *query) {
    wire_put_text(out, (struct text){(const char *)&query->state, sizeof query->state});
    wire_put_text(out, buffer_text(&query->items));
}

static bool read_results(struct wire *wire, struct task_query *query) {
    struct text state = wire_get_text(wire);
    if (wire_expect(wire, state.size == sizeof query->state)) memcpy(&query->state, state.data, state.size);
    query->items.size = 0;
    buffer_add_text(&query->items, wire_get_text(wire));
    return wire_expect(wire, query->state.kind <= QUERY_STEPS);
}

static bool query_host(const struct call *call, uint32_t host, struct task_query *query) {
    struct buffer question = {0};
    wire_put(&question, query->rule != NULL);
    if (query->rule) wire_put_string(&question, query->rule);
    wire_put_text(&question, query->key);
    write_results(&question, query);
    nng_msg *answer = ask_node(call, host, MESSAGE_QUERY, &question);
    if (!answer) return false;
    struct wire wire = {message_text(answer), false};
    read_results(&wire, query);
    read_response(&wire, call->response);
    nng_msg_free(answer);
    return call->response->status == 200;
}

bool query_all_tasks(const struct call *call, struct task_query *query) {
    const struct layout *layout = layout_of(call->api);
    bool ok = query_own_tasks(call, query);
    for (uint32_t host = 1; ok && layout && host < layout->host_count; host++)
        ok = query_host(call, host, query);
    return ok;
}

static void answer_query(struct api *api, struct wire *wire, struct http_response *response,
                         struct buffer *out) {
    struct task_query query = {.rule = wire_get(wire) ? wire_get_string(wire) : NULL};
    query.key = wire_get_text(wire);
    pthread_rwlock_rdlock(&api->pipeline_lock);
    if (read_results(wire, &query)) query_own_tasks(&(struct call){.api = api, .response = response}, &query);
    pthread_rwlock_unlock(&api->pipeline_lock);
    write_results(out, &query);
    buffer_fini(&query.items);
}

void api_answer_node(struct api *api, uint32_t kind, struct text question, struct buffer *answer) {
    struct wire wire = {question, false};
    struct http_response response = {.status = 200};
    if (kind == MESSAGE_REQUEST) answer_passed_request(api, &wire, &response);
    if (kind == MESSAGE_QUERY) answer_query(api, &wire, &response, answer);
    write_response(answer, &response);
    buffer_fini(&response.body);
}
