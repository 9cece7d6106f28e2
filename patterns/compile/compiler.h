/* Turns a rule's intermediate form into a rule. Only this folder includes it. */
#ifndef WEIR_PATTERNS_COMPILE_COMPILER_H
#define WEIR_PATTERNS_COMPILE_COMPILER_H

#include "patterns/ir/front_end.h"
#include "patterns/nfa/rule.h"

/* The front end for a source of that path. */
const struct front_end *front_end_for(const char *path);

struct compiler {
    struct rule *rule;
    struct catalog *catalog;
    struct diagnostics *diagnostics;
    size_t earlier_errors; /* Those that were reported before this rule's. */
};

/* The rule has its arena, form and source. False if it has a mistake. */
bool compile_rule(struct compiler *compiler);
void compiler_fail(const struct compiler *compiler, struct span span, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Accepts a NULL field. */
void field_list_add(const struct rule *rule, struct field_list *list, const struct field *field);

/* The passes, in order, each in a file of its own. */
void check_structure(const struct compiler *compiler);
void bind_names(struct compiler *compiler);
void check_types(struct compiler *compiler);
void warn_of_likely_mistakes(struct compiler *compiler);
/* Once the automaton has been built. */
void warn_of_overload(const struct compiler *compiler);
void compile_conditions(struct rule *rule);

#endif
