/* weir rules */
#include <glib.h>

#include "cep/cli/client/rules.h"

static const struct action {
    const char *name, *operands;
    size_t least, most;
    const char *flags[3]; /* Which of OWN_FLAGS it takes. */
    enum status (*run)(struct client *client, struct strings operands);
} actions[] = {
    {"ls", "nothing more", 0, 0, {0}, rules_list},
    {"show", "a rule's name", 1, 1, {0}, rules_show},
    {"put", "one file, or - for standard input", 1, 1, {"check", "drop"}, rules_put},
    {"rm", "a rule's name", 1, 1, {0}, rules_remove},
    {"enable", "a rule's name", 1, 1, {"at"}, rules_enable},
    {"disable", "a rule's name", 1, 1, {"at"}, rules_disable},
    {"params", "nothing more", 0, 0, {0}, rules_params},
    {"set", "a param's name and its value", 2, 2, {"at"}, rules_set},
    {"unset", "the name of a param, set or table", 1, 1, {0}, rules_unset},
    {"rollback", "a rule's name, and perhaps a version", 1, 2, {"drop"}, rules_roll_back},
};

static const char *const OWN_FLAGS[] = {"at", "check", "drop"};

static const struct action *find_action(const char *name) {
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (strcmp(actions[i].name, name) == 0) return &actions[i];
    }
    return NULL;
}

static enum status act(struct client *client) {
    struct strings operands = client->arguments->operands;
    return find_action(operands.items[0])
        ->run(client, (struct strings){operands.items + 1, operands.count - 1});
}

static enum status report_unknown(const struct arguments *arguments, const char *word) {
    struct nearest nearest = {.word = text_of(word)};
    for (size_t i = 0; i < COUNT_OF(actions); i++) nearest_offer(&nearest, actions[i].name);
    if (nearest.best)
        return command_misused(arguments, "unknown action `%s`; did you mean `%s`?", word, nearest.best);
    return command_misused(arguments, "unknown action `%s`", word);
}

static enum status rules(const struct arguments *arguments) {
    struct strings operands = arguments->operands;
    if (!operands.count) return command_misused(arguments, "name an action");
    const struct action *action = find_action(operands.items[0]);
    if (!action) return report_unknown(arguments, operands.items[0]);
    if (operands.count <= action->least || operands.count > action->most + 1)
        return command_misused(arguments, "`%s` takes %s", action->name, action->operands);
    for (size_t i = 0; i < COUNT_OF(OWN_FLAGS); i++) {
        if (argument_value(arguments, OWN_FLAGS[i]) && !g_strv_contains(action->flags, OWN_FLAGS[i]))
            return command_misused(arguments, "`%s` does not take --%s", action->name, OWN_FLAGS[i]);
    }
    const char *at = argument_value(arguments, "at");
    if (at && !g_str_is_ascii(at))
        return command_misused(arguments, "--at takes a time like 2026-01-05T10:00:00Z");
    for (size_t i = 1; action->run != rules_put && i < operands.count; i++) {
        if (!g_utf8_validate(operands.items[i], -1, NULL))
            return command_misused(arguments, "`%s` is not UTF-8", operands.items[i]);
    }
    return client_run(arguments, act);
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
