/* Remembers what has been lost in the last five minutes. It samples the counters of losses, and writes the
 * result back as the gauge weir_recent_losses, which the status and Prometheus both go by. */
#ifndef WEIR_CEP_HEALTH_LOSSES_H
#define WEIR_CEP_HEALTH_LOSSES_H

#include "cep/health/snapshot.h"

/* How long a loss stays a problem. */
#define LOSS_MEMORY (5 * MINUTE)

struct losses;

struct losses *losses_new(void);
/* Accepts NULL. */
void losses_free(struct losses *losses);
/* For any thread. Whatever the counters have gained since the last sample counts as lost at the clock's time.
 */
void losses_sample(struct losses *losses, struct meters *meters, const struct clock *clock);
/* Before the first sample of another set of meters, whose counters start from zero. What was lost is kept. */
void losses_change_meters(struct losses *losses);

#endif
