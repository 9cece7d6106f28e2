#include "base/report/error.h"

#include <errno.h>
#include <glib.h>
#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(3, 0)
static void compose(struct error *err, const char *cause, const char *format, va_list arguments) {
    vsnprintf(err->message, sizeof err->message, format, arguments);
    if (!cause) return;
    g_strlcat(err->message, ": ", sizeof err->message);
    g_strlcat(err->message, cause, sizeof err->message);
}

bool error_set(struct error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(err, NULL, format, arguments);
    va_end(arguments);
    return false;
}

bool error_from_errno(struct error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(err, g_strerror(errno), format, arguments);
    va_end(arguments);
    return false;
}

bool error_wrap(struct error *err, const char *format, ...) {
    struct error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    compose(err, cause.message, format, arguments);
    va_end(arguments);
    return false;
}
