/* Reads a gzip or Zstandard file as the bytes that it holds. */
#ifndef WEIR_CONNECTORS_FILE_DECOMPRESS_H
#define WEIR_CONNECTORS_FILE_DECOMPRESS_H

#include <sys/types.h>

#include "base/report/error.h"

struct decompressor;

/* The path's size without a .gz or .zst at its end. */
size_t decompressed_path_size(const char *path);
/* NULL if the path has neither. It borrows the descriptor. */
struct decompressor *decompressor_new(const char *path, int fd);
/* Accepts NULL. */
void decompressor_free(struct decompressor *decompressor);
/* 0 at the end, and -1 on failure. */
ssize_t decompressor_read(struct decompressor *decompressor, void *bytes, size_t size, struct error *err);

#endif
