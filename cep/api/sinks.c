/* What the sinks have not delivered, and the requests that skip it or send it again. */
#include <inttypes.h>

#include "base/value/timestamp.h"
#include "cep/api/call.h"
#include "cep/rules/json.h"
#include "connectors/sink/delivery.h"
#include "connectors/sink/log_writer.h"

enum { ANSWER_BYTES_MAX = 2 << 20, BODY_BYTES_MAX = 256 << 10 };

/* ---- Finding the sink */

/* A question for a sink's task, or if the sink has been removed for the log's. */
struct question {
    void (*of_sink)(struct question *question, void *delivery);
    void (*of_removed)(struct question *question, struct removed_sinks *sinks,
                       size_t index); /* May be NULL. */
    const char *name;
    bool is_removed, is_about_parked;
    uint64_t sequence, limit;
    size_t bytes;
    json_t *answer;
};

static void run_on_sink(void *context, void *delivery) {
    struct question *question = context;
    question->of_sink(question, delivery);
}

static void run_on_removed(void *context, void *writer) {
    struct question *question = context;
    struct removed_sinks *sinks = log_writer_removed_sinks(writer);
    struct removed_sink sink;
    for (size_t i = 0; !question->is_removed && removed_sinks_get(sinks, i, &sink); i++) {
        question->is_removed = strcmp(sink.counts.sink, question->name) == 0;
        if (question->is_removed && question->of_removed) question->of_removed(question, sinks, i);
    }
}

/* The graph is built before the job starts, and stays for as long as the pipeline. False, with a 503, until
 * then. */
static bool has_graph(const struct call *call) {
    pthread_rwlock_rdlock(&call->api->job_lock);
    bool has_job = call->api->has_job;
    pthread_rwlock_unlock(&call->api->job_lock);
    if (!has_job) http_refuse(call->response, 503, "the job is starting or stopping");
    return has_job;
}

static const struct sink_node *find_sink(const struct call *call) {
    const struct pipeline *pipeline = call->api->pipeline;
    for (size_t i = 0; i < pipeline->sink_node_count; i++) {
        if (strcmp(pipeline->sink_nodes[i].name, call->sink) == 0) return &pipeline->sink_nodes[i];
    }
    return NULL;
}

/* Sets the response, unless the sink has been asked and has given no answer. Then it returns false. */
static bool ask_sink(const struct call *call, struct question *question) {
    const struct sink_node *sink = find_sink(call);
    question->name = call->sink;
    if (sink ? !ask_operator(call, sink->node, run_on_sink, question)
             : !ask_operator(call, call->api->pipeline->alert_log_node, run_on_removed, question))
        return true;
    if (question->answer) {
        answer_json(call, question->answer);
    } else if (question->is_removed) {
        http_refuse(call->response, 409, "the sink `%.200s` is no longer in the config; put it back first",
                    call->sink);
    } else if (!sink) {
        http_refuse(call->response, 404, "there is no sink `%.200s` that keeps alerts", call->sink);
    }
    return question->answer || !sink;
}

/* ---- Listing */

static json_t *json_of_second(event_time time) {
    return time ? json_of_time(time / SECOND * SECOND) : json_null();
}

static void list_removed(void *list, void *writer) {
    struct removed_sink sink;
    for (size_t i = 0; removed_sinks_get(log_writer_removed_sinks(writer), i, &sink); i++)
        json_array_append_new(list, json_pack("{so sI sI so so so}", "name", json_of_string(sink.counts.sink),
                                              "undelivered", (json_int_t)sink.counts.waiting, "parked",
                                              (json_int_t)sink.counts.parked, "first",
                                              sink.first ? json_integer((json_int_t)sink.first) : json_null(),
                                              "removed_at", json_of_second(sink.removed_at), "kept_until",
                                              json_of_second(sink.forgotten_at)));
}

void get_sinks(const struct call *call) {
    const struct pipeline *pipeline = call->api->pipeline;
    json_t *removed = json_array();
    if (has_graph(call) && ask_operator(call, pipeline->alert_log_node, list_removed, removed)) {
        struct alert_log_range range = alert_log_range(pipeline->alert_log);
        answer_json(call,
                    json_pack("{s{sI sI} so sO}", "log", "first", (json_int_t)range.first, "latest",
                              (json_int_t)range.latest, "sinks", describe_sinks(call), "removed", removed));
    }
    json_decref(removed);
}

/* The body is given as a string, since no JSON library writes every number back as it came. */
static bool add_parked(void *context, const struct sink_record *alert, const char *why) {
    struct question *question = context;
    json_t *list = json_object_get(question->answer, "parked");
    struct buffer body = {0};
    if (alert->body.size > BODY_BYTES_MAX) sink_record_add_truncated(&body, alert);
    if (!body.size) buffer_add_text(&body, alert->body);
    body.size = MIN(body.size, BODY_BYTES_MAX);
    json_array_append_new(list, json_pack("{sI so so so so}", "sequence", (json_int_t)alert->sequence,
                                          "logged_at", json_of_second(alert->logged_at), "rule",
                                          json_of_string(alert->label), "refusal", json_of_string(why),
                                          "body", json_of_string(buffer_string(&body))));
    question->bytes += body.size;
    buffer_fini(&body);
    return json_array_size(list) < question->limit && question->bytes < ANSWER_BYTES_MAX;
}

static void list_parked(struct question *question, struct parked *parked) {
    question->answer = json_pack("{sI s[]}", "total", (json_int_t)parked_count(parked), "parked");
    parked_visit(parked, question->sequence, add_parked, question);
}

static void list_parked_of_sink(struct question *question, void *delivery) {
    list_parked(question, delivery_parked(delivery));
}

static void list_parked_of_removed(struct question *question, struct removed_sinks *sinks, size_t index) {
    list_parked(question, removed_sinks_parked(sinks, index));
}

void get_parked(const struct call *call) {
    struct question question = {list_parked_of_sink, .of_removed = list_parked_of_removed};
    if (read_limit(call, &question.limit) && read_number(call, "after", 0, INT64_MAX, &question.sequence) &&
        has_graph(call))
        ask_sink(call, &question);
}

/* ---- Skipping */

static json_t *read_body(const struct call *call) {
    return json_loadb(call->request->body.data, call->request->body.size, 0, NULL);
}

static void skip(struct question *question, void *delivery) {
    uint64_t count = question->is_about_parked ? delivery_skip_parked(delivery) : delivery_skip(delivery);
    question->answer = json_pack("{sI}", "skipped", (json_int_t)count);
}

static void skip_removed(struct question *question, struct removed_sinks *sinks, size_t index) {
    uint64_t count = removed_sinks_skip(sinks, index, question->is_about_parked);
    question->answer = json_pack("{sI}", "skipped", (json_int_t)count);
}

void post_skip(const struct call *call) {
    json_t *body = read_body(call);
    int is_parked = false;
    if (json_unpack(body, "{s?b!}", "parked", &is_parked)) {
        http_refuse(call->response, 400, "the body must be {} or {\"parked\":true}");
    } else if (has_graph(call)) {
        ask_sink(call, &(struct question){skip, skip_removed, .is_about_parked = is_parked});
    }
    json_decref(body);
}

/* ---- Sending again */

static void resend_parked(struct question *question, void *delivery) {
    uint64_t count = parked_count(delivery_parked(delivery));
    if (delivery_resend_parked(delivery))
        question->answer = json_pack("{ss sI}", "status", "accepted", "parked", (json_int_t)count);
}

static void resend(struct question *question, void *delivery) {
    delivery_resend(delivery, question->sequence);
    question->answer = json_pack("{ss sI}", "status", "accepted", "from", (json_int_t)question->sequence);
}

/* With a `sequence` of 0, it starts at the time. */
static void resend_log(const struct call *call, uint64_t sequence, event_time time) {
    const struct sink_node *sink = find_sink(call);
    if (sink && !sequence && !find_logged_since(call, sink->log, time, &sequence)) return;
    struct alert_log_range range = sink ? alert_log_range(sink->log) : (struct alert_log_range){0};
    if (sink && sequence > range.latest + 1) {
        http_refuse(call->response, 409, "the log's latest sequence is %" PRIu64, range.latest);
    } else {
        ask_sink(call, &(struct question){resend, .sequence = MAX(sequence, range.first)});
    }
}

void post_resend(const struct call *call) {
    json_t *body = read_body(call);
    json_int_t from = json_integer_value(json_object_get(body, "from"));
    const char *since = json_string_value(json_object_get(body, "since"));
    bool is_parked = json_is_true(json_object_get(body, "parked"));
    event_time time = 0;
    if (json_object_size(body) != 1 ||
        !(is_parked || from > 0 ||
          (since && timestamp_read(value_of_text(VALUE_STRING, text_of(since)), &time)))) {
        http_refuse(
            call->response, 400,
            "the body must be like {\"parked\":true}, {\"from\":1} or {\"since\":\"2026-01-05T10:00:00Z\"}");
    } else if (has_graph(call)) {
        if (!is_parked) resend_log(call, (uint64_t)from, time);
        if (is_parked && !ask_sink(call, &(struct question){.of_sink = resend_parked}))
            http_refuse(call->response, 409, "its parked alerts are being sent again already");
    }
    json_decref(body);
}
