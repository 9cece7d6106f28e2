/* Puts the setup's sources into the stream graph, each with its route. */
#include <unistd.h>

#include "cep/job/nodes.h"
#include "connectors/kafka/source/range.h"

static void add_route(struct pipeline *pipeline, uint32_t source) {
    uint32_t route = add_node(pipeline, "route", pipeline->graph.nodes[source].parallelism, &route_operator,
                              &pipeline->shared, 0);
    graph_add_edge(&pipeline->graph, source, route, EDGE_FORWARD);
}

void add_sources(struct pipeline *pipeline) {
    const struct setup *setup = pipeline->shared.setup;
    if (setup->topic_count && !setup->live) {
        struct kafka_range_settings settings = {
            {&pipeline->source_settings, &setup->kafka, setup->topics, setup->topic_count},
            setup->drain,
            isatty(STDERR_FILENO) ? stderr : NULL};
        add_route(pipeline, add_node(pipeline, "kafka", 1, &kafka_range_source, &settings, sizeof settings));
    } else if (setup->topic_count) {
        struct kafka_source_settings settings = {&pipeline->source_settings, &setup->kafka, setup->topics,
                                                 setup->topic_count};
        add_route(pipeline,
                  add_node(pipeline, "kafka", setup->parallelism, &kafka_source, &settings, sizeof settings));
    }
    if (setup->file_count) {
        struct file_source_settings settings = {&pipeline->source_settings, pipeline->files, setup->drain,
                                                setup->topic_count && setup->live ? FILES_STEP_ASIDE
                                                : setup->checkpoint_interval      ? FILES_STOP_JOB
                                                                                  : FILES_END_INPUT};
        uint32_t readers = !setup->live && pipeline->files && fileset_is_worth_sharing(pipeline->files)
                               ? setup->parallelism
                               : 1;
        add_route(pipeline, add_node(pipeline, "files", readers, &file_source, &settings, sizeof settings));
    }
}
