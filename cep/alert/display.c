/* An alert for a terminal:
 *
 *     2026-01-05T10:00:07.250Z  high      brute_force  ana: 5 failed logins, then a success
 *                                         user=ana attempts=5  (fail x5, ok)
 */
#include "base/text/escape.h"
#include "cep/alert/alert.h"
#include "patterns/route/key.h"

static void paint(struct alert_writer *writer, const char *code) {
    if (writer->spec->colour) buffer_printf(&writer->display, "\033[%sm", code);
}

static const char *colour_of(const char *severity) {
    if (strcmp(severity, "critical") == 0) return "1;31";
    if (strcmp(severity, "high") == 0) return "31";
    return strcmp(severity, "medium") == 0 ? "33" : "36";
}

static void add_pair(struct buffer *out, const char *name, struct text value) {
    escape_controls(out, text_of(name));
    buffer_add_char(out, '=');
    escape_controls(out, value);
    buffer_add_char(out, ' ');
}

static void add_details(struct alert_writer *writer, const struct match *match) {
    const struct rule_ir *rule = match->rule->ir;
    struct buffer *out = &writer->display, value = {0};
    struct text key = match->key;
    for (size_t i = 0; i < rule->key_count; i++) add_pair(out, rule->keys[i].name, key_next_part(&key));
    if (match->suppressed) buffer_printf(out, "suppressed=%llu ", (unsigned long long)match->suppressed);
    for (size_t i = 0; i < rule->field_count && writer->taken_count; i++) {
        value.size = 0;
        value_write_plain(&value, evaluate(&writer->evaluator, rule->fields[i].expr));
        add_pair(out, rule->fields[i].name, buffer_text(&value));
    }
    buffer_fini(&value);
    for (size_t first = 0, end = 0; first < writer->taken_count; first = end) {
        while (end < writer->taken_count && writer->taken[end]->step == writer->taken[first]->step) end++;
        buffer_printf(out, "%s%s", first ? ", " : "(", match->rule->steps[writer->taken[first]->step].name);
        if (end > first + 1) buffer_printf(out, " x%zu", end - first);
    }
    if (writer->taken_count) buffer_add_char(out, ')');
}

/* Every retraction is late, so it need not say so. */
static void add_kind(struct buffer *out, const struct match *match) {
    const char *late = match->is_late && match->kind != MATCH_RETRACTED ? ", late" : "";
    if (match->kind == MATCH_RESOLVED && match->reason != REASON_CONDITION) {
        buffer_printf(out, " (resolved: %s%s)", alert_reason(match), late);
    } else if (match->kind != MATCH_COMPLETE) {
        buffer_printf(out, " (%s%s)", alert_kind(match), late);
    } else if (match->is_late) {
        buffer_add_string(out, " (late)");
    }
}

void alert_display(struct alert_writer *writer, const struct match *match) {
    const struct rule_ir *rule = match->rule->ir;
    struct buffer *out = &writer->display;
    time_format(out, match->time);
    paint(writer, colour_of(rule->severity));
    buffer_printf(out, "  %-8s  ", rule->severity);
    paint(writer, "0;1");
    buffer_add_string(out, rule->name);
    paint(writer, "0");
    add_kind(out, match);
    if (!text_is(buffer_text(&writer->message), rule->name)) {
        buffer_add_string(out, "  ");
        escape_controls(out, buffer_text(&writer->message));
    }
    buffer_printf(out, "\n%36s", "");
    paint(writer, "2");
    add_details(writer, match);
    paint(writer, "0");
}
