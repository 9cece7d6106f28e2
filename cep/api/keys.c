/* What the match tasks hold for keys: one key's partial matches, and open incidents. Events are copied as
 * they are, since no JSON library writes every number back as it came. */
#include <inttypes.h>

#include "cep/api/call.h"
#include "cep/operators/match/task.h"
#include "connectors/format/cells.h"
#include "patterns/engine/inspect.h"
#include "patterns/route/key.h"

enum { EVENTS_BYTES_MAX = 4 << 20 };

static struct buffer *next_item(struct task_query *query) {
    if (query->items.size) buffer_add_char(&query->items, ',');
    return &query->items;
}

static void add_waiting_for(struct buffer *out, const struct partial_view *view) {
    const struct state *state = view->state;
    const char *separator = "";
    for (uint32_t i = 0; i < state->way_count; i++) {
        if (!(view->open >> i & 1)) continue;
        buffer_printf(out, "%s\"%s%s\"", separator, state->ways[i].kind >= WAY_SILENCE ? "not " : "",
                      view->rule->steps[state->ways[i].step].name);
        separator = ",";
    }
}

static void add_partial(void *context, const struct partial_view *view) {
    struct buffer *out = next_item(context);
    buffer_printf(out, "{\"version\":\"%016" PRIx64 "\",\"started_at\":", view->rule->version);
    alert_add_time(out, view->start_time);
    buffer_add_string(out, ",\"expires_at\":");
    alert_add_time(out, view->deadline);
    buffer_add_string(out, ",\"waiting_for\":[");
    add_waiting_for(out, view);
    buffer_printf(out, "],\"length\":%zu,\"events\":[", view->length);
    for (size_t i = 0; i < view->shown_count; i++) {
        const struct trail *pair = view->shown[i];
        buffer_printf(out, "%s{\"step\":\"%s\",\"time\":", i ? "," : "", view->rule->steps[pair->step].name);
        alert_add_time(out, pair->event->time);
        buffer_add_string(out, ",\"event\":");
        cells_unmark(out, out->size < EVENTS_BYTES_MAX ? event_json(pair->event) : text_of("null"));
        buffer_add_char(out, '}');
    }
    buffer_add_string(out, "]}");
}

void look_at_key(void *context, void *self) {
    struct task_query *query = context;
    const struct match_task *task = self;
    for (const struct member *member = task->active_rules->members;
         member < task->active_rules->members + task->active_rules->count; member++) {
        if (strcmp(member->rule->ir->name, query->rule) != 0) continue;
        query->state.is_known = true;
        if (!member->retiring) query->state.parts_wanted = member->rule->ir->key_count;
        matcher_view_key(task->matcher, member, query->key, &query->state.summary, add_partial, query);
    }
}

static void answer_matches(const struct call *call, const struct task_query *query, size_t part_count) {
    const struct key_summary *summary = &query->state.summary;
    if (!query->state.is_known) {
        refuse_unknown_rule(call);
    } else if (part_count != query->state.parts_wanted && !summary->partials) {
        http_refuse(call->response, 400, "this rule's key has %zu part%s; give `key` once for each",
                    query->state.parts_wanted, plural(query->state.parts_wanted));
    } else {
        buffer_printf(
            &call->response->body,
            "{\"total\":%zu,\"queued\":%zu,\"window_events\":%zu,\"incident_open\":%s,\"matches\":[",
            summary->partials, summary->queued, summary->window_events,
            summary->has_incident ? "true" : "false");
        buffer_add_text(&call->response->body, buffer_text(&query->items));
        buffer_add_string(&call->response->body, "]}");
    }
}

void get_matches(const struct call *call) {
    struct buffer key = {0};
    size_t part_count = 0;
    for (struct text part; http_parameter(call->request, "key", part_count, &part); part_count++)
        key_add_part(&key, part);
    struct task_query query = {.rule = call->rule, .key = buffer_text(&key), .state.kind = QUERY_KEY};
    if (query_all_tasks(call, &query)) answer_matches(call, &query, part_count);
    buffer_fini(&key);
    buffer_fini(&query.items);
}

static void add_incident(void *context, const struct rule *rule, struct text key, struct text memo) {
    struct task_query *query = context;
    query->state.room--;
    alert_write_incident(next_item(query), rule, key, memo);
}

void look_at_incidents(void *context, void *self) {
    struct task_query *query = context;
    const struct match_task *task = self;
    for (const struct member *member = task->active_rules->members;
         member < task->active_rules->members + task->active_rules->count; member++) {
        if (query->rule && strcmp(member->rule->ir->name, query->rule) != 0) continue;
        query->state.total +=
            matcher_visit_incidents(task->matcher, member, query->state.room, add_incident, query);
    }
}

void get_incidents(const struct call *call) {
    struct task_query query = {.rule = call->rule, .state.kind = QUERY_INCIDENTS};
    if (read_limit(call, &query.state.room) && query_all_tasks(call, &query)) {
        buffer_printf(&call->response->body, "{\"total\":%" PRIu64 ",\"incidents\":[", query.state.total);
        buffer_add_text(&call->response->body, buffer_text(&query.items));
        buffer_add_string(&call->response->body, "]}");
    }
    buffer_fini(&query.items);
}
