/* Tokens for SASL/OAUTHBEARER from a file or a command, chosen by properties that librdkafka does not have.
 */
#ifndef WEIR_CONNECTORS_KAFKA_OAUTH_H
#define WEIR_CONNECTORS_KAFKA_OAUTH_H

#include <librdkafka/rdkafka.h>

#include "base/report/error.h"
#include "connectors/kafka/properties.h"

#define OAUTH_TOKEN_FILE "sasl.oauthbearer.token.file"
#define OAUTH_TOKEN_COMMAND "sasl.oauthbearer.token.command"

/* Whether weir reads a property of that name, if it gets the tokens. */
bool oauth_reads_property(const char *name);
/* Whether the properties ask for OAUTHBEARER, and leave the tokens to weir. */
bool oauth_gets_tokens(const struct properties *properties);
/* False if they ask for OAUTHBEARER with no source of tokens, or name a source that would not be used. */
bool oauth_check(const struct properties *properties, struct error *err);
/* Gives the client a token, or the reason that there is none. It may take 20 s. No message shows a token. */
void oauth_refresh(rd_kafka_t *handle, const struct properties *properties);

#endif
