/* weir rules */
#include <glib.h>

#include "base/report/source_file.h"
#include "cep/cli/client/actions.h"
#include "cep/cli/output/show.h"
#include "cep/updates/rule_files.h"

/* ---- Actions that change nothing */

static enum status list(struct client *client, const char *what, const struct heading *headings) {
    const json_t *answer = client_ask(client, arena_printf(client->arena, "/v1/%s", what), NULL, what);
    if (!answer) return client->failure;
    if (client->as_json) show_json(answer);
    if (!client->as_json) show_table(client->arena, json_object_get(answer, what), headings);
    return STATUS_DONE;
}

static enum status list_rules(struct client *client) {
    static const struct heading headings[] = {
        {"RULE", "name"},         {"VERSION", "version"},   {"ON", "enabled"},
        {"SEVERITY", "severity"}, {"EVENTS", "events"},     {"PARTIAL", "partial_matches"},
        {"ALERTS", "alerts"},     {"COST", "cost_seconds"}, {0}};
    return list(client, "rules", headings);
}

static enum status list_params(struct client *client) {
    static const struct heading headings[] = {{"NAME", "name"}, {"KIND", "kind"}, {"VALUE", "value"}, {0}};
    return list(client, "params", headings);
}

static json_t *ask_about(struct client *client, const char *name, const char *part, const char *expected) {
    return client_ask(client,
                      arena_printf(client->arena, "/v1/rules/%s%s", client_escape(client, name), part), NULL,
                      expected);
}

static json_t *history_of(struct client *client, const char *name) {
    return json_object_get(ask_about(client, name, "/history", "history"), "history");
}

static void show_rule(struct arena *arena, const json_t *rule) {
    static const struct heading facts[] = {
        {"rule", "name"}, {"version", "version"},         {"on", "enabled"},    {"events", "events"},
        {"keys", "keys"}, {"partial", "partial_matches"}, {"alerts", "alerts"}, {"cost", "cost_seconds"}};
    static const struct heading steps[] = {
        {"STEP", "name"}, {"MET IT", "events"}, {"WAITING", "partial_matches"}, {0}};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        show_line("%-10s %s", facts[i].title, member_text(arena, rule, facts[i].member));
    if (json_array_size(json_object_get(rule, "finishing")))
        show_line("%-10s %s", "finishing", member_text(arena, rule, "finishing"));
    show_unseen_fields(rule);
    putchar('\n');
    show_text(stdout, member_text(arena, rule, "source"));
    if (!json_array_size(json_object_get(rule, "steps"))) return;
    putchar('\n');
    show_table(arena, json_object_get(rule, "steps"), steps);
}

static enum status show_with_history(struct client *client) {
    static const struct heading headings[] = {
        {"CHANGE", "op"}, {"VERSION", "version"}, {"AT", "at"}, {"FROM", "origin"}, {0}};
    const char *name = client_operand(client, 1);
    json_t *history = history_of(client, name);
    if (!history) return client->failure;
    bool is_deleted = strcmp(member_text(client->arena, json_array_get(history, 0), "op"), "delete") == 0;
    json_t *rule = is_deleted ? json_pack("{ss sb}", "name", name, "deleted", true)
                              : json_incref(ask_about(client, name, "", "source"));
    if (!rule) return client->failure;
    if (client->as_json) {
        json_object_set(rule, "history", history);
        show_json(rule);
    } else {
        if (is_deleted) show_line("%s is deleted; `weir rules rollback %s` brings it back", name, name);
        if (!is_deleted) show_rule(client->arena, rule);
        putchar('\n');
        show_table(client->arena, history, headings);
    }
    json_decref(rule);
    return STATUS_DONE;
}

/* ---- Actions that send an update */

/* The service calls every text `source`. `path` may be NULL. */
static void show_diagnostics(struct client *client, const json_t *text, const char *path) {
    char **lines = g_strsplit(json_is_string(text) ? json_string_value(text) : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *shown = *line;
        if (g_str_has_prefix(shown, "source:")) {
            shown = arena_printf(client->arena, "%s%s", path ? path : "source", strchr(shown, ':'));
        } else if (*shown && *shown != ' ' && !g_str_has_prefix(shown, "weir: ")) {
            shown = arena_printf(client->arena, "weir: %s", shown);
        }
        show_text(stderr, shown);
    }
    g_strfreev(lines);
}

/* Takes the message over. `done` says what has happened if it is accepted. */
static enum status send_update(struct client *client, json_t *message, const char *path, const char *done) {
    const char *at = argument_value(client->arguments, "at");
    if (at) json_object_set_new(message, "at", json_string(at));
    if (argument_value(client->arguments, "drop")) json_object_set_new(message, "state", json_string("drop"));
    const json_t *reply = client_ask(client, "/v1/updates", message, "status");
    if (!reply) return client->failure;
    struct text status = text_of(member_text(client->arena, reply, "status"));
    if (client->as_json) show_json(reply);
    show_diagnostics(client, json_object_get(reply, text_is(status, "rejected") ? "error" : "warnings"),
                     path);
    if (text_is(status, "rejected")) return STATUS_USAGE;
    if (!text_is(status, "accepted")) {
        fputs("weir: no checkpoint holds the update yet; it may still apply, and the log will say\n", stderr);
        return STATUS_NEEDS_A_LOOK;
    }
    const char *effective = json_string_value(json_object_get(reply, "at"));
    if (!client->as_json)
        show_line("%s, %s%s", done, effective ? "for events after " : "from the first event",
                  effective ? effective : "");
    return STATUS_DONE;
}

static enum status check(struct client *client, const struct source *source) {
    const json_t *answer = client_ask(
        client, "/v1/check", json_pack("{ss%}", "source", source->text.data, source->text.size), "errors");
    if (!answer) return client->failure;
    if (client->as_json) show_json(answer);
    show_diagnostics(client, json_object_get(answer, "diagnostics"), source->path);
    if (json_integer_value(json_object_get(answer, "errors"))) return STATUS_USAGE;
    if (!client->as_json) show_line("%s is fit to put; nothing was changed", source->path);
    return STATUS_DONE;
}

static enum status put(struct client *client) {
    bool is_piped = strcmp(client_operand(client, 1), "-") == 0;
    struct source source;
    struct diagnostics diagnostics = {0};
    if (source_read(&source, client->arena, is_piped ? "/dev/stdin" : client_operand(client, 1),
                    RULE_FILE_BYTES_MAX, &diagnostics))
        diagnose_encoding(&diagnostics, &source);
    if (!command_show(&diagnostics)) return STATUS_USAGE;
    if (is_piped) source.path = "stdin";
    if (argument_value(client->arguments, "check")) return check(client, &source);
    return send_update(client,
                       json_pack("{ss ss%}", "op", "put", "source", source.text.data, source.text.size),
                       source.path, arena_printf(client->arena, "%s is put", source.path));
}

/* The actions rm, enable and disable. Each of their ops ends in an e. */
static enum status change_rule(struct client *client) {
    const char *op = strcmp(client_operand(client, 0), "rm") == 0 ? "delete" : client_operand(client, 0),
               *name = client_operand(client, 1);
    return send_update(client, json_pack("{ss ss}", "op", op, "rule", name), NULL,
                       arena_printf(client->arena, "%s is %sd", name, op));
}

static enum status set_param(struct client *client) {
    const char *name = client_operand(client, 1), *text = client_operand(client, 2);
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    return send_update(
        client,
        json_pack("{ss ss so}", "op", "set", "param", name, "value", value ? value : json_string(text)), NULL,
        arena_printf(client->arena, "%s is %s", name, text));
}

static enum status unset(struct client *client) {
    const char *name = client_operand(client, 1);
    return send_update(client, json_pack("{ss ss}", "op", "remove", "param", name), NULL,
                       arena_printf(client->arena, "%s is removed", name));
}

/* The newest put of a text that is not in force, and whose version starts with `version`. */
static const json_t *find_earlier(struct arena *arena, const json_t *history, const char *version) {
    const json_t *in_force = NULL;
    for (size_t i = 0; i < json_array_size(history); i++) {
        const json_t *change = json_array_get(history, i), *source = json_object_get(change, "source");
        if (!in_force && strcmp(member_text(arena, change, "op"), "delete") == 0) in_force = json_null();
        if (!in_force) in_force = source;
        if (json_is_string(source) && !json_equal(source, in_force) &&
            g_str_has_prefix(member_text(arena, change, "version"), version))
            return change;
    }
    return NULL;
}

static enum status roll_back(struct client *client) {
    const char *name = client_operand(client, 1), *version = client_operand(client, 2);
    const json_t *history = history_of(client, name);
    if (!history) return client->failure;
    const json_t *earlier = find_earlier(client->arena, history, version);
    if (!earlier) {
        log_write(&(struct log){.file = stderr}, LOG_ERROR,
                  "weir: %s has no earlier text%s%s; `weir rules show %s` lists its history", name,
                  *version ? " of version " : "", version, name);
        return STATUS_USAGE;
    }
    return send_update(client,
                       json_pack("{ss sO}", "op", "put", "source", json_object_get(earlier, "source")), NULL,
                       arena_printf(client->arena, "%s is back at version %s", name,
                                    member_text(client->arena, earlier, "version")));
}

/* ---- Choosing the action */

static const struct subcommand actions[] = {
    {"ls", "nothing more", 0, 0, {0}, .run = list_rules},
    {"show", "a rule's name", 1, 1, {0}, .run = show_with_history},
    {"put", "one file, or - for standard input", 1, 1, {"check", "drop"}, .run = put, true},
    {"rm", "a rule's name", 1, 1, {0}, .run = change_rule},
    {"enable", "a rule's name", 1, 1, {"at"}, .run = change_rule},
    {"disable", "a rule's name", 1, 1, {"at"}, .run = change_rule},
    {"params", "nothing more", 0, 0, {0}, .run = list_params},
    {"set", "a param's name and its value", 2, 2, {"at"}, .run = set_param},
    {"unset", "the name of a param, set or table", 1, 1, {0}, .run = unset},
    {"rollback", "a rule's name, and perhaps a version", 1, 2, {"drop"}, .run = roll_back},
};

static enum status rules(const struct arguments *arguments) {
    const char *at = argument_value(arguments, "at");
    if (at && !g_str_is_ascii(at))
        return command_misused(arguments, "--at takes a time like 2026-01-05T10:00:00Z");
    return client_run_action(arguments, actions, COUNT_OF(actions), NULL);
}

static const struct flag flags[] = {
    CLIENT_FLAGS,
    {"at", 0, "TIME", "enable, disable, set: schedule it for this event time"},
    {"check", 0, NULL, "put: only report what is wrong"},
    {"drop", 0, NULL, "put, rollback: drop started matches, instead of letting them finish"},
    {0},
};

const struct command rules_command = {
    "rules",
    "ACTION [options]\n"
    "  ls                       the rules, with their counts\n"
    "  show RULE                its text, its steps and its history\n"
    "  put FILE                 add or replace the rules in a file\n"
    "  rm RULE                  delete it\n"
    "  enable RULE              switch it on\n"
    "  disable RULE             switch it off\n"
    "  params                   the params and sets, with their values\n"
    "  set PARAM VALUE          change one\n"
    "  unset NAME               remove a param, set or table that no rule names\n"
    "  rollback RULE [VERSION]  put an earlier text again",
    "List and change the rules of the running service", flags, rules};
