#include "connectors/format/lookup.h"

#include "base/memory/arena.h"

static struct lookup *new_node(struct arena *arena) {
    struct lookup *node = arena_alloc(arena, sizeof *node);
    node->slot = NO_SLOT;
    return node;
}

static void make_room(struct arena *arena, struct lookup *node) {
    if (node->name_count * 4 < node->name_mask) return;
    struct lookup old = *node;
    node->name_mask = old.names ? old.name_mask * 2 + 1 : 31;
    node->name_shift = (uint32_t)__builtin_clzll(node->name_mask);
    node->names = arena_alloc(arena, ((size_t)node->name_mask + 1) * sizeof *node->names);
    for (size_t i = 0; old.names && i <= old.name_mask; i++) {
        if (old.names[i].node) *lookup_place(node, old.names[i].name) = old.names[i];
    }
}

/* Returns the node of that name. If there is none, it is `child`, or a new one if that is NULL. */
static struct lookup *add_name(struct arena *arena, struct lookup *node, const char *name,
                               struct lookup *child) {
    make_room(arena, node);
    size_t size = strlen(name);
    struct text padded = {memcpy(arena_alloc(arena, size + sizeof(uint64_t)), name, size), size};
    struct lookup_entry *place = lookup_place(node, padded);
    if (!place->node) {
        *place = (struct lookup_entry){ends_of_name(padded), padded, child ? child : new_node(arena)};
        node->name_count++;
        node->name_bits |= lookup_bit(padded);
    }
    return place->node;
}

static struct lookup *add_index(struct arena *arena, struct lookup *node, uint32_t index) {
    for (size_t i = 0; i < node->index_count; i++) {
        if (node->indexes[i].index == index) return node->indexes[i].node;
    }
    node->indexes = arena_extend(arena, node->indexes, node->index_count, sizeof *node->indexes);
    node->indexes[node->index_count] = (struct lookup_index){index, new_node(arena)};
    return node->indexes[node->index_count++].node;
}

static void add_field(struct arena *arena, struct lookup *root, const struct field *field) {
    struct lookup *nodes[PATH_SEGMENTS_MAX + 1] = {root};
    for (size_t i = 0; i < field->segment_count; i++) {
        const char *name = field->segments[i].name;
        nodes[i + 1] = name ? add_name(arena, nodes[i], name, NULL)
                            : add_index(arena, nodes[i], field->segments[i].index);
        for (size_t from = i; name && from && field->segments[from - 1].name; from--) {
            name = arena_printf(arena, "%s.%s", field->segments[from - 1].name, name);
            add_name(arena, nodes[from - 1], name, nodes[i + 1]);
        }
    }
    nodes[field->segment_count]->slot = field->slot;
}

const struct lookup *lookup_new(const struct field *const *fields, size_t count, struct arena *arena) {
    struct lookup *root = new_node(arena);
    for (size_t i = 0; i < count; i++) {
        add_field(arena, root, fields[i]);
        if (fields[i]->slot >= root->slot_count) root->slot_count = fields[i]->slot + 1;
    }
    return root;
}

const struct lookup *lookup_name(const struct lookup *node, struct text name) {
    char padded[sizeof(uint64_t)] = {0};
    if (name.size < sizeof padded) name.data = name.size ? memcpy(padded, name.data, name.size) : padded;
    return lookup_padded_name(node, name);
}

/* A lone value is also a list of one. */
void slots_put(struct slots *slots, const struct lookup *node, struct value value) {
    if (node->slot != NO_SLOT && slots->values[node->slot].type == VALUE_NULL) {
        slots->values[node->slot] = value;
        slots->filled[slots->filled_count++] = node->slot;
    }
    for (size_t i = 0; i < node->index_count; i++) {
        if (!node->indexes[i].index) slots_put(slots, node->indexes[i].node, value);
    }
}
