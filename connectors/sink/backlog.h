/* A sink's position in the alert log: the records that are for it, and that its outbox has had no room for.
 *
 * A sink that sends higher severities first has a position for each, called a lane; any other uses only lane
 * 0. All of a label's records that wait are in one lane, that of the first. So an incident's alerts stay in
 * order even if its rule's severity changes.
 *
 *     log      . a A a . A a a A a | . a        A, a: records for this sink
 *     lane 4           ▲ next      ▲ seen
 *     lane 0     ▲ next
 */
#ifndef WEIR_CONNECTORS_SINK_BACKLOG_H
#define WEIR_CONNECTORS_SINK_BACKLOG_H

#include "connectors/sink/alert_log.h"
#include "connectors/sink/sink.h"

/* Where records go when it is their turn. */
struct sink_intake {
    bool (*has_room)(void *context, const struct sink_record *record);
    void (*take)(void *context, const struct sink_record *record);
    void *context;
};

struct sink_backlog_size {
    uint64_t count, bytes;
    uint64_t first;    /* It needs no record before this one. */
    event_time oldest; /* About when the first was logged. TIME_MAX if none waits. */
    bool is_behind;    /* Some wait, or have yet to be counted. */
};

struct sink_backlog;

/* It starts after the records that the log had at its start. It borrows the log, which must be open. */
struct sink_backlog *sink_backlog_new(struct alert_log *log, struct sink_filter filter, bool by_severity);
void sink_backlog_free(struct sink_backlog *backlog);

/* For each record, as it is logged. If it passes the filter and has no other to wait for, it is taken at
 * once.
 */
void sink_backlog_offer(struct sink_backlog *backlog, const struct sink_record *record,
                        const struct sink_intake *intake);
/* Takes a few blocks' records from the log, the highest lanes first. Returns how long it has nothing to do,
 * unless there is more room. */
event_time sink_backlog_read(struct sink_backlog *backlog, const struct sink_intake *intake);

/* Gives up all that wait, or with `keeps_closings` all but those that resolve or retract. */
void sink_backlog_skip(struct sink_backlog *backlog, bool keeps_closings);
/* All records from this one on wait again. */
void sink_backlog_rewind(struct sink_backlog *backlog, uint64_t sequence);
struct sink_backlog_size sink_backlog_size(const struct sink_backlog *backlog);

void sink_backlog_save(const struct sink_backlog *backlog, struct buffer *out);
/* Whatever has been logged since it was saved waits too. */
void sink_backlog_load(struct sink_backlog *backlog, struct wire *wire);

#endif
