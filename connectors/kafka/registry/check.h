/* Whether a registry that does not give one schema gives others, which tells a bad record from an outage or a
 * lost right.
 *
 * The check fetches another schema in the same way, with all that it refers to. Routes such as /subjects
 * would prove nothing alone, since Redpanda answers them for a user who may read no schema. Rights are
 * granted by subject, so after a refusal only a schema of the same topic is proof. */
#ifndef WEIR_CONNECTORS_KAFKA_REGISTRY_CHECK_H
#define WEIR_CONNECTORS_KAFKA_REGISTRY_CHECK_H

#include "connectors/kafka/registry/search.h"

enum check_result {
    CHECK_FAILED,
    CHECK_UNSURE, /* It gives a schema, which may or may not be one of the topic's. */
    CHECK_PASSED,
    CHECK_PENDING,
};

/* `known_id` is NULL, or one that was fetched for the same subject and in the same form. */
enum check_result registry_check(struct answers *answers, struct arena *scratch,
                                 const struct schema_query *query, const char *known_id, bool was_refused);

#endif
