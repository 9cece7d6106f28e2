/* What a schema registry has answered, by path. Asking for a path with no answer yet starts its request, so
 * work that needs several answers can be run again from the top until it has them all. */
#ifndef WEIR_CONNECTORS_KAFKA_REGISTRY_ANSWERS_H
#define WEIR_CONNECTORS_KAFKA_REGISTRY_ANSWERS_H

#include <jansson.h>

#include "connectors/http/client.h"

enum answer_kind {
    ANSWER_GIVEN,
    ANSWER_MISSING, /* The registry's own word that it has no such thing. A proxy's 404 is a failure. */
    ANSWER_TOO_LARGE,
    ANSWER_REFUSED, /* 403. */
    ANSWER_FAILED,
};

struct answer {
    enum answer_kind kind;
    long status; /* Zero if none came. */
    json_t *body;
    char *cause; /* The status in words, or why none came. */
};

struct answers;

/* Borrows the client. Sets may share one, if each is cleared or has its answer before another asks. */
struct answers *answers_new(struct http_client *http);
void answers_free(struct answers *answers);
/* An object with a `schema`, if it is given. NULL while the request is in flight. */
const struct answer *answers_schema(struct answers *answers, const char *path);
/* The same for an array. */
const struct answer *answers_list(struct answers *answers, const char *path);
/* Forgets the answers that were not given, so that they are asked for again. */
void answers_drop_failures(struct answers *answers);
void answers_clear(struct answers *answers);

static inline const char *answer_string(const json_t *object, const char *name, const char *otherwise) {
    const char *string = json_string_value(json_object_get(object, name));
    return string ? string : otherwise;
}

#endif
