/* The record that goes from route to match:
 *
 *     | counts | routes | keys, padded | packed event |
 */
#ifndef WEIR_CEP_JOB_ROUTED_H
#define WEIR_CEP_JOB_ROUTED_H

#include "patterns/route/router.h"
#include "streams/record.h"

struct routed {
    uint32_t route_count, keys_size;
    struct route routes[];
};

/* The record borrows from `scratch`. */
static inline struct record routed_pack(struct buffer *scratch, const struct routes *routes,
                                        const struct decoded *event, const struct schema *schema) {
    scratch->size = 0;
    buffer_add(scratch, &(struct routed){(uint32_t)routes->count, (uint32_t)routes->keys.size},
               sizeof(struct routed));
    buffer_add(scratch, routes->items, routes->count * sizeof *routes->items);
    buffer_add_text(scratch, routes->keys);
    buffer_align(scratch);
    event_pack(scratch, event, schema);
    struct position position = event->position;
    return (struct record){event->time,
                           {(uint64_t)position.stream << 32 | position.partition, position.offset},
                           scratch->data,
                           scratch->size};
}

static inline const char *routed_keys(const struct routed *routed) {
    return (const char *)(routed->routes + routed->route_count);
}

static inline const struct event *routed_event(const struct routed *routed) {
    return (const struct event *)(routed_keys(routed) + align8(routed->keys_size));
}

#endif
