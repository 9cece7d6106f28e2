/* Searches the alert log, from the newest alert back. */
#include <inttypes.h>

#include "cep/alert/alert.h"
#include "cep/api/call.h"

enum {
    ANSWER_BYTES_MAX = 16 << 20,
    ALERT_BYTES_MAX = 256 << 10,
    SEARCHED_BYTES_MAX = 256 << 20,
    READS_MAX = 10000
};
enum { ATTEMPTS = 300, ATTEMPT_INTERVAL_US = 10000 };

struct search {
    const char *rule; /* May be NULL. */
    struct text part; /* Of the body. */
    uint64_t after, before, room;
    struct buffer items;
};

static void add_alert(struct buffer *out, const struct sink_record *alert) {
    bool is_cut = alert->body.size > ALERT_BYTES_MAX;
    uint64_t time = 0;
    buffer_printf(out, "{\"sequence\":%" PRIu64 ",\"logged_at\":", alert->sequence);
    alert_add_time(out, alert->logged_at);
    buffer_add_string(out, ",\"times\":[");
    for (struct wire times = {alert->times, false}; !is_cut && wire_has_more(&times);) {
        time += (uint64_t)wire_get_signed(&times);
        alert_add_time(out, (event_time)time);
        if (wire_has_more(&times)) buffer_add_char(out, ',');
    }
    buffer_add_string(out, "],\"alert\":");
    if (is_cut) {
        sink_record_add_truncated(out, alert);
    } else {
        buffer_add_text(out, alert->body);
    }
    buffer_add_char(out, '}');
}

/* A checkpoint keeps the log busy for a moment. */
static bool wait_to_retry(enum alert_log_result result, unsigned *attempts) {
    if (result != ALERT_LOG_LATER || ++*attempts > ATTEMPTS) return false;
    g_usleep(ATTEMPT_INTERVAL_US);
    return true;
}

static void refuse_busy_log(const struct call *call) {
    http_refuse(call->response, 503, "the alert log cannot be read now; its disk may be full");
}

bool find_logged_since(const struct call *call, struct alert_log *log, event_time time, uint64_t *sequence) {
    enum alert_log_result result;
    for (unsigned attempts = 0; wait_to_retry(result = alert_log_find_time(log, time, sequence), &attempts);)
        continue;
    if (result == ALERT_LOG_LATER) refuse_busy_log(call);
    return result != ALERT_LOG_LATER;
}

/* In any case of its ASCII letters. */
static bool contains(struct text text, struct text part) {
    if (!part.size) return true;
    char lower = g_ascii_tolower(*part.data), upper = g_ascii_toupper(*part.data);
    for (size_t at = 0; at + part.size <= text.size; at++) {
        if ((text.data[at] == lower || text.data[at] == upper) &&
            !g_ascii_strncasecmp(text.data + at, part.data, part.size))
            return true;
    }
    return false;
}

static bool is_wanted(const struct search *search, const struct sink_record *alert) {
    return alert->sequence > search->after && alert->sequence < search->before &&
           (!search->rule || strcmp(search->rule, alert->label) == 0) && contains(alert->body, search->part);
}

static bool is_full(const struct search *search) {
    return !search->room || search->items.size > ANSWER_BYTES_MAX;
}

/* Moves `before` back over what it has searched. */
static void search_block(struct search *search, struct alert_block *block) {
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct sink_record));
    uint64_t first = block->next;
    for (struct sink_record alert; alert_block_next(block, &alert);) {
        if (is_wanted(search, &alert)) g_array_append_val(found, alert);
    }
    for (guint i = found->len; i--; search->room--) {
        if (is_full(search)) return;
        const struct sink_record *alert = &g_array_index(found, struct sink_record, i);
        if (search->items.size) buffer_add_char(&search->items, ',');
        add_alert(&search->items, alert);
        search->before = alert->sequence;
    }
    search->before = first;
}

/* Leaves `before` at 0 if nothing is left to search. False if the log could not be read at all. */
static bool search_log(struct search *search, struct alert_log *log) {
    struct alert_block block = {0};
    enum alert_log_result result = ALERT_LOG_FOUND;
    unsigned attempts = 0;
    for (size_t reads = 0, bytes = 0; result == ALERT_LOG_FOUND && search->before > search->after + 1 &&
                                      !is_full(search) && reads < READS_MAX && bytes < SEARCHED_BYTES_MAX;
         reads++, bytes += block.bytes.size) {
        while (
            wait_to_retry(result = alert_log_read(log, search->before - 1, search->rule, &block), &attempts))
            continue;
        if (result == ALERT_LOG_FOUND) search_block(search, &block);
    }
    buffer_fini(&block.bytes);
    if (result == ALERT_LOG_NONE || search->before <= MAX(search->after + 1, alert_log_range(log).first))
        search->before = 0;
    return result != ALERT_LOG_LATER || search->items.size;
}

void get_alerts(const struct call *call) {
    struct alert_log *log = call->api->pipeline->alert_log;
    struct alert_log_range range = alert_log_range(log);
    struct search search = {call->rule, .before = INT64_MAX};
    struct buffer *out = &call->response->body;
    if (!read_limit(call, &search.room) || !read_number(call, "after", 0, INT64_MAX, &search.after) ||
        !read_number(call, "before", 1, INT64_MAX, &search.before))
        return;
    http_parameter(call->request, "contains", 0, &search.part);
    search.before = MIN(search.before, range.latest + 1);
    if (search_log(&search, log)) {
        buffer_printf(out, "{\"first\":%" PRIu64 ",\"latest\":%" PRIu64 ",", range.first, range.latest);
        if (search.before) buffer_printf(out, "\"next_before\":%" PRIu64 ",", search.before);
        buffer_add_string(out, "\"alerts\":[");
        buffer_add_text(out, buffer_text(&search.items));
        buffer_add_string(out, "]}");
    } else {
        refuse_busy_log(call);
    }
    buffer_fini(&search.items);
}
