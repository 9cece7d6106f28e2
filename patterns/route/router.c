#include "patterns/route/router.h"

#include "base/containers/hash.h"
#include "base/data/number.h"
#include "patterns/route/key.h"

/* In the structures below, a result is that of the current event if `stamp` is the router's. */

struct test_result {
    uint64_t stamp : 63, holds : 1;
};

struct key_result {
    uint64_t stamp, hash;
    uint32_t offset, size;
    bool usable;
};

struct target_result {
    uint64_t stamp;
    size_t route;
};

struct router {
    const struct route_plan *plan;
    struct evaluator *evaluator;
    struct arena *arena;
    struct test_result *tests;
    struct key_result *keyings;
    struct target_result *targets;

    uint64_t stamp;
    struct route *routes; /* Until the keys are added, `slot` is the target's number. */
    uint64_t *key_hashes;
    size_t route_count, key_count;
    struct buffer keys;
};

struct router *router_new(const struct route_plan *plan, struct evaluator *evaluator) {
    struct arena *arena = arena_new();
    struct router *router = arena_alloc(arena, sizeof *router);
    *router =
        (struct router){.plan = plan,
                        .evaluator = evaluator,
                        .arena = arena,
                        .tests = arena_alloc(arena, plan->test_count * sizeof *router->tests),
                        .keyings = arena_alloc(arena, plan->keying_count * sizeof *router->keyings),
                        .targets = arena_alloc(arena, plan->target_count * sizeof *router->targets),
                        .routes = arena_alloc(arena, plan->target_count * sizeof *router->routes),
                        .key_hashes = arena_alloc(arena, plan->keying_count * sizeof *router->key_hashes)};
    return router;
}

void router_free(struct router *router) {
    if (!router) return;
    buffer_fini(&router->keys);
    arena_free(router->arena);
}

static bool passes(const struct router *router, const struct gate *gate) {
    for (size_t i = 0; i < gate->test_count; i++) {
        struct test_result *result = &router->tests[gate->tests[i]->number];
        if (result->stamp != router->stamp)
            *result = (struct test_result){router->stamp,
                                           evaluate_condition(router->evaluator, gate->tests[i]->expr)};
        if (!result->holds) return false;
    }
    return true;
}

static void try_gates(struct router *router, const struct gate *gate) {
    for (; gate; gate = gate->next) {
        if (!passes(router, gate)) continue;
        for (const struct user *user = gate->users; user < gate->users + gate->user_count; user++) {
            struct target_result *target = &router->targets[user->target];
            if (target->stamp != router->stamp) {
                *target = (struct target_result){router->stamp, router->route_count++};
                router->routes[target->route] = (struct route){.gates = GATE_OPEN, .slot = user->target};
            }
            router->routes[target->route].gates |= user->bit;
        }
    }
}

static void try_grams(struct router *router, const struct grams *grams, struct text text) {
    for (size_t start = 0; start + GRAM_BYTES <= text.size; start++) {
        uint64_t hash = gram_hash(text.data + start);
        if (!(grams->filter[gram_bit(hash) / 8] >> gram_bit(hash) % 8 & 1)) continue;
        const struct gram *gram = NULL;
        for (size_t at = table_first(&grams->by_hash, hash); (gram = table_next(&grams->by_hash, hash, &at));)
            try_gates(router, gram->gate);
    }
}

/* A text that is no number is tried on one gate all the same, so that the evaluator notices it. */
static void try_bands(struct router *router, const struct bands *bands, struct value value) {
    if (!number_from(&value)) {
        if (value.type == VALUE_STRING) try_gates(router, bands->items->gate);
        return;
    }
    double number = number_real(value);
    for (size_t i = bands_up_to(bands, number); i-- && bands->items[i].highest >= number;) {
        if (bands->items[i].high >= number) try_gates(router, bands->items[i].gate);
    }
}

static void try_index(struct router *router, const struct field_index *index, struct value value) {
    char digits[NUMBER_TEXT_BYTES];
    const struct bucket *bucket = value.type == VALUE_STRING && index->buckets.count
                                      ? field_index_find(index, value_text(value))
                                      : NULL;
    if (bucket) try_gates(router, bucket->gates);
    if (index->bands.count) try_bands(router, &index->bands, value);
    if (index->grams && value.type == VALUE_STRING) try_grams(router, index->grams, value_text(value));
    if (index->grams && value_is_number(value)) try_grams(router, index->grams, number_format(value, digits));
}

static const struct key_result *key_for(struct router *router, const struct keying *keying) {
    struct key_result *key = &router->keyings[keying->number];
    if (key->stamp == router->stamp) return key;
    key->stamp = router->stamp;
    key->offset = (uint32_t)router->keys.size;
    key->usable = key_encode(&router->keys, router->evaluator, keying->rule);
    key->size = (uint32_t)router->keys.size - key->offset;
    key->hash = hash_bytes(buffer_text(&router->keys).data + key->offset, key->size);
    if (key->usable) router->key_hashes[router->key_count++] = key->hash;
    return key;
}

struct routes router_route(struct router *router, const struct decoded *event) {
    const struct stream_gates *stream = &router->plan->streams[event->position.stream];
    router->stamp++;
    router->route_count = router->key_count = router->keys.size = 0;
    router->evaluator->decoded = event;
    for (const struct field_index *index = stream->indexes; index; index = index->next)
        try_index(router, index, event->slots[index->slot]);
    try_gates(router, stream->unindexed);

    struct routes routes = {.items = router->routes, .key_hashes = router->key_hashes};
    for (size_t i = 0; i < router->route_count; i++) {
        const struct target *target = &router->plan->targets[router->routes[i].slot];
        const struct key_result *key = key_for(router, target->keying);
        if (key->usable) {
            router->routes[routes.count++] = (struct route){
                router->routes[i].gates, key->hash, target->slot, target->serial, key->offset, key->size};
        } else {
            routes.keyless = target->rule;
        }
    }
    routes.key_count = router->key_count;
    routes.keys = buffer_text(&router->keys);
    evaluator_forget(router->evaluator);
    return routes;
}
