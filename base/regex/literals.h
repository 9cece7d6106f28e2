/* Works out from a regex's pattern some texts of which every match must contain one, so that a search for
 * those can rule most subjects out. */
#ifndef WEIR_BASE_REGEX_LITERALS_H
#define WEIR_BASE_REGEX_LITERALS_H

#include "base/memory/arena.h"
#include "base/text/text.h"

/* A match contains one of the items, without regard to the case of ASCII letters. None is empty. */
struct literals {
    const struct text *items;
    size_t count;
    const struct literals *next; /* NULL, or others that are required as well, and likely rule out less. */
};

/* NULL if nothing is known. PCRE2 must have accepted the pattern, in UTF mode and without the flag x. */
const struct literals *literals_required(struct arena *arena, struct text pattern, bool caseless);

#endif
