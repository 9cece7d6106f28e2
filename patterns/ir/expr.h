/* An expression of the intermediate form. A front end says what each node means. The compiler then binds the
 * names, so that evaluation looks nothing up. It is immutable once its rule is compiled. */
#ifndef WEIR_PATTERNS_IR_EXPR_H
#define WEIR_PATTERNS_IR_EXPR_H

#include "base/event/schema.h"
#include "base/memory/arena.h"
#include "base/report/diagnostics.h"
#include "patterns/ir/variable.h"

enum expr_kind {
    EXPR_CONSTANT,
    EXPR_FIELD,
    EXPR_VARIABLE,  /* The param or set that `value` names; or a table's `field`, with the key as its operand.
                     */
    EXPR_AGGREGATE, /* Of `field` over the events of `step`, whose name is `value`. */
    EXPR_WINDOW,    /* An aggregate over the window. Its operands are the value, and which events count. */
    EXPR_ELEMENT, /* In any() or all(): the element, with `field` past its first segment as a path into it. */
    EXPR_PREVIOUS, /* `op` is 1 for `field` of the key's previous event, and 0 for that of the match's. */
    EXPR_REGEX,    /* `value` is /PATTERN/FLAGS, and `regex` the same compiled. */
    EXPR_CALL,     /* Of the function that `value` names. None accepts a filter, which `op` 1 announces. */
    EXPR_OR,
    EXPR_AND,
    EXPR_NOT,
    EXPR_COMPARE, /* `op` is the set of value_orders for which it holds. */
    EXPR_IS_NULL,
    EXPR_IN,     /* The subject, then the list's items. `op` is 1 for `not in`. */
    EXPR_MEMBER, /* The subject, and a set or an array. `op` is as above. */
    EXPR_CONTAINS,
    EXPR_STARTS_WITH,
    EXPR_ENDS_WITH,
    EXPR_MATCHES,
    EXPR_ARITHMETIC, /* `op` is the operator's character. */
    EXPR_JOIN,       /* Two texts, one after the other. `op` is '+'. */
    EXPR_TEMPLATE,   /* A text with holes. If it has a `value`, that stands in where they cannot be bound. */
    EXPR_LIST,
};

enum aggregate_kind {
    AGGREGATE_COUNT,
    AGGREGATE_FIRST,
    AGGREGATE_LAST,
    AGGREGATE_SUM,
    AGGREGATE_AVG,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_DISTINCT,
    AGGREGATE_VALUES,
    AGGREGATE_TIME,
};

enum { NO_REGISTER = -1, EXPR_DEPTH_MAX = 200 };

/* Equal for expressions that are written alike. */
struct fingerprint {
    uint64_t bits[2];
};

struct expr {
    enum expr_kind kind;
    uint32_t op; /* For an aggregate, its aggregate_kind. */
    uint32_t count;
    uint32_t slot; /* That of `field`. */
    struct expr **operands;
    struct value value;
    union { /* All but the regex are bindings. */
        const struct function *function;
        const struct regex *regex;
        const struct variable *variable;
        struct zone *zone;             /* Of a constant given to hour() or weekday(). */
        const struct value_set *set;   /* Of an EXPR_IN whose items are all constants. */
        const struct network *network; /* Of a constant given to cidr(). */
        const struct text_set *texts;  /* Of a list of constants that is searched, or NULL. */
    };
    const struct field *field;
    uint32_t step;
    int32_t first_register; /* Where a partial match keeps this aggregate up to date, or NO_REGISTER. */
    uint32_t counts_up_to;  /* Zero, or a number at which a `distinct` may stop counting. */
    struct span span;
    uint16_t depth;
    /* The compiler sets the rest, as well as `slot` and `first_register`. */
    bool is_bound;    /* A node may be the operand of several others, and is bound once. */
    bool reads_match; /* It depends on more than the current event: on the match, a param or a table. */
    struct fingerprint fingerprint; /* Only where the router needs it. */
};

/* A node with a copy of the model's meaning and span, and no operands yet. */
struct expr *expr_new(struct arena *arena, struct expr model);
/* A NULL value or condition stands for `true`. */
struct expr *expr_new_window(struct arena *arena, enum aggregate_kind kind, struct expr *value,
                             struct expr *condition, struct span span);
void expr_add_operand(struct arena *arena, struct expr *expr, struct expr *operand);
/* Whether it is `==` or `!=`, given that it is an EXPR_COMPARE with this `op`. */
static inline bool op_is_equality(uint32_t op) {
    return op == ORDER_EQUAL || op & ORDER_DIFFERENT;
}

static inline bool expr_is_null(const struct expr *expr) {
    return expr->kind == EXPR_CONSTANT && expr->value.type == VALUE_NULL;
}

static inline bool expr_is_row(const struct expr *expr) {
    return expr->kind == EXPR_VARIABLE && expr->variable->kind == VARIABLE_TABLE && !expr->field;
}

/* Whether they are written alike. Accepts NULL. */
bool expr_is_same(const struct expr *a, const struct expr *b);
/* Sets its fingerprint, and those of the conditions that it joins by `and`. Accepts NULL. */
void expr_take_fingerprints(struct expr *expr);
/* Calls `visit` for it and for everything in it. Accepts NULL. */
void expr_visit(const struct expr *expr, void (*visit)(void *context, const struct expr *expr),
                void *context);

/* The last of those nodes that passes the test, or NULL. */
const struct expr *expr_find(const struct expr *expr, bool (*test)(const struct expr *expr));
bool expr_is_call(const struct expr *expr, const char *function);
const char *aggregate_name(enum aggregate_kind kind);

#endif
