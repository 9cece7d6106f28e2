/* weir's own alerts, which have the members of any other. */
#include <inttypes.h>

#include "base/containers/hash.h"
#include "base/text/escape.h"
#include "cep/alert/alert.h"
#include "cep/spec/sinks.h"
#include "connectors/sink/sink_record.h"

struct record alert_write_own(struct alert_writer *writer, const struct own_alert *alert) {
    static const char name[] = "weir.limit";
    struct buffer *out = &writer->body, *key = &writer->identity, incident = {0};
    out->size = key->size = writer->display.size = writer->sink_record.size = 0;
    buffer_printf(key, "{\"limit\":\"%s\",\"rule\":", alert->limit);
    escape_json(key, text_of(alert->rule));
    buffer_add_char(key, '}');
    alert_add_digest(&incident, buffer_text(key));
    time_format(&writer->display, alert->time);
    buffer_printf(&writer->display, "  high      %s  ", name);
    escape_controls(&writer->display, alert->message);

    buffer_add_string(out, "{\"id\":\"");
    alert_add_digest(out, buffer_text(&writer->display));
    buffer_printf(out,
                  "\",\"incident\":\"%s\",\"rule\":\"%s\",\"version\":\"%016d\",\"kind\":\"match\","
                  "\"severity\":\"high\",\"time\":\"",
                  buffer_string(&incident), name, 0);
    time_format(out, alert->time);
    buffer_printf(out, "\",\"key\":%s,\"message\":", buffer_string(key));
    escape_json(out, alert->message);
    buffer_printf(out, ",\"fields\":{\"count\":%" PRIu64 "}", alert->count);
    size_t essential = out->size;
    buffer_add_string(out, ",\"events\":{}}");
    sink_record_pack(
        &writer->sink_record,
        &(struct sink_record){name,
                              buffer_text(&incident),
                              buffer_text(out),
                              essential,
                              {severity_rank("high"), SINK_RECORD_STANDS_ALONE, buffer_text(&writer->display),
                               MATCH_COMPLETE, alert->time, false}});
    buffer_fini(&incident);
    return (struct record){
        alert->time, {UINT64_MAX, UINT64_MAX}, writer->sink_record.data, writer->sink_record.size};
}
