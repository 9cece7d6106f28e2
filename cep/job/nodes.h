/* The parts that a stream graph is built from, for the files of this folder. */
#ifndef WEIR_CEP_JOB_NODES_H
#define WEIR_CEP_JOB_NODES_H

#include "cep/job/pipeline.h"

/* pipeline.c: copies the settings, unless their size is 0. */
uint32_t add_node(struct pipeline *pipeline, const char *name, uint32_t parallelism,
                  const struct operator_type *type, const void *settings, size_t size);

/* sources.c */
void add_sources(struct pipeline *pipeline);

/* sinks.c: each puts its nodes behind the one that is given. */
void add_sinks(struct pipeline *pipeline, uint32_t alerts);
void add_replies(struct pipeline *pipeline, uint32_t coordinator);
/* One node, behind every route, which all come before `match`. */
void add_dead_letters(struct pipeline *pipeline, uint32_t match);

#endif
