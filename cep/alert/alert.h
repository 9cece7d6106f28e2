/* Makes the alert of a match. A writer belongs to one task. */
#ifndef WEIR_CEP_ALERT_ALERT_H
#define WEIR_CEP_ALERT_ALERT_H

#include "base/containers/hash.h"
#include "cep/alert/incident_order.h"
#include "cep/spec/job_spec.h"
#include "patterns/engine/matcher.h"

struct alert_writer {
    const struct job_spec *spec;
    struct evaluator evaluator;
    struct incident_order *order; /* NULL unless alerts are sorted. */
    const struct trail **taken;   /* The match's (step, event) pairs, by step and then in order. */
    size_t taken_count, taken_capacity;
    uint64_t id[2]; /* Of the last alert. The evaluator stays pointed at its match. */
    struct buffer message, fields, identity, body, display, times, sink_record;
};

void alert_writer_init(struct alert_writer *writer, const struct job_spec *spec);
void alert_writer_fini(struct alert_writer *writer);
/* Returns a sink record, which lasts until the next call. Alerts of one time rank as their causes do:
 * deadlines first, and then by the position of the last event. */
struct record alert_write(struct alert_writer *writer, const struct match *match);

/* An open incident as JSON, from the memo of the alert that opened it. */
void alert_write_incident(struct buffer *out, const struct rule *rule, struct text key, struct text memo);
/* As JSON; null if it is before or after all time. */
void alert_add_time(struct buffer *out, event_time time);
/* Appends the 32 digits that stand for these bytes, as an id or an incident. */
XXH128_hash_t alert_add_digest(struct buffer *out, struct text identity);

/* What a limit has cost. `rule` is empty if it is no rule's. */
struct own_alert {
    const char *limit, *rule;
    uint64_t count;
    event_time time;
    struct text message;
};

struct record alert_write_own(struct alert_writer *writer, const struct own_alert *alert);

/* It opens the source's incident, or with a reason resolves it. */
struct outage_alert {
    const char *source, *reason;
    event_time time;
    struct text message;
};

struct record alert_write_outage(struct alert_writer *writer, const struct outage_alert *alert);

/* display.c: fills `display`, given the message and the pairs. */
void alert_display(struct alert_writer *writer, const struct match *match);
const char *alert_kind(const struct match *match);
/* Of a resolved alert. */
const char *alert_reason(const struct match *match);

#endif
