/* The sink `stdout`, which is the only one without an outbox. */
#include "cep/sinks/kinds.h"
#include "connectors/file/print.h"

/* It allows the other keys of a topic's sink, which are checked and have no effect. */
static void read_stdout_sink(struct setup *setup, struct setting setting, struct sink_setup *sink) {
    topic_sink_kind.read(setup, setting, sink);
    sink->destination = NULL;
}

const struct sink_kind stdout_sink_kind = {
    {"stdout", "kafka", "delivery"}, read_stdout_sink, .is_flag = true};

struct binding stdout_binding(const struct setup *setup, struct sink_options options) {
    struct print_settings settings = {options, setup->output, setup->readable, .on_record = setup->on_alert,
                                      setup->context};
    return (struct binding){&print_sink, arena_copy(setup->arena, &settings, sizeof settings)};
}
