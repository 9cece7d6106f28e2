#include "connectors/kafka/registry/search.h"

#include <glib.h>

enum { REFERENCES_MAX = 256 };

/* Its functions return NULL or false when it can go no further, and the result says why. */
struct search {
    struct answers *answers;
    struct arena *scratch;
    const struct schema_query *query;
    GHashTable *met; /* The paths of references. */
    struct search_result result;
};

const char *subject_name(const char *subject) {
    const char *end = g_str_has_prefix(subject, ":.") ? strchr(subject + 1, ':') : NULL;
    return end ? end + 1 : subject;
}

/* What goes before a name to put it in the subject's context. */
static const char *context_of(struct search *search, const char *subject) {
    return arena_copy(search->scratch, subject, (size_t)(subject_name(subject) - subject));
}

static const char *escaped(struct arena *scratch, const char *subject) {
    char *text = g_uri_escape_string(subject, NULL, false);
    arena_own(scratch, text, g_free);
    return text;
}

const char *subject_versions_path(struct arena *scratch, const char *subject) {
    return arena_printf(scratch, "/subjects/%s/versions", escaped(scratch, subject));
}

/* `subject` may be NULL. */
static const struct answer *ask_by_id(struct search *search, const char *id, const char *subject) {
    struct arena *scratch = search->scratch;
    return answers_schema(search->answers,
                          arena_printf(scratch, "/schemas/ids/%s%s%s", id, subject ? "?subject=" : "",
                                       subject ? escaped(scratch, subject) : ""));
}

static bool is_open(const struct answer *answer) {
    return !answer || answer->kind == ANSWER_FAILED;
}

static void end_with_fault(struct search *search, const char *fault) {
    search->result.state = SEARCH_FAULTY;
    search->result.fault = fault;
}

/* Returns NULL. The answer is NULL if it has yet to come. */
static const char *end_with_failure(struct search *search, const struct answer *answer) {
    search->result.state = answer ? SEARCH_FAILED : SEARCH_PENDING;
    search->result.failure = answer;
    return NULL;
}

static const json_t *document_in(struct search *search, const struct answer *answer, bool is_reference) {
    if (answer && answer->kind == ANSWER_GIVEN) return answer->body;
    if (answer && answer->kind == ANSWER_MISSING) {
        end_with_fault(search,
                       is_reference ? "refers to one that is not in the registry" : "is not in the registry");
    } else if (answer && answer->kind == ANSWER_TOO_LARGE) {
        end_with_fault(search,
                       is_reference ? "refers to one that is larger than 8 MiB" : "is larger than 8 MiB");
    } else {
        end_with_failure(search, answer);
        search->result.is_in_reference = is_reference;
    }
    return NULL;
}

/* A registry may lack a route that lists things, or keep it from this user. */
static bool list_is_open(const struct answer *answer) {
    return !answer || (answer->kind == ANSWER_FAILED && answer->status != 404 && answer->status != 405);
}

/* For a user who may not list an id's subjects: the first context in which a subject of the topic's name has
 * this very schema under the id. */
static const char *context_by_trial(struct search *search, const json_t *document) {
    const struct answer *subjects = answers_list(search->answers, "/subjects?deleted=true");
    if (list_is_open(subjects)) return end_with_failure(search, subjects);
    const char *found = NULL;
    for (size_t i = 0; i < json_array_size(subjects->body); i++) {
        const char *subject = json_string_value(json_array_get(subjects->body, i));
        if (!subject || strcmp(subject_name(subject), search->query->subject) != 0) continue;
        bool is_default = subject_name(subject) == subject;
        const struct answer *trial = ask_by_id(search, search->query->id, is_default ? NULL : subject);
        if (is_open(trial)) return end_with_failure(search, trial);
        if (json_equal(trial->body, document) && (is_default || !found)) found = context_of(search, subject);
    }
    return found ? found : "";
}

static const char *context_of_id(struct search *search, const json_t *document) {
    const struct answer *subjects = answers_list(
        search->answers, arena_printf(search->scratch, "/schemas/ids/%s/subjects?deleted=true&subject=%s",
                                      search->query->id, escaped(search->scratch, search->query->subject)));
    if (list_is_open(subjects)) return end_with_failure(search, subjects);
    const char *subject = json_string_value(json_array_get(subjects->body, 0));
    return subject ? context_of(search, subject) : context_by_trial(search, document);
}

/* Several contexts may have one GUID, and each has its own schemas under the references. That of the topic's
 * subject counts, or else the first. */
static const char *context_of_guid(struct search *search, const json_t *document) {
    struct arena *scratch = search->scratch;
    const struct answer *places =
        answers_list(search->answers, arena_printf(scratch, "/schemas/guids/%s/ids", search->query->id));
    if (list_is_open(places)) return end_with_failure(search, places);
    const char *first = NULL;
    for (size_t i = 0; i < json_array_size(places->body); i++) {
        const json_t *place = json_array_get(places->body, i);
        const char *name = answer_string(place, "context", "."),
                   *context = strcmp(name, ".") == 0 ? "" : arena_printf(scratch, ":%s:", name);
        if (json_array_size(places->body) == 1) return context;
        if (!first) first = context;
        const char *id = arena_printf(scratch, "%lld", json_integer_value(json_object_get(place, "id"))),
                   *subject = arena_printf(scratch, "%s%s", context, search->query->subject);
        const struct answer *trial = ask_by_id(search, id, subject);
        if (is_open(trial)) return end_with_failure(search, trial);
        if (!strcmp(answer_string(trial->body, "subject", ""), subject) &&
            json_equal(json_object_get(trial->body, "schema"), json_object_get(document, "schema")))
            return context;
    }
    return first ? first : "";
}

/* Confluent's newer releases name the subject that they found. Others have to be asked. */
static const char *context_of_document(struct search *search, const json_t *document) {
    if (search->query->url_has_context || !json_array_size(json_object_get(document, "references")))
        return "";
    if (search->query->is_guid) return context_of_guid(search, document);
    const char *subject = answer_string(document, "subject", NULL);
    return subject ? context_of(search, subject) : context_of_id(search, document);
}

/* A reference that names no context is in that of the schema that has it. */
static bool gather(struct search *search, const json_t *document, const char *context) {
    struct arena *scratch = search->scratch;
    const json_t *references = json_object_get(document, "references");
    for (size_t i = 0; i < json_array_size(references); i++) {
        const json_t *reference = json_array_get(references, i);
        const char *subject = answer_string(reference, "subject", "");
        if (subject_name(subject) == subject) subject = arena_printf(scratch, "%s%s", context, subject);
        char *path = arena_printf(scratch, "%s/%lld?deleted=true", subject_versions_path(scratch, subject),
                                  json_integer_value(json_object_get(reference, "version")));
        if (!g_hash_table_add(search->met, path)) continue;
        if (g_hash_table_size(search->met) > REFERENCES_MAX) {
            end_with_fault(search, "refers to more than 256 others");
            return false;
        }
        const json_t *inner = document_in(search, answers_schema(search->answers, path), true);
        if (!inner || !gather(search, inner, context_of(search, subject))) return false;
    }
    struct search_result *result = &search->result;
    result->texts = arena_extend(scratch, result->texts, result->count, sizeof *result->texts);
    result->texts[result->count++] = answer_string(document, "schema", "");
    return true;
}

/* In a context that the URL names, an id needs no subject, and would be missed under any but its own. */
static const struct answer *ask_for_schema(struct search *search) {
    const struct schema_query *query = search->query;
    if (!query->is_guid) return ask_by_id(search, query->id, query->url_has_context ? NULL : query->subject);
    return answers_schema(search->answers, arena_printf(search->scratch, "/schemas/guids/%s", query->id));
}

static bool find(struct search *search) {
    const json_t *document = document_in(search, ask_for_schema(search), false);
    if (!document) return false;
    search->result.type = answer_string(document, "schemaType", "AVRO");
    if (strcmp(search->result.type, "AVRO") != 0) return true;
    const char *context = context_of_document(search, document);
    return context && gather(search, document, context);
}

struct search_result registry_search(struct answers *answers, struct arena *scratch,
                                     const struct schema_query *query) {
    struct search search = {answers, scratch, query, g_hash_table_new(g_str_hash, g_str_equal), {0}};
    if (find(&search)) search.result.state = SEARCH_FOUND;
    g_hash_table_unref(search.met);
    return search.result;
}
