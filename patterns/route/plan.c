#include "patterns/route/plan.h"

#include <math.h>

#include "base/containers/hash.h"
#include "base/data/number.h"

struct builder {
    struct route_plan *plan;
    struct arena *arena, *scratch;
    struct table shared; /* Tests, gates and keyings, by a letter and the fingerprints of their parts. */
    struct buffer name;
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
    struct shared *shared = NULL;
    builder->name.size = 0;
    for (size_t at = table_first(&builder->shared, hash);
         (shared = table_next(&builder->shared, hash, &at));) {
        if (text_equal(shared->name, name)) return shared->item;
    }
    shared = arena_alloc(builder->scratch, sizeof *shared);
    *shared = (struct shared){{arena_copy(builder->scratch, name.data, name.size), name.size},
                              arena_alloc(builder->arena, size)};
    table_add(&builder->shared, hash, shared);
    return shared->item;
}

static void add_tests(struct builder *builder, struct gate *gate, const struct expr *expr) {
    if (!expr) return;
    if (expr->kind == EXPR_AND) {
        for (uint32_t i = 0; i < expr->count; i++) add_tests(builder, gate, expr->operands[i]);
        return;
    }
    buffer_add_char(&builder->name, 't');
    add_to_name(builder, expr);
    struct test *test = share(builder, sizeof *test);
    if (!test->expr) *test = (struct test){expr, builder->plan->test_count++};
    gate->tests = arena_extend(builder->arena, gate->tests, gate->test_count, sizeof(struct test *));
    gate->tests[gate->test_count++] = test;
}

/* `field == "text"`, where the text spells no number, so that only that very string equals it. */
static bool is_indexable(const struct expr *expr) {
    if (expr->kind != EXPR_COMPARE || expr->op != ORDER_EQUAL) return false;
    struct value constant = expr->operands[1]->value;
    return expr->operands[0]->kind == EXPR_FIELD && expr->operands[1]->kind == EXPR_CONSTANT &&
           constant.type == VALUE_STRING && !number_from(&constant);
}

struct bucket *field_index_find(const struct field_index *index, struct text text) {
    uint64_t hash = hash_bytes(text.data, text.size);
    struct bucket *bucket = NULL;
    for (size_t at = table_first(&index->buckets, hash); (bucket = table_next(&index->buckets, hash, &at));) {
        if (text_equal(bucket->text, text)) break;
    }
    return bucket;
}

static void release_table(void *table) {
    table_fini(table);
}

/* For the field that the test starts with. */
static struct field_index *index_for(struct arena *arena, struct stream_gates *stream,
                                     const struct expr *test) {
    struct field_index *index = stream->indexes;
    while (index && index->slot != test->operands[0]->slot) index = index->next;
    if (index) return index;
    index = arena_alloc(arena, sizeof *index);
    *index = (struct field_index){.slot = test->operands[0]->slot, .next = stream->indexes};
    arena_own(arena, &index->buckets, release_table);
    return stream->indexes = index;
}

static struct gate **indexed_list(struct arena *arena, struct stream_gates *stream,
                                  const struct expr *equality) {
    struct field_index *index = index_for(arena, stream, equality);
    struct text text = value_text(equality->operands[1]->value);
    struct bucket *bucket = field_index_find(index, text);
    if (!bucket) {
        bucket = arena_alloc(arena, sizeof *bucket);
        bucket->text = text;
        table_add(&index->buckets, hash_bytes(text.data, text.size), bucket);
    }
    return &bucket->gates;
}

static bool has_field_and_constant(const struct expr *test) {
    return test->count == 2 && test->operands[0]->kind == EXPR_FIELD &&
           test->operands[1]->kind == EXPR_CONSTANT;
}

static bool file_by_text(struct arena *arena, struct stream_gates *stream, const struct gate *gate,
                         const struct expr *test) {
    if (test->kind < EXPR_CONTAINS || test->kind > EXPR_ENDS_WITH || !has_field_and_constant(test))
        return false;
    struct value literal = test->operands[1]->value;
    if (literal.type != VALUE_STRING || literal.size < GRAM_BYTES) return false;
    struct field_index *index = index_for(arena, stream, test);
    if (!index->grams) {
        index->grams = arena_alloc(arena, sizeof *index->grams);
        arena_own(arena, &index->grams->by_hash, release_table);
    }
    grams_add(index->grams, arena, value_text(literal), gate);
    return true;
}

static bool is_bound(const struct expr *test) {
    return test->kind == EXPR_COMPARE && !(test->op & ORDER_DIFFERENT) && has_field_and_constant(test) &&
           value_is_number(test->operands[1]->value);
}

/* The band includes both its ends, so rounding to doubles leaves out no number that passes. */
static bool file_by_bounds(struct arena *arena, struct stream_gates *stream, const struct gate *gate,
                           const struct expr *test) {
    if (!is_bound(test)) return false;
    struct band band = {-INFINITY, INFINITY, 0, gate};
    for (size_t i = 0; i < gate->test_count; i++) {
        const struct expr *other = gate->tests[i]->expr;
        if (!is_bound(other) || other->operands[0]->slot != test->operands[0]->slot) continue;
        if (!(other->op & ORDER_LESS)) band.low = fmax(band.low, number_real(other->operands[1]->value));
        if (!(other->op & ORDER_GREATER)) band.high = fmin(band.high, number_real(other->operands[1]->value));
    }
    bands_add(&index_for(arena, stream, test)->bands, arena, band);
    return true;
}

/* An equality is best, and the look-up then makes it needless to test. */
static void file_gate(struct arena *arena, struct stream_gates *stream, struct gate *gate) {
    struct gate **list = NULL;
    for (size_t i = 0; i < gate->test_count && !list; i++) {
        if (!is_indexable(gate->tests[i]->expr)) continue;
        list = indexed_list(arena, stream, gate->tests[i]->expr);
        memmove(gate->tests + i, gate->tests + i + 1, (--gate->test_count - i) * sizeof(struct test *));
    }
    for (size_t i = 0; i < gate->test_count && !list; i++) {
        if (file_by_text(arena, stream, gate, gate->tests[i]->expr) ||
            file_by_bounds(arena, stream, gate, gate->tests[i]->expr))
            return;
    }
    if (!list) list = &stream->unindexed;
    gate->next = *list;
    *list = gate;
}

static void add_gate(struct builder *builder, uint32_t stream, const struct expr *condition,
                     struct user user) {
    const struct expr *filter = builder->plan->targets[user.target].rule->filter_gate;
    buffer_add_char(&builder->name, 'g');
    buffer_add(&builder->name, &stream, sizeof stream);
    add_to_name(builder, filter);
    add_to_name(builder, condition);
    struct gate *gate = share(builder, sizeof *gate);
    if (!gate->user_count) {
        add_tests(builder, gate, filter);
        add_tests(builder, gate, condition);
        file_gate(builder->arena, &builder->plan->streams[stream], gate);
    }
    gate->users = arena_extend(builder->arena, gate->users, gate->user_count, sizeof user);
    gate->users[gate->user_count++] = user;
}

static void add_gates(struct builder *builder, uint32_t stream, uint32_t target) {
    const struct rule *rule = builder->plan->targets[target].rule;
    if (rule->automaton.wants & GATE_OPEN) add_gate(builder, stream, NULL, (struct user){target, GATE_OPEN});
    for (size_t i = 0; i < rule->gate_count; i++)
        add_gate(builder, stream, rule->gates[i], (struct user){target, UINT64_C(1) << i});
}

static void add_member(struct builder *builder, const struct member *member, struct stream_list streams) {
    const struct rule_syntax *syntax = member->rule->syntax;
    buffer_add_char(&builder->name, 'k');
    for (size_t i = 0; i < syntax->key_count; i++) add_to_name(builder, syntax->keys[i].expr);
    struct keying *keying = share(builder, sizeof *keying);
    if (!keying->rule) *keying = (struct keying){syntax, builder->plan->keying_count++};
    uint32_t target = builder->plan->target_count++;
    builder->plan->targets[target] = (struct target){member->rule, keying, member->slot, member->serial};
    for (uint32_t stream = 0; stream < streams.input_count; stream++) {
        if (rule_reads(member->rule, streams.names[stream])) add_gates(builder, stream, target);
    }
    for (size_t i = 0; i < syntax->from_count; i++) {
        if (syntax->from[i].rule)
            add_gates(builder, streams.input_count + syntax->from[i].rule->index, target);
    }
}

const struct route_plan *route_plan_new(const struct member *members, size_t count,
                                        struct stream_list streams, struct arena *arena) {
    struct route_plan *plan = arena_alloc(arena, sizeof *plan);
    *plan = (struct route_plan){.streams = arena_alloc(arena, streams.count * sizeof *plan->streams),
                                .targets = arena_alloc(arena, count * sizeof *plan->targets)};
    struct builder builder = {.plan = plan, .arena = arena, .scratch = arena_new()};
    for (size_t i = 0; i < count; i++) add_member(&builder, &members[i], streams);
    for (uint32_t i = 0; i < streams.count; i++) {
        for (struct field_index *index = plan->streams[i].indexes; index; index = index->next)
            bands_sort(&index->bands);
    }
    table_fini(&builder.shared);
    buffer_fini(&builder.name);
    arena_free(builder.scratch);
    return plan;
}
