/* Tells what one rule made of one key's events. It listens to the production matcher, in a replay with one
 * match task, and gets a copy of each of the key's events that has every field, whether the rule wants it or
 * not. */
#ifndef WEIR_CEP_EXPLAIN_EXPLAINER_H
#define WEIR_CEP_EXPLAIN_EXPLAINER_H

#include <glib.h>
#include <pthread.h>
#include <stdio.h>

#include "patterns/runs/trace.h"

struct explainer {
    const struct rule *rule;
    struct buffer key;
    struct tracer tracer;
    FILE *out;

    /* The survey's, which route and match may both add to. */
    pthread_mutex_t lock;
    struct evaluator routing;
    uint64_t events, keyless, of_key, *present; /* The last goes by the rule's named fields. */
    GHashTable *names;                          /* Fields of the first events. */
    struct buffer other_key, scratch;

    /* The match task's. */
    struct buffer line;
    uint64_t *shown_for; /* By step: the event for which it was last explained. */
    uint64_t shown, told;
    event_time time;
};

void explainer_init(struct explainer *explainer, const struct rule *rule, const char *const *key_parts,
                    FILE *out);
void explainer_fini(struct explainer *explainer);
/* For every event of a stream that the rule reads. True if it has the key. */
bool explainer_survey(struct explainer *explainer, const struct decoded *event,
                      const char *const *stream_names);
/* Shows the evaluator's event. False if the rule does not see it. */
bool explainer_show(struct explainer *explainer, const struct rule *rule, struct evaluator *evaluator);
/* A line under the last event. */
void explainer_tell(struct explainer *explainer, event_time time, const char *format, ...) PRINTF_LIKE(3, 4);
/* The usual causes. */
void explainer_conclude(struct explainer *explainer, uint64_t late, uint64_t rejected);

/* timeline.c */
void explainer_trace(void *context, const struct rule *rule, struct evaluator *evaluator,
                     enum trace_kind kind, const struct trail *trail, uint32_t step);

#endif
