#include "patterns/eval/functions.h"

#include <glib.h>
#include <math.h>

#include "base/regex/regex.h"
#include "base/value/number.h"
#include "base/value/timestamp.h"
#include "patterns/eval/array.h"
#include "patterns/eval/window.h"
#include "patterns/ir/arithmetic.h"

/* The variants of the functions that share an implementation. Those of rounding are an `enum rounding`. */
enum { TO_LOWER, TO_UPPER, OF_EVENT, OF_CLOCK, FOR_ANY, FOR_ALL, HOUR_OF_DAY, DAY_OF_WEEK };

/* The value of a function that is written as its `decide`. */
static struct value call_decide(struct evaluator *evaluator, const struct expr *call) {
    return value_of(VALUE_BOOL, call->function->decide(evaluator, call, LOGIC_TWO_VALUED) == TRUTH_TRUE);
}

static struct value call_if(struct evaluator *evaluator, const struct expr *call) {
    return evaluate(evaluator, call->operands[evaluate_condition(evaluator, call->operands[0]) ? 1 : 2]);
}

static struct value call_coalesce(struct evaluator *evaluator, const struct expr *call) {
    struct value value = value_null();
    for (uint32_t i = 0; i < call->count && value.type == VALUE_NULL; i++)
        value = evaluate(evaluator, call->operands[i]);
    return value;
}

static struct value in_case(struct evaluator *evaluator, struct value value, bool upper) {
    struct text text;
    if (!evaluator_subject_text(evaluator, value, &text)) return value_null();
    /* A letter grows by a byte at most. */
    char *changed = evaluator_alloc(evaluator, text.size * 2), *to = changed;
    for (const char *from = text.data; from < text.data + text.size; from = g_utf8_next_char(from)) {
        if ((unsigned char)*from < 0x80) {
            *to++ = (char)(upper ? g_ascii_toupper(*from) : g_ascii_tolower(*from));
        } else {
            to +=
                g_unichar_to_utf8((upper ? g_unichar_toupper : g_unichar_tolower)(g_utf8_get_char(from)), to);
        }
    }
    return value_of_text(VALUE_STRING, (struct text){changed, (size_t)(to - changed)});
}

static struct value call_case(struct evaluator *evaluator, const struct expr *call) {
    bool upper = call->function->variant == TO_UPPER;
    struct value value = evaluate_operand(evaluator, call->operands[0]), element;
    if (value.type != VALUE_ARRAY) return in_case(evaluator, value, upper);
    struct buffer *out = &evaluator->text;
    out->size = 0;
    buffer_add_char(out, '[');
    for (struct elements elements = elements_of(value); elements_next(evaluator, &elements, &element);) {
        if (out->size > 1) buffer_add_char(out, ',');
        value_write_json(out, in_case(evaluator, element, upper));
    }
    buffer_add_char(out, ']');
    return evaluator_keep(evaluator, VALUE_ARRAY, buffer_text(out));
}

static struct value call_len(struct evaluator *evaluator, const struct expr *call) {
    struct value value = evaluate(evaluator, call->operands[0]);
    struct text text;
    if (evaluator_text_of(evaluator, value, &text)) return value_of(VALUE_INT, (int64_t)text_length(text));
    return value_has_text(value) ? value_of(VALUE_INT, (int64_t)members_count(value)) : value_null();
}

static struct value call_abs(struct evaluator *evaluator, const struct expr *call) {
    struct value value;
    if (!evaluate_number(evaluator, call->operands[0], &value) && value.type != VALUE_DURATION)
        return value_null();
    return number_real(value) < 0 ? arithmetic('*', value, value_of(VALUE_INT, -1)) : value;
}

static struct value call_round(struct evaluator *evaluator, const struct expr *call) {
    struct value value, places = value_of(VALUE_INT, 0);
    if (!evaluate_number(evaluator, call->operands[0], &value) ||
        (call->count > 1 && !evaluate_number(evaluator, call->operands[1], &places)))
        return value_null();
    struct value whole = number_round(places, 0, ROUND_DOWN);
    return whole.type == VALUE_INT && value_equal(whole, places)
               ? number_round(value, whole.integer, call->function->variant)
               : value_null();
}

/* Of an array, from the first element that matches. */
static struct value call_extract(struct evaluator *evaluator, const struct expr *call) {
    const struct regex *regex = call->operands[1]->regex;
    struct elements elements = elements_of(evaluate_operand(evaluator, call->operands[0]));
    struct text text;
    for (struct value element; elements_next(evaluator, &elements, &element);) {
        if (evaluator_subject_text(evaluator, element, &text) &&
            evaluate_regex(evaluator, regex, text, true) &&
            regex_group(evaluator->regex, regex_group_count(regex) ? 1 : 0, &text))
            return value_of_text(VALUE_STRING, text);
    }
    return value_null();
}

static struct value call_stream(struct evaluator *evaluator, const struct expr *call) {
    (void)call;
    uint32_t stream =
        evaluator->decoded ? evaluator->decoded->position.stream : evaluator->event->position.stream;
    return value_of_text(VALUE_STRING, text_of(evaluator->stream_names[stream]));
}

static struct value call_time(struct evaluator *evaluator, const struct expr *call) {
    if (evaluator->decoded) return value_of(VALUE_TIME, evaluator->decoded->time);
    return value_of(VALUE_TIME,
                    call->function->variant == OF_CLOCK ? evaluator->now : evaluator->event->time);
}

static struct value call_parse_time(struct evaluator *evaluator, const struct expr *call) {
    struct value value = evaluate(evaluator, call->operands[0]);
    if (value.type == VALUE_TIME) return value;
    event_time time = 0;
    return timestamp_read(value, &time) ? value_of(VALUE_TIME, time) : value_null();
}

static struct value call_seconds(struct evaluator *evaluator, const struct expr *call) {
    struct value value = evaluate(evaluator, call->operands[0]);
    if (value.type != VALUE_DURATION && value.type != VALUE_TIME) return value_null();
    return arithmetic('/', value_of(VALUE_INT, value.integer), value_of(VALUE_INT, SECOND));
}

/* any() or all() of a value that is not null. A lone value is a list of one. */
static enum truth test_elements(struct evaluator *evaluator, const struct expr *call, struct value array,
                                enum logic logic) {
    enum truth decisive = call->function->variant == FOR_ANY, result = truth_not(decisive);
    struct value outer = evaluator->element;
    struct text rest = value_text(array);
    evaluator->element = array;
    if (array.type != VALUE_ARRAY) result = evaluate_truth(evaluator, call->operands[1], logic);
    while (array.type == VALUE_ARRAY && result != decisive &&
           array_next(evaluator, &rest, &evaluator->element)) {
        enum truth truth = evaluate_truth(evaluator, call->operands[1], logic);
        if (truth != truth_not(decisive)) result = truth;
    }
    evaluator->element = outer;
    return result;
}

static enum truth decide_elements(struct evaluator *evaluator, const struct expr *call, enum logic logic) {
    struct value array = evaluate(evaluator, call->operands[0]);
    return array.type == VALUE_NULL ? truth_of_null(logic) : test_elements(evaluator, call, array, logic);
}

static struct value call_elements(struct evaluator *evaluator, const struct expr *call) {
    struct value array = evaluate(evaluator, call->operands[0]);
    if (array.type == VALUE_NULL) return array;
    return value_of(VALUE_BOOL, test_elements(evaluator, call, array, LOGIC_TWO_VALUED) == TRUTH_TRUE);
}

/* While a window that an edit has made longer fills, what it would hold is unknown. */
static enum truth decide_full(struct evaluator *evaluator, const struct expr *call, enum logic logic) {
    (void)call;
    const struct window *window = evaluator->window;
    if (window && evaluator->now >= window->full_at) return TRUTH_TRUE;
    return window && window->was_full ? truth_of_null(logic) : TRUTH_FALSE;
}

/* The haversine formula, on a sphere of the Earth's mean radius. */
static struct value call_geo_km(struct evaluator *evaluator, const struct expr *call) {
    double angles[4];
    for (size_t i = 0; i < COUNT_OF(angles); i++) {
        struct value degrees;
        if (!evaluate_number(evaluator, call->operands[i], &degrees) ||
            (i % 2 == 0 && fabs(number_real(degrees)) > 90))
            return value_null();
        angles[i] = number_real(degrees) * M_PI / 180;
    }
    double half_chord = pow(sin((angles[2] - angles[0]) / 2), 2) +
                        cos(angles[0]) * cos(angles[2]) * pow(sin((angles[3] - angles[1]) / 2), 2);
    return number_of_real(2 * 6371.0088 * asin(sqrt(fmin(half_chord, 1))));
}

/* It counts the hours on the zone's clocks since Monday, 29 December 1969, at midnight; modulo a week. */
static struct value call_calendar(struct evaluator *evaluator, const struct expr *call) {
    enum { WEEK_SECONDS = 7 * 86400 };
    struct value time = call_parse_time(evaluator, call);
    struct time_style style = {
        .zone = call->count > 1 && call->operands[1]->kind == EXPR_CONSTANT ? call->operands[1]->zone : NULL};
    struct text name;
    struct error err;
    if (call->count > 1 && !style.zone) {
        struct arena *arena = evaluator_arena(evaluator);
        bool is_name = evaluator_text_of(evaluator, evaluate(evaluator, call->operands[1]), &name) &&
                       name.size && *name.data != '/' && !memchr(name.data, '.', name.size);
        if (!is_name || !time_style_set_zone(&style, arena, arena_copy(arena, name.data, name.size), &err))
            return value_null();
    }
    int64_t seconds = time_local_seconds(style.zone, time.integer) + 3 * 86400;
    int64_t hour = (seconds % WEEK_SECONDS + WEEK_SECONDS) % WEEK_SECONDS / 3600;
    if (time.type != VALUE_TIME) return value_null();
    return value_of(VALUE_INT, call->function->variant == HOUR_OF_DAY ? hour % 24 : hour / 24 + 1);
}

enum {
    DATE = TYPE_TIME | TYPE_TEXT | TYPE_NUMBER,
    TEXTS = TYPE_SEARCHABLE | TYPE_SET,
    CASED = TYPE_ANY_TEXT | TYPE_LIST,
    ZONE = TYPE_TEXT | TYPE_ZONE
};

const struct function function_table[] = {
    {"if", "if(CONDITION, THEN, OTHERWISE)", 3, 3, TYPE_TRUTH, TYPE_ANY, 0, .call = call_if},
    {"coalesce", "coalesce(VALUE, FALLBACK, ...)", 1, UINT32_MAX, TYPE_ANY, TYPE_ANY, 0,
     .call = call_coalesce},
    {"lower", "lower(TEXT)", 1, 1, TEXTS, 0, CASED, call_case, .variant = TO_LOWER},
    {"upper", "upper(TEXT)", 1, 1, TEXTS, 0, CASED, call_case, .variant = TO_UPPER},
    {"len", "len(TEXT)", 1, 1, TEXTS, 0, TYPE_NUMBER, .call = call_len},
    {"abs", "abs(NUMBER)", 1, 1, TYPE_NUMBER | TYPE_DURATION, 0, 0, .call = call_abs},
    {"round", "round(NUMBER) or round(NUMBER, DECIMALS)", 1, 2, TYPE_NUMBER, TYPE_NUMBER, TYPE_NUMBER,
     call_round, .variant = ROUND_NEAREST},
    {"floor", "floor(NUMBER)", 1, 1, TYPE_NUMBER, 0, TYPE_NUMBER, call_round, .variant = ROUND_DOWN},
    {"ceil", "ceil(NUMBER)", 1, 1, TYPE_NUMBER, 0, TYPE_NUMBER, call_round, .variant = ROUND_UP},
    {"extract", "extract(TEXT, /before(wanted)after/)", 2, 2, TYPE_SEARCHABLE, TYPE_REGEX, TYPE_ANY_TEXT,
     .call = call_extract},
    {"cidr", "cidr(ADDRESS, \"10.0.0.0/8\", ...)", 2, UINT32_MAX, TYPE_TEXT | TYPE_LIST,
     TYPE_TEXT | TYPE_LIST | TYPE_SET | TYPE_RANGE, TYPE_TRUTH, call_decide, .decide = search_ranges},
    {"stream", "stream()", 0, 0, 0, 0, TYPE_TEXT, .call = call_stream},
    {"time", "time() or time($step)", 0, 0, 0, 0, TYPE_TIME, call_time, .variant = OF_EVENT},
    {"now", "now()", 0, 0, 0, 0, TYPE_TIME, call_time, .variant = OF_CLOCK},
    {"parse_time", "parse_time(FIELD)", 1, 1, DATE, 0, TYPE_TIME, .call = call_parse_time},
    {"any", "any(ARRAY, CONDITION on `it`)", 2, 2, TYPE_OF_FIELD | TYPE_SET, TYPE_TRUTH, TYPE_TRUTH,
     call_elements, FOR_ANY, .decide = decide_elements},
    {"all", "all(ARRAY, CONDITION on `it`)", 2, 2, TYPE_OF_FIELD | TYPE_SET, TYPE_TRUTH, TYPE_TRUTH,
     call_elements, FOR_ALL, .decide = decide_elements},
    {"full", "full(), in a rule with a `window`", 0, 0, 0, 0, TYPE_TRUTH, call_decide, .decide = decide_full,
     .reads_window = true},
    {"geo_km", "geo_km(LATITUDE, LONGITUDE, LATITUDE, LONGITUDE)", 4, 4, TYPE_NUMBER, TYPE_NUMBER,
     TYPE_NUMBER, .call = call_geo_km},
    {"hour", "hour(TIME, \"Europe/Berlin\")", 1, 2, DATE, ZONE, TYPE_NUMBER, call_calendar,
     .variant = HOUR_OF_DAY},
    {"weekday", "weekday(TIME, \"Europe/Berlin\")", 1, 2, DATE, ZONE, TYPE_NUMBER, call_calendar,
     .variant = DAY_OF_WEEK},
    {"seconds", "seconds(DURATION)", 1, 1, TYPE_DURATION | TYPE_TIME, 0, TYPE_NUMBER, .call = call_seconds},
    {0},
};

const struct function *function_named(const char *name) {
    const struct function *function = function_table;
    while (function->name && strcmp(function->name, name) != 0) function++;
    return function->name ? function : NULL;
}
