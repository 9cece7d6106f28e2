/* What the planner makes of operators' attributes, and that results do not depend on it. */
#include <stdlib.h>

#include "streams/order/sort.h"
#include "streams/runtime/job.h"
#include "tests/unit/support/harness.h"

enum { RECORDS = 5000, KEYS = 7 };

struct trial {
    struct fast_paths *fast_paths;
    _Atomic uint64_t sent;
    uint64_t word; /* The source's only record. */
    uint64_t sent_at_open, received, uncopied, early, latest[KEYS];
};

struct party {
    struct trial *trial;
    struct stage *stage;
    event_time watermark;
};

static void *open_party(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    struct party *party = alloc_bytes(sizeof *party);
    *party = (struct party){(struct trial *)settings, stage, TIME_MIN};
    return party;
}

static void *open_sink(const void *settings, struct stage *stage, struct error *err) {
    ((struct trial *)settings)->sent_at_open = ((struct trial *)settings)->sent;
    return open_party(settings, stage, err);
}

static bool produce(void *self, struct pause *pause) {
    (void)pause;
    struct party *source = self;
    struct trial *trial = source->trial;
    trial->word = trial->sent % KEYS;
    stage_emit(source->stage,
               &(struct record){(event_time)trial->sent, {0}, &trial->word, sizeof trial->word});
    stage_watermark(source->stage, (event_time)++trial->sent);
    if (trial->sent == RECORDS) stage_end(source->stage, (struct ending){0});
    return true;
}

static void consume(void *self, const struct record *record) {
    struct party *sink = self;
    sink->trial->received++;
    sink->trial->uncopied += record->data == &sink->trial->word;
    sink->trial->early += record->time < sink->watermark;
    sink->trial->latest[*(const uint64_t *)record->data] = (uint64_t)record->time;
}

static void note_watermark(void *self, event_time watermark) {
    ((struct party *)self)->watermark = watermark;
}

static struct text key_of(const struct record *record) {
    return (struct text){record->data, record->size};
}

static event_time stopped_time(const struct clock *clock) {
    (void)clock;
    return 0;
}

/* A source, perhaps a sort, and a sink. */
static void run(struct trial *trial, bool sorts, unsigned sort_attributes, unsigned sink_attributes) {
    static const struct operator_type source = {.open = open_party, .close = free, .work = produce};
    static const struct operator_type sink = {.latest_by = key_of,
                                              .open = open_sink,
                                              .close = free,
                                              .record = consume,
                                              .watermark = note_watermark};
    struct binding bindings[] = {
        {&source, trial}, {&sort_at_end_operator, &(struct sort_settings){1 << 20}}, {0}};
    struct graph graph = {0};
    graph_add_node(&graph, "source", 1);
    if (sorts) graph_add_edge(&graph, 0, graph_add_node(&graph, "sort", 1), EDGE_FORWARD);
    if (sorts) graph.nodes[1].attributes = sort_attributes;
    uint32_t last = graph_add_node(&graph, "sink", 1);
    graph_add_edge(&graph, last - 1, last, EDGE_FORWARD);
    graph.nodes[last].attributes = sink_attributes;
    bindings[last] = (struct binding){&sink, trial};
    struct error err;
    struct job_options options = {.fast_paths = trial->fast_paths,
                                  .clock = &(struct clock){stopped_time, stopped_time},
                                  .meters = meters_new()};
    struct job *job = job_lay_out(&graph, bindings, &options, &err);
    assert_non_null(job);
    if (job) job_launch(job);
    assert_true(job && job_finish(job, &err));
    meters_free(options.meters);
    graph_fini(&graph);
    assert_int_equal(trial->early, 0);
    for (uint64_t time = RECORDS - KEYS; time < RECORDS; time++)
        assert_int_equal(trial->latest[time % KEYS], time);
}

static void only_an_operator_that_keeps_no_records_is_spared_the_copy(void **state) {
    (void)state;
    struct trial with = {0}, without = {0};
    run(&with, false, 0, KEEPS_NO_RECORDS);
    run(&without, false, 0, 0);
    assert_int_equal(with.uncopied, RECORDS);
    assert_int_equal(without.uncopied, 0);
    assert_int_equal(without.received, RECORDS);
}

static void records_are_coalesced_by_key(void **state) {
    (void)state;
    struct trial with = {.fast_paths = fast_paths_new("")},
                 without = {.fast_paths = fast_paths_new("coalesce")};
    run(&with, false, 0, ONLY_LATEST_MATTERS);
    run(&without, false, 0, ONLY_LATEST_MATTERS);
    assert_int_equal(with.received, KEYS);
    assert_int_equal(without.received, RECORDS);
    struct buffer uses = {0}, wanted = {0};
    fast_paths_describe(with.fast_paths, &uses);
    fast_paths_describe(without.fast_paths, &uses);
    buffer_printf(&wanted, " coalesce=%d", RECORDS - KEYS);
    assert_string_equal(buffer_string(&uses), buffer_string(&wanted));
    buffer_fini(&uses);
    buffer_fini(&wanted);
    fast_paths_free(with.fast_paths);
    fast_paths_free(without.fast_paths);
}

static void the_task_after_a_final_sort_starts_late(void **state) {
    (void)state;
    struct trial with = {0}, without = {0};
    run(&with, true, EMITS_ONLY_AT_END, 0);
    run(&without, true, 0, 0);
    assert_int_equal(with.sent_at_open, RECORDS);
    assert_int_equal(without.sent_at_open, 0);
    assert_int_equal(with.received, RECORDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_operator_that_keeps_no_records_is_spared_the_copy),
        cmocka_unit_test(records_are_coalesced_by_key),
        cmocka_unit_test(the_task_after_a_final_sort_starts_late),
    };
    return RUN_TESTS(tests);
}
