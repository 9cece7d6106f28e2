/* What a match brings about: an alert, a derived event, and actions. */
#include <endian.h>

#include "cep/operators/match/worker.h"
#include "connectors/sink/sink_record.h"
#include "patterns/eval/array.h"

/* ---- Actions, which go to every task. */

struct encoded_action {
    struct change change; /* Its pointers mean nothing; the three texts follow. */
    size_t rule_size, variable;
};

static void encode_action(struct buffer *out, const void *event) {
    const struct change *change = event;
    struct encoded_action encoded = {*change, strlen(change->cause.rule) + 1, change->variable->index};
    buffer_add(out, &encoded, sizeof encoded);
    buffer_add(out, change->cause.rule, encoded.rule_size);
    buffer_add_text(out, change->member);
    if (value_has_text(change->value)) buffer_add_text(out, value_text(change->value));
}

static const void *decode_action(struct text bytes, struct arena *arena) {
    const struct encoded_action *encoded = (const struct encoded_action *)bytes.data;
    if (bytes.size < sizeof *encoded) return NULL;
    size_t text_size = value_has_text(encoded->change.value) ? encoded->change.value.size : 0;
    if (bytes.size != sizeof *encoded + encoded->rule_size + encoded->change.member.size + text_size)
        return NULL;
    struct encoded_action *action = arena_copy(arena, encoded, sizeof *encoded);
    struct change *change = &action->change;
    change->cause.rule = (const char *)(encoded + 1);
    change->member.data = change->cause.rule + encoded->rule_size;
    if (value_has_text(change->value)) change->value.text = change->member.data + change->member.size;
    return action;
}

const struct broadcast_type action_type = {
    .name = "action", .encode = encode_action, .decode = decode_action};

/* A checkpoint's changes may lie in the past, where they have been dealt with. */
void take_change(struct worker *worker, const struct change *change) {
    if (!values_change(worker->values, change) && stage_index(worker->stage) == 0)
        worker->shared->totals->members_refused++;
    if (change->variable->kind != VARIABLE_RULE) return;
    if (!change->value.integer && change->time >= worker->done - 1)
        add_switch_check(worker, change->variable, change->time);
    if (change->until != TIME_MAX && change->until >= worker->done - 1)
        add_switch_check(worker, change->variable, change->until);
}

/* Its sender has the same list of active rules, since updates apply only between rounds. */
void on_action(void *self, const struct broadcast *copy, size_t count) {
    (void)count;
    struct worker *worker = self;
    const struct encoded_action *action = copy->event;
    struct change change = action->change;
    change.variable = worker->dispatcher.routing->variables[action->variable];
    take_change(worker, &change);
}

/* Given an array, it adds or removes each element. */
static void change_members(struct worker *worker, const struct action *action, struct change change) {
    struct evaluator *evaluator = &worker->writer.evaluator;
    struct elements elements = elements_of(evaluate(evaluator, action->value));
    for (struct value member; elements_next(evaluator, &elements, &member);) {
        if (member.type == VALUE_OBJECT) continue;
        change_name_member(&change, member, action->kind == ACTION_ADD, &evaluator->text);
        stage_broadcast(worker->stage, &action_type, &change);
    }
}

static void act(struct worker *worker, const struct match *match, uint32_t clause) {
    const struct action *action = &match->rule->ir->actions[clause];
    struct evaluator *evaluator = &worker->writer.evaluator;
    event_time time = time_add(match->now, action->after);
    struct change change = {action->variable,
                            {"", 0},
                            value_of(VALUE_BOOL, action->kind == ACTION_ENABLE),
                            time,
                            time_add(time, action->duration),
                            {match->rule->ir->name, {worker->writer.id[0], worker->writer.id[1]}, clause}};
    if (action->kind == ACTION_SET) change.value = evaluate(evaluator, action->value);
    if (action->variable->kind == VARIABLE_SET) {
        change_members(worker, action, change);
    } else {
        stage_broadcast(worker->stage, &action_type, &change);
    }
    evaluator_forget(evaluator);
}

/* ---- Derived events. A record starts with the rule's name and the alert's id, and so sorts by them. */

const struct routed *derived_routed(const struct record *record) {
    return (const struct routed *)((const char *)record->data + align8(strlen(record->data) + 1) +
                                   2 * sizeof(uint64_t));
}

/* An alert starts with its id. */
static uint64_t half_of_id(struct text json, size_t half) {
    enum { DIGITS = 16 };
    size_t from = strlen("{\"id\":\"") + half * DIGITS;
    uint64_t number = 0;
    for (size_t i = from; i < from + DIGITS && i < json.size; i++)
        number = number << 4 | (g_ascii_xdigit_value(json.data[i]) & 0xF);
    return number;
}

static void derive(struct worker *worker, uint32_t stream, event_time time, struct text json) {
    const char *rule = worker->dispatcher.routing->streams.names[stream];
    const uint64_t id[] = {half_of_id(json, 0), half_of_id(json, 1)};
    struct decoded event = {.time = time, .position = {stream, UINT32_MAX, id[0]}};
    const char *fault = decoder_read(worker->decoder, decoder_pad(worker->decoder, json), &event);
    if (fault) {
        if (!worker->shared->totals->sources.rejected++)
            log_write(&worker->shared->setup->log, LOG_WARNING, "no rule can read an alert of %s: %s", rule,
                      fault);
        return;
    }
    struct buffer *bytes = &worker->dispatcher.record;
    bytes->size = 0;
    buffer_add(bytes, rule, strlen(rule) + 1);
    buffer_align(bytes);
    buffer_add(bytes, (uint64_t[]){htobe64(id[0]), htobe64(id[1])}, 2 * sizeof *id);
    size_t prefix = bytes->size;
    if (dispatcher_explain(&worker->dispatcher, &event))
        add_to_agenda(worker, &(struct record){.time = event.time, .data = bytes->data, .size = bytes->size});
    bytes->size = prefix;
    struct routes routes = dispatcher_route(&worker->dispatcher, &event);
    if (routes.key_count)
        stage_emit_keyed(worker->stage,
                         &(struct record){.time = event.time, .data = bytes->data, .size = bytes->size},
                         routes.key_hashes, routes.key_count);
}

void keep_unread(struct worker *worker, uint32_t stream, struct text json) {
    event_pack(&worker->unread, &(struct decoded){.position.stream = stream, .json = json}, NULL);
    buffer_align(&worker->unread);
}

/* Every level stands at the last moment that is done, and can take more events of that time. */
event_time send_unread(struct worker *worker) {
    event_time time = worker->unread.size ? worker->done - 1 : TIME_MAX;
    for (size_t at = 0; at < worker->unread.size; at += align8(unread_at(worker, at)->size))
        derive(worker, unread_at(worker, at)->position.stream, time, event_json(unread_at(worker, at)));
    worker->unread.size = 0;
    return time;
}

/* ---- Alerts. */

const struct event *complete_event(void *context, const struct event *event) {
    struct worker *worker = context;
    struct buffer *packed = &worker->dispatcher.record;
    struct decoded decoded = {.time = event->time, .position = event->position};
    decoder_read(worker->decoder, decoder_pad(worker->decoder, event_json(event)), &decoded);
    packed->size = 0;
    event_pack(packed, &decoded, worker->dispatcher.routing->kept);
    return (const struct event *)packed->data;
}

static struct event *completed_copy(struct worker *worker, const struct event *event, struct arena *arena) {
    event = complete_event(worker, event);
    return arena_copy(arena, event, event->size);
}

static const struct trail *decode_again(struct worker *worker, const struct trail *trail,
                                        struct arena *arena) {
    struct trail *copies = arena_alloc(arena, trail->length * sizeof *copies);
    for (struct trail *copy = copies; trail; trail = trail->earlier, copy++) {
        *copy = *trail;
        copy->event = completed_copy(worker, trail->event, arena);
        copy->earlier = trail->earlier ? copy + 1 : NULL;
    }
    return copies;
}

static void explain_alert(struct worker *worker, const struct match *match) {
    struct explainer *explainer = worker->shared->setup->explainer;
    if (!explainer || match->rule->variable != explainer->tracer.rule ||
        !text_equal(match->key, explainer->tracer.key))
        return;
    const char *held = match->is_delayed    ? ", held back until `suppress` ends, unless it is resolved first"
                       : match->is_withheld ? ", held back by `suppress` or an open incident"
                       : match->rule->ir->quiet ? ", but the rule is quiet"
                                                : "";
    bool is_resolved = match->kind == MATCH_RESOLVED;
    explainer_tell(explainer, match->now, "ALERT (%s%s%s%s): %s", alert_kind(match), is_resolved ? ": " : "",
                   is_resolved ? alert_reason(match) : "", held, buffer_string(&worker->writer.message));
}

static void pass_to_readers(struct worker *worker, const struct match *match, struct text json) {
    uint32_t stream = worker->dispatcher.routing->streams.input_count + match->rule->variable->index;
    if (match->is_out_of_turn) {
        keep_unread(worker, stream, json);
    } else {
        derive(worker, stream, match->now, json);
    }
}

void on_match(void *context, const struct match *reported) {
    struct worker *worker = context;
    const struct rule_ir *rule = reported->rule->ir;
    bool is_silent =
        reported->is_withheld ? !reported->is_delayed : rule->quiet && !reported->is_read && !reported->memo;
    if (is_silent && !rule->action_count && !worker->shared->setup->explainer) return;
    struct match match = *reported;
    struct arena *arena = match.may_lack_fields ? arena_new() : NULL;
    if (arena) match.trail = decode_again(worker, match.trail, arena);
    if (arena && match.previous) match.previous = completed_copy(worker, match.previous, arena);
    worker->writer.evaluator.complete = arena ? complete_event : NULL;
    worker->writer.evaluator.context = worker;
    struct record alert = alert_write(&worker->writer, &match);
    explain_alert(worker, &match);
    worker->latest_alert = time_max(worker->latest_alert, match.now);
    if (!rule->quiet && !match.is_withheld) {
        worker->shared->totals->alerts++;
        count_for_rule(worker, match.rule, RULE_ALERTS, 1);
        recent_add(worker->shared->recent, &alert, worker->writer.taken, worker->writer.taken_count);
        if (worker->sent) sent_mark_cover(worker->sent, match.now, worker->watermark);
        stage_emit(worker->stage, &alert);
    }
    for (uint32_t i = 0; i < rule->action_count && match.kind == MATCH_COMPLETE && !match.delayed.size; i++)
        act(worker, &match, i);
    if (match.is_read && !match.is_withheld) pass_to_readers(worker, &match, sink_record_unpack(&alert).body);
    arena_free(arena);
}
