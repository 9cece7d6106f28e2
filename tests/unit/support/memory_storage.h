/* A matcher's storage that lies in memory after all. */
#ifndef WEIR_TESTS_UNIT_SUPPORT_MEMORY_STORAGE_H
#define WEIR_TESTS_UNIT_SUPPORT_MEMORY_STORAGE_H

#include "patterns/spill/storage.h"

struct storage memory_storage_new(void);
void memory_storage_free(const struct storage *storage);
/* Appends every key and value, in order. */
void memory_storage_dump(const struct storage *storage, struct buffer *out);

#endif
