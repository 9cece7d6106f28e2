/* An operator that passes its records on in order, as the watermark allows. */
#ifndef WEIR_STREAMS_ORDER_SORT_H
#define WEIR_STREAMS_ORDER_SORT_H

#include "streams/api/operator.h"

struct sort_settings {
    size_t bytes_max;
};

extern const struct operator_type sort_operator;
/* The same, for input whose watermark moves only when it ends. */
extern const struct operator_type sort_at_end_operator;

#endif
