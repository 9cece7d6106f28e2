/* The meters of what the fixed limits have cost. */
#ifndef WEIR_CEP_OPERATORS_SHARED_FIXED_LIMITS_H
#define WEIR_CEP_OPERATORS_SHARED_FIXED_LIMITS_H

#include "base/report/meters.h"

enum fixed_limit { LIMIT_REGEX, LIMIT_EVENT, LIMIT_SET, LIMIT_OFFSETS, FIXED_LIMITS };

struct limit_words {
    const char *name; /* In the meters, and in weir's own alerts. */
    const char *what; /* The things that are counted. */
};

extern const struct limit_words fixed_limits[FIXED_LIMITS];

/* It takes a lock unless the count is zero. */
void count_loss(struct meters *meters, enum fixed_limit limit, uint64_t count);

#endif
