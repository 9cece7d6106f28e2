/* For a command whose first operand says what it is to ask the service, such as `weir rules ls`. */
#ifndef WEIR_CEP_CLI_CLIENT_ACTIONS_H
#define WEIR_CEP_CLI_CLIENT_ACTIONS_H

#include "cep/cli/client/client.h"

struct subcommand {
    const char *name, *operands;
    size_t least, most;
    const char *flags[4]; /* Which it takes of those that not every action does. */
    enum status (*run)(struct client *client);
    bool takes_path; /* Its operand need not be UTF-8. */
};

/* Checks the operands and the flags, and runs the action. With no operand that is `usual`, which may be NULL.
 */
enum status client_run_action(const struct arguments *arguments, const struct subcommand *actions,
                              size_t count, const char *usual);
/* The action's own name is number 0. Empty if there are fewer. */
const char *client_operand(const struct client *client, size_t number);
/* As a segment of a path. */
const char *client_escape(const struct client *client, const char *name);

#endif
