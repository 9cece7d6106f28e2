/* Reads a gzip or Zstandard file as the bytes that it holds. */
#ifndef WEIR_CONNECTORS_FILE_UNPACK_H
#define WEIR_CONNECTORS_FILE_UNPACK_H

#include <sys/types.h>

#include "base/report/error.h"

struct unpacker;

/* The path's size without a .gz or .zst at its end. */
size_t unpacked_path_size(const char *path);
/* NULL if the path has neither. It borrows the descriptor. */
struct unpacker *unpacker_new(const char *path, int fd);
/* Accepts NULL. */
void unpacker_free(struct unpacker *unpacker);
/* 0 at the end, and -1 on failure. */
ssize_t unpacker_read(struct unpacker *unpacker, void *bytes, size_t size, struct error *err);

#endif
