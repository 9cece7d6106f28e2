/* PCRE2 with JIT and a limit on the work of one match, which depends only on the pattern and the subject.
 * A regex is immutable and may be shared by threads. */
#ifndef WEIR_BASE_REGEX_REGEX_H
#define WEIR_BASE_REGEX_REGEX_H

#include <stdint.h>

#include "base/memory/arena.h"
#include "base/regex/literals.h"
#include "base/report/error.h"
#include "base/text/text.h"

enum { REGEX_GROUPS_MAX = 255 };

struct regex;
/* What one thread needs in order to match. It holds the groups of the latest match. */
struct regex_scratch;

enum regex_result { REGEX_NO_MATCH, REGEX_MATCH, REGEX_GAVE_UP };

/* `flags` holds any of the letters "imsx". On failure, `error_offset` is the place in the pattern. */
const struct regex *regex_compile(struct arena *arena, struct text pattern, struct text flags,
                                  size_t *error_offset, struct error *err);
/* NULL if none are known. */
const struct literals *regex_literals(const struct regex *regex);
/* Whether it is tried at the subject's start only. */
bool regex_is_anchored(const struct regex *regex);
uint32_t regex_group_count(const struct regex *regex);
/* NULL if the group has no name. */
const char *regex_group_name(const struct regex *regex, uint32_t group);

struct regex_scratch *regex_scratch_new(void);
void regex_scratch_free(struct regex_scratch *scratch);

/* It is told of each match that is given up. */
struct regex_observer {
    void (*gave_up)(void *context, struct text pattern, struct text subject);
    void *context;
};

void regex_scratch_observe(struct regex_scratch *scratch, struct regex_observer observer);

enum regex_result regex_match(const struct regex *regex, struct regex_scratch *scratch, struct text subject);
/* The same with no groups, which lets it decide some subjects that regex_match() gives up on. */
enum regex_result regex_test(const struct regex *regex, struct regex_scratch *scratch, struct text subject);
/* After a match: false if the group took no part in it. Group 0 is the whole match. */
bool regex_group(const struct regex_scratch *scratch, uint32_t group, struct text *out);

#endif
