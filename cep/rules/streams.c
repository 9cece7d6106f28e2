/* Checks that the streams which rules read exist. */
#include "cep/rules/registry.h"

static void report_stream(const struct job_spec *spec, const struct rule *rule,
                          const struct stream_name *from, bool fatal, struct diagnostics *diagnostics) {
    struct nearest nearest = {.word = text_of(from->name)};
    struct buffer hint = {0};
    for (size_t i = 0; i < spec->stream_count; i++) {
        if (!spec->streams[i]->is_gone) nearest_offer(&nearest, spec->stream_names[i]);
    }
    if (nearest.best) {
        buffer_printf(&hint, "did you mean `%s`?", nearest.best);
    } else {
        buffer_printf(&hint,
                      spec->live ? "add `%s` under `sources` in the config" : "give it with --input %s=FILE",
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

void rules_check_streams(const struct job_spec *spec, const struct ruleset *rules,
                         struct diagnostics *diagnostics) {
    bool some_read = spec->control_file != NULL;
    for (size_t i = 0; i < rules->count; i++) {
        for (size_t j = 0; j < spec->stream_count; j++)
            some_read |= rule_reads(rules->rules[i], spec->stream_names[j]);
    }
    for (size_t i = 0; i < rules->count && spec->stream_count && !spec->is_test; i++) {
        const struct rule_ir *ir = rules->rules[i]->ir;
        for (size_t j = 0; j < ir->from_count; j++) {
            const struct stream_name *from = &ir->from[j];
            const struct stream *stream = spec_find_stream(spec, from->name);
            if (!from->is_rule && (!stream || stream->is_gone))
                report_stream(spec, rules->rules[i], from, spec->live || !some_read, diagnostics);
        }
    }
}
