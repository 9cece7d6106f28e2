#include "connectors/kafka/registry/answers.h"

#include <glib.h>

enum { NO_SUBJECT = 40401, NO_VERSION = 40402, NO_SCHEMA = 40403 };

struct answers {
    struct http_client *http;
    GHashTable *by_path;
    char *awaited; /* The path of the request in flight, or NULL. */
};

static void answer_free(void *own) {
    struct answer *answer = own;
    json_decref(answer->body);
    g_free(answer->cause);
    g_free(answer);
}

struct answers *answers_new(struct http_client *http) {
    struct answers *answers = g_new0(struct answers, 1);
    answers->http = http;
    answers->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, answer_free);
    return answers;
}

void answers_free(struct answers *answers) {
    g_hash_table_unref(answers->by_path);
    g_free(answers->awaited);
    g_free(answers);
}

static enum answer_kind kind_of(const struct http_answer *fetched, const json_t *body, bool is_list) {
    json_int_t code = json_integer_value(json_object_get(body, "error_code"));
    if (fetched->status == 200 && fetched->is_too_large) return ANSWER_TOO_LARGE;
    if (fetched->status == 200 && (is_list ? json_is_array(body) : !!answer_string(body, "schema", NULL)))
        return ANSWER_GIVEN;
    if (fetched->status == 404 && (code == NO_SUBJECT || code == NO_VERSION || code == NO_SCHEMA))
        return ANSWER_MISSING;
    return fetched->status == 403 ? ANSWER_REFUSED : ANSWER_FAILED;
}

static const struct answer *ask(struct answers *answers, const char *path, bool is_list) {
    struct answer *answer = g_hash_table_lookup(answers->by_path, path);
    if (answer) return answer;
    if (g_strcmp0(answers->awaited, path) != 0) {
        g_free(answers->awaited);
        answers->awaited = g_strdup(path);
        http_client_start(answers->http, path, (struct text){0}, NULL);
    }
    struct http_answer fetched;
    if (http_client_poll(answers->http, &fetched)) return NULL;
    if (fetched.error && !fetched.is_too_large) fetched.status = 0;
    answer = g_new0(struct answer, 1);
    answer->status = fetched.status;
    answer->body = json_loadb(fetched.body.data, fetched.error ? 0 : fetched.body.size, JSON_ALLOW_NUL, NULL);
    answer->kind = kind_of(&fetched, answer->body, is_list);
    answer->cause =
        fetched.status ? g_strdup_printf("HTTP status %ld", fetched.status) : g_strdup(fetched.detail);
    g_hash_table_insert(answers->by_path, g_steal_pointer(&answers->awaited), answer);
    return answer;
}

const struct answer *answers_schema(struct answers *answers, const char *path) {
    return ask(answers, path, false);
}

const struct answer *answers_list(struct answers *answers, const char *path) {
    return ask(answers, path, true);
}

void answers_drop_failures(struct answers *answers) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, answers->by_path);
    for (void *answer = NULL; g_hash_table_iter_next(&each, NULL, &answer);) {
        if (((struct answer *)answer)->kind != ANSWER_GIVEN) g_hash_table_iter_remove(&each);
    }
}

void answers_clear(struct answers *answers) {
    g_hash_table_remove_all(answers->by_path);
    g_clear_pointer(&answers->awaited, g_free);
}
