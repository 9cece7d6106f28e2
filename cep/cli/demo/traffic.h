/* The demo's made-up shop: everyday logins, payments, orders, sensor readings and requests, with a few
 * incidents among them. The same seconds always bring the same events. */
#ifndef WEIR_CEP_CLI_DEMO_TRAFFIC_H
#define WEIR_CEP_CLI_DEMO_TRAFFIC_H

#include "base/text/buffer.h"
#include "base/time/event_time.h"

/* The incidents are over by then, and their deadlines have passed. */
enum { TRAFFIC_STORY_SECONDS = 1800 };

#define TRAFFIC_CONTROL_TOPIC "weir-control"

struct traffic {
    event_time start;
    void (*deliver)(void *context, const char *topic, struct text event);
    void *context;
    int64_t second; /* The next one. */
    struct buffer event;
};

/* Ends in NULL. */
extern const char *const traffic_topics[];

/* Delivers the events of one second, in order. */
void traffic_advance(struct traffic *traffic);

#endif
