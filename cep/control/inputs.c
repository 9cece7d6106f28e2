/* Takes in control messages, and prepares the coordinator for the first event. */

#include "cep/control/coordinator.h"
#include "cep/rules/control_file.h"
#include "cep/rules/message.h"
#include "cep/state/sent.h"

void coordinator_take_message(struct coordinator *coordinator, struct text text, const char *origin,
                              GAsyncQueue *replies) {
    struct diagnostics diagnostics = {0};
    event_time at = TIME_MIN;
    json_t *message = message_parse(text, &at, &diagnostics);
    struct update *update =
        message ? message_commit(coordinator->registry, message, at, origin, &diagnostics) : NULL;
    if (update) {
        update->replies = replies;
        if (replies)
            arena_own(update->arena, g_async_queue_ref(replies), (void (*)(void *))g_async_queue_unref);
        rule_registry_merge_rows(coordinator->registry, text_without_bom(text));
    } else {
        json_t *reply = reject_update(coordinator, message, origin, diagnostics_plain_text(&diagnostics));
        if (replies) g_async_queue_push(replies, reply);
        if (!replies) json_decref(reply);
    }
    json_decref(message);
    diagnostics_fini(&diagnostics);
}

/* ---- The API. */

struct submitted {
    GAsyncQueue *replies;
    size_t size;
    char message[];
};

const char *coordinator_submit(struct coordinator *coordinator, struct text message, GAsyncQueue *replies) {
    enum { SUBMITTED_MAX = 128 };
    if (stage_stopping(coordinator->stage)) return "the job is stopping";
    if (coordinator->submitted.length == SUBMITTED_MAX)
        return "too many updates are waiting for a checkpoint";
    struct submitted *submitted = alloc_bytes(sizeof *submitted + message.size);
    *submitted = (struct submitted){g_async_queue_ref(replies), message.size};
    memcpy(submitted->message, message.data, message.size);
    g_queue_push_tail(&coordinator->submitted, submitted);
    return NULL;
}

void coordinator_read_submitted(struct coordinator *coordinator, const char *refusal) {
    for (struct submitted *next; (next = g_queue_pop_head(&coordinator->submitted)); free(next)) {
        if (refusal) g_async_queue_push(next->replies, json_string(refusal));
        if (!refusal)
            coordinator_take_message(coordinator, (struct text){next->message, next->size}, "the API",
                                     next->replies);
        g_async_queue_unref(next->replies);
    }
}

/* ---- Before the first event. */

void coordinator_list_opening(struct coordinator *coordinator) {
    struct rule_registry *registry = coordinator->registry;
    rule_registry_seal(registry);
    struct update **updates =
        arena_alloc(coordinator->setup->arena, registry->pending.length * sizeof(struct update *));
    for (const GList *link = registry->pending.head; link; link = link->next)
        updates[coordinator->opening.update_count++] = link->data;
    coordinator->opening.updates = updates;
    coordinator->opening.restored = coordinator->restored;
    coordinator->opening.routing = registry->routing;
    coordinator->opening.summary = coordinator->summary;
    coordinator->offered = registry->update_count;
    coordinator->safe = coordinator->setup->checkpoint_interval ? registry->update_count : UINT64_MAX;
}

bool coordinator_prepare(struct coordinator *coordinator, int cancel_fd, struct error *err) {
    const struct setup *setup = coordinator->setup;
    if (setup->keeps_history && !history_open(coordinator, err)) return false;
    if (setup->checkpoint_interval && !coordinator->restored) sent_marks_remove(setup->state);
    coordinator->registry->has_read_tables = setup->live;
    if (!load_table_files(coordinator, err)) return false;
    if (setup->checkpoint_interval && setup->topic_count &&
        !committer_open(&coordinator->committer, &setup->kafka, &setup->log, err))
        return false;
    if (!coordinator_open_topics(coordinator, cancel_fd, err)) return false;
    if (setup->control_file && !control_file_load(coordinator->registry, &coordinator->rejected, err))
        return false;
    coordinator_list_opening(coordinator);
    return true;
}
