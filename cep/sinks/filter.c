#include "cep/sinks/filter.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "connectors/sink/sink_record.h"

struct sieve {
    const struct alert_filter *filter;
    struct stage *stage;
};

static bool any_matches(const struct globs *globs, const char *name) {
    for (size_t i = 0; i < globs->count; i++) {
        if (fnmatch(globs->items[i], name, 0) == 0) return true;
    }
    return false;
}

static bool passes(const struct alert_filter *filter, const struct sink_record *sink_record) {
    if (filter->passes_closings && sink_record->role == SINK_RECORD_CLOSES) return true;
    return !(filter->severities_left_out >> sink_record->severity & 1) &&
           (!filter->rules.count || any_matches(&filter->rules, sink_record->label)) &&
           !any_matches(&filter->except, sink_record->label);
}

static void sift(void *self, const struct record *record) {
    const struct sieve *sieve = self;
    struct sink_record sink_record = sink_record_unpack(record);
    if (passes(sieve->filter, &sink_record)) stage_emit(sieve->stage, record);
}

static void *open_sieve(const void *filter, struct stage *stage, struct error *err) {
    (void)err;
    struct sieve *sieve = alloc_bytes(sizeof *sieve);
    *sieve = (struct sieve){filter, stage};
    return sieve;
}

const struct operator_type filter_operator = {
    .attributes = KEEPS_NO_RECORDS, .open = open_sieve, .close = free, .record = sift};
