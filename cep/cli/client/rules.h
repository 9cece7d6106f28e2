/* The actions of `weir rules`. Each gets the operands after its own name, which have been counted. */
#ifndef WEIR_CEP_CLI_CLIENT_RULES_H
#define WEIR_CEP_CLI_CLIENT_RULES_H

#include "cep/cli/client/client.h"

/* browse.c */
enum status rules_list(struct client *client, struct strings operands);
enum status rules_show(struct client *client, struct strings operands);
enum status rules_params(struct client *client, struct strings operands);
/* The rule's changes, newest first; or NULL, as client_ask() fails. */
json_t *rules_history(struct client *client, const char *name);

/* change.c */
enum status rules_put(struct client *client, struct strings operands);
enum status rules_remove(struct client *client, struct strings operands);
enum status rules_enable(struct client *client, struct strings operands);
enum status rules_disable(struct client *client, struct strings operands);
enum status rules_set(struct client *client, struct strings operands);
enum status rules_unset(struct client *client, struct strings operands);
enum status rules_roll_back(struct client *client, struct strings operands);

#endif
