#include "patterns/engine/late_guards.h"

struct late_guards {
    struct workspace *work;
    struct runner *runner; /* Its own, since the matcher's is in the middle of a step when it has a result. */
    GSequence *by_time;    /* By version, key and the event's time. */
    GQueue all;            /* The oldest first. */
};

struct late_guards *late_guards_new(struct workspace *work, struct fast_paths *fast_paths) {
    struct late_guards *guards = g_new(struct late_guards, 1);
    *guards = (struct late_guards){work, runner_new(work, fast_paths, NULL, NULL), g_sequence_new(NULL),
                                   G_QUEUE_INIT};
    return guards;
}

void late_guards_free(struct late_guards *guards) {
    while (guards->all.head) late_guards_remove(guards, guards->all.head->data);
    g_sequence_free(guards->by_time);
    runner_free(guards->runner);
    g_free(guards);
}

static int compare(const void *left, const void *right, void *unused) {
    (void)unused;
    const struct late_guard *a = left, *b = right;
    if (a->version != b->version) return a->version->member.serial < b->version->member.serial ? -1 : 1;
    int order = text_compare(a->key, b->key);
    return order ? order : (a->event->time > b->event->time) - (a->event->time < b->event->time);
}

void late_guards_add(struct late_guards *guards, struct late_guard model) {
    struct late_guard *guard = pool_take(&guards->work->pool, sizeof *guard + model.key.size);
    *guard = model;
    guard->key.data = memcpy(guard + 1, model.key.data, model.key.size);
    guard->event->references++;
    guard->link.data = guard;
    guard->place = g_sequence_insert_sorted(guards->by_time, guard, compare, NULL);
    g_queue_push_tail_link(&guards->all, &guard->link);
}

void late_guards_remove(struct late_guards *guards, struct late_guard *guard) {
    g_sequence_remove(guard->place);
    g_queue_unlink(&guards->all, &guard->link);
    event_release(&guards->work->pool, guard->event);
    pool_give(&guards->work->pool, guard, sizeof *guard + guard->key.size);
}

struct late_guard *late_guards_oldest(const struct late_guards *guards) {
    return guards->all.head ? guards->all.head->data : NULL;
}

static bool has_expired(const struct late_guard *guard, event_time time) {
    return time_add(guard->delivered, HOUR) <= time;
}

void late_guards_expire(struct late_guards *guards, event_time time) {
    for (struct late_guard *oldest; (oldest = late_guards_oldest(guards)) && has_expired(oldest, time);)
        late_guards_remove(guards, oldest);
}

void late_guards_clear(struct late_guards *guards, const struct version *version) {
    for (GList *link = version->plan.guard_gates ? guards->all.head : NULL; link;) {
        struct late_guard *guard = link->data;
        link = link->next;
        if (guard->version == version) late_guards_remove(guards, guard);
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
    bool is_forbidden =
        trail_is_forbidden(guards->runner, &guard->version->plan, (struct trail *)trail, guard->gates);
    work->event = current;
    evaluator->event = evaluated;
    evaluator->now = now;
    evaluator->delivered = delivered;
    return is_forbidden;
}

bool late_guards_forbid(struct late_guards *guards, const struct key_state *key,
                        const struct run_result *result) {
    if (!guards->all.head || !key->version->plan.guard_gates) return false;
    const struct trail *first = result->trail;
    while (first->earlier) first = first->earlier;
    struct late_guard before = {.version = key->version,
                                .key = key_name(key),
                                .event = &(struct event){.time = first->event->time - 1}};
    for (GSequenceIter *at = g_sequence_search(guards->by_time, &before, compare, NULL);
         !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at)) {
        const struct late_guard *guard = g_sequence_get(at);
        if (guard->version != before.version || !text_equal(guard->key, before.key) ||
            guard->event->time >= result->time)
            break;
        if (!has_expired(guard, *evaluator_present(guards->work->evaluator)) &&
            !ties_in_its_partition(result->trail, guard->event) && forbids(guards, guard, result->trail))
            return true;
    }
    return false;
}
