/* An alert as Alertmanager's API v2 takes it: labels, annotations and times. */
#ifndef WEIR_CEP_SINKS_ALERTMANAGER_LABELS_H
#define WEIR_CEP_SINKS_ALERTMANAGER_LABELS_H

#include "base/time/event_time.h"
#include "connectors/format/json.h"

struct label {
    const char *name, *value;
};

/* Those that the user gives to every alert. */
struct labels {
    struct label *items;
    size_t count;
};

struct alert_times {
    event_time starts_at, ends_at;
};

bool label_is_valid(const char *name);
/* Whether every alert has a label of that name already. */
bool label_is_ours(const char *name);
void labels_write_alert(struct buffer *out, struct json_reader *alert, const struct labels *labels,
                        struct alert_times times);

#endif
