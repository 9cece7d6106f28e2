/* The fields that a job reads from events, each with the number of the slot that it is decoded into. */
#ifndef WEIR_BASE_EVENT_SCHEMA_H
#define WEIR_BASE_EVENT_SCHEMA_H

#include <stdint.h>

#include "base/text/buffer.h"

enum { PATH_SEGMENTS_MAX = 32 };

/* `process.args[0]` has three segments. A segment without a name is an index. */
struct segment {
    const char *name;
    uint32_t index;
};

struct path {
    struct segment segments[PATH_SEGMENTS_MAX];
    size_t count;
};

struct field {
    const char *spelling; /* One for each path. */
    const struct segment *segments;
    size_t segment_count;
    uint32_t slot;
};

struct schema;

struct schema *schema_new(void);
/* Accepts NULL. */
void schema_free(struct schema *schema);
/* Returns the field with that path, adding it if it is new. It lives as long as the schema. */
struct field *schema_add(struct schema *schema, const struct path *path);
/* The same, for names separated by dots. NULL if there are too many. */
struct field *schema_add_dotted(struct schema *schema, const char *dotted);
uint32_t schema_size(const struct schema *schema);
const struct field *schema_field(const struct schema *schema, uint32_t slot);

struct arena;
/* Adds a segment for each name between dots. False if the path gets too long. */
bool path_add_dotted(struct path *path, struct arena *arena, struct text dotted);

#endif
