#include "cep/sinks/webhook/body.h"

#include <glib.h>

#include "base/text/escape.h"

enum form { AS_TEXT, AS_SLACK, AS_HTML, AS_URL, AS_JSON, LITERAL };

static const char *const FORM_NAMES[] = {"text", "slack", "html", "url", "json"};

struct body_part {
    enum form form;
    const char *string; /* A literal's JSON, or a hole's pointer. */
};

static void add_part(struct body_template *body, struct arena *arena, struct body_part part) {
    body->parts = arena_extend(arena, body->parts, body->count, sizeof part);
    body->parts[body->count++] = part;
}

void body_add_json(struct body_template *body, struct arena *arena, struct text json) {
    add_part(body, arena, (struct body_part){LITERAL, arena_copy(arena, json.data, json.size)});
}

/* As the inside of a JSON string. */
static void add_escaped(struct buffer *out, struct text text) {
    size_t start = out->size;
    escape_json(out, text);
    out->size -= 2;
    memmove(out->data + start, out->data + start + 1, out->size - start);
}

static bool check_member(struct text name, bool has_more, struct error *err) {
    enum { OBJECTS = 3 };
    static const char *const members[] = {"key",     "fields",     "events",   "id",       "incident",
                                          "rule",    "version",    "kind",     "severity", "time",
                                          "message", "suppressed", "truncated"};
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (text_is(name, members[i]))
            return !has_more || i < OBJECTS || error_set(err, "an alert's `%s` has no members", members[i]);
        nearest_offer(&nearest, members[i]);
    }
    if (nearest.best) return error_set(err, "an alert has no such member\ndid you mean `%s`?", nearest.best);
    return error_set(err, "an alert has no such member\nwrite {{message}}, {{key.NAME}}, {{fields.NAME}} or "
                          "{{events.STEP.0.NAME}}");
}

static const char *pointer_of(struct arena *arena, struct text path) {
    struct buffer pointer = {0};
    if (path.size) buffer_add_char(&pointer, '/');
    for (const char *at = path.data; at < path.data + path.size; at++) {
        if (*at == '~' || *at == '/') {
            buffer_add_string(&pointer, *at == '~' ? "~0" : "~1");
        } else {
            buffer_add_char(&pointer, *at == '.' ? '/' : *at);
        }
    }
    const char *result = arena_printf(arena, "%s", buffer_string(&pointer));
    buffer_fini(&pointer);
    return result;
}

/* hole: ( "." | member ( "." name )* ) ( "|" form )? */
static bool parse_hole(struct arena *arena, const char *from, const char *to, struct body_part *hole,
                       struct error *err) {
    const char *bar = memchr(from, '|', (size_t)(to - from));
    struct text path = text_trim((struct text){from, (size_t)((bar ? bar : to) - from)}),
                form = bar ? text_trim((struct text){bar + 1, (size_t)(to - bar - 1)}) : text_of("text");
    const char *dot = memchr(path.data, '.', path.size);
    if (memchr(path.data, '[', path.size))
        return error_set(err,
                         "a hole has no brackets\nwrite an index after a dot, as in {{events.fail.0.ip}}");
    bool is_whole = text_is(path, ".");
    if (!is_whole && !check_member((struct text){path.data, dot ? (size_t)(dot - path.data) : path.size},
                                   dot != NULL, err))
        return false;
    *hole = (struct body_part){AS_TEXT, is_whole ? "" : pointer_of(arena, path)};
    while (hole->form < LITERAL && !text_is(form, FORM_NAMES[hole->form])) hole->form++;
    return hole->form < LITERAL ||
           error_set(err, "a value has no such form\nafter the bar, write slack, html, url or json");
}

static void add_literal(struct body_template *body, struct arena *arena, struct text text, bool is_first,
                        bool is_last) {
    struct buffer json = {0};
    if (is_first) buffer_add_char(&json, '"');
    add_escaped(&json, text);
    if (is_last) buffer_add_char(&json, '"');
    body_add_json(body, arena, buffer_text(&json));
    buffer_fini(&json);
}

bool body_add_string(struct body_template *body, struct arena *arena, const char *string, struct error *err) {
    const char *rest = string;
    for (const char *opener; (opener = strstr(rest, "{{"));) {
        const char *closer = strstr(opener, "}}");
        struct body_part hole = {0};
        if (!closer) return error_set(err, "a {{ is not closed\nend it with }}");
        if (!parse_hole(arena, opener + 2, closer, &hole, err)) return false;
        if (hole.form == AS_JSON && (opener != string || closer[2]))
            return error_set(
                err, "`| json` takes the place of the whole string\nremove it, or the text around it");
        if (hole.form != AS_JSON)
            add_literal(body, arena, (struct text){rest, (size_t)(opener - rest)}, rest == string, false);
        add_part(body, arena, hole);
        if (hole.form == AS_JSON) return true;
        rest = closer + 2;
    }
    add_literal(body, arena, text_of(rest), rest == string, true);
    return true;
}

/* Slack knows only these three entities. */
static void add_for_slack(struct buffer *out, struct text text) {
    size_t from = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c != '&' && c != '<' && c != '>') continue;
        add_escaped(out, (struct text){text.data + from, i - from});
        buffer_add_string(out, c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;");
        from = i + 1;
    }
    add_escaped(out, (struct text){text.data + from, text.size - from});
}

static void fill_hole(struct buffer *out, enum form form, struct text value) {
    if (form == AS_TEXT) {
        add_escaped(out, value);
    } else if (form == AS_SLACK) {
        add_for_slack(out, value);
    } else {
        char *escaped = form == AS_HTML ? g_markup_escape_text(value.data, (gssize)value.size)
                                        : g_uri_escape_bytes((const guint8 *)value.data, value.size, NULL);
        add_escaped(out, text_of(escaped));
        g_free(escaped);
    }
}

void body_write(const struct body_template *body, struct json_reader *alert, struct buffer *out) {
    for (const struct body_part *part = body->parts; part < body->parts + body->count; part++) {
        switch (part->form) {
        case LITERAL: buffer_add_string(out, part->string); break;
        case AS_JSON: buffer_add_text(out, json_read_raw(alert, part->string)); break;
        default: fill_hole(out, part->form, json_read_text(alert, part->string));
        }
    }
}
