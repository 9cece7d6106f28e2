#include "cep/tables/remote_lookup.h"

#include <stdlib.h>

#include "base/containers/hash.h"
#include "base/containers/table.h"
#include "cep/protocol/messages.h"
#include "streams/graph/graph.h"

enum { REMEMBERED_BYTES_MAX = 16 << 20 }; /* For each table of each task. */

struct answer {
    struct text key, cells;
    unsigned rank;
};

struct cache {
    const struct variable *table; /* NULL until it is read. */
    struct arena *arena;
    struct table answers; /* They hold for any time after `changed_at`. */
    size_t bytes;
    GPtrArray *wanted; /* Those that have not been asked for yet. */
    uint64_t changes;
    event_time changed_at;
};

struct remote_lookup {
    const struct shards *shards;
    struct transport *transport;
    struct buffer scratch;
    GHashTable *reads; /* By a member's serial: those that are known ahead. */
    struct evaluator evaluator;
    struct cache caches[];
};

struct remote_lookup *remote_lookup_new(const struct shards *shards, struct transport *transport) {
    if (!shards || !shards->count || shards->layout->host_count == 1) return NULL;
    struct remote_lookup *remote = alloc_bytes(sizeof *remote + shards->count * sizeof *remote->caches);
    *remote = (struct remote_lookup){
        .shards = shards,
        .transport = transport,
        .reads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
    evaluator_init(&remote->evaluator);
    for (size_t i = 0; i < shards->count; i++)
        remote->caches[i] =
            (struct cache){.arena = arena_new(), .wanted = g_ptr_array_new(), .changed_at = TIME_MIN};
    return remote;
}

void remote_lookup_free(struct remote_lookup *remote) {
    if (!remote) return;
    for (size_t i = 0; i < remote->shards->count; i++) {
        arena_free(remote->caches[i].arena);
        table_fini(&remote->caches[i].answers);
        g_ptr_array_unref(remote->caches[i].wanted);
    }
    buffer_fini(&remote->scratch);
    g_hash_table_unref(remote->reads);
    evaluator_fini(&remote->evaluator);
    free(remote);
}

/* NULL for a table that is broadcast. */
static struct cache *cache_of(struct remote_lookup *remote, const struct variable *table) {
    int index = shards_find(remote->shards, table->id);
    if (index < 0) return NULL;
    remote->caches[index].table = table;
    return &remote->caches[index];
}

static void forget(struct cache *cache) {
    arena_reset(cache->arena);
    table_fini(&cache->answers);
    cache->answers = (struct table){0};
    cache->bytes = 0;
}

static struct answer *cache_find(const struct cache *cache, struct text key) {
    uint64_t hash = hash_bytes(key.data, key.size);
    struct answer *answer = NULL;
    for (size_t at = table_first(&cache->answers, hash); (answer = table_next(&cache->answers, hash, &at));) {
        if (text_equal(answer->key, key)) break;
    }
    return answer;
}

static void forget_key(struct cache *cache, struct text key) {
    const struct answer *answer = cache_find(cache, key);
    if (answer) table_remove(&cache->answers, hash_bytes(key.data, key.size), answer);
}

void remote_lookup_note_change(struct remote_lookup *remote, const struct variable *table,
                               const struct row_change *change, event_time time) {
    struct cache *cache = cache_of(remote, table);
    if (!cache) return;
    cache->changes++;
    cache->changed_at = time;
    if (change->edition || table->has_ranges) {
        forget(cache);
        return;
    }
    char room[VALUE_TEXT_BYTES];
    remote->scratch.size = 0;
    buffer_add_text(&remote->scratch, row_key_usual(change->key, room));
    buffer_add_char(&remote->scratch, ROW_KEY_IN_ANY_SPELLING);
    forget_key(cache, change->key);
    forget_key(cache, buffer_text(&remote->scratch));
}

static struct text keep(struct cache *cache, struct text text) {
    cache->bytes += text.size;
    return (struct text){arena_copy(cache->arena, text.data, text.size), text.size};
}

static struct answer *want(struct cache *cache, struct text key, bool remembers) {
    if (!cache->wanted->len && cache->bytes > REMEMBERED_BYTES_MAX) forget(cache);
    struct answer *answer = arena_alloc(cache->arena, sizeof *answer);
    answer->key = keep(cache, key);
    cache->bytes += 2 * sizeof *answer;
    if (remembers) table_add(&cache->answers, hash_bytes(key.data, key.size), answer);
    g_ptr_array_add(cache->wanted, answer);
    return answer;
}

static bool may_have(const struct remote_lookup *remote, const struct variable *table, uint32_t host,
                     struct text key) {
    return table->has_ranges || shards_host(remote->shards, key) == host;
}

static bool is_wholly_here(const struct remote_lookup *remote, const struct variable *table,
                           struct text key) {
    return !table->has_ranges && shards_host(remote->shards, key) == remote->shards->layout->own;
}

static void combine(struct cache *cache, struct answer *answer, unsigned rank, struct text cells) {
    if (rank <= answer->rank) return;
    answer->rank = rank;
    answer->cells = keep(cache, cells);
}

/* Returns the ticket, or 0 if the host can have none of the rows. */
static uint64_t send_request(struct remote_lookup *remote, const struct cache *cache, uint32_t host,
                             event_time time) {
    struct buffer *out = &remote->scratch;
    out->size = 0;
    wire_put(out, (uint64_t)(cache - remote->caches));
    wire_put(out, cache->changes);
    wire_put_signed(out, time);
    size_t head = out->size;
    for (guint i = 0; i < cache->wanted->len; i++) {
        const struct answer *answer = cache->wanted->pdata[i];
        if (!may_have(remote, cache->table, host, answer->key)) continue;
        wire_put(out, i);
        wire_put_text(out, answer->key);
    }
    return out->size > head ? transport_request(remote->transport, host, MESSAGE_ROWS, buffer_text(out)) : 0;
}

/* If the transport has failed, the rows seem absent. The job has then failed, and nothing leaves the task. */
static void take_reply(struct remote_lookup *remote, struct cache *cache, uint64_t ticket) {
    nng_msg *message = transport_await(remote->transport, ticket);
    for (struct wire wire = {message ? message_text(message) : text_of(""), false}; wire_has_more(&wire);) {
        uint64_t index = wire_get(&wire), rank = wire_get(&wire);
        struct text cells = wire_get_text(&wire);
        if (wire_expect(&wire, index < cache->wanted->len))
            combine(cache, cache->wanted->pdata[index], (unsigned)rank, cells);
    }
    nng_msg_free(message);
}

static void fetch(struct remote_lookup *remote, struct cache *cache, event_time time) {
    const struct layout *layout = remote->shards->layout;
    uint64_t tickets[PARALLELISM_MAX] = {0};
    for (uint32_t host = 0; host < layout->host_count; host++) {
        if (host != layout->own) tickets[host] = send_request(remote, cache, host, time);
    }
    for (guint i = 0; i < cache->wanted->len && cache->table->has_ranges; i++) {
        struct answer *answer = cache->wanted->pdata[i];
        remote->scratch.size = 0;
        unsigned rank = rows_find(cache->table->rows, answer->key, time, &remote->scratch);
        combine(cache, answer, rank, buffer_text(&remote->scratch));
    }
    for (uint32_t host = 0; host < layout->host_count; host++) {
        if (tickets[host]) take_reply(remote, cache, tickets[host]);
    }
    g_ptr_array_set_size(cache->wanted, 0);
}

static void note_dependence(void *is_known_ahead, const struct expr *expr) {
    bool is_plain = expr->kind == EXPR_CONSTANT || expr->kind == EXPR_FIELD || expr->kind == EXPR_REGEX ||
                    expr->kind == EXPR_ARITHMETIC || expr->kind == EXPR_JOIN ||
                    (expr->kind == EXPR_CALL && expr->count);
    if (!is_plain || expr->reads_match) *(bool *)is_known_ahead = false;
}

void remote_lookup_plan(struct remote_lookup *remote, const struct active_rules *active_rules,
                        const char *const *stream_names) {
    remote->evaluator.stream_names = stream_names;
    g_hash_table_remove_all(remote->reads);
    for (size_t i = 0; i < active_rules->count; i++) {
        const struct member *member = &active_rules->members[i];
        GPtrArray *reads = g_ptr_array_new();
        g_hash_table_insert(remote->reads, GUINT_TO_POINTER(member->serial), reads);
        for (size_t j = 0; j < member->rule->lookup_count; j++) {
            const struct expr *read = member->rule->lookups[j];
            bool is_known_ahead = shards_find(remote->shards, read->variable->name) >= 0;
            expr_visit(read->operands[0], note_dependence, &is_known_ahead);
            if (is_known_ahead) g_ptr_array_add(reads, (void *)read);
        }
    }
}

static void want_rows(struct remote_lookup *remote, const GPtrArray *reads) {
    for (guint i = 0; reads && i < reads->len; i++) {
        const struct expr *read = reads->pdata[i];
        struct cache *cache = cache_of(remote, read->variable);
        struct text key;
        if (cache &&
            evaluator_row_key(&remote->evaluator, read->variable,
                              evaluate(&remote->evaluator, read->operands[0]), &key) &&
            !cache_find(cache, key) && !is_wholly_here(remote, read->variable, key))
            want(cache, key, true);
        evaluator_forget(&remote->evaluator);
    }
}

void remote_lookup_expect(struct remote_lookup *remote, const struct event *event, event_time delivered,
                          const struct routed_key *const *keys, size_t count) {
    remote->evaluator.event = event;
    remote->evaluator.now = delivered;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < keys[i]->route_count; j++)
            want_rows(remote,
                      g_hash_table_lookup(remote->reads, GUINT_TO_POINTER(routes_of(keys[i])[j].serial)));
    }
}

void remote_lookup_fetch(struct remote_lookup *remote, event_time time) {
    for (size_t i = 0; i < remote->shards->count; i++) {
        if (remote->caches[i].wanted->len) fetch(remote, &remote->caches[i], time);
    }
}

static bool read_row(void *context, const struct variable *table, struct text key, event_time time,
                     struct text *cells) {
    struct remote_lookup *remote = context;
    struct cache *cache = cache_of(remote, table);
    if (!cache) return false;
    bool is_current = time > cache->changed_at;
    const struct answer *answer = is_current ? cache_find(cache, key) : NULL;
    if (!answer) {
        if (is_wholly_here(remote, table, key)) return false;
        answer = want(cache, key, is_current);
        fetch(remote, cache, time);
    }
    *cells = answer->cells;
    return true;
}

struct remote_reader remote_lookup_reader(struct remote_lookup *remote) {
    return (struct remote_reader){remote ? read_row : NULL, remote};
}

bool remote_lookup_answer(const struct shards *shards, struct transport *transport,
                          const struct envelope *question, struct text payload) {
    struct wire wire = {payload, false};
    uint64_t table = wire_get(&wire), changes = wire_get(&wire);
    event_time time = wire_get_signed(&wire);
    struct rows *rows = wire_expect(&wire, table < shards->count) ? shards->tables[table].rows : NULL;
    if (rows && rows_change_count(rows) < changes) return false;
    struct buffer out = {0}, cells = {0};
    for (; rows && wire_has_more(&wire); cells.size = 0) {
        uint64_t index = wire_get(&wire);
        unsigned rank = rows_find(rows, wire_get_text(&wire), time, &cells);
        if (!rank) continue;
        wire_put(&out, index);
        wire_put(&out, rank);
        wire_put_text(&out, buffer_text(&cells));
    }
    transport_reply(transport, question, buffer_text(&out));
    buffer_fini(&out);
    buffer_fini(&cells);
    return true;
}
