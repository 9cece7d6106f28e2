#include "cep/sinks/webhook/webhook.h"

#include <stdlib.h>

struct webhook {
    const struct webhook_settings *settings;
    struct courier *courier;
    struct poster *poster;
    struct json_reader *reader;
    struct buffer body;
    struct log_limit limit;
};

static void start(struct webhook *webhook, const struct letter *letter) {
    bool has_template = webhook->settings->body.count > 0;
    json_reader_load(webhook->reader, letter_body(letter));
    webhook->body.size = 0;
    if (has_template) body_write(&webhook->settings->body, webhook->reader, &webhook->body);
    poster_start(webhook->poster, has_template ? buffer_text(&webhook->body) : letter_body(letter),
                 json_read_text(webhook->reader, "/id").data);
}

/* False if the oldest letter has no events to leave out. */
static bool shorten(struct webhook *webhook) {
    struct courier *courier = webhook->courier;
    if (!letters_cut(&courier->letters, courier->letters.all.head->data)) return false;
    log_limited(courier->terms->log, &webhook->limit,
                "an alert is too large for sink %s, and is sent without its events", courier->terms->name);
    return true;
}

static event_time advance(void *self) {
    struct webhook *webhook = self;
    const GList *oldest = webhook->courier->letters.all.head;
    if (!oldest) return TIME_MAX;
    if (!poster_is_busy(webhook->poster)) start(webhook, oldest->data);
    struct post_outcome outcome = poster_advance(webhook->poster);
    if (outcome.status == HTTP_TOO_LARGE && shorten(webhook)) return 0;
    switch (outcome.state) {
    case POST_UNDER_WAY: return outcome.wait;
    case POST_TAKEN: courier_delivered(webhook->courier, 1); break;
    case POST_REFUSED: courier_refused(webhook->courier, outcome.why); break;
    case POST_FAILED: courier_failed(webhook->courier, outcome.why, outcome.wait);
    }
    return 0;
}

static void *open_webhook(const void *argument, struct courier *courier, struct error *err) {
    const struct webhook_settings *settings = argument;
    struct poster *poster = poster_new(&settings->post, courier->clock, err);
    if (!poster) return NULL;
    struct webhook *webhook = alloc_bytes(sizeof *webhook);
    *webhook = (struct webhook){settings, courier, poster, .reader = json_reader_new()};
    return webhook;
}

static void close_webhook(void *self) {
    struct webhook *webhook = self;
    poster_free(webhook->poster);
    json_reader_free(webhook->reader);
    buffer_fini(&webhook->body);
    free(webhook);
}

const struct destination_type webhook_destination = {
    .open = open_webhook, .close = close_webhook, .advance = advance};
