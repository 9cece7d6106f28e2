/* What an expression may give, as far as that is known before any event. Any may also give null. */
#ifndef WEIR_PATTERNS_IR_TYPES_H
#define WEIR_PATTERNS_IR_TYPES_H

/* A set of these bits. */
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

    TYPE_ANY_TEXT = TYPE_TEXT | TYPE_NUMBER | TYPE_TRUTH_AS_TEXT,
    TYPE_OF_FIELD = TYPE_ANY_TEXT | TYPE_TRUTH | TYPE_LIST | TYPE_OBJECT,
    TYPE_UNKNOWN = TYPE_OF_FIELD | TYPE_TIME | TYPE_DURATION,
    TYPE_ANY = TYPE_UNKNOWN | TYPE_SET,
    TYPE_SEARCHABLE = TYPE_TEXT | TYPE_NUMBER | TYPE_LIST,
};

#endif
