#include "connectors/source/stream.h"

const char *const usual_time_fields[TIME_FIELDS_MAX] = {"@timestamp", "timestamp", "time", "ts"};

size_t stream_time_fields(const struct stream *stream, const char *names[TIME_FIELDS_MAX]) {
    memcpy(names, usual_time_fields, sizeof usual_time_fields);
    if (stream->time_field) names[0] = stream->time_field;
    return stream->time_field ? 1 : TIME_FIELDS_MAX;
}

bool stream_extend_schema(const struct stream *stream, struct schema *schema) {
    const char *names[TIME_FIELDS_MAX];
    for (size_t i = 0, count = stream_time_fields(stream, names); i < count; i++) {
        if (!schema_add_dotted(schema, names[i])) return false;
    }
    return !stream->tiebreak || schema_add_dotted(schema, stream->tiebreak);
}
