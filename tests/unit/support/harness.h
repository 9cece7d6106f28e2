/* cmocka with TAP output, and a way to run rules with no threads or files. */
#ifndef WEIR_TESTS_UNIT_SUPPORT_HARNESS_H
#define WEIR_TESTS_UNIT_SUPPORT_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/text/buffer.h"

#define RUN_TESTS(tests) (cmocka_set_message_output(CM_OUTPUT_TAP), cmocka_run_group_tests(tests, NULL, NULL))

/* Fails the test, naming the case, unless the texts are equal. Frees `got`. */
void expect_text(const char *name, char *got, const char *wanted);
/* The same, unless `got` holds `part`. An empty part wants an empty text. */
void expect_part(const char *name, char *got, const char *part);

/* What loading the text reports. */
char *load_report(const char *rules);
/* Events are words such as `a2`, `b@5` or `a:7`. The letter is the field t, the digit only tells events
 * apart,
 * `@` gives the second (by default the one after the last), and `:` the field v. Every deadline passes at the
 * end. Returns the matches as "a1 b @3; timeout a2 @6". */
char *matches_of(const char *rule, const char *events);

struct matcher;

struct observer {
    struct fast_paths *fast_paths;
    void (*after_event)(void *context, struct matcher *matcher, bool is_last);
    void *context;
    const struct storage *storage; /* NULL, or where the matcher puts what is over `bytes_max`. */
    size_t bytes_max;
};

char *matches_observed(const char *rule, const char *events, const struct observer *observer);

/* The JSON of an expression's value for one event. */
char *value_for(const char *expression, const char *event);

/* The next of a seeded series, below `limit`. */
uint64_t random_below(uint64_t *state, uint64_t limit);

#endif
