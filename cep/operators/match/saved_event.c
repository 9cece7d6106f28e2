#include "cep/operators/match/saved_event.h"

#include "cep/operators/match/worker.h"

void write_event(const struct worker *worker, struct buffer *out, const struct event *event) {
    (void)worker;
    wire_put_signed(out, event->time);
    wire_put(out, event->position.stream);
    wire_put(out, event->position.partition);
    wire_put(out, event->position.offset);
    wire_put_text(out, event_json(event));
}

bool decode_event(struct worker *worker, struct wire *wire, struct decoded *event) {
    const struct opening *opening = worker->shared->opening;
    event->time = wire_get_signed(wire);
    uint64_t stream = wire_get(wire);
    event->position.partition = (uint32_t)wire_get(wire);
    event->position.offset = wire_get(wire);
    struct text json = wire_get_text(wire);
    if (!wire_expect(wire,
                     stream < opening->stream_number_count && opening->stream_numbers[stream] != UINT32_MAX))
        return false;
    event->position.stream = opening->stream_numbers[stream];
    return wire_expect(wire, !decoder_read(worker->decoder, decoder_pad(worker->decoder, json), event));
}

static const struct event *read_event(void *self, struct wire *wire) {
    struct worker *worker = self;
    struct buffer *packed = &worker->dispatcher.record;
    struct decoded event = {0};
    if (!decode_event(worker, wire, &event)) return NULL;
    packed->size = 0;
    event_pack(packed, &event, worker->dispatcher.routing->kept);
    return (const struct event *)packed->data;
}

static void write_held_event(void *worker, struct buffer *out, const struct event *event) {
    write_event(worker, out, event);
}

struct event_codec worker_event_codec(struct worker *worker) {
    return (struct event_codec){write_held_event, read_event, worker};
}
