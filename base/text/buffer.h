/* A growing run of bytes. A zeroed buffer is empty and ready for use; setting `size` to 0 empties it. */
#ifndef WEIR_BASE_TEXT_BUFFER_H
#define WEIR_BASE_TEXT_BUFFER_H

#include <stdarg.h>
#include <stdint.h>

#include "base/assert/invariant.h"
#include "base/memory/alloc.h"
#include "base/text/text.h"

struct buffer {
    char *data;
    size_t size, capacity;
};

void buffer_fini(struct buffer *buffer);

/* Returns room for `size` more bytes, which the buffer does not yet count. */
static inline char *buffer_room(struct buffer *buffer, size_t size) {
    buffer->data = (char *)alloc_reserve(buffer->data, &buffer->capacity, buffer->size + size, 1);
    return buffer->data + buffer->size;
}

/* Counts `size` more bytes, and returns them for the caller to fill. */
static inline void *buffer_extend(struct buffer *buffer, size_t size) {
    char *room = buffer_room(buffer, size);
    buffer->size += size;
    return room;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size) {
    if (size) memcpy(buffer_extend(buffer, size), data, size);
}

static inline void buffer_add_text(struct buffer *buffer, struct text text) {
    buffer_add(buffer, text.data, text.size);
}

static inline void buffer_add_string(struct buffer *buffer, const char *string) {
    buffer_add(buffer, string, strlen(string));
}

static inline void buffer_add_char(struct buffer *buffer, char c) {
    *(char *)buffer_extend(buffer, 1) = c;
}

/* Pads with zeros to a multiple of 8 bytes. */
static inline void buffer_align(struct buffer *buffer) {
    memset(buffer_room(buffer, 8), 0, 8);
    buffer->size = align8(buffer->size);
}

static inline struct text buffer_text(const struct buffer *buffer) {
    return (struct text){buffer->data ? buffer->data : "", buffer->size};
}

/* The contents, followed by a NUL that is not counted. */
const char *buffer_string(struct buffer *buffer);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* Sixteen lower-case digits. */
void buffer_add_hex(struct buffer *buffer, uint64_t number);

#endif
