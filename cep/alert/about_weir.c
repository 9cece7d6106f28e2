/* weir's own alerts, which have the members of any other. */
#include <inttypes.h>

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "cep/alert/alert.h"
#include "cep/spec/sinks.h"
#include "connectors/sink/sink_record.h"

struct own_parts {
    const char *name;
    enum sink_record_role role;
    const char *reason; /* NULL unless it resolves. */
    event_time time;
    struct text message;
    const char *fields;
};

/* The key is in the writer's `identity`. */
static struct record write_own(struct alert_writer *writer, const struct own_parts *alert) {
    const char *name = alert->name;
    struct buffer *out = &writer->body, *key = &writer->identity, incident = {0};
    out->size = writer->display.size = writer->sink_record.size = 0;
    alert_add_digest(&incident, buffer_text(key));
    time_format(&writer->display, alert->time);
    buffer_printf(&writer->display, "  high      %s", name);
    if (alert->reason) buffer_printf(&writer->display, " (resolved: %s)", alert->reason);
    buffer_add_string(&writer->display, "  ");
    escape_controls(&writer->display, alert->message);

    buffer_add_string(out, "{\"id\":\"");
    alert_add_digest(out, buffer_text(&writer->display));
    buffer_printf(out,
                  "\",\"incident\":\"%s\",\"rule\":\"%s\",\"version\":\"%016d\",\"kind\":\"%s\","
                  "\"severity\":\"high\",\"time\":\"",
                  buffer_string(&incident), name, 0, alert->reason ? "resolved" : "match");
    time_format(out, alert->time);
    buffer_printf(out, "\",\"key\":%s,\"message\":", buffer_string(key));
    escape_json(out, alert->message);
    buffer_printf(out, ",\"fields\":{%s}", alert->fields);
    if (alert->reason) buffer_printf(out, ",\"reason\":\"%s\"", alert->reason);
    size_t essential = out->size;
    buffer_add_string(out, ",\"events\":{}}");
    sink_record_pack(&writer->sink_record,
                     &(struct sink_record){name,
                                           buffer_text(&incident),
                                           buffer_text(out),
                                           essential,
                                           {severity_rank("high"), alert->role, buffer_text(&writer->display),
                                            alert->reason ? MATCH_RESOLVED : MATCH_COMPLETE, alert->time,
                                            false, text_of("")},
                                           .sequence = 0});
    buffer_fini(&incident);
    return (struct record){
        alert->time, {UINT64_MAX, UINT64_MAX}, writer->sink_record.data, writer->sink_record.size};
}

struct record alert_write_own(struct alert_writer *writer, const struct own_alert *alert) {
    char fields[32];
    snprintf(fields, sizeof fields, "\"count\":%" PRIu64, alert->count);
    writer->identity.size = 0;
    buffer_printf(&writer->identity, "{\"limit\":\"%s\",\"rule\":", alert->limit);
    escape_json(&writer->identity, text_of(alert->rule));
    buffer_add_char(&writer->identity, '}');
    return write_own(writer, &(struct own_parts){"weir.limit", SINK_RECORD_STANDS_ALONE, NULL, alert->time,
                                                 alert->message, fields});
}

struct record alert_write_outage(struct alert_writer *writer, const struct outage_alert *alert) {
    writer->identity.size = 0;
    buffer_add_string(&writer->identity, "{\"source\":");
    escape_json(&writer->identity, text_of(alert->source));
    buffer_add_char(&writer->identity, '}');
    return write_own(writer, &(struct own_parts){"weir.outage",
                                                 alert->reason ? SINK_RECORD_CLOSES : SINK_RECORD_OPENS,
                                                 alert->reason, alert->time, alert->message, ""});
}
