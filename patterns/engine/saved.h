/* A matcher in a checkpoint: its storage, and a summary of what that holds. Neither names a slot, state or
 * address: a trail is kept as the ways that it took and the original events, and all else is worked out again
 * from the rule. Members are named by their serials. */
#ifndef WEIR_PATTERNS_ENGINE_SAVED_H
#define WEIR_PATTERNS_ENGINE_SAVED_H

#include "patterns/engine/matcher.h"

/* Between two events. Puts all that has changed into the storage, and writes the summary. */
void matcher_save(struct matcher *matcher, struct buffer *summary);
/* How many keys, absences and late guards that would have to write. */
size_t matcher_count_unwritten(const struct matcher *matcher);
/* Writes a few of them ahead of time. False if there was none. */
bool matcher_write_some(struct matcher *matcher);

/* For the next three, the matcher must be new, with the list of active rules that the saved one had. */
/* Its storage is the one that was saved. No key is read until it is needed. */
void matcher_restore(struct matcher *matcher, struct wire *summary);

struct ownership {
    bool (*owns)(void *context, uint64_t key_hash);
    void *context;
};

/* Copies the keys that it owns from another matcher's storage. */
void matcher_import(struct matcher *matcher, struct wire *summary, const struct storage *storage,
                    struct ownership ownership);
/* The same for format 2, which has all keys in one part, and whose events `read` is for. */
void matcher_import_format_2(struct matcher *matcher, struct wire *wire, event_reader *read,
                             struct ownership ownership);
/* After the last of those calls. */
void matcher_end_restoring(struct matcher *matcher);

struct saved_counts {
    uint64_t serial, keys, matches;
};

/* Visits the members that have keys, given a summary or the part of format 2. */
void matcher_count_saved(struct wire *wire, unsigned format,
                         void (*visit)(void *context, struct saved_counts counts), void *context);

#endif
