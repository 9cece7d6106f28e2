#include "patterns/engine/inspect.h"

#include "base/containers/hash.h"
#include "patterns/engine/engine.h"
#include "patterns/eval/window.h"

enum { KEYS_SAMPLED_MAX = 20000 };

struct member_counts matcher_take_counts(struct matcher *matcher, const struct member *member) {
    struct version *version = matcher->versions->pdata[member->slot];
    size_t starts = keys_count_starts(matcher->store, version);
    const struct space *space = &version->spaces[SPACE_KEYS];
    uint64_t cold = space->lists[LIST_KEYS].cold + space->lists[LIST_INCIDENTS].cold;
    struct member_counts counts = {version->keys.count + cold + starts, version->run_count + starts,
                                   version->incident_count, version->events, version->cost};
    version->events = version->cost = 0;
    return counts;
}

void matcher_count_steps(struct matcher *matcher, uint32_t serial, struct step_counts *counts) {
    struct version *version = version_by_serial(matcher, serial);
    if (!version) return;
    const struct rule *rule = version->member.rule;
    const struct key_state *key;
    if (!version->keys.count) keys_load_some(matcher->store, version, LIST_KEYS);
    uint64_t sampled[STEPS_MAX] = {0}, total = 0;
    for (size_t at = 0, keys = 0; keys < KEYS_SAMPLED_MAX && (key = keys_next(version, &at)); keys++) {
        runs_count_by_step(key_runs(key), sampled);
        total += runs_count(key_runs(key));
    }
    for (size_t step = 0; step < rule->ir->step_count; step++) {
        counts[step].events += version->passed[__builtin_ctzll(rule->steps[step].where.gate)];
        if (total) counts[step].partials += (uint64_t)((__int128)sampled[step] * version->run_count / total);
    }
    size_t starts = keys_count_starts(matcher->store, version);
    if (starts) counts[version->plan.opening.step].partials += starts;
}

static struct key_state *look_up(struct matcher *matcher, struct version *version, struct text name) {
    struct key_state *key =
        keys_get(matcher->store, version, name, hash_bytes(name.data, name.size), ANY_GATES);
    if (key) keys_put(matcher->store, key);
    return key;
}

void matcher_view_key(struct matcher *matcher, const struct member *member, struct text name,
                      struct key_summary *summary, view_handler *show, void *context) {
    struct key_state *key = look_up(matcher, matcher->versions->pdata[member->slot], name);
    if (!key) return;
    const struct window *window = monitor_window(key->monitor);
    summary->partials += runs_count(key_runs(key));
    summary->queued += runs_queued(key_runs(key));
    summary->window_events += window ? window->entries.count : 0;
    summary->has_incident |= key->has_incident;
    runs_view(matcher->runner, key_runs(key), show, context);
}

struct incident_listing {
    struct matcher *matcher;
    struct version *version;
    uint64_t left;
    incident_visitor *visit;
    void *context;
};

static void list_incident(struct incident_listing *listing, const struct key_state *key) {
    if (!key || !key->has_incident) return;
    listing->visit(listing->context, key_rule(key), key_name(key), monitor_incident(key->monitor));
    listing->left--;
}

static bool list_cold_incident(void *context, const struct entry *entry) {
    struct incident_listing *listing = context;
    list_incident(listing, keys_load(listing->matcher->store, listing->version, entry));
    return listing->left;
}

uint64_t matcher_visit_incidents(struct matcher *matcher, const struct member *member, uint64_t most,
                                 incident_visitor *visit, void *context) {
    struct version *version = matcher->versions->pdata[member->slot];
    struct incident_listing listing = {matcher, version, MIN(most, version->incident_count), visit, context};
    const struct key_state *key;
    for (size_t at = 0; listing.left && (key = keys_next(version, &at));) list_incident(&listing, key);
    if (listing.left)
        entries_visit(matcher->entries, &version->spaces[SPACE_KEYS], LIST_INCIDENTS, LIST_INCIDENTS,
                      list_cold_incident, &listing);
    return version->incident_count;
}

void matcher_inspect(struct matcher *matcher) {
    const struct tracer *tracer = matcher->work.tracer;
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        if (!version || version->member.rule->variable != tracer->rule || !version->has_pattern) continue;
        const struct key_state *key = look_up(matcher, version, tracer->key);
        matcher->work.evaluator->window = key ? monitor_window(key->monitor) : NULL;
        runs_trace_ways(matcher->runner, &version->plan, key ? key_runs(key) : NULL);
    }
}
