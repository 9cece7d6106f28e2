/* A report has the series that have changed or gone since the last. The first series of
 * a family comes after the family's definition. */
#include "cep/cluster/reports.h"

enum entry { END, FAMILY, CHANGED, GONE };

struct series {
    int64_t value;       /* As it was last sent. */
    uint64_t seen_in;    /* On a worker: the last report for which it was there. */
    struct meter *meter; /* On the leader. */
};

struct reports {
    struct arena *arena;
    GHashTable *families; /* By name. */
    GHashTable *series;   /* By the bytes that name it, which on the leader follow the host's number. */
    uint64_t count;
    struct buffer name, *out;
};

struct reports *reports_new(void) {
    struct arena *arena = arena_new();
    struct reports *reports = arena_alloc(arena, sizeof *reports);
    reports->arena = arena;
    reports->families = g_hash_table_new(g_str_hash, g_str_equal);
    reports->series = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, free);
    return reports;
}

void reports_free(struct reports *reports) {
    g_hash_table_unref(reports->families);
    g_hash_table_unref(reports->series);
    buffer_fini(&reports->name);
    arena_free(reports->arena);
}

/* That of `name`. */
static struct series *find_series(struct reports *reports) {
    GBytes *key = g_bytes_new(reports->name.data, reports->name.size);
    struct series *series = g_hash_table_lookup(reports->series, key);
    if (!series)
        g_hash_table_insert(reports->series, g_bytes_ref(key), series = alloc_zeroed(1, sizeof *series));
    g_bytes_unref(key);
    return series;
}

static void write_family(struct buffer *out, const struct meter_family *family) {
    wire_put(out, FAMILY);
    wire_put_string(out, family->name);
    wire_put_string(out, family->help);
    wire_put(out, family->kind);
    for (size_t i = 0; i < METER_LABELS_MAX; i++)
        wire_put_string(out, family->labels[i] ? family->labels[i] : "");
}

static void write_meter(void *context, const struct meter *meter) {
    struct reports *reports = context;
    const struct meter_family *family = meter->family;
    if (g_hash_table_add(reports->families, (char *)family->name)) write_family(reports->out, family);
    reports->name.size = 0;
    wire_put_string(&reports->name, family->name);
    for (size_t i = 0; i < METER_LABELS_MAX && family->labels[i]; i++)
        wire_put_string(&reports->name, meter->labels[i]);
    struct series *series = find_series(reports);
    int64_t value = meter->value;
    if (!series->seen_in || value != series->value) {
        wire_put(reports->out, CHANGED);
        wire_put_text(reports->out, buffer_text(&reports->name));
        wire_put_signed(reports->out, value);
    }
    *series = (struct series){value, reports->count, NULL};
}

static gboolean write_if_gone(void *name, void *series, void *context) {
    const struct reports *reports = context;
    if (((struct series *)series)->seen_in == reports->count) return false;
    wire_put(reports->out, GONE);
    wire_put_text(reports->out, (struct text){g_bytes_get_data(name, NULL), g_bytes_get_size(name)});
    return true;
}

void report_write(struct reports *reports, const struct shared *shared, struct buffer *out) {
    reports->out = out;
    reports->count++;
    meters_visit(shared->spec->meters, write_meter, reports);
    g_hash_table_foreach_remove(reports->series, write_if_gone, reports);
    wire_put(out, END);
}

static const char *kept_string(struct reports *reports, struct wire *wire) {
    const char *string = wire_get_string(wire);
    return *string ? arena_printf(reports->arena, "%s", string) : NULL;
}

static void read_family(struct reports *reports, struct wire *wire) {
    struct meter_family *family = arena_alloc(reports->arena, sizeof *family);
    family->name = arena_printf(reports->arena, "%s", wire_get_string(wire));
    family->help = kept_string(reports, wire);
    family->kind = (enum meter_kind)wire_get(wire);
    for (size_t i = 0; i < METER_LABELS_MAX; i++) family->labels[i] = kept_string(reports, wire);
    g_hash_table_insert(reports->families, (char *)family->name, family);
}

static struct meter *use_meter(const struct reports *reports, struct meters *meters, struct wire name) {
    const struct meter_family *family = g_hash_table_lookup(reports->families, wire_get_string(&name));
    const char *labels[METER_LABELS_MAX];
    for (size_t i = 0; i < METER_LABELS_MAX; i++) labels[i] = wire_get_string(&name);
    return family ? meters_use(meters, family, labels) : NULL;
}

static void take_value(struct series *series, int64_t value) {
    if (series->meter->family->kind != METER_GAUGE) {
        meter_add(series->meter, value - series->value);
    } else if (value != series->value) {
        meter_set(series->meter, value);
    }
    series->value = value;
}

void report_read(struct reports *reports, const struct shared *shared, uint32_t host, struct text report) {
    struct wire wire = {report, false};
    for (uint64_t entry; (entry = wire_get(&wire)) != END;) {
        if (entry == FAMILY) {
            read_family(reports, &wire);
            continue;
        }
        struct text name = wire_get_text(&wire);
        reports->name.size = 0;
        wire_put(&reports->name, host);
        buffer_add_text(&reports->name, name);
        struct series *series = find_series(reports);
        if (!series->meter)
            series->meter = use_meter(reports, shared->spec->meters, (struct wire){name, false});
        if (!series->meter) return;
        if (entry == CHANGED) take_value(series, wire_get_signed(&wire));
        if (entry != GONE) continue;
        if (series->meter->family->kind == METER_SUM) take_value(series, 0);
        meters_leave(shared->spec->meters, series->meter);
        GBytes *key = g_bytes_new_static(reports->name.data, reports->name.size);
        g_hash_table_remove(reports->series, key);
        g_bytes_unref(key);
    }
}
