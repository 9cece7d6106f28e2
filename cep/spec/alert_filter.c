#include "cep/spec/alert_filter.h"

const char *const severity_names[] = {"info", "low", "medium", "high", "critical", NULL};

/* Every alert comes here, and the first letters differ. */
uint8_t severity_rank(const char *name) {
    uint8_t rank = 0;
    while (rank < SEVERITY_COUNT - 1 && *severity_names[rank] != *name) rank++;
    return rank;
}
