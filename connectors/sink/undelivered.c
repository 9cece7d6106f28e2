/* | sink | waiting | parked | removed at | outbox | backlog | parked alerts |
 *
 * Format 2 has only the sink and the outbox, which starts with its count. */
#include "connectors/sink/undelivered.h"

#include <glib.h>

static const char PART[] = "letters";

static bool next_part(const struct checkpoint *checkpoint, size_t *cursor, struct undelivered_counts *counts,
                      struct wire *wire) {
    if (!checkpoint_next(checkpoint, PART, cursor, wire)) return false;
    *counts = (struct undelivered_counts){.sink = wire_get_string(wire)};
    struct wire ahead = *wire;
    counts->waiting = wire_get(checkpoint->format > 2 ? wire : &ahead);
    if (checkpoint->format > 2) counts->parked = wire_get(wire);
    return true;
}

bool undelivered_next_saved(const struct checkpoint *checkpoint, size_t *cursor,
                            struct undelivered_counts *counts) {
    return next_part(checkpoint, cursor, counts, &(struct wire){0});
}

bool undelivered_open_log(const struct sink_options *options, struct error *err) {
    uint64_t last = 0;
    struct undelivered_counts counts;
    for (size_t cursor = 0; undelivered_next_saved(options->restored, &cursor, &counts);)
        last = MAX(last, counts.waiting);
    return alert_log_open(options->alerts, options->restored, last + 1, err);
}

bool undelivered_init(struct undelivered *undelivered, const struct sink_options *options, bool by_severity,
                      struct stage *stage, struct error *err) {
    const struct checkpoint *restored = options->restored;
    struct undelivered_counts counts;
    struct wire wire = {0};
    bool is_known = false;
    if (!undelivered_open_log(options, err)) return false;
    undelivered->outbox = outbox_new();
    undelivered->backlog = sink_backlog_new(options->alerts, options->filter, by_severity);
    for (size_t cursor = 0; !is_known && next_part(restored, &cursor, &counts, &wire);)
        is_known = strcmp(counts.sink, options->name) == 0;
    bool has_position = is_known && restored->format > 2;
    if (has_position) undelivered->removed_at = wire_get_signed(&wire);
    if (is_known) outbox_load(undelivered->outbox, &wire, restored->format);
    if (has_position) sink_backlog_load(undelivered->backlog, &wire);
    undelivered->parked = parked_open(options, stage, has_position ? &wire : NULL, err);
    return undelivered->parked && (!wire.failed || checkpoint_unreadable(restored, PART, err));
}

void undelivered_fini(struct undelivered *undelivered) {
    if (!undelivered->outbox) return;
    outbox_free(undelivered->outbox);
    sink_backlog_free(undelivered->backlog);
    parked_close(undelivered->parked);
}

void undelivered_save(const struct undelivered *undelivered, const char *sink,
                      struct checkpoint *checkpoint) {
    struct buffer *out = checkpoint_add(checkpoint, PART);
    wire_put_string(out, sink);
    wire_put(out, undelivered_waiting(undelivered));
    wire_put(out, parked_count(undelivered->parked));
    wire_put_signed(out, undelivered->removed_at);
    outbox_save(undelivered->outbox, out);
    sink_backlog_save(undelivered->backlog, out);
    parked_save(undelivered->parked, out, checkpoint);
}

uint64_t undelivered_waiting(const struct undelivered *undelivered) {
    return outbox_size(undelivered->outbox).count + sink_backlog_size(undelivered->backlog).count;
}

uint64_t undelivered_first(const struct undelivered *undelivered) {
    uint64_t first = sink_backlog_size(undelivered->backlog).first;
    for (const struct outbox_entry *entry = outbox_first(undelivered->outbox); entry;
         entry = outbox_next(entry))
        first = MIN(first, entry->record.sequence);
    return first;
}
