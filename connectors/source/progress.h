/* The watermarks of a source task's streams. It tells the match tasks of each, so that a rule waits only for
 * its own, and shares them with the other source tasks, so that none reads further ahead than is of use.
 *
 * A task that has no partition of a stream follows the others, so that it holds nothing back and can still
 * take a new partition. */
#ifndef WEIR_CONNECTORS_SOURCE_PROGRESS_H
#define WEIR_CONNECTORS_SOURCE_PROGRESS_H

#include "connectors/source/emitter.h"

struct stream_time {
    uint64_t stream;
    event_time time;
};

/* A struct stream_time: the sender will deliver no earlier event of that stream. */
extern const struct broadcast_type stream_watermark_type;

/* No partition is held back for a smaller lead. */
#define LEAD_MIN (10 * SECOND)

struct source_progress;

struct source_progress *progress_new(const struct source_settings *settings, struct stage *stage);
void progress_free(struct source_progress *progress);
/* Before any other call, for each stream that the source reads. */
void progress_add_stream(struct source_progress *progress, const struct stream *stream);
/* No event of the stream may be delivered earlier. */
event_time progress_floor(const struct source_progress *progress, const struct stream *stream);

/* For each partition of the task, and then progress_share(). */
void progress_note(struct source_progress *progress, const struct stream *stream, event_time watermark);
/* Moves the stage's watermark too. */
void progress_share(struct source_progress *progress, struct pause *pause);
/* As of the last of those: how far the stream's fastest reader can have come. */
event_time progress_of_readers(const struct source_progress *progress, const struct source_plan *plan,
                               const struct stream *stream);
void progress_save(const struct source_progress *progress, struct checkpoint *checkpoint);

#endif
