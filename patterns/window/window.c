#include "patterns/window/window.h"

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

void window_add(struct pool *pool, struct window *window, struct evaluator *evaluator,
                const struct rule *rule, struct window_entry entry) {
    uint64_t number = window->left_count + window->entries.count;
    *(struct window_entry *)ring_push(&window->entries, pool, sizeof entry) = entry;
    entry.event->references++;
    evaluator->event = entry.event;
    for (size_t i = 0; i < window->running_count; i++) {
        if (entry.counted >> i & 1)
            running_add(&window->running[i], pool, number, evaluator, rule->running[i]);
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
