/* Sink records on their way. A letter lives until its destination has acknowledged it, and in checkpoints
 * meanwhile. */
#ifndef WEIR_CONNECTORS_SINK_LETTERS_H
#define WEIR_CONNECTORS_SINK_LETTERS_H

#include <glib.h>

#include "connectors/sink/sink.h"
#include "connectors/sink/sink_record.h"

struct letter {
    GList link;       /* Its data is the letter. */
    uint64_t sealed;  /* For exactly-once delivery, the first checkpoint that held it; otherwise 0. */
    event_time since; /* The time of day from which it has waited, or 0 until that is noted. */
    size_t key_size, body_size, essential;
    char bytes[];
};

/* A sink's undelivered letters, oldest first. Starts zeroed. */
struct letters {
    GQueue all;
    size_t bytes;
};

struct letter *letters_add(struct letters *letters, const struct sink_record *sink_record);
void letters_remove(struct letters *letters, struct letter *letter);
void letters_fini(struct letters *letters);
/* Notes that the letters which have no time yet wait from now on. */
void letters_start_waiting(struct letters *letters, const struct clock *clock);
void letters_show(const struct letters *letters, const struct sink_meters *meters);
void letters_save(const struct letters *letters, const char *sink, struct checkpoint *checkpoint);
bool letters_load(struct letters *letters, const char *sink, const struct checkpoint *checkpoint,
                  struct error *err);
/* Cuts the letter down to what is essential. False if it is no more than that. */
bool letters_cut(struct letters *letters, struct letter *letter);
/* At a sink's end. Letters that are left fail the job, unless the final checkpoint has them. */
void letters_end(const struct letters *letters, bool are_saved, const char *kind, const char *name,
                 const struct log *log, struct stage *stage);

static inline struct text letter_key(const struct letter *letter) {
    return (struct text){letter->bytes, letter->key_size};
}

static inline struct text letter_body(const struct letter *letter) {
    return (struct text){letter->bytes + letter->key_size, letter->body_size};
}

#endif
