#include "cep/operators/route/dispatch.h"

#include "cep/explain/explainer.h"

const struct broadcast_type first_event_type = {.name = "first event", .plain_size = sizeof(event_time)};

bool dispatcher_explain(struct dispatcher *dispatcher, const struct decoded *event) {
    struct explainer *explainer = dispatcher->shared->spec->explainer;
    if (!explainer || !explainer_survey(explainer, event, &dispatcher->routing->streams)) return false;
    buffer_add(&dispatcher->record, &(struct routed){.event_offset = sizeof(struct routed)},
               sizeof(struct routed));
    event_pack(&dispatcher->record, event, NULL);
    return true;
}

void count_evaluator(const struct shared *shared, struct evaluator *evaluator) {
    if (!*evaluator->mismatch || shared->totals->mismatch_shown ||
        atomic_exchange(&shared->totals->mismatch_shown, true))
        return;
    log_write(&shared->spec->log, LOG_WARNING, "%s", evaluator->mismatch);
}

void dispatcher_init(struct dispatcher *dispatcher, const struct shared *shared, bool is_for_alerts) {
    *dispatcher = (struct dispatcher){.shared = shared};
    evaluator_init(&dispatcher->evaluator);
    field_presence_init(&dispatcher->presence, shared->spec->meters, is_for_alerts);
    dispatcher_use(dispatcher, shared->opening->routing);
    if (!is_for_alerts) field_presence_restore(&dispatcher->presence, shared->opening->restored);
}

void dispatcher_fini(struct dispatcher *dispatcher) {
    count_evaluator(dispatcher->shared, &dispatcher->evaluator);
    router_free(dispatcher->router);
    field_presence_fini(&dispatcher->presence);
    evaluator_fini(&dispatcher->evaluator);
    buffer_fini(&dispatcher->record);
}

void dispatcher_use(struct dispatcher *dispatcher, const struct routing *routing) {
    if (routing == dispatcher->routing) return;
    router_free(dispatcher->router);
    dispatcher->router = NULL;
    dispatcher->routing = routing;
    dispatcher->evaluator.stream_names = routing->streams.names;
    field_presence_use(&dispatcher->presence, routing->plan, routing->streams);
}

struct routes dispatcher_route(struct dispatcher *dispatcher, const struct decoded *event) {
    if (!dispatcher->router)
        dispatcher->router = router_new(dispatcher->routing->plan, &dispatcher->evaluator);
    field_presence_take(&dispatcher->presence, event);
    struct buffer *out = &dispatcher->record;
    size_t start = out->size;
    buffer_extend(out, sizeof(struct routed));
    struct routes routes = router_route(dispatcher->router, event, out);
    if (routes.keyless && !dispatcher->shared->totals->keyless++) {
        log_write(&dispatcher->shared->spec->log, LOG_WARNING,
                  "rule %s skips events whose key is missing, an array or an object",
                  routes.keyless->ir->name);
    }
    *(struct routed *)(out->data + start) =
        (struct routed){(uint32_t)routes.key_count, false, (uint32_t)(out->size - start)};
    if (routes.key_count) {
        event_pack(out, event, dispatcher->routing->kept);
    } else {
        out->size = start;
    }
    return routes;
}

const struct event *dispatcher_pack(struct dispatcher *dispatcher, const struct decoded *event) {
    dispatcher->record.size = 0;
    event_pack(&dispatcher->record, event, dispatcher->routing->kept);
    return (const struct event *)dispatcher->record.data;
}
