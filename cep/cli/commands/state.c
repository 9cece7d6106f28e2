/* weir state */
#include <inttypes.h>

#include "cep/cli/flags/command.h"
#include "cep/config/config.h"
#include "cep/job/pipeline.h"
#include "connectors/file/position.h"
#include "connectors/kafka/consumer/positions.h"
#include "connectors/sink/outbox.h"
#include "patterns/engine/saved.h"

/* Names and topics are users' text, so lines go through the log. */
struct report {
    struct log out;
    struct pipeline pipeline;
    struct buffer time;
};

static const char *time_text(struct report *report, event_time time) {
    report->time.size = 0;
    if (time <= TIME_MIN + 1) return "the start";
    time_format(&report->time, time);
    return buffer_string(&report->time);
}

static void show_rules(struct report *report) {
    const struct checkpoint *checkpoint = report->pipeline.opening.restored;
    const struct active_rules *active_rules =
        rule_registry_pending_after(report->pipeline.shared.registry, 0)->active_rules;
    struct saved_counts *totals = alloc_zeroed(active_rules->count, sizeof *totals);
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(checkpoint, "matches", &cursor, &wire);) {
        while (wire_has_more(&wire)) {
            struct saved_counts counts = matcher_count_saved(&wire);
            for (size_t i = 0; i < active_rules->count; i++) {
                if (active_rules->members[i].serial == counts.serial)
                    totals[i] = (struct saved_counts){0, totals[i].keys + counts.keys,
                                                      totals[i].matches + counts.matches};
            }
        }
    }
    for (size_t i = 0; i < active_rules->count; i++) {
        const struct member *member = &active_rules->members[i];
        log_write(&report->out, LOG_INFO,
                  "rule %s, version %016" PRIx64 "%s: %" PRIu64 " key%s, %" PRIu64 " started match%s",
                  member->rule->ir->name, member->rule->version, member->retiring ? " (finishing)" : "",
                  totals[i].keys, plural(totals[i].keys), totals[i].matches,
                  totals[i].matches == 1 ? "" : "es");
    }
    free(totals);
}

static void show_updates(struct report *report) {
    for (const struct update *update = rule_registry_pending_after(report->pipeline.shared.registry, 0);
         update; update = update_next(update)) {
        if (update->message)
            log_write(&report->out, LOG_INFO, "update from %s: due after %s", update->origin,
                      time_text(report, update->at));
        for (size_t i = 0; i < update->edit_count && update->number == 1; i++) {
            size_t rows = edition_size(update->edits[i].row.edition);
            log_write(&report->out, LOG_INFO, "table %s: %zu row%s", update->edits[i].variable->name, rows,
                      plural(rows));
        }
    }
}

/* `watermark` may be NULL. */
static void show_position(struct report *report, const char *name, int64_t partition, int64_t next,
                          const event_time *watermark) {
    log_write(&report->out, LOG_INFO, "%s[%" PRId64 "]: next offset %" PRId64 "%s%s", name, partition,
              next < 0 ? 0 : next, watermark ? ", watermark " : "",
              watermark ? time_text(report, *watermark) : "");
}

static void show_positions(struct report *report, const char *part, bool has_time) {
    struct position_reader reader = {.checkpoint = report->pipeline.opening.restored, .part = part};
    for (struct read_position position; position_next(&reader, &position);) {
        if (position.partition >= 0)
            show_position(report, position.topic, position.partition, position.cursor.next,
                          has_time ? &position.watermark : NULL);
    }
}

static void show_file_positions(struct report *report) {
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(report->pipeline.opening.restored, "files", &cursor, &wire);) {
        for (struct file_position position; file_position_load(&wire, &position);)
            show_position(report, position.stream, position.partition, position.next, &position.watermark);
    }
}

static void show(struct report *report) {
    const struct checkpoint *checkpoint = report->pipeline.opening.restored;
    const struct summary *summary = &report->pipeline.opening.summary;
    log_write(&report->out, LOG_INFO, "checkpoint %" PRIu64 " of job %s: format %u, %zu bytes, written at %s",
              checkpoint->number, summary->job, checkpoint->format, checkpoint->mapping.size,
              time_text(report, summary->written_at));
    log_write(&report->out, LOG_INFO, "matched up to %s", time_text(report, summary->done));
    show_rules(report);
    show_updates(report);
    show_positions(report, "topics", true);
    show_file_positions(report);
    show_positions(report, "control topics", false);
    struct wire wire;
    uint64_t waiting = 0;
    for (size_t cursor = 0; checkpoint_next(checkpoint, "waiting", &cursor, &wire);) {
        for (; wire_has_more(&wire); waiting++) event_read(&wire);
    }
    log_write(&report->out, LOG_INFO, "%" PRIu64 " event%s waiting for the watermark", waiting,
              plural(waiting));
    for (size_t cursor = 0; checkpoint_next(checkpoint, OUTBOX_PART, &cursor, &wire);) {
        const char *sink = wire_get_string(&wire);
        log_write(&report->out, LOG_INFO, "sink %s: %" PRIu64 " not known to be delivered", sink,
                  wire_get(&wire));
    }
}

static enum status state(const struct arguments *arguments) {
    struct setup *setup = command_setup(arguments, true);
    setup->log.clock = NULL;
    const char *config = argument_value(arguments, "config");
    if (arguments->operands.count + (config != NULL) > 1)
        return command_misused(arguments, "name either a state folder or a config");
    struct diagnostics diagnostics = {0};
    if (arguments->operands.count) setup->state = arguments->operands.items[0];
    if (!setup->state) config_load(setup, config ? config : "weir.yaml", &diagnostics);
    if (!command_show(&diagnostics)) return STATUS_USAGE;
    if (!setup->state) return command_misused(arguments, "this config keeps no state");

    struct report report = {.out = {.file = stdout}};
    struct checkpoint *checkpoint = NULL;
    struct error err;
    pipeline_init(&report.pipeline, setup);
    struct store *store = &report.pipeline.store;
    bool ok = store_open(store, setup->state, false, &err) &&
              store_load(store, &setup->log, &checkpoint, &err) &&
              (checkpoint || error_set(&err, "%s holds no checkpoint", setup->state)) &&
              coordinator_restore(report.pipeline.coordinator, setup, checkpoint, &err);
    if (ok) show(&report);
    pipeline_fini(&report.pipeline);
    buffer_fini(&report.time);
    return ok ? STATUS_DONE : command_failed(&err);
}

static const struct flag flags[] = {
    {"config", 'c', "FILE", "take the folder from this config; default: weir.yaml"}, {0}};

const struct command state_command = {"state", "[FOLDER | -c weir.yaml]",
                                      "Check the latest checkpoint, and show what it holds", flags, state};
