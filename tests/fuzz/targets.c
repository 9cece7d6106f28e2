/* libFuzzer targets for the parsers that are weir's own. FUZZ_TARGET names the one to run. */
#include <stdlib.h>

#include "cep/job/pipeline.h"
#include "cep/updates/message.h"
#include "connectors/format/avro.h"
#include "streams/transport/batch.h"

static FILE *silence(void) {
    return fopen("/dev/null", "we");
}

static void fuzz_rules(struct text input) {
    struct catalog *catalog = catalog_new();
    struct ruleset *rules = ruleset_new(catalog);
    struct diagnostics diagnostics = {0};
    ruleset_parse(rules, &(struct source){"fuzz.cep", input}, &diagnostics);
    ruleset_compile(rules, &diagnostics);
    diagnostics_fini(&diagnostics);
    ruleset_free(rules);
    catalog_free(catalog);
}

/* What is read must be written back as the same time. */
static void fuzz_times(struct text input) {
    struct buffer text = {0};
    event_time time = 0, again = 0;
    duration_parse(input, &time);
    timestamp_parse(&(struct time_style){.format = "%d/%b/%Y:%H:%M:%S.%f %z"}, &(struct zone_day){0},
                    value_of_text(VALUE_STRING, input), &(struct timestamp){0});
    if (!timestamp_read(value_of_text(VALUE_STRING, input), &time)) return;
    time_format(&text, time);
    INVARIANT(timestamp_read(value_of_text(VALUE_STRING, buffer_text(&text)), &again) && again == time);
    buffer_fini(&text);
}

/* Each line is a message. */
static void fuzz_messages(struct text input) {
    struct job_spec spec;
    job_spec_init(&spec, false);
    struct rule_registry *registry = rule_registry_new(&spec);
    for (const char *at = input.data, *end = at + input.size; at < end;) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        struct text line = {at, (size_t)((line_end ? line_end : end) - at)};
        struct diagnostics diagnostics = {0};
        event_time time = TIME_MIN;
        json_t *message = message_parse(line, &time, &diagnostics);
        if (message) message_commit(registry, message, time, "fuzz", &diagnostics);
        json_decref(message);
        diagnostics_fini(&diagnostics);
        at += line.size + 1;
    }
    rule_registry_seal(registry);
    rule_registry_free(registry);
    job_spec_fini(&spec);
}

static void fuzz_batches(struct text input) {
    struct buffer copy = {0};
    enum item_type type = ITEM_RECORD;
    size_t size = input.size;
    for (struct record record; batch_next(&input, &type, &record);) batch_add(&copy, type, &record);
    INVARIANT(copy.size + input.size == size);
    buffer_fini(&copy);
}

/* Bytes that fit a schema must become valid JSON. */
static void read_avro(const struct avro_schema *schema, struct text input) {
    struct buffer text = {0};
    json_error_t fault;
    if (!avro_write_json(&text, 1 << 16, schema, input)) {
        json_t *json = json_loadb(text.data, text.size,
                                  JSON_ALLOW_NUL | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &fault);
        INVARIANT(json || json_error_code(&fault) == json_error_null_byte_in_key);
        json_decref(json);
    }
    buffer_fini(&text);
}

/* A schema, a line break, and bytes to read with it. */
static void fuzz_schemas(struct text input) {
    const char *end = memchr(input.data, '\n', input.size);
    if (!end) return;
    struct arena *arena = arena_new();
    size_t size = (size_t)(end - input.data);
    const char *written = arena_copy(arena, input.data, size);
    const struct avro_schema *schema = avro_schema_parse(arena, &written, 1, &(struct error){0});
    if (schema) read_avro(schema, (struct text){end + 1, input.size - size - 1});
    arena_free(arena);
}

/* The schema has every type. */
static void fuzz_avro(struct text input) {
    static const char *const written =
        "{\"type\":\"record\",\"name\":\"R\",\"fields\":[{\"name\":\"f\",\"type\":[\"null\",\"boolean\","
        "\"int\",\"long\","
        "\"float\",\"double\",\"string\",\"R\",{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"scale\":3},"
        "{\"type\":\"fixed\",\"name\":\"F\",\"size\":2},{\"type\":\"enum\",\"name\":\"E\",\"symbols\":[\"A\"]"
        "},"
        "{\"type\":\"array\",\"items\":\"R\"},{\"type\":\"map\",\"values\":{\"type\":\"array\",\"items\":"
        "\"null\"}}]}]}";
    static struct arena *arena;
    static const struct avro_schema *schema;
    if (!arena) schema = avro_schema_parse(arena = arena_new(), &written, 1, &(struct error){0});
    read_avro(schema, input);
}

/* Checksums are not tested in this build. A job restores the checkpoint, finds its input empty, and drains.
 */
static void fuzz_checkpoints(struct text input) {
    struct error err;
    struct checkpoint *checkpoint = checkpoint_parse(input, &(bool){false}, &err);
    if (!checkpoint) return;
    struct job_spec spec;
    struct pipeline pipeline;
    job_spec_init(&spec, false);
    spec.log.file = silence();
    spec.parallelism = 1;
    spec.drain = true;
    spec_add_file(&spec, spec_stream(&spec, "events"), "/dev/null");
    pipeline_init(&pipeline, &spec);
    stream_extend_schema(spec.streams[0], catalog_schema(rule_registry_catalog(pipeline.shared.registry)));
    if (coordinator_restore(pipeline.coordinator, &spec, checkpoint, &err) &&
        pipeline_start(&pipeline, -1, &err))
        job_finish(pipeline.job, &err);
    pipeline_fini(&pipeline);
    fclose(spec.log.file);
    job_spec_fini(&spec);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct {
        const char *name;
        void (*run)(struct text input);
    } targets[] = {{"rules", fuzz_rules},
                   {"times", fuzz_times},
                   {"messages", fuzz_messages},
                   {"batches", fuzz_batches},
                   {"avro", fuzz_avro},
                   {"schemas", fuzz_schemas},
                   {"checkpoints", fuzz_checkpoints}};
    const char *wanted = getenv("FUZZ_TARGET");
    size_t index = 0;
    while (index < COUNT_OF(targets) && (!wanted || strcmp(wanted, targets[index].name) != 0)) index++;
    INVARIANT(index < COUNT_OF(targets));
    targets[index].run((struct text){(const char *)data, size});
    return 0;
}
