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

struct memory {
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
    struct memory memories[];
};

struct remote_lookup *remote_lookup_new(const struct shards *shards, struct transport *transport) {
    if (!shards || !shards->count || shards->layout->host_count == 1) return NULL;
    struct remote_lookup *remote = alloc_bytes(sizeof *remote + shards->count * sizeof *remote->memories);
    *remote = (struct remote_lookup){shards, transport, {0}};
    for (size_t i = 0; i < shards->count; i++)
        remote->memories[i] =
            (struct memory){.arena = arena_new(), .wanted = g_ptr_array_new(), .changed_at = TIME_MIN};
    return remote;
}

void remote_lookup_free(struct remote_lookup *remote) {
    for (size_t i = 0; remote && i < remote->shards->count; i++) {
        arena_free(remote->memories[i].arena);
        table_fini(&remote->memories[i].answers);
        g_ptr_array_unref(remote->memories[i].wanted);
    }
    if (remote) buffer_fini(&remote->scratch);
    free(remote);
}

/* NULL for a table that is broadcast. */
static struct memory *memory_of(struct remote_lookup *remote, const struct variable *table) {
    int index = shards_find(remote->shards, table->id);
    if (index < 0) return NULL;
    remote->memories[index].table = table;
    return &remote->memories[index];
}

static void forget(struct memory *memory) {
    arena_reset(memory->arena);
    table_fini(&memory->answers);
    memory->answers = (struct table){0};
    memory->bytes = 0;
}

static struct answer *recall(const struct memory *memory, struct text key) {
    uint64_t hash = hash_bytes(key.data, key.size);
    struct answer *answer = NULL;
    for (size_t at = table_first(&memory->answers, hash);
         (answer = table_next(&memory->answers, hash, &at));) {
        if (text_equal(answer->key, key)) break;
    }
    return answer;
}

static void forget_key(struct memory *memory, struct text key) {
    const struct answer *answer = recall(memory, key);
    if (answer) table_remove(&memory->answers, hash_bytes(key.data, key.size), answer);
}

void remote_lookup_note_change(struct remote_lookup *remote, const struct variable *table,
                               const struct row_change *change, event_time time) {
    struct memory *memory = memory_of(remote, table);
    if (!memory) return;
    memory->changes++;
    memory->changed_at = time;
    if (change->edition || table->has_ranges) {
        forget(memory);
        return;
    }
    char room[VALUE_TEXT_BYTES];
    remote->scratch.size = 0;
    buffer_add_text(&remote->scratch, row_key_usual(change->key, room));
    buffer_add_char(&remote->scratch, ROW_KEY_IN_ANY_SPELLING);
    forget_key(memory, change->key);
    forget_key(memory, buffer_text(&remote->scratch));
}

static struct text keep(struct memory *memory, struct text text) {
    memory->bytes += text.size;
    return (struct text){arena_copy(memory->arena, text.data, text.size), text.size};
}

static struct answer *want(struct memory *memory, struct text key, bool remembers) {
    if (!memory->wanted->len && memory->bytes > REMEMBERED_BYTES_MAX) forget(memory);
    struct answer *answer = arena_alloc(memory->arena, sizeof *answer);
    answer->key = keep(memory, key);
    memory->bytes += 2 * sizeof *answer;
    if (remembers) table_add(&memory->answers, hash_bytes(key.data, key.size), answer);
    g_ptr_array_add(memory->wanted, answer);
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

static void combine(struct memory *memory, struct answer *answer, unsigned rank, struct text cells) {
    if (rank <= answer->rank) return;
    answer->rank = rank;
    answer->cells = keep(memory, cells);
}

/* Returns the ticket, or 0 if the host can have none of the rows. */
static uint64_t ask(struct remote_lookup *remote, const struct memory *memory, uint32_t host,
                    event_time time) {
    struct buffer *out = &remote->scratch;
    out->size = 0;
    wire_put(out, (uint64_t)(memory - remote->memories));
    wire_put(out, memory->changes);
    wire_put_signed(out, time);
    size_t head = out->size;
    for (guint i = 0; i < memory->wanted->len; i++) {
        const struct answer *answer = memory->wanted->pdata[i];
        if (!may_have(remote, memory->table, host, answer->key)) continue;
        wire_put(out, i);
        wire_put_text(out, answer->key);
    }
    return out->size > head ? transport_request(remote->transport, host, MESSAGE_ROWS, buffer_text(out)) : 0;
}

/* If the transport has failed, the rows seem absent. The job has then failed, and nothing leaves the task. */
static void hear(struct remote_lookup *remote, struct memory *memory, uint64_t ticket) {
    nng_msg *message = transport_await(remote->transport, ticket);
    for (struct wire wire = {message ? message_text(message) : text_of(""), false}; wire_has_more(&wire);) {
        uint64_t index = wire_get(&wire), rank = wire_get(&wire);
        struct text cells = wire_get_text(&wire);
        if (wire_expect(&wire, index < memory->wanted->len))
            combine(memory, memory->wanted->pdata[index], (unsigned)rank, cells);
    }
    nng_msg_free(message);
}

static void fetch(struct remote_lookup *remote, struct memory *memory, event_time time) {
    const struct layout *layout = remote->shards->layout;
    uint64_t tickets[PARALLELISM_MAX] = {0};
    for (uint32_t host = 0; host < layout->host_count; host++) {
        if (host != layout->own) tickets[host] = ask(remote, memory, host, time);
    }
    for (guint i = 0; i < memory->wanted->len && memory->table->has_ranges; i++) {
        struct answer *answer = memory->wanted->pdata[i];
        remote->scratch.size = 0;
        unsigned rank = rows_find(memory->table->rows, answer->key, time, &remote->scratch);
        combine(memory, answer, rank, buffer_text(&remote->scratch));
    }
    for (uint32_t host = 0; host < layout->host_count; host++) {
        if (tickets[host]) hear(remote, memory, tickets[host]);
    }
    g_ptr_array_set_size(memory->wanted, 0);
}

void remote_lookup_want(struct remote_lookup *remote, const struct variable *table, struct text key) {
    struct memory *memory = memory_of(remote, table);
    if (memory && !recall(memory, key) && !is_wholly_here(remote, table, key)) want(memory, key, true);
}

void remote_lookup_fetch(struct remote_lookup *remote, event_time time) {
    for (size_t i = 0; i < remote->shards->count; i++) {
        if (remote->memories[i].wanted->len) fetch(remote, &remote->memories[i], time);
    }
}

static bool read_row(void *context, const struct variable *table, struct text key, event_time time,
                     struct text *cells) {
    struct remote_lookup *remote = context;
    struct memory *memory = memory_of(remote, table);
    if (!memory) return false;
    bool is_current = time > memory->changed_at;
    const struct answer *answer = is_current ? recall(memory, key) : NULL;
    if (!answer) {
        if (is_wholly_here(remote, table, key)) return false;
        answer = want(memory, key, is_current);
        fetch(remote, memory, time);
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
