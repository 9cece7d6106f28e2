/* Why a call failed. The lowest layer records the cause, and each caller adds what it was doing. */
#ifndef WEIR_BASE_REPORT_ERROR_H
#define WEIR_BASE_REPORT_ERROR_H

#include <stdbool.h>

#include "base/assert/invariant.h"

struct error {
    char message[1024];
};

/* These return false, so that a function can fail in one statement. */
bool error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* The text, a colon, and what errno says. */
bool error_from_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* The text, a colon, and the message so far. */
bool error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
