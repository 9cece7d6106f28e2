#include "connectors/file/position.h"

#include "base/memory/alloc.h"

void file_position_save(struct buffer *out, const struct file_position *position) {
    const int64_t numbers[] = {position->partition, position->next,      position->records,
                               position->inode,     position->watermark, position->newest};
    wire_put_string(out, position->stream);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) wire_put_signed(out, numbers[i]);
}

bool file_position_load(struct wire *wire, struct file_position *position) {
    int64_t *numbers[] = {&position->partition, &position->next,      &position->records,
                          &position->inode,     &position->watermark, &position->newest};
    if (!wire_has_more(wire)) return false;
    position->stream = wire_get_string(wire);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) *numbers[i] = wire_get_signed(wire);
    return !wire->failed;
}
