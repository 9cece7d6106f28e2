/* One test of rules, as its YAML gives it. */
#ifndef WEIR_CEP_CLI_TESTING_CASE_H
#define WEIR_CEP_CLI_TESTING_CASE_H

#include <glib.h>
#include <jansson.h>

#include "cep/spec/job_spec.h"
#include "cep/yaml/yaml.h"

struct test_case {
    const char *name;
    event_time start;
    bool has_lateness;    /* Its events come in the order in which they are written, and may be late. */
    uint64_t unplaced;    /* How many must be. */
    struct job_spec spec; /* It reads files in memory, which `files` keeps open. */
    GPtrArray *files;     /* Of FILE: the updates, and then one for each stream. */
    json_t *expected;     /* For each alert that must come, the members that it must have. */
};

/* `file` is the whole file's mapping. Mistakes go to the YAML's diagnostics. */
void test_case_read(struct test_case *test, struct setting file, struct setting setting);
void test_case_fini(struct test_case *test);
/* Compares with the alerts that came, one on a line. Appends a line for each difference. */
void test_case_judge(const struct test_case *test, FILE *alerts, GPtrArray *differences);

#endif
