#include "cep/operators/route/dispatch.h"

#include "cep/explain/explainer.h"

const struct broadcast_type first_event_type = {.name = "first event",
                                                .plain_size = sizeof(struct stream_time)};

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

static void count_keyless(const struct dispatcher *dispatcher, const struct rule *rule) {
    if (rule && !dispatcher->shared->totals->keyless++) {
        log_write(&dispatcher->shared->spec->log, LOG_WARNING,
                  "rule %s skips events whose key is missing, an array or an object", rule->ir->name);
    }
}

static inline void take_event(struct dispatcher *dispatcher, const struct decoded *event) {
    if (!dispatcher->router)
        dispatcher->router = router_new(dispatcher->routing->plan, &dispatcher->evaluator);
    field_presence_take(&dispatcher->presence, event);
}

static inline struct routes add_routed(struct dispatcher *dispatcher, const struct decoded *event,
                                       bool is_first) {
    struct buffer *out = &dispatcher->record;
    size_t start = out->size;
    buffer_extend(out, sizeof(struct routed));
    struct routes routes = is_first ? router_route(dispatcher->router, event, out)
                                    : router_route_more(dispatcher->router, event, out);
    *(struct routed *)(out->data + start) =
        (struct routed){(uint32_t)routes.key_count, false, (uint32_t)(out->size - start)};
    if (routes.key_count) {
        event_pack(out, event, dispatcher->routing->kept);
    } else {
        out->size = start;
    }
    return routes;
}

struct routes dispatcher_route(struct dispatcher *dispatcher, const struct decoded *event) {
    take_event(dispatcher, event);
    struct routes routes = add_routed(dispatcher, event, true);
    count_keyless(dispatcher, routes.keyless);
    return routes;
}

/* Null if the stream has no such field. */
static inline struct value tiebreak_of(const struct dispatcher *dispatcher, const struct decoded *event) {
    const struct stream_list *streams = &dispatcher->routing->streams;
    const struct field *field = stream_tiebreak(streams, event->position.stream);
    if (!field) return value_null();
    atomic_bool *shown = &dispatcher->shared->totals->missing_tiebreak_shown;
    if (!is_tiebreak(event->slots[field->slot]) && !*shown && !atomic_exchange(shown, true)) {
        log_write(&dispatcher->shared->spec->log, LOG_WARNING,
                  "an event of %s has no number or text in its tiebreak field `%s`",
                  streams->names[event->position.stream], field->spelling);
    }
    return event->slots[field->slot];
}

/* True if the record has a sort key. */
static inline bool begin_record(struct dispatcher *dispatcher, const struct decoded *event,
                                event_time delivered) {
    struct value tiebreak = tiebreak_of(dispatcher, event);
    dispatcher->record.size = 0;
    if (!needs_sort_key(event, delivered, tiebreak)) return false;
    sort_key_begin(&dispatcher->record, event->position, tiebreak);
    return true;
}

static inline struct record finish_record(struct dispatcher *dispatcher, const struct decoded *event,
                                          event_time delivered, bool has_sort_key, struct stream_rank rank) {
    return has_sort_key ? sort_key_finish(&dispatcher->record, event, delivered, rank)
                        : record_without_sort_key(&dispatcher->record, event, rank);
}

void dispatcher_send_each_rank(
    struct dispatcher *dispatcher, const struct decoded *event, event_time delivered,
    void (*handle)(void *context, const struct record *record, const struct routes *routes), void *context) {
    const struct rule *keyless = NULL;
    take_event(dispatcher, event);
    for (bool is_first = true, has_more = true, has_sent = false; has_more; is_first = false) {
        bool has_sort_key = begin_record(dispatcher, event, delivered);
        size_t start = dispatcher->record.size;
        struct routes routes = add_routed(dispatcher, event, is_first);
        has_more = routes.has_more;
        if (routes.keyless) keyless = routes.keyless;
        if (!routes.key_count) continue;
        ((struct routed *)(dispatcher->record.data + start))->lacks_first_key = has_sent;
        struct record record = finish_record(dispatcher, event, delivered, has_sort_key, routes.rank);
        handle(context, &record, &routes);
        has_sent = true;
    }
    count_keyless(dispatcher, keyless);
}

static struct stream_rank explained_rank(const struct dispatcher *dispatcher, uint32_t stream) {
    const struct routing *routing = dispatcher->routing;
    for (uint32_t i = 0; i < routing->plan->target_count; i++) {
        const struct rule *rule = routing->plan->rules[i];
        if (rule->variable == explainer_tracer(dispatcher->shared->spec->explainer)->rule &&
            rule_reads(rule, routing->streams.names[stream]))
            return stream_rank_of(rule, &routing->streams, stream);
    }
    return (struct stream_rank){stream, stream};
}

void dispatcher_send_explained(
    struct dispatcher *dispatcher, const struct decoded *event, event_time delivered,
    void (*handle)(void *context, const struct record *record, const struct routes *routes), void *context) {
    bool has_sort_key = begin_record(dispatcher, event, delivered);
    if (!dispatcher_explain(dispatcher, event)) return;
    struct record record = finish_record(dispatcher, event, delivered, has_sort_key,
                                         explained_rank(dispatcher, event->position.stream));
    handle(context, &record, &(struct routes){.key_hashes = &(uint64_t){0}, .key_count = 1});
}

const struct event *dispatcher_pack(struct dispatcher *dispatcher, const struct decoded *event) {
    dispatcher->record.size = 0;
    event_pack(&dispatcher->record, event, dispatcher->routing->kept);
    return (const struct event *)dispatcher->record.data;
}
