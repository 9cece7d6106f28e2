/* The sink `webhook`, which posts each alert to a URL, in order. */
#include <stdlib.h>

#include "cep/sinks/kinds.h"
#include "cep/sinks/webhook/body.h"
#include "cep/yaml/http.h"
#include "connectors/sink/delivery.h"

struct webhook_settings {
    struct post_settings post;
    const struct body_part *body; /* NULL if the body is the alert itself. */
    bool sends_retractions;
};

struct webhook {
    const struct webhook_settings *settings;
    struct delivery_context *delivery;
    struct http_client *client;
    struct json_reader *reader;
    struct buffer body;
    struct log_limit limit;
};

static void start(struct webhook *webhook, struct text alert) {
    const struct body_part *template = webhook->settings->body;
    json_reader_load(webhook->reader, alert);
    webhook->body.size = 0;
    if (template) body_write(template, webhook->reader, &webhook->body);
    http_client_start(webhook->client, "", template ? buffer_text(&webhook->body) : alert,
                      json_read_text(webhook->reader, "/id").data);
}

static event_time send_oldest(void *self) {
    struct webhook *webhook = self;
    struct delivery_context *delivery = webhook->delivery;
    struct outbox_entry *oldest = outbox_first(delivery->outbox);
    if (!oldest) return TIME_MAX;
    if (!http_client_is_busy(webhook->client)) start(webhook, oldest->body);
    struct post_outcome outcome = post_advance(webhook->client, &webhook->settings->post);
    if (outcome.status == HTTP_TOO_LARGE && outbox_truncate(delivery->outbox, oldest)) {
        log_limited(delivery->options->log, &webhook->limit,
                    "an alert is too large for sink %s, and is sent without its events",
                    delivery->options->name);
        return 0;
    }
    switch (outcome.state) {
    case POST_UNDER_WAY: return outcome.wait;
    case POST_TAKEN: delivery_succeeded(delivery, oldest); break;
    case POST_REFUSED: delivery_refused(delivery, outcome.why); break;
    case POST_FAILED: delivery_failed(delivery, outcome.why, outcome.wait);
    }
    return 0;
}

static void add(void *self, const struct sink_record *alert) {
    const struct webhook *webhook = self;
    if (webhook->settings->sends_retractions || !sink_record_is_retraction(alert))
        outbox_add(webhook->delivery->outbox, alert);
}

static void *open_webhook(const void *argument, struct delivery_context *delivery, struct error *err) {
    const struct webhook_settings *settings = argument;
    (void)err;
    struct webhook *webhook = alloc_bytes(sizeof *webhook);
    *webhook = (struct webhook){settings, delivery, http_client_new(&settings->post.http),
                                .reader = json_reader_new()};
    return webhook;
}

static void close_webhook(void *self) {
    struct webhook *webhook = self;
    http_client_free(webhook->client);
    json_reader_free(webhook->reader);
    buffer_fini(&webhook->body);
    free(webhook);
}

static const struct destination_type destination = {
    .open = open_webhook, .close = close_webhook, .send = send_oldest, .add = add};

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
    webhook->sends_retractions =
        setting_bool(setting_get(setting, "retractions"), !webhook->body || body_shows_kind(webhook->body));
    sink->destination = &destination;
    sink->settings = webhook;
}

const struct sink_kind webhook_sink_kind = {
    {"webhook", "body", "retractions", HTTP_SINK_KEYS}, read_webhook, .is_secret = true};
