/* The operator in front of a sink that is to get only some of the alerts. */
#include <fnmatch.h>
#include <stdlib.h>

#include "cep/sinks/kinds.h"
#include "connectors/sink/sink_record.h"

struct filter_stage {
    const struct alert_filter *filter;
    struct stage *stage;
};

static bool any_matches(const struct globs *globs, const char *name) {
    for (size_t i = 0; i < globs->count; i++) {
        if (fnmatch(globs->items[i].text, name, 0) == 0) return true;
    }
    return false;
}

static bool passes(const struct alert_filter *filter, struct sink_record alert) {
    if (filter->passes_closings && (alert.role == SINK_RECORD_CLOSES || sink_record_is_retraction(&alert)))
        return true;
    return !(filter->severities_left_out >> alert.severity & 1) &&
           (!filter->rules.count || any_matches(&filter->rules, alert.label)) &&
           !any_matches(&filter->except, alert.label);
}

static void take_record(void *self, const struct record *record) {
    const struct filter_stage *instance = self;
    if (passes(instance->filter, sink_record_unpack(record))) stage_emit(instance->stage, record);
}

static void *open_filter(const void *filter, struct stage *stage, struct error *err) {
    (void)err;
    struct filter_stage *instance = alloc_bytes(sizeof *instance);
    *instance = (struct filter_stage){filter, stage};
    return instance;
}

const struct operator_type filter_operator = {
    .attributes = KEEPS_NO_RECORDS, .open = open_filter, .close = free, .record = take_record};
