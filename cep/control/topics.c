/* Turns the records of the control topic and of the tables' topics into updates. */
#include <inttypes.h>
#include <poll.h>

#include "base/text/escape.h"
#include "cep/control/coordinator.h"
#include "cep/rules/message.h"
#include "cep/rules/row.h"

enum { RECORDS_PER_TURN = 64 };

/* A job that was further behind the clock than this may not be reading events as they happen. */
static const event_time LAG_MAX = 5 * MINUTE;

/* Reading the topics to their ends, before the first event. */
struct catch_up {
    event_time lag;     /* Of the events that were last read, behind the clock; or TIME_MAX. */
    event_time floor;   /* For the first row of each partition. */
    GHashTable *floors; /* For its next, by the partition's name. */
};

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
    struct update *update = message_commit(coordinator->registry, message, at, origin, &diagnostics);
    if (update) {
        char *text = json_dumps(message, JSON_COMPACT);
        update->is_quiet = true;
        rule_registry_merge_rows(coordinator->registry, text_of(text));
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
    if (coordinator->loaders[record->topic].table) {
        add_row_json(&json, record);
        table_loader_add(&coordinator->loaders[record->topic], buffer_text(&json), buffer_string(&place),
                         (uint64_t)record->offset);
    } else if (table) {
        event_time at = catch_up ? time_of_missed_row(catch_up, record, buffer_string(&place)) : *floor;
        *floor = time_max(*floor, at);
        buffer_printf(&place, "%" PRId64, record->offset);
        take_row(coordinator, table, record, at, buffer_string(&place));
    } else if (record->value.data) {
        buffer_printf(&place, "%" PRId64, record->offset);
        coordinator_take_message(coordinator, record->value, buffer_string(&place), NULL);
    }
    buffer_fini(&place);
    buffer_fini(&json);
}

/* ---- Loading a table whole. */

static struct watch *watch_of(const struct coordinator *coordinator, size_t topic) {
    const struct table_setup *table = coordinator->setup->tables;
    while (table->topic != coordinator->topics[topic]) table++;
    return &coordinator->tables[table - coordinator->setup->tables];
}

static void abandon_load(struct table_loader *loader) {
    if (loader->table) table_loader_finish(loader, NULL);
    loader->table = NULL;
}

/* A checkpoint says that the table is not loaded until that ends, so a restart begins it again. */
static void begin_load(struct coordinator *coordinator, size_t topic) {
    abandon_load(&coordinator->loaders[topic]);
    table_loader_init(&coordinator->loaders[topic], coordinator->registry, coordinator->topic_tables[topic]);
    watch_of(coordinator, topic)->is_loaded = false;
    tail_rewind(coordinator->tail, topic);
}

/* A new topic has no tombstones for the rows of the old one, so its table is loaded anew. */
static bool begin_load_if_replaced(struct coordinator *coordinator, size_t topic) {
    if (!coordinator->topic_tables[topic] || !tail_take_replacement(coordinator->tail, topic)) return false;
    begin_load(coordinator, topic);
    return true;
}

/* The old rows stay while the new topic has none, as when a table's file has become empty. */
static void tend_loads(struct coordinator *coordinator) {
    for (size_t i = 0; i < coordinator->topic_count; i++) {
        struct table_loader *loader = &coordinator->loaders[i];
        struct error err;
        if (begin_load_if_replaced(coordinator, i) || !loader->table || !loader->bytes ||
            !tail_topic_caught_up(coordinator->tail, i) || table_loader_outgrows(loader))
            continue;
        if (!table_loader_end(loader, coordinator->topics[i], &err)) {
            log_limited(&coordinator->setup->log, &coordinator->row_limit, "%s", err.message);
            begin_load(coordinator, i);
            continue;
        }
        commit_table(coordinator, loader, coordinator->topics[i]);
        loader->table = NULL;
        watch_of(coordinator, i)->is_loaded = true;
    }
}

/* ---- While the job runs. */

/* False if there is no record for now. */
static bool take_next(struct coordinator *coordinator, struct catch_up *catch_up) {
    struct tail_record record;
    if (!tail_next(coordinator->tail, &record)) return false;
    if (!begin_load_if_replaced(coordinator, record.topic)) take_record(coordinator, &record, catch_up);
    return true;
}

bool coordinator_read_topics(struct coordinator *coordinator) {
    size_t count = 0;
    while (coordinator->tail && count < RECORDS_PER_TURN && take_next(coordinator, NULL)) count++;
    tend_loads(coordinator);
    return count == RECORDS_PER_TURN;
}

void coordinator_meter_topics(struct coordinator *coordinator) {
    static const struct meter_family missing = {"weir_table_topic_missing",
                                                "1 while a table's topic does not exist, or cannot be read.",
                                                METER_GAUGE,
                                                {"topic"}};
    static const struct meter_family refused = {"weir_control_topic_refused",
                                                "1 while weir lacks the right to read the control topic.",
                                                METER_GAUGE,
                                                {"topic"}};
    for (size_t i = 0; i < coordinator->topic_count; i++) {
        bool is_table = coordinator->topic_tables[i];
        enum topic_access access = tail_access(coordinator->tail, i);
        meter_set(
            meters_use(coordinator->setup->meters, is_table ? &missing : &refused, &coordinator->topics[i]),
            access == TOPIC_REFUSED || (is_table && access == TOPIC_MISSING));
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
    coordinator->loaders = arena_alloc(setup->arena, coordinator->topic_count * sizeof *coordinator->loaders);
}

static bool take_all(struct coordinator *coordinator, struct catch_up *catch_up, int cancel_fd,
                     struct error *err) {
    while (!tail_caught_up(coordinator->tail)) {
        if (take_next(coordinator, catch_up)) continue;
        coordinator_meter_topics(coordinator);
        struct pollfd watched[] = {{tail_fd(coordinator->tail), POLLIN, 0}, {cancel_fd, POLLIN, 0}};
        if (!tail_caught_up(coordinator->tail)) poll(watched, COUNT_OF(watched), -1);
        if (watched[1].revents)
            return error_set(err, "stopped while reading the control topic and the tables");
    }
    return true;
}

/* Starts a new edition of each table that does not hold its topic's rows, from the start of the topic. It
 * goes before the control messages, which may change its rows. */
static void begin_editions(struct coordinator *coordinator, struct update **updates) {
    for (size_t i = 0; i < coordinator->topic_count && coordinator->topic_tables[i]; i++) {
        if (watch_of(coordinator, i)->is_loaded) continue;
        begin_load(coordinator, i);
        updates[i] = rule_registry_begin(coordinator->registry, TIME_MIN, coordinator->topics[i]);
        rule_registry_commit(coordinator->registry, updates[i]);
    }
}

static event_time last_lag(const struct summary *summary) {
    if (summary->reached == TIME_MIN || summary->reached < summary->written_at - LAG_MAX) return TIME_MAX;
    return summary->written_at - time_min(summary->reached, summary->written_at);
}

/* After a restart, too, events must not overtake the rows that came while the job was down. */
static bool read_to_ends(struct coordinator *coordinator, int cancel_fd, struct error *err) {
    size_t count = coordinator->topic_count;
    struct update **updates = arena_alloc(coordinator->setup->arena, count * sizeof(struct update *));
    begin_editions(coordinator, updates);
    struct catch_up catch_up = {last_lag(&coordinator->summary), coordinator->summary.rows_floor,
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    bool ok = take_all(coordinator, &catch_up, cancel_fd, err);
    g_hash_table_unref(catch_up.floors);
    for (size_t i = 0; i < count; i++) {
        struct table_loader *loader = &coordinator->loaders[i];
        if (!updates[i]) continue;
        coordinator->rejected += loader->rejected;
        ok = ok && table_loader_end(loader, coordinator->topics[i], err);
        table_loader_finish(loader, ok && !table_loader_outgrows(loader) ? updates[i] : NULL);
        loader->table = NULL;
        watch_of(coordinator, i)->is_loaded = true;
    }
    if (ok) tend_loads(coordinator);
    return ok;
}

bool coordinator_open_topics(struct coordinator *coordinator, int cancel_fd, struct error *err) {
    static const struct meter_family up = {
        "weir_control_up",
        "0 while the brokers of the control topic and the tables' topics do not answer.",
        METER_GAUGE,
        {"brokers"}};
    const struct setup *setup = coordinator->setup;
    list_topics(coordinator);
    if (!coordinator->topic_count) return true;
    coordinator->brokers_up[0] =
        meters_use(setup->meters, &up, &(const char *){properties_find(&setup->kafka, "bootstrap.servers")});
    meter_set(coordinator->brokers_up[0], METER_UNKNOWN);
    coordinator->tail = tail_open(&(struct tail_settings){.properties = &setup->kafka,
                                                          .log = &setup->log,
                                                          .topics = coordinator->topics,
                                                          .topic_count = coordinator->topic_count,
                                                          .gaps = coordinator->gaps,
                                                          .up = coordinator->brokers_up},
                                  err);
    if (!coordinator->tail) return false;
    tail_restore(coordinator->tail,
                 &(struct position_reader){.checkpoint = coordinator->restored, .part = "control topics"});
    return (coordinator->restored && !coordinator->topic_tables[0]) ||
           read_to_ends(coordinator, cancel_fd, err);
}

void coordinator_close_topics(struct coordinator *coordinator) {
    for (size_t i = 0; i < coordinator->topic_count; i++) abandon_load(&coordinator->loaders[i]);
    tail_close(coordinator->tail);
}
