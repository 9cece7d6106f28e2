#include "cep/control/results.h"

#include <inttypes.h>

#include "cep/rules/json.h"
#include "connectors/sink/sink_record.h"

struct results {
    const struct job_spec *spec;
    struct history_file *history; /* NULL if none is kept. */
    uint64_t rejected;
    GQueue replies; /* Of json_t. */
};

struct results *results_new(const struct job_spec *spec) {
    struct results *results = g_new0(struct results, 1);
    results->spec = spec;
    return results;
}

void results_free(struct results *results) {
    while (results->replies.length) json_decref(g_queue_pop_head(&results->replies));
    g_free(results);
}

void results_use_history(struct results *results, struct history_file *history) {
    results->history = history;
}

static json_t *reply_to(const json_t *message, const char *origin, const char *status) {
    return json_pack("{ss ss sO* sO*}", "status", status, "origin", origin, "id",
                     json_object_get(message, "id"), "op", json_object_get(message, "op"));
}

static void queue_reply(struct results *results, json_t *reply) {
    if (results->spec->reply_topic && reply) {
        g_queue_push_tail(&results->replies, reply);
    } else {
        json_decref(reply);
    }
}

void results_send(struct results *results, struct stage *stage) {
    struct buffer packed = {0};
    for (json_t *reply; (reply = g_queue_pop_head(&results->replies)); json_decref(reply)) {
        char *body = json_dumps(reply, JSON_COMPACT);
        packed.size = 0;
        sink_record_pack(&packed, &(struct sink_record){"", text_of("weir"), text_of(body),
                                                        .essential = strcspn(body, ",")});
        stage_emit(stage, &(struct record){.data = packed.data, .size = packed.size});
        free(body);
    }
    buffer_fini(&packed);
}

/* Such as "set max_amount". */
static void describe(struct buffer *out, const json_t *message) {
    static const char *const members[] = {"op", "rule", "param", "table"};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        const char *word = json_string_value(json_object_get(message, members[i]));
        if (word) buffer_printf(out, "%s%.80s", out->size ? " " : "", word);
    }
}

static void log_lines(const struct log *log, enum log_level level, const char *text) {
    char **lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line && **line; line++) log_write(log, level, "  %s", *line);
    g_strfreev(lines);
}

static void announce_message(struct results *results, const struct update *update, json_t *message,
                             const char *origin) {
    history_file_add(results->history, message, update->time);
    if (update->is_quiet) return;
    struct buffer line = {0};
    describe(&line, message);
    buffer_printf(&line, ", from %s, is in force %s", origin,
                  update->time == TIME_MIN ? "from the first event" : "for events after ");
    if (update->time != TIME_MIN) time_format(&line, update->time);
    log_write(&results->spec->log, update->time == TIME_MIN ? LOG_INFO : LOG_NOTICE, "update: %s",
              buffer_string(&line));
    if (update->warnings) log_lines(&results->spec->log, LOG_WARNING, update->warnings);
    buffer_fini(&line);
    json_t *reply = reply_to(message, origin, "accepted");
    json_object_set_new(reply, "at", json_of_time(update->time));
    if (update->warnings) json_object_set_new(reply, "warnings", json_of_string(update->warnings));
    if (update->replies) history_file_flush(results->history);
    if (update->replies) g_async_queue_push(update->replies, json_deep_copy(reply));
    queue_reply(results, reply);
}

void results_accept(struct results *results, struct update *update) {
    if (!update->message || update->is_announced) return;
    update->is_announced = true;
    announce_message(results, update, update->message, update->origin);
    for (struct wire merged = {buffer_text(&update->merged), false}; wire_has_more(&merged);) {
        const char *origin = wire_get_string(&merged);
        struct text text = wire_get_text(&merged);
        json_t *message = json_loadb(text.data, text.size, 0, NULL);
        if (message) announce_message(results, update, message, origin);
        json_decref(message);
    }
    buffer_fini(&update->merged);
    update->merged = (struct buffer){0};
    history_file_flush(results->history);
}

void results_apply(struct results *results, const struct update *update, uint64_t dropped) {
    log_write(&results->spec->log, dropped ? LOG_NOTICE : LOG_INFO,
              "the update from %s dropped %" PRIu64 " started match%s", update->origin, dropped,
              dropped == 1 ? "" : "es");
    json_t *reply = reply_to(update->message, update->origin, "applied");
    json_object_set_new(reply, "at", json_of_time(update->time));
    json_object_set_new(reply, "dropped", json_integer((json_int_t)dropped));
    queue_reply(results, reply);
}

void results_reject(struct results *results, const json_t *message, const char *origin, const char *why,
                    GAsyncQueue *replies) {
    bool is_long = strchr(why, '\n') != NULL;
    results->rejected++;
    log_write(&results->spec->log, LOG_ERROR, "the update from %s is rejected, and changes nothing: %s",
              origin, is_long ? "" : why);
    if (is_long) log_lines(&results->spec->log, LOG_ERROR, why);
    json_t *reply = reply_to(message, origin, "rejected");
    json_object_set_new(reply, "error", json_of_string(why));
    if (replies) g_async_queue_push(replies, json_deep_copy(reply));
    queue_reply(results, reply);
}

void results_count_rejected(struct results *results, uint64_t count) {
    results->rejected += count;
}

uint64_t results_rejected(const struct results *results) {
    return results->rejected;
}
