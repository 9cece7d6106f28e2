/* The operator in front of a sink that is to get only some of the alerts. */
#ifndef WEIR_CEP_SINKS_FILTER_H
#define WEIR_CEP_SINKS_FILTER_H

#include "cep/spec/alert_filter.h"
#include "streams/api/operator.h"

extern const struct operator_type filter_operator;

#endif
