#include "cep/alert/incident_order.h"

#include <glib.h>
#include <stdlib.h>

#include "base/containers/hash.h"
#include "base/memory/alloc.h"
#include "connectors/sink/sink_record.h"

struct latest {
    uint64_t incident; /* First, since the table reads it as the key. */
    event_time time;
    unsigned __int128 rank;
};

struct incident_order {
    event_time delivered;
    GHashTable *latest;
};

struct incident_order *incident_order_new(void) {
    struct incident_order *order = alloc_bytes(sizeof *order);
    *order =
        (struct incident_order){TIME_MIN, g_hash_table_new_full(g_int64_hash, g_int64_equal, free, NULL)};
    return order;
}

void incident_order_free(struct incident_order *order) {
    if (!order) return;
    g_hash_table_unref(order->latest);
    free(order);
}

void incident_order_keep(struct incident_order *order, event_time delivered, struct record *alert) {
    if (delivered != order->delivered) g_hash_table_remove_all(order->latest);
    order->delivered = delivered;
    struct text incident = sink_record_unpack(alert).key;
    struct latest own = {hash_bytes(incident.data, incident.size), alert->time,
                         (unsigned __int128)alert->rank[0] << 64 | alert->rank[1]};
    struct latest *latest = g_hash_table_lookup(order->latest, &own);
    if (latest && latest->time == own.time) own.rank = MAX(own.rank, latest->rank + 1);
    g_hash_table_add(order->latest, memcpy(alloc_bytes(sizeof own), &own, sizeof own));
    alert->rank[0] = (uint64_t)(own.rank >> 64);
    alert->rank[1] = (uint64_t)own.rank;
}
