#include "patterns/route/segment_tree.h"

#include <math.h>
#include <stdlib.h>

static int by_size(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

struct segment_tree segment_tree_new(struct arena *arena, const struct interval *items, size_t count) {
    double *ends = arena_alloc(arena, (2 * count + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++) {
        ends[2 * i] = items[i].low;
        ends[2 * i + 1] = items[i].high;
    }
    ends[2 * count] = -INFINITY;
    qsort(ends, 2 * count + 1, sizeof *ends, by_size);
    size_t kept = 1;
    for (size_t i = 1; i <= 2 * count; i++) {
        if (ends[i] != ends[kept - 1]) ends[kept++] = ends[i];
    }
    return (struct segment_tree){ends, kept};
}

size_t segment_tree_cover(struct segment_tree tree, struct interval interval,
                          size_t cells[INTERVAL_CELLS_MAX]) {
    size_t count = 0;
    size_t from = segment_tree_leaf(tree, segment_tree_find(tree, interval.low)),
           to = segment_tree_leaf(tree, segment_tree_find(tree, interval.high));
    for (; from < to; from /= 2, to /= 2) {
        if (from % 2) cells[count++] = from++;
        if (to % 2) cells[count++] = --to;
    }
    return count;
}
