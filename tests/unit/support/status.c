#include "tests/unit/support/status.h"

#include "base/text/buffer.h"

char *problems_at(struct meters *meters, event_time started_at, event_time now) {
    struct meter_snapshot snapshot;
    snapshot_init(&snapshot, meters, started_at);
    snapshot.now = now;
    json_t *problems = snapshot_problems(&snapshot);
    struct buffer all = {0};
    for (size_t i = 0; i < json_array_size(problems); i++)
        buffer_printf(&all, "%s%s", i ? " | " : "", json_string_value(json_array_get(problems, i)));
    json_decref(problems);
    snapshot_fini(&snapshot);
    return (char *)buffer_string(&all);
}
