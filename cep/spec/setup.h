/* Everything that a job is made from. The config, replay's flags and the demo each fill one in. */
#ifndef WEIR_CEP_SPEC_SETUP_H
#define WEIR_CEP_SPEC_SETUP_H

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
#include "streams/transport/endpoint.h"

struct limits {
    size_t partial_matches;   /* For one key of one rule. */
    size_t state_bytes;       /* For all started matches. */
    size_t undelivered_bytes; /* For each sink. */
};

/* It has a file or a topic. */
struct table_setup {
    const char *name, *file, *topic;
};

struct cluster_setup {
    const char *name; /* NULL for a node that is alone. */
    const char *topic, *advertised;
    struct endpoint_settings endpoint;
    uint32_t least_nodes;
    size_t broadcast_bytes;
};

struct setup {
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
    void (*on_alert)(void *context,
                     const struct sink_record *alert); /* NULL, or told of each that is printed. */
    void *context;
    struct explainer *explainer; /* Usually NULL. */
    /* NULL, or what tells whether the config, as it is on disk by now, has a source for a table. */
    bool (*config_has_table)(const char *config_path, const char *table);
    const char *config_path;

    const char **rule_paths;
    size_t rule_path_count;
    const struct source *rule_texts; /* NULL, or more rules, ending in a text with no path. */
    struct table_setup *tables;
    size_t table_count;
    const char *control_file, *control_name, *control_topic, *reply_topic, *state; /* Each may be NULL. */
    bool keeps_history;
    event_time checkpoint_interval; /* Zero if there are no checkpoints. */
    const char *dead_letter_topic, *dead_letter_file;
    struct limits limits;

    struct cluster_setup cluster;
    struct shards *shards;  /* NULL unless it runs in a cluster. */
    struct mandate mandate; /* Zeroed unless it leads one. */

    struct stream **streams;
    const char **stream_names;
    size_t stream_count;
    struct input_file *files;
    size_t file_count;
    struct input_topic *topics;
    size_t topic_count;
    struct properties kafka;
    struct sink_setup *sinks;
    size_t sink_count;
};

void setup_init(struct setup *setup, bool live);
void setup_fini(struct setup *setup);
/* NULL if there is none. */
struct stream *setup_find_stream(const struct setup *setup, const char *name);
/* Finds the stream, or adds it with the default policy. */
struct stream *setup_stream(struct setup *setup, const char *name);
void setup_add_file(struct setup *setup, const struct stream *stream, const char *path);
void setup_add_topic(struct setup *setup, const struct stream *stream, const char *name, bool from_earliest);
/* Ignores NULL. */
void setup_add_rule_path(struct setup *setup, const char *path);
void setup_add_table(struct setup *setup, struct table_setup table);
/* Whether some API may show what it does. */
static inline bool setup_is_watched(const struct setup *setup) {
    return *setup->http.address.host || setup->cluster.name;
}

/* Alerts are readable on a terminal, unless JSON is asked for. */
void setup_choose_display(struct setup *setup, bool json);

#endif
