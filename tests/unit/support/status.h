/* The problems that the status makes of some meters. */
#ifndef WEIR_TESTS_UNIT_SUPPORT_STATUS_H
#define WEIR_TESTS_UNIT_SUPPORT_STATUS_H

#include "cep/health/snapshot.h"

/* Joined by bars. The caller frees the result. */
char *problems_at(struct meters *meters, event_time started_at, event_time now);

#endif
