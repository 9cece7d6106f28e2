#include "base/text/buffer.h"

#include <stdio.h>
#include <stdlib.h>

void buffer_fini(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

const char *buffer_string(struct buffer *buffer) {
    *buffer_room(buffer, 1) = '\0';
    return buffer->data;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) {
    enum { USUAL_BYTES = 128 };
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(buffer_room(buffer, USUAL_BYTES), USUAL_BYTES, format, arguments);
    if (size >= USUAL_BYTES) vsnprintf(buffer_room(buffer, size + 1), size + 1, format, again);
    va_end(again);
    buffer->size += size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_add_hex(struct buffer *buffer, uint64_t number) {
    char *digits = buffer_extend(buffer, 16);
    for (int i = 15; i >= 0; i--, number >>= 4) digits[i] = "0123456789abcdef"[number & 15];
}
