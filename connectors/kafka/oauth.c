#include "connectors/kafka/oauth.h"

#include <glib.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/text/text.h"
#include "base/time/clock.h"

#define EXTENSIONS "sasl.oauthbearer.extensions"
#define COMMAND_SECONDS "20"

/* librdkafka asks for a new token after four fifths of a lifetime. The first suits a file, which is cheap to
 * read, and the second a token that does not say when it expires: those of Amazon MSK last 15 minutes. */
static const event_time FILE_LIFETIME = 10 * SECOND, USUAL_LIFETIME = 5 * MINUTE;

bool oauth_reads_property(const char *name) {
    return g_strv_contains((const char *const[]){OAUTH_TOKEN_FILE, OAUTH_TOKEN_COMMAND, EXTENSIONS, NULL},
                           name);
}

static bool has_value(const struct properties *properties, const char *name, const char *value) {
    const char *found = properties_find(properties, name);
    return found && g_ascii_strcasecmp(found, value) == 0;
}

static bool uses_oauth(const struct properties *properties) {
    return has_value(properties, "sasl.mechanisms", "OAUTHBEARER") &&
           (has_value(properties, "security.protocol", "sasl_ssl") ||
            has_value(properties, "security.protocol", "sasl_plaintext"));
}

static int count_own_sources(const struct properties *properties) {
    return !!properties_find(properties, OAUTH_TOKEN_FILE) +
           !!properties_find(properties, OAUTH_TOKEN_COMMAND);
}

bool oauth_gets_tokens(const struct properties *properties) {
    return uses_oauth(properties) && count_own_sources(properties);
}

bool oauth_check(const struct properties *properties, struct error *err) {
    bool is_oidc = has_value(properties, "sasl.oauthbearer.method", "oidc");
    int sources = count_own_sources(properties) + is_oidc +
                  has_value(properties, "enable.sasl.oauthbearer.unsecure.jwt", "true");
    bool means_oauth = properties_find(properties, "sasl.mechanisms")
                           ? has_value(properties, "sasl.mechanisms", "OAUTHBEARER")
                           : sources > 0;
    if (!uses_oauth(properties))
        return !means_oauth || error_set(err, "no token would be sent\nit needs `sasl.mechanism: "
                                              "OAUTHBEARER` and `security.protocol: sasl_ssl`");
    if (sources > 1)
        return error_set(err, "OAUTHBEARER has more than one source of tokens\nkeep one of them");
    return sources || error_set(err, "OAUTHBEARER needs a source of tokens\nadd `" OAUTH_TOKEN_FILE
                                     "`, `" OAUTH_TOKEN_COMMAND "` or `sasl.oauthbearer.method: oidc`");
}

/* ---- Getting the text. The caller frees it. */

static char *read_file(const char *path, struct error *err) {
    char *text = NULL;
    GError *failure = NULL;
    if (!g_file_get_contents(path, &text, NULL, &failure)) error_set(err, "%s", failure->message);
    g_clear_error(&failure);
    return text;
}

static void unblock_signals(void *unused) {
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The command and what it prints may hold secrets, so only its status is told. */
static char *run_command(const char *command, struct error *err) {
    const char *arguments[] = {"timeout", "-s", "KILL", COMMAND_SECONDS, "/bin/sh", "-c", command, NULL};
    char *text = NULL;
    int status = 0;
    GError *failure = NULL;
    if (!g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL,
                      unblock_signals, NULL, &text, NULL, &status, &failure)) {
        error_set(err, "%s", failure->message);
    } else if (!WIFEXITED(status)) {
        error_set(err, "it was killed, as it is after " COMMAND_SECONDS " s");
    } else if (WEXITSTATUS(status)) {
        error_set(err, "it ended with status %d; run it by hand to see why", WEXITSTATUS(status));
    } else {
        return text;
    }
    g_clear_error(&failure);
    g_free(text);
    return NULL;
}

/* ---- Handing it over. */

/* The `exp` of a JSON Web Token in seconds, or 0. */
static double expiry_of(const char *token) {
    char **parts = g_strsplit(token, ".", 4);
    double seconds = 0;
    if (g_strv_length(parts) == 3) {
        char *padded = g_strconcat(g_strdelimit(g_strdelimit(parts[1], "-", '+'), "_", '/'),
                                   &"==="[(strlen(parts[1]) + 3) % 4], NULL);
        size_t size = 0;
        guchar *bytes = g_base64_decode(padded, &size);
        json_t *claims = json_loadb((const char *)bytes, size, JSON_DECODE_INT_AS_REAL, NULL);
        seconds = json_number_value(json_object_get(claims, "exp"));
        json_decref(claims);
        g_free(bytes);
        g_free(padded);
    }
    g_strfreev(parts);
    return seconds;
}

/* The keys and values of "a=1,b=2", in turns. */
static char **split_extensions(const char *list) {
    GStrvBuilder *builder = g_strv_builder_new();
    char **pairs = g_strsplit(list ? list : "", ",", 0);
    for (char **pair = pairs; *pair; pair++) {
        char **halves = g_strsplit(g_strstrip(*pair), "=", 2);
        g_strv_builder_addv(builder, (const char **)halves);
        g_strfreev(halves);
    }
    g_strfreev(pairs);
    char **extensions = g_strv_builder_end(builder);
    g_strv_builder_unref(builder);
    return extensions;
}

static bool hand_over(rd_kafka_t *handle, const struct properties *properties, const char *token,
                      double expires_in, struct error *err) {
    if (!token || !g_regex_match_simple("^[\\w.~+/-]+=*$", token, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0))
        return error_set(err, "it has neither a token alone, nor JSON with an `access_token`");
    double now = (double)clock_wall(clock_system()) / SECOND, expiry = expiry_of(token);
    if (expiry <= 0) expiry = now + (expires_in > 0 ? expires_in : (double)USUAL_LIFETIME / SECOND);
    if (expiry <= now) return error_set(err, "its token expired %.0f s ago", now - expiry);
    event_time longest = properties_find(properties, OAUTH_TOKEN_FILE) ? FILE_LIFETIME : DAY;
    char **extensions = split_extensions(properties_find(properties, EXTENSIONS));
    bool ok = !rd_kafka_oauthbearer_set_token(
        handle, token, (int64_t)(1000 * MIN(expiry, now + (double)longest / SECOND)), "weir",
        (const char **)extensions, g_strv_length(extensions), err->message, sizeof err->message);
    g_strfreev(extensions);
    return ok;
}

void oauth_refresh(rd_kafka_t *handle, const struct properties *properties) {
    struct error err;
    const char *path = properties_find(properties, OAUTH_TOKEN_FILE);
    char *text =
        path ? read_file(path, &err) : run_command(properties_find(properties, OAUTH_TOKEN_COMMAND), &err);
    struct text content = text_trim(text_without_bom(text_of(text ? text : "")));
    char *bare = g_strndup(content.data, content.size);
    json_t *answer = json_loads(bare, 0, NULL);
    if (!text || !hand_over(handle, properties,
                            answer ? json_string_value(json_object_get(answer, "access_token")) : bare,
                            json_number_value(json_object_get(answer, "expires_in")), &err)) {
        error_wrap(&err, "%s", path ? OAUTH_TOKEN_FILE : OAUTH_TOKEN_COMMAND);
        rd_kafka_oauthbearer_set_token_failure(handle, err.message);
    }
    json_decref(answer);
    g_free(bare);
    g_free(text);
}
