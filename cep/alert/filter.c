#include "cep/alert/filter.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "connectors/sink/sink_record.h"

const char *const severity_names[] = {"info", "low", "medium", "high", "critical", NULL};

/* Every alert comes here, and the first letters differ. */
uint8_t severity_rank(const char *name) {
    uint8_t rank = 0;
    while (rank < SEVERITY_COUNT - 1 && *severity_names[rank] != *name) rank++;
    return rank;
}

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

static bool passes(const struct alert_filter *filter, const struct parcel *parcel) {
    if (filter->passes_closings && parcel->role == PARCEL_CLOSES) return true;
    return !(filter->severities_left_out >> parcel->severity & 1) &&
           (!filter->rules.count || any_matches(&filter->rules, parcel->label)) &&
           !any_matches(&filter->except, parcel->label);
}

static void sift(void *self, const struct record *record) {
    const struct sieve *sieve = self;
    struct parcel parcel = parcel_unpack(record);
    if (passes(sieve->filter, &parcel)) stage_emit(sieve->stage, record);
}

static void *open_sieve(const void *filter, struct stage *stage, struct error *err) {
    (void)err;
    struct sieve *sieve = alloc_bytes(sizeof *sieve);
    *sieve = (struct sieve){filter, stage};
    return sieve;
}

const struct operator_type filter_operator = {
    .attributes = KEEPS_NO_RECORDS, .open = open_sieve, .close = free, .record = sift};
