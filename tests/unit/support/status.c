#include "tests/unit/support/status.h"

#include "base/text/buffer.h"

char *problems_at(struct meters *meters, event_time started_at, event_time now) {
    struct readings readings;
    readings_init(&readings, meters, started_at);
    readings.now = now;
    json_t *problems = readings_problems(&readings);
    struct buffer all = {0};
    for (size_t i = 0; i < json_array_size(problems); i++)
        buffer_printf(&all, "%s%s", i ? " | " : "", json_string_value(json_array_get(problems, i)));
    json_decref(problems);
    readings_fini(&readings);
    return (char *)buffer_string(&all);
}
