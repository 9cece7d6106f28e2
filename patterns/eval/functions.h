/* The functions that expressions may call, other than aggregates and prev(). A new one is a row in
 * function_table, and its implementation above that. One that has arguments must depend on nothing else. */
#ifndef WEIR_PATTERNS_EVAL_FUNCTIONS_H
#define WEIR_PATTERNS_EVAL_FUNCTIONS_H

#include "patterns/eval/evaluate.h"

/* What an expression may give, as far as is known before any event: a set of these bits. Any may give null.
 */
enum type {
    TYPE_NUMBER = 1, /* Or a text that spells one. */
    TYPE_TEXT = 2,
    TYPE_TRUTH = 4,
    TYPE_TRUTH_AS_TEXT = 8, /* It equals a truth value, but is not meant as a condition. */
    TYPE_TIME = 16,
    TYPE_DURATION = 32,
    TYPE_LIST = 64,
    TYPE_OBJECT = 128,
    TYPE_SET = 256,
    /* In `takes_rest`, these have the compiler check and prepare an argument that is a constant. */
    TYPE_REGEX = 512,
    TYPE_ZONE = 1024,
    TYPE_RANGE = 2048,

    TYPE_ANY_TEXT = TYPE_TEXT | TYPE_NUMBER | TYPE_TRUTH_AS_TEXT,
    TYPE_OF_FIELD = TYPE_ANY_TEXT | TYPE_TRUTH | TYPE_LIST | TYPE_OBJECT,
    TYPE_UNKNOWN = TYPE_OF_FIELD | TYPE_TIME | TYPE_DURATION,
    TYPE_ANY = TYPE_UNKNOWN | TYPE_SET,
    TYPE_SEARCHABLE = TYPE_TEXT | TYPE_NUMBER | TYPE_LIST,
};

struct function {
    const char *name;
    const char *usage;
    uint32_t arguments_min, arguments_max;
    unsigned takes_first, takes_rest; /* Types, as is the next. */
    unsigned gives;                   /* Zero if that is what some argument gives. */
    struct value (*call)(struct evaluator *evaluator, const struct expr *call);
    int variant; /* Tells apart the functions that share a `call`. */
    bool reads_window;
    /* NULL, or the same as `call` for a condition that may be unknown. */
    enum truth (*decide)(struct evaluator *evaluator, const struct expr *call, enum logic logic);
};

/* Ends in one with no name. */
extern const struct function function_table[];
/* NULL if there is none. */
const struct function *function_named(const char *name);

#endif
