#include "cep/rules/streams.h"

static void report_stream(const struct setup *setup, const struct rule *rule, const struct stream_name *from,
                          bool fatal, struct diagnostics *diagnostics) {
    struct nearest nearest = {.word = text_of(from->name)};
    struct buffer hint = {0};
    for (size_t i = 0; i < setup->stream_count; i++) {
        if (!setup->streams[i]->is_gone) nearest_offer(&nearest, setup->stream_names[i]);
    }
    if (nearest.best) {
        buffer_printf(&hint, "did you mean `%s`?", nearest.best);
    } else {
        buffer_printf(&hint,
                      setup->live ? "add `%s` under `sources` in the config" : "give it with --input %s=FILE",
                      from->name);
    }
    if (fatal) {
        diagnose_error(diagnostics, rule->source, from->span, "there is no stream `%s`\n%s", from->name,
                       buffer_string(&hint));
    } else {
        diagnose_warning(diagnostics, rule->source, from->span, "there is no stream `%s`\n%s", from->name,
                         buffer_string(&hint));
    }
    buffer_fini(&hint);
}

void rules_check_streams(const struct setup *setup, const struct ruleset *rules,
                         struct diagnostics *diagnostics) {
    bool some_read = setup->control_file != NULL;
    for (size_t i = 0; i < rules->count; i++) {
        for (size_t j = 0; j < setup->stream_count; j++)
            some_read |= rule_reads(rules->rules[i], setup->stream_names[j]);
    }
    for (size_t i = 0; i < rules->count && setup->stream_count && !setup->is_test; i++) {
        const struct rule_ir *ir = rules->rules[i]->ir;
        for (size_t j = 0; j < ir->from_count; j++) {
            const struct stream_name *from = &ir->from[j];
            const struct stream *stream = setup_find_stream(setup, from->name);
            if (!from->is_rule && (!stream || stream->is_gone))
                report_stream(setup, rules->rules[i], from, setup->live || !some_read, diagnostics);
        }
    }
}
