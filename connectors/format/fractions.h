/* Finds the fractions of a JSON text for which a double will not do, without parsing it. What only looks like
 * one, in a string, may be found too. */
#ifndef WEIR_CONNECTORS_FORMAT_FRACTIONS_H
#define WEIR_CONNECTORS_FORMAT_FRACTIONS_H

#include "base/text/text.h"

/* Takes the next with more digits than a double keeps off `rest`. */
bool fractions_next_long(struct text *rest, struct text *fraction);
/* In JSON with no white space between its tokens: whether one is not spelled as its double would be,
 * like 1.10. */
bool fractions_have_spelling(struct text json);

#endif
