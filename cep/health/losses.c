#include "cep/health/losses.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/memory/alloc.h"

static const struct meter_family RECENT = {
    "weir_recent_losses",
    "What was lost in the last five minutes; for a condition, 1 while it lasts and five minutes more.",
    METER_GAUGE,
    {"kind", "name"}};

struct gain {
    event_time time;
    int64_t count;
};

/* What one counter has gained lately. */
struct series {
    const char *kind;
    char *name;
    int64_t total; /* At the last sample. */
    GQueue gains;  /* The oldest first, and about one for each second at most. */
    int64_t sum;
    event_time problem_until;
    uint64_t sampled_in;
    struct meter *meter; /* NULL until it has been a problem. */
};

struct losses {
    pthread_mutex_t lock;
    GHashTable *series; /* By kind and name. */
    uint64_t sample_count;
    struct meters *meters; /* These two are those of the sample that is being taken. */
    event_time now;
};

static void free_series(void *item) {
    struct series *series = item;
    g_queue_clear_full(&series->gains, g_free);
    g_free(series->name);
    free(series);
}

struct losses *losses_new(void) {
    struct losses *losses = alloc_bytes(sizeof *losses);
    *losses = (struct losses){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .series = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_series)};
    return losses;
}

void losses_free(struct losses *losses) {
    if (!losses) return;
    g_hash_table_unref(losses->series);
    free(losses);
}

static struct series *series_of(struct losses *losses, const char *kind, const char *name) {
    char *key = g_strconcat(kind, " ", name, NULL);
    struct series *series = g_hash_table_lookup(losses->series, key);
    if (!series) {
        series = alloc_bytes(sizeof *series);
        *series = (struct series){.kind = kind, .name = g_strdup(name), .problem_until = TIME_MIN};
        g_hash_table_insert(losses->series, g_strdup(key), series);
    }
    g_free(key);
    series->sampled_in = losses->sample_count;
    return series;
}

static void forget_old_gains(struct series *series, event_time now) {
    for (struct gain *oldest;
         (oldest = g_queue_peek_head(&series->gains)) && now - oldest->time >= LOSS_MEMORY;) {
        series->sum -= oldest->count;
        g_free(g_queue_pop_head(&series->gains));
    }
}

/* Whether the counter has gained. One that has fallen was made anew, or has lost a part, and tells nothing.
 */
static bool take_total(struct series *series, int64_t total, event_time now) {
    int64_t count = total - series->total;
    series->total = total;
    forget_old_gains(series, now);
    if (count <= 0) return false;
    struct gain *last = g_queue_peek_tail(&series->gains);
    if (!last || last->time / SECOND != now / SECOND)
        g_queue_push_tail(&series->gains, last = g_malloc0(sizeof *last));
    *last = (struct gain){now, last->count + count};
    series->sum += count;
    return true;
}

static void sample_condition(struct losses *losses, const char *kind, const char *name, bool holds) {
    if (holds) series_of(losses, kind, name)->problem_until = losses->now + LOSS_MEMORY;
}

static void sample_counter(struct losses *losses, const char *kind, const char *name, int64_t total) {
    if (total > 0)
        sample_condition(losses, kind, name, take_total(series_of(losses, kind, name), total, losses->now));
}

static void sample_source(struct losses *losses, const struct meter_snapshot *snapshot,
                          const struct row *source) {
    const char *name = source->labels[0];
    struct row sum = snapshot_sum_source(snapshot, name);
    if (source->rejects_late > 0) sample_counter(losses, "late", name, sum.late);
    struct series *events = series_of(losses, "events", name),
                  *rejected = series_of(losses, "rejected", name);
    take_total(events, sum.events, losses->now);
    bool has_gained = take_total(rejected, sum.rejected, losses->now);
    sample_condition(losses, "rejected", name,
                     has_gained && rejected->sum * 100 > events->sum + rejected->sum);
}

static void sample_snapshot(struct losses *losses, const struct meter_snapshot *snapshot) {
    for (const struct row *row = snapshot->first[OF_FILE]; row; row = row->next) {
        sample_counter(losses, "file", row->labels[0], row->failures);
        sample_condition(losses, "file", row->labels[0], row->failing > 0);
    }
    for (const struct row *row = snapshot->first[OF_SOURCE]; row; row = row->next)
        sample_source(losses, snapshot, row);
    for (const struct row *row = snapshot->first[OF_TABLE]; row; row = row->next)
        sample_counter(losses, "rows", row->labels[0], row->rejected);
    for (const struct row *row = snapshot->first[OF_RULE]; row; row = row->next) {
        sample_counter(losses, "unplaced", row->labels[0], row->unplaced);
        sample_counter(losses, "shed", row->labels[0], row->shed);
    }
    for (const struct row *row = snapshot->first[OF_LIMIT]; row; row = row->next)
        sample_counter(losses, "limit", row->labels[0], row->dropped);
    for (const struct row *row = snapshot->first[OF_SINK]; row; row = row->next) {
        sample_counter(losses, "dropped", row->labels[0], row->dropped);
        sample_condition(losses, "delayed", row->labels[0], snapshot_sink_is_delayed(snapshot, row));
    }
}

/* True for a series that has neither a counter nor a problem any more. */
static gboolean publish(void *key, void *item, void *self) {
    (void)key;
    const struct losses *losses = self;
    struct series *series = item;
    bool is_problem = losses->now < series->problem_until,
         is_sampled = series->sampled_in == losses->sample_count;
    if (!is_sampled) series->total = 0;
    forget_old_gains(series, losses->now);
    if (is_problem && !series->meter)
        series->meter = meters_use(losses->meters, &RECENT, (const char *[]){series->kind, series->name});
    if (is_problem) meter_set(series->meter, MAX(series->sum, 1));
    if (!is_problem && series->meter) meters_leave(losses->meters, g_steal_pointer(&series->meter));
    return !is_problem && !is_sampled;
}

void losses_sample(struct losses *losses, struct meters *meters, const struct clock *clock) {
    pthread_mutex_lock(&losses->lock);
    struct meter_snapshot snapshot;
    snapshot_init(&snapshot, meters, 0);
    snapshot.now = clock_wall(clock);
    losses->meters = meters;
    losses->now = clock_steady(clock);
    losses->sample_count++;
    sample_snapshot(losses, &snapshot);
    g_hash_table_foreach_remove(losses->series, publish, losses);
    snapshot_fini(&snapshot);
    pthread_mutex_unlock(&losses->lock);
}

void losses_change_meters(struct losses *losses) {
    pthread_mutex_lock(&losses->lock);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, losses->series);
    for (void *item; g_hash_table_iter_next(&iterator, NULL, &item);) {
        struct series *series = item;
        series->total = 0;
        series->meter = NULL;
    }
    pthread_mutex_unlock(&losses->lock);
}
