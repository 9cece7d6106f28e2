#include "cep/spec/sinks.h"

#include <fnmatch.h>

#include "cep/spec/job_spec.h"
#include "connectors/kafka/sink/sink.h"

const char *const severity_names[] = {"info", "low", "medium", "high", "critical", NULL};

/* Every alert comes here, and the first letters differ. */
uint8_t severity_rank(const char *name) {
    uint8_t rank = 0;
    while (rank < SEVERITY_COUNT - 1 && *severity_names[rank] != *name) rank++;
    return rank;
}

struct sink_spec spec_topic_sink(const struct job_spec *spec, const char *name, const char *topic) {
    struct kafka_sink_settings settings = {topic, .properties = spec->kafka};
    return (struct sink_spec){name, &kafka_destination,
                              .settings = arena_copy(spec->arena, &settings, sizeof settings)};
}

struct sink_spec *spec_add_sink(struct job_spec *spec, const char *name, const char *topic) {
    spec->sinks = arena_extend(spec->arena, spec->sinks, spec->sink_count, sizeof *spec->sinks);
    struct sink_spec *sink = &spec->sinks[spec->sink_count++];
    *sink = topic ? spec_topic_sink(spec, name, topic) : (struct sink_spec){.name = name};
    return sink;
}

/* The job's own sinks have their names in brackets. */
bool spec_has_lasting_sink(const struct job_spec *spec, const char *name) {
    bool has_sink = *name == '(';
    for (size_t i = 0; i < spec->sink_count; i++)
        has_sink |= spec->sinks[i].destination && strcmp(spec->sinks[i].name, name) == 0;
    return has_sink;
}

/* weir's own alerts come under a rule's name too. */
static bool matches_a_rule(const char *glob, const struct active_rules *active_rules) {
    bool matches = fnmatch(glob, "weir.limit", 0) == 0 || fnmatch(glob, "weir.outage", 0) == 0;
    for (size_t i = 0; i < active_rules->count && !matches; i++)
        matches = fnmatch(glob, active_rules->members[i].rule->ir->name, 0) == 0;
    return matches;
}

void spec_check_sink_globs(const struct job_spec *spec, const struct active_rules *active_rules,
                           struct diagnostics *diagnostics) {
    for (const struct sink_spec *sink = spec->sinks; sink < spec->sinks + spec->sink_count; sink++) {
        const struct globs *rules = &sink->filter.rules, *except = &sink->filter.except;
        for (size_t i = 0; i < rules->count + except->count; i++) {
            const struct rule_glob *item =
                i < rules->count ? &rules->items[i] : &except->items[i - rules->count];
            if (!matches_a_rule(item->text, active_rules))
                diagnose_warning(diagnostics, &item->source, item->span,
                                 "no rule's name matches `%s`, which the sink `%s` lists\ncheck its "
                                 "spelling, unless such a rule is still to come",
                                 item->text, sink->name);
        }
    }
}
