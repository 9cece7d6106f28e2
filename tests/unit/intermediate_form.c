/* A rule that is built in the intermediate form, with no text and no spans, is the same as its twin in .cep.
 */
#include <inttypes.h>

#include "patterns/compile/ruleset.h"
#include "patterns/data/values.h"
#include "patterns/engine/matcher.h"
#include "tests/unit/support/harness.h"

static const struct source no_source = {"built", {"", 0}};

struct draft {
    struct rule_ir *rule;
    const struct field *kind, *amount;
};

static struct expr *node(struct draft draft, struct expr model) {
    return expr_new(draft.rule->arena, model);
}

static struct expr *field(struct draft draft, const struct field *field) {
    return node(draft, (struct expr){EXPR_FIELD, .field = field});
}

static struct expr *compare(struct draft draft, struct expr *left, uint32_t order, struct expr *right) {
    struct expr *expr = node(draft, (struct expr){.kind = EXPR_COMPARE, .op = order});
    expr_add_operand(draft.rule->arena, expr, left);
    expr_add_operand(draft.rule->arena, expr, right);
    return expr;
}

static struct expr *is_kind(struct draft draft, int64_t kind) {
    struct expr *constant = node(draft, (struct expr){.value = value_of(VALUE_INT, kind)});
    return compare(draft, field(draft, draft.kind), ORDER_EQUAL, constant);
}

static struct element *add_step(struct draft draft, const char *name, struct expr *where) {
    if (!draft.rule->pattern) rule_ir_add_element(draft.rule, NULL, ELEMENT_GROUP);
    struct element *step = rule_ir_add_element(draft.rule, draft.rule->pattern, ELEMENT_STEP);
    step->name = name;
    step->where = where;
    return step;
}

static void build_loop(struct draft draft) {
    struct element *loop = add_step(draft, "a", is_kind(draft, 1));
    loop->rounds_min = 2;
    loop->rounds_max = ROUNDS_UNLIMITED;
    loop->round_link = LINK_NEXT;
    struct expr *sum =
        node(draft, (struct expr){EXPR_AGGREGATE, AGGREGATE_SUM, .field = draft.amount, .step = loop->step,
                                  .value = value_of_text(VALUE_STRING, text_of(loop->name))});
    draft.rule->skip_step =
        add_step(draft, "b", compare(draft, field(draft, draft.amount), ORDER_GREATER, sum));
    draft.rule->skip = SKIP_TO_LAST;
    draft.rule->within = 10 * SECOND;
}

static void build_greedy(struct draft draft) {
    add_step(draft, "a", is_kind(draft, 3));
    struct element *loop = add_step(draft, "b", is_kind(draft, 1));
    loop->rounds_max = 3;
    loop->is_greedy = true;
    add_step(draft, "c", NULL);
    draft.rule->may_wait_forever = true;
}

static void build_neighbours(struct draft draft) {
    struct expr *previous = node(draft, (struct expr){EXPR_PREVIOUS, .field = draft.amount});
    add_step(draft, "a", NULL);
    add_step(draft, "b", compare(draft, field(draft, draft.amount), ORDER_GREATER, previous))->link =
        LINK_NEXT;
    draft.rule->within = 10 * SECOND;
    draft.rule->links_matches = true;
}

static void build_window(struct draft draft) {
    struct expr *count =
        expr_new_window(draft.rule->arena, AGGREGATE_COUNT, NULL, is_kind(draft, 1), (struct span){0});
    draft.rule->when =
        compare(draft, count, ORDER_GREATER, node(draft, (struct expr){.value = value_of(VALUE_INT, 1)}));
    draft.rule->window = 3 * SECOND;
}

static void note_match(void *out, const struct match *match) {
    buffer_printf(out, " %" PRId64 "/%u", match->time / SECOND,
                  match->trail ? (unsigned)match->trail->length : 0);
}

static void feed(struct matcher *matcher, struct router *router, const struct decoded *event) {
    struct buffer key = {0}, packed = {0};
    event_pack(&packed, event, NULL);
    if (router_route(router, event, &key).key_count)
        matcher_feed(matcher, 0, (const struct event *)packed.data, ((const struct event *)packed.data)->time,
                     &(const struct routed_key *){(void *)key.data}, 1);
    buffer_fini(&key);
    buffer_fini(&packed);
}

/* Appends each match as SECOND/LENGTH, for one event a second. */
static void run(const struct ruleset *rules, struct draft fields, struct buffer *out) {
    static const int64_t events[][2] = {{1, 1}, {2, 0}, {3, 0}, {1, 2},
                                        {1, 3}, {2, 4}, {2, 9}}; /* Kind, amount. */
    struct member member = {.rule = rules->rules[0], .serial = 1};
    struct values *values = values_new();
    values_change(values, &(struct change){.variable = member.rule->variable,
                                           .value = value_of(VALUE_BOOL, true),
                                           .time = TIME_MIN,
                                           .until = TIME_MAX});
    struct evaluator routing, matching;
    evaluator_init(&routing);
    evaluator_init(&matching);
    matching.values = values;
    struct stream_list streams = {(const char *const[]){"events"}, 1, 1, NULL};
    struct router *router = router_new(route_plan_new(&member, 1, streams, rules->arena), &routing);
    struct matcher *matcher = matcher_new(
        &(struct matcher_options){.evaluator = &matching, .context = out, .on_match = note_match});
    matcher_set_rules(matcher, &(struct active_rules){.members = &member, .count = 1, .level_count = 1});
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        struct value slots[2];
        slots[fields.kind->slot] = value_of(VALUE_INT, events[i][0]);
        slots[fields.amount->slot] = value_of(VALUE_INT, events[i][1]);
        struct decoded event = {.time = (event_time)(i + 1) * SECOND,
                                .json = text_of("{}"),
                                .slots = slots,
                                .filled = (const uint32_t[]){0, 1},
                                .filled_count = 2};
        feed(matcher, router, &event);
    }
    matcher_advance(matcher, 0, TIME_MAX);
    matcher_free(matcher);
    router_free(router);
    values_free(values);
    evaluator_fini(&routing);
    evaluator_fini(&matching);
}

/* Compiles what `build` makes, or without that the text. Returns its version, followed by its matches. */
static char *outcome_of(void (*build)(struct draft draft), const char *text) {
    struct catalog *catalog = catalog_new();
    struct ruleset *rules = ruleset_new(catalog);
    struct diagnostics diagnostics = {0};
    struct draft draft = {.kind = schema_add_dotted(catalog_schema(catalog), "kind"),
                          .amount = schema_add_dotted(catalog_schema(catalog), "amount")};
    if (build) {
        draft.rule = rule_ir_new(&no_source);
        draft.rule->name = "r";
        build(draft);
        ruleset_add(rules, draft.rule, &diagnostics);
    } else {
        ruleset_parse(rules, &(struct source){"r.cep", text_of(text)}, &diagnostics);
    }
    struct buffer out = {0};
    if (ruleset_compile(rules, &diagnostics)) {
        buffer_printf(&out, "%016" PRIx64 ":", rules->rules[0]->version);
        run(rules, draft, &out);
    } else {
        buffer_add_text(&out, buffer_text(&diagnostics.text));
    }
    diagnostics_fini(&diagnostics);
    ruleset_free(rules);
    catalog_free(catalog);
    buffer_string(&out);
    return out.data;
}

static void equals_its_twin(void **state) {
    (void)state;
    static const struct {
        void (*build)(struct draft draft);
        const char *text, *outcome;
    } cases[] = {
        {build_loop,
         "rule r { match a{2,} consecutive where kind == 1 then b where amount > sum($a.amount) within 10s "
         "skip to last b }",
         "9d7f24bfc3b46bd7: 7/3"},
        {build_greedy,
         "rule r { match a where kind == 3 then b{1,3} greedy where kind == 1 then c within forever }",
         "af6e8f7420b052a8: 6/4"},
        {build_neighbours, "rule r { match a next b where amount > prev(amount) within 10s }",
         "9caa1f8299a90cb4: 4/2 5/2 6/2 7/2"},
        {build_window, "rule r { window 3s when count(where kind == 1) > 1 }", "85e868d1313184a8: 5/3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_text(cases[i].text, outcome_of(NULL, cases[i].text), cases[i].outcome);
        expect_text("its twin", outcome_of(cases[i].build, NULL), cases[i].outcome);
    }
}

static void build_greedy_single_step(struct draft draft) {
    add_step(draft, "a", NULL)->is_greedy = true;
}

static void build_without_deadline(struct draft draft) {
    build_greedy(draft);
    draft.rule->may_wait_forever = false;
}

static void is_checked_with_no_spans(void **state) {
    (void)state;
    expect_part("greedy", outcome_of(build_greedy_single_step, NULL),
                "built:1:1: error: `greedy` applies only to a loop");
    expect_part("deadline", outcome_of(build_without_deadline, NULL), "could wait without limit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equals_its_twin),
        cmocka_unit_test(is_checked_with_no_spans),
    };
    return RUN_TESTS(tests);
}
