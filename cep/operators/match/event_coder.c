#include "cep/operators/match/event_coder.h"

#include "connectors/format/decoder.h"

static const char PART[] = "numberings";

struct event_coder {
    /* For each earlier numbering, an array of this process's number for each of its streams. */
    GPtrArray *numberings;
    struct arena *arena;
    GHashTable *lookups; /* By rule. */
    const struct rule *rule;
    struct decoder *decoder; /* For that rule. NULL until there has been one. */
    struct buffer packed;
};

struct event_coder *event_coder_new(void) {
    struct event_coder *coder = g_new(struct event_coder, 1);
    *coder = (struct event_coder){.numberings = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                                  .arena = arena_new(),
                                  .lookups = g_hash_table_new(NULL, NULL)};
    return coder;
}

void event_coder_free(struct event_coder *coder) {
    g_ptr_array_unref(coder->numberings);
    decoder_free(coder->decoder);
    arena_free(coder->arena);
    g_hash_table_unref(coder->lookups);
    buffer_fini(&coder->packed);
    g_free(coder);
}

void event_coder_forget_rules(struct event_coder *coder) {
    if (!coder->rule) return;
    coder->rule = NULL;
    g_hash_table_remove_all(coder->lookups);
    arena_free(coder->arena);
    coder->arena = arena_new();
}

void event_coder_write(void *coder, struct buffer *out, const struct event *event) {
    wire_put(out, ((const struct event_coder *)coder)->numberings->len);
    event_write(out, event->time, event->position, event_json(event));
}

/* The task's own decoder knows only the newest rules, and a rule group that is behind may have others. */
static void use_rule(struct event_coder *coder, const struct rule *rule) {
    if (coder->rule == rule) return;
    const struct lookup *lookup = g_hash_table_lookup(coder->lookups, rule);
    if (!lookup) {
        lookup = lookup_new(rule->kept.items, rule->kept.count, coder->arena);
        g_hash_table_insert(coder->lookups, (void *)rule, (void *)lookup);
    }
    if (coder->decoder) decoder_use(coder->decoder, lookup);
    if (!coder->decoder) coder->decoder = decoder_new(lookup);
    coder->rule = rule;
}

static const struct event *read_under(struct event_coder *coder, uint64_t numbering, const struct rule *rule,
                                      struct wire *wire) {
    struct decoded event = event_read(wire);
    if (numbering < coder->numberings->len) {
        const GArray *numbers = coder->numberings->pdata[numbering];
        uint32_t *stream = &event.position.stream;
        *stream = *stream < numbers->len ? g_array_index(numbers, uint32_t, *stream) : UINT32_MAX;
    }
    use_rule(coder, rule);
    if (!wire_expect(wire, numbering <= coder->numberings->len && event.position.stream != UINT32_MAX) ||
        !wire_expect(wire, !decoder_read(coder->decoder, event.json, &event)))
        return NULL;
    coder->packed.size = 0;
    event_pack(&coder->packed, &event, NULL);
    return (const struct event *)coder->packed.data;
}

const struct event *event_coder_read(void *coder, const struct rule *rule, struct wire *wire) {
    return read_under(coder, wire_get(wire), rule, wire);
}

const struct event *event_coder_read_format_2(void *coder, const struct rule *rule, struct wire *wire) {
    return read_under(coder, 0, rule, wire);
}

void event_coder_save(const struct event_coder *coder, struct checkpoint *checkpoint) {
    struct buffer *out = checkpoint_add(checkpoint, PART);
    for (guint i = 0; i < coder->numberings->len; i++) {
        const GArray *numbers = coder->numberings->pdata[i];
        wire_put(out, numbers->len);
        for (guint j = 0; j < numbers->len; j++) wire_put(out, g_array_index(numbers, uint32_t, j));
    }
}

static GArray *add_numbering(struct event_coder *coder) {
    GArray *numbers = g_array_new(false, false, sizeof(uint32_t));
    g_ptr_array_add(coder->numberings, numbers);
    return numbers;
}

/* The checkpoint's own numbering goes on unless it differs from this process's. */
bool event_coder_restore(struct event_coder *coder, const struct opening *opening, struct error *err) {
    struct wire wire = {{"", 0}, false};
    checkpoint_next(opening->restored, PART, &(size_t){0}, &wire);
    while (wire_has_more(&wire)) {
        GArray *numbers = add_numbering(coder);
        for (size_t count = wire_get_count(&wire); count; count--) {
            uint64_t saved = wire_get(&wire);
            uint32_t number =
                saved < opening->stream_number_count ? opening->stream_numbers[saved] : UINT32_MAX;
            g_array_append_val(numbers, number);
        }
    }
    bool differs = opening->restored->format == 2;
    for (size_t i = 0; i < opening->stream_number_count; i++) differs |= opening->stream_numbers[i] != i;
    if (differs)
        g_array_append_vals(add_numbering(coder), opening->stream_numbers,
                            (guint)opening->stream_number_count);
    return !wire.failed || checkpoint_unreadable(opening->restored, PART, err);
}
