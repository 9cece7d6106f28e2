/* weir sinks */
#include <glib.h>

#include "cep/cli/client/actions.h"
#include "cep/cli/output/show.h"
#include "cep/rules/json.h"

/* Takes the body over. With --json it prints the answer. */
static const json_t *ask_about(struct client *client, const char *part, json_t *body, const char *expected) {
    const char *name = client_escape(client, client_operand(client, 1));
    const json_t *answer =
        client_ask(client, arena_printf(client->arena, "/v1/sinks/%s/%s", name, part), body, expected);
    if (answer && client->as_json) show_json(answer);
    return answer;
}

static uint64_t count_in(const json_t *object, const char *member) {
    return (uint64_t)json_integer_value(json_object_get(object, member));
}

/* Leaves `sequence` alone if the flag is absent. */
static bool read_sequence(const struct client *client, uint64_t *sequence) {
    const char *text = argument_value(client->arguments, "from");
    if (!text || g_ascii_string_to_unsigned(text, 10, 1, INT64_MAX, sequence, NULL)) return true;
    command_misused(client->arguments, "--from takes a sequence, which is a whole number from 1 up");
    return false;
}

static void show_sinks(struct arena *arena, const json_t *answer) {
    static const struct heading sinks[] = {{"SINK", "name"},
                                           {"UP", "up"},
                                           {"DELIVERED", "delivered"},
                                           {"WAITING", "undelivered"},
                                           {"SINCE", "waiting_since"},
                                           {"PARKED", "parked"},
                                           {"FAILURES", "failures"},
                                           {"DROPPED", "dropped"},
                                           {0}};
    static const struct heading removed[] = {
        {"REMOVED SINK", "name"}, {"WAITING", "undelivered"},   {"FROM", "first"},
        {"PARKED", "parked"},     {"KEPT UNTIL", "kept_until"}, {0}};
    const json_t *log = json_object_get(answer, "log");
    show_table(arena, json_object_get(answer, "sinks"), sinks);
    if (json_array_size(json_object_get(answer, "removed"))) {
        putchar('\n');
        show_table(arena, json_object_get(answer, "removed"), removed);
    }
    putchar('\n');
    if (count_in(log, "first") > count_in(log, "latest")) {
        show_line("the log is empty");
    } else {
        show_line("the log has the sequences %s to %s", member_text(arena, log, "first"),
                  member_text(arena, log, "latest"));
    }
}

static enum status list(struct client *client) {
    const json_t *answer = client_ask(client, "/v1/sinks", NULL, "sinks");
    if (!answer) return client->failure;
    if (client->as_json) show_json(answer);
    if (!client->as_json) show_sinks(client->arena, answer);
    return STATUS_DONE;
}

static void add_message(json_t *row) {
    const char *body = json_string_value(json_object_get(row, "body"));
    json_t *alert = json_loads(body ? body : "", JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    if (json_object_get(alert, "message")) json_object_set(row, "message", json_object_get(alert, "message"));
    json_decref(alert);
}

static enum status list_parked(struct client *client) {
    static const struct heading headings[] = {{"SEQUENCE", "sequence"}, {"LOGGED", "logged_at"},
                                              {"RULE", "rule"},         {"REFUSED WITH", "refusal"},
                                              {"MESSAGE", "message"},   {0}};
    uint64_t from = 1;
    if (!read_sequence(client, &from)) return STATUS_USAGE;
    const json_t *answer = ask_about(
        client, arena_printf(client->arena, "parked?after=%" G_GUINT64_FORMAT, from - 1), NULL, "parked");
    if (!answer) return client->failure;
    if (client->as_json) return STATUS_DONE;
    const json_t *rows = json_object_get(answer, "parked");
    for (size_t i = 0; i < json_array_size(rows); i++) add_message(json_array_get(rows, i));
    show_table(client->arena, rows, headings);
    if (json_array_size(rows) < count_in(answer, "total"))
        show_line("these are %zu of %s; --from starts at another sequence", json_array_size(rows),
                  member_text(client->arena, answer, "total"));
    return STATUS_DONE;
}

static enum status skip(struct client *client) {
    bool is_parked = argument_value(client->arguments, "parked");
    const json_t *answer = ask_about(client, "skip", json_pack("{sb}", "parked", is_parked), "skipped");
    if (!answer) return client->failure;
    if (!client->as_json)
        show_line("%s has skipped %s %salert%s", client_operand(client, 1),
                  member_text(client->arena, answer, "skipped"), is_parked ? "parked " : "",
                  plural(count_in(answer, "skipped")));
    return STATUS_DONE;
}

/* NULL after a mistake has been reported. */
static json_t *what_to_resend(const struct client *client) {
    const struct arguments *arguments = client->arguments;
    bool is_parked = argument_value(arguments, "parked");
    uint64_t from = 0;
    event_time since = TIME_MIN;
    struct error err;
    if (!read_sequence(client, &from)) return NULL;
    if (!argument_moment(arguments, "since", clock_wall(clock_system()), &since, &err)) {
        command_misused(arguments, "%s", err.message);
        return NULL;
    }
    if (is_parked + (from != 0) + (since != TIME_MIN) != 1) {
        command_misused(arguments, "`resend` takes one of --parked, --since and --from");
        return NULL;
    }
    if (is_parked) return json_pack("{sb}", "parked", true);
    return from ? json_pack("{sI}", "from", (json_int_t)from)
                : json_pack("{so}", "since", json_of_time(since));
}

static enum status resend(struct client *client) {
    json_t *body = what_to_resend(client);
    if (!body) return STATUS_USAGE;
    const json_t *answer = ask_about(client, "resend", body, "status");
    if (!answer) return client->failure;
    if (client->as_json) return STATUS_DONE;
    if (json_object_get(answer, "parked")) {
        show_line("%s is sending %s parked alert%s again", client_operand(client, 1),
                  member_text(client->arena, answer, "parked"), plural(count_in(answer, "parked")));
    } else {
        show_line("%s is sending its alerts from the sequence %s on", client_operand(client, 1),
                  member_text(client->arena, answer, "from"));
    }
    return STATUS_DONE;
}

static const struct subcommand actions[] = {
    {"ls", "nothing more", 0, 0, {0}, .run = list},
    {"parked", "a sink's name", 1, 1, {"from"}, .run = list_parked},
    {"skip", "a sink's name", 1, 1, {"parked"}, .run = skip},
    {"resend", "a sink's name", 1, 1, {"parked", "since", "from"}, .run = resend},
};

static enum status sinks(const struct arguments *arguments) {
    return client_run_action(arguments, actions, COUNT_OF(actions), "ls");
}

static const struct flag flags[] = {
    CLIENT_FLAGS,
    {"parked", 0, NULL, "skip, resend: the alerts that the receiver has refused"},
    {"since", 0, "TIME", "resend: all that were logged since then, such as 2026-01-05T10:00:00Z or -2h"},
    {"from", 0, "SEQUENCE", "resend, parked: all from this one on"},
    {0},
};

const struct command sinks_command = {
    "sinks",
    "[ACTION] [options]\n"
    "  ls           the sinks, with what waits and what is parked; the default\n"
    "  parked SINK  the alerts that its receiver has refused\n"
    "  skip SINK    give up the alerts that wait, or all those of a removed sink\n"
    "  resend SINK  send the parked alerts again, or a part of the log",
    "List the sinks of the running service, and skip or resend their alerts", flags, sinks};
