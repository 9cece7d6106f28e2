/* The actions of `weir rules` that send an update. */
#include "base/report/source_file.h"
#include "cep/cli/client/rules.h"
#include "cep/cli/client/show.h"
#include "cep/updates/rule_files.h"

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

enum status rules_put(struct client *client, struct strings operands) {
    bool is_piped = strcmp(operands.items[0], "-") == 0;
    struct source source;
    struct diagnostics diagnostics = {0};
    if (source_read(&source, client->arena, is_piped ? "/dev/stdin" : operands.items[0], RULE_FILE_BYTES_MAX,
                    &diagnostics))
        diagnose_encoding(&diagnostics, &source);
    if (!command_show(&diagnostics)) return STATUS_USAGE;
    if (is_piped) source.path = "stdin";
    if (argument_value(client->arguments, "check")) return check(client, &source);
    return send_update(client,
                       json_pack("{ss ss%}", "op", "put", "source", source.text.data, source.text.size),
                       source.path, arena_printf(client->arena, "%s is put", source.path));
}

/* Each of these ops ends in an e. */
static enum status send_for_rule(struct client *client, const char *op, const char *name) {
    return send_update(client, json_pack("{ss ss}", "op", op, "rule", name), NULL,
                       arena_printf(client->arena, "%s is %sd", name, op));
}

enum status rules_remove(struct client *client, struct strings operands) {
    return send_for_rule(client, "delete", operands.items[0]);
}

enum status rules_enable(struct client *client, struct strings operands) {
    return send_for_rule(client, "enable", operands.items[0]);
}

enum status rules_disable(struct client *client, struct strings operands) {
    return send_for_rule(client, "disable", operands.items[0]);
}

enum status rules_set(struct client *client, struct strings operands) {
    const char *name = operands.items[0], *text = operands.items[1];
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    return send_update(
        client,
        json_pack("{ss ss so}", "op", "set", "param", name, "value", value ? value : json_string(text)), NULL,
        arena_printf(client->arena, "%s is %s", name, text));
}

enum status rules_unset(struct client *client, struct strings operands) {
    const char *name = operands.items[0];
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

enum status rules_roll_back(struct client *client, struct strings operands) {
    const char *name = operands.items[0], *version = operands.count > 1 ? operands.items[1] : "";
    const json_t *history = rules_history(client, name);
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
