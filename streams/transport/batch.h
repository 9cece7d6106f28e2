/* The bytes of a batch: a header, and then elements, each padded to 8 bytes.
 *
 *     | sender, number | element | payload | element | payload | ...
 */
#ifndef WEIR_STREAMS_TRANSPORT_BATCH_H
#define WEIR_STREAMS_TRANSPORT_BATCH_H

#include "base/report/error.h"
#include "base/text/buffer.h"
#include "streams/api/record.h"

/* Each batch wakes a thread, so large ones are cheaper. With many receivers they are smaller, to bound
 * memory. */
enum { BATCH_BYTES = 256 * 1024, BATCH_BYTES_MIN = 32 * 1024 };

static inline size_t batch_bytes_for(uint32_t receivers) {
    size_t share = receivers > 2 ? 2 * BATCH_BYTES / receivers : BATCH_BYTES;
    return share > BATCH_BYTES_MIN ? share : BATCH_BYTES_MIN;
}

enum item_type { ITEM_RECORD, ITEM_WATERMARK, ITEM_BROADCAST, ITEM_BARRIER, ITEM_END, ITEM_TYPES };

struct batch_header {
    uint64_t sender, number;
};

struct batch_item {
    uint32_t type, size;
    event_time time;
    uint64_t rank[2];
};

static inline size_t batch_item_bytes(const struct record *record) {
    return sizeof(struct batch_item) + align8(record->size);
}

/* `item` has room for batch_item_bytes(). */
static inline void batch_write(struct batch_item *item, enum item_type type, const struct record *record) {
    ((uint64_t *)item)[batch_item_bytes(record) / 8 - 1] = 0;
    *item =
        (struct batch_item){type, (uint32_t)record->size, record->time, {record->rank[0], record->rank[1]}};
    if (record->size) memcpy(item + 1, record->data, record->size);
}

static inline void batch_add(struct buffer *batch, enum item_type type, const struct record *record) {
    batch_write(buffer_extend(batch, batch_item_bytes(record)), type, record);
}

/* Takes the first element off `rest`. False if that does not start with a whole one. */
static inline bool batch_next(struct text *rest, enum item_type *type, struct record *record) {
    const struct batch_item *item = (const struct batch_item *)rest->data;
    if (rest->size < sizeof *item || item->type >= ITEM_TYPES) return false;
    size_t size = sizeof *item + align8(item->size);
    if (size > rest->size) return false;
    *type = item->type;
    *record = (struct record){item->time, {item->rank[0], item->rank[1]}, item + 1, item->size};
    *rest = (struct text){rest->data + size, rest->size - size};
    return true;
}

#endif
