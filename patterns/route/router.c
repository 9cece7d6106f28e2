#include "patterns/route/router.h"

#include <glib.h>
#include <stdlib.h>

#include "base/containers/hash.h"
#include "base/containers/table.h"
#include "base/data/number.h"
#include "patterns/route/key.h"

/* In the structures below, a result is that of the current event if `stamp` is the router's. */

struct test {
    const struct expr *expr;
    uint64_t stamp;
    bool holds;
};

struct keying {
    const struct rule_syntax *rule; /* Any that has this key. */
    uint64_t stamp, hash;
    uint32_t offset, size;
    bool usable;
};

struct target {
    struct keying *keying;
    uint64_t stamp;
    size_t route;
};

struct user {
    uint32_t rule;
    uint64_t bit;
};

struct gate {
    struct test **tests;
    size_t test_count;
    struct user *users;
    size_t user_count;
    struct gate *next; /* In its stream's list, or among the gates that need the same text. */
};

/* The gates that need one field to equal one text. */
struct bucket {
    struct text text;
    struct gate *gates;
};

struct field_index {
    uint32_t slot;
    struct table buckets;
    struct field_index *next;
};

struct stream_gates {
    struct field_index *indexes;
    struct gate *unindexed;
};

struct router {
    const struct ruleset *rules;
    struct evaluator *evaluator;
    struct arena *arena;
    struct stream_gates *streams;
    struct target *targets; /* By rule. */

    uint64_t stamp;
    struct route *routes;
    size_t route_count;
    struct buffer keys;
};

/* ---- Building. */

struct builder {
    struct router *router;
    GHashTable *shared; /* Tests, gates and keyings, by a letter and their description. */
    struct buffer name;
};

/* Returns the item that the builder's name stands for, zeroed if it is new. */
static void *share(struct builder *builder, size_t size) {
    void *item = g_hash_table_lookup(builder->shared, buffer_string(&builder->name));
    if (!item) {
        item = arena_alloc(builder->router->arena, size);
        g_hash_table_insert(builder->shared, g_strdup(builder->name.data), item);
    }
    builder->name.size = 0;
    return item;
}

static void add_tests(struct builder *builder, struct gate *gate, const struct expr *expr) {
    if (!expr) return;
    if (expr->kind == EXPR_AND) {
        for (uint32_t i = 0; i < expr->count; i++) add_tests(builder, gate, expr->operands[i]);
        return;
    }
    buffer_add_char(&builder->name, 't');
    expr_describe(&builder->name, expr);
    struct test *test = share(builder, sizeof *test);
    test->expr = expr;
    gate->tests = arena_extend(builder->router->arena, gate->tests, gate->test_count, sizeof(struct test *));
    gate->tests[gate->test_count++] = test;
}

/* `field == "text"`, where the text spells no number, so that only that very string equals it. */
static bool is_indexable(const struct expr *expr) {
    if (expr->kind != EXPR_COMPARE || expr->op != ORDER_EQUAL) return false;
    struct value constant = expr->operands[1]->value;
    return expr->operands[0]->kind == EXPR_FIELD && expr->operands[1]->kind == EXPR_CONSTANT &&
           constant.type == VALUE_STRING && !number_from(&constant);
}

static struct bucket *find_bucket(const struct field_index *index, struct text text, uint64_t hash) {
    struct bucket *bucket = NULL;
    for (size_t at = table_first(&index->buckets, hash); (bucket = table_next(&index->buckets, hash, &at));) {
        if (text_equal(bucket->text, text)) break;
    }
    return bucket;
}

static void release_table(void *table) {
    table_fini(table);
}

static struct gate **indexed_list(struct arena *arena, struct stream_gates *stream,
                                  const struct expr *equality) {
    struct field_index *index = stream->indexes;
    while (index && index->slot != equality->operands[0]->slot) index = index->next;
    if (!index) {
        index = arena_alloc(arena, sizeof *index);
        *index = (struct field_index){.slot = equality->operands[0]->slot, .next = stream->indexes};
        arena_own(arena, &index->buckets, release_table);
        stream->indexes = index;
    }
    struct text text = value_text(equality->operands[1]->value);
    uint64_t hash = hash_bytes(text.data, text.size);
    struct bucket *bucket = find_bucket(index, text, hash);
    if (!bucket) {
        bucket = arena_alloc(arena, sizeof *bucket);
        bucket->text = text;
        table_add(&index->buckets, hash, bucket);
    }
    return &bucket->gates;
}

/* Files the gate under its first equality, which the look-up then makes it needless to test. */
static void file_gate(struct arena *arena, struct stream_gates *stream, struct gate *gate) {
    struct gate **list = &stream->unindexed;
    for (size_t i = 0; i < gate->test_count; i++) {
        if (!is_indexable(gate->tests[i]->expr)) continue;
        list = indexed_list(arena, stream, gate->tests[i]->expr);
        memmove(gate->tests + i, gate->tests + i + 1, (--gate->test_count - i) * sizeof(struct test *));
        break;
    }
    gate->next = *list;
    *list = gate;
}

static void add_gate(struct builder *builder, size_t stream, const struct expr *condition, struct user user) {
    struct router *router = builder->router;
    const struct expr *filter = router->rules->rules[user.rule]->syntax->filter;
    buffer_printf(&builder->name, "g%zu", stream);
    expr_describe(&builder->name, filter);
    expr_describe(&builder->name, condition);
    struct gate *gate = share(builder, sizeof *gate);
    if (!gate->user_count) {
        add_tests(builder, gate, filter);
        add_tests(builder, gate, condition);
        file_gate(router->arena, &router->streams[stream], gate);
    }
    gate->users = arena_extend(router->arena, gate->users, gate->user_count, sizeof user);
    gate->users[gate->user_count++] = user;
}

static void add_rule(struct builder *builder, uint32_t index, size_t stream_count) {
    struct router *router = builder->router;
    const struct rule *rule = router->rules->rules[index];
    buffer_add_char(&builder->name, 'k');
    for (size_t i = 0; i < rule->syntax->key_count; i++)
        expr_describe(&builder->name, rule->syntax->keys[i].expr);
    router->targets[index].keying = share(builder, sizeof(struct keying));
    router->targets[index].keying->rule = rule->syntax;

    for (size_t stream = 0; stream < stream_count && !rule->syntax->disabled; stream++) {
        if (!rule_reads(rule, router->evaluator->stream_names[stream])) continue;
        if (rule->automaton.wants & GATE_OPEN)
            add_gate(builder, stream, NULL, (struct user){index, GATE_OPEN});
        for (size_t i = 0; i < rule->gate_count; i++)
            add_gate(builder, stream, rule->gates[i], (struct user){index, UINT64_C(1) << i});
    }
}

struct router *router_new(const struct ruleset *rules, struct evaluator *evaluator, size_t stream_count) {
    struct arena *arena = arena_new();
    struct router *router = arena_alloc(arena, sizeof *router);
    *router = (struct router){.rules = rules,
                              .evaluator = evaluator,
                              .arena = arena,
                              .streams = arena_alloc(arena, stream_count * sizeof *router->streams),
                              .targets = arena_alloc(arena, rules->count * sizeof *router->targets),
                              .routes = arena_alloc(arena, rules->count * sizeof *router->routes)};
    struct builder builder = {router, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), {0}};
    for (uint32_t i = 0; i < rules->count; i++) add_rule(&builder, i, stream_count);
    g_hash_table_unref(builder.shared);
    buffer_fini(&builder.name);
    return router;
}

void router_free(struct router *router) {
    if (!router) return;
    buffer_fini(&router->keys);
    arena_free(router->arena);
}

/* ---- Routing. */

static bool passes(const struct router *router, const struct gate *gate) {
    for (size_t i = 0; i < gate->test_count; i++) {
        struct test *test = gate->tests[i];
        if (test->stamp != router->stamp) {
            test->holds = evaluate_condition(router->evaluator, test->expr);
            test->stamp = router->stamp;
        }
        if (!test->holds) return false;
    }
    return true;
}

static void try_gates(struct router *router, const struct gate *gate) {
    for (; gate; gate = gate->next) {
        if (!passes(router, gate)) continue;
        for (const struct user *user = gate->users; user < gate->users + gate->user_count; user++) {
            struct target *target = &router->targets[user->rule];
            if (target->stamp != router->stamp) {
                target->stamp = router->stamp;
                target->route = router->route_count++;
                router->routes[target->route] = (struct route){.gates = GATE_OPEN, .rule = user->rule};
            }
            router->routes[target->route].gates |= user->bit;
        }
    }
}

static bool add_key(struct router *router, struct route *route) {
    struct keying *keying = router->targets[route->rule].keying;
    if (keying->stamp != router->stamp) {
        keying->stamp = router->stamp;
        keying->offset = (uint32_t)router->keys.size;
        keying->usable = key_encode(&router->keys, router->evaluator, keying->rule);
        keying->size = (uint32_t)router->keys.size - keying->offset;
        keying->hash = hash_bytes(buffer_text(&router->keys).data + keying->offset, keying->size);
    }
    route->key_hash = keying->hash;
    route->key_offset = keying->offset;
    route->key_size = keying->size;
    return keying->usable;
}

struct routes router_route(struct router *router, const struct decoded *event) {
    const struct stream_gates *stream = &router->streams[event->position.stream];
    router->stamp++;
    router->route_count = router->keys.size = 0;
    router->evaluator->decoded = event;
    for (const struct field_index *index = stream->indexes; index; index = index->next) {
        struct value value = event->slots[index->slot];
        if (value.type != VALUE_STRING) continue;
        const struct bucket *bucket =
            find_bucket(index, value_text(value), hash_bytes(value.text, value.size));
        if (bucket) try_gates(router, bucket->gates);
    }
    try_gates(router, stream->unindexed);

    struct routes routes = {.items = router->routes};
    for (size_t i = 0; i < router->route_count; i++) {
        if (add_key(router, &router->routes[i])) {
            router->routes[routes.count++] = router->routes[i];
        } else {
            routes.keyless = router->rules->rules[router->routes[i].rule];
        }
    }
    routes.keys = buffer_text(&router->keys);
    evaluator_forget(router->evaluator);
    return routes;
}
