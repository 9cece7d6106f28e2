#include "cep/control/topic_reader.h"

#include <inttypes.h>
#include <poll.h>

#include "base/text/escape.h"
#include "cep/control/messages.h"
#include "cep/updates/message.h"
#include "cep/updates/row.h"
#include "cep/updates/table_loader.h"
#include "connectors/kafka/consumer/tail.h"

enum { RECORDS_PER_TURN = 64 };

/* A job that was further behind the clock than this may not be reading events as they happen. */
static const event_time LAG_MAX = 5 * MINUTE;

struct topic {
    struct loaded_table *loaded; /* NULL for the control topic. */
    struct table_loader loader;  /* It has a table while that is being loaded whole. */
};

struct topic_reader {
    const struct job_spec *spec;
    struct rule_registry *registry;
    struct last_load *last_load;
    struct results *results;
    _Atomic uint64_t *gaps;
    struct tail *tail;
    struct meter *brokers_up[2]; /* A list that ends in NULL. */
    event_time rows_not_before;  /* As in the summary. */
    struct log_limit limit;
    size_t topic_count;
    const char **names; /* The tables' topics, in the spec's order, and then the control topic. */
    struct topic topics[];
};

struct topic_reader *topic_reader_new(struct rule_registry *registry, struct last_load *last_load,
                                      struct results *results, _Atomic uint64_t *gaps) {
    const struct job_spec *spec = rule_registry_spec(registry);
    struct topic_reader *reader = g_malloc0(sizeof *reader + (spec->table_count + 1) * sizeof(struct topic));
    *reader = (struct topic_reader){
        .spec = spec, .registry = registry, .last_load = last_load, .results = results, .gaps = gaps};
    return reader;
}

/* Reading the topics to their ends, before the first event. */
struct catch_up {
    event_time lag;           /* Of the events that were last read, behind the clock; or TIME_MAX. */
    event_time not_before;    /* For the first row of each partition. */
    GHashTable *by_partition; /* For its next, by the partition's name. */
};

/* As table_loader_add() takes it. */
static void add_row_json(struct buffer *out, const struct tail_record *record) {
    if (record->value.data) {
        buffer_add_text(out, record->value);
    } else {
        escape_json(out, record->key);
    }
}

static void take_row(struct topic_reader *reader, const struct variable *table,
                     const struct tail_record *record, event_time at, const char *origin) {
    struct buffer json = {0};
    struct diagnostics diagnostics = {0};
    add_row_json(&json, record);
    json_t *part = row_parse(buffer_text(&json), &(struct error){0});
    bool removes = !record->value.data;
    json_t *message = json_pack("{ss ss so?}", "op", removes ? "delete" : "upsert", "table", table->name,
                                removes ? "key" : "row", part);
    struct update *update = message_commit(reader->registry, message, at, origin, &diagnostics);
    if (update) {
        char *text = json_dumps(message, JSON_COMPACT);
        update->is_quiet = true;
        rule_registry_merge_rows(reader->registry, text_of(text));
        free(text);
    } else {
        results_count_rejected(reader->results, 1);
        count_rejected_row(reader->spec->meters, table);
        log_limited(&reader->spec->log, &reader->limit, "%s: rejected: %s", origin,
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
    if (catch_up->lag == TIME_MAX) return catch_up->not_before;
    event_time *not_before = g_hash_table_lookup(catch_up->by_partition, partition);
    if (!not_before)
        g_hash_table_insert(catch_up->by_partition, g_strdup(partition),
                            not_before = g_memdup2(&catch_up->not_before, sizeof *not_before));
    int64_t written_ms = CLAMP(record->timestamp_ms, 0, clock_wall(clock_system()) / MILLISECOND);
    return *not_before = time_max(*not_before, (written_ms * MILLISECOND - catch_up->lag) / SECOND * SECOND);
}

/* `catch_up` is NULL once the job runs. */
static void take_record(struct topic_reader *reader, const struct tail_record *record,
                        struct catch_up *catch_up) {
    const struct loaded_table *loaded = reader->topics[record->topic].loaded;
    event_time *not_before = &reader->rows_not_before;
    struct buffer place = {0}, json = {0};
    buffer_printf(&place, "%s[%d]@", reader->names[record->topic], record->partition);
    if (reader->topics[record->topic].loader.table) {
        add_row_json(&json, record);
        table_loader_add(&reader->topics[record->topic].loader, buffer_text(&json), buffer_string(&place),
                         (uint64_t)record->offset);
    } else if (loaded) {
        event_time at = catch_up ? time_of_missed_row(catch_up, record, buffer_string(&place)) : *not_before;
        *not_before = time_max(*not_before, at);
        buffer_printf(&place, "%" PRId64, record->offset);
        take_row(reader, loaded->table, record, at, buffer_string(&place));
    } else if (record->value.data) {
        buffer_printf(&place, "%" PRId64, record->offset);
        messages_commit(reader->registry, reader->results, record->value, buffer_string(&place), NULL);
    }
    buffer_fini(&place);
    buffer_fini(&json);
}

/* ---- Loading a table whole. */

static void abandon_load(struct table_loader *loader) {
    if (loader->table) table_loader_finish(loader, NULL);
    loader->table = NULL;
}

/* A checkpoint says that the table is not loaded until that ends, so a restart begins it again. */
static void begin_load(struct topic_reader *reader, size_t topic) {
    abandon_load(&reader->topics[topic].loader);
    table_loader_init(&reader->topics[topic].loader, reader->registry, reader->topics[topic].loaded->table);
    reader->topics[topic].loaded->is_loaded = false;
    consumer_rewind(tail_consumer(reader->tail), topic);
}

/* Gives the rows to the update, or discards them if that is NULL. */
static void end_load(struct topic_reader *reader, size_t topic, struct update *update) {
    struct table_loader *loader = &reader->topics[topic].loader;
    results_count_rejected(reader->results, loader->rejected);
    table_loader_finish(loader, update);
    loader->table = NULL;
    reader->topics[topic].loaded->is_loaded = true;
}

/* A new topic has no tombstones for the rows of the old one, so its table is loaded anew. */
static bool begin_load_if_replaced(struct topic_reader *reader, size_t topic) {
    if (!reader->topics[topic].loaded || !consumer_take_replacement(tail_consumer(reader->tail), topic))
        return false;
    begin_load(reader, topic);
    return true;
}

/* The old rows stay while the new topic has none, as when a table's file has become empty. */
static void finish_loads(struct topic_reader *reader) {
    for (size_t i = 0; i < reader->topic_count; i++) {
        struct table_loader *loader = &reader->topics[i].loader;
        struct error err;
        if (begin_load_if_replaced(reader, i) || !loader->table || !loader->bytes ||
            !consumer_topic_caught_up(tail_consumer(reader->tail), i) || table_loader_outgrows(loader))
            continue;
        if (!table_loader_end(loader, reader->names[i], &err)) {
            log_limited(&reader->spec->log, &reader->limit, "%s", err.message);
            begin_load(reader, i);
            continue;
        }
        struct update *update = rule_registry_begin(reader->registry, TIME_MIN, reader->names[i]);
        end_load(reader, i, update);
        rule_registry_commit(reader->registry, update);
    }
}

/* ---- While the job runs. */

/* False if there is no record for now. */
static bool take_next(struct topic_reader *reader, struct catch_up *catch_up) {
    struct tail_record record;
    if (!tail_next(reader->tail, &record)) return false;
    if (!begin_load_if_replaced(reader, record.topic)) take_record(reader, &record, catch_up);
    return true;
}

bool topic_reader_poll(struct topic_reader *reader) {
    size_t count = 0;
    while (reader->tail && count < RECORDS_PER_TURN && take_next(reader, NULL)) count++;
    finish_loads(reader);
    return count == RECORDS_PER_TURN;
}

void topic_reader_update_meters(struct topic_reader *reader) {
    static const struct meter_family missing = {"weir_table_topic_missing",
                                                "1 while a table's topic does not exist, or cannot be read.",
                                                METER_GAUGE,
                                                {"topic"}};
    static const struct meter_family refused = {"weir_control_topic_refused",
                                                "1 while weir lacks the right to read the control topic.",
                                                METER_GAUGE,
                                                {"topic"}};
    for (size_t i = 0; i < reader->topic_count; i++) {
        bool is_table = reader->topics[i].loaded;
        enum topic_access access = consumer_access(tail_consumer(reader->tail), i);
        meter_set(meters_use(reader->spec->meters, is_table ? &missing : &refused, &reader->names[i]),
                  access == TOPIC_REFUSED || (is_table && access == TOPIC_MISSING));
    }
}

/* ---- Before the first event. */

static void list_topics(struct topic_reader *reader) {
    const struct job_spec *spec = reader->spec;
    reader->names = arena_alloc(spec->arena, (spec->table_count + 1) * sizeof(char *));
    for (size_t i = 0; i < spec->table_count; i++) {
        if (!spec->tables[i].topic) continue;
        reader->topics[reader->topic_count].loaded = &reader->last_load->tables[i];
        reader->names[reader->topic_count++] = spec->tables[i].topic;
    }
    if (spec->control_topic) reader->names[reader->topic_count++] = spec->control_topic;
}

static bool take_all(struct topic_reader *reader, struct catch_up *catch_up, int cancel_fd,
                     struct error *err) {
    while (!consumer_caught_up(tail_consumer(reader->tail))) {
        if (take_next(reader, catch_up)) continue;
        topic_reader_update_meters(reader);
        struct pollfd watched[] = {{consumer_fd(tail_consumer(reader->tail)), POLLIN, 0},
                                   {cancel_fd, POLLIN, 0}};
        if (!consumer_caught_up(tail_consumer(reader->tail))) poll(watched, COUNT_OF(watched), -1);
        if (watched[1].revents)
            return error_set(err, "stopped while reading the control topic and the tables");
    }
    return true;
}

/* Starts a new edition of each table that does not hold its topic's rows, from the start of the topic. It
 * goes before the control messages, which may change its rows. */
static void begin_editions(struct topic_reader *reader, struct update **updates) {
    for (size_t i = 0; i < reader->topic_count && reader->topics[i].loaded; i++) {
        if (reader->topics[i].loaded->is_loaded) continue;
        begin_load(reader, i);
        updates[i] = rule_registry_begin(reader->registry, TIME_MIN, reader->names[i]);
        rule_registry_commit(reader->registry, updates[i]);
    }
}

static event_time last_lag(const struct summary *summary) {
    if (summary->reached == TIME_MIN || summary->reached < summary->written_at - LAG_MAX) return TIME_MAX;
    return summary->written_at - time_min(summary->reached, summary->written_at);
}

/* After a restart, too, events must not overtake the rows that came while the job was down. */
static bool read_to_ends(struct topic_reader *reader, const struct summary *summary, int cancel_fd,
                         struct error *err) {
    size_t count = reader->topic_count;
    struct update **updates = arena_alloc(reader->spec->arena, count * sizeof(struct update *));
    begin_editions(reader, updates);
    struct catch_up catch_up = {last_lag(summary), reader->rows_not_before,
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    bool ok = take_all(reader, &catch_up, cancel_fd, err);
    g_hash_table_unref(catch_up.by_partition);
    for (size_t i = 0; i < count; i++) {
        struct table_loader *loader = &reader->topics[i].loader;
        if (!updates[i]) continue;
        ok = ok && table_loader_end(loader, reader->names[i], err);
        end_load(reader, i, ok && !table_loader_outgrows(loader) ? updates[i] : NULL);
    }
    if (ok) finish_loads(reader);
    return ok;
}

bool topic_reader_start(struct topic_reader *reader, const struct checkpoint *restored,
                        const struct summary *summary, int cancel_fd, struct error *err) {
    static const struct meter_family up = {
        "weir_control_up",
        "0 while the brokers of the control topic and the tables' topics do not answer.",
        METER_GAUGE,
        {"brokers"}};
    const struct job_spec *spec = reader->spec;
    reader->rows_not_before = summary->rows_not_before;
    list_topics(reader);
    if (!reader->topic_count) return true;
    reader->brokers_up[0] =
        meters_use(spec->meters, &up, &(const char *){properties_find(&spec->kafka, "bootstrap.servers")});
    meter_set(reader->brokers_up[0], METER_UNKNOWN);
    reader->tail = tail_open(&(struct tail_settings){.properties = &spec->kafka,
                                                     .log = &spec->log,
                                                     .topics = reader->names,
                                                     .topic_count = reader->topic_count,
                                                     .gaps = reader->gaps,
                                                     .up = reader->brokers_up},
                             err);
    if (!reader->tail) return false;
    tail_restore(reader->tail, &(struct position_reader){.checkpoint = restored, .part = "control topics"});
    return (restored && !reader->topics[0].loaded) || read_to_ends(reader, summary, cancel_fd, err);
}

int topic_reader_fd(const struct topic_reader *reader) {
    return reader->tail ? consumer_fd(tail_consumer(reader->tail)) : -1;
}

void topic_reader_save(const struct topic_reader *reader, struct checkpoint *checkpoint,
                       struct summary *summary) {
    summary->rows_not_before = reader->rows_not_before;
    if (reader->tail) tail_save(reader->tail, checkpoint_add(checkpoint, "control topics"));
}

void topic_reader_free(struct topic_reader *reader) {
    for (size_t i = 0; i < reader->topic_count; i++) abandon_load(&reader->topics[i].loader);
    tail_close(reader->tail);
    g_free(reader);
}
