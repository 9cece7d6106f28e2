/* Avro's binary encoding, turned into plain JSON: a union is its branch, an enum its symbol, and a decimal a
 * number.
 *
 * libavro is of no use here: it refuses names that Java writes, drops logical types, and believes any count
 * that the bytes give. */
#ifndef WEIR_CONNECTORS_FORMAT_AVRO_H
#define WEIR_CONNECTORS_FORMAT_AVRO_H

#include "base/memory/arena.h"
#include "connectors/format/format.h"

enum avro_type {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_RECORD,
    AVRO_ENUM,
    AVRO_FIXED,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_UNION,
};

struct avro_schema {
    enum avro_type type;
    size_t count;       /* Of fields, symbols, branches, or a fixed's bytes. */
    struct text *names; /* Of fields or symbols, as JSON strings. */
    const struct avro_schema *
        *parts; /* Fields or branches, or the one schema of an array's or a map's items. */
    bool is_decimal;
    int scale;
};

/* Parses the last of the texts, which may use the types that those before it name. NULL on failure, which
 * takes nothing from the arena. */
const struct avro_schema *avro_schema_parse(struct arena *arena, const char *const *texts, size_t count,
                                            struct error *err);
/* Appends the JSON, and stops soon after `out` has `size_max` bytes. Returns NULL, or why the bytes are not
 * one value of the schema. If the whole schema is `bytes`, they have no length in front, as Confluent's
 * serializers write them. */
const char *avro_write_json(struct buffer *out, size_t size_max, const struct avro_schema *schema,
                            struct text bytes);

/* The schema of an Avro payload. */
struct avro_context {
    const struct avro_schema *root;
    const char *name; /* For messages. */
};

/* It has no name, since a schema registry chooses it for each record. */
extern const struct format avro_format;

#endif
