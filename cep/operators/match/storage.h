/* A database as a matcher's storage. */
#ifndef WEIR_CEP_OPERATORS_MATCH_STORAGE_H
#define WEIR_CEP_OPERATORS_MATCH_STORAGE_H

#include "patterns/spill/storage.h"
#include "streams/state/database.h"

struct storage storage_of(struct database *database);

#endif
