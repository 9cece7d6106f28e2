/* Works out what each expression may give, and refuses what its types keep from ever being true or having a
 * value. A field may hold anything that JSON can, so little is refused on its account. What is refused
 * gets TYPE_UNKNOWN, which fits everywhere, so that one mistake is reported once. */
#include <glib.h>

#include "base/value/number.h"
#include "patterns/compile/compiler.h"
#include "patterns/eval/functions.h"
#include "patterns/ir/arithmetic.h"

enum { TYPE_TEMPORAL = TYPE_TIME | TYPE_DURATION, TYPE_ORDERED = TYPE_NUMBER | TYPE_TEXT | TYPE_TEMPORAL };

static unsigned type_of(const struct compiler *compiler, const struct expr *expr);

/* As diagnose_refusal(). Returns the type of what is refused. */
PRINTF_LIKE(3, 4)
static unsigned refuse(const struct compiler *compiler, const struct expr *expr, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!compiler->diagnostics->is_restoring)
        diagnose_verror(compiler->diagnostics, compiler->rule->source, expr->span, format, arguments);
    va_end(arguments);
    return TYPE_UNKNOWN;
}

static const char *name_of(unsigned type) {
    if ((type & TYPE_OF_FIELD) == TYPE_OF_FIELD) return "a field's value";
    static const struct {
        unsigned type;
        const char *name;
    } names[] = {{TYPE_SET, "a set"},          {TYPE_TEXT, "a text"},         {TYPE_LIST, "a list"},
                 {TYPE_TIME, "a time"},        {TYPE_DURATION, "a duration"}, {TYPE_NUMBER, "a number"},
                 {TYPE_TRUTH, "a truth value"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (type & names[i].type) return names[i].name;
    }
    return "null";
}

static unsigned type_of_value(struct value value) {
    switch (value.type) {
    case VALUE_NULL: return 0;
    case VALUE_BOOL: return TYPE_TRUTH;
    case VALUE_TIME: return TYPE_TIME;
    case VALUE_DURATION: return TYPE_DURATION;
    case VALUE_STRING:
        return TYPE_TEXT | (truth_from(&value) ? TYPE_TRUTH_AS_TEXT : number_from(&value) ? TYPE_NUMBER : 0);
    default: return TYPE_NUMBER;
    }
}

static unsigned type_of_param(const struct variable *param) {
    if (param->type == VALUE_NULL) return TYPE_UNKNOWN;
    return param->type == VALUE_STRING ? TYPE_OF_FIELD : type_of_value((struct value){.type = param->type});
}

/* What to write so that a value of the one type can stand beside, or in the place of, the other. */
static const char *advice_for(unsigned type, unsigned wanted) {
    if (type == TYPE_SET) return "to test for a member, write VALUE in $set";
    if (!type) return "to test for null, write == null or != null";
    if (type == TYPE_DURATION || type == TYPE_TIME)
        return "seconds() makes a number of it, and + joins it to a text constant";
    if (wanted & TYPE_DURATION && !(wanted & TYPE_NUMBER))
        return wanted & TYPE_TIME
                   ? "read a time with parse_time(), or give a duration its unit, as in 5s or FIELD * 1ms"
                   : "give it a unit, as in 5s or FIELD * 1ms, or use seconds() on the duration";
    if (wanted == TYPE_TIME) return "read it with parse_time(), or write a duration such as 5s";
    if (wanted == TYPE_TRUTH) return "compare it with something, as in VALUE > 0 or VALUE != null";
    return type == TYPE_TRUTH ? "write if(CONDITION, THEN, OTHERWISE) to make another value of it"
                              : "a number is written with no quotes, and a field's name too";
}

static unsigned expect(const struct compiler *compiler, const struct expr *expr, unsigned wanted,
                       const char *place) {
    unsigned type = type_of(compiler, expr);
    if (expr_is_row(expr) && !(wanted & TYPE_TRUTH))
        return refuse(compiler, expr, "this is a whole row, which cannot be %s\nwrite $%s[KEY].COLUMN", place,
                      expr->variable->name);
    if (type & wanted || (wanted == TYPE_ANY && !type)) return type;
    return refuse(compiler, expr, "this is %s, which cannot be %s\n%s", name_of(type), place,
                  advice_for(type, wanted));
}

static void expect_condition(const struct compiler *compiler, const struct expr *expr) {
    expect(compiler, expr, TYPE_TRUTH, "a condition");
}

/* ---- Comparisons. */

/* A list stands for its elements, and a truth value for the text that spells it. */
static unsigned as_compared(unsigned type) {
    if (type & (TYPE_LIST | TYPE_SET)) type |= TYPE_OF_FIELD;
    return type & TYPE_TRUTH ? type | TYPE_TRUTH_AS_TEXT : type;
}

/* As in lower(name) == "Admin". */
static void warn_of_case(const struct compiler *compiler, const struct expr *call,
                         const struct expr *constant) {
    if (call->kind != EXPR_CALL || constant->kind != EXPR_CONSTANT || constant->value.type != VALUE_STRING)
        return;
    bool is_lower = strcmp(call->function->name, "lower") == 0;
    if (!is_lower && strcmp(call->function->name, "upper") != 0) return;
    for (const char *at = constant->value.text; *at; at = g_utf8_next_char(at)) {
        if ((is_lower ? g_unichar_tolower : g_unichar_toupper)(g_utf8_get_char(at)) == g_utf8_get_char(at))
            continue;
        diagnose_warning(compiler->diagnostics, compiler->rule->source, constant->span,
                         "%s() never gives these letters\nwrite the text in %s case too",
                         call->function->name, call->function->name);
        return;
    }
}

struct typed {
    const struct expr *expr;
    unsigned type;
};

static bool is_true(const struct expr *expr) {
    return expr->kind == EXPR_CONSTANT && expr->value.type == VALUE_BOOL && expr->value.integer;
}

/* `op` is as an EXPR_COMPARE's. */
static void check_pair(const struct compiler *compiler, struct typed left, struct typed right, uint32_t op) {
    bool is_ordering = !op_is_equality(op);
    struct typed sides[] = {left, right};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const struct expr *expr = sides[i].expr;
        if (expr_is_row(expr) && !(op == ORDER_EQUAL && is_true(sides[!i].expr))) {
            refuse(compiler, expr,
                   "this is a whole row, where a value belongs\nwrite $%s[KEY].COLUMN, or test for the row "
                   "with != null",
                   expr->variable->name);
            return;
        }
        if (sides[i].type == TYPE_SET || expr->kind == EXPR_LIST) {
            refuse(compiler, expr,
                   "this is %s, where one value belongs\nto test for a member, write VALUE in %s",
                   name_of(sides[i].type), expr->kind == EXPR_LIST ? "[...]" : "$set");
            return;
        }
        warn_of_case(compiler, sides[!i].expr, expr);
    }
    unsigned common = as_compared(left.type) & as_compared(right.type);
    if (is_ordering ? common & TYPE_ORDERED : common) return;
    bool blames_left =
        !left.type || (right.type && !(left.type & TYPE_TEMPORAL) && right.type & TYPE_TEMPORAL);
    struct typed blamed = sides[!blames_left], other = sides[blames_left];
    refuse(compiler, blamed.expr, "this is %s, which is never %s %s\n%s", name_of(blamed.type),
           is_ordering ? "above or below" : "equal to", name_of(other.type),
           common ? "compare truth values with == or !=" : advice_for(blamed.type, other.type));
}

static struct typed typed(const struct compiler *compiler, const struct expr *expr) {
    return (struct typed){expr, type_of(compiler, expr)};
}

static void check_membership(const struct compiler *compiler, const struct expr *expr) {
    struct typed subject = typed(compiler, expr->operands[0]);
    if (expr->operands[0]->kind == EXPR_LIST) subject.expr = expr;
    size_t errors = compiler->diagnostics->errors;
    for (uint32_t i = 1; i < expr->count && errors == compiler->diagnostics->errors; i++) {
        struct typed item = typed(compiler, expr->operands[i]);
        if (expr->kind == EXPR_MEMBER && item.type & TYPE_SET) item.type = TYPE_UNKNOWN;
        if (item.type) check_pair(compiler, subject, item, ORDER_EQUAL);
    }
}

static void check_search(const struct compiler *compiler, const struct expr *expr) {
    const struct expr *wanted = expr->operands[1];
    expect(compiler, expr->operands[0], TYPE_SEARCHABLE, "searched as text");
    if (expr->kind == EXPR_MATCHES) return;
    bool is_list = wanted->kind == EXPR_LIST;
    for (uint32_t i = 0; i < (is_list ? wanted->count : 1); i++) {
        const struct expr *item = is_list ? wanted->operands[i] : wanted;
        if (is_list && expr_is_null(item)) continue;
        expect(compiler, item, is_list ? TYPE_SEARCHABLE : TYPE_SEARCHABLE | TYPE_SET,
               "searched for in a text");
        warn_of_case(compiler, expr->operands[0], item);
    }
}

/* ---- Values. */

static unsigned type_of_result(char op, unsigned left, unsigned right) {
    static const struct {
        unsigned type;
        enum value_type value;
    } kinds[] = {{TYPE_NUMBER, VALUE_REAL}, {TYPE_TIME, VALUE_TIME}, {TYPE_DURATION, VALUE_DURATION}};
    unsigned result = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        for (size_t j = 0; j < COUNT_OF(kinds) && left & kinds[i].type; j++) {
            if (right & kinds[j].type)
                result |= type_of_value(
                    (struct value){.type = arithmetic_result(op, kinds[i].value, kinds[j].value)});
        }
    }
    return result;
}

static bool is_computed_text(const struct expr *expr) {
    if (expr->kind == EXPR_VARIABLE)
        return expr->variable->kind == VARIABLE_PARAM && expr->variable->type == VALUE_STRING;
    return expr->kind == EXPR_CALL && expr->function->gives & TYPE_TEXT && expr->function->gives & TYPE_LIST;
}

static unsigned type_of_arithmetic(const struct compiler *compiler, const struct expr *expr) {
    const struct expr *left = expr->operands[0], *right = expr->operands[1];
    char op = (char)expr->op;
    const char *place = "used in arithmetic";
    unsigned left_type = expect(compiler, left, TYPE_NUMBER | TYPE_TEMPORAL, place),
             right_type = expect(compiler, right, TYPE_NUMBER | TYPE_TEMPORAL, place),
             result = type_of_result(op, left_type, right_type);
    if (op == '+' && (is_computed_text(left) || is_computed_text(right)))
        diagnose_warning(compiler->diagnostics, compiler->rule->source, expr->span,
                         "this `+` adds numbers, and gives null for other texts\nto join texts, start with a "
                         "text constant: \"\" + A + B");
    if ((op == '/' || op == '%') && right->kind == EXPR_CONSTANT &&
        value_equal(right->value, value_of(VALUE_INT, 0)))
        diagnose_warning(compiler->diagnostics, compiler->rule->source, right->span,
                         "a division by zero is always null");
    if (result) return result;
    return refuse(
        compiler, expr, "%s `%c` %s has no meaning\n%s", name_of(left_type), op, name_of(right_type),
        left_type & right_type & TYPE_TEMPORAL
            ? "seconds() makes a number of either"
            : advice_for(TYPE_NUMBER, (left_type | right_type) & TYPE_TIME ? TYPE_TEMPORAL : TYPE_DURATION));
}

/* As with parse_time("01/02/2026"). */
static bool is_always_null(const struct expr *call) {
    for (uint32_t i = 0; i < call->count; i++) {
        if (call->operands[i]->kind != EXPR_CONSTANT) return false;
    }
    struct evaluator blank;
    evaluator_init(&blank);
    bool is_null = evaluate(&blank, call).type == VALUE_NULL;
    evaluator_fini(&blank);
    return is_null;
}

static unsigned type_of_call(const struct compiler *compiler, const struct expr *call) {
    const struct function *function = call->function;
    const char *place = arena_printf(compiler->rule->arena, "that argument of %s()", function->name);
    size_t errors = compiler->diagnostics->errors;
    unsigned passed = 0;
    for (uint32_t i = 0; i < call->count && call->operands[i]->kind != EXPR_REGEX; i++) {
        unsigned wanted = i ? function->takes_rest : function->takes_first,
                 type = expect(compiler, call->operands[i], wanted, place);
        if (wanted != TYPE_TRUTH) passed |= type & wanted;
    }
    if (function->gives && call->count && errors == compiler->diagnostics->errors && is_always_null(call))
        return refuse(compiler, call, "this always gives null, since it cannot read these values\nwrite %s",
                      function->takes_first & TYPE_TIME ? "a time as \"2026-01-05T10:00:00Z\""
                                                        : function->usage);
    return function->gives ? function->gives : passed;
}

/* Of values of that type. */
static unsigned type_of_aggregate(enum aggregate_kind kind, unsigned type) {
    switch (kind) {
    case AGGREGATE_COUNT:
    case AGGREGATE_DISTINCT: return TYPE_NUMBER;
    case AGGREGATE_SUM:
    case AGGREGATE_AVG: return type & (TYPE_NUMBER | TYPE_DURATION);
    case AGGREGATE_MIN:
    case AGGREGATE_MAX: return type & TYPE_ORDERED;
    case AGGREGATE_VALUES: return TYPE_LIST;
    case AGGREGATE_TIME: return TYPE_TIME;
    default: return type;
    }
}

static unsigned type_of_window(const struct compiler *compiler, const struct expr *expr) {
    const struct expr *value = expr->operands[0];
    unsigned type = type_of(compiler, value), result = type_of_aggregate(expr->op, type);
    expect_condition(compiler, expr->operands[1]);
    if (type == TYPE_TRUTH && value->kind != EXPR_CONSTANT && (expr->op == AGGREGATE_COUNT || !result))
        return refuse(compiler, value,
                      "%s() makes no difference between true and false\nto count the events for which it "
                      "holds, write count(where CONDITION)",
                      aggregate_name(expr->op));
    if (result) return result;
    return refuse(compiler, value, "this is %s, of which there is no %s()\n%s", name_of(type),
                  aggregate_name(expr->op), advice_for(type, TYPE_NUMBER));
}

static unsigned type_of_variable(const struct compiler *compiler, const struct expr *expr) {
    if (expr->variable->kind == VARIABLE_PARAM) return type_of_param(expr->variable);
    if (expr->variable->kind == VARIABLE_SET) return TYPE_SET;
    expect(compiler, expr->operands[0], expr->variable->has_ranges ? TYPE_TEXT | TYPE_LIST : TYPE_UNKNOWN,
           "looked up in this table");
    return expr->field ? TYPE_OF_FIELD : TYPE_TRUTH;
}

static unsigned type_of(const struct compiler *compiler, const struct expr *expr) {
    switch (expr->kind) {
    case EXPR_CONSTANT: return type_of_value(expr->value);
    case EXPR_FIELD:
    case EXPR_PREVIOUS:
    case EXPR_ELEMENT: return TYPE_OF_FIELD;
    case EXPR_VARIABLE: return type_of_variable(compiler, expr);
    case EXPR_AGGREGATE: return type_of_aggregate(expr->op, TYPE_OF_FIELD);
    case EXPR_WINDOW: return type_of_window(compiler, expr);
    case EXPR_CALL: return type_of_call(compiler, expr);
    case EXPR_ARITHMETIC: return type_of_arithmetic(compiler, expr);
    case EXPR_COMPARE:
        check_pair(compiler, typed(compiler, expr->operands[0]), typed(compiler, expr->operands[1]),
                   expr->op);
        break;
    case EXPR_IN:
    case EXPR_MEMBER: check_membership(compiler, expr); break;
    case EXPR_CONTAINS:
    case EXPR_STARTS_WITH:
    case EXPR_ENDS_WITH:
    case EXPR_MATCHES: check_search(compiler, expr); break;
    case EXPR_OR:
    case EXPR_AND:
    case EXPR_NOT:
        for (uint32_t i = 0; i < expr->count; i++) expect_condition(compiler, expr->operands[i]);
        break;
    case EXPR_JOIN:
        for (uint32_t i = 0; i < expr->count; i++)
            expect(compiler, expr->operands[i], TYPE_ANY & ~TYPE_OBJECT, "joined to a text");
        return TYPE_ANY_TEXT;
    default:
        for (uint32_t i = 0; i < expr->count; i++) type_of(compiler, expr->operands[i]);
        if (expr->kind != EXPR_IS_NULL) return expr->kind == EXPR_LIST ? TYPE_LIST : TYPE_ANY_TEXT;
    }
    return TYPE_TRUTH;
}

/* ---- Clauses. */

static void check_clause(void *compiler, struct expr *expr, enum clause clause) {
    if (clause == CLAUSE_KEY) {
        expect(compiler, expr, TYPE_ORDERED | TYPE_TRUTH, "a key");
    } else if (clause == CLAUSE_OUTPUT) {
        type_of(compiler, expr);
    } else if (clause != CLAUSE_ACTION) {
        expect_condition(compiler, expr);
    }
}

static void check_action(const struct compiler *compiler, const struct action *action) {
    const struct variable *target = action->variable;
    if (!action->value || (action->kind == ACTION_SET && expr_is_null(action->value))) return;
    bool is_typed = action->kind == ACTION_SET && target->type != VALUE_NULL && target->type != VALUE_STRING;
    unsigned wanted = is_typed ? type_of_param(target) : TYPE_ANY, type = type_of(compiler, action->value);
    if (is_typed && !(as_compared(type) & as_compared(wanted)))
        refuse(compiler, action->value,
               "this is %s, but `$%s` holds %s\ndeclare a param that may hold anything as `param %s = null`",
               name_of(type), target->name, name_of(wanted), target->name);
}

void check_types(struct compiler *compiler) {
    const struct rule_ir *ir = compiler->rule->ir;
    rule_ir_visit(ir, check_clause, compiler);
    for (size_t i = 0; i < ir->action_count; i++) check_action(compiler, &ir->actions[i]);
}
