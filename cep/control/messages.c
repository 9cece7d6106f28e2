#include "cep/control/messages.h"

#include "cep/updates/message.h"

void messages_commit(struct rule_registry *registry, struct results *results, struct text text,
                     const char *origin, GAsyncQueue *replies) {
    struct diagnostics diagnostics = {0};
    event_time at = TIME_MIN;
    json_t *message = message_parse(text, &at, &diagnostics);
    struct update *update = message ? message_commit(registry, message, at, origin, &diagnostics) : NULL;
    if (update) {
        update->replies = replies;
        if (replies)
            arena_own(update->arena, g_async_queue_ref(replies), (void (*)(void *))g_async_queue_unref);
        rule_registry_merge_rows(registry, text_without_bom(text));
    } else {
        results_reject(results, message, origin, diagnostics_plain_text(&diagnostics), replies);
    }
    json_decref(message);
    diagnostics_fini(&diagnostics);
}

struct submitted {
    GAsyncQueue *replies;
    size_t size;
    char message[];
};

bool messages_enqueue(GQueue *queue, struct text message, GAsyncQueue *replies) {
    enum { SUBMITTED_MAX = 128 };
    if (queue->length == SUBMITTED_MAX) return false;
    struct submitted *submitted = alloc_bytes(sizeof *submitted + message.size);
    *submitted = (struct submitted){g_async_queue_ref(replies), message.size};
    memcpy(submitted->message, message.data, message.size);
    g_queue_push_tail(queue, submitted);
    return true;
}

void messages_drain(GQueue *queue, struct rule_registry *registry, struct results *results,
                    const char *refusal) {
    for (struct submitted *next; (next = g_queue_pop_head(queue)); free(next)) {
        if (refusal) {
            g_async_queue_push(next->replies, json_string(refusal));
        } else {
            messages_commit(registry, results, (struct text){next->message, next->size}, "the API",
                            next->replies);
        }
        g_async_queue_unref(next->replies);
    }
}
