/* The operator that the planner puts before one to which only the latest record of each key matters. Its
 * settings are that operator's type. */
#ifndef WEIR_STREAMS_ORDER_COALESCE_H
#define WEIR_STREAMS_ORDER_COALESCE_H

#include "streams/api/operator.h"

extern const struct operator_type coalesce_operator;

#define COALESCE_PATH "coalesce"

#endif
