#include "cep/sinks/kinds.h"

#include "connectors/sink/delivery.h"

const struct sink_kind *const sink_kinds[] = {&topic_sink_kind,
                                              &status_sink_kind,
                                              &webhook_sink_kind,
                                              &alertmanager_sink_kind,
                                              &file_sink_kind,
                                              &stdout_sink_kind,
                                              NULL};

struct binding sink_binding(const struct setup *setup, const struct sink_setup *sink,
                            struct sink_options options) {
    if (!sink->destination) return stdout_binding(setup, options);
    struct delivery_settings settings = {options, sink->destination, sink->settings};
    return (struct binding){delivery_operator(sink->destination),
                            arena_copy(setup->arena, &settings, sizeof settings)};
}
