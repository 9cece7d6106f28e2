/* An expression: a tree that the parser builds and the checker then resolves in place, so that evaluating it
 * looks nothing up by name. It lives in its rule's arena, and is immutable once the rule is compiled. */
#ifndef WEIR_PATTERNS_IR_EXPR_H
#define WEIR_PATTERNS_IR_EXPR_H

#include "base/event/schema.h"
#include "base/memory/arena.h"
#include "base/report/diagnostics.h"
#include "base/value/value.h"

enum expr_kind {
    EXPR_CONSTANT,
    EXPR_FIELD,
    EXPR_STEP,     /* `$name` or `$name.field`; the checker turns it into one of the next two. */
    EXPR_VARIABLE, /* A param or a set; or a table's cell, with the key as its operand. */
    EXPR_AGGREGATE,
    EXPR_WINDOW,   /* An aggregate over the window. Its operands are the value, and which events count. */
    EXPR_ELEMENT,  /* `it`, or a field of it, in any() or all(). */
    EXPR_PREVIOUS, /* `op` is 1 for the key's previous event, and 0 for the match's. */
    EXPR_REGEX,
    EXPR_CALL,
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
    EXPR_JOIN,       /* A `+` beside a text constant or another join. */
    EXPR_TEMPLATE,   /* A text with holes. In a rule that is restored, its value is the text as it is written.
                      */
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

struct function;
struct regex;
struct value_set;
struct network;
struct text_set;

struct variable;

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
    struct value value; /* A constant; the name of a step or function; a regex as written. */
    union {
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
    struct span span;
    uint16_t depth;
    bool reads_match; /* It depends on more than the current event: on the match, a param or a table. */
    struct fingerprint fingerprint; /* Only where the router needs it. */
};

struct expr *expr_new(struct arena *arena, enum expr_kind kind, struct span span);
void expr_add_operand(struct arena *arena, struct expr *expr, struct expr *operand);
/* Whether it is `==` or `!=`, given that it is an EXPR_COMPARE with this `op`. */
static inline bool op_is_equality(uint32_t op) {
    return op == ORDER_EQUAL || op & ORDER_DIFFERENT;
}

static inline bool expr_is_null(const struct expr *expr) {
    return expr->kind == EXPR_CONSTANT && expr->value.type == VALUE_NULL;
}

/* Equal expressions give equal text, however they were laid out. Rule versions are hashes of it, so it must
 * not change between releases. Accepts NULL. */
void expr_describe(struct buffer *out, const struct expr *expr);
/* Whether they are written alike. Accepts NULL. */
bool expr_is_same(const struct expr *a, const struct expr *b);
/* Sets its fingerprint, and those of the conditions that it joins by `and`. Accepts NULL. */
void expr_take_fingerprints(struct expr *expr);
/* Calls `visit` for it and for everything in it. Accepts NULL. */
void expr_visit(const struct expr *expr, void (*visit)(void *context, const struct expr *expr),
                void *context);

#endif
