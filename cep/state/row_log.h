/* Rows as checkpoints hold them: a log in which the last row of a key counts, and one with no cells removes
 * it. Its latest rows are in each checkpoint itself. The earlier ones are in immutable files, which are
 * written once.
 *
 *     | file count | ( name | checksum )... | ( key | cells )... |
 */
#ifndef WEIR_CEP_STATE_ROW_LOG_H
#define WEIR_CEP_STATE_ROW_LOG_H

#include "cep/state/edits.h"
#include "streams/checkpoint/checkpoint.h"

struct row_log;

/* Borrows the state folder's path. It must be saved in that checkpoint. The rows that it gets until then go
 * straight to a file with that label, if they are many. */
struct row_log *row_log_new(const char *state_folder, const char *label, const struct checkpoint *checkpoint);
void row_log_free(struct row_log *log);
/* A row_visitor, whose context is the log. */
void row_log_add(void *log, struct text key, struct text cells);
/* Whether it is so much longer than a log of `live_bytes` of keys and cells that a new one is worth writing.
 */
bool row_log_is_wasteful(const struct row_log *log, size_t live_bytes);
/* Appends it to a part of the checkpoint, or fails that. A new file gets `label`, which no other in the
 * checkpoint may have. False if the log has lost rows in that failure, and is of no more use. */
bool row_log_save(struct row_log *log, const char *label, struct checkpoint *checkpoint, struct buffer *out);

/* Reads the wire to its end, and adds the rows that this host keeps. False, with an error, if a file cannot
 * be used; any other fault only fails the wire. */
bool row_log_load(struct wire *wire, const struct rule_registry *registry, const struct variable *table,
                  struct edition *edition, struct error *err);

#endif
