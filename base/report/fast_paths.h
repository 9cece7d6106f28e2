/* The switches and counters of fast paths: short cuts that save time and change no result. Tests turn each
 * off and compare, and read its counter to know that it ran. Any thread may use it, and a NULL has every path
 * on. */
#ifndef WEIR_BASE_REPORT_FAST_PATHS_H
#define WEIR_BASE_REPORT_FAST_PATHS_H

#include "base/text/buffer.h"

struct fast_paths;

/* `off` has the names of those that are not to be used, with commas between them. */
struct fast_paths *fast_paths_new(const char *off);
void fast_paths_free(struct fast_paths *paths);

/* Both are slow, so a task asks as it opens, counts for itself, and adds its count as it closes. */
bool fast_path_is_on(const struct fast_paths *paths, const char *name);
void fast_path_add_uses(struct fast_paths *paths, const char *name, uint64_t uses);
/* Appends NAME=USES for each that has been counted, by name and with a space before each. */
void fast_paths_describe(struct fast_paths *paths, struct buffer *out);

#endif
