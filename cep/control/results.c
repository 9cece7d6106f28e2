/* Tells what became of each update: to the log, the reply topic and the history. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/text/escape.h"
#include "cep/control/coordinator.h"
#include "cep/rules/message.h"
#include "connectors/sink/sink_record.h"

bool history_open(struct coordinator *coordinator, struct error *err) {
    const struct setup *setup = coordinator->setup;
    const char *path = arena_printf(setup->arena, "%s/history.jsonl", setup->state);
    if (!coordinator->restored)
        rename(path, arena_printf(setup->arena, "%s/history.previous.jsonl", setup->state));
    FILE *history = coordinator->history = fopen(path, "ae");
    if (!history || fseeko(history, 0, SEEK_END)) return error_from_errno(err, "writing %s", path);
    /* What follows the checkpoint's share is written again. */
    off_t share = (off_t)coordinator->summary.history_bytes;
    return ftello(history) <= share ||
           (!ftruncate(fileno(history), share) && !fseeko(history, 0, SEEK_END)) ||
           error_from_errno(err, "writing %s", path);
}

static void complain_of_history(struct coordinator *coordinator) {
    log_limited(&coordinator->setup->log, &coordinator->row_limit, "the history lacks an update: %s",
                strerror(errno));
}

static void record(struct coordinator *coordinator, json_t *message, event_time time) {
    FILE *history = coordinator->history;
    json_object_del(message, "at");
    if (time != TIME_MIN) json_object_set_new(message, "at", json_of_time(time));
    if (history && (json_dumpf(message, history, JSON_COMPACT) || fputc('\n', history) == EOF))
        complain_of_history(coordinator);
}

static json_t *reply_to(const json_t *message, const char *origin, const char *status) {
    return json_pack("{ss ss sO* sO*}", "status", status, "origin", origin, "id",
                     json_object_get(message, "id"), "op", json_object_get(message, "op"));
}

static void queue_reply(struct coordinator *coordinator, json_t *reply) {
    if (coordinator->setup->reply_topic && reply) {
        g_queue_push_tail(&coordinator->replies, reply);
    } else {
        json_decref(reply);
    }
}

void send_replies(struct coordinator *coordinator) {
    if (coordinator->setup->checkpoint_interval && !coordinator->has_stored) return;
    struct buffer packed = {0};
    for (json_t *reply; (reply = g_queue_pop_head(&coordinator->replies)); json_decref(reply)) {
        char *body = json_dumps(reply, JSON_COMPACT);
        packed.size = 0;
        sink_record_pack(&packed,
                         &(struct sink_record){"", text_of("weir"), text_of(body), strcspn(body, ","), {0}});
        stage_emit(coordinator->stage, &(struct record){.data = packed.data, .size = packed.size});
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

static void announce_message(struct coordinator *coordinator, const struct update *update, json_t *message,
                             const char *origin) {
    record(coordinator, message, update->time);
    if (update->is_quiet) return;
    struct buffer line = {0};
    describe(&line, message);
    buffer_printf(&line, ", from %s, is in force %s", origin,
                  update->time == TIME_MIN ? "from the first event" : "for events after ");
    if (update->time != TIME_MIN) time_format(&line, update->time);
    log_write(&coordinator->setup->log, update->time == TIME_MIN ? LOG_INFO : LOG_NOTICE, "update: %s",
              buffer_string(&line));
    if (update->warnings) log_lines(&coordinator->setup->log, LOG_WARNING, update->warnings);
    buffer_fini(&line);
    json_t *reply = reply_to(message, origin, "accepted");
    json_object_set_new(reply, "at", json_of_time(update->time));
    if (update->warnings) json_object_set_new(reply, "warnings", json_of_string(update->warnings));
    if (update->replies && coordinator->history) fflush(coordinator->history);
    if (update->replies) g_async_queue_push(update->replies, json_deep_copy(reply));
    queue_reply(coordinator, reply);
}

void announce_accepted(struct coordinator *coordinator, struct update *update) {
    if (!update->message || update->is_announced) return;
    update->is_announced = true;
    announce_message(coordinator, update, update->message, update->origin);
    for (struct wire merged = {buffer_text(&update->merged), false}; wire_has_more(&merged);) {
        const char *origin = wire_get_string(&merged);
        struct text text = wire_get_text(&merged);
        json_t *message = json_loadb(text.data, text.size, 0, NULL);
        if (message) announce_message(coordinator, update, message, origin);
        json_decref(message);
    }
    buffer_fini(&update->merged);
    update->merged = (struct buffer){0};
    if (coordinator->history && fflush(coordinator->history)) complain_of_history(coordinator);
}

void announce_applied(struct coordinator *coordinator, const struct update *update, uint64_t dropped) {
    log_write(&coordinator->setup->log, dropped ? LOG_NOTICE : LOG_INFO,
              "the update from %s dropped %" PRIu64 " started match%s", update->origin, dropped,
              dropped == 1 ? "" : "es");
    json_t *reply = reply_to(update->message, update->origin, "applied");
    json_object_set_new(reply, "at", json_of_time(update->time));
    json_object_set_new(reply, "dropped", json_integer((json_int_t)dropped));
    queue_reply(coordinator, reply);
}

json_t *reject_update(struct coordinator *coordinator, const json_t *message, const char *origin,
                      const char *why) {
    bool is_long = strchr(why, '\n') != NULL;
    coordinator->rejected++;
    log_write(&coordinator->setup->log, LOG_ERROR, "the update from %s is rejected, and changes nothing: %s",
              origin, is_long ? "" : why);
    if (is_long) log_lines(&coordinator->setup->log, LOG_ERROR, why);
    json_t *reply = reply_to(message, origin, "rejected");
    json_object_set_new(reply, "error", json_of_string(why));
    queue_reply(coordinator, json_deep_copy(reply));
    return reply;
}

void announce_rejected(struct coordinator *coordinator, const char *origin, const char *why) {
    json_decref(reject_update(coordinator, NULL, origin, why));
}
