/* A sink that keeps its letters until a destination has taken them, oldest first. After a failure it waits,
 * longer each time, and it takes no more input when it holds too much. Its parallelism is 1. */
#ifndef WEIR_CONNECTORS_SINK_COURIER_H
#define WEIR_CONNECTORS_SINK_COURIER_H

#include "connectors/sink/letters.h"

struct courier;

struct destination_type {
    /* NULL on failure. */
    void *(*open)(const void *settings, struct courier *courier, struct error *err);
    void (*close)(void *self);
    /* Starts or carries on an attempt, without waiting, and tells the courier of its outcome. Returns how
     * long it may be left alone if no letter comes. */
    event_time (*advance)(void *self);

    /* Optional. The first takes the place of making a letter of each sink record. */
    void (*take)(void *self, const struct sink_record *sink_record);
    bool (*save)(void *self, struct checkpoint *checkpoint, struct error *err);
    /* Whether it is still passing delivered letters on, which a stop gives a little time. */
    bool (*is_behind)(void *self);
};

struct courier_settings {
    struct sink_terms terms;
    const struct destination_type *type;
    const void *destination; /* Its settings. */
};

/* A destination may use the first six. */
struct courier {
    const struct sink_terms *terms;
    const struct clock *clock;
    struct letters letters;
    struct sink_meters meters;
    struct stage *stage;
    event_time watermark;

    const struct destination_type *type;
    void *destination;
    bool is_down;
    event_time retry_at, back_off; /* Zero unless the last attempt failed. */
    bool all_saved;                /* The final checkpoint holds what is left. */
    struct log_limit failure_limit, drop_limit, full_limit;
};

/* The destination has taken so many of the oldest letters, which may be none. */
void courier_delivered(struct courier *courier, size_t count);
/* It will never take the oldest. */
void courier_refused(struct courier *courier, const char *why);
/* It is left alone for at least `wait`. */
void courier_failed(struct courier *courier, const char *why, event_time wait);
/* The same for a destination that backs off by itself: it is left alone for just that long. */
void courier_pause(struct courier *courier, const char *why, event_time wait);
/* Lengthens `back_off`, which starts at zero, and returns how long to wait: at least what was `asked`. */
event_time courier_back_off(event_time *back_off, event_time asked);

extern const struct operator_type courier_sink;

#endif
