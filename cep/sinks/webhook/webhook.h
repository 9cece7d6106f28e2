/* A destination that posts each alert to a URL, in order. */
#ifndef WEIR_CEP_SINKS_WEBHOOK_WEBHOOK_H
#define WEIR_CEP_SINKS_WEBHOOK_WEBHOOK_H

#include "cep/sinks/webhook/body.h"
#include "connectors/http/post.h"
#include "connectors/sink/courier.h"

struct webhook_settings {
    struct post_settings post;
    struct body_template body; /* With no parts, the body is the alert. */
};

extern const struct destination_type webhook_destination;

#endif
