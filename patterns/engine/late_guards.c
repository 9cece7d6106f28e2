/* In the storage a guard is | passes the gate of each step, and then of `unless`... | event | */
#include "patterns/engine/late_guards.h"

struct late_guard {
    struct retained retained;
    struct event *event; /* It holds a reference. */
    uint64_t gates;
    GSequenceIter *place; /* NULL for a recent guard. */
};

struct late_guards {
    const struct stored_events *events;
    struct workspace *work;
    struct runner *runner; /* Its own, since the matcher's is in the middle of a step when it has a result. */
    struct retention *retention, *recent;
    GSequence *by_time; /* The late guards in memory, by version, key and the event's time. */
};

static int compare(const void *left, const void *right, void *unused) {
    (void)unused;
    const struct late_guard *a = left, *b = right;
    if (a->retained.version != b->retained.version)
        return a->retained.version->member.serial < b->retained.version->member.serial ? -1 : 1;
    int order = text_compare(a->retained.key, b->retained.key);
    return order ? order : (a->event->time > b->event->time) - (a->event->time < b->event->time);
}

/* Takes the reference to the event over. */
static struct retained *make_guard(struct late_guards *guards, const struct retained *model,
                                   struct event *event, uint64_t gates) {
    struct late_guard *guard = pool_take(&guards->work->pool, sizeof *guard + model->key.size);
    *guard = (struct late_guard){*model, event, gates, NULL};
    guard->retained.key.data = memcpy(guard + 1, model->key.data, model->key.size);
    if (event->time < model->delivered)
        guard->place = g_sequence_insert_sorted(guards->by_time, guard, compare, NULL);
    return &guard->retained;
}

static void free_guard(void *guards, struct retained *item) {
    struct pool *pool = &((struct late_guards *)guards)->work->pool;
    struct late_guard *guard = (struct late_guard *)item;
    if (guard->place) g_sequence_remove(guard->place);
    event_release(pool, guard->event);
    pool_give(pool, guard, sizeof *guard + item->key.size);
}

static uint64_t gate_at(const struct rule *rule, size_t index) {
    return index < rule->ir->step_count ? rule->steps[index].where.gate : rule->unless.gate;
}

static void encode(void *guards, const struct retained *item, struct buffer *out) {
    const struct event_codec *codec = ((struct late_guards *)guards)->events->codec;
    const struct late_guard *guard = (const struct late_guard *)item;
    const struct rule *rule = item->version->member.rule;
    for (size_t i = 0; i <= rule->ir->step_count; i++) wire_put(out, (guard->gates & gate_at(rule, i)) != 0);
    codec->write(codec->context, out, guard->event);
}

static struct retained *decode(void *self, const struct retained *model, struct wire *wire) {
    struct late_guards *guards = self;
    const struct rule *rule = model->version->member.rule;
    uint64_t gates = 0;
    for (size_t i = 0; i <= rule->ir->step_count; i++) gates |= wire_get(wire) ? gate_at(rule, i) : 0;
    struct event *event = stored_event_load(guards->events, rule, wire);
    return event ? make_guard(guards, model, event, gates) : NULL;
}

struct late_guards *late_guards_new(const struct stored_events *events, struct entries *entries,
                                    struct pool *table_pool, struct fast_paths *fast_paths) {
    static const struct retention_type late = {SPACE_LATE_GUARDS,  HOUR, encode, decode, free_guard,
                                               .adds_within = true},
                                       recent = {SPACE_RECENT_GUARDS, 5 * MINUTE,          encode, decode,
                                                 free_guard,          .adds_within = false};
    struct late_guards *guards = g_new(struct late_guards, 1);
    *guards = (struct late_guards){events,
                                   events->work,
                                   runner_new(events->work, fast_paths, NULL, NULL),
                                   retention_new(&late, guards, entries, table_pool),
                                   retention_new(&recent, guards, entries, table_pool),
                                   g_sequence_new(NULL)};
    return guards;
}

void late_guards_free(struct late_guards *guards) {
    retention_free(guards->retention);
    retention_free(guards->recent);
    g_sequence_free(guards->by_time);
    runner_free(guards->runner);
    g_free(guards);
}

struct retention *late_guards_retention(const struct late_guards *guards) {
    return guards->retention;
}

struct retention *late_guards_recent(const struct late_guards *guards) {
    return guards->recent;
}

void late_guards_add(struct late_guards *guards, struct retained model, struct event *event, uint64_t gates) {
    event->references++;
    retention_add(event->time < model.delivered ? guards->retention : guards->recent,
                  make_guard(guards, &model, event, gates));
}

void late_guards_recall(struct late_guards *guards, struct version *version, struct text key,
                        struct key_clock clock) {
    if (!version->has_guards) return;
    retention_load(guards->recent, version, key, clock.own);
    for (struct retained *item; (item = retention_latest(guards->recent, version, key)) &&
                                item->delivered >= clock.own &&
                                !retention_has_expired(guards->recent, item, clock.level);) {
        const struct late_guard *guard = (struct late_guard *)item;
        struct retained model = {.version = version, .key = key, .delivered = clock.level};
        guard->event->references++;
        retention_add(guards->retention, make_guard(guards, &model, guard->event, guard->gates));
        retention_remove(guards->recent, item);
    }
}

/* A partition's events of one time have come in their order, so the run has seen those that follow its own.
 */
static bool ties_in_its_partition(const struct trail *trail, const struct event *event) {
    for (; trail && trail->event->time >= event->time; trail = trail->earlier) {
        struct position position = trail->event->position;
        if (trail->event->time == event->time && position.stream == event->position.stream &&
            position.partition == event->position.partition)
            return true;
    }
    return false;
}

static bool forbids(const struct late_guards *guards, const struct late_guard *guard,
                    const struct trail *trail) {
    struct workspace *work = guards->work;
    struct evaluator *evaluator = work->evaluator;
    const struct event *current = work->event, *evaluated = evaluator->event;
    event_time now = evaluator->now, delivered = evaluator->delivered;
    evaluator->delivered = *evaluator_present(evaluator);
    evaluator->now = guard->event->time;
    evaluator->event = work->event = guard->event;
    bool is_forbidden = trail_is_forbidden(guards->runner, &guard->retained.version->plan,
                                           (struct trail *)trail, guard->gates);
    work->event = current;
    evaluator->event = evaluated;
    evaluator->now = now;
    evaluator->delivered = delivered;
    return is_forbidden;
}

bool late_guards_forbid(struct late_guards *guards, const struct key_state *key,
                        const struct run_result *result) {
    if (!key->version->plan.guard_gates ||
        !(retention_latest(guards->retention, key->version, key_name(key)) ||
          retention_may_have_cold(guards->retention, key->version, key_name(key))))
        return false;
    const struct trail *first = result->trail;
    while (first->earlier) first = first->earlier;
    retention_load(guards->retention, key->version, key_name(key), first->event->time);
    struct late_guard before = {{.version = key->version, .key = key_name(key)},
                                .event = &(struct event){.time = first->event->time - 1}};
    for (GSequenceIter *at = g_sequence_search(guards->by_time, &before, compare, NULL);
         !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at)) {
        const struct late_guard *guard = g_sequence_get(at);
        if (guard->retained.version != key->version || !text_equal(guard->retained.key, key_name(key)) ||
            guard->event->time >= result->time)
            break;
        if (!retention_has_expired(guards->retention, &guard->retained,
                                   *evaluator_present(guards->work->evaluator)) &&
            !ties_in_its_partition(result->trail, guard->event) && forbids(guards, guard, result->trail))
            return true;
    }
    return false;
}
