/* An alert as Alertmanager's API v2 takes it: labels, annotations and times. */
#ifndef WEIR_CEP_SINKS_ALERTMANAGER_LABELS_H
#define WEIR_CEP_SINKS_ALERTMANAGER_LABELS_H

#include "cep/yaml/yaml.h"
#include "connectors/format/json.h"

/* Those that the user gives to every alert. */
struct labels {
    struct label *items;
    size_t count;
};

struct alert_times {
    event_time starts_at, ends_at;
};

struct labels labels_read(struct setting mapping);
void labels_write_alert(struct buffer *out, struct json_reader *alert, const struct labels *labels,
                        struct alert_times times);

#endif
