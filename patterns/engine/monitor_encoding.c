/* A monitor as bytes. Its window comes last, and is kept as its events, from which the aggregates are worked
 * out again. */
#include "patterns/engine/monitor_state.h"

void monitor_encode(const struct monitor *monitor, const struct event_codec *events, struct buffer *out) {
    const int64_t times[] = {monitor->checked_at, monitor->true_since, monitor->quiet_until,
                             monitor->window ? monitor->window->full_at : 0};
    for (size_t i = 0; i < COUNT_OF(times); i++) wire_put_signed(out, times[i]);
    wire_put(out, monitor->has_alerted);
    wire_put(out, monitor->suppressed);
    wire_put_text(out, monitor->incident);
    wire_put_signed(out, monitor->unknown_since);
    wire_put_signed(out, monitor->clear_since);
    wire_put_signed(out, monitor->backlog_quiet_until);
    wire_put_text(out, monitor->delayed);
    const bool flags[] = {monitor->is_owed, monitor->is_delayed_timeout, monitor->is_inherited,
                          monitor->window && monitor->window->was_full, monitor->previous != NULL};
    for (size_t i = 0; i < COUNT_OF(flags); i++) wire_put(out, flags[i]);
    if (monitor->previous) events->write(events->context, out, monitor->previous);
    events->write(events->context, out, monitor->latest);
    for (size_t i = 0; monitor->window && i < monitor->window->entries.count; i++) {
        wire_put(out, window_at(monitor->window, i)->counted);
        events->write(events->context, out, window_at(monitor->window, i)->event);
    }
}

struct monitor *monitor_decode(struct workspace *work, const struct rule *rule, struct wire *wire,
                               const struct event_loader *events, unsigned format) {
    struct monitor *monitor = monitor_new(&work->pool, rule, wire_get_signed(wire));
    monitor->true_since = wire_get_signed(wire);
    monitor->quiet_until = wire_get_signed(wire);
    event_time full_at = wire_get_signed(wire);
    monitor->has_alerted = wire_get(wire);
    monitor->suppressed = wire_get(wire);
    memo_keep(&work->pool, &monitor->incident, wire_get_text(wire));
    if (format > 2) {
        monitor->unknown_since = wire_get_signed(wire);
        monitor->clear_since = wire_get_signed(wire);
        monitor->backlog_quiet_until = wire_get_signed(wire);
        memo_keep(&work->pool, &monitor->delayed, wire_get_text(wire));
        monitor->is_owed = wire_get(wire);
        monitor->is_delayed_timeout = wire_get(wire);
        monitor->is_inherited = wire_get(wire);
        if (wire_get(wire) && monitor->window) monitor->window->was_full = true;
        if (wire_get(wire)) monitor->previous = events->load(events->context, wire);
        wire_expect(wire, !monitor->is_owed || monitor->delayed.size || rule->ir->when);
    }
    monitor->latest = events->load(events->context, wire);
    if (monitor->window) monitor->window->full_at = full_at;
    while (monitor->window && wire_has_more(wire)) {
        struct window_entry entry = {.counted = wire_get(wire)};
        if (!(entry.event = events->load(events->context, wire))) break;
        window_add(&work->pool, monitor->window, work->evaluator, rule->running, entry.event, entry.counted);
        event_release(&work->pool, entry.event);
    }
    return monitor;
}
