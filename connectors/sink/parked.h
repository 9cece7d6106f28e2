/* The alerts that a sink's destination has refused, on disk and in checkpoints, until they are sent again or
 * skipped. It belongs to one task.
 *
 * An incident's later alerts are delivered meanwhile. Those that change its state are kept here too, as
 * followers, and are sent again behind the parked one. So an old alert never has the last word. */
#ifndef WEIR_CONNECTORS_SINK_PARKED_H
#define WEIR_CONNECTORS_SINK_PARKED_H

#include "connectors/sink/backlog.h"

struct parked;

/* It starts with what `saved` and the restored checkpoint hold, or empty if `saved` is NULL. NULL on failure.
 */
struct parked *parked_open(const struct sink_options *options, struct stage *stage, struct wire *saved,
                           struct error *err);
/* Accepts NULL. */
void parked_close(struct parked *parked);
void parked_save(struct parked *parked, struct buffer *out, struct checkpoint *checkpoint);

/* Without the followers. */
uint64_t parked_count(const struct parked *parked);
void parked_add(struct parked *parked, const struct sink_record *record, const char *why);
/* For a record that has been delivered, which after a rewind may be a parked one. */
void parked_withdraw(struct parked *parked, uint64_t sequence);
/* Keeps the record as a follower if an earlier one of its key is parked. */
void parked_follow(struct parked *parked, const struct sink_record *record);
/* Calls `visit` for those after a sequence, the oldest first, until it returns false. */
void parked_visit(struct parked *parked, uint64_t after,
                  bool (*visit)(void *context, const struct sink_record *record, const char *why),
                  void *context);
void parked_clear(struct parked *parked);

/* Starts to hand them all over, each once. That must not be under way already. */
void parked_resend(struct parked *parked);
bool parked_is_resending(const struct parked *parked);
/* Hands over some. Returns how long it has nothing to do, unless there is more room. */
event_time parked_read(struct parked *parked, const struct sink_intake *intake);

#endif
