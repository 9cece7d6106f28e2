/* Raises weir's own alert when a source has an outage, and resolves it. */
#ifndef WEIR_CEP_ALERT_OUTAGES_H
#define WEIR_CEP_ALERT_OUTAGES_H

#include "cep/alert/alert.h"
#include "streams/time/activity.h"

/* For the work of every task that emits alerts, though only the first reports. The task has handled
 * everything before `done`. Returns the number of alerts. */
uint64_t outages_report(struct activity *activity, struct alert_writer *writer, struct stage *stage,
                        event_time done, struct pause *pause);

#endif
