#include "base/assert/invariant.h"

#include <stdio.h>
#include <stdlib.h>

void invariant_broken(const char *condition, const char *file, int line) {
    fprintf(stderr, "weir: internal error at %s:%d: expected %s\n", file, line, condition);
    abort();
}
