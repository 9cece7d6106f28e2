/* A schema that cannot be fetched costs its records only if the registry is seen to work meanwhile. After a
 * failure comes a check, and if that passes, two more tries. There are two so that, behind a load balancer
 * that takes its servers in turn, one bad server cannot get every try and no check. */
#include "connectors/kafka/registry/registry.h"

#include <glib.h>
#include <stdlib.h>

#include "connectors/kafka/registry/check.h"

enum { TRIES_AFTER_CHECK = 2, CHECKS_AFTER_ERROR = 2, STALLS_PER_FAULT = 5, UNSURE_MAX = 4096 };
static const event_time RETRY_MIN = 100 * MILLISECOND, RETRY_MAX = 5 * SECOND, FAULTS_LAST = 10 * SECOND,
                        PATIENCE = 10 * SECOND;

struct entry {
    struct schema_use use; /* First, since it is the key. */
    struct registered schema;
    event_time expires_at; /* A fault is soon forgotten, since the schema may yet be imported. */
};

/* Failures of one kind, between which every check has passed. */
struct series {
    long status;
    event_time started_at;
    unsigned checks, tries_left;
    bool is_unsure;  /* As the last check was. */
    bool is_routine; /* Another series has lately ended in a fault with this status. */
};

/* The work on one schema. */
struct request {
    struct entry *entry; /* NULL if there is no request. */
    struct schema_query query;
    char id[SCHEMA_ID_TEXT_BYTES];
    struct series series;
    struct error cause; /* Of the last failure. */
    bool is_checking, is_logged;
    event_time retry_at, retry_delay;
};

struct registry {
    const char *source;
    const struct log *log;
    const struct clock *clock;
    bool url_has_context;
    struct http_client *http;
    struct answers *answers, *check_answers;
    struct arena *schemas, *scratch;
    GHashTable *entries;
    GHashTable *known_ids[2]; /* The last number, and the last GUID, that was fetched for each subject. */
    GHashTable *unsure;       /* The entries that have cost a record after an unsure check. */
    event_time sweep_at;
    long routine_status;
    event_time routine_until;
    struct request request;
    struct log_limit failures;
};

static guint hash_use(const void *key) {
    const struct schema_use *use = key;
    guint start = 0;
    memcpy(&start, use->id.guid, sizeof start);
    return g_str_hash(use->topic) * 31 + (guint)use->id.number + start;
}

static gboolean uses_are_equal(const void *left, const void *right) {
    const struct schema_use *a = left, *b = right;
    return a->is_key == b->is_key && a->id.is_guid == b->id.is_guid && a->id.number == b->id.number &&
           !memcmp(a->id.guid, b->id.guid, GUID_BYTES) && !strcmp(a->topic, b->topic);
}

static struct entry *entry_new(const struct schema_use *use) {
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){.use = *use, .expires_at = TIME_MAX};
    entry->use.topic = g_strdup(use->topic);
    return entry;
}

static void entry_free(void *own) {
    struct entry *entry = own;
    g_free((char *)entry->use.topic);
    g_free((char *)entry->schema.fault);
    g_free(entry);
}

struct registry *registry_new(const struct http_client_settings *settings, const char *source,
                              const struct log *log, const struct clock *clock) {
    struct registry *registry = alloc_bytes(sizeof *registry);
    struct http_client *http = http_client_new(settings);
    *registry =
        (struct registry){.source = source,
                          .log = log,
                          .clock = clock,
                          .url_has_context = strstr(settings->url, "/contexts/"),
                          .http = http,
                          .answers = answers_new(http),
                          .check_answers = answers_new(http),
                          .schemas = arena_new(),
                          .scratch = arena_new(),
                          .entries = g_hash_table_new_full(hash_use, uses_are_equal, entry_free, NULL),
                          .unsure = g_hash_table_new_full(hash_use, uses_are_equal, entry_free, NULL)};
    for (size_t i = 0; i < COUNT_OF(registry->known_ids); i++)
        registry->known_ids[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return registry;
}

static void end_request(struct registry *registry) {
    g_clear_pointer(&registry->request.entry, entry_free);
    g_free((char *)registry->request.query.subject);
    registry->request = (struct request){0};
    answers_clear(registry->answers);
    answers_clear(registry->check_answers);
}

static void start_request(struct registry *registry, const struct schema_use *use) {
    struct request *request = &registry->request;
    end_request(registry);
    request->entry = entry_new(use);
    request->query = (struct schema_query){g_strconcat(use->topic, use->is_key ? "-key" : "-value", NULL),
                                           framing_id_text(&use->id, request->id), use->id.is_guid,
                                           registry->url_has_context};
}

void registry_free(struct registry *registry) {
    if (!registry) return;
    end_request(registry);
    answers_free(registry->answers);
    answers_free(registry->check_answers);
    http_client_free(registry->http);
    g_hash_table_unref(registry->entries);
    g_hash_table_unref(registry->unsure);
    for (size_t i = 0; i < COUNT_OF(registry->known_ids); i++) g_hash_table_unref(registry->known_ids[i]);
    arena_free(registry->schemas);
    arena_free(registry->scratch);
    free(registry);
}

static void keep_entry(struct registry *registry) {
    if (registry->request.is_logged)
        log_write(registry->log, LOG_INFO, "the registry of source %s answers again", registry->source);
    g_hash_table_add(registry->entries, g_steal_pointer(&registry->request.entry));
    end_request(registry);
}

static void keep_fault(struct registry *registry, const char *fault, event_time lifetime) {
    struct entry *entry = registry->request.entry;
    entry->schema.fault = g_strdup_printf("its schema, %s %s, %s", framing_id_kind(&entry->use.id),
                                          registry->request.id, fault);
    entry->expires_at = clock_steady(registry->clock) + lifetime;
    keep_entry(registry);
}

static void take_schema(struct registry *registry, const struct search_result *found) {
    const struct schema_query *query = &registry->request.query;
    struct registered *schema = &registry->request.entry->schema;
    struct error err;
    g_hash_table_insert(registry->known_ids[query->is_guid], g_strdup(query->subject), g_strdup(query->id));
    bool is_avro = strcmp(found->type, "AVRO") == 0;
    if (is_avro) schema->avro.root = avro_schema_parse(registry->schemas, found->texts, found->count, &err);
    if (schema->avro.root || strcmp(found->type, "JSON") == 0) {
        schema->avro.name = arena_printf(registry->schemas, "%s %s",
                                         framing_id_kind(&registry->request.entry->use.id), query->id);
        keep_entry(registry);
    } else {
        if (is_avro) error_wrap(&err, "is not valid Avro");
        keep_fault(registry, is_avro ? err.message : "is neither Avro nor JSON", FAULTS_LAST);
    }
}

static void report_wait(struct registry *registry) {
    struct request *request = &registry->request;
    long status = request->series.status;
    const char *advice = "";
    if (status == 403) {
        advice = arena_printf(
            registry->scratch,
            "; check `user` and `password`, and the right to read subject %s and those that it refers to",
            request->query.subject);
    } else if (status == 401) {
        advice = "; check `user` and `password`";
    } else if (status && status < 500 && status != 429) {
        advice = ", and not a registry's answer; check `url`";
    }
    log_limited(registry->log, &registry->failures, "source %s waits for schema %s from its registry: %s%s",
                registry->source, request->id, request->cause.message, advice);
    request->is_logged = true;
}

static void pause_request(struct request *request, event_time now) {
    request->retry_delay = time_min(time_max(2 * request->retry_delay, RETRY_MIN), RETRY_MAX);
    request->retry_at = now + request->retry_delay;
}

/* Whether stray ids are known to fail so. Then only a failed check is worth a warning and a pause. */
static bool is_expected(const struct series *series) {
    return series->status == 403 || series->is_routine;
}

/* A refusal is a decision, but an error may pass, and is given time. That time is not given again to each id
 * of a flood. */
static bool is_conclusive(const struct series *series, event_time now) {
    if (series->status == 403) return series->checks > 0;
    return series->checks >= CHECKS_AFTER_ERROR &&
           (series->is_routine || now - series->started_at >= PATIENCE);
}

static void give_up(struct registry *registry, bool is_in_reference, event_time now) {
    struct request *request = &registry->request;
    const struct series *series = &request->series;
    const char *fault = arena_printf(registry->scratch, "%s %s, which gives other schemas: %s",
                                     is_in_reference ? "refers to one that is" : "is",
                                     series->status == 403 ? "unknown to the registry or refused by it"
                                                           : "not given by the registry",
                                     request->cause.message);
    /* An id whose requests time out must not take up most of the task's time. */
    event_time lifetime =
        time_max(FAULTS_LAST, series->is_routine ? STALLS_PER_FAULT * (now - series->started_at) : 0);
    if (series->status != 403) {
        registry->routine_status = series->status;
        registry->routine_until = now + lifetime + MINUTE;
    }
    if (series->is_unsure) g_hash_table_add(registry->unsure, entry_new(&request->entry->use));
    request->is_logged = false; /* The rejected record tells how the wait ended. */
    keep_fault(registry, fault, series->is_unsure ? 0 : lifetime);
}

static void take_failure(struct registry *registry, const struct search_result *result, event_time now) {
    struct request *request = &registry->request;
    struct series *series = &request->series;
    long status = result->failure->status;
    error_set(&request->cause, "%s", result->failure->cause);
    answers_drop_failures(registry->answers);
    if (!series->checks || status != series->status) {
        bool is_routine = status == registry->routine_status && now < registry->routine_until;
        *series = (struct series){.status = status, .started_at = now, .is_routine = is_routine};
        if (!is_expected(series)) report_wait(registry);
    } else if (--series->tries_left) {
        return;
    }
    if (is_conclusive(series, now)) {
        give_up(registry, result->is_in_reference, now);
        return;
    }
    request->is_checking = status != 429; /* That one says outright to come back later. */
    if (!is_expected(series)) pause_request(request, now);
}

/* False while it waits for an answer. */
static bool search(struct registry *registry, event_time now) {
    struct search_result result =
        registry_search(registry->answers, registry->scratch, &registry->request.query);
    switch (result.state) {
    case SEARCH_PENDING: return false;
    case SEARCH_FOUND: take_schema(registry, &result); break;
    case SEARCH_FAULTY: keep_fault(registry, result.fault, FAULTS_LAST); break;
    case SEARCH_FAILED: take_failure(registry, &result, now); break;
    }
    return true;
}

/* After an unsure check an id may cost one record. If it comes again, it is taken to be in real use, and the
 * right to read it to be missing. */
static bool may_cost_a_record(const struct registry *registry) {
    return g_hash_table_size(registry->unsure) < UNSURE_MAX &&
           !g_hash_table_contains(registry->unsure, registry->request.entry);
}

/* False while it waits for an answer. */
static bool check(struct registry *registry, event_time now) {
    struct request *request = &registry->request;
    struct series *series = &request->series;
    const struct schema_query *query = &request->query;
    const char *known_id = g_hash_table_lookup(registry->known_ids[query->is_guid], query->subject);
    enum check_result result =
        registry_check(registry->check_answers, registry->scratch, query, known_id, series->status == 403);
    if (result == CHECK_PENDING) return false;
    answers_clear(registry->check_answers);
    request->is_checking = false;
    series->is_unsure = result == CHECK_UNSURE;
    if (result == CHECK_PASSED || (series->is_unsure && may_cost_a_record(registry))) {
        series->checks++;
        series->tries_left = TRIES_AFTER_CHECK;
        return true;
    }
    series->checks = 0;
    if (is_expected(series)) {
        report_wait(registry);
        pause_request(request, now);
    }
    return true;
}

static gboolean has_expired(void *key, void *value, void *now) {
    (void)value;
    return ((struct entry *)key)->expires_at <= *(event_time *)now;
}

const struct registered *registry_find(struct registry *registry, const struct schema_use *use) {
    const struct entry *entry = g_hash_table_lookup(registry->entries, use);
    if (entry && !entry->schema.fault) return &entry->schema;
    event_time now = clock_steady(registry->clock);
    if (entry && now < entry->expires_at) return &entry->schema;
    g_hash_table_remove(registry->entries, use);
    if (now >= registry->sweep_at) {
        g_hash_table_foreach_remove(registry->entries, has_expired, &now);
        registry->sweep_at = now + FAULTS_LAST;
    }
    struct request *request = &registry->request;
    if (!request->entry || !uses_are_equal(request->entry, use)) start_request(registry, use);
    for (bool has_moved = true; has_moved && request->entry && now >= request->retry_at;) {
        arena_reset(registry->scratch);
        has_moved = request->is_checking ? check(registry, now) : search(registry, now);
    }
    entry = g_hash_table_lookup(registry->entries, use);
    return entry ? &entry->schema : NULL;
}
