/* Everything that a job is made from. The config, replay's flags and the demo each fill one in. */
#ifndef WEIR_CEP_SPEC_JOB_SPEC_H
#define WEIR_CEP_SPEC_JOB_SPEC_H

#include "base/report/diagnostics.h"
#include "base/report/fast_paths.h"
#include "base/report/meters.h"
#include "cep/fields/unseen.h"
#include "cep/spec/sinks.h"
#include "connectors/file/source.h"
#include "connectors/http/server.h"
#include "connectors/kafka/sink/sink.h"
#include "connectors/kafka/source/source.h"
#include "connectors/sink/sink_record.h"
#include "streams/state/database.h"
#include "streams/state/disk.h"
#include "streams/transport/endpoint.h"

struct limits {
    size_t partial_matches;   /* For one key of one rule. */
    size_t work;              /* Of one key of one rule, for each of its events. */
    size_t state_bytes;       /* For all started matches. */
    size_t undelivered_bytes; /* In memory, for each sink. */
    struct disk_limit disk;
};

/* It has a file or a topic. */
struct table_spec {
    const char *name, *file, *topic;
};

struct cluster_spec {
    const char *name; /* NULL for a node that is alone. */
    const char *topic, *advertised;
    struct endpoint_settings endpoint;
    uint32_t least_nodes;
    size_t broadcast_bytes;
};

struct job_spec {
    struct arena *arena; /* Holds all below. */
    struct log log;
    struct meters *meters;
    struct unseen *unseen;
    struct fast_paths *fast_paths; /* NULL unless WEIR_FAST_PATHS_OFF is set. */
    struct http_settings http;
    uint32_t parallelism;
    bool live;     /* Input has no end, and alerts go out as they arise. Otherwise they are sorted. */
    bool drain;    /* When files end, every deadline passes. */
    bool readable; /* Standard output is for people. */
    bool colour;
    bool ignores_attributes; /* Of operators. */
    bool is_test;            /* It gives only the streams that it has a use for. */
    event_time from, to;     /* Events outside are left out. */
    FILE *output;            /* Standard output, unless alerts are to be kept. */
    /* NULL, or what the task that prints alerts calls for each. */
    void (*on_alert)(void *context, const struct sink_record *alert);
    void *context;
    struct explainer *explainer; /* Usually NULL. */
    /* NULL, or what tells whether the config, as it is on disk by now, has a source for a table. */
    bool (*config_has_table)(const char *config_path, const char *table);
    const char *config_path;

    const char **rule_paths;
    size_t rule_path_count;
    const struct source *rule_texts; /* NULL, or more rules, ending in a text with no path. */
    struct table_spec *tables;
    size_t table_count;
    const char *control_file, *control_name, *control_topic, *reply_topic, *state; /* Each may be NULL. */
    size_t history_bytes;           /* The limit of history.jsonl. Zero if none is kept. */
    event_time checkpoint_interval; /* Zero if there are no checkpoints. */
    const char *dead_letter_topic, *dead_letter_file;
    struct limits limits;
    event_time alert_retention; /* How long the log keeps an alert that every sink has had. */

    struct cluster_spec cluster;
    struct shards *shards;            /* NULL unless it runs in a cluster. */
    struct leader_check leader_check; /* Zeroed unless it leads one. */

    struct stream **streams;
    const char **stream_names;
    size_t stream_count;
    struct input_file *files;
    size_t file_count;
    struct input_topic *topics;
    size_t topic_count;
    struct properties kafka;
    struct sink_spec *sinks;
    size_t sink_count;
};

void job_spec_init(struct job_spec *spec, bool live);
void job_spec_fini(struct job_spec *spec);
/* NULL if there is none. */
struct stream *spec_find_stream(const struct job_spec *spec, const char *name);
/* Finds the stream, or adds it with the default policy. */
struct stream *spec_stream(struct job_spec *spec, const char *name);
void spec_add_file(struct job_spec *spec, const struct stream *stream, const char *path);
void spec_add_topic(struct job_spec *spec, const struct stream *stream, const char *name, event_time start);
/* Ignores NULL. */
void spec_add_rule_path(struct job_spec *spec, const char *path);
void spec_add_table(struct job_spec *spec, struct table_spec table);
/* Whether some API may show what it does. */
static inline bool spec_is_watched(const struct job_spec *spec) {
    return *spec->http.address.host || spec->cluster.name;
}

/* The nodes of a cluster share the state folder, so each works on its own disk. */
static inline struct database_folders spec_database_folders(const struct job_spec *spec) {
    return (struct database_folders){spec->state, spec->cluster.name ? NULL : spec->state};
}

/* Alerts are readable on a terminal, unless JSON is asked for. */
void spec_choose_display(struct job_spec *spec, bool json);

/* With no bound on lateness, nothing is matched before the input ends. */
bool spec_waits_for_all_input(const struct job_spec *spec);

#endif
