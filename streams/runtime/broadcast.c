/* Sends broadcast events, and hands those that arrive to their subscribers. */
#include "base/containers/hash.h"
#include "streams/runtime/task.h"

static uint64_t identity_of(const struct broadcast_type *type) {
    return hash_bytes(type->name, strlen(type->name));
}

static const struct subscription *subscription_of(const struct stage *stage,
                                                  const struct broadcast_type *type) {
    for (const struct subscription *subscription = stage->type->subscriptions;
         subscription && subscription->type; subscription++) {
        if (subscription->type == type) return subscription;
    }
    return NULL;
}

static struct stage *first_subscriber(struct stage *stage, const struct broadcast_type *type) {
    while (stage && !subscription_of(stage, type)) stage = stage->next;
    return stage;
}

void stage_broadcast(struct stage *stage, const struct broadcast_type *type, const void *event) {
    struct task *task = stage->task;
    struct stage *chained = first_subscriber(stage->next, type);
    if (chained) {
        subscription_of(chained, type)->handle(chained->self, &(struct broadcast){task->index, event}, 1);
        return;
    }
    struct record item = {.rank = {identity_of(type)}, .data = event, .size = type->plain_size};
    if (type->encode) {
        task->encoded.size = 0;
        type->encode(&task->encoded, event);
        item.data = task->encoded.data;
        item.size = task->encoded.size;
    }
    for (struct out_edge *out_edge = task->out_edges; out_edge < task->out_edges + task->out_edge_count;
         out_edge++) {
        if (!first_subscriber(out_edge->receiver, type)) continue;
        for (uint32_t i = 0; i < out_edge->output_count; i++) {
            output_add_watermark(task, &out_edge->outputs[i]);
            output_add(task, &out_edge->outputs[i], ITEM_BROADCAST, &item);
            out_edge->outputs[i].urgent = true;
        }
    }
}

void broadcast_open(struct task *task, struct arena *arena) {
    for (struct stage *stage = task->head; stage; stage = stage->next) {
        for (const struct subscription *subscription = stage->type->subscriptions;
             subscription && subscription->type; subscription++) {
            task->inboxes = arena_extend(arena, task->inboxes, task->inbox_count, sizeof *task->inboxes);
            task->inboxes[task->inbox_count++] =
                (struct inbox){identity_of(subscription->type), stage, subscription,
                               arena_alloc(arena, task->input_count * sizeof(GQueue))};
        }
    }
    task->decoded = arena_new();
}

void broadcast_close(struct task *task) {
    for (size_t i = 0; i < task->inbox_count; i++) {
        for (size_t j = 0; j < task->input_count; j++)
            g_queue_clear_full(&task->inboxes[i].waiting[j], (GDestroyNotify)g_bytes_unref);
    }
    arena_free(task->decoded);
    buffer_fini(&task->encoded);
}

static bool decode(struct task *task, const struct inbox *inbox, const struct input *input, struct text bytes,
                   struct broadcast *copy) {
    const struct broadcast_type *type = inbox->subscription->type;
    *copy =
        (struct broadcast){(uint32_t)input->end.next.sender, type->decode ? type->decode(bytes, task->decoded)
                                                             : bytes.size == type->plain_size ? bytes.data
                                                                                              : NULL};
    if (copy->event) return true;
    struct error err;
    error_set(&err, "a broadcast event of the type %s is damaged", type->name);
    job_state_fail(task->job_state, &err);
    return false;
}

static void deliver(struct task *task, const struct inbox *inbox, const struct broadcast *copies,
                    size_t count) {
    if (!inbox->stage->ended && !task->job_state->failed)
        inbox->subscription->handle(inbox->stage->self, copies, count);
    arena_reset(task->decoded);
}

static bool is_aligned(const struct task *task, const struct inbox *inbox, bool feedback) {
    bool some = false;
    for (size_t i = 0; i < task->input_count; i++) {
        if (task->inputs[i]->feedback != feedback) continue;
        if (!inbox->waiting[i].length && !task->inputs[i]->ended) return false;
        some |= inbox->waiting[i].length > 0;
    }
    return some;
}

static void deliver_aligned(struct task *task, const struct inbox *inbox, bool feedback) {
    while (is_aligned(task, inbox, feedback)) {
        struct broadcast *copies = arena_alloc(task->decoded, task->input_count * sizeof *copies);
        size_t count = 0;
        for (size_t i = 0; i < task->input_count; i++) {
            GBytes *bytes =
                task->inputs[i]->feedback == feedback ? g_queue_pop_head(&inbox->waiting[i]) : NULL;
            if (!bytes) continue;
            arena_own(task->decoded, bytes, (void (*)(void *))g_bytes_unref);
            count +=
                decode(task, inbox, task->inputs[i],
                       (struct text){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)}, &copies[count]);
        }
        deliver(task, inbox, copies, count);
    }
}

bool broadcast_receive(struct task *task, size_t input, const struct record *item) {
    const struct inbox *inbox = task->inboxes, *end = inbox + task->inbox_count;
    while (inbox < end && inbox->identity != item->rank[0]) inbox++;
    if (inbox == end) return false;
    struct broadcast copy;
    if (inbox->subscription->delivery == DELIVER_ALIGNED) {
        g_queue_push_tail(&inbox->waiting[input], g_bytes_new(item->data, item->size));
        deliver_aligned(task, inbox, task->inputs[input]->feedback);
    } else if (decode(task, inbox, task->inputs[input], (struct text){item->data, item->size}, &copy)) {
        deliver(task, inbox, &copy, 1);
    }
    return true;
}

void broadcast_realign(struct task *task, bool feedback) {
    for (size_t i = 0; i < task->inbox_count; i++) deliver_aligned(task, &task->inboxes[i], feedback);
}
