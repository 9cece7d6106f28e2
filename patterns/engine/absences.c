/* In the storage an absence is | time | incident | receipt | length | ( way | event )... | */
#include "patterns/engine/absences.h"

#include "patterns/engine/stored_events.h"

static size_t size_of(const struct absence *absence) {
    return sizeof *absence + absence->retained.key.size + absence->receipt.size;
}

static struct retained *copy(struct pool *pool, const struct absence *model) {
    struct absence *absence = pool_take(pool, size_of(model));
    struct text key = model->retained.key;
    char *texts = (char *)(absence + 1);
    *absence = *model;
    absence->retained.key.data = memcpy(texts, key.data, key.size);
    absence->receipt.data = memcpy(texts + key.size, model->receipt.data, model->receipt.size);
    return &absence->retained;
}

void absences_add(struct retention *absences, struct pool *pool, struct absence model) {
    trail_retain(model.trail);
    retention_add(absences, copy(pool, &model));
}

void absences_supersede(struct retention *absences, struct pool *pool, struct retained model) {
    const struct absence *latest = (struct absence *)retention_latest(absences, model.version, model.key);
    if (latest ? latest->trail != NULL : retention_may_have_cold(absences, model.version, model.key))
        retention_add(absences, copy(pool, &(struct absence){model, .receipt = text_of("")}));
}

bool absence_is_latest(const struct absence *absence) {
    do {
        absence = absence_later(absence);
    } while (absence && absence->trail && !absence->receipt.size);
    return !absence;
}

static void free_absence(void *context, struct retained *item) {
    struct pool *pool = &((const struct stored_events *)context)->work->pool;
    trail_release(pool, ((struct absence *)item)->trail);
    pool_give(pool, item, size_of((struct absence *)item));
}

static void encode(void *context, const struct retained *item, struct buffer *out) {
    const struct event_codec *codec = ((const struct stored_events *)context)->codec;
    const struct absence *absence = (const struct absence *)item;
    size_t length = absence->trail ? absence->trail->length : 0;
    wire_put_signed(out, absence->time);
    wire_put(out, absence->incident);
    wire_put_text(out, absence->receipt);
    wire_put(out, length);
    const struct trail **nodes = g_new(const struct trail *, length);
    for (const struct trail *trail = absence->trail; trail; trail = trail->earlier)
        nodes[trail->length - 1] = trail;
    for (size_t i = 0; i < length; i++) {
        wire_put(out, nodes[i]->way);
        codec->write(codec->context, out, nodes[i]->event);
    }
    g_free(nodes);
}

/* Returns a reference, or NULL. */
static struct trail *load_trail(struct stored_events *events, struct wire *wire, const struct rule *rule) {
    struct pool *pool = &events->work->pool;
    const struct state *state = rule->automaton.states;
    struct trail *trail = NULL;
    for (uint32_t i = 1, length = (uint32_t)wire_get_count(wire); i <= length; i++) {
        uint64_t way = wire_get(wire);
        struct event *event =
            wire_expect(wire, state && way < state->way_count && state->ways[way].kind < WAY_SILENCE)
                ? stored_event_load(events, rule, wire)
                : NULL;
        if (!event || !state) break;
        trail = trail_retain(trail_extend(pool, trail, i, event, i, state->ways[way].step, (uint8_t)way));
        event_release(pool, event);
        state = &rule->automaton.states[state->ways[way].target];
    }
    return trail;
}

static struct retained *decode(void *context, const struct retained *model, struct wire *wire) {
    struct stored_events *events = context;
    struct absence absence = {*model, .time = wire_get_signed(wire)};
    absence.incident = wire_get(wire);
    absence.receipt = wire_get_text(wire);
    absence.trail = load_trail(events, wire, model->version->member.rule);
    if (!wire->failed) return copy(&events->work->pool, &absence);
    trail_release(&events->work->pool, absence.trail);
    return NULL;
}

const struct retention_type absence_type = {SPACE_ABSENCES, DAY,          encode,
                                            decode,         free_absence, .adds_within = false};
