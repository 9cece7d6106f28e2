#include "patterns/route/key.h"

#include <endian.h>

bool key_encode(struct buffer *out, struct evaluator *evaluator, const struct rule_syntax *rule) {
    size_t start = out->size;
    for (size_t i = 0; i < rule->key_count; i++) {
        struct value value = evaluate(evaluator, rule->keys[i].expr);
        if (value.type == VALUE_NULL || value.type == VALUE_ARRAY || value.type == VALUE_OBJECT) {
            out->size = start;
            return false;
        }
        size_t size_at = out->size;
        buffer_extend(out, sizeof(uint32_t));
        value_write_plain(out, value);
        uint32_t size = htole32((uint32_t)(out->size - size_at - sizeof size));
        memcpy(out->data + size_at, &size, sizeof size);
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
