/* Finds the fractions of a JSON text for which a double will not do, without parsing it. What only looks like
 * one, in a string, may be found too. */
#ifndef WEIR_CONNECTORS_FORMAT_FRACTIONS_H
#define WEIR_CONNECTORS_FORMAT_FRACTIONS_H

#include "base/text/text.h"

/* Takes the next with more digits than a double keeps off `rest`. */
bool fractions_next_long(struct text *rest, struct text *fraction);

#endif
