/* Decides which alerts a sink gets. */
#include <fnmatch.h>

#include "cep/sinks/kinds.h"

static bool any_matches(const struct globs *globs, const char *name) {
    for (size_t i = 0; i < globs->count; i++) {
        if (fnmatch(globs->items[i].text, name, 0) == 0) return true;
    }
    return false;
}

bool alert_filter_passes(const void *settings, const struct sink_record *alert) {
    const struct alert_filter *filter = settings;
    if (filter->leaves_out_retractions && sink_record_is_retraction(alert)) return false;
    if (filter->passes_closings && sink_record_ends_another(alert)) return true;
    return !(filter->severities_left_out >> alert->severity & 1) &&
           (!filter->rules.count || any_matches(&filter->rules, alert->label)) &&
           !any_matches(&filter->except, alert->label);
}
