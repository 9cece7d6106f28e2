#include "cep/state/summary.h"

void summary_save_job(struct checkpoint *checkpoint, const struct summary *summary) {
    struct buffer *out = checkpoint_add(checkpoint, "job");
    wire_put_string(out, summary->job);
    wire_put_signed(out, summary->written_at);
    wire_put(out, summary->history_position);
    wire_put_signed(out, summary->not_before);
    wire_put_signed(out, summary->rows_not_before);
}

void summary_save_time(struct checkpoint *checkpoint, event_time done, event_time watermark) {
    struct buffer *out = checkpoint_add(checkpoint, "time");
    wire_put_signed(out, done);
    wire_put_signed(out, watermark);
}

void summary_save_reached(struct checkpoint *checkpoint, event_time reached) {
    wire_put_signed(checkpoint_add(checkpoint, "reached"), reached);
}

bool summary_load(const struct checkpoint *checkpoint, struct summary *summary, struct error *err) {
    *summary = (struct summary){.not_before = TIME_MIN,
                                .rows_not_before = TIME_MIN,
                                .done = TIME_MIN + 1,
                                .watermark = TIME_MIN + 1,
                                .reached = TIME_MIN};
    if (!checkpoint) return true;
    struct wire job = checkpoint_part(checkpoint, "job"), time = checkpoint_part(checkpoint, "time"), reached;
    summary->job = wire_get_string(&job);
    summary->written_at = wire_get_signed(&job);
    summary->history_position = wire_get(&job);
    summary->not_before = wire_get_signed(&job);
    if (checkpoint->format > 2) summary->rows_not_before = wire_get_signed(&job);
    summary->done = wire_get_signed(&time);
    summary->watermark = wire_get_signed(&time);
    for (size_t cursor = 0; checkpoint_next(checkpoint, "reached", &cursor, &reached);)
        summary->reached = time_max(summary->reached, wire_get_signed(&reached));
    return (!job.failed && !time.failed && summary->done > TIME_MIN && summary->watermark > TIME_MIN) ||
           checkpoint_unreadable(checkpoint, "job", err);
}

void streams_save(struct checkpoint *checkpoint, const char *const *names, uint32_t input_count,
                  uint32_t count) {
    struct buffer *out = checkpoint_add(checkpoint, "streams");
    wire_put(out, input_count);
    wire_put(out, count);
    for (uint32_t i = 0; i < count; i++) wire_put_string(out, names[i]);
}
