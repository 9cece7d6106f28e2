/* Broadcast events between operators of different parallelism. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/containers/hash.h"
#include "streams/runtime/job.h"
#include "tests/unit/support/harness.h"

enum { SENDERS = 3, RECEIVERS = 2, RECORDS = 5000, EVERY = 250, PAYLOAD_WORDS = 64 };

/* How many records its sender had sent to each receiver. It travels as text, to show a codec. */
struct census {
    unsigned sent[RECEIVERS];
};

static void encode(struct buffer *out, const void *event) {
    const struct census *census = event;
    buffer_printf(out, "%u %u", census->sent[0], census->sent[1]);
}

static const void *decode(struct text bytes, struct arena *arena) {
    struct census *census = arena_alloc(arena, sizeof *census);
    char *rest = arena_copy(arena, bytes.data, bytes.size);
    for (size_t i = 0; i < RECEIVERS; i++) census->sent[i] = (unsigned)strtoul(rest, &rest, 10);
    return census;
}

static const struct broadcast_type census_type = {.name = "census", .encode = encode, .decode = decode};
static const struct broadcast_type mark_type = {.name = "mark", .plain_size = sizeof(uint64_t)};

struct results {
    _Atomic unsigned in_place, aligned, echoes, faults;
};

struct party {
    struct results *results;
    struct stage *stage;
    uint64_t count;
    struct census census;
    unsigned received[SENDERS];
};

static void *open_party(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    struct party *party = alloc_bytes(sizeof *party);
    *party = (struct party){.results = (struct results *)settings, .stage = stage};
    return party;
}

/* The last sender ends half-way, which must not hold up the alignment of the others. */
static bool produce(void *self, struct pause *pause) {
    (void)pause;
    struct party *source = self;
    uint64_t payload[PAYLOAD_WORDS] = {stage_index(source->stage)},
             key = hash_bytes(&source->count, sizeof source->count);
    stage_emit_keyed(source->stage, &(struct record){.data = payload, .size = sizeof payload}, &key, 1);
    source->census.sent[key_owner(key, RECEIVERS)]++;
    if (++source->count % EVERY == 0) {
        stage_broadcast(source->stage, &census_type, &source->census);
        stage_broadcast(source->stage, &mark_type, &source->count);
    }
    if (source->count == (*payload == SENDERS - 1 ? RECORDS / 2 : RECORDS))
        stage_end(source->stage, (struct ending){0});
    return true;
}

/* Each record is echoed to a peer, far more than the channels hold. */
static void consume(void *self, const struct record *record) {
    struct party *sink = self;
    uint64_t key = hash_bytes(sink->received, sizeof sink->received);
    sink->received[*(const uint64_t *)record->data]++;
    for (int i = 0; i < 10; i++) stage_emit_keyed(sink->stage, record, &key, 1);
}

static void count_echo(void *self, const struct record *record) {
    (void)record;
    ((struct party *)self)->results->echoes++;
}

static void on_census(void *self, const struct broadcast *copy, size_t count) {
    struct party *sink = self;
    sink->results->in_place +=
        count == 1 &&
        ((const struct census *)copy->event)->sent[stage_index(sink->stage)] == sink->received[copy->sender];
}

static void on_marks(void *self, const struct broadcast *copies, size_t count) {
    struct party *sink = self;
    sink->count += EVERY;
    sink->results->aligned++;
    sink->results->faults += count != (sink->count <= RECORDS / 2 ? SENDERS : SENDERS - 1);
    for (size_t i = 0; i < count; i++)
        sink->results->faults += copies[i].sender != i || *(const uint64_t *)copies[i].event != sink->count;
}

static void events_keep_their_place_and_align(void **state) {
    (void)state;
    static const struct subscription subscriptions[] = {
        {&census_type, DELIVER_EACH, on_census}, {&mark_type, DELIVER_ALIGNED, on_marks}, {0}};
    static const struct operator_type source = {.open = open_party, .close = free, .work = produce};
    static const struct operator_type sink = {.open = open_party,
                                              .close = free,
                                              .record = consume,
                                              .feedback = count_echo,
                                              .subscriptions = subscriptions};
    struct results results = {0};
    struct graph graph = {0};
    struct error err;
    graph_add_node(&graph, "source", SENDERS);
    graph_add_edge(&graph, 0, graph_add_node(&graph, "sink", RECEIVERS), EDGE_KEYED);
    graph_add_edge(&graph, 1, 1, EDGE_KEYED);
    struct job_options options = {.clock = clock_system(), .meters = meters_new()};
    struct job *job =
        job_lay_out(&graph, (struct binding[]){{&source, &results}, {&sink, &results}}, &options, &err);
    assert_non_null(job);
    if (job) job_launch(job);
    assert_true(job && job_finish(job, &err));
    meters_free(options.meters);
    graph_fini(&graph);
    unsigned sent = RECORDS * (SENDERS - 1) + RECORDS / 2;
    assert_int_equal(results.in_place, sent / EVERY * RECEIVERS);
    assert_int_equal(results.aligned, RECORDS / EVERY * RECEIVERS);
    assert_int_equal(results.echoes, sent * 10);
    assert_int_equal(results.faults, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(events_keep_their_place_and_align)};
    return RUN_TESTS(tests);
}
