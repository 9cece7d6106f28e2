/* Computes expressions by walking their trees, whose names are already bound. An evaluator belongs to one
 * task; its user points it at an event and a match. */
#ifndef WEIR_PATTERNS_EVAL_EVALUATE_H
#define WEIR_PATTERNS_EVAL_EVALUATE_H

#include "patterns/eval/trail.h"
#include "patterns/ir/expr.h"

struct values;
struct window;

/* Reads the tables of which this process has only a shard. */
struct remote_reader {
    /* False for any other table. The cells last until the next call, and are empty if there is no row. */
    bool (*read)(void *context, const struct variable *table, struct text key, event_time time,
                 struct text *cells);
    void *context;
};

struct evaluator {
    /* The current event: `decoded` before routing, `event` after it. */
    const struct decoded *decoded;
    const struct event *event;
    /* The match so far, or NULL, and its registers if the expression uses any. */
    const struct trail *trail;
    const struct value *registers;
    const struct event *previous; /* The key's event before the current one, or NULL. */

    /* After routing. */
    const struct values *values;
    event_time now; /* The key's clock. */
    event_time
        delivered; /* TIME_MIN, or for a late event or a clock that is behind, the time of its level. */
    struct remote_reader remote; /* Usually zeroed. */
    const struct window *window; /* The key's, or NULL. */
    /* NULL, or what gives a window's event every field, for an aggregate that is computed afresh. */
    const struct event *(*complete)(void *context, const struct event *event);
    void *context;
    struct pool pool;     /* For such an aggregate. */
    struct value element; /* `it` */

    const char *const *stream_names; /* By a position's stream. */
    struct arena *scratch;           /* Holds computed text until evaluator_forget(). */
    bool scratch_used;
    struct buffer text;
    struct regex_scratch *regex;
    uint64_t events_recalled;  /* From trails, for aggregates that have no registers. */
    uint64_t regexes_given_up; /* Their tests hold neither with `not` nor without. */
    char mismatch[320]; /* Empty, or a sentence on the first value that was of no use where it stood. */
};

/* Params and tables are read as of this time, since their older contents are not kept. */
static inline const event_time *evaluator_present(const struct evaluator *evaluator) {
    return evaluator->delivered > evaluator->now ? &evaluator->delivered : &evaluator->now;
}

void evaluator_init(struct evaluator *evaluator);
void evaluator_fini(struct evaluator *evaluator);
/* For what is to last until evaluator_forget(). */
static inline struct arena *evaluator_arena(struct evaluator *evaluator) {
    evaluator->scratch_used = true;
    return evaluator->scratch;
}

void *evaluator_alloc(struct evaluator *evaluator, size_t size);
/* A value whose text lasts until evaluator_forget(). */
struct value evaluator_keep(struct evaluator *evaluator, enum value_type type, struct text text);

static inline void evaluator_forget(struct evaluator *evaluator) {
    if (evaluator->scratch_used) arena_reset(evaluator->scratch);
    evaluator->scratch_used = false;
}

struct value evaluate(struct evaluator *evaluator, const struct expr *expr);

/* As evaluate(). Most operands are fields, constants and registers, which need no call. */
static inline struct value evaluate_operand(struct evaluator *evaluator, const struct expr *expr) {
    if (expr->kind == EXPR_CONSTANT) return expr->value;
    if (expr->kind == EXPR_AGGREGATE && expr->first_register != NO_REGISTER && expr->op != AGGREGATE_AVG &&
        evaluator->registers[expr->first_register].type != VALUE_NULL)
        return evaluator->registers[expr->first_register];
    if (expr->kind != EXPR_FIELD) return evaluate(evaluator, expr);
    return evaluator->decoded ? evaluator->decoded->slots[expr->slot]
                              : event_get(evaluator->event, expr->slot);
}

/* False unless it gives a number, or a string that spells one. */
bool evaluate_number(struct evaluator *evaluator, const struct expr *expr, struct value *number);
/* False unless the value is a string, a number or a truth value. The text lasts until evaluator_forget(). */
bool evaluator_text_of(struct evaluator *evaluator, struct value value, struct text *text);
/* The same for a subject that is searched, where an object stands for its JSON. */
bool evaluator_subject_text(struct evaluator *evaluator, struct value value, struct text *text);
/* The value as a key: false for null, an array or an object. The text lasts until the evaluator's next use,
 * as does that of the next. */
bool evaluate_identity(struct evaluator *evaluator, const struct expr *expr, struct text *text);
/* What to look the value up by in the table. */
bool evaluator_row_key(struct evaluator *evaluator, const struct variable *table, struct value value,
                       struct text *key);

enum mismatch { NOT_A_NUMBER, NOT_A_TRUTH, NOT_A_RANGE };
/* Notes that a field or a param has a value, not null, where it is of no use. */
void evaluator_mismatch(struct evaluator *evaluator, const struct expr *expr, struct value value,
                        enum mismatch mismatch);

/* ---- condition.c */

enum truth { TRUTH_FALSE, TRUTH_TRUE, TRUTH_UNKNOWN };

/* What null makes unknown, and not false. */
enum logic { LOGIC_TWO_VALUED, LOGIC_UNKNOWN_COMPARISONS, LOGIC_UNKNOWN_VALUES };

static inline enum truth truth_of_null(enum logic logic) {
    return logic == LOGIC_TWO_VALUED ? TRUTH_FALSE : TRUTH_UNKNOWN;
}

static inline enum truth truth_not(enum truth truth) {
    return truth == TRUTH_UNKNOWN ? truth : (enum truth) !truth;
}

static inline enum truth truth_or(enum truth a, enum truth b) {
    return a == TRUTH_TRUE || b == TRUTH_FALSE ? a : b;
}

enum truth evaluate_truth(struct evaluator *evaluator, const struct expr *expr, enum logic logic);

/* Only `true` holds, or a string that spells it. */
static inline bool evaluate_condition(struct evaluator *evaluator, const struct expr *expr) {
    return evaluate_truth(evaluator, expr, LOGIC_TWO_VALUED) == TRUTH_TRUE;
}

/* For a `when`: unknown if it hangs on a comparison that cannot be made, or if all that it tests is null. */
enum truth evaluate_when(struct evaluator *evaluator, const struct expr *expr);

/* With `needs_groups`, the evaluator's regex scratch holds those of a match. */
bool evaluate_regex(struct evaluator *evaluator, const struct regex *regex, struct text subject,
                    bool needs_groups);

/* ---- search.c */

/* Whether some element equals the value, which is no array. */
bool array_has(struct evaluator *evaluator, struct value array, struct value value);

/* `in` and `not in`. */
enum truth search_values(struct evaluator *evaluator, const struct expr *expr, enum logic logic);
/* `contains`, `startswith`, `endswith` and `matches`. */
enum truth search_text(struct evaluator *evaluator, const struct expr *expr, enum logic logic);
/* cidr(). */
enum truth search_ranges(struct evaluator *evaluator, const struct expr *call, enum logic logic);

#endif
