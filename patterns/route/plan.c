/* Predicates, gates and keys that rules write alike are shared, so that each is computed once for an event.
 */
#include "patterns/route/plan.h"

#include "patterns/route/tree.h"

struct gate_list {
    const struct gate **items;
    size_t count;
};

struct builder {
    struct route_plan *plan;
    struct forest *forest;
    struct arena *arena, *scratch;
    struct table shared; /* By a letter for the kind, and the fingerprints of the parts. */
    struct buffer name;
    struct gate_list *streams;
};

struct shared {
    struct text name;
    void *item;
};

static void add_to_name(struct builder *builder, const struct expr *expr) {
    static const struct fingerprint none = {0};
    buffer_add(&builder->name, expr ? &expr->fingerprint : &none, sizeof none);
}

/* Returns the item that the builder's name stands for, zeroed if it is new. */
static void *share(struct builder *builder, size_t size) {
    struct text name = buffer_text(&builder->name);
    uint64_t hash = hash_bytes(name.data, name.size);
    struct shared *shared = table_find_text(&builder->shared, hash, name);
    builder->name.size = 0;
    if (shared) return shared->item;
    shared = arena_alloc(builder->scratch, sizeof *shared);
    *shared = (struct shared){{arena_copy(builder->scratch, name.data, name.size), name.size},
                              arena_alloc(builder->arena, size)};
    table_add(&builder->shared, hash, shared);
    return shared->item;
}

static void add_predicates(struct builder *builder, struct gate *gate, const struct expr *expr) {
    if (!expr) return;
    if (expr->kind == EXPR_AND) {
        for (uint32_t i = 0; i < expr->count; i++) add_predicates(builder, gate, expr->operands[i]);
        return;
    }
    buffer_add_char(&builder->name, 'p');
    add_to_name(builder, expr);
    struct predicate *predicate = share(builder, sizeof *predicate);
    if (!predicate->expr) {
        struct forest *forest = builder->forest;
        *predicate = predicate_of(builder->arena, expr, &forest->searches);
        predicate->number = forest->predicate_count++;
        forest->predicates =
            arena_extend(builder->arena, forest->predicates, predicate->number, sizeof(struct predicate *));
        forest->predicates[predicate->number] = predicate;
    }
    gate->predicates =
        arena_extend(builder->arena, gate->predicates, gate->predicate_count, sizeof(struct predicate *));
    gate->predicates[gate->predicate_count++] = predicate;
}

static void add_gate(struct builder *builder, uint32_t stream, const struct expr *condition,
                     struct owner owner) {
    const struct expr *filter = builder->plan->rules[owner.target]->filter_gate;
    buffer_add_char(&builder->name, 'g');
    buffer_add(&builder->name, &stream, sizeof stream);
    add_to_name(builder, filter);
    add_to_name(builder, condition);
    struct gate *gate = share(builder, sizeof *gate);
    if (!gate->owner_count) {
        *gate = (struct gate){.filter = filter, .condition = condition};
        add_predicates(builder, gate, filter);
        add_predicates(builder, gate, condition);
        struct gate_list *list = &builder->streams[stream];
        list->items = arena_extend(builder->scratch, list->items, list->count, sizeof(struct gate *));
        list->items[list->count++] = gate;
    }
    gate->owners = arena_extend(builder->arena, gate->owners, gate->owner_count, sizeof owner);
    gate->owners[gate->owner_count++] = owner;
}

static void add_gates(struct builder *builder, uint32_t stream, uint32_t target) {
    const struct rule *rule = builder->plan->rules[target];
    if (rule->automaton.wants & GATE_OPEN) add_gate(builder, stream, NULL, (struct owner){target, GATES_MAX});
    for (uint32_t i = 0; i < rule->gate_count; i++)
        add_gate(builder, stream, rule->gates[i], (struct owner){target, i});
}

static uint32_t add_selector(struct builder *builder, const struct rule_ir *ir) {
    buffer_add_char(&builder->name, 'k');
    for (size_t i = 0; i < ir->key_count; i++) add_to_name(builder, ir->keys[i].expr);
    uint32_t *ordinal = share(builder, sizeof *ordinal);
    if (!*ordinal) {
        builder->forest->selectors[builder->forest->selector_count++] = ir;
        *ordinal = builder->forest->selector_count;
    }
    return *ordinal - 1;
}

/* Where the rule first lists an input stream. With no `from` it takes them all in the job's order. */
static size_t listed_at(const struct rule_ir *ir, const struct stream_list *streams, uint32_t stream) {
    for (size_t i = 0; i < ir->from_count; i++) {
        if (!ir->from[i].is_rule && strcmp(ir->from[i].name, streams->names[stream]) == 0) return i;
    }
    return ir->from_count ? SIZE_MAX : stream;
}

static uint32_t place_of(const struct rule *rule, const struct stream_list *streams, uint32_t stream) {
    if (!rule->ir->from_count) return stream;
    size_t own = listed_at(rule->ir, streams, stream), before = 0;
    for (uint32_t other = 0; other < streams->input_count; other++)
        before += listed_at(rule->ir, streams, other) < own;
    uint32_t place = 0;
    while (!rule_reads(rule, streams->names[place]) || before--) place++;
    return place;
}

struct stream_rank stream_rank_of(const struct rule *rule, const struct stream_list *streams,
                                  uint32_t stream) {
    uint32_t first = stream;
    for (uint32_t other = 0; stream_tiebreak(streams, stream) && other < streams->input_count; other++) {
        if (stream_tiebreak(streams, other) &&
            listed_at(rule->ir, streams, other) < listed_at(rule->ir, streams, first))
            first = other;
    }
    return (struct stream_rank){place_of(rule, streams, stream), place_of(rule, streams, first)};
}

static void rank_stream(struct builder *builder, const struct stream_list *streams, uint32_t stream) {
    const struct route_plan *plan = builder->plan;
    const struct stream_rank usual = {stream, stream};
    struct stream_rank *ranks = arena_alloc(builder->scratch, plan->target_count * sizeof *ranks);
    bool is_usual = true;
    for (uint32_t i = 0; i < plan->target_count; i++) {
        if (!rule_reads(plan->rules[i], streams->names[stream])) continue;
        ranks[i] = stream_rank_of(plan->rules[i], streams, stream);
        is_usual &= stream_rank_equal(ranks[i], usual);
    }
    plan->has_usual_order[stream] = is_usual && !stream_tiebreak(streams, stream);
    if (!is_usual)
        builder->forest->ranks[stream] =
            arena_copy(builder->arena, ranks, plan->target_count * sizeof *ranks);
}

static void add_member(struct builder *builder, const struct member *member, struct stream_list streams) {
    const struct rule_ir *ir = member->rule->ir;
    uint32_t target = builder->plan->target_count++;
    builder->forest->targets[target] =
        (struct target){member->slot, member->serial, add_selector(builder, ir)};
    builder->plan->rules[target] = member->rule;
    for (uint32_t stream = 0; stream < streams.input_count; stream++) {
        if (rule_reads(member->rule, streams.names[stream])) add_gates(builder, stream, target);
    }
    for (size_t i = 0; i < ir->from_count; i++) {
        if (ir->from[i].rule) add_gates(builder, streams.input_count + ir->from[i].rule->index, target);
    }
}

const struct route_plan *route_plan_new(const struct member *members, size_t count,
                                        struct stream_list streams, struct arena *arena) {
    INVARIANT(count <= UINT32_C(1) << TARGET_BITS);
    struct route_plan *plan = arena_alloc(arena, sizeof *plan);
    struct forest *forest = arena_alloc(arena, sizeof *forest);
    *plan = (struct route_plan){arena_alloc(arena, count * sizeof(struct rule *)), 0, forest,
                                arena_alloc(arena, streams.input_count * sizeof(bool))};
    *forest = (struct forest){.roots = arena_alloc(arena, streams.count * sizeof *forest->roots),
                              .targets = arena_alloc(arena, count * sizeof *forest->targets),
                              .ranks = arena_alloc(arena, streams.count * sizeof(struct stream_rank *)),
                              .selectors = arena_alloc(arena, count * sizeof(struct rule_ir *))};
    struct builder builder = {.plan = plan, .forest = forest, .arena = arena, .scratch = arena_new()};
    builder.streams = arena_alloc(builder.scratch, streams.count * sizeof *builder.streams);
    for (size_t i = 0; i < count; i++) add_member(&builder, &members[i], streams);
    for (uint32_t i = 0; i < streams.input_count; i++) rank_stream(&builder, &streams, i);
    for (uint32_t i = 0; i < streams.count; i++) {
        if (builder.streams[i].count)
            forest->roots[i] = tree_new(arena, forest, builder.streams[i].items, builder.streams[i].count);
    }
    table_fini(&builder.shared);
    buffer_fini(&builder.name);
    arena_free(builder.scratch);
    return plan;
}
