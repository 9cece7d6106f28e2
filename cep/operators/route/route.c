/* The route operator, which is chained to a source. It sends an event once to each match task that owns one
 * of its keys, with the rules that may use it, the fields that they read later, and its JSON. An event that
 * no rule can use stops here.
 *
 * When an update is offered, it switches to the update's routing, and passes the offer on with the latest
 * time that it has reached. The match tasks take the greatest of these as the update's effective time. */
#include <stdlib.h>

#include "cep/operators/route/dispatch.h"

/* Up to so many bytes of keys and routes, every task that needs an event gets them all. */
enum { SHARED_ROUTES_BYTES_MAX = 192 };

struct route_task {
    struct stage *stage;
    struct dispatcher dispatcher;
    struct buffer aside;
    const struct routed_key **keys; /* In `aside`, and then their end. */
    size_t key_capacity;
    event_time reached;    /* The greatest of its watermark and the time of every event, routed or not. */
    bool has_earlier;      /* Than it has told of. */
    event_time earliest[]; /* By stream. */
};

static void *open_route(const void *settings, struct stage *stage, struct error *err) {
    (void)err;
    size_t streams = ((const struct shared *)settings)->spec->stream_count;
    struct route_task *task = alloc_bytes(sizeof *task + streams * sizeof *task->earliest);
    *task = (struct route_task){.stage = stage,
                                .reached = ((const struct shared *)settings)->opening->summary.reached};
    for (size_t i = 0; i < streams; i++) task->earliest[i] = TIME_MAX;
    dispatcher_init(&task->dispatcher, settings, false);
    undecided_open_route(&task->dispatcher.undecided, settings, stage, &task->dispatcher.evaluator);
    return task;
}

static void close_route(void *self) {
    struct route_task *task = self;
    dispatcher_fini(&task->dispatcher);
    buffer_fini(&task->aside);
    free(task->keys);
    free(task);
}

/* With many rules the routes outweigh the event, so each task gets only its own. They are written just before
 * the event, over the keys, which have been put aside with any sort key. */
static void emit_shares(struct route_task *task, struct record record, struct routes routes) {
    uint32_t tasks = task->dispatcher.shared->spec->parallelism;
    const struct routed whole = *routed_of(&record);
    char *start = task->dispatcher.record.data;
    size_t sort_key_bytes = (size_t)((const char *)routed_of(&record) - start);
    char *event = start + sort_key_bytes + whole.event_offset;
    size_t event_size = record.size - (size_t)(event - start);
    const struct routed_key **keys = task->keys =
        alloc_reserve(task->keys, &task->key_capacity, routes.key_count + 1, sizeof(struct routed_key *));
    task->aside.size = 0;
    buffer_add(&task->aside, start, (size_t)(event - start));
    keys[0] = routed_first_key((const struct routed *)(task->aside.data + sort_key_bytes));
    for (size_t i = 0; i < routes.key_count; i++) keys[i + 1] = routed_key_after(keys[i]);

    uint64_t served = 0;
    for (size_t first = 0; first < routes.key_count; first++) {
        uint32_t owner = key_owner(keys[first]->hash, tasks), count = 0;
        if (served >> owner & 1) continue;
        served |= UINT64_C(1) << owner;
        char *front = event;
        for (size_t i = routes.key_count; i-- > first;) {
            if (key_owner(keys[i]->hash, tasks) != owner) continue;
            size_t size = (size_t)((const char *)keys[i + 1] - (const char *)keys[i]);
            front = memcpy(front - size, keys[i], size);
            count++;
        }
        struct routed *share = (struct routed *)front - 1;
        *share =
            (struct routed){count, whole.lacks_first_key || first > 0, (uint32_t)(event - (char *)share)};
        record.data = memcpy((char *)share - sort_key_bytes, task->aside.data, sort_key_bytes);
        record.size = sort_key_bytes + share->event_offset + event_size;
        stage_emit_keyed(task->stage, &record, &keys[first]->hash, 1);
    }
}

static void emit(void *self, const struct record *record, const struct routes *routes) {
    struct route_task *task = self;
    if (routes->key_count > 1 && routed_of(record)->event_offset > SHARED_ROUTES_BYTES_MAX) {
        emit_shares(task, *record, *routes);
    } else {
        stage_emit_keyed(task->stage, record, routes->key_hashes, routes->key_count);
    }
}

static void route(void *self, const struct record *record) {
    struct route_task *task = self;
    if (record->rank[0] == RANK_DEAD_LETTER) {
        stage_emit(task->stage, record);
        return;
    }
    const struct arrival *arrival = record->data;
    const struct decoded *event = &arrival->event;
    task->reached = time_max(task->reached, record->time);
    if (record->time < task->earliest[event->position.stream]) {
        task->earliest[event->position.stream] = record->time;
        task->has_earlier = true;
    }
    if (task->dispatcher.shared->spec->explainer)
        dispatcher_send_explained(&task->dispatcher, event, record->time, emit, task);
    dispatcher_send(&task->dispatcher, event, record->time, emit, task);
    if (task->dispatcher.evaluator.regexes_given_up) {
        task->dispatcher.evaluator.regexes_given_up = 0;
        undecided_report(&task->dispatcher.undecided, arrival->origin);
    }
}

/* Goes before whatever lets a match task move on. No sooner, since in a file in falling order every event is
 * the earliest. */
static void tell_earliest(struct route_task *task) {
    for (uint32_t i = 0; task->has_earlier && i < task->dispatcher.shared->spec->stream_count; i++)
        stage_broadcast(task->stage, &first_event_type, &(struct stream_time){i, task->earliest[i]});
    task->has_earlier = false;
}

/* Files that have been read to their end have an endless watermark, and leave time to the other sources. */
static void pass_watermark(void *self, event_time watermark) {
    struct route_task *task = self;
    if (watermark != TIME_MAX) task->reached = time_max(task->reached, watermark);
    count_evaluator(task->dispatcher.shared, &task->dispatcher.evaluator);
    tell_earliest(task);
    stage_watermark(task->stage, watermark);
}

static void pass_stream_watermark(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    struct route_task *task = self;
    task->reached = time_max(task->reached, ((const struct stream_time *)copy->event)->time);
    tell_earliest(task);
    stage_broadcast(task->stage, &stream_watermark_type, copy->event);
}

/* Every event that was routed without the update is at or before `reached`, and no match task is past it. */
static void on_offer(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    struct route_task *task = self;
    const struct update_offer *offer = copy->event;
    const struct update *update = rule_registry_offered(task->dispatcher.shared->registry, offer->number);
    if (!update) return;
    if (update->routing) dispatcher_use(&task->dispatcher, update->routing);
    tell_earliest(task);
    struct update_offer passed = {offer->number, time_max(offer->time, task->reached)};
    if (update->routing || task->dispatcher.shared->spec->file_count)
        stage_broadcast(task->stage, &update_expected, &passed);
    stage_broadcast(task->stage, &update_offered, &passed);
}

static void pass_safe(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    stage_broadcast(((struct route_task *)self)->stage, &updates_safe, copy->event);
}

static void save(void *self, struct checkpoint *checkpoint) {
    struct route_task *task = self;
    summary_save_reached(checkpoint, task->reached);
    field_presence_save(&task->dispatcher.presence, checkpoint);
    tell_earliest(task);
    stage_barrier(task->stage, checkpoint);
}

static void end(void *self, struct ending ending) {
    struct route_task *task = self;
    tell_earliest(task);
    stage_end(task->stage, ending);
}

static const struct subscription subscriptions[] = {
    {&stream_watermark_type, DELIVER_EACH, pass_stream_watermark},
    {&updates_safe, DELIVER_EACH, pass_safe},
    {&update_offered, DELIVER_EACH, on_offer},
    {0}};

const struct operator_type route_operator = {.attributes = KEEPS_NO_RECORDS,
                                             .open = open_route,
                                             .close = close_route,
                                             .record = route,
                                             .watermark = pass_watermark,
                                             .subscriptions = subscriptions,
                                             .barrier = save,
                                             .end = end};
