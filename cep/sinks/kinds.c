#include "cep/sinks/kinds.h"

extern const struct sink_kind topic_sink_kind, status_sink_kind, webhook_sink_kind, alertmanager_sink_kind,
    file_sink_kind, stdout_sink_kind;

const struct sink_kind *const sink_kinds[] = {&topic_sink_kind,
                                              &status_sink_kind,
                                              &webhook_sink_kind,
                                              &alertmanager_sink_kind,
                                              &file_sink_kind,
                                              &stdout_sink_kind,
                                              NULL};
