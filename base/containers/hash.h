/* The hash that keys, ids and versions rest on. Its results are part of the output, so it never changes. */
#ifndef WEIR_BASE_CONTAINERS_HASH_H
#define WEIR_BASE_CONTAINERS_HASH_H

#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint64_t hash_bytes(const void *data, size_t size) {
    return XXH3_64bits(data, size);
}

#endif
