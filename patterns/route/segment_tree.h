/* Finds the intervals that hold a number with one binary search and no scan. The intervals' ends cut the
 * numbers into segments, which are the leaves. An interval is stored in the few cells that together cover
 * just its segments. So those that hold a number are in its leaf and in the cells above, which halving the
 * index gives.
 *
 *              1
 *        2           3
 *     4     5     6     7
 *       10    20    30
 */
#ifndef WEIR_PATTERNS_ROUTE_SEGMENT_TREE_H
#define WEIR_PATTERNS_ROUTE_SEGMENT_TREE_H

#include "base/memory/arena.h"

/* From `low` up to but not including `high`. */
struct interval {
    double low, high;
};

struct segment_tree {
    const double *ends; /* Rising, from minus infinity. Each starts a segment. */
    size_t count;
};

enum { INTERVAL_CELLS_MAX = 128 };

struct segment_tree segment_tree_new(struct arena *arena, const struct interval *items, size_t count);
/* Lists the cells in which to store one of those intervals, and returns how many they are. */
size_t segment_tree_cover(struct segment_tree tree, struct interval interval,
                          size_t cells[INTERVAL_CELLS_MAX]);

/* The search has no jump that depends on the number, since none could be predicted. */
static inline size_t segment_tree_find(struct segment_tree tree, double number) {
    size_t first = 0;
    for (size_t left = tree.count; left > 1; left -= left / 2) {
        size_t middle = first + left / 2;
        first = tree.ends[middle] <= number ? middle : first;
    }
    return first;
}

/* The cell of a segment. Cell 0 is not used. */
static inline size_t segment_tree_leaf(struct segment_tree tree, size_t segment) {
    return tree.count + segment;
}

#endif
