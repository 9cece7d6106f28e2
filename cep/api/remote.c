/* Between the APIs of a cluster. A worker passes its requests on to the leader, and the leader sends
 * inquiries round the workers. */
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

static bool inquire_here(const struct call *call, struct inquiry *inquiry) {
    static void (*const runs[])(void *, void *) = {
        [INQUIRE_KEY] = look_at_key, [INQUIRE_INCIDENTS] = look_at_incidents, [INQUIRE_STEPS] = count_steps};
    const struct layout *layout = layout_of(call->api);
    uint32_t first = 0, count = layout ? layout->hosts[layout->own].slots : call->api->spec->parallelism;
    for (uint32_t host = 0; layout && host < layout->own; host++) first += layout->hosts[host].slots;
    return ask_match_tasks(call, first, count, runs[inquiry->notes.kind], inquiry);
}

static void write_findings(struct buffer *out, const struct inquiry *inquiry) {
    wire_put_text(out, (struct text){(const char *)&inquiry->notes, sizeof inquiry->notes});
    wire_put_text(out, buffer_text(&inquiry->items));
}

static bool read_findings(struct wire *wire, struct inquiry *inquiry) {
    struct text notes = wire_get_text(wire);
    if (wire_expect(wire, notes.size == sizeof inquiry->notes))
        memcpy(&inquiry->notes, notes.data, notes.size);
    inquiry->items.size = 0;
    buffer_add_text(&inquiry->items, wire_get_text(wire));
    return wire_expect(wire, inquiry->notes.kind <= INQUIRE_STEPS);
}

static bool inquire_there(const struct call *call, uint32_t host, struct inquiry *inquiry) {
    struct buffer question = {0};
    wire_put(&question, inquiry->rule != NULL);
    if (inquiry->rule) wire_put_string(&question, inquiry->rule);
    wire_put_text(&question, inquiry->key);
    write_findings(&question, inquiry);
    nng_msg *answer = ask_node(call, host, MESSAGE_INQUIRY, &question);
    if (!answer) return false;
    struct wire wire = {message_text(answer), false};
    read_findings(&wire, inquiry);
    read_response(&wire, call->response);
    nng_msg_free(answer);
    return call->response->status == 200;
}

bool inquire(const struct call *call, struct inquiry *inquiry) {
    const struct layout *layout = layout_of(call->api);
    bool ok = inquire_here(call, inquiry);
    for (uint32_t host = 1; ok && layout && host < layout->host_count; host++)
        ok = inquire_there(call, host, inquiry);
    return ok;
}

static void answer_inquiry(struct api *api, struct wire *wire, struct http_response *response,
                           struct buffer *out) {
    struct inquiry inquiry = {.rule = wire_get(wire) ? wire_get_string(wire) : NULL};
    inquiry.key = wire_get_text(wire);
    pthread_rwlock_rdlock(&api->pipeline_lock);
    if (read_findings(wire, &inquiry))
        inquire_here(&(struct call){.api = api, .response = response}, &inquiry);
    pthread_rwlock_unlock(&api->pipeline_lock);
    write_findings(out, &inquiry);
    buffer_fini(&inquiry.items);
}

void api_answer_node(struct api *api, uint32_t kind, struct text question, struct buffer *answer) {
    struct wire wire = {question, false};
    struct http_response response = {.status = 200};
    if (kind == MESSAGE_REQUEST) answer_passed_request(api, &wire, &response);
    if (kind == MESSAGE_INQUIRY) answer_inquiry(api, &wire, &response, answer);
    write_response(answer, &response);
    buffer_fini(&response.body);
}
