#include "patterns/ir/arithmetic.h"

#include <float.h>
#include <math.h>

#include "base/value/number.h"

static struct value on_reals(char op, double a, double b) {
    switch (op) {
    case '+': return number_of_real(a + b);
    case '-': return number_of_real(a - b);
    case '*': return number_of_real(a * b);
    case '/': return b == 0 ? value_null() : number_of_real(a / b);
    default: return b == 0 ? value_null() : number_of_real(fmod(a, b));
    }
}

static struct value on_wholes(char op, __int128 a, __int128 b) {
    __int128 product = 0;
    switch (op) {
    case '+': return number_of_whole(a + b);
    case '-': return number_of_whole(a - b);
    case '*':
        return __builtin_mul_overflow(a, b, &product) ? on_reals(op, (double)a, (double)b)
                                                      : number_of_whole(product);
    case '/': return b && a % b == 0 ? number_of_whole(a / b) : on_reals(op, (double)a, (double)b);
    default: return b ? number_of_whole(a % b) : value_null();
    }
}

/* A quotient is a double, but that of the decimals and not of their doubles, so 0.3 / 0.1 is 3. */
static bool on_decimals(char op, struct decimal a, struct decimal b, struct value *result) {
    struct decimal exact = {0, a.scale + b.scale};
    if (op == '*' ? __builtin_mul_overflow(a.digits, b.digits, &exact.digits) : !decimal_align(&a, &b))
        return false;
    if (op == '/' || (op == '%' && !b.digits)) {
        *result = on_wholes(op, a.digits, b.digits);
        return true;
    }
    if (op != '*')
        exact = (struct decimal){op == '+'   ? a.digits + b.digits
                                 : op == '-' ? a.digits - b.digits
                                             : a.digits % b.digits,
                                 a.scale};
    *result = decimal_value(exact);
    return true;
}

static bool is_whole(struct value number) {
    return number.type == VALUE_INT || number.type == VALUE_BIG;
}

static struct value on_numbers(char op, struct value a, struct value b) {
    if (!number_from(&a) || !number_from(&b)) return value_null();
    if (is_whole(a) && is_whole(b)) return on_wholes(op, number_whole(a), number_whole(b));
    struct decimal x, y;
    struct value result;
    if (decimal_of(a, &x) && decimal_of(b, &y) && on_decimals(op, x, y, &result)) return result;
    return on_reals(op, number_real(a), number_real(b));
}

static bool is_temporal(struct value value) {
    return value.type == VALUE_TIME || value.type == VALUE_DURATION;
}

enum value_type arithmetic_result(char op, enum value_type a, enum value_type b) {
    bool adds = op == '+' || op == '-';
    if (a == VALUE_TIME && b == VALUE_TIME) return op == '-' ? VALUE_DURATION : VALUE_NULL;
    if (a == VALUE_TIME) return adds && b == VALUE_DURATION ? VALUE_TIME : VALUE_NULL;
    if (b == VALUE_TIME) return op == '+' && a == VALUE_DURATION ? VALUE_TIME : VALUE_NULL;
    if (a != VALUE_DURATION && b != VALUE_DURATION) return VALUE_REAL;
    if (a == b) return op == '/' ? VALUE_REAL : op == '*' ? VALUE_NULL : VALUE_DURATION;
    return op == '*' || (op == '/' && a == VALUE_DURATION) ? VALUE_DURATION : VALUE_NULL;
}

static struct value on_times(char op, struct value a, struct value b) {
    enum value_type type = arithmetic_result(op, a.type, b.type);
    if (type == VALUE_NULL) return value_null();
    if (is_temporal(a)) a.type = VALUE_INT;
    if (is_temporal(b)) b.type = VALUE_INT;
    struct value result = on_numbers(op, a, b);
    if (type == VALUE_REAL) return result;
    if (value_is_number(result)) result = number_round(result, 0, ROUND_NEAREST);
    return result.type == VALUE_INT ? value_of(type, result.integer) : value_null();
}

static bool fits_integer(char op, int64_t a, int64_t b, int64_t *result) {
    if (op == '*') return !__builtin_mul_overflow(a, b, result);
    return op == '+' ? !__builtin_add_overflow(a, b, result)
                     : op == '-' && !__builtin_sub_overflow(a, b, result);
}

struct value arithmetic(char op, struct value a, struct value b) {
    int64_t result = 0;
    if (a.type == VALUE_INT && b.type == VALUE_INT && fits_integer(op, a.integer, b.integer, &result))
        return value_of(VALUE_INT, result);
    return is_temporal(a) || is_temporal(b) ? on_times(op, a, b) : on_numbers(op, a, b);
}

static struct value round_real(double real, int64_t places, enum rounding rounding) {
    double (*to_whole)(double) = rounding == ROUND_DOWN ? floor : rounding == ROUND_UP ? ceil : round;
    double scale = pow(10, fabs((double)places));
    if (places < 0)
        return isfinite(scale) ? number_of_real(to_whole(real / scale) * scale) : value_of(VALUE_INT, 0);
    if (!isfinite(real * scale)) return number_of_real(real);
    double rounded = to_whole(real * scale) / scale;
    return !places && fabs(rounded) < 9e18 ? value_of(VALUE_INT, (int64_t)rounded) : number_of_real(rounded);
}

struct value number_round(struct value number, int64_t places, enum rounding rounding) {
    struct decimal decimal;
    if (places < -DBL_DIG || !decimal_of(number, &decimal))
        return round_real(number_real(number), places, rounding);
    if (places >= (int64_t)decimal.scale) return decimal_value(decimal);
    __int128 unit = decimal_power((unsigned)(decimal.scale - places)), kept = decimal.digits / unit,
             rest = decimal.digits % unit;
    kept += rounding == ROUND_DOWN ? -(rest < 0) : rounding == ROUND_UP ? rest > 0 : 2 * rest / unit;
    return places < 0 ? number_of_whole(kept * decimal_power((unsigned)-places))
                      : decimal_value((struct decimal){kept, (unsigned)places});
}
