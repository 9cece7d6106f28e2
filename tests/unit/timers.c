/* Timers fire in order, whether they are in lanes or in the heap. */
#include "base/time/timers.h"
#include "tests/unit/support/harness.h"

enum { TIMERS = 3000, TURNS = 60000 };

struct owner {
    struct timer timer;
    event_time due;
};

static void fire_until(struct timers *timers, event_time *last, event_time now) {
    for (struct timer_entry first; (first = timers_first(timers)).timer && first.due <= now;) {
        struct owner *owner = (struct owner *)first.timer;
        assert_int_equal(first.due, owner->due);
        assert_true(first.due >= *last);
        *last = first.due;
        timers_set(timers, &owner->timer, owner->due = TIME_MAX);
    }
}

static void fire_in_order(void **state) {
    (void)state;
    static const uint64_t duration_counts[] = {1, 3, 2 * TIMER_LANES};
    for (uint64_t seed = 0; seed < 2 * COUNT_OF(duration_counts); seed++) {
        struct owner owners[TIMERS];
        struct timers timers = {0};
        uint64_t random = seed << 32;
        event_time now = -1000, last = TIME_MIN;
        for (size_t i = 0; i < TIMERS; i++) owners[i] = (struct owner){.due = TIME_MAX};
        for (size_t turn = 0; turn < TURNS; turn++, now += (event_time)random_below(&random, 2)) {
            struct owner *owner = &owners[random_below(&random, TIMERS)];
            event_time duration =
                (seed % 2 ? 9000 : 200) * (event_time)(1 + random_below(&random, duration_counts[seed / 2]));
            uint64_t choice = random_below(&random, 10) + (turn / 20000 == 1 ? 9 : 0);
            assert_int_equal(timers_due(&timers, &owner->timer), owner->due);
            owner->due = choice < 9 ? now + duration : TIME_MAX;
            if (choice < 7) timers_set_after(&timers, &owner->timer, now, duration);
            if (choice >= 7) timers_set(&timers, &owner->timer, owner->due);
            fire_until(&timers, &last, now);
        }
        fire_until(&timers, &last, TIME_MAX);
        for (size_t i = 0; i < TIMERS; i++) assert_int_equal(owners[i].due, TIME_MAX);
        timers_fini(&timers);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fire_in_order)};
    return RUN_TESTS(tests);
}
