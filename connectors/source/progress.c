#include "connectors/source/progress.h"

#include <glib.h>

/* A broadcast event ends a batch, so a busy task sends them no more often than it would send batches anyway.
 */
static const event_time TELL_INTERVAL = 10 * MILLISECOND;
static const char PART[] = "stream watermarks";

const struct broadcast_type stream_watermark_type = {.name = "stream watermark",
                                                     .plain_size = sizeof(struct stream_time)};

struct stream_progress {
    const struct stream *stream; /* NULL if another source reads it. */
    event_time floor, told;
};

struct source_progress {
    const struct source_settings *settings;
    struct stage *stage;
    event_time *own, *least; /* As stage_share_stream_progress() has them. */
    event_time tell_at;
    struct stream_progress streams[];
};

struct source_progress *progress_new(const struct source_settings *settings, struct stage *stage) {
    size_t count = settings->stream_count;
    struct source_progress *progress = g_malloc0(sizeof *progress + count * sizeof *progress->streams);
    *progress = (struct source_progress){settings, stage, g_new(event_time, count + 1),
                                         g_new0(event_time, count + 1), 0};
    for (size_t i = 0; i <= count; i++) progress->own[i] = TIME_MAX;
    return progress;
}

void progress_free(struct source_progress *progress) {
    g_free(progress->own);
    g_free(progress->least);
    g_free(progress);
}

/* The match tasks had come as far as the slowest of the tasks that saved it. */
void progress_add_stream(struct source_progress *progress, const struct stream *stream) {
    event_time saved = TIME_MAX;
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(progress->settings->restored, PART, &cursor, &wire);) {
        while (wire_has_more(&wire)) {
            const char *name = wire_get_string(&wire);
            event_time floor = wire_get_signed(&wire);
            if (strcmp(name, stream->name) == 0) saved = time_min(saved, floor);
        }
    }
    progress->streams[stream->index] = (struct stream_progress){
        stream, time_max(progress->settings->floor, saved == TIME_MAX ? TIME_MIN : saved), TIME_MIN};
}

void progress_save(const struct source_progress *progress, struct checkpoint *checkpoint) {
    struct buffer *out = checkpoint_add(checkpoint, PART);
    for (const struct stream_progress *each = progress->streams;
         each < progress->streams + progress->settings->stream_count; each++) {
        if (!each->stream) continue;
        wire_put_string(out, each->stream->name);
        wire_put_signed(out, each->floor);
    }
}

event_time progress_floor(const struct source_progress *progress, const struct stream *stream) {
    return progress->streams[stream->index].floor;
}

void progress_note(struct source_progress *progress, const struct stream *stream, event_time watermark) {
    progress->own[0] = time_min(progress->own[0], watermark);
    progress->own[1 + stream->index] = time_min(progress->own[1 + stream->index], watermark);
}

static void tell(struct source_progress *progress, struct pause *pause) {
    event_time now = clock_steady(stage_clock(progress->stage));
    bool is_due = now >= progress->tell_at;
    for (struct stream_progress *each = progress->streams;
         each < progress->streams + progress->settings->stream_count; each++) {
        if (!each->stream || each->told == each->floor) continue;
        if (is_due) {
            each->told = each->floor;
            progress->tell_at = now + TELL_INTERVAL;
            stage_broadcast(progress->stage, &stream_watermark_type,
                            &(struct stream_time){each->stream->index, each->told});
        } else {
            pause->longest = time_min(pause->longest, progress->tell_at - now);
        }
    }
}

void progress_share(struct source_progress *progress, struct pause *pause) {
    size_t count = progress->settings->stream_count;
    event_time watermark = TIME_MAX;
    bool is_ahead = false;
    stage_share_stream_progress(progress->stage, progress->own, progress->least);
    for (size_t i = 0; i < count; i++) {
        struct stream_progress *each = &progress->streams[i];
        event_time own = progress->own[1 + i], reached = own == TIME_MAX ? progress->least[1 + i] : own;
        progress->own[1 + i] = TIME_MAX;
        if (!each->stream) continue;
        if (reached == TIME_MAX) reached = progress->least[0];
        if (reached != TIME_MAX) each->floor = time_max(each->floor, reached);
        watermark = time_min(watermark, each->floor);
        is_ahead |= own > time_add(progress->least[0], LEAD_MIN);
    }
    progress->own[0] = TIME_MAX;
    stage_watermark(progress->stage, watermark);
    if (count > 1) tell(progress, pause);
    if (is_ahead) stage_await_progress(progress->stage);
}

/* The rules on a stream that another source reads go by the watermark of all streams together. */
event_time progress_of_readers(const struct source_progress *progress, const struct source_plan *plan,
                               const struct stream *stream) {
    size_t count = progress->settings->stream_count;
    event_time least = TIME_MAX;
    for (size_t i = 0; i < count; i++) {
        if (plan->waits_with[stream->index * count + i])
            least = time_min(least, progress->least[progress->streams[i].stream ? 1 + i : 0]);
    }
    return least;
}
