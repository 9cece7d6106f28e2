/* The requests that lead from a schema's id to its text, and to those of the schemas that it refers to.
 *
 * An id is unique only within a context, and a subject in one is written `:.context:name`. Told a subject, a
 * registry looks for the id under that name in the default context, then under that name in the others, and
 * last under any name in the default context. */
#ifndef WEIR_CONNECTORS_KAFKA_REGISTRY_SEARCH_H
#define WEIR_CONNECTORS_KAFKA_REGISTRY_SEARCH_H

#include "base/memory/arena.h"
#include "connectors/kafka/registry/answers.h"

struct schema_query {
    const char *subject, *id;
    bool is_guid;
    bool url_has_context;
};

enum search_state { SEARCH_PENDING, SEARCH_FOUND, SEARCH_FAULTY, SEARCH_FAILED };

/* It borrows from the answers and the arena. */
struct search_result {
    enum search_state state;
    const char *type;   /* If found: AVRO, JSON or another. */
    const char **texts; /* If Avro was found: each after those that it needs. */
    size_t count;
    const char *fault;            /* If faulty: the end of a sentence about the schema. */
    const struct answer *failure; /* If failed. Another try may do better. */
    bool is_in_reference;         /* Whether the failure is that of a schema referred to. */
};

struct search_result registry_search(struct answers *answers, struct arena *scratch,
                                     const struct schema_query *query);
/* The subject without its context. */
const char *subject_name(const char *subject);
/* The path of the subject's list of versions. */
const char *subject_versions_path(struct arena *scratch, const char *subject);

#endif
