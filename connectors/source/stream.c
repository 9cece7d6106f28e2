#include "connectors/source/stream.h"

#include "connectors/file/unpack.h"

const char *const usual_time_fields[TIME_FIELDS_MAX] = {"@timestamp", "timestamp", "time", "ts"};

enum format format_named(const char *name) {
    struct text text = text_of(name);
    if (text_is_like(text, "json") || text_is_like(text, "jsonl") || text_is_like(text, "ndjson"))
        return FORMAT_JSON;
    if (text_is_like(text, "csv") || text_is_like(text, "tsv")) return FORMAT_CSV;
    return text_is_like(text, "text") ? FORMAT_TEXT : FORMAT_UNSPECIFIED;
}

enum format stream_format(const struct stream *stream, const char *path) {
    if (stream->format) return stream->format;
    if (stream->parse) return FORMAT_TEXT;
    size_t size = path ? unpacked_path_size(path) : 0;
    struct text extension = {size >= 4 ? path + size - 4 : "", size >= 4 ? 4 : 0};
    return text_is_like(extension, ".csv") || text_is_like(extension, ".tsv") ? FORMAT_CSV : FORMAT_JSON;
}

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
    return true;
}
