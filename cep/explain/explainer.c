#include "cep/explain/explainer.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/report/log.h"
#include "base/value/number.h"
#include "cep/alert/alert.h"
#include "cep/fields/names.h"
#include "connectors/format/cells.h"
#include "patterns/data/values.h"
#include "patterns/eval/functions.h"
#include "patterns/route/key.h"

enum { LINES_PER_EVENT = 12, JSON_SHOWN_BYTES = 200, EVENTS_SAMPLED = 1000 };

struct explainer {
    const struct rule *rule;
    struct buffer key;
    struct tracer tracer;
    FILE *out;

    /* The survey's, which route and match may both add to. */
    pthread_mutex_t lock;
    struct evaluator routing;
    uint64_t events, keyless, of_key, *present; /* The last goes by the rule's named fields. */
    GHashTable *names;                          /* Fields of the first events. */
    struct buffer other_key, scratch;

    /* The match task's. */
    struct buffer line;
    uint64_t shown_for[STEPS_MAX]; /* By step: the event for which it was last explained. */
    uint64_t shown, told;
    event_time time;
};

/* ---- The timeline: each event, and under it what came of it. */

static void print(struct explainer *explainer) {
    log_write(&(struct log){.file = explainer->out}, LOG_INFO, "%s", buffer_string(&explainer->line));
    explainer->line.size = 0;
}

static void start_moment(struct explainer *explainer, event_time time) {
    explainer->time = time;
    explainer->told = 0;
    time_format(&explainer->line, time);
}

/* A line under the last event. */
PRINTF_LIKE(3, 4)
static void tell(struct explainer *explainer, event_time time, const char *format, ...) {
    if (time != explainer->time) {
        start_moment(explainer, time);
        print(explainer);
    }
    if (++explainer->told > LINES_PER_EVENT && !g_str_has_prefix(format, "ALERT")) {
        if (explainer->told == LINES_PER_EVENT + 1) fputs("    ...\n", explainer->out);
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    buffer_add_string(&explainer->line, "    ");
    buffer_vprintf(&explainer->line, format, arguments);
    va_end(arguments);
    print(explainer);
}

static void add_source(struct buffer *out, const struct rule *rule, const struct expr *expr) {
    struct text text = source_slice(rule->source, expr->span);
    buffer_add_char(out, '`');
    for (size_t i = 0; i < text.size; i++) {
        if (!is_space(text.data[i]) || (i && !is_space(text.data[i - 1])))
            buffer_add_char(out, is_space(text.data[i]) ? ' ' : text.data[i]);
    }
    buffer_add_char(out, '`');
}

static const char *kind_of(struct value value) {
    if (value.type == VALUE_NULL || value.type == VALUE_ARRAY) return NULL;
    if (number_from(&value)) return "a number";
    if (truth_from(&value)) return "a truth value";
    return value.type == VALUE_TIME       ? "a time"
           : value.type == VALUE_DURATION ? "a duration"
           : value.type == VALUE_STRING   ? "text"
                                          : "an object";
}

static void add_values(struct buffer *out, const struct rule *rule, struct evaluator *evaluator,
                       const struct expr *expr) {
    bool is_search = expr->kind == EXPR_CALL && expr->count && expr->function->decide;
    bool compares = expr->kind >= EXPR_COMPARE && expr->kind <= EXPR_MATCHES;
    struct value values[2] = {0};
    for (uint32_t i = 0; i < (compares ? expr->count : 1) && i < 2; i++) {
        const struct expr *part = compares || is_search ? expr->operands[i] : expr;
        if (part->kind == EXPR_REGEX || part->kind == EXPR_LIST ||
            (part->kind == EXPR_VARIABLE && part->variable->kind == VARIABLE_SET))
            continue;
        struct value value = values[i] = evaluate(evaluator, part);
        if (part->kind == EXPR_CONSTANT || (!compares && value.type == VALUE_BOOL)) continue;
        buffer_add_string(out, ", ");
        add_source(out, rule, part);
        buffer_add_string(out, " is ");
        if (value_has_text(value)) value.size = (uint32_t)text_head(value_text(value), 80).size;
        (value.is_cell ? value_write_plain : value_write_json)(out, value);
    }
    const char *left = kind_of(values[0]), *right = kind_of(values[1]);
    bool are_texts = values[0].type == VALUE_STRING && values[1].type == VALUE_STRING;
    if (expr->kind == EXPR_COMPARE && left && right && !are_texts && strcmp(left, right) != 0)
        buffer_printf(out, " (type mismatch: %s against %s)", left, right);
}

/* The parts that make a false condition so. */
static void add_failure(struct buffer *out, const struct rule *rule, struct evaluator *evaluator,
                        const struct expr *expr) {
    if (expr->kind != EXPR_AND && expr->kind != EXPR_OR) {
        add_source(out, rule, expr);
        buffer_add_string(out, " is false");
        const struct expr *inner = expr->kind == EXPR_NOT ? expr->operands[0] : expr;
        add_values(out, rule, evaluator, inner);
        return;
    }
    for (uint32_t i = 0; i < expr->count; i++) {
        if (evaluate_condition(evaluator, expr->operands[i])) continue;
        if (expr->kind == EXPR_OR && i) buffer_add_string(out, "; ");
        add_failure(out, rule, evaluator, expr->operands[i]);
        if (expr->kind == EXPR_AND) return;
    }
}

static bool tell_if_false(struct explainer *explainer, const struct rule *rule, struct evaluator *evaluator,
                          const char *what, const struct expr *condition) {
    if (!condition || evaluate_condition(evaluator, condition)) return false;
    struct buffer why = {0};
    add_failure(&why, rule, evaluator, condition);
    tell(explainer, evaluator->now, "%s: %s", what, buffer_string(&why));
    buffer_fini(&why);
    return true;
}

/* The first part that is unknown. */
static void add_unknown(struct buffer *out, const struct rule *rule, struct evaluator *evaluator,
                        const struct expr *expr) {
    for (uint32_t i = 0; i < expr->count && expr->kind >= EXPR_OR && expr->kind <= EXPR_NOT; i++) {
        if (evaluate_when(evaluator, expr->operands[i]) != TRUTH_UNKNOWN) continue;
        add_unknown(out, rule, evaluator, expr->operands[i]);
        return;
    }
    add_source(out, rule, expr);
    buffer_add_string(out, " is unknown");
    add_values(out, rule, evaluator, expr);
}

static void tell_of_when(struct explainer *explainer, const struct rule *rule, struct evaluator *evaluator) {
    if (evaluate_when(evaluator, rule->ir->when) == TRUTH_UNKNOWN) {
        struct buffer why = {0};
        add_unknown(&why, rule, evaluator, rule->ir->when);
        tell(explainer, evaluator->now, "when: %s", buffer_string(&why));
        buffer_fini(&why);
    } else if (!tell_if_false(explainer, rule, evaluator, "when", rule->ir->when)) {
        tell(explainer, evaluator->now, "when: true");
    }
}

static void tell_of_delivery(struct explainer *explainer, event_time time, event_time delivered) {
    struct buffer when = {0};
    time_format(&when, delivered);
    buffer_add_string(&when, ", ");
    duration_format(&when, time_add(delivered, -time));
    tell(explainer, time, "late: it is delivered at %s after its own time", buffer_string(&when));
    buffer_fini(&when);
}

bool explainer_show(struct explainer *explainer, const struct rule *rule, struct evaluator *evaluator) {
    struct text json = event_json(evaluator->event), head = text_head(json, JSON_SHOWN_BYTES);
    explainer->shown++;
    start_moment(explainer, evaluator->now);
    buffer_add_string(&explainer->line, "  ");
    cells_unmark(&explainer->line, head);
    if (head.size < json.size) buffer_add_string(&explainer->line, "...");
    print(explainer);
    event_time delivered = *evaluator_present(evaluator);
    if (delivered > evaluator->now) tell_of_delivery(explainer, evaluator->now, delivered);
    bool is_on = values_read(evaluator->values, explainer->rule->variable, delivered).integer;
    if (!is_on) tell(explainer, evaluator->now, "the rule is disabled");
    return is_on && !tell_if_false(explainer, rule, evaluator, "filter", rule->ir->filter);
}

/* Such as "fail x3, ok (since 2026-01-05T10:00:01.000Z)". */
static void describe(struct buffer *out, const struct rule *rule, const struct trail *trail) {
    struct buffer steps = {0};
    event_time start = 0;
    for (size_t count = 1; trail; trail = trail->earlier, count++) {
        start = trail->event->time;
        if (trail->earlier && trail->earlier->step == trail->step) continue;
        out->size = 0;
        buffer_add_string(out, rule->steps[trail->step].name);
        if (count > 1) buffer_printf(out, " x%zu", count);
        if (steps.size) buffer_printf(out, ", %s", buffer_string(&steps));
        steps.size = count = 0;
        buffer_add_text(&steps, text_head(buffer_text(out), 200));
    }
    buffer_add_string(out, " (since ");
    time_format(out, start);
    buffer_add_char(out, ')');
    buffer_fini(&steps);
}

static void trace(void *context, const struct rule *rule, struct evaluator *evaluator, enum trace_kind kind,
                  const struct trail *trail, uint32_t step) {
    static const char *const endings[] = {[TRACE_BROKEN] = "the event breaks the run, or meets `until`",
                                          [TRACE_EXPIRED] = "its deadline has passed",
                                          [TRACE_SKIPPED] = "a match discards it, by the skip mode"};
    static const char *const of_late_events[] = {
        [TRACE_SET_BACK] = "the key's clock is set back to this time, and runs on from here",
        [TRACE_CAUGHT_UP] = "the event is on time, so the key's clock catches up with it",
        [TRACE_OUT_OF_ORDER] =
            "the key already holds a later event, so this one counts only where order does not matter",
        [TRACE_UNPLACED] =
            "unplaced: it needs its place in the order, or is older than the window; raise the lateness",
        [TRACE_FORBIDDEN_BEFORE] =
            "no alert: an event that came before a late one of the match fits a negation or `unless`"};
    struct explainer *explainer = context;

    event_time now = evaluator->now;
    struct buffer attempt = {0};
    if (trail) describe(&attempt, rule, trail);
    if (kind >= TRACE_SET_BACK) {
        tell(explainer, kind == TRACE_FORBIDDEN_BEFORE ? now : evaluator->event->time, "%s",
             of_late_events[kind]);
    } else if (kind == TRACE_WAITING) {
        if (explainer->shown_for[step] != explainer->shown &&
            tell_if_false(explainer, rule, evaluator, rule->steps[step].name, rule->ir->steps[step]->where))
            explainer->shown_for[step] = explainer->shown;
    } else if (kind == TRACE_CHECKED) {
        tell_of_when(explainer, rule, evaluator);
    } else if (kind == TRACE_TOOK) {
        tell(explainer, now, "%s takes it: %s", rule->steps[step].name, buffer_string(&attempt));
    } else if (kind == TRACE_FORBIDDEN) {
        tell(explainer, now, "%s ends: the event fits `%s%s`",
             trail ? buffer_string(&attempt) : "a new attempt", step == UINT32_MAX ? "" : "not ",
             step == UINT32_MAX ? "unless" : rule->steps[step].name);
    } else {
        tell(explainer, now, "%s ends: %s", buffer_string(&attempt), endings[kind]);
    }
    buffer_fini(&attempt);
}

void explainer_show_alert(struct explainer *explainer, const struct match *match, const char *message) {
    if (!explainer || match->rule->variable != explainer->tracer.rule ||
        !text_equal(match->key, explainer->tracer.key))
        return;
    const char *held = match->is_delayed    ? ", held back until `suppress` ends, unless it is resolved first"
                       : match->is_withheld ? ", held back by `suppress` or an open incident"
                       : match->rule->ir->quiet ? ", but the rule is quiet"
                                                : "";
    bool is_retracted = match->kind == MATCH_RETRACTED;
    struct buffer detail = {0};
    if (match->kind == MATCH_RESOLVED) buffer_printf(&detail, ": %s", alert_reason(match));
    if (is_retracted) {
        buffer_add_string(&detail, ": the event disproves the alert of ");
        time_format(&detail, match->time);
    } else if (match->is_late) {
        buffer_add_string(&detail, ", late");
    }
    tell(explainer, is_retracted ? match->trail->event->time : match->now, "ALERT (%s%s%s): %s",
         alert_kind(match), buffer_string(&detail), held, message);
    buffer_fini(&detail);
}

/* ---- The survey of all events. */

struct explainer *explainer_new(const struct rule *rule, const char *const *key_parts, FILE *out) {
    struct explainer *explainer = alloc_bytes(sizeof *explainer);
    *explainer = (struct explainer){.rule = rule_retain(rule),
                                    .out = out,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .present = alloc_zeroed(rule->named.count, sizeof(uint64_t)),
                                    .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                    .time = TIME_MIN};
    for (size_t i = 0; i < rule->ir->key_count; i++) key_add_part(&explainer->key, text_of(key_parts[i]));
    explainer->tracer = (struct tracer){rule->variable, buffer_text(&explainer->key), trace, explainer};
    evaluator_init(&explainer->routing);
    return explainer;
}

void explainer_free(struct explainer *explainer) {
    rule_release(explainer->rule);
    evaluator_fini(&explainer->routing);
    g_hash_table_unref(explainer->names);
    struct buffer *buffers[] = {&explainer->key, &explainer->other_key, &explainer->scratch,
                                &explainer->line};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_fini(buffers[i]);
    free(explainer->present);
    free(explainer);
}

const struct tracer *explainer_tracer(const struct explainer *explainer) {
    return explainer ? &explainer->tracer : NULL;
}

bool explainer_survey(struct explainer *explainer, const struct decoded *event,
                      const struct stream_list *streams) {
    const struct rule *rule = explainer->rule;
    uint32_t stream = event->position.stream;
    bool is_read = stream < streams->input_count && rule_reads(rule, streams->names[stream]);
    for (size_t i = 0; i < rule->ir->from_count; i++)
        is_read |= rule->ir->from[i].rule && streams->input_count + rule->ir->from[i].rule->index == stream;
    if (!is_read) return false;
    pthread_mutex_lock(&explainer->lock);
    if (explainer->events++ < EVENTS_SAMPLED) names_gather(explainer->names, decoded_json(event), NULL, NULL);
    for (size_t i = 0; i < rule->named.count; i++)
        explainer->present[i] += event->slots[rule->named.items[i]->slot].type != VALUE_NULL;
    explainer->routing.decoded = event;
    explainer->routing.stream_names = streams->names;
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
                  "%" PRIu64
                  " event%s late; a greater lateness would have every event matched in order of time.",
                  late, late == 1 ? " was" : "s were");
    if (rejected)
        log_write(&out, LOG_INFO, "%" PRIu64 " record%s rejected, and seen by no rule.", rejected,
                  rejected == 1 ? " was" : "s were");
}
