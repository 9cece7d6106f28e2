/* weir state */
#include <inttypes.h>

#include "cep/cli/flags/command.h"
#include "cep/cli/output/show.h"
#include "cep/config/config.h"
#include "cep/job/pipeline.h"
#include "cep/operators/match/backend.h"
#include "cep/operators/match/state.h"
#include "connectors/file/position.h"
#include "connectors/kafka/consumer/positions.h"
#include "connectors/sink/undelivered.h"
#include "streams/checkpoint/files.h"

static const char *time_text(const struct pipeline *pipeline, event_time time) {
    struct buffer text = {0};
    if (time <= TIME_MIN + 1) return "the start";
    time_format(&text, time);
    return keep_text(pipeline->shared.spec->arena, &text);
}

struct counting {
    const struct active_rules *rules;
    struct saved_counts *totals;
};

static void add_counts(void *context, struct saved_counts counts) {
    const struct counting *counting = context;
    for (size_t i = 0; i < counting->rules->count; i++) {
        if (counting->rules->members[i].serial != counts.serial) continue;
        counting->totals[i].keys += counts.keys;
        counting->totals[i].matches += counts.matches;
    }
}

static void show_rules(const struct pipeline *pipeline) {
    const struct active_rules *active_rules =
        rule_registry_pending_after(pipeline->shared.registry, 0)->active_rules;
    struct saved_counts *totals = alloc_zeroed(active_rules->count, sizeof *totals);
    checkpoint_count_keys(pipeline->opening.restored, add_counts, &(struct counting){active_rules, totals});
    for (size_t i = 0; i < active_rules->count; i++) {
        const struct member *member = &active_rules->members[i];
        show_line("rule %s, version %016" PRIx64 "%s: %" PRIu64 " key%s, %" PRIu64 " started match%s",
                  member->rule->ir->name, member->rule->version, member->retiring ? " (finishing)" : "",
                  totals[i].keys, plural(totals[i].keys), totals[i].matches,
                  totals[i].matches == 1 ? "" : "es");
    }
    free(totals);
}

static void show_updates(const struct pipeline *pipeline) {
    for (const struct update *update = rule_registry_pending_after(pipeline->shared.registry, 0); update;
         update = update_next(update)) {
        if (update->message)
            show_line("update from %s: due after %s", update->origin, time_text(pipeline, update->at));
        for (size_t i = 0; i < update->edit_count && update->number == 1; i++) {
            size_t rows = edition_size(update->edits[i].row.edition);
            show_line("table %s: %zu row%s", update->edits[i].variable->name, rows, plural(rows));
        }
    }
}

/* `watermark` may be NULL. */
static void show_position(const struct pipeline *pipeline, const char *name, int64_t partition, int64_t next,
                          const event_time *watermark) {
    show_line("%s[%" PRId64 "]: next offset %" PRId64 "%s%s", name, partition, next < 0 ? 0 : next,
              watermark ? ", watermark " : "", watermark ? time_text(pipeline, *watermark) : "");
}

static void show_positions(const struct pipeline *pipeline, const char *part, bool has_time) {
    struct position_reader reader = {.checkpoint = pipeline->opening.restored, .part = part};
    for (struct read_position position; position_next(&reader, &position);) {
        if (position.partition >= 0)
            show_position(pipeline, position.topic, position.partition, position.cursor.next,
                          has_time ? &position.watermark : NULL);
    }
}

static void show_file_positions(const struct pipeline *pipeline) {
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(pipeline->opening.restored, "files", &cursor, &wire);) {
        for (struct file_position position; file_position_load(&wire, &position);)
            show_position(pipeline, position.stream, position.partition, position.next, &position.watermark);
    }
}

static void show(const struct pipeline *pipeline) {
    const struct checkpoint *checkpoint = pipeline->opening.restored;
    const struct summary *summary = &pipeline->opening.summary;
    show_line("checkpoint %" PRIu64 " of job %s: format %u, %zu bytes, written at %s", checkpoint->number,
              summary->job, checkpoint->format,
              checkpoint->mapping.size + (size_t)checkpoint_file_bytes(checkpoint).all,
              time_text(pipeline, summary->written_at));
    show_line("matched up to %s", time_text(pipeline, summary->done));
    show_rules(pipeline);
    show_updates(pipeline);
    show_positions(pipeline, "topics", true);
    show_file_positions(pipeline);
    show_positions(pipeline, "control topics", false);
    struct undelivered_counts counts;
    uint64_t waiting = checkpoint_count_waiting(checkpoint);
    show_line("%" PRIu64 " event%s waiting for the watermark", waiting, plural(waiting));
    for (size_t cursor = 0; undelivered_next_saved(checkpoint, &cursor, &counts);)
        show_line("sink %s: %" PRIu64 " not known to be delivered, %" PRIu64 " parked", counts.sink,
                  counts.waiting, counts.parked);
}

static enum status state(const struct arguments *arguments) {
    struct job_spec *spec = command_spec(arguments, true);
    spec->log.clock = NULL;
    const char *config = argument_value(arguments, "config");
    if (arguments->operands.count + (config != NULL) > 1)
        return command_misused(arguments, "name either a state folder or a config");
    struct diagnostics diagnostics = {0};
    if (arguments->operands.count) spec->state = arguments->operands.items[0];
    if (!spec->state) config_load(spec, config ? config : "weir.yaml", &diagnostics);
    if (!command_show(&diagnostics)) return STATUS_USAGE;
    if (!spec->state) return command_misused(arguments, "this config keeps no state");

    struct pipeline pipeline;
    struct checkpoint *checkpoint = NULL;
    struct error err;
    pipeline_init(&pipeline, spec);
    bool ok = store_open(&pipeline.store, spec->state, false, &err) &&
              store_load(&pipeline.store, &spec->log, &checkpoint, &err) &&
              (checkpoint || error_set(&err, "%s holds no checkpoint", spec->state)) &&
              coordinator_restore(pipeline.coordinator, spec, checkpoint, &err);
    if (ok) show(&pipeline);
    pipeline_fini(&pipeline);
    return ok ? STATUS_DONE : command_failed(&err);
}

static const struct flag flags[] = {
    {"config", 'c', "FILE", "take the folder from this config; default: weir.yaml"}, {0}};

const struct command state_command = {"state", "[FOLDER | -c weir.yaml]",
                                      "Check the latest checkpoint, and show what it holds", flags, state};
