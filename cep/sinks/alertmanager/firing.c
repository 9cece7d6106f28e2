#include "cep/sinks/alertmanager/firing.h"

#include <glib.h>
#include <stdlib.h>

#include "base/value/timestamp.h"
#include "cep/spec/sinks.h"

/* What Alertmanager's API asks of its clients. */
static const event_time END_REPEATED_FOR = 5 * MINUTE;

static const struct meter_family FORGOTTEN = {
    "weir_sink_forgotten_total",
    "Delivered alerts that are no longer repeated to Alertmanager, for lack of room.",
    METER_COUNTER,
    {"sink"}};

enum { NAME_BYTES = 48, REPLACED_MAX = 32 };

/* A timed alert is one that nothing resolves. */
enum entry_kind { ENTRY_OPEN, ENTRY_TIMED, ENTRY_RESOLVED };

struct entry {
    uint64_t number;
    enum entry_kind kind;
    struct alert_times times; /* Event times until it is delivered. An open one's end is never fixed. */
    event_time delivered_at;
    char name[NAME_BYTES];  /* The incident and the severity, on which the other labels depend. */
    struct entry *replaced; /* It owns the timed alerts that fire again if it is retracted, latest first. */
    size_t size;
    char alert[];
};

struct firing {
    struct delivery_context *delivery;
    const struct labels *labels;
    event_time expiry;
    struct json_reader *reader;
    GHashTable *by_name;
    GTree *by_number; /* Owns the entries. */
    uint64_t last, withheld_to;
    event_time answered_at; /* The time of day at which a server last took a request. */
    bool is_unanswered;     /* Every server has failed since. */

    size_t bytes;         /* Of the delivered entries that are not open. The matcher limits the open ones. */
    uint64_t all_open_to; /* No entry up to this number can be forgotten for room. */
    struct meter *forgotten;
    struct log_limit limit;
};

static event_time now(const struct firing *firing) {
    return clock_wall(firing->delivery->clock);
}

/* ---- Entries */

static int by_number(const void *left, const void *right, void *context) {
    (void)context;
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static struct entry *entry_after(const struct firing *firing, uint64_t number) {
    GTreeNode *node = g_tree_upper_bound(firing->by_number, &number);
    return node ? g_tree_node_value(node) : NULL;
}

static size_t counted_bytes(const struct firing *firing, const struct entry *entry) {
    enum { INDEX_BYTES = 88 };
    if (entry->kind == ENTRY_OPEN || entry->number > firing->last) return 0;
    size_t bytes = INDEX_BYTES;
    for (; entry; entry = entry->replaced) bytes += sizeof *entry + entry->size;
    return bytes;
}

/* Frees one of a list, and keeps those that it has replaced. */
static void drop(struct entry **link) {
    struct entry *entry = *link;
    *link = entry->replaced;
    free(entry);
}

static void entry_free(void *first) {
    for (struct entry *entry = first; entry;) drop(&entry);
}

static void take_out(struct firing *firing, struct entry *entry) {
    firing->bytes -= counted_bytes(firing, entry);
    g_hash_table_remove(firing->by_name, entry->name);
    g_tree_steal(firing->by_number, &entry->number);
}

static void forget(struct firing *firing, struct entry *entry) {
    take_out(firing, entry);
    entry_free(entry);
}

/* It is not yet in the table, and has no name. */
static struct entry *entry_new(struct text alert, enum entry_kind kind, event_time time) {
    struct entry *entry = alloc_bytes(sizeof *entry + alert.size);
    *entry = (struct entry){.kind = kind, .times = {time, time}, .size = alert.size};
    memcpy(entry->alert, alert.data, alert.size);
    return entry;
}

static void write_name(char name[NAME_BYTES], struct text incident, const char *severity) {
    snprintf(name, NAME_BYTES, "%.*s %s", (int)incident.size, incident.data, severity);
}

/* For an alert of which only the JSON was kept, which is left in the reader. That does not say whether it
 * opens an incident, so the caller sets that kind. */
static struct entry *entry_from_json(struct firing *firing, struct text alert) {
    struct json_reader *reader = firing->reader;
    event_time time = TIME_MAX;
    json_reader_load(reader, alert);
    timestamp_read(value_of_text(VALUE_STRING, json_read_text(reader, "/time")), &time);
    struct text kind = json_read_text(reader, "/kind");
    bool is_resolved = text_is(kind, "resolved") || text_is(kind, "retracted");
    struct entry *entry = entry_new(alert, is_resolved ? ENTRY_RESOLVED : ENTRY_TIMED, time);
    const char *severity = severity_names[severity_rank(json_read_text(reader, "/severity").data)];
    write_name(entry->name, json_read_text(reader, "/incident"), severity);
    return entry;
}

static void add(struct firing *firing, struct entry *entry, uint64_t number) {
    struct entry *earlier = g_hash_table_lookup(firing->by_name, entry->name);
    if (earlier) forget(firing, earlier);
    entry->number = number;
    g_hash_table_insert(firing->by_name, entry->name, entry);
    g_tree_insert(firing->by_number, &entry->number, entry);
    firing->bytes += counted_bytes(firing, entry);
}

/* Event time may be ahead of the clock, but an alert cannot start after its end, or be resolved later. */
static struct alert_times times_as_of(const struct firing *firing, const struct entry *entry,
                                      event_time time) {
    event_time start = time_min(entry->times.starts_at, time);
    return (struct alert_times){start, entry->kind == ENTRY_RESOLVED
                                           ? CLAMP(entry->times.ends_at, start, time)
                                           : time_add(time, firing->expiry)};
}

/* By the clock: a resolved alert's own end is in event time, which may be long past. */
static event_time end_of(const struct entry *entry) {
    if (entry->kind == ENTRY_OPEN) return TIME_MAX;
    return entry->kind == ENTRY_TIMED ? entry->times.ends_at : entry->delivered_at;
}

static enum selection phase_of(const struct entry *entry, event_time time) {
    if (entry->kind != ENTRY_RESOLVED && time < end_of(entry)) return SELECT_FIRING;
    return time < time_add(end_of(entry), END_REPEATED_FOR) ? SELECT_JUST_ENDED : SELECT_LONG_ENDED;
}

/* ---- Undelivered alerts */

/* Labels are an alert's identity, and the rule's severity may have changed since the incident opened. */
static struct entry *find_open(const struct firing *firing, struct text incident) {
    char name[NAME_BYTES];
    for (const char *const *severity = severity_names; *severity; severity++) {
        write_name(name, incident, *severity);
        struct entry *entry = g_hash_table_lookup(firing->by_name, name);
        if (entry && entry->kind == ENTRY_OPEN) return entry;
    }
    return NULL;
}

/* An alert has its own severity before any member that a rule can name. */
static void set_severity(GString *alert, const char *severity) {
    static const char name[] = "\"severity\":\"";
    const char *value = strstr(alert->str, name) + strlen(name);
    gssize at = value - alert->str;
    g_string_insert(g_string_erase(alert, at, (gssize)strcspn(value, "\"")), at, severity);
}

/* The entry may be that of another alert than its cause. If its record is parked, it is added again from
 * that. */
static void enqueue(struct firing *firing, struct entry *entry, const struct sink_record *cause) {
    struct outbox *outbox = firing->delivery->outbox;
    struct sink_record record = *cause;
    record.body = (struct text){entry->alert, entry->size};
    record.essential = entry->size - 1;
    if (entry->kind == ENTRY_TIMED) {
        record.role = SINK_RECORD_STANDS_ALONE;
        record.time = entry->times.starts_at;
    }
    outbox_add(outbox, &record);
    add(firing, entry, firing->last + outbox_size(outbox).count);
}

/* Alertmanager has no place for events. */
static struct entry *entry_from_alert(const struct sink_record *alert, enum entry_kind kind,
                                      const char *severity) {
    GString *json = g_string_append(g_string_new_len(alert->body.data, (gssize)alert->essential), "}");
    if (kind == ENTRY_RESOLVED) set_severity(json, severity);
    struct entry *entry = entry_new((struct text){json->str, json->len}, kind, alert->time);
    write_name(entry->name, alert->key, severity);
    g_string_free(json, true);
    return entry;
}

/* A retraction has the time of its alert, and ends it when it is sent. */
static void add_end(struct firing *firing, const struct sink_record *alert, const struct entry *ended) {
    struct entry *entry = entry_from_alert(alert, ENTRY_RESOLVED, ended->name + alert->key.size + 1);
    entry->times.starts_at = ended->times.starts_at;
    if (sink_record_is_retraction(alert)) entry->times.ends_at = TIME_MAX;
    enqueue(firing, entry, alert);
}

static struct entry *find_timed(const struct firing *firing, const struct sink_record *alert) {
    char name[NAME_BYTES];
    write_name(name, alert->key, severity_names[alert->severity]);
    struct entry *entry = g_hash_table_lookup(firing->by_name, name);
    return entry && entry->kind == ENTRY_TIMED ? entry : NULL;
}

/* Takes it out of the table, and returns those of it and its replaced alerts that have not ended. The time of
 * one that is undelivered has not begun. */
static struct entry *take_unended(struct firing *firing, struct entry *first) {
    if (!first) return NULL;
    if (first->number > firing->last || firing->is_unanswered) first->times.ends_at = TIME_MAX;
    take_out(firing, first);
    event_time time = now(firing);
    size_t count = 0;
    for (struct entry **link = &first; *link;) {
        if ((*link)->times.ends_at > time && count++ < REPLACED_MAX) {
            link = &(*link)->replaced;
        } else {
            drop(link);
        }
    }
    return first;
}

/* The latest by its own time is the one that shows. So a late alert only makes a later one fire for longer.
 */
static void add_timed(struct firing *firing, const struct sink_record *alert) {
    struct entry *entry = entry_from_alert(alert, ENTRY_TIMED, severity_names[alert->severity]),
                 *first = take_unended(firing, find_timed(firing, alert)), **link = &first;
    while (*link && (*link)->times.starts_at > alert->time) link = &(*link)->replaced;
    entry->times.ends_at = TIME_MAX;
    entry->replaced = *link;
    *link = entry;
    if (!alert->may_be_retracted) entry_free(g_steal_pointer(&entry->replaced));
    enqueue(firing, first, alert);
}

/* An alert starts with its id. */
static struct entry **find_id(struct entry **link, struct text id) {
    size_t at = strlen("{\"id\":\"");
    while (*link && !((*link)->size >= at + id.size && !memcmp((*link)->alert + at, id.data, id.size)))
        link = &(*link)->replaced;
    return link;
}

/* A true alert that the false one has replaced may have notified nobody yet, so it fires again. */
static void retract_timed(struct firing *firing, const struct sink_record *alert) {
    struct entry *entry = find_timed(firing, alert);
    if (!entry) return;
    json_reader_load(firing->reader, alert->body);
    struct entry **link = find_id(&entry, json_read_text(firing->reader, "/retracts"));
    if (!*link) return;
    if (link != &entry) {
        firing->bytes -= counted_bytes(firing, entry);
        drop(link);
        firing->bytes += counted_bytes(firing, entry);
        return;
    }
    const struct entry *other = entry->replaced;
    while (other && other->times.ends_at <= now(firing)) other = other->replaced;
    if (other) {
        take_out(firing, entry);
        while (entry != other) drop(&entry);
        enqueue(firing, entry, alert);
    } else {
        add_end(firing, alert, entry);
    }
}

/* Alertmanager has no use for the end of what it was never told of. */
void firing_add(struct firing *firing, const struct sink_record *alert) {
    struct entry *open = alert->role == SINK_RECORD_STANDS_ALONE ? NULL : find_open(firing, alert->key);
    if (alert->role == SINK_RECORD_STANDS_ALONE) {
        add_timed(firing, alert);
    } else if (alert->role == SINK_RECORD_OPENS) {
        if (open) forget(firing, open);
        enqueue(firing, entry_from_alert(alert, ENTRY_OPEN, severity_names[alert->severity]), alert);
    } else if (open && alert->role != SINK_RECORD_RETRACTS_EARLIER) {
        add_end(firing, alert, open);
    } else if (sink_record_is_retraction(alert)) {
        retract_timed(firing, alert);
    }
}

uint64_t firing_last(const struct firing *firing) {
    return firing->last;
}

/* Holding up the job would delay new alerts for the sake of some that Alertmanager has had. */
static void make_room(struct firing *firing) {
    const struct sink_options *options = firing->delivery->options;
    while (firing->bytes > options->bytes_max) {
        struct entry *oldest = entry_after(firing, firing->all_open_to);
        firing->all_open_to = oldest->number;
        if (oldest->kind == ENTRY_OPEN) continue;
        forget(firing, oldest);
        meter_add(firing->forgotten, 1);
        log_limited(options->log, &firing->limit,
                    "sink %s stops repeating its oldest alerts, as they fill `limits.undelivered`",
                    options->name);
    }
}

/* Returns the entry of the oldest undelivered alert, or NULL if a later one has replaced it. */
static struct entry *fix_next(struct firing *firing, event_time time) {
    firing->last++;
    struct entry *entry = g_tree_lookup(firing->by_number, &firing->last);
    if (!entry) return NULL;
    entry->times = times_as_of(firing, entry, time);
    entry->delivered_at = time;
    for (struct entry *other = entry->replaced; other; other = other->replaced)
        other->times.ends_at = time_min(other->times.ends_at, entry->times.ends_at);
    firing->bytes += counted_bytes(firing, entry);
    return entry;
}

void firing_delivered(struct firing *firing, uint64_t last, event_time written_at) {
    delivery_answered(firing->delivery);
    while (firing->last < last) {
        fix_next(firing, written_at);
        delivery_succeeded(firing->delivery, outbox_first(firing->delivery->outbox));
    }
    firing->answered_at = now(firing);
    firing->is_unanswered = false;
    make_room(firing);
}

/* An open incident stays, since a later attempt may succeed, and then its end must be sent. */
void firing_refused(struct firing *firing, const char *why) {
    struct entry *entry = fix_next(firing, now(firing));
    if (entry && entry->kind != ENTRY_OPEN) forget(firing, entry);
    delivery_refused(firing->delivery, outbox_first(firing->delivery->outbox), why);
}

void firing_skip(struct firing *firing) {
    struct outbox *outbox = firing->delivery->outbox;
    for (; outbox_first(outbox); outbox_remove(outbox, outbox_first(outbox))) {
        struct entry *entry = fix_next(firing, now(firing));
        if (entry && entry->kind == ENTRY_TIMED) forget(firing, entry);
    }
}

void firing_write_undelivered(struct firing *firing, struct buffer *out, uint64_t number, struct text body,
                              event_time written_at) {
    const struct entry *entry = g_tree_lookup(firing->by_number, &number);
    struct entry *replaced = entry ? NULL : entry_from_json(firing, body);
    if (entry) json_reader_load(firing->reader, body);
    labels_write_alert(out, firing->reader, firing->labels,
                       times_as_of(firing, entry ? entry : replaced, written_at));
    free(replaced);
}

/* ---- Repeats */

void firing_withhold(struct firing *firing, bool withhold) {
    firing->withheld_to = withhold ? firing->last : 0;
}

uint64_t firing_next(const struct firing *firing, uint64_t after, uint64_t last, enum selection selection) {
    event_time time = now(firing);
    if (!(selection & SELECT_FIRING)) after = MAX(after, firing->withheld_to);
    for (GTreeNode *node = g_tree_upper_bound(firing->by_number, &after); node;
         node = g_tree_node_next(node)) {
        const struct entry *entry = g_tree_node_value(node);
        if (entry->number > last) break;
        if (phase_of(entry, time) & selection) return entry->number;
    }
    return 0;
}

void firing_write(struct firing *firing, struct buffer *out, uint64_t number) {
    const struct entry *entry = g_tree_lookup(firing->by_number, &number);
    json_reader_load(firing->reader, (struct text){entry->alert, entry->size});
    labels_write_alert(out, firing->reader, firing->labels,
                       entry->kind == ENTRY_OPEN ? times_as_of(firing, entry, now(firing)) : entry->times);
}

/* A server that missed an incident's end has it firing for up to an expiry more. */
static bool is_needed(const struct firing *firing, const struct entry *entry, event_time time) {
    return phase_of(entry, time) != SELECT_LONG_ENDED ||
           (entry->kind == ENTRY_RESOLVED && time < time_add(end_of(entry), firing->expiry));
}

void firing_tidy(struct firing *firing) {
    if (firing->is_unanswered) return;
    event_time time = now(firing);
    struct entry *entry = NULL;
    for (uint64_t number = 0; (entry = entry_after(firing, number)) && entry->number <= firing->last;) {
        number = entry->number;
        if (!is_needed(firing, entry, time)) forget(firing, entry);
    }
}

/* Alertmanager answers before it notifies, and does not say when it has. An alert that it held for half of
 * its time counts as notified. Any other needs enough time left for a group to be flushed. */
void firing_prolong(struct firing *firing) {
    event_time time = now(firing);
    firing->is_unanswered = true;
    for (GTreeNode *node = g_tree_node_first(firing->by_number); node; node = g_tree_node_next(node)) {
        struct entry *entry = g_tree_node_value(node);
        if (entry->number > firing->last) break;
        if (entry->kind == ENTRY_TIMED &&
            firing->answered_at < time_add(entry->delivered_at, firing->expiry / 2) &&
            entry->times.ends_at < time_add(time, firing->expiry / 3))
            entry->times.ends_at = time_add(time, firing->expiry);
    }
}

/* ---- Checkpoints */

void firing_save(const struct firing *firing, struct checkpoint *checkpoint) {
    struct buffer *out = checkpoint_add(checkpoint, DESTINATION_PART);
    wire_put_string(out, firing->delivery->options->name);
    wire_put_signed(out, firing->answered_at);
    wire_put(out, firing->is_unanswered);
    for (GTreeNode *node = g_tree_node_first(firing->by_number); node; node = g_tree_node_next(node)) {
        const struct entry *entry = g_tree_node_value(node);
        wire_put_text(out, (struct text){entry->alert, entry->size});
        wire_put(out, entry->kind);
        wire_put_signed(out, entry->times.starts_at);
        wire_put_signed(out, entry->times.ends_at);
        wire_put_signed(out, entry->delivered_at);
        wire_put(out, entry->number > firing->last ? entry->number - firing->last : 0);
        while ((entry = entry->replaced)) {
            wire_put_text(out, (struct text){entry->alert, entry->size});
            wire_put_signed(out, entry->times.ends_at);
        }
        wire_put_text(out, text_of(""));
    }
}

/* An empty text ends them. */
static void load_replaced(struct firing *firing, struct entry *entry, struct wire *wire) {
    for (struct text alert; (alert = wire_get_text(wire)).size; entry = entry->replaced) {
        entry->replaced = entry_from_json(firing, alert);
        entry->replaced->times.ends_at = wire_get_signed(wire);
    }
}

/* Each has the position of its alert in the outbox, or 0 if that was delivered. */
static void load_entries(struct firing *firing, struct wire *wire) {
    firing->answered_at = wire_get_signed(wire);
    bool is_unanswered = wire_get(wire);
    for (uint64_t previous = 0; wire_has_more(wire);) {
        struct entry *entry = entry_from_json(firing, wire_get_text(wire));
        uint64_t kind = wire_get(wire);
        entry->times.starts_at = wire_get_signed(wire);
        entry->times.ends_at = wire_get_signed(wire);
        entry->delivered_at = wire_get_signed(wire);
        uint64_t position = wire_get(wire);
        if (!wire_expect(wire, kind <= ENTRY_RESOLVED &&
                                   position <= outbox_size(firing->delivery->outbox).count &&
                                   (position > previous || !previous))) {
            free(entry);
            return;
        }
        entry->kind = (enum entry_kind)kind;
        load_replaced(firing, entry, wire);
        if (!position) firing->last++;
        add(firing, entry, firing->last + position);
        previous = position;
    }
    if (is_unanswered) firing_prolong(firing);
}

/* Format 2 has the open incidents only, so the other entries are made from the outbox. */
static void load_format_2(struct firing *firing, struct wire *wire) {
    while (wire_has_more(wire)) {
        wire_get_string(wire);
        struct entry *entry = entry_from_json(firing, text_of(wire_get_string(wire)));
        entry->kind = ENTRY_OPEN;
        entry->times = times_as_of(firing, entry, now(firing));
        add(firing, entry, ++firing->last);
    }
    uint64_t number = firing->last;
    for (const struct outbox_entry *alert = outbox_first(firing->delivery->outbox); alert;
         alert = outbox_next(alert)) {
        struct entry *entry = entry_from_json(firing, alert->body);
        const struct entry *known = g_hash_table_lookup(firing->by_name, entry->name);
        number++;
        if (known && known->kind == ENTRY_OPEN) {
            free(entry);
        } else {
            add(firing, entry, number);
        }
    }
}

static bool load(struct firing *firing, const struct sink_options *options, struct error *err) {
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(options->restored, DESTINATION_PART, &cursor, &wire);) {
        if (strcmp(wire_get_string(&wire), options->name) != 0) continue;
        (options->restored->format > 2 ? load_entries : load_format_2)(firing, &wire);
        return !wire.failed || checkpoint_unreadable(options->restored, DESTINATION_PART, err);
    }
    return true;
}

struct firing *firing_new(struct delivery_context *delivery, const struct labels *labels, event_time expiry,
                          struct error *err) {
    struct firing *firing = alloc_bytes(sizeof *firing);
    *firing =
        (struct firing){.delivery = delivery,
                        .labels = labels,
                        .expiry = expiry,
                        .reader = json_reader_new(),
                        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
                        .by_number = g_tree_new_full(by_number, NULL, NULL, entry_free),
                        .forgotten = meters_use(delivery->meters, &FORGOTTEN, &delivery->options->name)};
    if (load(firing, delivery->options, err)) return firing;
    firing_free(firing);
    return NULL;
}

void firing_free(struct firing *firing) {
    if (!firing) return;
    g_hash_table_destroy(firing->by_name);
    g_tree_destroy(firing->by_number);
    json_reader_free(firing->reader);
    free(firing);
}
