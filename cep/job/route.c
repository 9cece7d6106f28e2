/* The route operator. */
#include <stdlib.h>

#include "cep/job/routed.h"
#include "cep/job/shared.h"

struct routing {
    const struct shared *shared;
    struct stage *stage;
    struct evaluator evaluator;
    struct router *router;
    struct buffer scratch;
    uint64_t *hashes;
};

static void *open_routing(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    const struct setup *setup = ((const struct shared *)settings)->setup;
    struct routing *routing = alloc_bytes(sizeof *routing);
    *routing = (struct routing){
        .shared = settings, .stage = stage, .hashes = alloc_zeroed(setup->rules->count, sizeof(uint64_t))};
    evaluator_init(&routing->evaluator, setup->stream_names);
    routing->router = router_new(setup->rules, &routing->evaluator, setup->stream_count);
    return routing;
}

static void close_routing(void *self) {
    struct routing *routing = self;
    routing->shared->tally->regexes_given_up += routing->evaluator.regexes_given_up;
    router_free(routing->router);
    evaluator_fini(&routing->evaluator);
    buffer_fini(&routing->scratch);
    free(routing->hashes);
    free(routing);
}

static void route(void *self, const struct record *record) {
    struct routing *routing = self;
    const struct setup *setup = routing->shared->setup;
    struct routes routes = router_route(routing->router, record->data);
    if (routes.keyless && !routing->shared->tally->keyless++) {
        log_write(&setup->log, LOG_WARNING,
                  "rule %s skips events whose key is missing, an array or an object",
                  routes.keyless->syntax->name);
    }
    if (!routes.count) return;
    for (size_t i = 0; i < routes.count; i++) routing->hashes[i] = routes.items[i].key_hash;
    struct record routed = routed_pack(&routing->scratch, &routes, record->data, setup->rules->schema);
    stage_emit_keyed(routing->stage, &routed, routing->hashes, routes.count);
}

const struct operator_type route_operator = {.open = open_routing, .close = close_routing, .record = route};
