#include "cep/cli/client/actions.h"

#include <glib.h>

const char *client_operand(const struct client *client, size_t number) {
    return number < client->arguments->operands.count ? client->arguments->operands.items[number] : "";
}

const char *client_escape(const struct client *client, const char *name) {
    char *segment = g_uri_escape_string(name, NULL, false);
    arena_own(client->arena, segment, g_free);
    return segment;
}

static enum status report_unknown(const struct arguments *arguments, const struct subcommand *actions,
                                  size_t count, const char *word) {
    struct nearest nearest = {.word = text_of(word)};
    for (size_t i = 0; i < count; i++) nearest_offer(&nearest, actions[i].name);
    if (nearest.best)
        return command_misused(arguments, "unknown action `%s`; did you mean `%s`?", word, nearest.best);
    return command_misused(arguments, "unknown action `%s`", word);
}

enum status client_run_action(const struct arguments *arguments, const struct subcommand *actions,
                              size_t count, const char *usual) {
    struct strings operands = arguments->operands.count ? arguments->operands : (struct strings){&usual, 1};
    if (!operands.items[0]) return command_misused(arguments, "name an action");
    const struct subcommand *action = actions, *end = actions + count;
    while (action < end && strcmp(action->name, operands.items[0]) != 0) action++;
    if (action == end) return report_unknown(arguments, actions, count, operands.items[0]);
    if (operands.count <= action->least || operands.count > action->most + 1)
        return command_misused(arguments, "`%s` takes %s", action->name, action->operands);
    for (const struct subcommand *other = actions; other < end; other++) {
        for (const char *const *flag = other->flags; *flag; flag++) {
            if (argument_value(arguments, *flag) && !g_strv_contains(action->flags, *flag))
                return command_misused(arguments, "`%s` does not take --%s", action->name, *flag);
        }
    }
    for (size_t i = 1; !action->takes_path && i < operands.count; i++) {
        if (!g_utf8_validate(operands.items[i], -1, NULL))
            return command_misused(arguments, "`%s` is not UTF-8", operands.items[i]);
    }
    return client_run(arguments, action->run);
}
