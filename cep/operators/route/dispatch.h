/* Routes decoded events to the match tasks. Sources do that with their input, and match tasks with the alerts
 * that other rules read. A dispatcher belongs to one task. */
#ifndef WEIR_CEP_OPERATORS_ROUTE_DISPATCH_H
#define WEIR_CEP_OPERATORS_ROUTE_DISPATCH_H

#include "cep/fields/presence.h"
#include "cep/operators/route/order.h"
#include "cep/operators/route/undecided.h"
#include "connectors/source/progress.h"
#include "patterns/route/router.h"

struct dispatcher {
    const struct shared *shared;
    const struct routing *routing;
    struct evaluator evaluator;
    struct router *router; /* Made when it is first needed. */
    struct field_presence presence;
    struct undecided undecided; /* Its task opens it. */
    struct buffer record;
};

/* A record from a dispatcher:
 *
 *     | sort key, if any | counts | key, routes | key, routes | ... | packed event |
 */
struct routed {
    uint32_t key_count : 31;
    uint32_t lacks_first_key : 1; /* The event has several records, and its first key is in another. */
    uint32_t event_offset;
};

/* That of a match task is for alerts, and that of a route task for the input. */
void dispatcher_init(struct dispatcher *dispatcher, const struct shared *shared, bool is_for_alerts);
void dispatcher_fini(struct dispatcher *dispatcher);
void dispatcher_use(struct dispatcher *dispatcher, const struct routing *routing);

/* Routes an input event, and hands over a record for each rank that its rules give its stream. That is
 * usually one, or none if no rule has a use for it. The handler may overwrite the record, which lies in
 * `record`. */
void dispatcher_send_each_rank(
    struct dispatcher *dispatcher, const struct decoded *event, event_time delivered,
    void (*handle)(void *context, const struct record *record, const struct routes *routes), void *context);
/* The same for the explainer's copy of an event, if it is to have one. That sorts just before the event. */
void dispatcher_send_explained(
    struct dispatcher *dispatcher, const struct decoded *event, event_time delivered,
    void (*handle)(void *context, const struct record *record, const struct routes *routes), void *context);

/* For a stream that all rules rank alike, such as one of alerts. Appends the routed form to `record`, whose
 * size must be a multiple of 8, unless no rule has a use for it.
 */
struct routes dispatcher_route(struct dispatcher *dispatcher, const struct decoded *event);

/* Packs the event into `record`, with the fields that rules keep. */
const struct event *dispatcher_pack(struct dispatcher *dispatcher, const struct decoded *event);

/* If the event is one that the spec's explainer is to show, appends it with every field and no routes. */
bool dispatcher_explain(struct dispatcher *dispatcher, const struct decoded *event);

/* From route to match: the time of the earliest event that it has read of a stream. If that has changed, it
 * precedes the next watermark, barrier, update offer or end. */
extern const struct broadcast_type first_event_type;

/* As dispatcher_send_each_rank(), but the usual event pays nothing for sort keys and further ranks. */
static inline void
dispatcher_send(struct dispatcher *dispatcher, const struct decoded *event, event_time delivered,
                void (*handle)(void *context, const struct record *record, const struct routes *routes),
                void *context) {
    if (event->time < delivered || !dispatcher->routing->plan->has_usual_order[event->position.stream]) {
        dispatcher_send_each_rank(dispatcher, event, delivered, handle, context);
        return;
    }
    dispatcher->record.size = 0;
    struct routes routes = dispatcher_route(dispatcher, event);
    if (!routes.key_count) return;
    struct record record = record_without_sort_key(&dispatcher->record, event, routes.rank);
    handle(context, &record, &routes);
}

static inline const struct routed *routed_of(const struct record *record) {
    size_t start = record->rank[0] & RANK_HAS_SORT_KEY ? sort_key_size(record->data) : 0;
    return (const struct routed *)((const char *)record->data + start);
}

static inline const struct routed_key *routed_first_key(const struct routed *routed) {
    return (const struct routed_key *)(routed + 1);
}

static inline const struct event *routed_event(const struct routed *routed) {
    return (const struct event *)((const char *)routed + routed->event_offset);
}

#endif
