#include "patterns/route/key.h"

#include <endian.h>

void key_add_part(struct buffer *key, struct text part) {
    uint32_t size = htole32((uint32_t)part.size);
    char *room = buffer_extend(key, sizeof size + part.size);
    memcpy(room, &size, sizeof size);
    if (part.size) memcpy(room + sizeof size, part.data, part.size);
}

bool key_encode(struct buffer *out, struct evaluator *evaluator, const struct rule_ir *rule) {
    size_t start = out->size;
    for (size_t i = 0; i < rule->key_count; i++) {
        struct text part;
        if (!evaluate_identity(evaluator, rule->keys[i].expr, &part)) {
            out->size = start;
            return false;
        }
        key_add_part(out, part);
    }
    return true;
}

struct text key_next_part(struct text *key) {
    uint32_t size = 0;
    memcpy(&size, key->data, sizeof size);
    struct text part = {key->data + sizeof size, le32toh(size)};
    *key = (struct text){part.data + part.size, key->size - sizeof size - part.size};
    return part;
}
