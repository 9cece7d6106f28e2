/* Moves the rows of a large table to unnamed files that are mapped in their place, so that the kernel keeps
 * in memory only those that it has room for. */
#ifndef WEIR_CEP_TABLES_PAGING_H
#define WEIR_CEP_TABLES_PAGING_H

#include "cep/spec/job_spec.h"
#include "patterns/data/rows.h"

/* It borrows the spec for as long as rows are added. */
struct edition *paged_edition_new(const struct job_spec *spec);

#endif
