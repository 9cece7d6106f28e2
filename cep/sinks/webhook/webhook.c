/* The sink `webhook`, which posts each alert to a URL, several incidents at once.
 *
 * The number of requests that may be under way rises by one with each answer, up to the sink's `concurrency`,
 * and a failure sets it back to one. So a receiver that is down or overloaded gets one request at a time. */
#include <glib.h>

#include "cep/sinks/kinds.h"
#include "cep/sinks/webhook/body.h"
#include "cep/sinks/webhook/schedule.h"
#include "cep/yaml/http.h"
#include "connectors/sink/delivery.h"

enum {
    ALLOWED_AT_START = 4,
    USUAL_CONCURRENCY = 100,
    CONCURRENCY_MAX = 1000,
    IDLE_BODY_BYTES_MAX = 64 << 10
};

struct webhook_settings {
    struct post_settings post;
    const struct body_part *body; /* NULL if the body is the alert itself. */
    size_t concurrency;
};

struct request {
    struct http_client *client; /* NULL until it is first needed. */
    struct outbox_entry *entry;
    struct buffer body;
    uint64_t setbacks; /* The webhook's, when it was started. */
};

struct webhook {
    const struct webhook_settings *settings;
    struct delivery_context *delivery;
    struct http_pool *pool;
    struct schedule *schedule;
    struct json_reader *reader;
    struct request *requests; /* Those that are under way come first. */
    size_t under_way, allowed;
    uint64_t setbacks; /* The failures of requests that were under way together count as one. */
    bool is_down;
    struct log_limit limit;
};

static void start(struct webhook *webhook, struct outbox_entry *entry) {
    const struct body_part *template = webhook->settings->body;
    struct request *request = &webhook->requests[webhook->under_way++];
    if (!request->client) request->client = http_client_new_in(webhook->pool, &webhook->settings->post.http);
    request->entry = entry;
    request->setbacks = webhook->setbacks;
    request->body.size = 0;
    json_reader_load(webhook->reader, entry->body);
    if (template) body_write(template, webhook->reader, &request->body);
    http_client_start(request->client, "", template ? buffer_text(&request->body) : entry->body,
                      json_read_text(webhook->reader, "/id").data);
}

static event_time start_requests(void *self) {
    struct webhook *webhook = self;
    event_time now = clock_steady(webhook->delivery->clock);
    while (webhook->under_way < webhook->allowed) {
        struct outbox_entry *entry = schedule_take(webhook->schedule, now, webhook->is_down);
        if (!entry)
            return time_min(http_pool_idle(webhook->pool), schedule_next_retry(webhook->schedule) - now);
        start(webhook, entry);
    }
    return http_pool_idle(webhook->pool);
}

static void note_failure(struct webhook *webhook, const struct request *request,
                         const struct post_outcome *outcome) {
    struct delivery_context *delivery = webhook->delivery;
    schedule_defer(webhook->schedule, request->entry, clock_steady(delivery->clock));
    if (request->setbacks == webhook->setbacks) {
        webhook->setbacks++;
        webhook->allowed = 1;
        webhook->is_down = true;
        delivery_failed(delivery, outcome->why, outcome->wait);
    } else {
        delivery_count_failure(delivery, false);
        delivery_pause(delivery, NULL, outcome->wait);
    }
}

static void note_outcome(struct webhook *webhook, const struct request *request,
                         const struct post_outcome *outcome) {
    struct delivery_context *delivery = webhook->delivery;
    if (outcome->status == HTTP_TOO_LARGE && outbox_truncate(request->entry)) {
        log_limited(delivery->options->log, &webhook->limit,
                    "an alert is too large for sink %s, and is sent without its events",
                    delivery->options->name);
        schedule_repeat(webhook->schedule, request->entry);
    } else if (outcome->state == POST_FAILED) {
        note_failure(webhook, request, outcome);
    } else {
        webhook->is_down = false;
        webhook->allowed +=
            request->setbacks == webhook->setbacks && webhook->allowed < webhook->settings->concurrency;
        schedule_finish(webhook->schedule, request->entry);
        if (outcome->state == POST_TAKEN) delivery_succeeded(delivery, request->entry);
        if (outcome->state == POST_REFUSED) delivery_refused(delivery, request->entry, outcome->why);
    }
}

static event_time collect_answers(void *self) {
    struct webhook *webhook = self;
    http_pool_advance(webhook->pool);
    for (size_t i = webhook->under_way; i--;) {
        struct post_outcome outcome = post_advance(webhook->requests[i].client, &webhook->settings->post);
        if (outcome.state == POST_UNDER_WAY) continue;
        struct request ended = webhook->requests[i];
        if (ended.body.capacity > IDLE_BODY_BYTES_MAX) buffer_fini(&ended.body);
        webhook->requests[i] = webhook->requests[--webhook->under_way];
        webhook->requests[webhook->under_way] = ended;
        note_outcome(webhook, &ended, &outcome);
    }
    return http_pool_idle(webhook->pool);
}

static void add(void *self, const struct sink_record *alert) {
    const struct webhook *webhook = self;
    schedule_add(webhook->schedule, outbox_add(webhook->delivery->outbox, alert));
}

static void skip(void *self) {
    struct webhook *webhook = self;
    while (webhook->under_way) http_client_abandon(webhook->requests[--webhook->under_way].client);
    schedule_free(webhook->schedule);
    webhook->schedule = schedule_new();
    outbox_clear(webhook->delivery->outbox);
}

static void *open_webhook(const void *argument, struct delivery_context *delivery, struct error *err) {
    const struct webhook_settings *settings = argument;
    struct http_pool *pool = http_pool_new(settings->concurrency, err);
    if (!pool) return NULL;
    struct webhook *webhook = g_new(struct webhook, 1);
    *webhook = (struct webhook){settings,
                                delivery,
                                pool,
                                schedule_new(),
                                json_reader_new(),
                                g_new0(struct request, settings->concurrency),
                                .allowed = MIN(settings->concurrency, ALLOWED_AT_START)};
    delivery->wake_fd = http_pool_fd(pool);
    for (struct outbox_entry *entry = outbox_first(delivery->outbox); entry; entry = outbox_next(entry))
        schedule_add(webhook->schedule, entry);
    return webhook;
}

static void close_webhook(void *self) {
    struct webhook *webhook = self;
    for (size_t i = 0; i < webhook->settings->concurrency; i++) {
        http_client_free(webhook->requests[i].client);
        buffer_fini(&webhook->requests[i].body);
    }
    http_pool_free(webhook->pool);
    schedule_free(webhook->schedule);
    json_reader_free(webhook->reader);
    g_free(webhook->requests);
    g_free(webhook);
}

static const struct destination_type destination = {.is_by_severity = true,
                                                    .open = open_webhook,
                                                    .close = close_webhook,
                                                    .send = start_requests,
                                                    .poll = collect_answers,
                                                    .add = add,
                                                    .skip = skip};

static void read_webhook(struct job_spec *spec, struct setting setting, struct sink_spec *sink) {
    struct webhook_settings *webhook = arena_alloc(spec->arena, sizeof *webhook);
    struct setting body = setting_get(setting, "body");
    webhook->post.http.url = read_url(setting, setting_get(setting, "webhook"), 0, "");
    read_post_settings(setting, &webhook->post);
    if (setting_is_scalar(body)) {
        setting_fail(
            body,
            "a body is a mapping or a list, which is sent as JSON\nwrite body: {text: \"{{message}}\"}");
    } else if (body.node) {
        webhook->body = body_read(body);
    }
    /* A retraction repeats its alert's message, so without its kind it would read as a second alarm. */
    sink->filter.leaves_out_retractions =
        !setting_bool(setting_get(setting, "retractions"), !webhook->body || body_shows_kind(webhook->body));
    webhook->concurrency =
        setting_number(setting_get(setting, "concurrency"), 1, CONCURRENCY_MAX, USUAL_CONCURRENCY);
    sink->destination = &destination;
    sink->settings = webhook;
}

const struct sink_kind webhook_sink_kind = {
    {"webhook", "body", "retractions", "concurrency", HTTP_SINK_KEYS}, read_webhook, .is_secret = true};
