/* Rewrites a regex's pattern for the ways in which regex.c runs it. PCRE2 must have accepted the pattern. */
#ifndef WEIR_BASE_REGEX_REWRITE_H
#define WEIR_BASE_REGEX_REWRITE_H

#include "base/text/buffer.h"

/* In every form `\d`, `\s`, their opposites and their POSIX names stand for ASCII characters only, unless the
 * pattern starts with (*UCP). PCRE2 has an option for that only from release 10.43. */
enum rewriting {
    REWRITE_PLAIN,
    /* With a callout after each quantifier and at the end of each group. The work from one callout to the
     * next is then bounded by the pattern, and by how far apart in the subject they are. Its groups capture
     * only if it refers to them, since with callouts that would keep the JIT from skipping hopeless places.
     */
    REWRITE_COUNTED,
    /* For pcre2_dfa_match(): anchored, it finds a match anywhere in one pass. Only look-arounds have
       callouts. */
    REWRITE_ONE_PASS,
};

/* Replaces `out` by the pattern's form. False if there is no such form: it would need no callout, or it would
 * not have the same answers in one pass. */
bool rewrite_pattern(struct buffer *out, struct text pattern, bool is_extended, enum rewriting form);

#endif
