/* The flags that say what a bounded job reads, which replay and explain share. */
#ifndef WEIR_CEP_CLI_COMMANDS_INPUTS_H
#define WEIR_CEP_CLI_COMMANDS_INPUTS_H

#include "cep/cli/flags/command.h"
#include "cep/job/pipeline.h"

/* clang-format off */
#define INPUT_FLAGS \
    {"input", 'i', "[STREAM=]FILE", "events; may repeat; - is standard input"}, \
    {"config", 'c', "FILE", "read the sources, tables and, by default, rules of this config"}, \
    {"from", 0, "TIME", "leave out earlier events: a time, or -24h from now"}, \
    {"to", 0, "TIME", "leave out later events, and stop the clock there"}, \
    {"format", 0, format_choices, "default: by the file's extension"}, \
    {"parse", 0, "REGEX", "for text: its named groups become fields"}, \
    {"time", 0, "[STREAM=]FIELD", "default: @timestamp, timestamp, time or ts"}, \
    {"time-format", 0, "FORMAT", "as strptime, with %f for a fraction"}, \
    {"timezone", 0, "ZONE", "for times that name none; default: UTC"}, \
    {"tiebreak", 0, "[STREAM=]FIELD", "orders the events of one time"}, \
    {"lateness", 0, "DURATION", "how far out of order events may be; default: any"}, \
    {"control", 0, "FILE", "updates, one JSON object a line, such as a run's history"}, \
    {"table", 0, "NAME=FILE", "a table's rows, as CSV or JSON Lines; may repeat"}, \
    {"drain", 0, NULL, "at the end, let every deadline pass"}
/* clang-format on */

/* Fills a spec that is not live, and has no sink. `rules` may be empty if a config or a control file has
 * some. False after reporting bad usage. */
bool inputs_read(struct job_spec *spec, const struct arguments *arguments, struct strings rules);
/* Initialises the pipeline, which the caller must finish with pipeline_fini(). False after reporting bad
 * rules. */
bool inputs_load(struct pipeline *pipeline, const struct job_spec *spec);
enum status inputs_run(struct pipeline *pipeline);

#endif
