/* The actions of `weir rules` that change nothing. */
#include <glib.h>

#include "cep/cli/client/rules.h"
#include "cep/cli/client/show.h"

static enum status list(struct client *client, const char *what, const struct heading *headings) {
    const json_t *answer = client_ask(client, arena_printf(client->arena, "/v1/%s", what), NULL, what);
    if (!answer) return client->failure;
    if (client->as_json) show_json(answer);
    if (!client->as_json) show_table(client->arena, json_object_get(answer, what), headings);
    return STATUS_DONE;
}

enum status rules_list(struct client *client, struct strings operands) {
    (void)operands;
    static const struct heading headings[] = {
        {"RULE", "name"},         {"VERSION", "version"},   {"ON", "enabled"},
        {"SEVERITY", "severity"}, {"EVENTS", "events"},     {"PARTIAL", "partial_matches"},
        {"ALERTS", "alerts"},     {"COST", "cost_seconds"}, {0}};
    return list(client, "rules", headings);
}

enum status rules_params(struct client *client, struct strings operands) {
    (void)operands;
    static const struct heading headings[] = {{"NAME", "name"}, {"KIND", "kind"}, {"VALUE", "value"}, {0}};
    return list(client, "params", headings);
}

static json_t *ask_about(struct client *client, const char *name, const char *part, const char *expected) {
    char *segment = g_uri_escape_string(name, NULL, false);
    arena_own(client->arena, segment, g_free);
    return client_ask(client, arena_printf(client->arena, "/v1/rules/%s%s", segment, part), NULL, expected);
}

json_t *rules_history(struct client *client, const char *name) {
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

enum status rules_show(struct client *client, struct strings operands) {
    static const struct heading headings[] = {
        {"CHANGE", "op"}, {"VERSION", "version"}, {"AT", "at"}, {"FROM", "origin"}, {0}};
    const char *name = operands.items[0];
    json_t *history = rules_history(client, name);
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
