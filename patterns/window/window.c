#include "patterns/window/window.h"
#include "base/value/number.h"
#include "patterns/eval/aggregate.h"
#include "patterns/eval/array.h"

struct window *window_new(struct pool *pool, const struct rule *rule, event_time full_at) {
    struct window *window = pool_take(pool, sizeof *window + rule->running_count * sizeof *window->running);
    *window = (struct window){.full_at = full_at, .running_count = rule->running_count};
    for (size_t i = 0; i < rule->running_count; i++)
        window->running[i] = (struct running){.kind = rule->running[i]->op};
    return window;
}

void window_free(struct pool *pool, struct window *window) {
    for (size_t i = 0; i < window->running_count; i++) running_fini(&window->running[i], pool);
    for (size_t i = 0; i < window->entries.count; i++) event_release(pool, window_at(window, i)->event);
    ring_fini(&window->entries, pool, sizeof(struct window_entry));
    pool_give(pool, window, sizeof *window + window->running_count * sizeof *window->running);
}

uint64_t window_counted(struct evaluator *evaluator, const struct rule *rule) {
    uint64_t counted = 0;
    for (size_t i = 0; i < rule->running_count; i++)
        counted |= (uint64_t)evaluate_condition(evaluator, rule->running[i]->operands[1]) << i;
    return counted;
}

static inline void add_value(struct running *running, struct pool *pool, uint64_t number,
                             struct evaluator *evaluator, const struct expr *aggregate) {
    struct value value = evaluate_operand(evaluator, aggregate->operands[0]);
    if (value.type == VALUE_ARRAY && aggregate_is_numeric(aggregate->op)) {
        for (struct elements elements = elements_of(value); elements_next_number(&elements, &value);)
            running_add(running, pool, number, value);
    } else if (!running_add(running, pool, number, value)) {
        evaluator_lacks_number(evaluator, aggregate->operands[0], value);
    }
}

void window_add(struct pool *pool, struct window *window, struct evaluator *evaluator,
                const struct rule *rule, struct window_entry entry) {
    uint64_t number = window->left_count + window->entries.count;
    *(struct window_entry *)ring_push(&window->entries, pool, sizeof entry) = entry;
    entry.event->references++;
    evaluator->event = entry.event;
    for (size_t i = 0; i < window->running_count; i++) {
        if (entry.counted >> i & 1) add_value(&window->running[i], pool, number, evaluator, rule->running[i]);
    }
    evaluator_forget(evaluator);
}

void window_expire(struct pool *pool, struct window *window, event_time time) {
    for (; window->entries.count && window_at(window, 0)->event->time <= time; window->left_count++) {
        for (size_t i = 0; i < window->running_count; i++)
            running_remove(&window->running[i], pool, window->left_count);
        event_release(pool, window_at(window, 0)->event);
        ring_pop_first(&window->entries, pool, sizeof(struct window_entry));
    }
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
            add_value(&running, &evaluator->pool, i, evaluator, aggregate);
    }
    evaluator->event = current;
    struct value value = running_value(&running, evaluator);
    if (value_has_text(value)) value = evaluator_keep(evaluator, value.type, value_text(value));
    running_fini(&running, &evaluator->pool);
    return value;
}
