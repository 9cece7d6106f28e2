/* A sorted map of byte strings that does not lie in memory. Whoever runs a matcher provides one. */
#ifndef WEIR_PATTERNS_SPILL_STORAGE_H
#define WEIR_PATTERNS_SPILL_STORAGE_H

#include "base/text/buffer.h"

/* The texts last for the call. Returns whether to go on. */
typedef bool storage_visitor(void *context, struct text key, struct text value);

/* Each function is given `map`. None fails: after a fault the provider stops the matcher's results. */
struct storage {
    void *map;
    void (*put)(void *map, struct text key, struct text value);
    void (*remove)(void *map, struct text key);
    /* The keys from `from` on that are before `until`. */
    void (*remove_range)(void *map, struct text from, struct text until);
    /* Replaces the contents of `value` if the key is there. */
    bool (*get)(void *map, struct text key, struct buffer *value);
    /* Visits the keys from `from` on that are before `until`, as they are when it begins. The visitor may use
     * the map. */
    void (*scan)(void *map, struct text from, struct text until, storage_visitor *visit, void *context);
    /* Changes take memory until they are written. */
    size_t (*unwritten_bytes)(void *map);
    void (*write)(void *map);
    /* Something that was read makes no sense. */
    void (*report_damage)(void *map);
};

#endif
