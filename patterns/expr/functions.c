#include "patterns/expr/functions.h"

#include <glib.h>
#include <math.h>

#include "base/data/number.h"
#include "base/text/regex.h"
#include "base/time/timestamp.h"
#include "patterns/expr/arithmetic.h"
#include "patterns/expr/array.h"
#include "patterns/expr/network.h"
#include "patterns/window/window.h"

static struct value call_if(struct evaluator *evaluator, const struct expr *call) {
    return evaluate(evaluator, call->operands[evaluate_condition(evaluator, call->operands[0]) ? 1 : 2]);
}

static struct value call_coalesce(struct evaluator *evaluator, const struct expr *call) {
    struct value value = value_null();
    for (uint32_t i = 0; i < call->count && value.type == VALUE_NULL; i++)
        value = evaluate(evaluator, call->operands[i]);
    return value;
}

static struct value change_case(struct evaluator *evaluator, const struct expr *call, bool upper) {
    struct text text;
    if (!evaluate_text(evaluator, call->operands[0], &text)) return value_null();
    char *changed = evaluator_alloc(evaluator, text.size * 2),
         *to = changed; /* A letter grows by a byte at most. */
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

static struct value call_lower(struct evaluator *evaluator, const struct expr *call) {
    return change_case(evaluator, call, false);
}

static struct value call_upper(struct evaluator *evaluator, const struct expr *call) {
    return change_case(evaluator, call, true);
}

static size_t count_members(struct text json) {
    size_t count = json.size > 2, depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < json.size; i++) {
        char c = json.data[i];
        if (c == '\\') i++;
        if (c == '"') quoted = !quoted;
        if (quoted) continue;
        depth += c == '[' || c == '{';
        depth -= c == ']' || c == '}';
        count += c == ',' && depth == 1;
    }
    return count;
}

static struct value call_len(struct evaluator *evaluator, const struct expr *call) {
    struct value value = evaluate(evaluator, call->operands[0]);
    char digits[NUMBER_TEXT_BYTES];
    if (value_is_number(value)) return value_of(VALUE_INT, (int64_t)number_format(value, digits).size);
    if (!value_has_text(value)) return value_null();
    return value_of(VALUE_INT,
                    (int64_t)(value.type == VALUE_STRING ? text_length : count_members)(value_text(value)));
}

static struct value call_abs(struct evaluator *evaluator, const struct expr *call) {
    struct value value = evaluate(evaluator, call->operands[0]);
    if (value.type != VALUE_DURATION && !number_from(&value)) return value_null();
    return number_real(value) < 0 ? arithmetic('*', value, value_of(VALUE_INT, -1)) : value;
}

static struct value round_with(struct evaluator *evaluator, const struct expr *call,
                               double (*to_whole)(double)) {
    struct value value = evaluate(evaluator, call->operands[0]);
    struct value decimals = call->count > 1 ? evaluate(evaluator, call->operands[1]) : value_of(VALUE_INT, 0);
    if (!number_from(&value) || !number_from(&decimals) || decimals.type != VALUE_INT) return value_null();
    if (value.type != VALUE_REAL && decimals.integer >= 0) return value;
    double real = number_real(value), scale = pow(10, fabs((double)decimals.integer));
    if (decimals.integer < 0) return number_of_real(to_whole(real / scale) * scale);
    if (!isfinite(real * scale)) return value;
    double rounded = to_whole(real * scale) / scale;
    return !decimals.integer && fabs(rounded) < 9e18 ? value_of(VALUE_INT, (int64_t)rounded)
                                                     : number_of_real(rounded);
}

static struct value call_round(struct evaluator *evaluator, const struct expr *call) {
    return round_with(evaluator, call, round);
}

static struct value call_floor(struct evaluator *evaluator, const struct expr *call) {
    return round_with(evaluator, call, floor);
}

static struct value call_ceil(struct evaluator *evaluator, const struct expr *call) {
    return round_with(evaluator, call, ceil);
}

static struct value call_extract(struct evaluator *evaluator, const struct expr *call) {
    const struct regex *regex = call->operands[1]->regex;
    struct text text;
    bool found = evaluate_text(evaluator, call->operands[0], &text) &&
                 evaluate_regex(evaluator, regex, text) &&
                 regex_group(evaluator->regex, regex_group_count(regex) ? 1 : 0, &text);
    return found ? value_of_text(VALUE_STRING, text) : value_null();
}

static bool evaluate_network(struct evaluator *evaluator, const struct expr *expr, struct network *network) {
    if (expr->kind == EXPR_CONSTANT && expr->network) {
        *network = *expr->network;
        return true;
    }
    struct text text;
    return evaluate_text(evaluator, expr, &text) && network_parse(text, network);
}

static struct value call_cidr(struct evaluator *evaluator, const struct expr *call) {
    struct network address, range;
    bool inside = false, known = evaluate_network(evaluator, call->operands[0], &address);
    for (uint32_t i = 1; known && !inside && i < call->count; i++) {
        inside = evaluate_network(evaluator, call->operands[i], &range) && network_contains(&range, &address);
    }
    return value_of(VALUE_BOOL, inside);
}

static struct value call_stream(struct evaluator *evaluator, const struct expr *call) {
    (void)call;
    uint32_t stream =
        evaluator->decoded ? evaluator->decoded->position.stream : evaluator->event->position.stream;
    return value_of_text(VALUE_STRING, text_of(evaluator->stream_names[stream]));
}

static struct value call_time(struct evaluator *evaluator, const struct expr *call) {
    (void)call;
    return value_of(VALUE_TIME, evaluator->decoded ? evaluator->decoded->time : evaluator->event->time);
}

static struct value call_parse_time(struct evaluator *evaluator, const struct expr *call) {
    struct value value = evaluate(evaluator, call->operands[0]);
    if (value.type == VALUE_TIME) return value;
    event_time time = 0;
    return timestamp_read(&(struct time_style){0}, value, &time) == TIMESTAMP_OK ? value_of(VALUE_TIME, time)
                                                                                 : value_null();
}

static struct value call_seconds(struct evaluator *evaluator, const struct expr *call) {
    struct value value = evaluate(evaluator, call->operands[0]);
    if (value.type != VALUE_DURATION && value.type != VALUE_TIME) return value_null();
    return arithmetic('/', value_of(VALUE_INT, value.integer), value_of(VALUE_INT, SECOND));
}

/* Whether some element gives the condition that outcome. Null if there is no array. */
static struct value find_element(struct evaluator *evaluator, const struct expr *call, bool outcome) {
    struct value array = evaluate(evaluator, call->operands[0]), outer = evaluator->element;
    if (array.type != VALUE_ARRAY) return value_null();
    bool found = false;
    for (struct text rest = value_text(array); !found && array_next(evaluator, &rest, &evaluator->element);)
        found = evaluate_condition(evaluator, call->operands[1]) == outcome;
    evaluator->element = outer;
    return value_of(VALUE_BOOL, found == outcome);
}

static struct value call_any(struct evaluator *evaluator, const struct expr *call) {
    return find_element(evaluator, call, true);
}

static struct value call_all(struct evaluator *evaluator, const struct expr *call) {
    return find_element(evaluator, call, false);
}

static struct value call_full(struct evaluator *evaluator, const struct expr *call) {
    (void)call;
    return value_of(VALUE_BOOL, evaluator->window && evaluator->now >= evaluator->window->full_at);
}

/* The haversine formula, on a sphere of the Earth's mean radius. */
static struct value call_geo_km(struct evaluator *evaluator, const struct expr *call) {
    double angles[4];
    for (size_t i = 0; i < COUNT_OF(angles); i++) {
        struct value degrees = evaluate(evaluator, call->operands[i]);
        if (!number_from(&degrees) || (i % 2 == 0 && fabs(number_real(degrees)) > 90)) return value_null();
        angles[i] = number_real(degrees) * M_PI / 180;
    }
    double half_chord = pow(sin((angles[2] - angles[0]) / 2), 2) +
                        cos(angles[0]) * cos(angles[2]) * pow(sin((angles[3] - angles[1]) / 2), 2);
    return number_of_real(2 * 6371.0088 * asin(sqrt(fmin(half_chord, 1))));
}

/* Hours on the zone's clocks since Monday, 29 December 1969, at midnight; modulo a week. */
static bool hour_of_week(struct evaluator *evaluator, const struct expr *call, int64_t *hour) {
    enum { WEEK_SECONDS = 7 * 86400 };
    struct value time = call_parse_time(evaluator, call);
    struct time_style style = {
        .zone = call->count > 1 && call->operands[1]->kind == EXPR_CONSTANT ? call->operands[1]->zone : NULL};
    struct text name;
    struct error err;
    if (call->count > 1 && !style.zone) {
        evaluator->scratch_used = true;
        bool is_name = evaluate_text(evaluator, call->operands[1], &name) && name.size && *name.data != '/' &&
                       !memchr(name.data, '.', name.size);
        if (!is_name || !time_style_set_zone(&style, evaluator->scratch,
                                             arena_copy(evaluator->scratch, name.data, name.size), &err))
            return false;
    }
    int64_t seconds = time_local_seconds(style.zone, time.integer) + 3 * 86400;
    *hour = (seconds % WEEK_SECONDS + WEEK_SECONDS) % WEEK_SECONDS / 3600;
    return time.type == VALUE_TIME;
}

static struct value call_hour(struct evaluator *evaluator, const struct expr *call) {
    int64_t hour = 0;
    return hour_of_week(evaluator, call, &hour) ? value_of(VALUE_INT, hour % 24) : value_null();
}

static struct value call_weekday(struct evaluator *evaluator, const struct expr *call) {
    int64_t hour = 0;
    return hour_of_week(evaluator, call, &hour) ? value_of(VALUE_INT, hour / 24 + 1) : value_null();
}

const struct function *function_at(size_t index) {
    static const struct function functions[] = {
        {"if", "if(CONDITION, THEN, OTHERWISE)", 3, 3, VALUE_NULL, call_if},
        {"coalesce", "coalesce(VALUE, FALLBACK, ...)", 1, UINT32_MAX, VALUE_NULL, call_coalesce},
        {"lower", "lower(TEXT)", 1, 1, VALUE_STRING, call_lower},
        {"upper", "upper(TEXT)", 1, 1, VALUE_STRING, call_upper},
        {"len", "len(TEXT)", 1, 1, VALUE_INT, call_len},
        {"abs", "abs(NUMBER)", 1, 1, VALUE_NULL, call_abs},
        {"round", "round(NUMBER) or round(NUMBER, DECIMALS)", 1, 2, VALUE_REAL, call_round},
        {"floor", "floor(NUMBER)", 1, 1, VALUE_INT, call_floor},
        {"ceil", "ceil(NUMBER)", 1, 1, VALUE_INT, call_ceil},
        {"extract", "extract(TEXT, /before(wanted)after/)", 2, 2, VALUE_STRING, call_extract},
        {"cidr", "cidr(ADDRESS, \"10.0.0.0/8\", ...)", 2, UINT32_MAX, VALUE_BOOL, call_cidr},
        {"stream", "stream()", 0, 0, VALUE_STRING, call_stream},
        {"time", "time() or time($step)", 0, 0, VALUE_TIME, call_time},
        {"parse_time", "parse_time(FIELD)", 1, 1, VALUE_TIME, call_parse_time},
        {"any", "any(ARRAY, CONDITION on `it`)", 2, 2, VALUE_BOOL, call_any},
        {"all", "all(ARRAY, CONDITION on `it`)", 2, 2, VALUE_BOOL, call_all},
        {"full", "full(), in a rule with a `window`", 0, 0, VALUE_BOOL, call_full},
        {"geo_km", "geo_km(LATITUDE, LONGITUDE, LATITUDE, LONGITUDE)", 4, 4, VALUE_REAL, call_geo_km},
        {"hour", "hour(TIME, \"Europe/Berlin\")", 1, 2, VALUE_INT, call_hour},
        {"weekday", "weekday(TIME, \"Europe/Berlin\")", 1, 2, VALUE_INT, call_weekday},
        {"seconds", "seconds(DURATION)", 1, 1, VALUE_REAL, call_seconds},
    };
    return index < COUNT_OF(functions) ? &functions[index] : NULL;
}
