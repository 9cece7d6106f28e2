/* Checks that a strptime format describes a full time. strptime itself fills in whatever is missing. */
#ifndef WEIR_BASE_VALUE_TIME_FORMAT_H
#define WEIR_BASE_VALUE_TIME_FORMAT_H

#include "base/report/error.h"

/* The error says what to write instead. */
bool time_format_check(const char *format, struct error *err);

#endif
