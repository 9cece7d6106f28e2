/* The match operator. */
#include <stdlib.h>

#include "cep/alert/alert.h"
#include "cep/job/routed.h"
#include "cep/job/shared.h"
#include "streams/order/sorter.h"

/* For all tasks together. Beyond it, events wait on disk. */
enum { REPLAY_WAITING_BYTES = 64 << 20, LIVE_WAITING_BYTES = 256 << 20 };

struct matching {
    const struct shared *shared;
    struct stage *stage;
    struct sorter *waiting;
    struct evaluator evaluator;
    struct matcher *matcher;
    struct alert_writer writer;
    struct interest *interests;
};

static void on_match(void *context, const struct match *match) {
    struct matching *matching = context;
    if (match->rule->syntax->quiet) return;
    struct record alert = alert_write(&matching->writer, match);
    matching->shared->tally->alerts++;
    stage_emit(matching->stage, &alert);
}

static void *open_matching(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    const struct setup *setup = ((const struct shared *)settings)->setup;
    struct matching *matching = alloc_bytes(sizeof *matching);
    *matching =
        (struct matching){.shared = settings,
                          .stage = stage,
                          .waiting = sorter_new((setup->live ? LIVE_WAITING_BYTES : REPLAY_WAITING_BYTES) /
                                                stage_parallelism(stage)),
                          .interests = alloc_zeroed(setup->rules->count, sizeof(struct interest))};
    evaluator_init(&matching->evaluator, setup->stream_names);
    alert_writer_init(&matching->writer, setup);
    matching->matcher = matcher_new(&matching->evaluator, on_match, matching);
    return matching;
}

static void close_matching(void *self) {
    struct matching *matching = self;
    matching->shared->tally->regexes_given_up += matching->evaluator.regexes_given_up;
    matcher_free(matching->matcher);
    alert_writer_fini(&matching->writer);
    evaluator_fini(&matching->evaluator);
    sorter_free(matching->waiting);
    free(matching->interests);
    free(matching);
}

static void check_disk(const struct matching *matching) {
    if (sorter_failure(matching->waiting)) stage_fail(matching->stage, sorter_failure(matching->waiting));
}

static void hold(void *self, const struct record *record) {
    sorter_add(((struct matching *)self)->waiting, record);
    check_disk(self);
}

static void feed(struct matching *matching, const struct routed *routed) {
    uint32_t index = stage_index(matching->stage), parallelism = stage_parallelism(matching->stage);
    size_t count = 0;
    for (const struct route *route = routed->routes; route < routed->routes + routed->route_count; route++) {
        if (key_owner(route->key_hash, parallelism) != index) continue;
        struct text key = {routed_keys(routed) + route->key_offset, route->key_size};
        matching->interests[count++] = (struct interest){matching->shared->setup->rules->rules[route->rule],
                                                         route->gates, key, route->key_hash};
    }
    matcher_feed(matching->matcher, routed_event(routed), matching->interests, count);
}

/* A match that waits in a skip queue keeps its time, so it holds the alerts' watermark back. */
static void advance(void *self, event_time watermark) {
    struct matching *matching = self;
    for (const struct record *record; (record = sorter_next(matching->waiting, watermark));)
        feed(matching, record->data);
    check_disk(matching);
    if (stage_failed(matching->stage)) return;
    matcher_advance(matching->matcher, time_add(watermark, -1));
    stage_watermark(matching->stage, time_min(watermark, matcher_earliest_waiting(matching->matcher)));
}

static void end(void *self, struct ending ending) {
    struct matching *matching = self;
    if (!ending.stopped) {
        advance(self, ending.watermark);
        if (!stage_failed(matching->stage))
            matching->shared->tally->pending += matcher_finish(matching->matcher);
    }
    stage_end(matching->stage, ending);
}

const struct operator_type match_operator = {
    .open = open_matching, .close = close_matching, .record = hold, .watermark = advance, .end = end};
