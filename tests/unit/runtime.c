/* Chaining, keyed channels, watermarks, back-pressure and failure, with operators that know nothing of rules.
 */
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/containers/hash.h"
#include "streams/graph/plan.h"
#include "streams/runtime/job.h"
#include "streams/transport/channel.h"
#include "tests/unit/support/harness.h"

enum { RECORDS = 30000, PAYLOAD_WORDS = 128 };

struct experiment {
    bool stall, fail;
    _Atomic uint64_t sent, wanted, received, faults, most_ahead, ended;
};

struct party {
    struct experiment *experiment;
    struct stage *stage;
    event_time time;
};

static void *open_party(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    struct party *party = alloc_bytes(sizeof *party);
    *party = (struct party){(struct experiment *)settings, stage, 0};
    return party;
}

/* Each record has two keys, which may or may not have one owner. */
static bool produce(void *self, struct pause *pause) {
    (void)pause;
    struct party *source = self;
    uint64_t keys[PAYLOAD_WORDS] = {hash_bytes(&source->time, sizeof source->time)};
    keys[1] = hash_bytes(keys, sizeof *keys);
    source->experiment->wanted += key_owner(keys[0], 3) == key_owner(keys[1], 3) ? 1 : 2;
    stage_emit_keyed(source->stage, &(struct record){.time = source->time, .data = keys, .size = sizeof keys},
                     keys, 2);
    source->experiment->sent++;
    stage_watermark(source->stage, ++source->time);
    if (source->time == RECORDS)
        stage_end(source->stage, (struct ending){.watermark = RECORDS + stage_index(source->stage)});
    return true;
}

static void consume(void *self, const struct record *record) {
    struct party *sink = self;
    struct experiment *experiment = sink->experiment;
    const uint64_t *keys = record->data;
    uint32_t index = stage_index(sink->stage);
    experiment->faults +=
        record->time < sink->time || (key_owner(keys[0], 3) != index && key_owner(keys[1], 3) != index);
    int64_t ahead = (int64_t)experiment->sent - (int64_t)++experiment->received;
    if (ahead > (int64_t)experiment->most_ahead) experiment->most_ahead = (uint64_t)ahead;
    for (int i = 0; experiment->stall && i < 3; i++) sched_yield();
    if (experiment->fail) stage_fail(sink->stage, &(struct error){"the sink broke"});
}

static void note_watermark(void *self, event_time watermark) {
    struct party *sink = self;
    sink->experiment->faults += watermark <= sink->time;
    sink->time = watermark;
}

static void note_end(void *self, struct ending ending) {
    struct party *sink = self;
    sink->experiment->ended += ending.watermark == RECORDS + 1 && !ending.stopped;
    stage_end(sink->stage, ending);
}

static bool run(struct experiment *experiment, struct error *err) {
    static const struct operator_type source = {.open = open_party, .close = free, .work = produce};
    static const struct operator_type sink = {
        .open = open_party, .close = free, .record = consume, .watermark = note_watermark, .end = note_end};
    struct graph graph = {0};
    graph_add_node(&graph, "source", 2);
    graph_add_edge(&graph, 0, graph_add_node(&graph, "sink", 3), EDGE_KEYED);
    struct job_options options = {.clock = clock_system(), .meters = meters_new()};
    struct job *job =
        job_lay_out(&graph, (struct binding[]){{&source, experiment}, {&sink, experiment}}, &options, err);
    assert_non_null(job);
    if (job) job_launch(job);
    bool ok = job && job_finish(job, err);
    meters_free(options.meters);
    graph_fini(&graph);
    return ok;
}

static void each_owner_gets_one_copy_before_the_watermark(void **state) {
    (void)state;
    struct experiment experiment = {.stall = true};
    struct error err;
    assert_true(run(&experiment, &err));
    assert_int_equal(experiment.received, experiment.wanted);
    assert_int_equal(experiment.faults, 0);
    assert_int_equal(experiment.ended, 3);
    assert_in_range(experiment.most_ahead, 0, 6 * 16 * batch_bytes_for(3) / (PAYLOAD_WORDS * 8));
}

static void a_failure_ends_every_task(void **state) {
    (void)state;
    struct experiment experiment = {.fail = true};
    struct error err;
    assert_false(run(&experiment, &err));
    assert_string_equal(err.message, "the sink broke");
}

static void a_lost_batch_is_noticed(void **state) {
    (void)state;
    struct channel_end sending = {0}, receiving = {0};
    struct error err;
    assert_true(channel_open(&sending, &receiving, "inproc://lossy", 4, &err));
    channel_add(&sending, ITEM_WATERMARK, &(struct record){0});
    nng_msg_free(channel_seal(&sending));
    channel_add(&sending, ITEM_WATERMARK, &(struct record){0});
    nng_msg *batch = channel_seal(&sending);
    while (channel_send(&sending, batch, &err) == CHANNEL_WAIT) sched_yield();
    enum channel_result result = CHANNEL_WAIT;
    while (result == CHANNEL_WAIT) result = channel_receive(&receiving, &batch, &err);
    assert_int_equal(result, CHANNEL_FAILED);
    assert_string_equal(err.message, "batch 0 from task 4 was lost");
    channel_close(&sending);
    channel_close(&receiving);
}

static void only_lone_forward_edges_chain(void **state) {
    (void)state;
    static const uint32_t parallelism[] = {2, 2, 2, 1, 1, 1};
    static const struct edge edges[] = {{0, 1, EDGE_FORWARD},
                                        {1, 2, EDGE_KEYED},
                                        {2, 3, EDGE_FORWARD},
                                        {3, 4, EDGE_FORWARD},
                                        {3, 5, EDGE_FORWARD}};
    struct graph graph = {0};
    for (size_t i = 0; i < COUNT_OF(parallelism); i++) graph_add_node(&graph, "node", parallelism[i]);
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        graph_add_edge(&graph, edges[i].from, edges[i].to, edges[i].kind);
    struct arena *arena = arena_new();
    struct plan plan = plan_of(&graph, arena);
    assert_int_equal(plan.chain_count, 5);
    assert_int_equal(plan.chains[0].node_count, 2);
    assert_int_equal(plan.edge_count, 4);
    arena_free(arena);
    graph_fini(&graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_owner_gets_one_copy_before_the_watermark),
        cmocka_unit_test(a_failure_ends_every_task),
        cmocka_unit_test(a_lost_batch_is_noticed),
        cmocka_unit_test(only_lone_forward_edges_chain),
    };
    return RUN_TESTS(tests);
}
