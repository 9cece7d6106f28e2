/* The rules: their texts from the coordinator, their counts from the meters, and their steps from the match
 * tasks. */
#include "cep/api/call.h"
#include "cep/operators/match/meters.h"
#include "cep/plan/describe.h"
#include "cep/rules/json.h"
#include "patterns/engine/inspect.h"

struct listing {
    const char *only; /* NULL for all. */
    json_t *by_name;
    uint32_t serial; /* Of the one rule. */
};

static json_t *details_of(const struct rule *rule) {
    json_t *key = json_array(), *steps = json_array();
    for (size_t i = 0; i < rule->ir->key_count; i++)
        json_array_append_new(key, json_of_string(rule->ir->keys[i].name));
    for (size_t i = 0; i < rule->ir->step_count; i++)
        json_array_append_new(steps, json_pack("{ss}", "name", rule->steps[i].name));
    return json_pack("{ss% sb so so so}", "source", rule_text(rule).data, rule_text(rule).size, "quiet",
                     rule->ir->quiet, "key", key, "automaton", describe_automaton(rule), "steps", steps);
}

static void list_rules(void *context, const struct pipeline *pipeline) {
    struct listing *listing = context;
    const struct active_rules *active_rules = rule_registry_rules(pipeline->shared.registry);
    for (const struct member *member = active_rules->members;
         member < active_rules->members + active_rules->count; member++) {
        const struct rule_ir *ir = member->rule->ir;
        if (member->retiring || (listing->only && strcmp(listing->only, ir->name) != 0)) continue;
        json_t *rule = json_pack("{ss so ss sb s[] s[] si si si si si sf}", "name", ir->name, "version",
                                 json_of_version(member->rule), "severity", ir->severity, "enabled",
                                 !ir->disabled, "finishing", "unseen_fields", "events", 0, "keys", 0,
                                 "partial_matches", 0, "alerts", 0, "unplaced", 0, "cost_seconds", 0.0);
        if (listing->only) json_object_update_new(rule, details_of(member->rule));
        listing->serial = member->serial;
        json_object_set_new(listing->by_name, ir->name, rule);
    }
    for (const struct member *member = active_rules->members;
         member < active_rules->members + active_rules->count; member++) {
        json_t *rule = member->retiring ? json_object_get(listing->by_name, member->rule->ir->name) : NULL;
        if (rule) json_array_append_new(json_object_get(rule, "finishing"), json_of_version(member->rule));
    }
}

static void add_count(void *by_name, const struct meter *meter) {
    static const char *const members[RULE_METERS] = {[RULE_EVENTS] = "events",
                                                     [RULE_KEYS] = "keys",
                                                     [RULE_PARTIALS] = "partial_matches",
                                                     [RULE_ALERTS] = "alerts",
                                                     [RULE_UNPLACED] = "unplaced"};
    size_t kind = 0;
    while (kind < RULE_METERS && strcmp(meter->family->name, rule_meter_families[kind].name) != 0) kind++;
    json_t *rule = kind < RULE_METERS ? json_object_get(by_name, meter->labels[0]) : NULL;
    if (!rule) return;
    if (kind == RULE_ENABLED) json_object_set_new(rule, "enabled", json_boolean(meter->value));
    if (kind == RULE_COST)
        json_object_set_new(rule, "cost_seconds", json_real((double)meter->value / SECOND));
    if (members[kind]) json_object_set_new(rule, members[kind], json_integer(meter->value));
}

static void add_unseen_fields(const struct job_spec *spec, json_t *by_name) {
    json_t *list = unseen_list(spec->unseen, spec->meters);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i), *rules = json_object_get(item, "rules");
        for (size_t j = 0; j < json_array_size(rules); j++) {
            json_t *rule = json_object_get(by_name, json_string_value(json_array_get(rules, j)));
            if (rule)
                json_array_append_new(json_object_get(rule, "unseen_fields"),
                                      json_pack("{sO sO}", "field", json_object_get(item, "field"), "nearest",
                                                json_object_get(item, "nearest")));
        }
    }
    json_decref(list);
}

static bool fill(const struct call *call, struct listing *listing) {
    if (!ask_coordinator(call, list_rules, listing)) return false;
    meters_visit(call->api->spec->meters, add_count, listing->by_name);
    add_unseen_fields(call->api->spec, listing->by_name);
    return true;
}

static int by_text(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static json_t *in_order(json_t *by_name) {
    GPtrArray *names = g_ptr_array_new();
    json_t *list = json_array();
    for (void *at = json_object_iter(by_name); at; at = json_object_iter_next(by_name, at))
        g_ptr_array_add(names, (char *)json_object_iter_key(at));
    g_ptr_array_sort(names, by_text);
    for (guint i = 0; i < names->len; i++) json_array_append(list, json_object_get(by_name, names->pdata[i]));
    g_ptr_array_unref(names);
    return list;
}

void get_rules(const struct call *call) {
    struct listing listing = {.by_name = json_object()};
    if (fill(call, &listing)) answer_json(call, json_pack("{so}", "rules", in_order(listing.by_name)));
    json_decref(listing.by_name);
}

void count_steps(void *query, void *task) {
    const struct task_query *asked = query;
    matcher_count_steps(((struct match_task *)task)->matcher, asked->state.serial,
                        (struct step_counts *)asked->items.data);
}

static void add_step_counts(const struct call *call, const struct listing *listing, json_t *rule) {
    json_t *steps = json_object_get(rule, "steps");
    struct task_query query = {.state = {.kind = QUERY_STEPS, .serial = listing->serial}};
    for (size_t i = 0; i < json_array_size(steps); i++)
        buffer_add(&query.items, &(struct step_counts){0}, sizeof(struct step_counts));
    bool ok = query_all_tasks(call, &query);
    const struct step_counts *counts = (struct step_counts *)query.items.data;
    for (size_t i = 0; i < json_array_size(steps); i++)
        json_object_update_new(json_array_get(steps, i),
                               json_pack("{sI sI}", "events", (json_int_t)counts[i].events, "partial_matches",
                                         (json_int_t)counts[i].partials));
    if (!ok) json_object_set_new(rule, "steps", json_null());
    call->response->status = 200;
    buffer_fini(&query.items);
}

void get_rule(const struct call *call) {
    struct listing listing = {.only = call->rule, .by_name = json_object()};
    if (fill(call, &listing)) {
        json_t *rule = json_object_get(listing.by_name, call->rule);
        if (rule) add_step_counts(call, &listing, rule);
        if (rule) json_object_set_new(rule, "time", describe_time_of_rule(call));
        if (rule) answer_json(call, json_incref(rule));
        if (!rule) refuse_unknown_rule(call);
    }
    json_decref(listing.by_name);
}

static void tell_history(void *context, const struct pipeline *pipeline) {
    const struct call *call = context;
    json_t *history = coordinator_history_of(pipeline->coordinator, call->rule);
    if (history) answer_json(call, json_pack("{so}", "history", history));
    if (!history) refuse_unknown_rule(call);
}

void get_history(const struct call *call) {
    ask_coordinator(call, tell_history, (void *)call);
}
