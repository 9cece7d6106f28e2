/* The delivery loop, with a clock that the test advances and a destination that only notes what it is sent.
 *
 * A script is a series of steps, and the loop runs once after each:
 *
 *     a, b, ...   a record with that body          D, U   the destination goes down, or comes up
 *     1, 2, ...   so many tenths of a second pass  H      it asks for a pause of a minute
 *     B, F        a barrier, or the final one      R      it refuses whatever it is sent
 *     C           the last checkpoint is complete  |      a crash, and a start from the last checkpoint
 *     P           the records a and b at once
 *
 * The trace has the body of each attempt, followed by `!` if it failed, and a dot for each step. The job ends
 * with the script, and the clock then runs by itself. */
#include "connectors/sink/delivery.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdlib.h>

#include "connectors/kafka/sink/sink.h"
#include "connectors/sink/log_writer.h"
#include "streams/runtime/job.h"
#include "tests/unit/support/harness.h"

struct experiment {
    struct clock clock; /* First, so that a pointer to it is one to the experiment. */
    event_time now;
    const char *script;
    char mode;
    bool is_ending;
    struct stage *source;
    struct delivery_context *delivery;
    struct checkpoint *checkpoint, *restored;
    struct buffer trace;
};

static event_time read_clock(const struct clock *clock) {
    return ((const struct experiment *)clock)->now;
}

static void keep_open(void *self) {
    (void)self;
}

/* ---- The destination */

static void *open_destination(const void *settings, struct delivery_context *delivery, struct error *err) {
    (void)err;
    struct experiment *experiment = (struct experiment *)settings;
    experiment->delivery = delivery;
    return experiment;
}

static event_time send_oldest(void *self) {
    struct experiment *experiment = self;
    struct outbox_entry *entry = delivery_due(experiment->delivery);
    if (!entry) return TIME_MAX;
    buffer_add_text(&experiment->trace, entry->body);
    if (experiment->mode != 'U') buffer_add_char(&experiment->trace, '!');
    switch (experiment->mode) {
    case 'U': delivery_succeeded(experiment->delivery, entry); break;
    case 'R': delivery_refused(experiment->delivery, entry, "a no"); break;
    default: delivery_failed(experiment->delivery, "it is down", experiment->mode == 'H' ? MINUTE : 0);
    }
    return 0;
}

/* A drain runs no steps, so the time has to pass here. */
static event_time pass_time(void *self) {
    struct experiment *experiment = self;
    if (experiment->is_ending) experiment->now += 4 * SECOND;
    return 0;
}

#define FAKE .open = open_destination, .close = keep_open, .send = send_oldest, .poll = pass_time
static const struct destination_type backing_off = {FAKE}, steady = {.retry_interval = SECOND, FAKE},
                                     transactional = {.is_transactional = true, FAKE};

/* ---- The source */

static void *open_source(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    struct experiment *experiment = (struct experiment *)settings;
    experiment->source = stage;
    return experiment;
}

static void emit(struct stage *stage, char body) {
    struct buffer packed = {0};
    sink_record_pack(&packed, &(struct sink_record){"rule", text_of("key"), .body = {&body, 1}, 1});
    stage_emit(stage, &(struct record){.data = packed.data, .size = packed.size});
    buffer_fini(&packed);
}

static void start_checkpoint(struct experiment *experiment, bool is_final) {
    uint64_t number = experiment->checkpoint ? experiment->checkpoint->number + 1 : 1;
    checkpoint_free(experiment->checkpoint);
    experiment->checkpoint = checkpoint_new(number);
    experiment->checkpoint->is_final = experiment->is_ending = is_final;
    stage_start_checkpoint(experiment->source, experiment->checkpoint);
    experiment->is_ending = false;
}

static bool take_step(void *self, struct pause *pause) {
    (void)pause;
    struct experiment *experiment = self;
    char step = *experiment->script;
    experiment->is_ending = !step;
    buffer_add_char(&experiment->trace, step == '|' ? '|' : '.');
    if (step) experiment->script++;
    if (!step) {
        stage_end(experiment->source, (struct ending){.stopped = true});
    } else if (step == '|') {
        experiment->mode = 'U';
        stage_fail(experiment->source, &(struct error){"crash"});
        delivery_pause(experiment->delivery, NULL, DAY);
    } else if (step == 'B' || step == 'F') {
        start_checkpoint(experiment, step == 'F');
    } else if (step == 'C') {
        stage_complete_checkpoint(experiment->source, experiment->checkpoint->number);
    } else if (step == 'P') {
        emit(experiment->source, 'a');
        emit(experiment->source, 'b');
    } else if (is_digit(step)) {
        experiment->now += (step - '0') * 100 * MILLISECOND;
    } else if (step >= 'a') {
        emit(experiment->source, step);
    } else {
        experiment->mode = step;
    }
    return true;
}

/* ---- Cases */

static void add_meter(void *report, const struct meter *meter) {
    if (!strncmp(meter->family->name, "weir_sink_", 10) && !strstr(meter->family->name, "_seconds") &&
        !strstr(meter->family->name, "_bytes"))
        fprintf(report, "%s=%d ", meter->family->name + 10, (int)meter->value);
}

/* Writes the log, the job's failure and the meters to the report. True if the job crashed. */
static bool run_job(struct experiment *experiment, const struct destination_type *type,
                    const void *destination, FILE *report) {
    enum { TWO_ENTRIES_BYTES = 300 };
    static const struct operator_type source = {.open = open_source, .close = keep_open, .work = take_step};
    _Atomic uint64_t parked = 0;
    struct log log = {.file = report};
    struct alert_log *alerts =
        alert_log_new(&(struct alert_log_options){"alerts", .log = &log, .retention = DAY});
    struct sink_options sink = {"out",
                                TWO_ENTRIES_BYTES,
                                &log,
                                experiment->restored,
                                .alerts = alerts,
                                .hold = alert_log_add_hold(alerts),
                                .parked = &parked};
    struct removed_settings writer = {.options = sink};
    writer.options.hold = alert_log_add_hold(alerts);
    struct delivery_settings settings = {sink, type, destination};
    struct graph graph = {0};
    graph_add_node(&graph, "source", 1);
    graph_add_edge(&graph, 0, graph_add_node(&graph, "log", 1), EDGE_FORWARD);
    graph_add_edge(&graph, 1, graph_add_node(&graph, "sink", 1), EDGE_FORWARD);
    struct job_options options = {.clock = &experiment->clock, .meters = meters_new()};
    struct binding bindings[] = {
        {&source, experiment}, {&log_writer_operator, &writer}, {delivery_operator(type), &settings}};
    struct error err;
    struct job *job = job_lay_out(&graph, bindings, &options, &err);
    if (job) job_launch(job);
    bool ok = job && job_finish(job, &err);
    if (!ok) fprintf(report, "failed: %s\n", err.message);
    meters_visit(options.meters, add_meter, report);
    meters_free(options.meters);
    graph_fini(&graph);
    alert_log_free(alerts);
    return !ok && !strcmp(err.message, "crash");
}

static void scripts_give_their_traces(void **state) {
    (void)state;
    static const struct {
        const char *name;
        const struct destination_type *type;
        const char *script, *trace, *report;
    } cases[] = {
        {"records go at once", &backing_off, "ab", ".a.b.",
         "delivered_total=2 dropped_total=0 failures_total=0 parked_alerts=0 undelivered_alerts=0 up=1"},
        {"the back-off doubles", &backing_off, "Da1232U73", "..a!..a!..a!...a.", "sink out works again"},
        {"a success resets it", &backing_off, "Da3U5Db3U5", "..a!.a!..a..b!.b!..b.", "failures_total=4"},
        {"order survives an outage", &backing_off, "DabU3", "..a!...a.b", "delivered_total=2"},
        {"a fixed interval", &steady, "Da91U91", "..a!..a!...a.",
         "sink out does not take alerts, which are kept and tried again: it is down"},
        {"a pause that is asked for", &backing_off, "HaU99F", "..a!.....",
         "tried again in 60.0 s: it is down"},
        {"a refusal parks one", &backing_off, "RaUb", "..a!..b.",
         "delivered_total=1 dropped_total=0 failures_total=1 parked_alerts=1 undelivered_alerts=0 up=1"},
        {"the log has what is beyond the limit", &backing_off, "DabcU3", "..a!....a.bc", "delivered_total=3"},
        {"a stop keeps the rest", &backing_off, "DaF", "..a!.a!a!a!.",
         "stopped with 1 record that sink out has not taken; the next start sends them"},
        {"or fails without a checkpoint", &backing_off, "Da", "..a!.a!a!a!",
         "failed: stopped with 1 record that sink out has not taken\n"
         "delivered_total=0 dropped_total=0 failures_total=4 parked_alerts=0 undelivered_alerts=1 up=0"},
        {"a stop has a time limit", &backing_off, "DabcdeUF", "..a!......abcd.", "stopped with 1 record"},
        {"but not while the rest would be lost", &backing_off, "DabcdeU", "..a!......abcde",
         "undelivered_alerts=0"},
        {"a record after the final barrier", &backing_off, "FDaU", "...a!..a", "delivered_total=1"},
        {"a checkpoint has the undelivered", &backing_off, "aDbBc|d", ".a..b!..|.b.d", "delivered_total=2"},
        {"a transaction awaits its checkpoint", &transactional, "aBbC1BC", "....a...b.", "delivered_total=2"},
        {"also after a crash", &transactional, "aBb|1C", "...|..a.", "delivered_total=1"},
        {"and at a stop", &transactional, "aF", "...",
         "stopped with alerts that sink out has not taken; the next start sends them"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct experiment experiment = {{read_clock, read_clock}, DAY, cases[i].script, .mode = 'U'};
        char *report = NULL;
        size_t size = 0;
        FILE *file = open_memstream(&report, &size);
        if (run_job(&experiment, cases[i].type, &experiment, file)) {
            experiment.restored = experiment.checkpoint;
            run_job(&experiment, cases[i].type, &experiment, file);
        }
        fclose(file);
        checkpoint_free(experiment.checkpoint);
        expect_text(cases[i].name, (char *)buffer_string(&experiment.trace), cases[i].trace);
        expect_part(cases[i].name, report, cases[i].report);
    }
}

static char *first_value(const struct kafka_sink_settings *settings, const struct log *log) {
    enum { TIMEOUT_MS = 30000 };
    static const struct property as_the_mock_needs[] = {{"allow.auto.create.topics", "true"}, {NULL, NULL}};
    struct kafka_client reader;
    struct kafka_role role = {
        .type = RD_KAFKA_CONSUMER, .defaults = as_the_mock_needs, .chosen = &settings->properties};
    assert_true(kafka_client_open(&reader, &role, log, &(struct error){""}));
    rd_kafka_topic_t *topic = rd_kafka_topic_new(reader.handle, settings->topic, NULL);
    rd_kafka_consume_start(topic, 0, 0);
    rd_kafka_message_t *message = rd_kafka_consume(topic, 0, TIMEOUT_MS);
    INVARIANT(message && !message->err);
    char *value = strndup(message->payload, message->len);
    rd_kafka_message_destroy(message);
    rd_kafka_consume_stop(topic, 0);
    rd_kafka_topic_destroy(topic);
    kafka_client_close(&reader);
    return value;
}

/* The destination is the real one here, with librdkafka's mock broker. That finds the first batch too large,
 * and the topic may have taken a later one by the time that the sink hears of it. */
static void a_refused_status_is_not_sent_again_if_its_key_has_a_newer_one(void **state) {
    (void)state;
    enum { API_PRODUCE = 0 };
    static const struct property mock[] = {{"test.mock.num.brokers", "1"}, {NULL, NULL}};
    struct log log = {.file = stderr};
    struct kafka_client owner;
    struct kafka_role role = {.type = RD_KAFKA_PRODUCER, .defaults = mock, .chosen = &(struct properties){0}};
    assert_true(kafka_client_open(&owner, &role, &log, &(struct error){""}));
    rd_kafka_mock_cluster_t *cluster = rd_kafka_handle_mock_cluster(owner.handle);
    rd_kafka_mock_topic_create(cluster, "status", 1, 1);
    rd_kafka_mock_push_request_errors(cluster, API_PRODUCE, 1, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
    struct property servers = {"bootstrap.servers", rd_kafka_mock_cluster_bootstraps(cluster)};
    struct kafka_sink_settings settings = {"status", .properties = {&servers, 1}};

    struct experiment experiment = {*clock_system(), .script = "P"};
    char *report = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&report, &size);
    run_job(&experiment, &kafka_status_destination, &settings, file);
    fclose(file);
    buffer_fini(&experiment.trace);
    expect_text("the topic", first_value(&settings, &log), "b,\"state\":\"fired\"}");
    expect_part("the meters", report, "delivered_total=1 dropped_total=0");
    kafka_client_close(&owner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scripts_give_their_traces),
        cmocka_unit_test(a_refused_status_is_not_sent_again_if_its_key_has_a_newer_one)};
    return RUN_TESTS(tests);
}
