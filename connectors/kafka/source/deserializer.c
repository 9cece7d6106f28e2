#include "connectors/kafka/source/deserializer.h"

#include <glib.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/text/escape.h"
#include "base/value/number.h"
#include "connectors/format/bytes_as_json.h"
#include "connectors/format/json.h"
#include "connectors/kafka/registry/registry.h"

enum outcome { UNFRAMED, FAULTY, WAITING };

static const struct meter_family waiting_family = {
    "weir_source_tasks_awaiting_schema",
    "Tasks that read nothing until the source's schema registry answers.",
    METER_GAUGE,
    {"source"}};

struct stream_registry {
    struct registry *registry;
    struct meter *waiting;
    bool is_waiting;
};

struct deserializer {
    struct emitter *emitter;
    const struct source_settings *settings;
    const struct stage *stage;
    GArray *registries; /* By stream. */
    GHashTable *header_names;
    struct buffer value, member;
    struct error fault;
};

struct deserializer *deserializer_new(struct emitter *emitter, const struct source_settings *settings,
                                      const struct stage *stage) {
    struct deserializer *deserializer = alloc_bytes(sizeof *deserializer);
    *deserializer =
        (struct deserializer){.emitter = emitter,
                              .settings = settings,
                              .stage = stage,
                              .registries = g_array_new(false, true, sizeof(struct stream_registry)),
                              .header_names = g_hash_table_new(g_str_hash, g_str_equal)};
    return deserializer;
}

void deserializer_free(struct deserializer *deserializer) {
    if (!deserializer) return;
    for (guint i = 0; i < deserializer->registries->len; i++)
        registry_free(g_array_index(deserializer->registries, struct stream_registry, i).registry);
    g_array_unref(deserializer->registries);
    g_hash_table_unref(deserializer->header_names);
    buffer_fini(&deserializer->value);
    buffer_fini(&deserializer->member);
    free(deserializer);
}

static struct stream_registry *registry_of(struct deserializer *deserializer, const struct stream *stream) {
    if (deserializer->registries->len <= stream->index)
        g_array_set_size(deserializer->registries, stream->index + 1);
    struct stream_registry *own =
        &g_array_index(deserializer->registries, struct stream_registry, stream->index);
    if (!own->registry) {
        own->registry = registry_new(stream->registry, stream->name, deserializer->settings->log,
                                     stage_clock(deserializer->stage));
        own->waiting = meters_use(stage_meters(deserializer->stage), &waiting_family, &stream->name);
    }
    return own;
}

/* If there is a header for the id, it counts, and the bytes are all data. */
static bool take_id(const rd_kafka_message_t *message, struct text *bytes, struct schema_use *use,
                    struct error *err) {
    const char *name = use->is_key ? "__key_schema_id" : "__value_schema_id";
    rd_kafka_headers_t *headers = NULL;
    const void *header = NULL;
    size_t size = 0;
    if (!rd_kafka_message_headers(message, &headers) &&
        !rd_kafka_header_get_last(headers, name, &header, &size) && header)
        return framing_read_header((struct text){header, size}, &use->id) ||
               error_set(err, "its header `%s` holds neither a schema's id nor a GUID", name);
    return framing_take_prefix(bytes, &use->id) ||
           error_set(err,
                     "it does not start with a zero byte and a schema's "
                     "id, as `registry` needs, and has no header `%s`",
                     name);
}

/* Finds the format and the data of the key or the value. Its schema lasts until the next call. */
static enum outcome unframe(struct deserializer *deserializer, const struct stream *stream,
                            const rd_kafka_message_t *message, bool is_key, struct payload *payload) {
    struct schema_use use = {.topic = rd_kafka_topic_name(message->rkt), .is_key = is_key};
    if (!take_id(message, &payload->bytes, &use, &deserializer->fault)) return FAULTY;
    const struct registered *schema = registry_find(registry_of(deserializer, stream)->registry, &use);
    if (!schema) return WAITING;
    if (schema->fault) error_set(&deserializer->fault, "%s", schema->fault);
    payload->format = schema->avro.root ? &avro_format : &json_format;
    payload->schema = &schema->avro;
    return schema->fault ? FAULTY : UNFRAMED;
}

/* What came as JSON is yet to be checked. */
static enum outcome add_json(struct deserializer *deserializer, const struct payload *payload,
                             struct buffer *out) {
    if (payload->format->write_json)
        return payload->format->write_json(payload, out, &deserializer->fault) ? UNFRAMED : FAULTY;
    buffer_add_text(out, payload->bytes);
    return UNFRAMED;
}

/* A framed key is checked alone, so that it cannot add members of its own to the event. */
static enum outcome add_key(struct deserializer *deserializer, const struct stream *stream,
                            const rd_kafka_message_t *message) {
    struct text key = {message->key, message->key_len};
    struct buffer *out = &deserializer->member;
    if (!stream->has_framed_keys || !key.data) {
        binary_write_json(out, key);
        return UNFRAMED;
    }
    size_t start = out->size;
    struct payload payload = {.bytes = key};
    enum outcome outcome = unframe(deserializer, stream, message, true, &payload);
    if (outcome == UNFRAMED) outcome = add_json(deserializer, &payload, out);
    if (outcome == UNFRAMED) {
        json_t *json = json_loadb(out->data + start, out->size - start,
                                  JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
        if (!json) error_set(&deserializer->fault, "it is not valid JSON");
        outcome = json ? UNFRAMED : FAULTY;
        json_decref(json);
    }
    if (outcome == FAULTY) error_wrap(&deserializer->fault, "its key");
    return outcome;
}

/* Of headers with one name the last counts, as for Kafka's own tools. */
static void add_headers(struct deserializer *deserializer, const rd_kafka_message_t *message) {
    struct buffer *out = &deserializer->member;
    rd_kafka_headers_t *headers = NULL;
    if (rd_kafka_message_headers(message, &headers)) return;
    for (size_t i = rd_kafka_header_cnt(headers); i-- > 0;) {
        const char *name = NULL;
        const void *value = NULL;
        size_t size = 0;
        rd_kafka_header_get_all(headers, i, &name, &value, &size);
        if (!g_hash_table_add(deserializer->header_names, (char *)name)) continue;
        if (g_hash_table_size(deserializer->header_names) > 1) buffer_add_char(out, ',');
        escape_json(out, text_of(name));
        buffer_add_char(out, ':');
        binary_write_json(out, (struct text){value, size});
    }
    g_hash_table_remove_all(deserializer->header_names);
}

static enum outcome write_metadata(struct deserializer *deserializer, const struct stream *stream,
                                   const rd_kafka_message_t *message) {
    struct buffer *out = &deserializer->member;
    int64_t timestamp = rd_kafka_message_timestamp(message, NULL);
    escape_json(out, text_of(stream->metadata));
    buffer_add_string(out, ":{\"topic\":");
    escape_json(out, text_of(rd_kafka_topic_name(message->rkt)));
    buffer_add_string(out, ",\"partition\":");
    value_write_json(out, number_of_whole(message->partition));
    buffer_add_string(out, ",\"offset\":");
    value_write_json(out, number_of_whole(message->offset));
    buffer_add_string(out, ",\"timestamp\":");
    value_write_json(out, timestamp < 0 ? value_null() : number_of_whole(timestamp));
    buffer_add_string(out, ",\"key\":");
    enum outcome outcome = add_key(deserializer, stream, message);
    buffer_add_string(out, ",\"headers\":{");
    add_headers(deserializer, message);
    buffer_add_string(out, "}}");
    return outcome;
}

/* Avro is left for the emitter to decode, unless there is metadata: the key's schema would replace the
 * value's. */
static enum outcome unframe_value(struct deserializer *deserializer, const struct stream *stream,
                                  const rd_kafka_message_t *message, struct payload *payload) {
    enum outcome outcome = unframe(deserializer, stream, message, false, payload);
    if (outcome != UNFRAMED || (payload->format->decode && !stream->metadata)) return outcome;
    outcome = add_json(deserializer, payload, &deserializer->value);
    buffer_room(&deserializer->value, JSON_PADDING);
    *payload = plain_payload(stream, buffer_text(&deserializer->value));
    return outcome;
}

static bool convert(struct deserializer *deserializer, struct origin *origin,
                    const rd_kafka_message_t *message) {
    const struct stream *stream = origin->partition->stream;
    deserializer->value.size = deserializer->member.size = 0;
    if (stream->registry) origin->payload.bytes = origin->bytes;
    enum outcome outcome =
        stream->registry ? unframe_value(deserializer, stream, message, &origin->payload) : UNFRAMED;
    if (outcome == UNFRAMED && stream->metadata) outcome = write_metadata(deserializer, stream, message);
    origin->payload.metadata = buffer_text(&deserializer->member);
    if (outcome == FAULTY) emitter_reject(deserializer->emitter, origin, deserializer->fault.message);
    if (outcome == UNFRAMED) emitter_take(deserializer->emitter, origin, NULL);
    if (stream->registry) {
        struct stream_registry *own = registry_of(deserializer, stream);
        meter_add(own->waiting, (outcome == WAITING) - own->is_waiting);
        own->is_waiting = outcome == WAITING;
    }
    return outcome != WAITING;
}

bool deserialize(struct deserializer *deserializer, struct partition *partition,
                 const rd_kafka_message_t *message, struct text value, const struct event *prepared) {
    const struct stream *stream = partition->stream;
    uint64_t offset = (uint64_t)message->offset;
    struct origin origin = {partition, offset, offset, value, plain_payload(stream, value)};
    if (!value.data) {
        deserializer->settings->counts->tombstones++;
    } else if (!prepared && !stream->registry && origin.payload.format == &json_format &&
               framing_take_prefix(&value, &(struct schema_id){0})) {
        emitter_reject(
            deserializer->emitter, &origin,
            "it is not valid JSON, and starts as a schema registry's records do; give the source a "
            "`registry`");
    } else if (stream->registry || stream->metadata) {
        return convert(deserializer, &origin, message);
    } else {
        emitter_take(deserializer->emitter, &origin, prepared);
    }
    return true;
}
