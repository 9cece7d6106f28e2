#include "patterns/eval/window.h"

#include <math.h>

#include "base/containers/hash.h"
#include "base/value/number.h"
#include "patterns/eval/aggregate.h"
#include "patterns/eval/array.h"
#include "patterns/ir/arithmetic.h"

enum { SUM_SCALE = DECIMAL_DIGITS_MAX };

/* As for keys, 42 and "42" are one value. */
struct distinct {
    size_t count, size;
    uint64_t hash;
    bool is_listed;
    char identity[];
};

struct item {
    event_time time;
    struct value value; /* It owns its text. */
    struct distinct *distinct;
};

static struct item *item_at(const struct running *running, size_t index) {
    return ring_at(&running->items, index, sizeof(struct item));
}

static __int128 wide_of(const uint64_t halves[2]) {
    __int128 wide = 0;
    memcpy(&wide, halves, sizeof wide);
    return wide;
}

static void add_wide(uint64_t halves[2], __int128 step) {
    memcpy(halves, &(__int128){wide_of(halves) + step}, sizeof step);
}

/* A double that is no decimal is rounded to one, if that leaves it twelve digits. */
static bool fit_for_sum(struct value number, struct decimal *decimal) {
    if (decimal_of(number, decimal) && decimal->scale <= SUM_SCALE) return true;
    double real = number_real(number);
    if (fabs(real) < 1e-6 || fabs(real) >= 0x1p64) return false;
    *decimal = (struct decimal){(__int128)roundl(real * (long double)decimal_power(SUM_SCALE)), SUM_SCALE};
    return true;
}

static void add_to_sum(struct running *running, struct value number, int sign) {
    struct decimal decimal;
    if (number.type == VALUE_INT || number.type == VALUE_DURATION) {
        add_wide(running->wholes, sign * (__int128)number.integer);
    } else if (fit_for_sum(number, &decimal)) {
        __int128 unit = decimal_power(decimal.scale), whole = decimal.digits / unit;
        add_wide(running->wholes, sign * whole);
        add_wide(running->fractions,
                 sign * (decimal.digits - whole * unit) * decimal_power(SUM_SCALE - decimal.scale));
    } else {
        running->odd_count += (size_t)sign;
        running->odd_sum = running->odd_count ? running->odd_sum + sign * number_real(number) : 0;
    }
}

static struct text identity_of(struct value value, char digits[VALUE_TEXT_BYTES]) {
    struct text identity;
    if (value_as_text(value, digits, &identity)) return identity;
    return value_has_text(value) ? value_text(value) : number_format(value, digits);
}

static struct distinct *find_distinct(const struct running *running, struct text identity, uint64_t hash) {
    struct distinct *distinct = NULL;
    for (size_t at = table_first(&running->different, hash);
         (distinct = table_next(&running->different, hash, &at));) {
        if (text_equal((struct text){distinct->identity, distinct->size}, identity)) break;
    }
    return distinct;
}

bool running_has(const struct running *running, struct value value) {
    char digits[VALUE_TEXT_BYTES];
    struct text identity = identity_of(value, digits);
    return find_distinct(running, identity, hash_bytes(identity.data, identity.size));
}

static struct distinct *count_distinct(struct running *running, struct pool *pool, struct value value) {
    char digits[VALUE_TEXT_BYTES];
    struct text identity = identity_of(value, digits);
    uint64_t hash = hash_bytes(identity.data, identity.size);
    struct distinct *distinct = find_distinct(running, identity, hash);
    if (!distinct) {
        distinct = pool_take(pool, sizeof *distinct + identity.size);
        *distinct = (struct distinct){.size = identity.size, .hash = hash};
        memcpy(distinct->identity, identity.data, identity.size);
        table_add(&running->different, hash, distinct);
    }
    distinct->count++;
    return distinct;
}

static bool is_summed(const struct running *running) {
    return running->kind == AGGREGATE_SUM || running->kind == AGGREGATE_AVG;
}

static void release(struct running *running, struct pool *pool, const struct item *item) {
    if (is_summed(running)) add_to_sum(running, item->value, -1);
    if (value_has_text(item->value)) pool_give(pool, (void *)item->value.text, item->value.size + 1);
    if (!item->distinct || --item->distinct->count) return;
    table_remove(&running->different, item->distinct->hash, item->distinct);
    pool_give(pool, item->distinct, sizeof *item->distinct + item->distinct->size);
}

void running_fini(struct running *running, struct pool *pool) {
    for (size_t i = 0; i < running->items.count; i++) release(running, pool, item_at(running, i));
    ring_fini(&running->items, pool, sizeof(struct item));
    table_fini(&running->different);
}

/* For `min` and `max`: a value that is about to be added outlasts the others, so worse ones cannot be the
 * answer. */
static void drop_outdone(struct running *running, struct pool *pool, struct value value) {
    while (running->items.count &&
           aggregate_prefers(running->kind, value, item_at(running, running->items.count - 1)->value))
        release(running, pool, item_at(running, --running->items.count));
}

bool running_add_value(struct running *running, struct pool *pool, event_time time, struct value value) {
    enum aggregate_kind kind = running->kind;
    bool is_extreme = kind == AGGREGATE_MIN || kind == AGGREGATE_MAX,
         is_number = (is_summed(running) || is_extreme) && number_from(&value);
    if (is_summed(running) ? !is_number && value.type != VALUE_DURATION
        : is_extreme       ? !is_number && (value.type < VALUE_TIME || value.type > VALUE_STRING)
                           : value.type == VALUE_NULL && kind != AGGREGATE_FIRST && kind != AGGREGATE_LAST)
        return false;
    if (is_extreme) drop_outdone(running, pool, value);
    if (is_summed(running)) add_to_sum(running, value, 1);
    struct distinct *distinct =
        kind == AGGREGATE_DISTINCT || kind == AGGREGATE_VALUES ? count_distinct(running, pool, value) : NULL;
    if (kind == AGGREGATE_COUNT || kind == AGGREGATE_DISTINCT) value = value_null();
    if (value_has_text(value)) value.text = memcpy(pool_take(pool, value.size + 1), value.text, value.size);
    *(struct item *)ring_push(&running->items, pool, sizeof(struct item)) =
        (struct item){time, value, distinct};
    return true;
}

void running_remove(struct running *running, struct pool *pool, event_time time) {
    while (running->items.count && item_at(running, 0)->time <= time) {
        release(running, pool, item_at(running, 0));
        ring_pop_first(&running->items, pool, sizeof(struct item));
    }
}

static struct value sum_value(const struct running *running) {
    struct decimal sum = {wide_of(running->wholes), 0};
    __int128 fractions = wide_of(running->fractions);
    if (running->items.count && item_at(running, 0)->value.type == VALUE_DURATION)
        return arithmetic('*', value_of(VALUE_DURATION, 1), decimal_value(sum));
    if (!running->odd_count && !fractions) return number_of_whole(sum.digits);
    if (!running->odd_count && decimal_rescale(&sum, SUM_SCALE))
        return decimal_value((struct decimal){sum.digits + fractions, SUM_SCALE});
    return number_of_real((double)((long double)sum.digits +
                                   (long double)fractions / (long double)decimal_power(SUM_SCALE) +
                                   running->odd_sum));
}

static struct value list_of(const struct running *running, struct evaluator *evaluator) {
    struct buffer *out = &evaluator->text;
    out->size = 0;
    buffer_add_char(out, '[');
    for (size_t i = 0; i < running->items.count; i++) {
        const struct item *item = item_at(running, i);
        if (item->distinct->is_listed) continue;
        item->distinct->is_listed = true;
        if (i) buffer_add_char(out, ',');
        value_write_json(out, item->value);
    }
    buffer_add_char(out, ']');
    for (size_t i = 0; i < running->items.count; i++) item_at(running, i)->distinct->is_listed = false;
    return evaluator_keep(evaluator, VALUE_ARRAY, buffer_text(out));
}

struct value running_value(const struct running *running, struct evaluator *evaluator) {
    struct value count = value_of(VALUE_INT, (int64_t)running->items.count);
    switch (running->kind) {
    case AGGREGATE_COUNT: return count;
    case AGGREGATE_DISTINCT: return value_of(VALUE_INT, (int64_t)running->different.count);
    case AGGREGATE_SUM: return sum_value(running);
    case AGGREGATE_AVG: return arithmetic('/', sum_value(running), count);
    case AGGREGATE_VALUES: return list_of(running, evaluator);
    default:
        return count.integer
                   ? item_at(running, running->kind == AGGREGATE_LAST ? running->items.count - 1 : 0)->value
                   : value_null();
    }
}

static void running_add(struct running *running, struct pool *pool, event_time time,
                        struct evaluator *evaluator, const struct expr *aggregate) {
    struct value value = evaluate_operand(evaluator, aggregate->operands[0]);
    if (value.type == VALUE_ARRAY && aggregate_is_numeric(aggregate->op)) {
        for (struct elements elements = elements_of(value); elements_next_number(&elements, &value);)
            running_add_value(running, pool, time, value);
    } else if (!running_add_value(running, pool, time, value)) {
        evaluator_mismatch(evaluator, aggregate->operands[0], value, NOT_A_NUMBER);
    }
}

struct value running_finish(struct running *running, struct evaluator *evaluator) {
    struct value value = running_value(running, evaluator);
    if (value_has_text(value)) value = evaluator_keep(evaluator, value.type, value_text(value));
    running_fini(running, &evaluator->pool);
    return value;
}

struct value window_value(struct evaluator *evaluator, const struct expr *aggregate) {
    const struct window *window = evaluator->window;
    if (window && aggregate->first_register != NO_REGISTER)
        return running_value(&window->running[aggregate->first_register], evaluator);
    const struct event *current = evaluator->event;
    struct running running = {.kind = aggregate->op};
    for (size_t i = 0; window && i < window->entries.count; i++) {
        evaluator->event = window_at(window, i)->event;
        if (evaluator->complete) evaluator->event = evaluator->complete(evaluator->context, evaluator->event);
        if (evaluate_condition(evaluator, aggregate->operands[1]))
            running_add(&running, &evaluator->pool, 0, evaluator, aggregate);
    }
    evaluator->event = current;
    return running_finish(&running, evaluator);
}

/* ---- The queue of events. */

struct window *window_new(struct pool *pool, const struct expr *const *aggregates, size_t count,
                          event_time full_at) {
    struct window *window = pool_take(pool, sizeof *window + count * sizeof *window->running);
    *window = (struct window){.full_at = full_at, .newest = TIME_MIN, .running_count = count};
    for (size_t i = 0; i < count; i++) window->running[i] = (struct running){.kind = aggregates[i]->op};
    return window;
}

void window_free(struct pool *pool, struct window *window) {
    for (size_t i = 0; i < window->running_count; i++) running_fini(&window->running[i], pool);
    for (size_t i = 0; i < window->entries.count; i++) event_release(pool, window_at(window, i)->event);
    ring_fini(&window->entries, pool, sizeof(struct window_entry));
    pool_give(pool, window, sizeof *window + window->running_count * sizeof *window->running);
}

uint64_t window_counted(struct evaluator *evaluator, const struct expr *const *aggregates, size_t count) {
    uint64_t counted = 0;
    for (size_t i = 0; i < count; i++)
        counted |= (uint64_t)evaluate_condition(evaluator, aggregates[i]->operands[1]) << i;
    return counted;
}

/* Sets the later values aside, and puts them back after the new ones. */
static void running_insert(struct running *running, struct pool *pool, event_time time,
                           struct evaluator *evaluator, const struct expr *aggregate) {
    struct buffer later = {0};
    while (running->items.count && item_at(running, running->items.count - 1)->time > time)
        buffer_add(&later, item_at(running, --running->items.count), sizeof(struct item));
    running_add(running, pool, time, evaluator, aggregate);
    for (size_t i = later.size / sizeof(struct item); i--;) {
        struct item item = ((const struct item *)later.data)[i];
        if (running->kind == AGGREGATE_MIN || running->kind == AGGREGATE_MAX)
            drop_outdone(running, pool, item.value);
        *(struct item *)ring_push(&running->items, pool, sizeof item) = item;
    }
    buffer_fini(&later);
}

void window_add(struct pool *pool, struct window *window, struct evaluator *evaluator,
                const struct expr *const *aggregates, struct event *event, uint64_t counted) {
    event_time time = event->time;
    struct window_entry entry = {event, counted, time};
    size_t last = window->entries.count, at = last;
    ring_push(&window->entries, pool, sizeof entry);
    for (; at && time < window->newest && window_at(window, at - 1)->time > time; at--)
        *window_at(window, at) = *window_at(window, at - 1);
    *window_at(window, at) = entry;
    window->newest = time_max(window->newest, time);
    entry.event->references++;
    evaluator->event = entry.event;
    for (size_t i = 0; i < window->running_count; i++) {
        if (!(entry.counted >> i & 1)) continue;
        if (at == last) {
            running_add(&window->running[i], pool, time, evaluator, aggregates[i]);
        } else {
            running_insert(&window->running[i], pool, time, evaluator, aggregates[i]);
        }
    }
    evaluator_forget(evaluator);
}

void window_expire(struct pool *pool, struct window *window, event_time time) {
    while (window->entries.count && window_at(window, 0)->time <= time) {
        event_release(pool, window_at(window, 0)->event);
        ring_pop_first(&window->entries, pool, sizeof(struct window_entry));
    }
    for (size_t i = 0; i < window->running_count; i++) running_remove(&window->running[i], pool, time);
}
