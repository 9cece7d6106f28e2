#include "connectors/kafka/source/inputs.h"

#include "base/containers/hash.h"

/* Topics are found in any order, and the number is part of alerts' ids, so for them it rests on the name
 * alone. The top bit keeps these apart from the others. */
uint32_t input_partition_number(const struct input_topic *topic, uint32_t id) {
    enum { PARTITION_BITS = 20 };
    if (!topic->pattern) return topic->number << PARTITION_BITS | id;
    return ((uint32_t)hash_bytes(topic->name, strlen(topic->name)) + id) | 1U << 31;
}

const struct input_topic *input_for(const struct input_topic *inputs, size_t count, const char *topic) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(inputs[i].name, topic) == 0) return &inputs[i];
    }
    if (strncmp(topic, "__", 2) == 0 || topic[0] == '/') return NULL;
    struct regex_scratch *scratch = regex_scratch_new();
    const struct input_topic *found = NULL;
    for (size_t i = 0; i < count && !found; i++) {
        if (inputs[i].pattern && regex_match(inputs[i].pattern, scratch, text_of(topic)) == REGEX_MATCH)
            found = &inputs[i];
    }
    regex_scratch_free(scratch);
    return found;
}
