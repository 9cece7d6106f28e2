/* Keeps the alerts of each incident in the order in which they arose, when a replay sorts them. An alert
 * ranks by the position of its last event, but a rule's `from` or a tiebreak can put events in another order.
 */
#ifndef WEIR_CEP_ALERT_INCIDENT_ORDER_H
#define WEIR_CEP_ALERT_INCIDENT_ORDER_H

#include "streams/api/record.h"

/* It belongs to one task. */
struct incident_order;

struct incident_order *incident_order_new(void);
/* Accepts NULL. */
void incident_order_free(struct incident_order *order);
/* Takes an alert that opens or resolves an incident, at a delivery time. If it would not sort after the
 * incident's previous one of that delivery, its rank is raised until it does. */
void incident_order_keep(struct incident_order *order, event_time delivered, struct record *alert);

#endif
