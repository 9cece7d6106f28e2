/* Updates over HTTP, and their dry run. */
#include "cep/api/call.h"
#include "cep/plan/describe.h"
#include "cep/rules/json.h"

enum { REPLY_SECONDS_MAX = 30, RULES_DRAWN_MAX = 20 };

struct submission {
    struct text text;
    GAsyncQueue *replies;
    const char *refusal;
};

static void submit(void *context, const struct pipeline *pipeline) {
    struct submission *submission = context;
    submission->refusal = coordinator_submit(pipeline->coordinator, submission->text, submission->replies);
}

static void release_json(void *json) {
    json_decref(json);
}

/* NULL if none comes in time, or before the job has ended. */
static json_t *await_reply(const struct call *call, GAsyncQueue *replies) {
    enum { LOOKS_PER_SECOND = 10 };
    json_t *reply = NULL;
    for (int look = 0; !reply && look < REPLY_SECONDS_MAX * LOOKS_PER_SECOND; look++) {
        pthread_rwlock_rdlock(&call->api->job_lock);
        bool has_job = call->api->has_job;
        pthread_rwlock_unlock(&call->api->job_lock);
        reply = g_async_queue_timeout_pop(replies, G_USEC_PER_SEC / LOOKS_PER_SECOND);
        if (!has_job) break;
    }
    return reply;
}

static void answer_reply(const struct call *call, json_t *reply) {
    if (!reply) {
        call->response->status = 202;
        answer_json(call, json_pack("{ss}", "status", "pending"));
    } else if (json_is_string(reply)) {
        http_refuse(call->response, 503, "%s", json_string_value(reply));
        json_decref(reply);
    } else {
        call->response->status = json_object_get(reply, "error") ? 422 : 200;
        answer_json(call, reply);
    }
}

void post_update(const struct call *call) {
    struct submission submission = {call->request->body, g_async_queue_new_full(release_json), NULL};
    if (ask_coordinator(call, submit, &submission))
        answer_reply(call, submission.refusal ? json_string(submission.refusal)
                                              : await_reply(call, submission.replies));
    g_async_queue_unref(submission.replies);
}

struct dry_run {
    const char *source;
    json_t *rules;
    struct diagnostics diagnostics;
};

static void draw(void *context, const struct ruleset *rules) {
    for (size_t i = 0; i < rules->count && i < RULES_DRAWN_MAX; i++)
        json_array_append_new(((struct dry_run *)context)->rules, describe_rule(rules->rules[i]));
}

static void try_rules(void *context, const struct pipeline *pipeline) {
    struct dry_run *dry_run = context;
    rule_registry_try(pipeline->shared.registry, dry_run->source, &dry_run->diagnostics, draw, dry_run);
}

void post_check(const struct call *call) {
    json_t *body = json_loadb(call->request->body.data, call->request->body.size, 0, NULL);
    struct dry_run dry_run = {
        json_string_value(json_object_get(body, "source")), json_array(), {.errors = 0}};
    if (!dry_run.source) {
        http_refuse(call->response, 400, "the body must be JSON like {\"source\":\"rule ...\"}");
    } else if (ask_coordinator(call, try_rules, &dry_run)) {
        answer_json(call, json_pack("{sI sI so sO}", "errors", (json_int_t)dry_run.diagnostics.errors,
                                    "warnings", (json_int_t)dry_run.diagnostics.warnings, "diagnostics",
                                    json_of_string(buffer_string(&dry_run.diagnostics.text)), "rules",
                                    dry_run.rules));
    }
    diagnostics_fini(&dry_run.diagnostics);
    json_decref(dry_run.rules);
    json_decref(body);
}
