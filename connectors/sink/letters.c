#include "connectors/sink/letters.h"

#include <stdlib.h>

static const char CUT_ENDING[] = ",\"truncated\":true}";

struct letter *letters_add(struct letters *letters, const struct sink_record *sink_record) {
    struct letter *letter =
        alloc_bytes(sizeof *letter + sink_record->key.size + sink_record->body.size + sizeof CUT_ENDING);
    *letter = (struct letter){{.data = letter},      0, 0, sink_record->key.size, sink_record->body.size,
                              sink_record->essential};
    memcpy(letter->bytes, sink_record->key.data, sink_record->key.size);
    memcpy(letter->bytes + sink_record->key.size, sink_record->body.data, sink_record->body.size);
    g_queue_push_tail_link(&letters->all, &letter->link);
    letters->bytes += sizeof *letter + letter->body_size;
    return letter;
}

void letters_remove(struct letters *letters, struct letter *letter) {
    g_queue_unlink(&letters->all, &letter->link);
    letters->bytes -= sizeof *letter + letter->body_size;
    free(letter);
}

void letters_fini(struct letters *letters) {
    while (letters->all.head) letters_remove(letters, letters->all.head->data);
}

void letters_start_waiting(struct letters *letters, const struct clock *clock) {
    event_time now = 0;
    for (GList *link = letters->all.tail; link && !((struct letter *)link->data)->since; link = link->prev) {
        if (!now) now = clock_wall(clock);
        ((struct letter *)link->data)->since = now;
    }
}

void letters_show(const struct letters *letters, const struct sink_meters *meters) {
    const struct letter *oldest = letters->all.head ? letters->all.head->data : NULL;
    sink_show_undelivered(meters, letters->all.length, letters->bytes,
                          oldest && oldest->since ? oldest->since : METER_UNKNOWN);
}

void letters_save(const struct letters *letters, const char *sink, struct checkpoint *checkpoint) {
    struct buffer *out = checkpoint_add(checkpoint, "letters");
    wire_put_string(out, sink);
    wire_put(out, letters->all.length);
    for (const GList *link = letters->all.head; link; link = link->next) {
        const struct letter *letter = link->data;
        wire_put(out, letter->sealed);
        wire_put_signed(out, letter->since);
        wire_put(out, letter->essential);
        wire_put_text(out, letter_key(letter));
        wire_put_text(out, letter_body(letter));
    }
}

bool letters_load(struct letters *letters, const char *sink, const struct checkpoint *checkpoint,
                  struct error *err) {
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(checkpoint, "letters", &cursor, &wire);) {
        if (strcmp(wire_get_string(&wire), sink) != 0) continue;
        for (size_t count = wire_get_count(&wire); count && !wire.failed; count--) {
            uint64_t sealed = wire_get(&wire);
            event_time since = checkpoint->format > 2 ? wire_get_signed(&wire) : 0;
            struct sink_record sink_record = {.essential = wire_get(&wire)};
            sink_record.key = wire_get_text(&wire);
            sink_record.body = wire_get_text(&wire);
            if (!wire_expect(&wire, sink_record.essential <= sink_record.body.size && since >= 0)) break;
            struct letter *letter = letters_add(letters, &sink_record);
            letter->sealed = sealed;
            letter->since = since;
        }
        if (wire.failed) return checkpoint_unreadable(checkpoint, "letters", err);
    }
    return true;
}

bool letters_cut(struct letters *letters, struct letter *letter) {
    size_t shorter = letter->essential + strlen(CUT_ENDING);
    if (shorter >= letter->body_size) return false;
    memcpy(letter->bytes + letter->key_size + letter->essential, CUT_ENDING, sizeof CUT_ENDING);
    letters->bytes -= letter->body_size - shorter;
    letter->body_size = shorter;
    return true;
}

void letters_end(const struct letters *letters, bool are_saved, const char *kind, const char *name,
                 const struct log *log, struct stage *stage) {
    if (!letters->bytes) return;
    struct error err;
    error_set(&err, "stopped with %u record%s that %s %s has not taken", letters->all.length,
              plural(letters->all.length), kind, name);
    if (are_saved) {
        log_write(log, LOG_WARNING, "%s; the next start sends them", err.message);
    } else {
        stage_fail(stage, &err);
    }
}
