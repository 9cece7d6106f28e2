/* weir status */
#include "cep/cli/client/client.h"
#include "cep/cli/output/show.h"

static void show_verdict(const struct client *client, const json_t *status) {
    const json_t *problems = json_object_get(status, "problems");
    size_t count = json_array_size(problems);
    const char *verdict =
        json_is_true(json_object_get(status, "ready")) ? "is healthy" : "is starting or stopping";
    if (count) verdict = arena_printf(client->arena, "has %zu problem%s:", count, plural(count));
    show_line("weir %s at %s %s", member_text(client->arena, status, "version"), client->url, verdict);
    for (size_t i = 0; i < count; i++) {
        const char *sentence = json_string_value(json_array_get(problems, i));
        if (sentence) show_line("  - %s", sentence);
    }
}

static void show_summary(struct arena *arena, const json_t *status) {
    const json_t *time = json_object_get(status, "time"), *holder = json_object_get(time, "held_by"),
                 *totals = json_object_get(status, "totals"),
                 *checkpoint = json_object_get(status, "checkpoint");
    putchar('\n');
    show_line("started     %s", member_text(arena, status, "started_at"));
    const json_t *nodes = json_object_get(json_object_get(status, "cluster"), "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        show_line("%-11s %s, with %s of the slots", i ? "worker" : "leader",
                  member_text(arena, json_array_get(nodes, i), "address"),
                  member_text(arena, json_array_get(nodes, i), "slots"));
    if (json_is_string(json_object_get(time, "matched_until"))) {
        show_line("time        matched until %s, %s behind the clock",
                  member_text(arena, time, "matched_until"), member_text(arena, time, "behind_seconds"));
    } else {
        show_line("time        has not started");
    }
    if (json_is_object(holder))
        show_line("held by     %s, of the source %s", member_text(arena, holder, "name"),
                  member_text(arena, holder, "source"));
    show_line("events      %s, with %s late and %s rejected", member_text(arena, totals, "events"),
              member_text(arena, totals, "late"), member_text(arena, totals, "rejected"));
    show_line("rules       %s, with %s partial matches and %s shed", member_text(arena, totals, "rules"),
              member_text(arena, totals, "partial_matches"), member_text(arena, totals, "shed_matches"));
    show_line("alerts      %s", member_text(arena, totals, "alerts"));
    if (json_is_string(json_object_get(checkpoint, "stored_at"))) {
        show_line("checkpoint  %s bytes at %s, in %s; %s failed", member_text(arena, checkpoint, "bytes"),
                  member_text(arena, checkpoint, "stored_at"),
                  member_text(arena, checkpoint, "duration_seconds"),
                  member_text(arena, checkpoint, "failures"));
    } else {
        show_line("checkpoint  %s", json_is_object(checkpoint) ? "none yet" : "none are kept");
    }
}

/* Gives each source the texts for its table. */
static void describe_disorder(struct arena *arena, json_t *source) {
    const json_t *buckets = json_object_get(source, "disorder");
    struct buffer text = {0};
    for (size_t i = 0; i < json_array_size(buckets); i++) {
        const json_t *bucket = json_array_get(buckets, i);
        buffer_printf(&text, "%s%s ", i ? ", " : "", member_text(arena, bucket, "events"));
        if (json_is_null(json_object_get(bucket, "up_to_seconds"))) {
            buffer_add_string(&text, "over 1d");
        } else {
            buffer_printf(&text, "up to %s", member_text(arena, bucket, "up_to_seconds"));
        }
    }
    json_object_set_new(source, "disorder", json_string(text.size ? buffer_string(&text) : "none"));
    if (json_is_null(json_object_get(source, "lateness_needed_seconds")))
        json_object_set_new(source, "lateness_needed_seconds", json_string("over 1d"));
    buffer_fini(&text);
}

static void show_parts(struct arena *arena, const json_t *status) {
    static const struct {
        const char *member;
        struct heading headings[8];
    } tables[] = {
        /* clang-format off */
        {"sources", {{"SOURCE", "name"}, {"EVENTS", "events"}, {"LATE", "late"},
                     {"LATENESS FOR 99.9%", "lateness_needed_seconds"}, {"OUT OF ORDER", "disorder"}}},
        {"partitions", {{"PARTITION", "name"}, {"SOURCE", "source"}, {"WATERMARK", "watermark"}, {"LAG", "lag"},
                        {"EVENTS", "events"}, {"LATE", "late"}, {"REJECTED", "rejected"}}},
        {"operators", {{"OPERATOR", "name"}, {"IN", "records_in"}, {"OUT", "records_out"},
                       {"BLOCKED", "blocked_seconds"}}},
        {"sinks", {{"SINK", "name"}, {"UP", "up"}, {"DELIVERED", "delivered"}, {"WAITING", "undelivered"},
                   {"PARKED", "parked"}, {"FAILURES", "failures"}, {"DROPPED", "dropped"}}},
        /* clang-format on */
    };
    const json_t *partitions = json_object_get(status, "partitions");
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        json_t *partition = json_array_get(partitions, i);
        if (json_is_true(json_object_get(partition, "ended")))
            json_object_set_new(partition, "watermark", json_string("ended"));
    }
    const json_t *sources = json_object_get(status, "sources");
    for (size_t i = 0; i < json_array_size(sources); i++)
        describe_disorder(arena, json_array_get(sources, i));
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const json_t *rows = json_object_get(status, tables[i].member);
        if (!json_array_size(rows)) continue;
        putchar('\n');
        show_table(arena, rows, tables[i].headings);
    }
}

static enum status ask(struct client *client) {
    const json_t *status = client_ask(client, "/v1/status", NULL, "healthy");
    if (!status) return STATUS_FAILED;
    if (client->as_json) {
        show_json(status);
    } else {
        show_verdict(client, status);
        show_unseen_fields(status);
        show_summary(client->arena, status);
        show_parts(client->arena, status);
    }
    bool is_well =
        json_is_true(json_object_get(status, "healthy")) && json_is_true(json_object_get(status, "ready"));
    return is_well ? STATUS_DONE : STATUS_NEEDS_A_LOOK;
}

static enum status status(const struct arguments *arguments) {
    if (arguments->operands.count)
        return command_misused(arguments, "unexpected `%s`; name the service with --url or -c",
                               arguments->operands.items[0]);
    return client_run(arguments, ask);
}

static const struct flag flags[] = {CLIENT_FLAGS, {0}};

const struct command status_command = {"status", "[--url URL | -c weir.yaml] [options]",
                                       "Show whether the running service is healthy, and what holds it back",
                                       flags, status};
