#include "cep/spec/sinks.h"

#include <fnmatch.h>

#include "cep/spec/setup.h"

struct sink_setup *setup_add_sink(struct setup *setup, const char *name, const char *topic) {
    setup->sinks = arena_extend(setup->arena, setup->sinks, setup->sink_count, sizeof *setup->sinks);
    struct sink_setup *sink = &setup->sinks[setup->sink_count++];
    *sink = (struct sink_setup){.name = name, .topic = topic};
    for (size_t i = 0; i < setup->kafka.count; i++)
        setup_add_property(setup, &sink->kafka, setup->kafka.items[i]);
    return sink;
}

bool setup_has_lasting_sink(const struct setup *setup, const char *name) {
    bool has_sink = *name == '(';
    for (size_t i = 0; i < setup->sink_count; i++)
        has_sink |=
            (setup->sinks[i].topic || setup->sinks[i].destination) && strcmp(setup->sinks[i].name, name) == 0;
    return has_sink;
}

/* weir's own alerts come under a rule's name too. */
static bool matches_a_rule(const char *glob, const struct active_rules *active_rules) {
    bool matches = fnmatch(glob, "weir.limit", 0) == 0;
    for (size_t i = 0; i < active_rules->count && !matches; i++)
        matches = fnmatch(glob, active_rules->members[i].rule->ir->name, 0) == 0;
    return matches;
}

void setup_check_sink_globs(const struct setup *setup, const struct active_rules *active_rules,
                            struct diagnostics *diagnostics) {
    for (const struct sink_setup *sink = setup->sinks; sink < setup->sinks + setup->sink_count; sink++) {
        for (const struct written_glob *item = sink->globs; item < sink->globs + sink->glob_count; item++) {
            if (!matches_a_rule(item->glob, active_rules))
                diagnose_warning(diagnostics, &item->source, item->span,
                                 "no rule's name matches `%s`, which the sink `%s` lists\ncheck its "
                                 "spelling, unless such a rule is still to come",
                                 item->glob, sink->name);
        }
    }
}
