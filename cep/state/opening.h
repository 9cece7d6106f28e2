/* What the tasks of a job start with. It does not change once they are launched. */
#ifndef WEIR_CEP_STATE_OPENING_H
#define WEIR_CEP_STATE_OPENING_H

#include "cep/rules/update.h"
#include "cep/state/summary.h"

struct opening {
    struct update *const *updates; /* The first has the rules that a checkpoint's matches belong to. */
    size_t update_count;
    const struct routing *routing;
    struct summary summary;

    /* NULL after a fresh start. It lasts until every task has passed its first barrier. */
    const struct checkpoint *restored;
    const uint32_t *stream_numbers; /* This process's number for each stream of that checkpoint. */
    size_t stream_number_count;
    event_time restoring_since; /* On the steady clock. */
};

#endif
