/* The delivery loop: the operator of every sink that has an outbox. Its parallelism is 1. It comes after a
 * log's writer, and fills the outbox from that or from the log. It decides when to send, and a destination
 * knows how: it reads the outbox, and reports what became of each entry. */
#ifndef WEIR_CONNECTORS_SINK_DELIVERY_H
#define WEIR_CONNECTORS_SINK_DELIVERY_H

#include "connectors/sink/outbox.h"
#include "connectors/sink/parked.h"

/* What the loop shares with its destination. */
struct delivery_context {
    const struct sink_options *options;
    const struct clock *clock;
    struct meters *meters;
    struct outbox *outbox;
    event_time watermark;
    const char *noun,
        *name;   /* What messages call the destination: "sink" and its name, unless it sets them. */
    int wake_fd; /* -1, unless the destination sets one that is readable when its `poll` has work. */
};

struct destination_type {
    /* An entry is due only when a complete checkpoint holds it, as exactly-once delivery needs. */
    bool is_transactional;
    bool is_compacted;   /* Only the latest record of a key matters, so others may be left out. */
    bool is_by_severity; /* It keeps only each key's records in order, so higher severities may go first. */
    bool needs_closings; /* It repeats an incident until it is given the end, so no end may be skipped. */
    event_time retry_interval; /* Zero for exponential back-off. */

    /* NULL on failure. */
    void *(*open)(const void *settings, struct delivery_context *delivery, struct error *err);
    void (*close)(void *self);
    /* Starts or continues an attempt. It is not called during a back-off. Returns how long it has nothing to
     * do, unless a record comes. */
    event_time (*send)(void *self);

    /* The rest are optional. This one collects acknowledgements, also during a back-off. It returns as `send`
     * does. */
    event_time (*poll)(void *self);
    /* Adds the record to the outbox in the loop's place, and may change it or leave it out. */
    void (*add)(void *self, const struct sink_record *record);
    /* Removes the outbox's entries in the loop's place, but for any that it has to finish. */
    void (*skip)(void *self);
    bool (*save)(void *self, struct checkpoint *checkpoint, struct error *err);
    /* Whether it is still copying delivered entries to further servers, which a stop briefly waits for. */
    bool (*is_behind)(void *self);
};

struct delivery_settings {
    struct sink_options options;
    const struct destination_type *type;
    const void *destination; /* The destination's settings. */
};

/* Its settings are a struct delivery_settings. */
const struct operator_type *delivery_operator(const struct destination_type *type);

/* The oldest entry if it is due, or NULL. */
struct outbox_entry *delivery_due(const struct delivery_context *delivery);

/* The destination has answered, which ends an outage. */
void delivery_answered(struct delivery_context *delivery);
/* The destination has taken the entry, which leaves the outbox. */
void delivery_succeeded(struct delivery_context *delivery, struct outbox_entry *entry);
/* It has refused the entry itself, which is logged and moves from the outbox to the parked ones. */
void delivery_refused(struct delivery_context *delivery, struct outbox_entry *entry, const char *why);
/* Logs and counts a failed attempt, and backs off for at least `asked`. */
void delivery_failed(struct delivery_context *delivery, const char *why, event_time asked);
/* The same, but for just `wait`, or what is left of an earlier wait. With no `why`, it only waits. */
void delivery_pause(struct delivery_context *delivery, const char *why, event_time wait);
/* Only counts a failed attempt, which may be that of one server among several. */
void delivery_count_failure(struct delivery_context *delivery, bool is_down);
/* Fails the job. */
void delivery_abort(struct delivery_context *delivery, const struct error *err);

/* Doubles `back_off`, which starts at zero, and returns how long to wait: at least what was `asked`. */
event_time delivery_back_off(event_time *back_off, event_time asked);

/* ---- For a visit to the operator's task. The next checkpoint holds the change, and is asked for. */

/* These give up the records that wait, or those that are parked, and return how many that was. */
uint64_t delivery_skip(void *self);
uint64_t delivery_skip_parked(void *self);
/* Sends all of the log's records from that sequence on, again or for the first time. */
void delivery_resend(void *self, uint64_t sequence);
/* False if they are being sent again already. */
bool delivery_resend_parked(void *self);
struct parked *delivery_parked(void *self);

#endif
