/* Turns a rule's syntax into a rule. The passes, in order, each in a file of its own. */
#ifndef WEIR_PATTERNS_COMPILE_COMPILER_H
#define WEIR_PATTERNS_COMPILE_COMPILER_H

#include "patterns/ir/rule.h"

/* The rule has its arena, syntax and source. False after reporting a mistake. */
bool compile_rule(struct rule *rule, struct catalog *catalog, struct diagnostics *diagnostics);

struct compiler {
    struct rule *rule;
    struct catalog *catalog;
    struct diagnostics *diagnostics;
    bool has_element;   /* Inside the condition of any() or all(). */
    bool has_key_names; /* In an alert's text, a field or an action. */
    bool has_no_match;  /* prev() reads the key's previous event. */
};

void compiler_fail(const struct compiler *compiler, struct span span, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Accepts a NULL field. */
void field_list_add(const struct rule *rule, struct field_list *list, const struct field *field);
/* NULL after reporting that there is no such step. */
const struct element *compiler_find_step(const struct compiler *compiler, struct text name, struct span span);

/* Reports what the grammar lets through but a pattern may not be. */
void check_pattern(const struct compiler *compiler);
void check_alerting_clauses(const struct compiler *compiler);
/* For a call whose operands have been resolved. */
void become_window_aggregate(const struct compiler *compiler, struct expr *call, enum aggregate_kind kind);
/* Binds the rule's own name, and those in its actions and in `from rule`. */
void bind_other_rules(const struct compiler *compiler);
/* Makes a `$name` that is no step an EXPR_VARIABLE. */
void bind_variable(const struct compiler *compiler, struct expr *expr);
/* Binds the names in every expression. */
void resolve_expressions(const struct compiler *compiler);
/* Refuses what its types keep from ever being true, or from having a value. */
void check_types(const struct compiler *compiler);
/* Warns of what is allowed, but rarely meant. */
void warn_of_traps(const struct compiler *compiler);
/* Fills the rule's steps, gates and registers, and marks the fields that must travel with an event. */
void compile_conditions(struct rule *rule);
/* A hash of the clauses that decide what matches. */
uint64_t rule_version(const struct rule_ir *ir);
/* The same of `from`, `filter` and `key`. */
uint64_t rule_input_version(const struct rule_ir *ir);

#endif
