#include "streams/order/coalesce.h"

#include <glib.h>
#include <stdlib.h>

enum { HELD_BYTES_MAX = 4 << 20 };
static const event_time FLUSH_INTERVAL = 200 * MILLISECOND;

struct held {
    GList link;
    struct record record;
    uint64_t data[];
};

struct coalescer {
    const struct operator_type *next;
    struct stage *stage;
    GHashTable *by_key; /* It owns the records. */
    GQueue order;       /* As they came. */
    size_t bytes;
    uint64_t dropped;
    event_time flush_at, watermark;
};

static void *open_coalescer(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    struct coalescer *coalescer = alloc_bytes(sizeof *coalescer);
    *coalescer = (struct coalescer){
        .next = settings,
        .stage = stage,
        .by_key = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, free),
        .watermark = TIME_MIN};
    return coalescer;
}

static void close_coalescer(void *self) {
    struct coalescer *coalescer = self;
    fast_path_add_uses(stage_fast_paths(coalescer->stage), COALESCE_PATH, coalescer->dropped);
    g_hash_table_unref(coalescer->by_key);
    free(self);
}

static void flush(struct coalescer *coalescer) {
    for (const GList *link; (link = g_queue_pop_head_link(&coalescer->order));)
        stage_emit(coalescer->stage, &((const struct held *)link)->record);
    g_hash_table_remove_all(coalescer->by_key);
    coalescer->bytes = 0;
    stage_watermark(coalescer->stage, coalescer->watermark);
}

static void hold(void *self, const struct record *record) {
    struct coalescer *coalescer = self;
    if (!coalescer->bytes) coalescer->flush_at = clock_steady(stage_clock(coalescer->stage)) + FLUSH_INTERVAL;
    struct text text = coalescer->next->latest_by(record);
    GBytes *key = g_bytes_new(text.data, text.size);
    struct held *older = g_hash_table_lookup(coalescer->by_key, key),
                *held = alloc_bytes(sizeof *held + record->size);
    if (older) {
        coalescer->dropped++;
        g_queue_unlink(&coalescer->order, &older->link);
        coalescer->bytes -= sizeof *older + older->record.size;
    }
    *held = (struct held){.record = *record};
    held->record.data = memcpy(held->data, record->data, record->size);
    g_queue_push_tail_link(&coalescer->order, &held->link);
    g_hash_table_insert(coalescer->by_key, key, held);
    coalescer->bytes += sizeof *held + record->size;
    if (coalescer->bytes > HELD_BYTES_MAX) flush(coalescer);
}

static void on_watermark(void *self, event_time watermark) {
    struct coalescer *coalescer = self;
    coalescer->watermark = watermark;
    if (!coalescer->bytes) stage_watermark(coalescer->stage, watermark);
}

static bool work(void *self, struct pause *pause) {
    struct coalescer *coalescer = self;
    if (!coalescer->bytes) return false;
    event_time remaining = coalescer->flush_at - clock_steady(stage_clock(coalescer->stage));
    if (remaining <= 0) flush(coalescer);
    if (remaining > 0) pause->longest = time_min(pause->longest, remaining);
    return false;
}

static void on_barrier(void *self, struct checkpoint *checkpoint) {
    flush(self);
    stage_barrier(((struct coalescer *)self)->stage, checkpoint);
}

static void end(void *self, struct ending ending) {
    flush(self);
    stage_end(((struct coalescer *)self)->stage, ending);
}

const struct operator_type coalesce_operator = {.attributes = KEEPS_NO_RECORDS,
                                                .open = open_coalescer,
                                                .close = close_coalescer,
                                                .record = hold,
                                                .watermark = on_watermark,
                                                .barrier = on_barrier,
                                                .end = end,
                                                .work = work};
