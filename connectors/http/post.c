#include "connectors/http/post.h"

#include <curl/curl.h>
#include <glib.h>
#include <stdio.h>

static enum post_state state_of(const struct post_settings *settings, long status) {
    if (status / 100 == 2) return POST_TAKEN;
    return status / 100 == 4 && settings->refusals[status - 400] ? POST_REFUSED : POST_FAILED;
}

/* Go, nginx, Apache and Tomcat answer plain HTTP on a TLS port with a 400, which only these words tell from a
 * refusal. */
static bool wants_tls(const char *url, struct text answer) {
    static const char *const phrases[] = {
        "HTTP request to an HTTPS server", "plain HTTP request was sent to HTTPS port",
        "speaking plain HTTP to an SSL-enabled", "host and port requires TLS"};
    bool is_plain = g_str_has_prefix(url, "http:");
    for (size_t i = 0; is_plain && i < COUNT_OF(phrases); i++) {
        if (memmem(answer.data, answer.size, phrases[i], strlen(phrases[i]))) return true;
    }
    return false;
}

static const char *advice_for(long status) {
    if (status / 100 == 3) return ", a redirect, which is not followed";
    if (status == 401 || status == 403) return "; check the credentials";
    return status == 404 || status == 405 || status == 410 ? "; check the URL" : "";
}

/* The status counts even if the rest of the answer does not arrive. */
struct post_outcome post_advance(struct http_client *client, const struct post_settings *settings) {
    struct http_answer answer;
    event_time wait = http_client_poll(client, &answer);
    if (wait) return (struct post_outcome){POST_UNDER_WAY, .wait = wait};
    struct post_outcome outcome = {state_of(settings, answer.status), answer.status,
                                   .wait = answer.retry_after};
    if (outcome.status < 200) {
        g_strlcpy(outcome.why, curl_easy_strerror((CURLcode)answer.error), sizeof outcome.why);
    } else if (outcome.status == 400 && wants_tls(settings->http.url, answer.body)) {
        outcome.state = POST_FAILED;
        g_strlcpy(outcome.why, "the server expects TLS; start the URL with https://", sizeof outcome.why);
    } else {
        snprintf(outcome.why, sizeof outcome.why, "HTTP status %ld%s", outcome.status,
                 advice_for(outcome.status));
    }
    return outcome;
}
