#include "connectors/sink/outbox.h"

#include <glib.h>
#include <stdlib.h>

enum { OVERHEAD_BYTES = 64 }; /* What an entry counts for besides its body. */
static const char TRUNCATED_ENDING[] = ",\"truncated\":true}";

struct outbox_node {
    struct outbox_entry entry; /* First, so that a pointer to it is one to the node. */
    GList link;                /* Its data is the node. */
    event_time since;          /* The time of day from which it has waited, or 0 until that is noted. */
    size_t essential;
    char bytes[];
};

struct outbox {
    GQueue nodes;
    size_t bytes, unsealed_bytes;
};

static struct outbox_node *node_at(const GList *link) {
    return link ? link->data : NULL;
}

static void count_bytes(struct outbox *outbox, const struct outbox_entry *entry, int sign) {
    size_t change = (size_t)sign * (OVERHEAD_BYTES + entry->body.size);
    outbox->bytes += change;
    if (!entry->checkpoint) outbox->unsealed_bytes += change;
}

struct outbox *outbox_new(void) {
    return alloc_zeroed(1, sizeof(struct outbox));
}

void outbox_free(struct outbox *outbox) {
    while (outbox->nodes.length) outbox_remove(outbox, outbox_first(outbox));
    free(outbox);
}

struct outbox_entry *outbox_add(struct outbox *outbox, const struct sink_record *record) {
    struct text key = record->key, body = record->body;
    struct outbox_node *node = alloc_bytes(sizeof *node + key.size + body.size);
    *node = (struct outbox_node){{{node->bytes, key.size}, {node->bytes + key.size, body.size}, 0},
                                 {.data = node},
                                 .essential = record->essential};
    memcpy(mempcpy(node->bytes, key.data, key.size), body.data, body.size);
    g_queue_push_tail_link(&outbox->nodes, &node->link);
    count_bytes(outbox, &node->entry, 1);
    return &node->entry;
}

void outbox_remove(struct outbox *outbox, struct outbox_entry *entry) {
    g_queue_unlink(&outbox->nodes, &((struct outbox_node *)entry)->link);
    count_bytes(outbox, entry, -1);
    free(entry);
}

bool outbox_truncate(struct outbox *outbox, struct outbox_entry *entry) {
    struct outbox_node *node = (struct outbox_node *)entry;
    struct text ending = text_of(TRUNCATED_ENDING);
    if (node->essential + ending.size >= entry->body.size) return false;
    memcpy(node->bytes + entry->key.size + node->essential, ending.data, ending.size);
    count_bytes(outbox, entry, -1);
    entry->body.size = node->essential + ending.size;
    count_bytes(outbox, entry, 1);
    return true;
}

void outbox_seal(struct outbox *outbox, uint64_t checkpoint) {
    for (GList *link = outbox->nodes.tail; link && !node_at(link)->entry.checkpoint; link = link->prev)
        node_at(link)->entry.checkpoint = checkpoint;
    outbox->unsealed_bytes = 0;
}

void outbox_start_waiting(struct outbox *outbox, const struct clock *clock) {
    event_time now = 0;
    for (GList *link = outbox->nodes.tail; link && !node_at(link)->since; link = link->prev) {
        if (!now) now = clock_wall(clock);
        node_at(link)->since = now;
    }
}

struct outbox_entry *outbox_first(const struct outbox *outbox) {
    return (struct outbox_entry *)node_at(outbox->nodes.head);
}

struct outbox_entry *outbox_next(const struct outbox_entry *entry) {
    return (struct outbox_entry *)node_at(((const struct outbox_node *)entry)->link.next);
}

struct outbox_size outbox_size(const struct outbox *outbox) {
    return (struct outbox_size){outbox->nodes.length, outbox->bytes, outbox->unsealed_bytes};
}

void outbox_show(const struct outbox *outbox, const struct sink_meters *meters) {
    const struct outbox_node *oldest = node_at(outbox->nodes.head);
    sink_show_undelivered(meters, outbox->nodes.length, outbox->bytes,
                          oldest && oldest->since ? oldest->since : METER_UNKNOWN);
}

void outbox_save(const struct outbox *outbox, const char *sink, struct checkpoint *checkpoint) {
    struct buffer *out = checkpoint_add(checkpoint, OUTBOX_PART);
    wire_put_string(out, sink);
    wire_put(out, outbox->nodes.length);
    for (const GList *link = outbox->nodes.head; link; link = link->next) {
        const struct outbox_node *node = link->data;
        wire_put(out, node->entry.checkpoint);
        wire_put_signed(out, node->since);
        wire_put(out, node->essential);
        wire_put_text(out, node->entry.key);
        wire_put_text(out, node->entry.body);
    }
}

bool outbox_load(struct outbox *outbox, const char *sink, const struct checkpoint *checkpoint,
                 struct error *err) {
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(checkpoint, OUTBOX_PART, &cursor, &wire);) {
        if (strcmp(wire_get_string(&wire), sink) != 0) continue;
        for (size_t count = wire_get_count(&wire); count && !wire.failed; count--) {
            uint64_t sealed_by = wire_get(&wire);
            event_time since = checkpoint->format > 2 ? wire_get_signed(&wire) : 0;
            struct sink_record record = {.essential = wire_get(&wire)};
            record.key = wire_get_text(&wire);
            record.body = wire_get_text(&wire);
            if (!wire_expect(&wire, record.essential <= record.body.size && since >= 0)) break;
            ((struct outbox_node *)outbox_add(outbox, &record))->since = since;
            if (sealed_by) outbox_seal(outbox, sealed_by);
        }
        if (wire.failed) return checkpoint_unreadable(checkpoint, OUTBOX_PART, err);
    }
    return true;
}
