#include "patterns/eval/aggregate.h"

#include "base/value/number.h"
#include "patterns/eval/array.h"
#include "patterns/eval/window.h"
#include "patterns/ir/arithmetic.h"

uint32_t aggregate_width(enum aggregate_kind kind) {
    if (kind == AGGREGATE_DISTINCT || kind == AGGREGATE_VALUES) return 0;
    return kind == AGGREGATE_FIRST || kind == AGGREGATE_AVG ? 2 : 1; /* The second one counts. */
}

static void increment(struct value *count) {
    *count = value_of(VALUE_INT, count->integer + 1);
}

bool aggregate_prefers(enum aggregate_kind kind, struct value value, struct value other) {
    if (value_is_number(value) != value_is_number(other)) return value_is_number(value);
    return value_compare(value, other) == (kind == AGGREGATE_MIN ? ORDER_LESS : ORDER_GREATER);
}

__attribute__((noinline)) static void accumulate(const struct expr *aggregate, struct value *registers,
                                                 struct value value) {
    switch (aggregate->op) {
    case AGGREGATE_FIRST:
        if (!registers[1].integer) registers[0] = value;
        increment(&registers[1]);
        break;
    case AGGREGATE_SUM:
    case AGGREGATE_AVG:
        if (!number_from(&value)) break;
        registers[0] = registers[0].type == VALUE_NULL ? value : arithmetic('+', registers[0], value);
        if (aggregate->op == AGGREGATE_AVG) increment(&registers[1]);
        break;
    default:
        if (!number_from(&value) && value.type != VALUE_STRING) break;
        if (registers[0].type == VALUE_NULL || aggregate_prefers(aggregate->op, value, registers[0]))
            registers[0] = value;
    }
}

void aggregate_update(const struct expr *aggregate, struct value *registers, const struct event *event) {
    struct value value =
        aggregate->field ? event_get(event, aggregate->slot) : value_of(VALUE_TIME, event->time);
    if (aggregate->op == AGGREGATE_LAST || aggregate->op == AGGREGATE_TIME) {
        registers[0] = value;
    } else if (value.type == VALUE_ARRAY && aggregate_is_numeric(aggregate->op)) {
        for (struct elements elements = elements_of(value); elements_next_number(&elements, &value);)
            accumulate(aggregate, registers, value);
    } else if (aggregate->op != AGGREGATE_COUNT) {
        accumulate(aggregate, registers, value);
    } else if (value.type != VALUE_NULL) {
        increment(&registers[0]);
    }
}

static struct value read_registers(const struct expr *aggregate, const struct value *registers) {
    if (aggregate->op == AGGREGATE_AVG) return arithmetic('/', registers[0], registers[1]);
    bool from_zero = aggregate->op == AGGREGATE_COUNT || aggregate->op == AGGREGATE_SUM;
    return from_zero && registers[0].type == VALUE_NULL ? value_of(VALUE_INT, 0) : registers[0];
}

/* The step's events, oldest first. */
static const struct event **events_of(struct evaluator *evaluator, uint32_t step, size_t *count) {
    size_t room = evaluator->trail ? evaluator->trail->length : 0;
    const struct event **end =
        (const struct event **)evaluator_alloc(evaluator, room * sizeof(struct event *)) + room;
    const struct event **first = end;
    for (const struct trail *trail = evaluator->trail; trail; trail = trail->earlier) {
        if (trail->step == step) *--first = trail->event;
    }
    *count = (size_t)(end - first);
    evaluator->events_recalled += room;
    return first;
}

static struct value count_different(struct evaluator *evaluator, const struct expr *aggregate) {
    struct running running = {.kind = AGGREGATE_DISTINCT, .different.pool = &evaluator->pool};
    size_t most = aggregate->counts_up_to ? aggregate->counts_up_to : SIZE_MAX;
    for (const struct trail *trail = evaluator->trail; trail && running.different.count < most;
         trail = trail->earlier) {
        evaluator->events_recalled++;
        if (trail->step == aggregate->step)
            running_add_value(&running, &evaluator->pool, 0, event_get(trail->event, aggregate->slot));
    }
    return running_finish(&running, evaluator);
}

static struct value different_values(struct evaluator *evaluator, const struct expr *aggregate,
                                     const struct event **events, size_t count) {
    struct running running = {.kind = AGGREGATE_VALUES, .different.pool = &evaluator->pool};
    for (size_t i = 0; i < count; i++)
        running_add_value(&running, &evaluator->pool, 0, event_get(events[i], aggregate->slot));
    return running_finish(&running, evaluator);
}

struct value aggregate_value(struct evaluator *evaluator, const struct expr *aggregate) {
    if (aggregate->first_register != NO_REGISTER) {
        return read_registers(aggregate, evaluator->registers + aggregate->first_register);
    }
    if (aggregate->op == AGGREGATE_DISTINCT) return count_different(evaluator, aggregate);
    size_t count = 0;
    const struct event **events = events_of(evaluator, aggregate->step, &count);
    if (aggregate->op == AGGREGATE_VALUES) return different_values(evaluator, aggregate, events, count);
    struct value registers[2] = {0};
    for (size_t i = 0; i < count; i++) aggregate_update(aggregate, registers, events[i]);
    return read_registers(aggregate, registers);
}
