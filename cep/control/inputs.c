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
#include "cep/state/sent.h"

enum { RECORDS_PER_TURN = 64 };

/* A job that was further behind the clock than this may not be reading events as they happen. */
static const event_time LAG_MAX = 5 * MINUTE;

/* Reading the topics to their ends, before the first event. */
struct catch_up {
    struct table_loader *loaders; /* By topic. One that has a table gets the topic's rows. */
    event_time lag;               /* Of the events that were last read, behind the clock; or TIME_MAX. */
    event_time floor;             /* For the first row of each partition. */
    GHashTable *floors;           /* For its next, by the partition's name. */
};

/* ---- Topics. `replies` is NULL but for the API's messages. */

static void take_message(struct coordinator *coordinator, struct text text, const char *origin,
                         GAsyncQueue *replies) {
    struct diagnostics diagnostics = {0};
    event_time at = TIME_MIN;
    json_t *message = message_parse(text, &at, &diagnostics);
    struct update *update =
        message ? message_commit(coordinator->book, message, at, origin, &diagnostics) : NULL;
    if (update) {
        update->replies = replies;
        if (replies)
            arena_own(update->arena, g_async_queue_ref(replies), (void (*)(void *))g_async_queue_unref);
        book_merge_rows(coordinator->book, text_without_bom(text));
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
                     const struct tail_record *record, event_time at, const char *origin) {
    struct buffer json = {0};
    struct diagnostics diagnostics = {0};
    add_row_json(&json, record);
    json_t *part = row_parse(buffer_text(&json), &(struct error){0});
    bool removes = !record->value.data;
    json_t *message = json_pack("{ss ss so?}", "op", removes ? "delete" : "upsert", "table", table->name,
                                removes ? "key" : "row", part);
    struct update *update = message_commit(coordinator->book, message, at, origin, &diagnostics);
    if (update) {
        char *text = json_dumps(message, JSON_COMPACT);
        update->is_quiet = true;
        book_merge_rows(coordinator->book, text_of(text));
        free(text);
    } else {
        coordinator->rejected++;
        count_rejected_row(coordinator->setup->meters, table);
        log_limited(&coordinator->setup->log, &coordinator->row_limit, "%s: rejected: %s", origin,
                    diagnostics_plain_text(&diagnostics));
    }
    json_decref(message);
    diagnostics_fini(&diagnostics);
    buffer_fini(&json);
}

/* A row that came while the job was down takes effect where it would have if the job had kept running. Whole
 * seconds let a burst of rows be one update. */
static event_time time_of_missed_row(struct catch_up *catch_up, const struct tail_record *record,
                                     const char *partition) {
    if (catch_up->lag == TIME_MAX) return catch_up->floor;
    event_time *floor = g_hash_table_lookup(catch_up->floors, partition);
    if (!floor)
        g_hash_table_insert(catch_up->floors, g_strdup(partition),
                            floor = g_memdup2(&catch_up->floor, sizeof *floor));
    int64_t written_ms =
        CLAMP(rd_kafka_message_timestamp(record->message, NULL), 0, clock_wall(clock_system()) / MILLISECOND);
    return *floor = time_max(*floor, (written_ms * MILLISECOND - catch_up->lag) / SECOND * SECOND);
}

/* `catch_up` is NULL once the job runs. */
static void take_record(struct coordinator *coordinator, const struct tail_record *record,
                        struct catch_up *catch_up) {
    const struct variable *table = coordinator->topic_tables[record->topic];
    event_time *floor = &coordinator->summary.rows_floor;
    struct buffer place = {0}, json = {0};
    buffer_printf(&place, "%s[%d]@", coordinator->topics[record->topic], record->partition);
    if (catch_up && catch_up->loaders[record->topic].table) {
        add_row_json(&json, record);
        table_loader_add(&catch_up->loaders[record->topic], buffer_text(&json), buffer_string(&place),
                         (uint64_t)record->offset);
    } else if (table) {
        event_time at = catch_up ? time_of_missed_row(catch_up, record, buffer_string(&place)) : *floor;
        *floor = time_max(*floor, at);
        buffer_printf(&place, "%" PRId64, record->offset);
        take_row(coordinator, table, record, at, buffer_string(&place));
    } else if (record->value.data) {
        buffer_printf(&place, "%" PRId64, record->offset);
        take_message(coordinator, record->value, buffer_string(&place), NULL);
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
            take_message(coordinator, (struct text){next->message, next->size}, "the API", next->replies);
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

static bool take_all(struct coordinator *coordinator, struct catch_up *catch_up, int cancel_fd,
                     struct error *err) {
    struct tail_record record;
    while (!tail_caught_up(coordinator->tail)) {
        if (tail_next(coordinator->tail, &record)) {
            take_record(coordinator, &record, catch_up);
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

static event_time last_lag(const struct summary *summary) {
    if (summary->reached == TIME_MIN || summary->reached < summary->written_at - LAG_MAX) return TIME_MAX;
    return summary->written_at - time_min(summary->reached, summary->written_at);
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
    struct catch_up catch_up = {loaders, last_lag(&coordinator->summary), coordinator->summary.rows_floor,
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    bool ok = take_all(coordinator, &catch_up, cancel_fd, err);
    g_hash_table_unref(catch_up.floors);
    for (size_t i = 0; i < count; i++) {
        if (!updates[i]) continue;
        coordinator->rejected += loaders[i].rejected;
        ok = ok && table_loader_end(&loaders[i], coordinator->topics[i], err);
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
    if (setup->checkpoint_interval && !coordinator->restored) sent_marks_remove(setup->state);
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
