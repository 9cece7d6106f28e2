#include "tests/unit/support/harness.h"

#include <glib.h>
#include <stdlib.h>

#include "base/containers/hash.h"
#include "connectors/format/decoder.h"
#include "patterns/match/matcher.h"
#include "patterns/route/router.h"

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

char *load_report(const char *rules) {
    struct ruleset *ruleset = ruleset_new();
    struct diagnostics diagnostics = {0};
    ruleset_add(ruleset, &(struct source){"t.cep", text_of(rules)}, &diagnostics);
    ruleset_free(ruleset);
    return string_from(&diagnostics.text);
}

static struct ruleset *load(const char *text) {
    struct ruleset *ruleset = ruleset_new();
    struct diagnostics diagnostics = {0};
    if (!ruleset_add(ruleset, &(struct source){"t.cep", text_of(text)}, &diagnostics))
        fail_msg("%s", buffer_string(&diagnostics.text));
    diagnostics_fini(&diagnostics);
    return ruleset;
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

static void feed(struct matcher *matcher, struct router *router, const struct ruleset *rules,
                 const struct decoded *event) {
    struct routes routes = router_route(router, event);
    if (!routes.count) return;
    struct buffer packed = {0};
    event_pack(&packed, event, rules->schema);
    struct interest interest = {rules->rules[0], routes.items->gates, routes.keys, routes.items->key_hash};
    matcher_feed(matcher, (const struct event *)packed.data, &interest, 1);
    buffer_fini(&packed);
}

char *matches_of(const char *rule, const char *events) {
    struct ruleset *rules = load(rule);
    struct run run = {.words = g_strsplit(events, " ", 0)};
    struct evaluator routing, matching;
    evaluator_init(&routing, stream_names);
    evaluator_init(&matching, stream_names);
    struct decoder *decoder = decoder_new(rules->schema);
    struct router *router = router_new(rules, &routing, 1);
    struct matcher *matcher = matcher_new(&matching, on_match, &run);
    double seconds = 0;
    for (size_t i = 0; run.words[i]; i++) {
        const char *word = run.words[i], *at = strchr(word, '@'), *value = strchr(word, ':');
        seconds = at ? strtod(at + 1, NULL) : seconds + 1;
        char *json =
            g_strdup_printf("{\"t\":\"%c\",\"v\":%ld}", *word, value ? strtol(value + 1, NULL, 10) : 0);
        struct decoded event = {.time = (event_time)(seconds * 1000 + 0.01) * MILLISECOND,
                                .position.offset = i};
        assert_null(decoder_read(decoder, decoder_pad(decoder, text_of(json)), &event));
        feed(matcher, router, rules, &event);
        g_free(json);
    }
    matcher_advance(matcher, TIME_MAX);
    matcher_finish(matcher);
    matcher_free(matcher);
    router_free(router);
    decoder_free(decoder);
    evaluator_fini(&routing);
    evaluator_fini(&matching);
    ruleset_free(rules);
    g_strfreev(run.words);
    return string_from(&run.out);
}

char *value_for(const char *expression, const char *event) {
    char *text = g_strdup_printf("rule r { match e field f = %s }", expression);
    struct ruleset *rules = load(text);
    struct decoder *decoder = decoder_new(rules->schema);
    struct decoded decoded = {.time = 1767600000 * SECOND};
    assert_null(decoder_read(decoder, decoder_pad(decoder, text_of(event)), &decoded));
    struct evaluator evaluator;
    evaluator_init(&evaluator, stream_names);
    evaluator.decoded = &decoded;
    struct buffer out = {0};
    value_write_json(&out, evaluate(&evaluator, rules->rules[0]->syntax->fields[0].expr));
    evaluator_fini(&evaluator);
    decoder_free(decoder);
    ruleset_free(rules);
    g_free(text);
    return string_from(&out);
}

uint64_t random_below(uint64_t *state, uint64_t limit) {
    ++*state;
    return hash_bytes(state, sizeof *state) % limit;
}
