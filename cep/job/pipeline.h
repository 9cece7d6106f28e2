/* Builds the stream graph of a setup, and runs it:
 *
 *     source ▸ route ═ keyed ═▶ match ═▶ sink            live, with one sink task for each sink
 *     source ▸ route ═ keyed ═▶ match ═▶ sort ▸ print    replay
 */
#ifndef WEIR_CEP_JOB_PIPELINE_H
#define WEIR_CEP_JOB_PIPELINE_H

#include "cep/job/shared.h"
#include "streams/job.h"

struct pipeline {
    struct tally tally;
    struct shared shared;
    struct intake_settings intake;
    struct fileset *files;
    struct graph graph;
    struct binding *bindings;
    struct job *job;
};

/* Borrows the setup. The pipeline must not move. */
bool pipeline_start(struct pipeline *pipeline, struct setup *setup, struct error *err);
/* Waits for the job's end. False if it failed. The tally stays readable. */
bool pipeline_finish(struct pipeline *pipeline, struct error *err);
/* One line in the log. */
void pipeline_summarize(const struct pipeline *pipeline);

#endif
