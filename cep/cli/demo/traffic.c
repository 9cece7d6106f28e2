#include "cep/cli/demo/traffic.h"

#include <inttypes.h>

#include "base/containers/hash.h"

/* Between the story and its sequel. A demo that does not stay ends within them. */
enum { QUIET_SECONDS = 5 };

const char *const traffic_topics[] = {"auth", "orders", "payments", "sensors", "web", NULL};

static const char NEW_RULE[] = "{\"op\":\"put\",\"source\":\"rule checkout_down { from web match e where "
                               "http.status >= 500 alert \\\"{http.url} answers {http.status}\\\" }\"}";

static const char INCIDENT_RULE[] =
    "{\"op\":\"put\",\"source\":\"rule warm_freezer {\\n  from sensors\\n  key device\\n  window 1m\\n  when "
    "max(celsius) > -15\\n  resolve\\n  alert \\\"{device} is too warm, at {celsius} degrees\\\"\\n}\"}";

/* A number below `limit` that depends only on the second and the purpose. */
static unsigned draw(int64_t second, int64_t purpose, unsigned limit) {
    return (unsigned)(hash_bytes((int64_t[]){second, purpose}, 2 * sizeof(int64_t)) % limit);
}

PRINTF_LIKE(3, 4)
static void emit(struct traffic *traffic, const char *topic, const char *members, ...) {
    struct buffer *event = &traffic->event;
    event->size = 0;
    buffer_add_string(event, "{\"time\":\"");
    time_format(event, traffic->start + traffic->second * SECOND);
    buffer_add_string(event, "\",");
    va_list values;
    va_start(values, members);
    buffer_vprintf(event, members, values);
    va_end(values);
    buffer_add_char(event, '}');
    traffic->deliver(traffic->context, topic, buffer_text(event));
}

static void log_in(struct traffic *traffic, unsigned user, const char *network, unsigned host,
                   bool succeeds) {
    emit(traffic, "auth", "\"user\":\"user%u\",\"src_ip\":\"%s.%u\",\"outcome\":\"%s\"", user, network, host,
         succeeds ? "success" : "failure");
}

static void pay(struct traffic *traffic, int64_t order, unsigned card, unsigned cents) {
    emit(traffic, "payments", "\"order_id\":\"o%" PRId64 "\",\"card\":\"card%u\",\"amount\":%u.%02u", order,
         card, cents / 100, cents % 100);
}

static void request(struct traffic *traffic, const char *network, unsigned host, const char *url,
                    int status) {
    emit(traffic, "web", "\"src_ip\":\"%s.%u\",\"http\":{\"url\":\"%s\",\"status\":%d}", network, host, url,
         status);
}

/* One freezer thaws in the story. After it, one of the first four does every minute. */
static int warming(unsigned sensor, int64_t second) {
    if (second > TRAFFIC_STORY_SECONDS) return sensor == second / 60 % 4 ? 8 + (int)(second % 60) / 4 : 0;
    return sensor == 3 && second > 1400 && second < 1460 ? (int)(second - 1400) / 3 : 0;
}

static void everyday(struct traffic *traffic, int64_t second) {
    enum { PAYMENT_DELAY = 40, UNPAID_ORDER = 420, SENSORS = 12, FAILING_SENSOR = 7, SENSOR_FAILS_AT = 900 };
    static const char *const pages[] = {"/",         "/search?q=lamp", "/cart", "/products/118",
                                        "/checkout", "/help"};
    unsigned user = 1000 + draw(second, 1, 400);
    log_in(traffic, user, "192.0.2", user % 250, draw(second, 2, 12) != 0);
    for (int i = 0; i < 3; i++)
        request(traffic, "192.0.2", draw(second, 10 + i, 250), pages[draw(second, 20 + i, COUNT_OF(pages))],
                200);

    int64_t ordered = second - PAYMENT_DELAY;
    emit(traffic, "orders", "\"id\":\"o%" PRId64 "\",\"total\":%u", second, 10 + draw(second, 3, 190));
    if (ordered >= 0 && ordered != UNPAID_ORDER)
        pay(traffic, ordered, 1000 + draw(ordered, 4, 900), 100 * (10 + draw(ordered, 3, 190)));

    unsigned sensor = (unsigned)(second % SENSORS);
    if (sensor == FAILING_SENSOR && second > SENSOR_FAILS_AT) return;
    emit(traffic, "sensors", "\"device\":\"freezer%u\",\"celsius\":%d", sensor,
         -20 + (int)draw(second, 5, 2) + warming(sensor, second));
}

static void incidents(struct traffic *traffic, int64_t second) {
    if (second >= 150 && second <= 185 && second % 5 == 0) log_in(traffic, 17, "203.0.113", 9, second == 185);
    if (second >= 400 && second <= 460 && second % 20 == 0)
        pay(traffic, 90000 + second, 42, second == 460 ? 149900 : 50 + draw(second, 6, 100));
    if (second == 100 || second == 260)
        emit(traffic, "payments",
             "\"order_id\":\"gift\",\"card\":\"card7\",\"user\":\"user17\",\"amount\":640");
    if (second == 1000) traffic->deliver(traffic->context, TRAFFIC_CONTROL_TOPIC, text_of(NEW_RULE));
    if (second == 800 || second == 1650) request(traffic, "192.0.2", 77, "/checkout", 503);
    if (second == 700) request(traffic, "198.51.100", 23, "/static/../../../etc/passwd", 400);
    if (second == 745) request(traffic, "198.51.100", 23, "/admin/backup/customers.sql", 200);
}

/* For as long as the demo stays, each minute has new attackers, so that there is always something to watch.
 */
static void sequel(struct traffic *traffic, int64_t second) {
    int64_t minute = second / 60, beat = second % 60;
    unsigned victim = 20 + draw(minute, 30, 900), host = 1 + draw(minute, 31, 250);
    if (second == TRAFFIC_STORY_SECONDS + QUIET_SECONDS)
        traffic->deliver(traffic->context, TRAFFIC_CONTROL_TOPIC, text_of(INCIDENT_RULE));
    if (beat >= 5 && beat <= 17 && (beat == 17 || beat % 4))
        log_in(traffic, victim, "203.0.113", host, beat == 17);
    if (beat == 8) request(traffic, "198.51.100", host, "/.git/config", 404);
    if (beat == 29) request(traffic, "198.51.100", host, "/backup/shop.tar.gz", 200);
    if (beat >= 20 && beat <= 41 && beat % 7 == 6)
        pay(traffic, 1000000000 + second, victim,
            beat == 41 ? 60000 + 100 * host : 50 + draw(second, 6, 100));
    if (beat == 53)
        emit(traffic, "payments",
             "\"order_id\":\"gift\",\"card\":\"card%u\",\"user\":\"user%u\",\"amount\":%u", 2000 + victim,
             victim, 310 + host % 150);
}

void traffic_advance(struct traffic *traffic) {
    everyday(traffic, traffic->second);
    incidents(traffic, traffic->second);
    if (traffic->second >= TRAFFIC_STORY_SECONDS + QUIET_SECONDS) sequel(traffic, traffic->second);
    traffic->second++;
}
