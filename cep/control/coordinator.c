#include "cep/control/coordinator.h"

#include <inttypes.h>

#include "cep/control/messages.h"
#include "cep/control/parts.h"
#include "cep/state/saved_rules.h"
#include "cep/state/sent_marks.h"
#include "cep/updates/control_file.h"

struct coordinator *coordinator_new(struct rule_registry *registry, struct store *store,
                                    struct opening *opening, _Atomic uint64_t *gaps) {
    const struct job_spec *spec = rule_registry_spec(registry);
    struct coordinator *coordinator = g_new(struct coordinator, 1);
    *coordinator = (struct coordinator){.spec = spec,
                                        .registry = registry,
                                        .store = store,
                                        .opening = opening,
                                        .rule_history = rule_history_new(),
                                        .results = results_new(spec)};
    last_load_init(&coordinator->last_load, spec);
    coordinator->files = file_watcher_new(registry, &coordinator->last_load, coordinator->results);
    coordinator->topics = topic_reader_new(registry, &coordinator->last_load, coordinator->results, gaps);
    *opening = (struct opening){.restoring_since = clock_steady(clock_system())};
    summary_load(NULL, &opening->summary, NULL);
    return coordinator;
}

void coordinator_free(struct coordinator *coordinator) {
    messages_drain(&coordinator->submitted, NULL, NULL, "the job has failed");
    checkpointer_close(coordinator->checkpointer);
    topic_reader_free(coordinator->topics);
    results_free(coordinator->results);
    history_file_close(coordinator->history);
    rule_history_free(coordinator->rule_history);
    last_load_fini(&coordinator->last_load);
    checkpoint_free(coordinator->restored);
    g_free(coordinator);
}

/* ---- Before the first event. */

bool coordinator_restore(struct coordinator *coordinator, struct job_spec *spec,
                         struct checkpoint *checkpoint, struct error *err) {
    struct opening *opening = coordinator->opening;
    struct rule_registry *registry = coordinator->registry;
    opening->restored = coordinator->restored = checkpoint;
    saved_rules_add_streams(spec, checkpoint);
    if (!summary_load(checkpoint, &opening->summary, err) || !saved_rules_read(registry, checkpoint, err) ||
        !last_load_restore(&coordinator->last_load, registry, checkpoint, err) ||
        !rule_history_load(coordinator->rule_history, checkpoint, err))
        return false;
    opening->summary.job = arena_printf(spec->arena, "%s", opening->summary.job);
    rule_registry_not_before(registry, time_max(opening->summary.not_before, opening->summary.reached));
    opening->stream_numbers =
        saved_rules_map_streams(registry, checkpoint, spec->arena, &opening->stream_number_count);
    return true;
}

bool coordinator_resume(struct coordinator *coordinator, struct job_spec *spec, struct checkpoint *checkpoint,
                        struct error *err) {
    if (!checkpoint) {
        coordinator->opening->summary.job =
            arena_printf(spec->arena, "%08x%08x", g_random_int(), g_random_int());
        return true;
    }
    log_write(&spec->log, LOG_INFO, "restoring checkpoint %" PRIu64 " from %s", checkpoint->number,
              spec->state);
    return coordinator_restore(coordinator, spec, checkpoint, err);
}

bool coordinator_load_rules(struct coordinator *coordinator, struct diagnostics *diagnostics) {
    if (coordinator->restored)
        rule_registry_not_before(coordinator->registry, sent_marks_latest(coordinator->spec->state));
    return file_watcher_load_rules(coordinator->files, coordinator->restored != NULL, diagnostics);
}

void coordinator_complete_opening(struct coordinator *coordinator) {
    struct rule_registry *registry = coordinator->registry;
    struct opening *opening = coordinator->opening;
    struct update **updates =
        arena_alloc(coordinator->spec->arena, rule_registry_last_number(registry) * sizeof(struct update *));
    opening->routing = rule_registry_seal(registry);
    for (struct update *update = rule_registry_pending_after(registry, 0); update;
         update = update_next(update))
        updates[opening->update_count++] = update;
    opening->updates = updates;
}

bool coordinator_prepare(struct coordinator *coordinator, int cancel_fd, struct error *err) {
    const struct job_spec *spec = coordinator->spec;
    const struct summary *summary = &coordinator->opening->summary;
    if (spec->history_bytes && !(coordinator->history = history_file_open(spec, coordinator->restored != NULL,
                                                                          summary->history_position, err)))
        return false;
    results_use_history(coordinator->results, coordinator->history);
    if (spec->checkpoint_interval && !coordinator->restored) sent_marks_remove(spec->state);
    if (spec->live) rule_registry_go_live(coordinator->registry);
    if (!file_watcher_load_tables(coordinator->files, err)) return false;
    if (spec->checkpoint_interval && !(coordinator->checkpointer = checkpointer_open(
                                           spec, coordinator->store, coordinator->followers, err)))
        return false;
    uint64_t rejected = 0;
    if (!topic_reader_start(coordinator->topics, coordinator->restored, summary, cancel_fd, err) ||
        (spec->control_file && !control_file_load(coordinator->registry, &rejected, err)))
        return false;
    results_count_rejected(coordinator->results, rejected);
    coordinator_complete_opening(coordinator);
    return true;
}

/* ---- Questions and requests. */

bool coordinator_is_ready(const struct coordinator *coordinator) {
    return coordinator->is_ready;
}

void coordinator_ask_reload(struct coordinator *coordinator) {
    coordinator->is_reload_asked = true;
}

const char *coordinator_submit(struct coordinator *coordinator, struct text message, GAsyncQueue *replies) {
    if (stage_stopping(coordinator->stage)) return "the job is stopping";
    return messages_enqueue(&coordinator->submitted, message, replies)
               ? NULL
               : "too many updates are waiting for a checkpoint";
}

json_t *coordinator_history_of(const struct coordinator *coordinator, const char *rule) {
    return rule_history_of(coordinator->rule_history, rule);
}

GHashTable *coordinator_table_sizes(const struct coordinator *coordinator) {
    return checkpointer_table_sizes(coordinator->checkpointer);
}

uint64_t coordinator_rejected(const struct coordinator *coordinator) {
    return results_rejected(coordinator->results);
}

/* ---- In a cluster. */

void coordinator_lead(struct coordinator *coordinator, struct followers *followers) {
    coordinator->followers = followers;
    followers->mirror = (struct mirror){0, catalog_size(rule_registry_catalog(coordinator->registry)),
                                        rule_registry_last_number(coordinator->registry)};
}

void coordinator_require_table_file(struct coordinator *coordinator, size_t table) {
    file_watcher_require_table(coordinator->files, table);
}

void coordinator_note_launch(struct coordinator *coordinator) {
    coordinator->is_ready = true;
}

void coordinator_note_barrier(struct coordinator *coordinator) {
    checkpoint_free(g_steal_pointer(&coordinator->restored));
}
