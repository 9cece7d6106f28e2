/* history.jsonl: the accepted updates, as a control file for a replay. At its limit, the older half is
 * replaced by the net effect of its updates. A position counts all the bytes that were ever added, so it
 * outlasts that. */
#ifndef WEIR_CEP_CONTROL_HISTORY_FILE_H
#define WEIR_CEP_CONTROL_HISTORY_FILE_H

#include <jansson.h>

#include "cep/spec/job_spec.h"
#include "streams/checkpoint/checkpoint.h"

struct history_file;

/* `kept` is the restored checkpoint's position. What follows it is written again. NULL on failure. The other
 * functions accept NULL, and do nothing with it. */
struct history_file *history_file_open(const struct job_spec *spec, bool is_restored, uint64_t kept,
                                       struct error *err);
void history_file_close(struct history_file *history);
/* The message gets that time as its `at`. */
void history_file_add(struct history_file *history, json_t *message, event_time time);
/* What cannot be written is kept for the next call. */
void history_file_flush(struct history_file *history);
/* Returns the position of its end. The checkpoint fails unless all of it is on the disk. */
uint64_t history_file_save(struct history_file *history, struct checkpoint *checkpoint);
/* Does nothing below the limit. The last checkpoint must have been stored, and no update that is yet to be
 * added may take effect before `reached`. */
void history_file_compact(struct history_file *history, event_time reached);

#endif
