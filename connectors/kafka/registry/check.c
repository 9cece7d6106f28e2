#include "connectors/kafka/registry/check.h"

#include <glib.h>

enum { VERSIONS_TRIED = 3, SUBJECTS_TRIED = 8 };

struct check {
    struct answers *answers;
    struct arena *scratch;
    const struct schema_query *query;
    const char *known_id;
    bool was_refused;
};

static enum check_result try_id(const struct check *check, const char *subject, const char *id,
                                bool is_guid) {
    struct schema_query query = {subject, id, is_guid, check->query->url_has_context};
    enum search_state state = registry_search(check->answers, check->scratch, &query).state;
    return state == SEARCH_PENDING ? CHECK_PENDING : state == SEARCH_FOUND ? CHECK_PASSED : CHECK_FAILED;
}

static enum check_result try_known(const struct check *check) {
    const struct schema_query *query = check->query;
    return check->known_id ? try_id(check, query->subject, check->known_id, query->is_guid) : CHECK_FAILED;
}

static enum check_result try_version(const struct check *check, const char *subject, json_int_t version) {
    struct arena *scratch = check->scratch;
    const struct answer *answer =
        answers_schema(check->answers, arena_printf(scratch, "%s/%lld?deleted=true",
                                                    subject_versions_path(scratch, subject), version));
    if (!answer) return CHECK_PENDING;
    if (answer->kind != ANSWER_GIVEN) return CHECK_FAILED;
    const char *guid = check->query->is_guid ? answer_string(answer->body, "guid", NULL) : NULL;
    if (guid) return try_id(check, subject, guid, true);
    return try_id(check, subject,
                  arena_printf(scratch, "%lld", json_integer_value(json_object_get(answer->body, "id"))),
                  false);
}

static const struct answer *versions_of(const struct check *check, const char *subject) {
    return answers_list(check->answers, arena_printf(check->scratch, "%s?deleted=true",
                                                     subject_versions_path(check->scratch, subject)));
}

/* More than the newest is tried, since that may be the very schema that fails. */
static enum check_result try_subject(const struct check *check, const char *subject) {
    const struct answer *versions = versions_of(check, subject);
    if (!versions) return CHECK_PENDING;
    size_t count = json_array_size(versions->body);
    enum check_result result = CHECK_FAILED;
    for (size_t i = 1; i <= MIN(count, VERSIONS_TRIED) && result == CHECK_FAILED; i++)
        result = try_version(check, subject, json_integer_value(json_array_get(versions->body, count - i)));
    return result;
}

static bool is_named_for_a_topic(const char *name) {
    return g_str_has_suffix(name, "-value") || g_str_has_suffix(name, "-key");
}

/* True for the topic's subject in a context, for that of the topic that it mirrors (`eu.orders` mirrors
 * `orders`), and for one named TOPIC-RECORD. */
static bool is_of_the_topic(const char *own, const char *name) {
    size_t own_size = strlen(own), size = strlen(name);
    if (is_named_for_a_topic(name))
        return g_str_has_suffix(own, name) && (size == own_size || own[own_size - size - 1] == '.');
    size_t stem = (size_t)(strrchr(own, '-') + 1 - own);
    return strncmp(name, own, stem) == 0 && !strchr(name + stem, '-');
}

/* What it would prove if this subject's schema were given. A subject named for a record may serve any topic.
 * Being told that the topic's own subject is missing, and not refused, shows a right that covers the topic.
 */
static enum check_result worth_of(const struct check *check, const char *subject, bool own_is_missing) {
    const char *name = subject_name(subject);
    if (!check->was_refused || is_of_the_topic(check->query->subject, name)) return CHECK_PASSED;
    if (check->known_id) return CHECK_FAILED;
    if (is_named_for_a_topic(name)) return own_is_missing ? CHECK_UNSURE : CHECK_FAILED;
    return own_is_missing ? CHECK_PASSED : CHECK_UNSURE;
}

static enum check_result try_others(const struct check *check, bool own_is_missing, enum check_result worth) {
    const struct answer *subjects = answers_list(check->answers, "/subjects?deleted=true");
    if (!subjects) return CHECK_PENDING;
    enum check_result result = CHECK_FAILED;
    size_t count = json_array_size(subjects->body);
    for (size_t i = 0, tried = 0; i < count && tried < SUBJECTS_TRIED && result == CHECK_FAILED; i++) {
        const char *subject = json_string_value(json_array_get(subjects->body, i));
        if (!subject || worth_of(check, subject, own_is_missing) != worth) continue;
        result = try_subject(check, subject);
        tried++;
    }
    return result == CHECK_PASSED ? worth : result;
}

/* A registry or a proxy may give an old schema from memory while its store is down. So after anything but a
 * refusal a list must come too, for which the store is read. */
static enum check_result try_all(const struct check *check) {
    enum check_result result = check->was_refused ? try_known(check) : CHECK_FAILED;
    if (result != CHECK_FAILED) return result;
    const struct answer *own = versions_of(check, check->query->subject);
    if (!own) return CHECK_PENDING;
    if (own->kind == ANSWER_FAILED) return CHECK_FAILED;
    result = try_known(check);
    if (result == CHECK_FAILED) result = try_subject(check, check->query->subject);
    if (check->was_refused && own->kind == ANSWER_GIVEN) return result;
    if (result == CHECK_FAILED) result = try_others(check, own->kind == ANSWER_MISSING, CHECK_PASSED);
    if (result == CHECK_FAILED) result = try_others(check, own->kind == ANSWER_MISSING, CHECK_UNSURE);
    return result;
}

/* If no GUID has ever come but ids do, the route for GUIDs may be closed, and the topic may have no use for
 * it. */
enum check_result registry_check(struct answers *answers, struct arena *scratch,
                                 const struct schema_query *query, const char *known_id, bool was_refused) {
    enum check_result result = try_all(&(struct check){answers, scratch, query, known_id, was_refused});
    if (result != CHECK_FAILED || !query->is_guid || known_id) return result;
    struct schema_query by_id = {.subject = query->subject, .url_has_context = query->url_has_context};
    result = try_all(&(struct check){answers, scratch, &by_id, NULL, was_refused});
    return result == CHECK_PASSED ? CHECK_UNSURE : result;
}
