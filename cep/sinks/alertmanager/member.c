#include "cep/sinks/alertmanager/member.h"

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
    uint64_t renewed, told; /* The last number in each share, or 0. */
    bool has_letters;
    event_time written_at;
};

struct member {
    struct courier *courier;
    struct firing *firing;
    struct poster *poster;
    size_t place;
    struct meter *up; /* NULL for a sink's only server. */

    struct request request;
    struct round round;
    bool is_due, is_whole_due; /* For the next round. */
    uint64_t told;             /* The news that it has taken. */
    uint64_t withheld;
    size_t suspects; /* How many requests are to hold one alert only, to find which was refused. */
    uint64_t refused;
    struct post_outcome refusal;
    event_time retry_at, back_off; /* Zero unless the last attempt failed. */
    struct log_limit limit;
};

static event_time now(const struct member *member) {
    return clock_steady(member->courier->clock);
}

struct member *member_new(const struct post_settings *post, size_t place, struct courier *courier,
                          struct firing *firing, struct error *err) {
    struct poster *poster = poster_new(post, courier->clock, err);
    if (!poster) return NULL;
    struct member *member = alloc_bytes(sizeof *member);
    *member = (struct member){courier, firing, poster, place, .told = firing_last(firing)};
    if (place) {
        char label[24];
        snprintf(label, sizeof label, "%zu", place);
        member->up =
            meters_use(stage_meters(courier->stage), &UP, (const char *[]){courier->terms->name, label});
        meter_set(member->up, 1);
    }
    return member;
}

void member_free(struct member *member) {
    poster_free(member->poster);
    buffer_fini(&member->request.body);
    free(member);
}

void member_renew(struct member *member, bool is_whole) {
    member->is_due = true;
    member->is_whole_due |= is_whole;
}

void member_withhold(struct member *member, uint64_t last) {
    member->withheld = last;
}

event_time member_rest(const struct member *member) {
    return member_is_down(member) ? time_max(member->retry_at - now(member), 0) : 0;
}

bool member_is_busy(const struct member *member) {
    return poster_is_busy(member->poster);
}

bool member_is_down(const struct member *member) {
    return member->back_off != 0;
}

bool member_is_behind(const struct member *member) {
    return firing_next(member->firing, member->told, firing_last(member->firing), SELECT_ALL) != 0;
}

event_time member_letters_written_at(const struct member *member) {
    bool has_oldest = member_is_busy(member) && member->request.told > firing_last(member->firing);
    return has_oldest ? member->request.written_at : TIME_MIN;
}

const char *member_refusal(const struct member *member) {
    return member->refused > firing_last(member->firing) ? member->refusal.why : NULL;
}

/* ---- Rounds */

static void start_round(struct member *member, bool is_whole) {
    member->round = (struct round){PASS_FIRING, .last = firing_last(member->firing),
                                   .is_whole = is_whole || member->is_whole_due};
    member->is_due = member->is_whole_due = false;
}

/* After a failure the server may know nothing, so a whole round takes the place of its news. A pass over what
 * is firing goes on and is then repeated, since frequent failures would otherwise keep it from its end. */
static void catch_up(struct member *member) {
    struct round *round = &member->round;
    member->told = firing_last(member->firing);
    if (round->pass == PASS_FIRING && round->done) {
        *round = (struct round){PASS_FIRING, round->done, member->told, .is_whole = true, .has_failed = true};
    } else {
        start_round(member, true);
    }
}

/* The next alert of the present pass, or 0. */
static uint64_t next_of_pass(const struct member *member, uint64_t after) {
    const struct round *round = &member->round;
    if (round->pass == PASS_NONE) return 0;
    if (round->pass == PASS_FIRING) return firing_next(member->firing, after, round->last, SELECT_FIRING);
    return firing_next(member->firing, MAX(after, member->withheld), round->last,
                       round->is_whole ? SELECT_ALL ^ SELECT_FIRING : SELECT_JUST_ENDED);
}

/* Goes on to a pass that has something to send, if any is due. */
static void find_pass(struct member *member) {
    struct round *round = &member->round;
    while (!next_of_pass(member, round->done)) {
        if (round->has_failed) {
            start_round(member, true);
        } else if (round->pass == PASS_FIRING) {
            *round = (struct round){PASS_ENDED, .last = round->last, .is_whole = round->is_whole};
        } else if (member->is_due) {
            start_round(member, false);
        } else {
            round->pass = PASS_NONE;
            return;
        }
    }
}

/* ---- Requests */

static bool has_room(const struct member *member, size_t in_share) {
    const struct request *request = &member->request;
    if (member->suspects) return !request->count;
    return in_share < SHARE_MAX && (!in_share || request->body.size < REQUEST_BYTES);
}

static struct buffer *next_item(struct request *request) {
    if (request->count++) buffer_add_char(&request->body, ',');
    return &request->body;
}

static void add_renewals(struct member *member) {
    struct request *request = &member->request;
    uint64_t number = member->round.done;
    for (size_t count = 0; has_room(member, count) && (number = next_of_pass(member, number)); count++) {
        firing_write(member->firing, next_item(request), number);
        request->renewed = number;
    }
}

static void add_news(struct member *member) {
    struct request *request = &member->request;
    uint64_t last = firing_last(member->firing), number = member->told;
    size_t count = 0;
    for (; has_room(member, count) && (number = firing_next(member->firing, number, last, SELECT_ALL));
         count++) {
        firing_write(member->firing, next_item(request), number);
        request->told = number;
    }
    const GList *letter = member_refusal(member) ? NULL : member->courier->letters.all.head;
    for (; letter && has_room(member, count); letter = letter->next, count++) {
        request->told = ++last;
        request->has_letters = true;
        firing_write_letter(member->firing, next_item(request), last, letter_body(letter->data),
                            request->written_at);
    }
}

/* A server that is down is sent even an empty list, which shows when it is back. While requests hold one
 * alert, the shares take turns. */
void member_start(struct member *member, event_time written_at) {
    struct request *request = &member->request;
    if (member_is_down(member)) catch_up(member);
    find_pass(member);
    *request = (struct request){request->body, .written_at = written_at};
    request->body.size = 0;
    buffer_add_char(&request->body, '[');
    bool is_news_first = member->suspects % 2;
    if (is_news_first) add_news(member);
    add_renewals(member);
    if (!is_news_first) add_news(member);
    buffer_add_char(&request->body, ']');
    if (request->count || member_is_down(member))
        poster_start(member->poster, buffer_text(&request->body), NULL);
}

/* ---- Answers */

static void note_failure(struct member *member, const struct post_outcome *outcome) {
    const struct sink_terms *terms = member->courier->terms;
    member->retry_at = now(member) + courier_back_off(&member->back_off, outcome->wait);
    if (!member->up) return;
    meter_set(member->up, 0);
    log_limited(terms->log, &member->limit, "member %zu of sink %s does not take alerts: %s", member->place,
                terms->name, outcome->why);
}

static void note_answer(struct member *member) {
    const struct sink_terms *terms = member->courier->terms;
    if (member->up && member_is_down(member)) {
        meter_set(member->up, 1);
        log_write(terms->log, LOG_INFO, "member %zu of sink %s works again", member->place, terms->name);
    }
    member->retry_at = member->back_off = 0;
}

/* The request's alerts are not sent again before the next round. */
static void pass_over(struct member *member) {
    const struct request *request = &member->request;
    if (request->renewed) member->round.done = request->renewed;
    if (request->told) member->told = request->told;
}

static void note_refusal(struct member *member, const struct post_outcome *outcome) {
    struct courier *courier = member->courier;
    if (member->request.has_letters) {
        member->refused = member->request.told;
        member->refusal = *outcome;
    } else if (member->request.count) {
        pass_over(member);
        meter_add(courier->meters.failures, 1);
        log_limited(courier->terms->log, &member->limit, "sink %s refuses to renew an alert, with %s",
                    courier->terms->name, outcome->why);
    }
}

struct post_outcome member_advance(struct member *member) {
    const struct request *request = &member->request;
    struct post_outcome outcome = poster_advance(member->poster);
    if (outcome.state == POST_UNDER_WAY) return outcome;
    if (request->count > 1 && (outcome.state == POST_REFUSED || outcome.status == HTTP_TOO_LARGE)) {
        member->suspects = request->count;
        return (struct post_outcome){POST_UNDER_WAY};
    }
    if (outcome.state == POST_FAILED) {
        note_failure(member, &outcome);
        return outcome;
    }
    note_answer(member);
    if (member->suspects) member->suspects--;
    if (outcome.state == POST_REFUSED) {
        note_refusal(member, &outcome);
        courier_delivered(member->courier, 0);
    } else {
        pass_over(member);
        firing_delivered(member->firing, request->told, request->written_at);
    }
    return outcome;
}
