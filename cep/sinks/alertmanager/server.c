#include "cep/sinks/alertmanager/server.h"

#include <stdlib.h>

enum { SHARE_MAX = 64, REQUEST_BYTES = 256 << 10 };

static const struct meter_family UP = {
    "weir_sink_member_up",
    "0 from a failed attempt until that member of an Alertmanager cluster answers again, otherwise 1.",
    METER_GAUGE,
    {"sink", "member"}};

enum pass { PASS_NONE, PASS_FIRING, PASS_ENDED };

struct round {
    enum pass pass;
    uint64_t done, last; /* Numbers of alerts. */
    bool is_whole;
    bool has_failed; /* The server may have lost what this pass has sent. */
};

struct request {
    struct buffer body;
    size_t count;
    uint64_t last_renewed, last_new; /* The last number in each share, or 0. */
    bool has_undelivered;
    event_time written_at;
};

struct server {
    struct delivery_context *delivery;
    struct firing *firing;
    const struct post_settings *post;
    struct http_client *client;
    size_t position;
    struct meter *up; /* NULL for a sink's only server. */

    struct request request;
    struct round round;
    bool is_due, is_whole_due; /* For the next round. */
    uint64_t last_new;         /* The number of the last new alert that it has taken. */
    size_t singles_left;       /* How many requests are to hold one alert only, to find which was refused. */
    uint64_t refused;
    struct post_outcome refusal;
    event_time retry_at, back_off; /* Zero unless the last attempt failed. */
    struct log_limit limit;
};

static event_time now(const struct server *server) {
    return clock_steady(server->delivery->clock);
}

struct server *server_new(const struct post_settings *post, size_t position,
                          struct delivery_context *delivery, struct firing *firing) {
    struct server *server = alloc_bytes(sizeof *server);
    *server = (struct server){
        delivery, firing, post, http_client_new(&post->http), position, .last_new = firing_last(firing)};
    if (position) {
        char label[24];
        snprintf(label, sizeof label, "%zu", position);
        server->up = meters_use(delivery->meters, &UP, (const char *[]){delivery->options->name, label});
        meter_set(server->up, 1);
    }
    return server;
}

void server_free(struct server *server) {
    http_client_free(server->client);
    buffer_fini(&server->request.body);
    free(server);
}

void server_renew(struct server *server, bool is_whole) {
    server->is_due = true;
    server->is_whole_due |= is_whole;
}

struct server_status server_status(const struct server *server) {
    uint64_t last = firing_last(server->firing);
    bool is_busy = http_client_is_busy(server->client);
    return (struct server_status){.is_busy = is_busy,
                                  .is_down = server->back_off != 0,
                                  .wait = server->back_off ? time_max(server->retry_at - now(server), 0) : 0,
                                  .oldest_written_at = is_busy && server->request.last_new > last
                                                           ? server->request.written_at
                                                           : TIME_MIN,
                                  .refusal = server->refused > last ? server->refusal.why : NULL};
}

bool server_is_behind(const struct server *server) {
    return firing_next(server->firing, server->last_new, firing_last(server->firing), SELECT_ALL) != 0;
}

/* ---- Rounds */

static void start_round(struct server *server, bool is_whole) {
    server->round = (struct round){PASS_FIRING, .last = firing_last(server->firing),
                                   .is_whole = is_whole || server->is_whole_due};
    server->is_due = server->is_whole_due = false;
}

/* After a failure the server may know nothing, so a whole round takes the place of its new alerts. A pass
 * over what is firing goes on and is then repeated, since frequent failures would otherwise keep it from its
 * end. */
static void catch_up(struct server *server) {
    struct round *round = &server->round;
    server->last_new = firing_last(server->firing);
    if (round->pass == PASS_FIRING && round->done) {
        *round =
            (struct round){PASS_FIRING, round->done, server->last_new, .is_whole = true, .has_failed = true};
    } else {
        start_round(server, true);
    }
}

/* The next alert of the present pass, or 0. */
static uint64_t next_of_pass(const struct server *server, uint64_t after) {
    const struct round *round = &server->round;
    if (round->pass == PASS_NONE) return 0;
    if (round->pass == PASS_FIRING) return firing_next(server->firing, after, round->last, SELECT_FIRING);
    return firing_next(server->firing, after, round->last,
                       round->is_whole ? SELECT_ALL ^ SELECT_FIRING : SELECT_JUST_ENDED);
}

/* Goes on to a pass that has something to send, if any is due. */
static void find_pass(struct server *server) {
    struct round *round = &server->round;
    while (!next_of_pass(server, round->done)) {
        if (round->has_failed) {
            start_round(server, true);
        } else if (round->pass == PASS_FIRING) {
            *round = (struct round){PASS_ENDED, .last = round->last, .is_whole = round->is_whole};
        } else if (server->is_due) {
            start_round(server, false);
        } else {
            round->pass = PASS_NONE;
            return;
        }
    }
}

/* ---- Requests */

static bool has_room(const struct server *server, size_t in_share) {
    const struct request *request = &server->request;
    if (server->singles_left) return !request->count;
    return in_share < SHARE_MAX && (!in_share || request->body.size < REQUEST_BYTES);
}

static struct buffer *next_item(struct request *request) {
    if (request->count++) buffer_add_char(&request->body, ',');
    return &request->body;
}

static void add_renewals(struct server *server) {
    struct request *request = &server->request;
    uint64_t number = server->round.done;
    for (size_t count = 0; has_room(server, count) && (number = next_of_pass(server, number)); count++) {
        firing_write(server->firing, next_item(request), number);
        request->last_renewed = number;
    }
}

static void add_new_alerts(struct server *server) {
    struct request *request = &server->request;
    uint64_t last = firing_last(server->firing), number = server->last_new;
    size_t count = 0;
    for (; has_room(server, count) && (number = firing_next(server->firing, number, last, SELECT_ALL));
         count++) {
        firing_write(server->firing, next_item(request), number);
        request->last_new = number;
    }
    const struct outbox_entry *entry =
        server_status(server).refusal ? NULL : outbox_first(server->delivery->outbox);
    for (; entry && has_room(server, count); entry = outbox_next(entry), count++) {
        request->last_new = ++last;
        request->has_undelivered = true;
        firing_write_undelivered(server->firing, next_item(request), last, entry->body, request->written_at);
    }
}

/* A server that is down is sent even an empty list, which shows when it is back. While requests hold one
 * alert, the shares take turns. */
void server_start(struct server *server, event_time written_at) {
    struct request *request = &server->request;
    if (server_status(server).is_down) catch_up(server);
    find_pass(server);
    *request = (struct request){request->body, .written_at = written_at};
    request->body.size = 0;
    buffer_add_char(&request->body, '[');
    bool are_new_first = server->singles_left % 2;
    if (are_new_first) add_new_alerts(server);
    add_renewals(server);
    if (!are_new_first) add_new_alerts(server);
    buffer_add_char(&request->body, ']');
    if (request->count || server_status(server).is_down)
        http_client_start(server->client, "", buffer_text(&request->body), NULL);
}

/* ---- Answers */

static void note_failure(struct server *server, const struct post_outcome *outcome) {
    const struct sink_options *options = server->delivery->options;
    server->retry_at = now(server) + delivery_back_off(&server->back_off, outcome->wait);
    if (!server->up) return;
    meter_set(server->up, 0);
    log_limited(options->log, &server->limit, "member %zu of sink %s does not take alerts: %s",
                server->position, options->name, outcome->why);
}

static void note_answer(struct server *server) {
    const struct sink_options *options = server->delivery->options;
    if (server->up && server_status(server).is_down) {
        meter_set(server->up, 1);
        log_write(options->log, LOG_INFO, "member %zu of sink %s works again", server->position,
                  options->name);
    }
    server->retry_at = server->back_off = 0;
}

/* The request's alerts are not sent again before the next round. */
static void pass_over(struct server *server) {
    const struct request *request = &server->request;
    if (request->last_renewed) server->round.done = request->last_renewed;
    if (request->last_new) server->last_new = request->last_new;
}

static void note_refusal(struct server *server, const struct post_outcome *outcome) {
    struct delivery_context *delivery = server->delivery;
    if (server->request.has_undelivered) {
        server->refused = server->request.last_new;
        server->refusal = *outcome;
    } else if (server->request.count) {
        pass_over(server);
        delivery_count_failure(delivery, false);
        log_limited(delivery->options->log, &server->limit, "sink %s refuses to renew an alert, with %s",
                    delivery->options->name, outcome->why);
    }
}

struct post_outcome server_advance(struct server *server) {
    const struct request *request = &server->request;
    struct post_outcome outcome = post_advance(server->client, server->post);
    if (outcome.state == POST_UNDER_WAY) return outcome;
    if (request->count > 1 && (outcome.state == POST_REFUSED || outcome.status == HTTP_TOO_LARGE)) {
        server->singles_left = request->count;
        return (struct post_outcome){POST_UNDER_WAY};
    }
    if (outcome.state == POST_FAILED) {
        note_failure(server, &outcome);
        return outcome;
    }
    note_answer(server);
    if (server->singles_left) server->singles_left--;
    if (outcome.state == POST_REFUSED) {
        note_refusal(server, &outcome);
        delivery_answered(server->delivery);
    } else {
        pass_over(server);
        firing_delivered(server->firing, request->last_new, request->written_at);
    }
    return outcome;
}
