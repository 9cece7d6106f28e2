#include "cep/fields/presence.h"

#include "cep/fields/names.h"

/* Events of different kinds mostly differ in size, so the first of each size is searched for names. That
 * starts anew after so many events. */
enum { SIZES = 1024, SEARCHED_BYTES_MAX = 1 << 20, EVENTS_PER_PERIOD = 1 << 22 };

const struct meter_family
    field_seen_family = {"weir_field_seen",
                         "Tasks that have seen a value in a field that a rule reads.",
                         METER_SUM,
                         {"source", "field"}},
    field_missing_family = {"weir_field_missing",
                            "Tasks that have had events, but none with a value in a field that a rule reads.",
                            METER_SUM,
                            {"source", "field", "nearest"}};

struct entry {
    char *stream, *field, *nearest; /* The last may be NULL. */
    uint32_t slot;
    uint64_t plan; /* The latest that reads it. */
    bool is_seen;
    struct meter *meter; /* NULL until an event has come. */
};

struct stream_presence {
    struct meters *meters;
    GPtrArray *missing;  /* Of entries. */
    GByteArray *awaited; /* By slot: whether it is among those. */
    GHashTable *names;
    uint64_t events; /* Since the period began, as are the next two. */
    size_t searched_bytes;
    bool has_searched[SIZES];
};

static void free_entry(void *item) {
    struct entry *entry = item;
    g_free(entry->stream);
    g_free(entry->field);
    g_free(entry->nearest);
    g_free(entry);
}

static guint hash_entry(const void *item) {
    const struct entry *entry = item;
    return g_str_hash(entry->stream) * 31 + g_str_hash(entry->field);
}

static gboolean same_entry(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return strcmp(a->stream, b->stream) == 0 && strcmp(a->field, b->field) == 0;
}

static struct entry *find_entry(const struct field_presence *presence, const char *stream,
                                const char *field) {
    return g_hash_table_lookup(presence->entries,
                               &(struct entry){.stream = (char *)stream, .field = (char *)field});
}

static void withdraw(struct meters *meters, struct meter *meter) {
    if (!meter) return;
    meter_add(meter, -1);
    meters_leave(meters, meter);
}

static void publish(struct meters *meters, struct entry *entry) {
    const char *labels[] = {entry->stream, entry->field, entry->nearest ? entry->nearest : ""};
    struct meter *old = entry->meter;
    entry->meter = meters_use(meters, entry->is_seen ? &field_seen_family : &field_missing_family, labels);
    meter_add(entry->meter, 1);
    withdraw(meters, old);
}

void field_presence_init(struct field_presence *presence, struct meters *meters, bool is_for_alerts) {
    *presence =
        (struct field_presence){.meters = meters,
                                .is_for_alerts = is_for_alerts,
                                .entries = g_hash_table_new_full(hash_entry, same_entry, free_entry, NULL)};
}

static void close_stream(struct field_presence *presence, uint32_t index) {
    struct stream_presence *stream = presence->streams[index];
    if (!stream) return;
    g_ptr_array_unref(stream->missing);
    g_byte_array_unref(stream->awaited);
    g_hash_table_unref(stream->names);
    g_clear_pointer(&presence->streams[index], g_free);
}

static void close_streams(struct field_presence *presence) {
    for (uint32_t i = 0; i < presence->stream_count; i++) close_stream(presence, i);
    g_free(presence->streams);
}

void field_presence_fini(struct field_presence *presence) {
    close_streams(presence);
    g_hash_table_unref(presence->entries);
}

static void await(struct field_presence *presence, uint32_t index, struct entry *entry) {
    struct stream_presence *stream = presence->streams[index];
    if (!stream) {
        stream = presence->streams[index] = g_malloc0(sizeof *stream);
        stream->meters = presence->meters;
        stream->missing = g_ptr_array_new();
        stream->awaited = g_byte_array_new();
        stream->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    g_ptr_array_add(stream->missing, entry);
    while (stream->awaited->len <= entry->slot) g_byte_array_append(stream->awaited, (guint8[]){false}, 1);
    stream->awaited->data[entry->slot] = true;
}

static void add_fields(struct field_presence *presence, const struct rule *rule, uint32_t index,
                       const char *label) {
    for (size_t i = 0; i < rule->named.count; i++) {
        const struct field *field = rule->named.items[i];
        struct entry *entry = find_entry(presence, label, field->spelling);
        if (!entry) {
            entry = g_malloc(sizeof *entry);
            *entry = (struct entry){
                .stream = g_strdup(label), .field = g_strdup(field->spelling), .slot = field->slot};
            g_hash_table_add(presence->entries, entry);
        }
        if (entry->plan != presence->plan_count && !entry->is_seen) await(presence, index, entry);
        entry->plan = presence->plan_count;
    }
}

static gboolean is_unread(void *item, void *same, void *context) {
    (void)same;
    const struct entry *entry = item;
    const struct field_presence *presence = context;
    if (entry->plan != presence->plan_count) withdraw(presence->meters, entry->meter);
    return entry->plan != presence->plan_count;
}

void field_presence_use(struct field_presence *presence, const struct route_plan *plan,
                        struct stream_list streams) {
    close_streams(presence);
    presence->streams = g_malloc0_n(streams.count, sizeof(struct stream_presence *));
    presence->stream_count = streams.count;
    presence->plan_count++;
    for (uint32_t target = 0; target < plan->target_count; target++) {
        const struct rule *rule = plan->rules[target];
        for (uint32_t i = 0; !presence->is_for_alerts && i < streams.input_count; i++) {
            if (rule_reads(rule, streams.names[i])) add_fields(presence, rule, i, streams.names[i]);
        }
        for (size_t i = 0; presence->is_for_alerts && i < rule->ir->from_count; i++) {
            const struct variable *read = rule->ir->from[i].rule;
            char *label = read ? g_strconcat(ALERTS_OF, read->name, NULL) : NULL;
            if (read) add_fields(presence, rule, streams.input_count + read->index, label);
            g_free(label);
        }
    }
    g_hash_table_foreach_remove(presence->entries, is_unread, presence);
}

static void save_entry(void *item, void *same, void *out) {
    (void)same;
    const struct entry *entry = item;
    if (!entry->is_seen) return;
    wire_put_string(out, entry->stream);
    wire_put_string(out, entry->field);
}

void field_presence_save(const struct field_presence *presence, struct checkpoint *checkpoint) {
    g_hash_table_foreach(presence->entries, save_entry, checkpoint_add(checkpoint, "fields"));
}

/* `slots` may be NULL. Closes the stream if it lacks nothing any more. */
static void remove_seen(struct field_presence *presence, uint32_t index, const struct value *slots) {
    struct stream_presence *stream = presence->streams[index];
    for (guint i = stream->missing->len; i--;) {
        struct entry *entry = stream->missing->pdata[i];
        entry->is_seen |= slots && slots[entry->slot].type != VALUE_NULL;
        if (entry->is_seen || (slots && !entry->meter)) publish(presence->meters, entry);
        if (!entry->is_seen) continue;
        stream->awaited->data[entry->slot] = false;
        g_ptr_array_remove_index_fast(stream->missing, i);
    }
    if (!stream->missing->len) close_stream(presence, index);
}

void field_presence_restore(struct field_presence *presence, const struct checkpoint *checkpoint) {
    struct wire wire;
    for (size_t cursor = 0; checkpoint_next(checkpoint, "fields", &cursor, &wire);) {
        while (wire_has_more(&wire)) {
            const char *stream = wire_get_string(&wire);
            struct entry *entry = find_entry(presence, stream, wire_get_string(&wire));
            if (entry) entry->is_seen = true;
        }
    }
    for (uint32_t i = 0; i < presence->stream_count; i++) {
        if (presence->streams[i]) remove_seen(presence, i, NULL);
    }
}

static void offer_name(void *context, const char *name) {
    const struct stream_presence *stream = context;
    for (guint i = 0; i < stream->missing->len; i++) {
        struct entry *entry = stream->missing->pdata[i];
        if (!name_is_nearer(entry->field, name, entry->nearest)) continue;
        g_free(entry->nearest);
        entry->nearest = g_strdup(name);
        publish(stream->meters, entry);
    }
}

static void search(struct stream_presence *stream, struct text json) {
    stream->has_searched[json.size % SIZES] = true;
    if (stream->searched_bytes > SEARCHED_BYTES_MAX) return;
    stream->searched_bytes += json.size;
    names_gather(stream->names, json, offer_name, stream);
}

static void begin_period(struct stream_presence *stream) {
    g_hash_table_remove_all(stream->names);
    memset(stream->has_searched, 0, sizeof stream->has_searched);
    stream->searched_bytes = 0;
}

void field_presence_look_at(struct field_presence *presence, const struct decoded *event) {
    uint32_t index = event->position.stream;
    struct stream_presence *stream = presence->streams[index];
    bool has_news = stream->events++ % EVENTS_PER_PERIOD == 0;
    if (has_news) begin_period(stream);
    if (stream->missing->len == 1) {
        has_news |= event->slots[((struct entry *)stream->missing->pdata[0])->slot].type != VALUE_NULL;
    } else {
        for (size_t i = 0; i < event->filled_count; i++)
            has_news |= event->filled[i] < stream->awaited->len && stream->awaited->data[event->filled[i]];
    }
    if (has_news) remove_seen(presence, index, event->slots);
    if (!presence->streams[index]) return;
    struct text json = decoded_json(event);
    if (!stream->has_searched[json.size % SIZES]) search(stream, json);
}
