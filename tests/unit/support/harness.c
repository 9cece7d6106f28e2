#include "tests/unit/support/harness.h"

#include <glib.h>
#include <stdlib.h>

#include "base/containers/hash.h"
#include "cep/operators/match/event_coder.h"
#include "connectors/format/decoder.h"
#include "patterns/compile/ruleset.h"
#include "patterns/data/values.h"
#include "patterns/engine/matcher.h"

static const char *const stream_names[] = {"events"};

static void conclude(bool ok, const char *name, char *got, const char *wanted) {
    if (!ok) print_error("%s\n  wanted: %s\n  got:    %s\n", name, wanted, got);
    free(got);
    assert_true(ok);
}

void expect_text(const char *name, char *got, const char *wanted) {
    conclude(strcmp(got, wanted) == 0, name, got, wanted);
}

void expect_part(const char *name, char *got, const char *part) {
    conclude(*part ? strstr(got, part) != NULL : !*got, name, got, part);
}

static char *string_from(struct buffer *buffer) {
    buffer_string(buffer);
    return buffer->data;
}

/* A rule, and all that it takes to run it. */
struct loaded {
    struct catalog *catalog;
    struct ruleset *rules;
    struct decoder *decoder;
    struct diagnostics diagnostics;
};

static struct loaded try_to_load(const char *text) {
    struct loaded loaded = {.catalog = catalog_new()};
    loaded.rules = ruleset_new(loaded.catalog);
    ruleset_parse(loaded.rules, &(struct source){"t.cep", text_of(text)}, &loaded.diagnostics);
    ruleset_compile(loaded.rules, &loaded.diagnostics);
    return loaded;
}

static struct loaded load(const char *text) {
    struct loaded loaded = try_to_load(text);
    if (loaded.diagnostics.errors) fail_msg("%s", buffer_string(&loaded.diagnostics.text));
    const struct field_list *named = &loaded.rules->rules[0]->named;
    loaded.decoder = decoder_new(lookup_new(named->items, named->count, loaded.rules->arena));
    return loaded;
}

static void unload(struct loaded *loaded) {
    diagnostics_fini(&loaded->diagnostics);
    decoder_free(loaded->decoder);
    ruleset_free(loaded->rules);
    catalog_free(loaded->catalog);
}

char *load_report(const char *rules) {
    struct loaded loaded = try_to_load(rules);
    char *report = alloc_string(buffer_string(&loaded.diagnostics.text));
    unload(&loaded);
    return report;
}

struct run {
    char **words;
    struct buffer out;
};

static void write_trail(struct run *run, const struct trail *trail) {
    if (trail->earlier) write_trail(run, trail->earlier);
    const char *word = run->words[trail->event->position.offset];
    buffer_printf(&run->out, "%.*s ", (int)strcspn(word, "@:"), word);
}

static void on_match(void *context, const struct match *match) {
    struct run *run = context;
    buffer_printf(&run->out, "%s%s", run->out.size ? "; " : "",
                  match->kind == MATCH_TIMEOUT ? "timeout " : "");
    write_trail(run, match->trail);
    buffer_printf(&run->out, "@%g", (double)match->time / SECOND);
}

static void feed(struct matcher *matcher, struct router *router, const struct decoded *event) {
    struct buffer key = {0}, packed = {0};
    struct routes routes = router_route(router, event, &key);
    event_pack(&packed, event, NULL);
    if (routes.key_count)
        matcher_feed(matcher, 0, (const struct event *)packed.data, ((const struct event *)packed.data)->time,
                     &(const struct routed_key *){(void *)key.data}, 1);
    buffer_fini(&key);
    buffer_fini(&packed);
}

char *matches_of(const char *rule, const char *events) {
    return matches_observed(rule, events, &(struct observer){0});
}

char *matches_observed(const char *rule, const char *events, const struct observer *observer) {
    struct loaded loaded = load(rule);
    struct member member = {.rule = loaded.rules->rules[0], .serial = 1};
    struct values *values = values_new();
    values_change(values, &(struct change){.variable = member.rule->variable,
                                           .value = value_of(VALUE_BOOL, true),
                                           .time = TIME_MIN,
                                           .until = TIME_MAX});
    struct run run = {.words = g_strsplit(events, " ", 0)};
    struct evaluator routing, matching;
    evaluator_init(&routing);
    evaluator_init(&matching);
    matching.values = values;
    struct decoder *decoder = loaded.decoder;
    struct router *router = router_new(
        route_plan_new(&member, 1, (struct stream_list){stream_names, 1, 1, NULL}, loaded.rules->arena),
        &routing);
    struct event_coder *coder = event_coder_new();
    struct matcher *matcher = matcher_new(&(struct matcher_options){.evaluator = &matching,
                                                                    .context = &run,
                                                                    .on_match = on_match,
                                                                    .bytes_max = observer->bytes_max,
                                                                    .storage = observer->storage,
                                                                    .events = {event_coder_write, coder},
                                                                    .read_event = event_coder_read,
                                                                    .is_saved = observer->storage,
                                                                    .fast_paths = observer->fast_paths});
    matcher_set_rules(matcher, &(struct active_rules){.members = &member, .count = 1, .level_count = 1});
    double seconds = 0;
    for (size_t i = 0; run.words[i]; i++) {
        const char *word = run.words[i], *at = strchr(word, '@'), *value = strchr(word, ':');
        seconds = at ? strtod(at + 1, NULL) : seconds + 1;
        char *json =
            g_strdup_printf("{\"t\":\"%c\",\"v\":%ld}", *word, value ? strtol(value + 1, NULL, 10) : 0);
        struct decoded event = {.time = (event_time)(seconds * 1000 + 0.01) * MILLISECOND,
                                .position.offset = i};
        assert_null(decoder_read(decoder, text_of(json), &event));
        feed(matcher, router, &event);
        if (observer->after_event) observer->after_event(observer->context, matcher, !run.words[i + 1]);
        g_free(json);
    }
    matcher_advance(matcher, 0, TIME_MAX);
    matcher_finish(matcher, 0, TIME_MAX);
    matcher_free(matcher);
    event_coder_free(coder);
    router_free(router);
    values_free(values);
    evaluator_fini(&routing);
    evaluator_fini(&matching);
    unload(&loaded);
    g_strfreev(run.words);
    return string_from(&run.out);
}

char *value_for(const char *expression, const char *event) {
    char *text = g_strdup_printf("rule r { match e field f = %s }", expression);
    struct loaded loaded = load(text);
    struct decoder *decoder = loaded.decoder;
    struct decoded decoded = {.time = 1767600000 * SECOND};
    assert_null(decoder_read(decoder, text_of(event), &decoded));
    struct evaluator evaluator;
    evaluator_init(&evaluator);
    evaluator.stream_names = stream_names;
    evaluator.decoded = &decoded;
    struct buffer out = {0};
    value_write_json(&out, evaluate(&evaluator, loaded.rules->rules[0]->ir->fields[0].expr));
    evaluator_fini(&evaluator);
    unload(&loaded);
    g_free(text);
    return string_from(&out);
}

uint64_t random_below(uint64_t *state, uint64_t limit) {
    ++*state;
    return hash_bytes(state, sizeof *state) % limit;
}
