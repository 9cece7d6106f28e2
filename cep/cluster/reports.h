/* Brings each worker's meters to the leader, which adds them to its own. */
#ifndef WEIR_CEP_CLUSTER_REPORTS_H
#define WEIR_CEP_CLUSTER_REPORTS_H

#include "cep/operators/shared/shared.h"

/* What has been sent, or heard, in one layout. */
struct reports;

struct reports *reports_new(void);
/* After the meters, which use its families. */
void reports_free(struct reports *reports);
/* What has changed since the last. */
void report_write(struct reports *reports, const struct shared *shared, struct buffer *out);
void report_read(struct reports *reports, const struct shared *shared, uint32_t host, struct text report);

#endif
