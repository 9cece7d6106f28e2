/* Looks over all the events for the usual reasons why a rule stays quiet. */
#include <inttypes.h>

#include "base/report/log.h"
#include "cep/explain/explainer.h"
#include "cep/fields/names.h"
#include "patterns/route/key.h"

enum { EVENTS_SAMPLED = 1000 };

void explainer_init(struct explainer *explainer, const struct rule *rule, const char *const *key_parts,
                    FILE *out) {
    *explainer = (struct explainer){.rule = rule_retain(rule),
                                    .out = out,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .present = alloc_zeroed(rule->named.count, sizeof(uint64_t)),
                                    .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                    .shown_for = alloc_zeroed(STEPS_MAX, sizeof(uint64_t)),
                                    .time = TIME_MIN};
    for (size_t i = 0; i < rule->ir->key_count; i++) key_add_part(&explainer->key, text_of(key_parts[i]));
    explainer->tracer =
        (struct tracer){rule->variable, buffer_text(&explainer->key), explainer_trace, explainer};
    evaluator_init(&explainer->routing);
}

void explainer_fini(struct explainer *explainer) {
    rule_release(explainer->rule);
    evaluator_fini(&explainer->routing);
    g_hash_table_unref(explainer->names);
    struct buffer *buffers[] = {&explainer->key, &explainer->other_key, &explainer->scratch,
                                &explainer->line};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_fini(buffers[i]);
    free(explainer->present);
    free(explainer->shown_for);
}

bool explainer_survey(struct explainer *explainer, const struct decoded *event,
                      const char *const *stream_names) {
    const struct rule *rule = explainer->rule;
    pthread_mutex_lock(&explainer->lock);
    if (explainer->events++ < EVENTS_SAMPLED) names_gather(explainer->names, decoded_json(event), NULL, NULL);
    for (size_t i = 0; i < rule->named.count; i++)
        explainer->present[i] += event->slots[rule->named.items[i]->slot].type != VALUE_NULL;
    explainer->routing.decoded = event;
    explainer->routing.stream_names = stream_names;
    explainer->scratch.size = 0;
    bool has_key = key_encode(&explainer->scratch, &explainer->routing, rule->ir),
         is_ours = has_key && text_equal(buffer_text(&explainer->scratch), explainer->tracer.key);
    evaluator_forget(&explainer->routing);
    explainer->keyless += !has_key;
    explainer->of_key += is_ours;
    if (!explainer->other_key.size) buffer_add_text(&explainer->other_key, buffer_text(&explainer->scratch));
    pthread_mutex_unlock(&explainer->lock);
    return is_ours;
}

static void report_missing_field(const struct explainer *explainer, const struct log *out,
                                 const char *field) {
    GList *names = g_hash_table_get_keys(explainer->names);
    const char *best = NULL;
    for (const GList *name = names; name; name = name->next) {
        if (name_is_nearer(field, name->data, best)) best = name->data;
    }
    log_write(out, LOG_INFO, "No event has a value for `%s`%s%s%s", field, best ? "; did you mean `" : ".",
              best ? best : "", best ? "`?" : "");
    g_list_free(names);
}

void explainer_conclude(struct explainer *explainer, uint64_t late, uint64_t rejected) {
    const struct log out = {.file = explainer->out};
    const struct field_list *named = &explainer->rule->named;
    if (explainer->shown) fputc('\n', explainer->out);
    log_write(&out, LOG_INFO,
              "%" PRIu64 " of the %" PRIu64 " events in the rule's input streams have this key.",
              explainer->of_key, explainer->events);
    for (size_t i = 0; i < named->count && explainer->events; i++) {
        size_t first = 0;
        while (named->items[first] != named->items[i]) first++;
        if (first == i && !explainer->present[i] && rule_needs_field(explainer->rule, named->items[i]))
            report_missing_field(explainer, &out, named->items[i]->spelling);
    }
    if (explainer->keyless)
        log_write(&out, LOG_INFO, "%" PRIu64 " have no key: it is null, an array or an object.",
                  explainer->keyless);
    if (!explainer->of_key && explainer->other_key.size) {
        explainer->line.size = 0;
        for (struct text key = buffer_text(&explainer->other_key); key.size;) {
            buffer_add_string(&explainer->line, " --key ");
            buffer_add_text(&explainer->line, key_next_part(&key));
        }
        log_write(&out, LOG_INFO, "One key that does occur is%s", buffer_string(&explainer->line));
    }
    if (late)
        log_write(&out, LOG_INFO,
                  "%" PRIu64 " were late, and so out of their place in time; raise the lateness.", late);
    if (rejected)
        log_write(&out, LOG_INFO, "%" PRIu64 " record%s rejected, and seen by no rule.", rejected,
                  rejected == 1 ? " was" : "s were");
}
