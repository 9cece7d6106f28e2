/* An event walks its stream's tree of indexes (tree.h), and each gate that it passes sets a bit for every
 * rule that has it. An event that passes none stops here. Otherwise each different key of the rules that it
 * reached is computed once, and written out with those rules and their bits. */
#include "patterns/route/router.h"

#include <stdlib.h>

#include "base/value/number.h"
#include "patterns/eval/array.h"
#include "patterns/route/key.h"
#include "patterns/route/predicate_cache.h"

struct key_use {
    uint32_t target_count; /* Zero between events. */
    size_t next;           /* Where in the output its next route goes; zero if the key is not usable. */
};

struct router {
    const struct route_plan *plan;
    struct arena *arena;
    struct predicate_cache cache;
    uint64_t *passed;  /* The bits of each target's gates. All zero between events. */
    uint32_t *reached; /* The targets that have some, and room for one more. */
    size_t reached_count;
    uint32_t *put_off; /* Those that wait for router_route_more(). */
    size_t put_off_count;

    struct key_use *uses; /* By selector. */
    uint32_t *used;       /* The selectors of the reached targets, and room for one more. */
    uint64_t *key_hashes;
};

struct router *router_new(const struct route_plan *plan, struct evaluator *evaluator) {
    const struct forest *forest = plan->forest;
    struct arena *arena = arena_new();
    struct router *router = arena_alloc(arena, sizeof *router);
    *router = (struct router){
        .plan = plan,
        .arena = arena,
        .passed = arena_alloc(arena, plan->target_count * sizeof *router->passed),
        .reached = arena_alloc(arena, (plan->target_count + 1) * sizeof *router->reached),
        .put_off = arena_alloc(arena, plan->target_count * sizeof *router->put_off),
        .uses = arena_alloc(arena, forest->selector_count * sizeof *router->uses),
        .used = arena_alloc(arena, (forest->selector_count + 1) * sizeof *router->used),
        .key_hashes = arena_alloc(arena, forest->selector_count * sizeof *router->key_hashes)};
    cache_init(&router->cache, arena, forest, evaluator);
    return router;
}

void router_free(struct router *router) {
    if (router) arena_free(router->arena);
}

/* Each target is written down, and counted only if it is new, which spares a jump that could not be
 * predicted. */
static inline void reach(struct router *router, const struct owner *owners, uint32_t count) {
    size_t reached = router->reached_count;
    for (uint32_t i = 0; i < count; i++) {
        struct owner owner = owners[i];
        router->reached[reached] = owner.target;
        reached += !router->passed[owner.target];
        router->passed[owner.target] |= UINT64_C(1) << owner.bit;
    }
    router->reached_count = reached;
}

static void search(struct router *router, const struct index *index);

/* Accepts NULL. */
static inline void visit(struct router *router, const struct branch *branch) {
    for (; branch; branch = branch->also) {
        reach(router, branch->owners, branch->owner_count);
        for (uint32_t i = 0; i < branch->residual_count; i++) {
            const struct residual *residual = &branch->residuals[i];
            if (cache_passes(&router->cache, residual))
                reach(router, residual->gate->owners, residual->gate->owner_count);
        }
        for (uint32_t i = 0; i < branch->index_count; i++) search(router, &branch->indexes[i]);
    }
}

static inline void visit_segment(struct router *router, const struct interval_index *intervals,
                                 double number) {
    size_t at = segment_tree_find(intervals->tree, number);
    reach(router, intervals->owners + intervals->starts[at],
          intervals->starts[at + 1] - intervals->starts[at]);
    if (intervals->rest) visit(router, intervals->rest[at]);
}

/* In an index of texts or of numbers. */
static inline const struct branch *find_branch(const struct index *index, struct value value) {
    if (index->kind == TERM_TEXT)
        return value.type == VALUE_STRING ? index_find_text(index, value_text(value)) : NULL;
    return number_from(&value) ? index_find_word(index, word_of_number(number_rank(value))) : NULL;
}

static int by_address(const void *left, const void *right) {
    uintptr_t a = *(const uintptr_t *)left, b = *(const uintptr_t *)right;
    return (a > b) - (a < b);
}

/* Each branch is visited once, however many elements lead to it. */
__attribute__((noinline)) static void search_elements(struct router *router, const struct index *index,
                                                      struct value array) {
    struct evaluator *evaluator = router->cache.evaluator;
    const struct branch **found = NULL;
    size_t count = 0;
    struct value element;
    for (struct elements elements = elements_of(array); elements_next(evaluator, &elements, &element);) {
        const struct branch *branch = find_branch(index, element);
        if (!branch) continue;
        found = arena_extend(evaluator_arena(evaluator), found, count, sizeof(struct branch *));
        found[count++] = branch;
    }
    if (count > 1) qsort(found, count, sizeof(struct branch *), by_address);
    for (size_t i = 0; i < count; i++) {
        if (!i || found[i] != found[i - 1]) visit(router, found[i]);
    }
}

/* An interval stands for all of a gate's bounds, but in an array each bound may be met by another element. */
__attribute__((noinline)) static void try_each_gate(struct router *router,
                                                    const struct interval_index *intervals) {
    for (size_t i = 0; i < intervals->gate_count; i++) {
        const struct gate *gate = intervals->gates[i];
        if (cache_passes_gate(&router->cache, gate)) reach(router, gate->owners, gate->owner_count);
    }
}

static void search(struct router *router, const struct index *index) {
    const struct decoded *event = router->cache.evaluator->decoded;
    struct value value = event->slots[index->slot];
    if (index->kind == TERM_PRESENT) {
        for (size_t i = 0; i < event->filled_count; i++)
            visit(router, index_find_word(index, event->filled[i]));
    } else if (index->kind == TERM_SUBSTRING) {
        const struct hits *hits = cache_scan(&router->cache, index->slot);
        for (uint32_t i = 0; i < hits->count; i++) visit(router, index_find_word(index, hits->numbers[i]));
    } else if (index->kind != TERM_INTERVAL) {
        if (value.type == VALUE_ARRAY) search_elements(router, index, value);
        visit(router, find_branch(index, value));
    } else if (number_from(&value)) {
        visit_segment(router, &index->intervals, number_rank(value));
    } else if (value.type == VALUE_ARRAY) {
        try_each_gate(router, &index->intervals);
    } else if (value.type != VALUE_NULL) {
        cache_note_mismatch(&router->cache, index->intervals.gates[0]);
    }
}

/* Lists the selectors of the reached targets, and returns how many they are. */
static size_t count_uses(struct router *router) {
    size_t used = 0;
    for (size_t i = 0; i < router->reached_count; i++) {
        uint32_t selector = router->cache.forest->targets[router->reached[i]].selector;
        router->used[used] = selector;
        used += !router->uses[selector].target_count++;
    }
    return used;
}

/* Leaves room for the routes after each key, and returns how many keys are usable. */
static size_t write_keys(struct router *router, struct buffer *out) {
    size_t used = count_uses(router), usable = 0;
    for (size_t i = 0; i < used; i++) {
        struct key_use *use = &router->uses[router->used[i]];
        uint32_t count = use->target_count;
        size_t start = out->size;
        *use = (struct key_use){0};
        buffer_extend(out, sizeof(struct routed_key));
        if (!key_encode(out, router->cache.evaluator, router->cache.forest->selectors[router->used[i]])) {
            out->size = start;
            continue;
        }
        size_t size = out->size - start - sizeof(struct routed_key);
        buffer_align(out);
        use->next = out->size;
        buffer_extend(out, count * sizeof(struct route));
        struct routed_key *key = (struct routed_key *)(out->data + start);
        *key = (struct routed_key){hash_bytes(key->text, size), (uint32_t)size, count};
        router->key_hashes[usable++] = key->hash;
    }
    return usable;
}

/* Returns a rule that has no usable key, or NULL. */
static const struct rule *write_routes(struct router *router, const struct buffer *out) {
    const struct rule *keyless = NULL;
    for (size_t i = 0; i < router->reached_count; i++) {
        uint32_t number = router->reached[i];
        const struct target *target = &router->cache.forest->targets[number];
        struct key_use *use = &router->uses[target->selector];
        if (use->next) {
            *(struct route *)(out->data + use->next) =
                (struct route){router->passed[number] | GATE_OPEN, target->slot, target->serial};
            use->next += sizeof(struct route);
        } else {
            keyless = router->plan->rules[number];
        }
        router->passed[number] = 0;
    }
    return keyless;
}

/* Leaves the reached targets that have the first one's rank, and puts the others off. */
static struct stream_rank pick_rank(struct router *router, const struct stream_rank *ranks) {
    struct stream_rank rank = ranks[router->reached[0]];
    size_t picked = 0;
    for (size_t i = 0; i < router->reached_count; i++) {
        uint32_t target = router->reached[i];
        if (stream_rank_equal(ranks[target], rank)) {
            router->reached[picked++] = target;
        } else {
            router->put_off[router->put_off_count++] = target;
        }
    }
    router->reached_count = picked;
    return rank;
}

static inline struct routes write_reached(struct router *router, uint32_t stream, struct buffer *out) {
    struct routes routes = {.key_hashes = router->key_hashes};
    if (router->reached_count) {
        const struct stream_rank *ranks = router->cache.forest->ranks[stream];
        routes.rank = ranks ? pick_rank(router, ranks) : (struct stream_rank){stream, stream};
        routes.has_more = router->put_off_count > 0;
        routes.key_count = write_keys(router, out);
        routes.keyless = write_routes(router, out);
    }
    if (!routes.has_more) evaluator_forget(router->cache.evaluator);
    return routes;
}

struct routes router_route(struct router *router, const struct decoded *event, struct buffer *out) {
    router->reached_count = 0;
    cache_start(&router->cache, event);
    visit(router, &router->cache.forest->roots[event->position.stream]);
    return write_reached(router, event->position.stream, out);
}

struct routes router_route_more(struct router *router, const struct decoded *event, struct buffer *out) {
    memcpy(router->reached, router->put_off, router->put_off_count * sizeof *router->reached);
    router->reached_count = router->put_off_count;
    router->put_off_count = 0;
    return write_reached(router, event->position.stream, out);
}
