/* Where the coordinator's updates come from, apart from files: topics and the API. */
#include <inttypes.h>
#include <poll.h>

#include "base/text/escape.h"
#include "cep/control/coordinator.h"
#include "cep/job/fixed_limits.h"
#include "cep/rules/control_file.h"
#include "cep/rules/message.h"
#include "cep/rules/row.h"
#include "cep/rules/tables.h"

enum { RECORDS_PER_TURN = 64 };

/* ---- Topics. `replies` is NULL but for the API's messages. */

static void take_message(struct coordinator *coordinator, struct text text, const char *origin, bool is_row,
                         GAsyncQueue *replies) {
    struct diagnostics diagnostics = {0};
    event_time at = TIME_MIN;
    json_t *message = message_parse(text, &at, &diagnostics);
    struct update *update =
        message ? message_commit(coordinator->book, message, at, origin, &diagnostics) : NULL;
    if (update) {
        update->is_quiet = is_row;
        update->replies = replies;
        if (replies)
            arena_own(update->arena, g_async_queue_ref(replies), (void (*)(void *))g_async_queue_unref);
        book_merge_rows(coordinator->book, text_without_bom(text));
    } else if (is_row) {
        log_limited(&coordinator->setup->log, &coordinator->row_limit, "%s: rejected: %s", origin,
                    diagnostics_plain_text(&diagnostics));
    } else {
        json_t *reply = reject_update(coordinator, message, origin, diagnostics_plain_text(&diagnostics));
        if (replies) g_async_queue_push(replies, reply);
        if (!replies) json_decref(reply);
    }
    json_decref(message);
    diagnostics_fini(&diagnostics);
}

/* As table_loader_add() takes it. */
static void add_row_json(struct buffer *out, const struct tail_record *record) {
    if (record->value.data) {
        buffer_add_text(out, record->value);
    } else {
        escape_json(out, record->key);
    }
}

static void take_row(struct coordinator *coordinator, const struct variable *table,
                     const struct tail_record *record, const char *origin) {
    struct buffer json = {0};
    add_row_json(&json, record);
    json_t *part = row_parse(buffer_text(&json), &(struct error){0});
    bool removes = !record->value.data;
    json_t *message = json_pack("{ss ss so?}", "op", removes ? "delete" : "upsert", "table", table->name,
                                removes ? "key" : "row", part);
    char *text = json_dumps(message, JSON_COMPACT);
    take_message(coordinator, text_of(text), origin, true, NULL);
    free(text);
    json_decref(message);
    buffer_fini(&json);
}

/* `loaders` may be NULL, and go by topic. One that has a table gets the topic's rows. */
static void take_record(struct coordinator *coordinator, const struct tail_record *record,
                        struct table_loader *loaders) {
    const struct variable *table = coordinator->topic_tables[record->topic];
    struct buffer place = {0}, json = {0};
    buffer_printf(&place, "%s[%d]@", coordinator->topics[record->topic], record->partition);
    if (loaders && loaders[record->topic].table) {
        add_row_json(&json, record);
        table_loader_add(&loaders[record->topic], buffer_text(&json), buffer_string(&place),
                         (uint64_t)record->offset);
    } else {
        buffer_printf(&place, "%" PRId64, record->offset);
        if (table) take_row(coordinator, table, record, buffer_string(&place));
        if (!table && record->value.data)
            take_message(coordinator, record->value, buffer_string(&place), false, NULL);
    }
    buffer_fini(&place);
    buffer_fini(&json);
}

bool coordinator_read_topics(struct coordinator *coordinator) {
    struct tail_record record;
    size_t count = 0;
    for (; coordinator->tail && count < RECORDS_PER_TURN && tail_next(coordinator->tail, &record); count++)
        take_record(coordinator, &record, NULL);
    return count == RECORDS_PER_TURN;
}

void coordinator_meter_topics(struct coordinator *coordinator) {
    static const struct meter_family missing = {"weir_table_topic_missing",
                                                "1 while a table's topic does not exist, or cannot be read.",
                                                METER_GAUGE,
                                                {"topic"}};
    struct meters *meters = coordinator->setup->meters;
    if (!coordinator->tail) return;
    count_loss(meters, LIMIT_OFFSETS, tail_take_gaps(coordinator->tail));
    for (size_t i = 0; i < coordinator->topic_count && coordinator->topic_tables[i]; i++)
        meter_set(meters_use(meters, &missing, &coordinator->topics[i]), tail_lacks(coordinator->tail, i));
}

/* ---- The API. */

struct submitted {
    GAsyncQueue *replies;
    size_t size;
    char message[];
};

const char *coordinator_submit(struct coordinator *coordinator, struct text message, GAsyncQueue *replies) {
    enum { SUBMITTED_MAX = 128 };
    if (stage_stopping(coordinator->stage)) return "the job is stopping";
    if (coordinator->submitted.length == SUBMITTED_MAX)
        return "too many updates are waiting for a checkpoint";
    struct submitted *submitted = alloc_bytes(sizeof *submitted + message.size);
    *submitted = (struct submitted){g_async_queue_ref(replies), message.size};
    memcpy(submitted->message, message.data, message.size);
    g_queue_push_tail(&coordinator->submitted, submitted);
    return NULL;
}

void coordinator_read_submitted(struct coordinator *coordinator, const char *refusal) {
    for (struct submitted *next; (next = g_queue_pop_head(&coordinator->submitted)); free(next)) {
        if (refusal) g_async_queue_push(next->replies, json_string(refusal));
        if (!refusal)
            take_message(coordinator, (struct text){next->message, next->size}, "the API", false,
                         next->replies);
        g_async_queue_unref(next->replies);
    }
}

/* ---- Before the first event. */

static void list_topics(struct coordinator *coordinator) {
    const struct setup *setup = coordinator->setup;
    coordinator->topics = arena_alloc(setup->arena, (setup->table_count + 1) * sizeof(char *));
    coordinator->topic_tables =
        arena_alloc(setup->arena, (setup->table_count + 1) * sizeof(struct variable *));
    for (const struct table_setup *table = setup->tables; table < setup->tables + setup->table_count;
         table++) {
        if (!table->topic) continue;
        coordinator->topic_tables[coordinator->topic_count] = table_of(coordinator, table);
        coordinator->topics[coordinator->topic_count++] = table->topic;
    }
    if (setup->control_topic) coordinator->topics[coordinator->topic_count++] = setup->control_topic;
}

static bool catch_up(struct coordinator *coordinator, struct table_loader *loaders, int cancel_fd,
                     struct error *err) {
    struct tail_record record;
    while (!tail_caught_up(coordinator->tail)) {
        if (tail_next(coordinator->tail, &record)) {
            take_record(coordinator, &record, loaders);
            continue;
        }
        struct pollfd watched[] = {{tail_fd(coordinator->tail), POLLIN, 0}, {cancel_fd, POLLIN, 0}};
        if (!tail_caught_up(coordinator->tail)) poll(watched, COUNT_OF(watched), -1);
        if (watched[1].revents)
            return error_set(err, "stopped while reading the control topic and the tables");
    }
    return true;
}

/* Starts a new edition of each table that does not hold its topic's rows, from the start of the topic. It
 * goes before the control messages, which may change its rows. */
static void begin_editions(struct coordinator *coordinator, struct table_loader *loaders,
                           struct update **updates) {
    const struct setup *setup = coordinator->setup;
    for (size_t i = 0, topic = 0; i < setup->table_count; topic += setup->tables[i++].topic != NULL) {
        if (!setup->tables[i].topic || coordinator->tables[i].is_loaded) continue;
        coordinator->tables[i].is_loaded = true;
        tail_rewind(coordinator->tail, topic);
        table_loader_init(&loaders[topic], coordinator->book, coordinator->topic_tables[topic]);
        updates[topic] = book_begin(coordinator->book, TIME_MIN, coordinator->topics[topic]);
        book_commit(coordinator->book, updates[topic]);
    }
}

/* After a restart, too, events must not overtake the rows that came while the job was down. */
static bool read_topics_to_end(struct coordinator *coordinator, int cancel_fd, struct error *err) {
    const struct setup *setup = coordinator->setup;
    size_t count = coordinator->topic_count;
    coordinator->tail = tail_open(&setup->kafka, coordinator->topics, count, &setup->log, err);
    if (!coordinator->tail) return false;
    tail_restore(coordinator->tail,
                 &(struct position_reader){.checkpoint = coordinator->restored, .part = "control topics"});
    if (coordinator->restored && !coordinator->topic_tables[0]) return true;
    struct table_loader *loaders = arena_alloc(setup->arena, count * sizeof *loaders);
    struct update **updates = arena_alloc(setup->arena, count * sizeof(struct update *));
    begin_editions(coordinator, loaders, updates);
    bool ok = catch_up(coordinator, loaders, cancel_fd, err);
    for (size_t i = 0; i < count; i++) {
        if (!updates[i]) continue;
        ok = ok && table_loader_flush(&loaders[i], err);
        table_loader_finish(&loaders[i], ok && !table_loader_outgrows(&loaders[i]) ? updates[i] : NULL);
    }
    return ok;
}

void coordinator_list_opening(struct coordinator *coordinator) {
    struct book *book = coordinator->book;
    book_seal(book);
    coordinator->opening =
        arena_alloc(coordinator->setup->arena, book->pending.length * sizeof(struct update *));
    for (const GList *link = book->pending.head; link; link = link->next)
        coordinator->opening[coordinator->opening_count++] = link->data;
    coordinator->opening_routing = book->routing;
    coordinator->opening_summary = coordinator->summary;
    coordinator->offered = book->update_count;
    coordinator->safe = coordinator->setup->checkpoint_interval ? book->update_count : UINT64_MAX;
}

bool coordinator_prepare(struct coordinator *coordinator, int cancel_fd, struct error *err) {
    const struct setup *setup = coordinator->setup;
    if (setup->keeps_history && !history_open(coordinator, err)) return false;
    coordinator->book->has_read_tables = setup->live;
    if (!load_table_files(coordinator, err)) return false;
    if (setup->checkpoint_interval && setup->topic_count &&
        !committer_open(&coordinator->committer, &setup->kafka, &setup->log, err))
        return false;
    list_topics(coordinator);
    if (coordinator->topic_count && !read_topics_to_end(coordinator, cancel_fd, err)) return false;
    if (setup->control_file && !control_file_load(coordinator->book, &coordinator->rejected, err))
        return false;
    coordinator_list_opening(coordinator);
    return true;
}
