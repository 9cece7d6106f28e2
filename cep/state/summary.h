/* The parts of a checkpoint that belong to the job as a whole. */
#ifndef WEIR_CEP_STATE_SUMMARY_H
#define WEIR_CEP_STATE_SUMMARY_H

#include "cep/spec/job_spec.h"
#include "streams/checkpoint/checkpoint.h"

/* Borrows from the checkpoint. */
struct summary {
    const char *job; /* A random name, given at the first start. */
    event_time written_at;
    uint64_t history_position;
    event_time not_before;      /* The registry's. */
    event_time rows_not_before; /* A topic's row never takes effect before one that was read earlier. */

    event_time done, watermark; /* The match tasks', of their slowest rule and their slowest stream. */
    event_time reached;         /* The latest of the sources'. */
};

/* Each writes its own members of the summary. */
void summary_save_job(struct checkpoint *checkpoint, const struct summary *summary);
void summary_save_time(struct checkpoint *checkpoint, event_time done, event_time watermark);
void summary_save_reached(struct checkpoint *checkpoint, event_time reached);
/* With no checkpoint, it gives that of a fresh start, with no `job`. */
bool summary_load(const struct checkpoint *checkpoint, struct summary *summary, struct error *err);

/* Events name their stream by a number, which holds only within one process. This is the key to it. */
void streams_save(struct checkpoint *checkpoint, const char *const *names, uint32_t input_count,
                  uint32_t count);

#endif
