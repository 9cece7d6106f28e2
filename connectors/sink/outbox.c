#include "connectors/sink/outbox.h"

#include <glib.h>
#include <stdlib.h>

struct outbox_node {
    struct outbox_entry entry; /* First, so that a pointer to it is one to the node. */
    GList link;                /* Its data is the node. */
    event_time since;          /* The time of day from which it has waited, or 0 until that is noted. */
    char *truncated;           /* Usually NULL. */
    char bytes[];
};

struct outbox {
    GQueue nodes;
    size_t bytes, unsealed_bytes, bytes_by_severity[SINK_SEVERITIES];
};

static struct outbox_node *node_at(const GList *link) {
    return link ? link->data : NULL;
}

static void count_bytes(struct outbox *outbox, const struct outbox_node *node, int sign) {
    const struct outbox_entry *entry = &node->entry;
    size_t change = (size_t)sign * (sizeof *node + entry->record.body.size);
    outbox->bytes += change;
    outbox->bytes_by_severity[entry->record.severity] += change;
    if (!entry->checkpoint) outbox->unsealed_bytes += change;
}

struct outbox *outbox_new(void) {
    return alloc_zeroed(1, sizeof(struct outbox));
}

void outbox_clear(struct outbox *outbox) {
    while (outbox->nodes.length) outbox_remove(outbox, outbox_first(outbox));
}

void outbox_free(struct outbox *outbox) {
    outbox_clear(outbox);
    free(outbox);
}

struct outbox_entry *outbox_add(struct outbox *outbox, const struct sink_record *record) {
    size_t label_size = strlen(record->label) + 1;
    struct outbox_node *node = alloc_bytes(sizeof *node + label_size + record->key.size + record->body.size);
    *node = (struct outbox_node){.entry.record = *record, .link.data = node};
    struct sink_record *copy = &node->entry.record;
    char *key = mempcpy(node->bytes, record->label, label_size),
         *body = mempcpy(key, record->key.data, record->key.size);
    copy->label = node->bytes;
    copy->key.data = key;
    copy->body.data = memcpy(body, record->body.data, record->body.size);
    copy->display = copy->times = text_of("");
    node->entry.body = copy->body;
    g_queue_push_tail_link(&outbox->nodes, &node->link);
    count_bytes(outbox, node, 1);
    return &node->entry;
}

void outbox_remove(struct outbox *outbox, struct outbox_entry *entry) {
    struct outbox_node *node = (struct outbox_node *)entry;
    g_queue_unlink(&outbox->nodes, &node->link);
    count_bytes(outbox, node, -1);
    free(node->truncated);
    free(node);
}

bool outbox_truncate(struct outbox_entry *entry) {
    struct buffer body = {0};
    sink_record_add_truncated(&body, &entry->record);
    if (body.size >= entry->body.size) {
        buffer_fini(&body);
        return false;
    }
    ((struct outbox_node *)entry)->truncated = body.data;
    entry->body = buffer_text(&body);
    return true;
}

void outbox_seal(struct outbox *outbox, uint64_t checkpoint) {
    for (GList *link = outbox->nodes.tail; link && !node_at(link)->entry.checkpoint; link = link->prev)
        node_at(link)->entry.checkpoint = checkpoint;
    outbox->unsealed_bytes = 0;
}

void outbox_start_waiting(struct outbox *outbox, const struct clock *clock, bool from_now) {
    event_time now = 0;
    for (GList *link = outbox->nodes.tail; link && !node_at(link)->since; link = link->prev) {
        event_time logged_at = from_now ? 0 : node_at(link)->entry.record.logged_at;
        if (!logged_at && !now) now = clock_wall(clock);
        node_at(link)->since = logged_at ? logged_at : now;
    }
}

struct outbox_entry *outbox_first(const struct outbox *outbox) {
    return (struct outbox_entry *)node_at(outbox->nodes.head);
}

struct outbox_entry *outbox_next(const struct outbox_entry *entry) {
    return (struct outbox_entry *)node_at(((const struct outbox_node *)entry)->link.next);
}

struct outbox_size outbox_size(const struct outbox *outbox) {
    const struct outbox_node *first = node_at(outbox->nodes.head);
    return (struct outbox_size){outbox->nodes.length, outbox->bytes, outbox->unsealed_bytes,
                                first && first->since ? first->since : TIME_MAX};
}

size_t outbox_bytes_of_severity(const struct outbox *outbox, uint8_t severity) {
    return outbox->bytes_by_severity[severity];
}

/* ---- Checkpoints */

void outbox_save(const struct outbox *outbox, struct buffer *out) {
    wire_put(out, outbox->nodes.length);
    for (const GList *link = outbox->nodes.head; link; link = link->next) {
        const struct outbox_node *node = link->data;
        wire_put(out, node->entry.checkpoint);
        wire_put_signed(out, node->since);
        wire_put(out, node->entry.record.sequence);
        sink_record_save(out, &node->entry.record);
    }
}

static void load_entry(struct outbox *outbox, struct wire *wire) {
    event_time since = wire_get_signed(wire);
    uint64_t sequence = wire_get(wire);
    struct sink_record record;
    if (!sink_record_load(wire, &record) || !wire_expect(wire, since >= 0 && sequence)) return;
    record.sequence = sequence;
    ((struct outbox_node *)outbox_add(outbox, &record))->since = since;
}

/* An alert has its own kind before any member that a rule can name. */
static enum sink_record_role role_in_format_2(struct text body) {
    static const char name[] = "\"kind\":\"", resolved[] = "\"kind\":\"resolved\"";
    const char *kind = memmem(body.data, body.size, name, strlen(name));
    return kind && kind == memmem(body.data, body.size, resolved, strlen(resolved))
               ? SINK_RECORD_CLOSES
               : SINK_RECORD_STANDS_ALONE;
}

static void load_entry_of_format_2(struct outbox *outbox, struct wire *wire) {
    struct sink_record record = {"", .essential = wire_get(wire), .sequence = outbox->nodes.length + 1};
    record.key = wire_get_text(wire);
    record.body = wire_get_text(wire);
    record.role = role_in_format_2(record.body);
    if (wire_expect(wire, record.essential <= record.body.size)) outbox_add(outbox, &record);
}

void outbox_load(struct outbox *outbox, struct wire *wire, uint32_t format) {
    for (size_t count = wire_get_count(wire); count && !wire->failed; count--) {
        uint64_t sealed_by = wire_get(wire);
        (format > 2 ? load_entry : load_entry_of_format_2)(outbox, wire);
        if (sealed_by) outbox_seal(outbox, sealed_by);
    }
}
