/* Some fields' paths as a tree, which a decoder walks along with the event. A node also knows its descendants
 * by their dotted names, so `a.b` is found whether it is nested or flat. It is immutable once built. */
#ifndef WEIR_CONNECTORS_FORMAT_LOOKUP_H
#define WEIR_CONNECTORS_FORMAT_LOOKUP_H

#include <endian.h>

#include "base/event/schema.h"
#include "base/value/value.h"

#define NO_SLOT UINT32_MAX

/* A name's first and last eight bytes, with zeros after a shorter one. With its size they tell most apart. */
struct name_ends {
    uint64_t head, tail;
};

struct lookup_entry {
    struct name_ends ends;
    struct text name;
    struct lookup *node; /* NULL in a free place. */
};

struct lookup_index {
    uint32_t index;
    struct lookup *node;
};

struct lookup {
    uint32_t slot;
    uint32_t slot_count; /* In the root: above every slot in the tree. */
    uint32_t name_count, name_mask, name_shift, index_count;
    uint64_t name_bits;         /* The lookup_bit() of each name. */
    struct lookup_entry *names; /* Open addressing, at most a quarter full. */
    struct lookup_index *indexes;
};

/* What a decoder fills. Every value is null at the start. */
struct slots {
    struct value *values;
    uint32_t *filled; /* The slots that are not null. */
    size_t filled_count;
    bool has_reals; /* Some came from the JSON parser as doubles, and may have lost digits. */
};

/* Takes a value that is not null, an array or an object. A field that occurs twice keeps its first value. */
void slots_put(struct slots *slots, const struct lookup *node, struct value value);

const struct lookup *lookup_new(const struct field *const *fields, size_t count, struct arena *arena);

/* NULL if the node has no such name. */
const struct lookup *lookup_name(const struct lookup *node, struct text name);

/* In the rest, eight bytes from the start of a name must be readable, and an empty one must start with a NUL.
 */

static inline uint64_t lookup_bit(struct text name) {
    return UINT64_C(1) << ((name.size * 5 + (unsigned char)*name.data) & 63);
}

static inline struct name_ends ends_of_name(struct text name) {
    uint64_t head = 0, tail = 0;
    memcpy(&head, name.data, sizeof head);
    if (name.size < sizeof head) {
        head = le64toh(head) & ~(UINT64_MAX << 8 * name.size);
    } else {
        memcpy(&tail, name.data + name.size - sizeof tail, sizeof tail);
    }
    return (struct name_ends){head, tail};
}

static inline struct lookup_entry *lookup_place(const struct lookup *node, struct text name) {
    struct name_ends ends = ends_of_name(name);
    for (size_t at = (ends.head + 3 * ends.tail) * UINT64_C(0x9E3779B97F4A7C15) >> node->name_shift;;
         at = (at + 1) & node->name_mask) {
        struct lookup_entry *place = &node->names[at];
        if (place->ends.head == ends.head && place->ends.tail == ends.tail && place->name.size == name.size &&
            (name.size <= sizeof ends || memcmp(place->name.data, name.data, name.size) == 0))
            return place;
        if (!place->node) return place;
    }
}

/* Every key of every event passes here. Most are unwanted, and their size and first byte tell so. */
static inline const struct lookup *lookup_padded_name(const struct lookup *node, struct text name) {
    return node->name_bits & lookup_bit(name) ? lookup_place(node, name)->node : NULL;
}

#endif
