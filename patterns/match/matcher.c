#include "patterns/match/matcher.h"

#include <stdlib.h>

#include "base/containers/table.h"
#include "patterns/match/keyed.h"

struct matcher {
    struct workspace work;
    struct table keys;
    struct timers deadlines, waiting;
};

struct matcher *matcher_new(struct evaluator *evaluator, match_handler *handler, void *context) {
    struct matcher *matcher = alloc_bytes(sizeof *matcher);
    *matcher = (struct matcher){.work = {.evaluator = evaluator, .handler = handler, .context = context}};
    return matcher;
}

static void forget_keys(struct matcher *matcher) {
    for (size_t i = 0; i < matcher->keys.capacity; i++) {
        if (matcher->keys.slots[i].item) keyed_free(&matcher->work.pool, matcher->keys.slots[i].item);
    }
    table_fini(&matcher->keys);
    timers_fini(&matcher->deadlines);
    timers_fini(&matcher->waiting);
}

void matcher_free(struct matcher *matcher) {
    if (!matcher) return;
    forget_keys(matcher);
    buffer_fini(&matcher->work.made);
    free(matcher->work.completed.items);
    free(matcher->work.timed_out.items);
    free(matcher->work.blank);
    pool_fini(&matcher->work.pool);
    free(matcher);
}

static event_time earliest_of(const struct outcomes *queue) {
    event_time earliest = TIME_MAX;
    for (size_t i = 0; queue && i < queue->count; i++) earliest = time_min(earliest, queue->items[i].time);
    return earliest;
}

/* Reports what an event or a deadline has brought about. False if the key is left with nothing pending. */
static bool conclude(struct matcher *matcher, struct keyed *keyed) {
    struct workspace *work = &matcher->work;
    if (work->completed.count || work->timed_out.count || keyed->queue) {
        bool released = report_outcomes(work, keyed);
        if (released || !keyed->waiting.place)
            timers_set(&matcher->waiting, &keyed->waiting, earliest_of(keyed->queue));
    }
    return keyed->count > 0;
}

static void remove_key(struct matcher *matcher, struct keyed *keyed) {
    timers_set(&matcher->deadlines, &keyed->deadline, TIME_MAX);
    table_remove(&matcher->keys, keyed->hash, keyed);
    keyed_free(&matcher->work.pool, keyed);
}

void matcher_advance(struct matcher *matcher, event_time time) {
    while (matcher->deadlines.count && matcher->deadlines.heap[0].due <= time) {
        struct keyed *keyed =
            (struct keyed *)matcher->deadlines.heap[0].timer; /* The timer is its first member. */
        expire_ways(&matcher->work, keyed, matcher->deadlines.heap[0].due);
        if (conclude(matcher, keyed)) {
            timers_set(&matcher->deadlines, &keyed->deadline, keyed_deadline(keyed));
        } else {
            remove_key(matcher, keyed);
        }
    }
}

static struct keyed *find_key(const struct matcher *matcher, const struct interest *interest, uint64_t hash) {
    struct keyed *keyed = NULL;
    for (size_t at = table_first(&matcher->keys, hash); (keyed = table_next(&matcher->keys, hash, &at));) {
        if (keyed->rule == interest->rule &&
            text_equal((struct text){keyed->key, keyed->key_size}, interest->key))
            break;
    }
    return keyed;
}

static void feed_rule(struct matcher *matcher, const struct interest *interest) {
    const struct rule *rule = interest->rule;
    uint64_t hash = interest->key_hash ^ rule->name_hash;
    struct keyed *stored = find_key(matcher, interest, hash);
    if (!(interest->gates & (rule->automaton.states[0].wants | (stored ? stored->wants : 0)))) return;

    struct keyed *keyed = stored ? stored : keyed_new(&matcher->work.pool, rule, interest->key, hash);
    event_time deadline = meet_event(&matcher->work, keyed, interest->gates);
    if (conclude(matcher, keyed)) {
        if (!stored) table_add(&matcher->keys, hash, keyed);
        /* Timers are not put back: one that fires early finds nothing to do, and is set again. With no gaps,
         * a new partial match never expires before the older ones. */
        if (keyed->deadline.place &&
            (!rule->automaton.has_gaps || deadline >= matcher->deadlines.heap[keyed->deadline.place - 1].due))
            return;
        timers_set(&matcher->deadlines, &keyed->deadline, deadline);
    } else if (stored) {
        remove_key(matcher, keyed);
    } else {
        keyed_free(&matcher->work.pool, keyed);
    }
}

void matcher_feed(struct matcher *matcher, const struct event *event, const struct interest *interests,
                  size_t count) {
    struct workspace *work = &matcher->work;
    matcher_advance(matcher, event->time);
    work->event = event;
    for (size_t i = 0; i < count; i++) feed_rule(matcher, &interests[i]);
    if (work->copy) event_release(&work->pool, work->copy);
    work->event = work->copy = NULL;
}

event_time matcher_earliest_waiting(const struct matcher *matcher) {
    return timers_earliest(&matcher->waiting);
}

uint64_t matcher_finish(struct matcher *matcher) {
    uint64_t pending = 0;
    for (size_t i = 0; i < matcher->keys.capacity; i++) {
        struct keyed *keyed = matcher->keys.slots[i].item;
        if (!keyed) continue;
        for (size_t j = 0; j < keyed->count; j++)
            pending += partial_deadline(keyed->rule, keyed_partial(keyed, j)) != TIME_MAX;
        keyed_drop(&matcher->work.pool, keyed, keyed->count);
        if (keyed->queue) report_outcomes(&matcher->work, keyed);
    }
    forget_keys(matcher);
    return pending;
}
