#include "cep/health/snapshot.h"

static const struct column {
    const char *meter;
    enum subject subject;
    size_t offset;
} columns[] = {
    {"weir_partition_events_total", OF_PARTITION, offsetof(struct row, events)},
    {"weir_partition_late_total", OF_PARTITION, offsetof(struct row, late)},
    {"weir_partition_rejected_total", OF_PARTITION, offsetof(struct row, rejected)},
    {"weir_partition_lag_records", OF_PARTITION, offsetof(struct row, lag)},
    {"weir_partition_watermark_timestamp_seconds", OF_PARTITION, offsetof(struct row, watermark)},
    {"weir_control_up", OF_CONTROL, offsetof(struct row, up)},
    {"weir_control_topic_refused", OF_CONTROL, offsetof(struct row, failing)},
    {"weir_source_up", OF_SOURCE, offsetof(struct row, up)},
    {"weir_source_delay_seconds", OF_SOURCE, offsetof(struct row, delay)},
    {"weir_source_tasks_awaiting_schema", OF_SOURCE, offsetof(struct row, awaiting_schema)},
    {"weir_source_rejects_late", OF_SOURCE, offsetof(struct row, rejects_late)},
    {"weir_source_outage_timestamp_seconds", OF_SOURCE, offsetof(struct row, silent_since)},
    {"weir_source_files", OF_SOURCE, offsetof(struct row, files)},
    {"weir_source_disordered_events_total", OF_DISORDER, offsetof(struct row, events)},
    {"weir_matched_until_timestamp_seconds", OF_TASK, offsetof(struct row, watermark)},
    {"weir_operator_records_in_total", OF_OPERATOR, offsetof(struct row, records_in)},
    {"weir_operator_records_out_total", OF_OPERATOR, offsetof(struct row, records_out)},
    {"weir_operator_blocked_seconds_total", OF_OPERATOR, offsetof(struct row, blocked)},
    {"weir_operator_blocked_tasks", OF_OPERATOR, offsetof(struct row, blocked_tasks)},
    {"weir_rule_waits_for", OF_WAIT, offsetof(struct row, up)},
    {"weir_rule_matched_until_timestamp_seconds", OF_RULE, offsetof(struct row, watermark)},
    {"weir_rule_alerts_total", OF_RULE, offsetof(struct row, alerts)},
    {"weir_rule_partial_matches", OF_RULE, offsetof(struct row, partial_matches)},
    {"weir_rule_shed_matches_total", OF_RULE, offsetof(struct row, shed)},
    {"weir_rule_unplaced_events_total", OF_RULE, offsetof(struct row, unplaced)},
    {"weir_sink_up", OF_SINK, offsetof(struct row, up)},
    {"weir_sink_delivered_total", OF_SINK, offsetof(struct row, delivered)},
    {"weir_sink_dropped_total", OF_SINK, offsetof(struct row, dropped)},
    {"weir_sink_failures_total", OF_SINK, offsetof(struct row, failures)},
    {"weir_sink_undelivered_alerts", OF_SINK, offsetof(struct row, undelivered)},
    {"weir_sink_undelivered_bytes", OF_SINK, offsetof(struct row, bytes)},
    {"weir_sink_oldest_timestamp_seconds", OF_SINK, offsetof(struct row, oldest)},
    {"weir_sink_parked_alerts", OF_SINK, offsetof(struct row, parked)},
    {"weir_sink_removed_alerts", OF_REMOVED, offsetof(struct row, undelivered)},
    {"weir_sink_member_up", OF_MEMBER, offsetof(struct row, up)},
    {"weir_checkpoints_total", OF_CHECKPOINT, offsetof(struct row, stored)},
    {"weir_checkpoint_failures_total", OF_CHECKPOINT, offsetof(struct row, failures)},
    {"weir_checkpoint_timestamp_seconds", OF_CHECKPOINT, offsetof(struct row, stored_at)},
    {"weir_checkpoint_duration_seconds", OF_CHECKPOINT, offsetof(struct row, took)},
    {"weir_checkpoint_size_bytes", OF_CHECKPOINT, offsetof(struct row, bytes)},
    {"weir_checkpoint_failing", OF_CHECKPOINT, offsetof(struct row, failing)},
    {"weir_checkpoint_interval_seconds", OF_CHECKPOINT, offsetof(struct row, interval)},
    {"weir_checkpoint_blocks_matching", OF_CHECKPOINT, offsetof(struct row, blocking)},
    {"weir_disk_room_bytes", OF_DISK, offsetof(struct row, room)},
    {"weir_file_refused", OF_FILE, offsetof(struct row, failing)},
    {"weir_file_refusals_total", OF_FILE, offsetof(struct row, failures)},
    {"weir_table_topic_missing", OF_TABLE, offsetof(struct row, failing)},
    {"weir_table_rows_rejected_total", OF_TABLE, offsetof(struct row, rejected)},
    {"weir_limit_losses_total", OF_LIMIT, offsetof(struct row, dropped)},
    {"weir_recent_losses", OF_LOSS, offsetof(struct row, dropped)},
};

static int64_t *cell(struct row *row, const struct column *column) {
    return (int64_t *)((char *)row + column->offset);
}

static bool is_number(const char *label) {
    return label && !label[strspn(label, "-0123456789")];
}

/* Numbers come before words, and short numbers before long ones. */
static size_t rank(const char *label) {
    return is_number(label) ? strlen(label) : SIZE_MAX;
}

static int by_labels(const void *left, const void *right, void *unused) {
    (void)unused;
    char *const *a = left, *const *b = right;
    int order = 0;
    for (size_t i = 0; !order && i < METER_LABELS_MAX; i++)
        order = rank(a[i]) == rank(b[i]) ? g_strcmp0(a[i], b[i]) : rank(a[i]) < rank(b[i]) ? -1 : 1;
    return order;
}

static struct row *row_new(char *const *labels) {
    struct row *row = g_malloc0(sizeof *row);
    for (size_t i = 0; i < METER_LABELS_MAX; i++) row->labels[i] = g_strdup(labels[i]);
    for (size_t i = 0; i < COUNT_OF(columns); i++) *cell(row, &columns[i]) = METER_UNKNOWN;
    return row;
}

static void row_free(void *item) {
    struct row *row = item;
    for (size_t i = 0; i < METER_LABELS_MAX; i++) g_free(row->labels[i]);
    g_free(row->name);
    g_free(row);
}

static void read_meter(void *trees, const struct meter *meter) {
    const struct column *column = columns, *end = columns + COUNT_OF(columns);
    while (column < end && strcmp(column->meter, meter->family->name) != 0) column++;
    if (column == end) return;
    GTree *tree = ((GTree **)trees)[column->subject];
    struct row *row = g_tree_lookup(tree, meter->labels);
    if (!row) {
        row = row_new(meter->labels);
        g_tree_insert(tree, row->labels, row);
    }
    *cell(row, column) = meter->value;
}

const struct row *snapshot_find(const struct meter_snapshot *snapshot, enum subject subject,
                                const char *label) {
    return g_tree_lookup(snapshot->rows[subject], (const char *[METER_LABELS_MAX]){label});
}

static char *partition_name(const struct meter_snapshot *snapshot, const struct row *row) {
    const struct row *source = snapshot_find(snapshot, OF_SOURCE, row->labels[0]);
    const char *topic = row->labels[1], *number = row->labels[2];
    if (source && source->files > 0) return g_strdup(strcmp(topic, "stdin") ? topic : "standard input");
    return *number == '-' ? g_strdup(topic) : g_strdup_printf("%s[%s]", topic, number);
}

bool snapshot_rule_waits_for(const struct meter_snapshot *snapshot, const char *rule, const char *source) {
    return g_tree_lookup(snapshot->rows[OF_WAIT], (const char *[METER_LABELS_MAX]){rule, source}) != NULL;
}

/* Until the rules have started, every source counts. */
static bool is_awaited(const struct meter_snapshot *snapshot, const char *rule, const char *source) {
    if (rule) return snapshot_rule_waits_for(snapshot, rule, source);
    const struct row *wait = snapshot->first[OF_WAIT];
    while (wait && strcmp(wait->labels[1], source) != 0) wait = wait->next;
    return wait || !snapshot->first[OF_WAIT];
}

/* Of two with one watermark, that with more to read is the likelier cause. */
const struct row *snapshot_holder(const struct meter_snapshot *snapshot, const char *rule) {
    const struct row *holder = NULL;
    for (const struct row *row = snapshot->first[OF_PARTITION]; row; row = row->next) {
        if (row->watermark == TIME_MAX || !is_awaited(snapshot, rule, row->labels[0])) continue;
        if (!holder || row->watermark < holder->watermark ||
            (row->watermark == holder->watermark && row->lag > holder->lag))
            holder = row;
    }
    return holder;
}

void snapshot_init(struct meter_snapshot *snapshot, struct meters *meters, event_time started_at) {
    *snapshot = (struct meter_snapshot){.started_at = started_at};
    for (size_t i = 0; i < SUBJECTS; i++)
        snapshot->rows[i] = g_tree_new_full(by_labels, NULL, NULL, row_free);
    meters_visit(meters, read_meter, (void *)snapshot->rows);
    snapshot->now = clock_wall(clock_system());
    for (size_t i = 0; i < SUBJECTS; i++) {
        const struct row **link = &snapshot->first[i];
        for (GTreeNode *node = g_tree_node_first(snapshot->rows[i]); node; node = g_tree_node_next(node)) {
            struct row *row = g_tree_node_value(node);
            if (i == OF_PARTITION) row->name = partition_name(snapshot, row);
            *link = row;
            link = &row->next;
        }
    }
    snapshot->holder = snapshot_holder(snapshot, NULL);
    snapshot->matched_until = snapshot->first[OF_TASK] ? TIME_MAX : TIME_MIN;
    for (const struct row *row = snapshot->first[OF_TASK]; row; row = row->next)
        snapshot->matched_until = time_min(snapshot->matched_until, row->watermark);
    for (const struct row *row = snapshot->first[OF_SOURCE]; row; row = row->next)
        snapshot->delay = time_max(snapshot->delay, row->delay);
}

void snapshot_fini(struct meter_snapshot *snapshot) {
    for (size_t i = 0; i < SUBJECTS; i++) g_tree_unref(snapshot->rows[i]);
}

struct row snapshot_sum_source(const struct meter_snapshot *snapshot, const char *source) {
    struct row sum = {0};
    for (const struct row *partition = snapshot->first[OF_PARTITION]; partition;
         partition = partition->next) {
        if (source && strcmp(partition->labels[0], source) != 0) continue;
        sum.events += or_zero(partition->events);
        sum.late += or_zero(partition->late);
        sum.rejected += or_zero(partition->rejected);
    }
    return sum;
}

event_time snapshot_disorder_bound(const struct row *row) {
    return is_number(row->labels[1]) ? g_ascii_strtoll(row->labels[1], NULL, 10) * MILLISECOND : TIME_MAX;
}

event_time snapshot_lateness_needed(const struct meter_snapshot *snapshot, const struct row *source) {
    struct row sum = snapshot_sum_source(snapshot, source->labels[0]);
    int64_t allowed = (sum.events + (source->rejects_late > 0 ? sum.late : 0)) / 1000, left = 0;
    for (const struct row *row = snapshot->first[OF_DISORDER]; row; row = row->next) {
        if (strcmp(row->labels[0], source->labels[0]) == 0) left += row->events;
    }
    event_time needed = 0;
    for (const struct row *row = snapshot->first[OF_DISORDER]; row && left > allowed; row = row->next) {
        if (strcmp(row->labels[0], source->labels[0]) != 0) continue;
        needed = snapshot_disorder_bound(row);
        left -= row->events;
    }
    return needed;
}

bool snapshot_sink_is_delayed(const struct meter_snapshot *snapshot, const struct row *sink) {
    return sink->oldest != METER_UNKNOWN && snapshot->now - sink->oldest > MINUTE;
}
