#include "cep/operators/match/effects.h"

#include <endian.h>
#include <stdlib.h>

#include "base/event/codec.h"
#include "cep/explain/explainer.h"
#include "cep/state/sent_marks.h"
#include "connectors/sink/sink_record.h"
#include "patterns/eval/array.h"

struct effects {
    const struct match_task *task;
    struct task_meters *meters;
    struct sent_mark *sent; /* NULL without checkpoints. */
    struct buffer unread;   /* As a checkpoint has them. */
    event_time latest_alert;
};

struct effects *effects_new(const struct match_task *task, struct task_meters *meters, struct error *err) {
    const struct job_spec *spec = task->shared->spec;
    struct sent_mark *sent = NULL;
    if (spec->checkpoint_interval && !(sent = sent_mark_open(spec->state, stage_index(task->stage), err)))
        return NULL;
    struct effects *effects = alloc_bytes(sizeof *effects);
    *effects = (struct effects){task, meters, sent, {0}, TIME_MIN};
    return effects;
}

void effects_free(struct effects *effects) {
    if (!effects) return;
    sent_mark_close(effects->sent);
    buffer_fini(&effects->unread);
    free(effects);
}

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

/* Its sender has the same list of active rules, since updates apply only between rounds. */
struct change action_change(const void *event, const struct match_task *task) {
    const struct encoded_action *action = event;
    struct change change = action->change;
    change.variable = task->dispatcher->routing->variables[action->variable];
    return change;
}

/* Given an array, it adds or removes each element. */
static void change_members(const struct match_task *task, const struct action *action, struct change change) {
    struct evaluator *evaluator = &task->writer->evaluator;
    struct elements elements = elements_of(evaluate(evaluator, action->value));
    for (struct value member; elements_next(evaluator, &elements, &member);) {
        if (member.type == VALUE_OBJECT) continue;
        change_name_member(&change, member, action->kind == ACTION_ADD, &evaluator->text);
        stage_broadcast(task->stage, &action_type, &change);
    }
}

static void act(const struct match_task *task, const struct match *match, uint32_t clause) {
    const struct action *action = &match->rule->ir->actions[clause];
    struct evaluator *evaluator = &task->writer->evaluator;
    event_time time = time_add(match->delivered, action->after);
    struct change change = {action->variable,
                            {"", 0},
                            value_of(VALUE_BOOL, action->kind == ACTION_ENABLE),
                            time,
                            time_add(time, action->duration),
                            {match->rule->ir->name, {task->writer->id[0], task->writer->id[1]}, clause}};
    if (action->kind == ACTION_SET) change.value = evaluate(evaluator, action->value);
    if (action->variable->kind == VARIABLE_SET) {
        change_members(task, action, change);
    } else {
        stage_broadcast(task->stage, &action_type, &change);
    }
    evaluator_forget(evaluator);
}

/* ---- Derived events. */

/* An alert starts with its id. */
static uint64_t half_of_id(struct text json, size_t half) {
    enum { DIGITS = 16 };
    size_t from = strlen("{\"id\":\"") + half * DIGITS;
    uint64_t number = 0;
    for (size_t i = from; i < from + DIGITS && i < json.size; i++)
        number = number << 4 | (g_ascii_xdigit_value(json.data[i]) & 0xF);
    return number;
}

static void derive(struct effects *effects, uint32_t stream, event_time time, event_time delivered,
                   struct text json) {
    const struct match_task *task = effects->task;
    const char *rule = task->dispatcher->routing->streams.names[stream];
    const uint64_t id[] = {half_of_id(json, 0), half_of_id(json, 1)};
    struct decoded event = {.time = time, .position = {stream, UINT32_MAX, id[0]}};
    const char *fault = decoder_read(task->decoder, json, &event);
    if (fault) {
        if (!task->shared->totals->sources.rejected++)
            log_write(&task->shared->spec->log, LOG_WARNING, "no rule can read an alert of %s: %s", rule,
                      fault);
        return;
    }
    struct buffer *bytes = &task->dispatcher->record;
    bytes->size = 0;
    buffer_add(bytes, rule, strlen(rule) + 1);
    buffer_align(bytes);
    buffer_add(bytes, (uint64_t[]){htobe64(id[0]), htobe64(id[1])}, 2 * sizeof *id);
    size_t prefix = bytes->size;
    if (dispatcher_explain(task->dispatcher, &event))
        input_add_derived(groups_linked(task->groups)->input,
                          &(struct record){delivered, {0, rank_of_time(time)}, bytes->data, bytes->size});
    bytes->size = prefix;
    struct routes routes = dispatcher_route(task->dispatcher, &event);
    if (routes.key_count)
        stage_emit_keyed(task->stage,
                         &(struct record){delivered, {0, rank_of_time(time)}, bytes->data, bytes->size},
                         routes.key_hashes, routes.key_count);
}

void effects_add_unread(struct effects *effects, uint32_t stream, struct text json) {
    event_write(&effects->unread, 0, (struct position){.stream = stream}, json);
}

/* Every level stands at the last moment that is done, and can take more events of that time. */
event_time effects_send_unread(struct effects *effects) {
    event_time time = effects->unread.size ? groups_linked(effects->task->groups)->done - 1 : TIME_MAX;
    for (struct wire wire = {buffer_text(&effects->unread), false}; wire_has_more(&wire);) {
        struct decoded alert = event_read(&wire);
        derive(effects, alert.position.stream, time, time, alert.json);
    }
    effects_drop_unread(effects);
    return time;
}

void effects_drop_unread(struct effects *effects) {
    effects->unread.size = 0;
}

void effects_save_unread(const struct effects *effects, struct checkpoint *checkpoint) {
    if (effects->unread.size)
        buffer_add_text(checkpoint_add(checkpoint, "unread"), buffer_text(&effects->unread));
}

/* ---- Alerts. */

const struct event *complete_event(void *context, const struct event *event) {
    const struct match_task *task = context;
    struct decoded decoded = {.time = event->time, .position = event->position};
    decoder_read(task->decoder, event_json(event), &decoded);
    return dispatcher_pack(task->dispatcher, &decoded);
}

static struct event *completed_copy(const struct match_task *task, const struct event *event,
                                    struct arena *arena) {
    event = complete_event((void *)task, event);
    return arena_copy(arena, event, event->size);
}

static const struct trail *decode_again(const struct match_task *task, const struct trail *trail,
                                        struct arena *arena) {
    struct trail *copies = arena_alloc(arena, trail->length * sizeof *copies);
    for (struct trail *copy = copies; trail; trail = trail->earlier, copy++) {
        *copy = *trail;
        copy->event = completed_copy(task, trail->event, arena);
        copy->earlier = trail->earlier ? copy + 1 : NULL;
    }
    return copies;
}

static void pass_to_readers(struct effects *effects, const struct match *match, struct text json) {
    uint32_t stream = effects->task->dispatcher->routing->streams.input_count + match->rule->variable->index;
    if (match->is_out_of_turn) {
        effects_add_unread(effects, stream, json);
    } else {
        derive(effects, stream, match->is_late ? match->time : match->now, match->delivered, json);
    }
}

event_time effects_latest_alert(const struct effects *effects) {
    return effects->latest_alert;
}

void effects_carry_out(struct effects *effects, const struct match *reported) {
    const struct match_task *task = effects->task;
    const struct rule_ir *rule = reported->rule->ir;
    bool is_silent =
        reported->is_withheld ? !reported->is_delayed : rule->quiet && !reported->is_read && !reported->memo;
    if (is_silent && !rule->action_count && !task->shared->spec->explainer) return;
    struct match match = *reported;
    struct arena *arena = match.may_lack_fields ? arena_new() : NULL;
    if (arena) match.trail = decode_again(task, match.trail, arena);
    if (arena && match.previous) match.previous = completed_copy(task, match.previous, arena);
    task->writer->evaluator.complete = arena ? complete_event : NULL;
    task->writer->evaluator.context = (void *)task;
    struct record alert = alert_write(task->writer, &match);
    explainer_show_alert(task->shared->spec->explainer, &match, buffer_string(&task->writer->message));
    effects->latest_alert = time_max(effects->latest_alert, match.delivered);
    if (!rule->quiet && !match.is_withheld) {
        task->shared->totals->alerts++;
        task_meters_add(effects->meters, match.rule, RULE_ALERTS, 1);
        if (effects->sent)
            sent_mark_cover(effects->sent, match.delivered, time_max(task->watermark, task->furthest));
        if (task->writer->order && match.memo)
            incident_order_keep(task->writer->order, match.delivered, &alert);
        stage_emit(task->stage, &alert);
    }
    bool acts = match.kind == MATCH_COMPLETE && !match.delayed.size && !match.has_acted;
    for (uint32_t i = 0; acts && i < rule->action_count; i++) act(task, &match, i);
    if (match.is_read && !match.is_withheld)
        pass_to_readers(effects, &match, sink_record_unpack(&alert).body);
    arena_free(arena);
}
