#include "cep/sinks/webhook/body.h"

#include <glib.h>
#include <libfyaml.h>

#include "base/text/escape.h"

enum form { AS_TEXT, AS_SLACK, AS_HTML, AS_URL, AS_JSON };

static const char *const FORM_NAMES[] = {"text", "slack", "html", "url", "json"};

/* Literal JSON, and the hole that follows it. */
struct body_part {
    struct text literal;
    const char *pointer; /* NULL in the last part, which has no hole. */
    enum form form;
};

/* ---- Reading */

struct reading {
    struct body_part *parts;
    size_t count;
    struct buffer literal; /* Since the last hole. */
};

static void end_part(struct reading *reading, struct arena *arena, struct body_part part) {
    struct text literal = buffer_text(&reading->literal);
    part.literal = (struct text){arena_copy(arena, literal.data, literal.size), literal.size};
    reading->literal.size = 0;
    reading->parts = arena_extend(arena, reading->parts, reading->count, sizeof part);
    reading->parts[reading->count++] = part;
}

static bool check_member(struct setting at, struct text name, bool has_more) {
    enum { OBJECTS = 3 };
    static const char *const members[] = {
        "key",      "fields", "events",  "id",         "incident", "rule", "version",  "kind",
        "severity", "time",   "message", "suppressed", "reason",   "late", "retracts", "truncated"};
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (text_is(name, members[i]))
            return !has_more || i < OBJECTS || setting_fail(at, "an alert's `%s` has no members", members[i]);
        nearest_offer(&nearest, members[i]);
    }
    if (nearest.best)
        return setting_fail(at, "an alert has no such member\ndid you mean `%s`?", nearest.best);
    return setting_fail(at,
                        "an alert has no such member\nwrite {{message}}, {{key.NAME}}, {{fields.NAME}} or "
                        "{{events.STEP.0.NAME}}");
}

static const char *pointer_of(struct arena *arena, struct text path) {
    GString *pointer = g_string_new_len(path.data, (gssize)path.size);
    g_string_replace(pointer, "~", "~0", 0);
    g_string_replace(pointer, "/", "~1", 0);
    const char *result = arena_printf(arena, "/%s", g_strdelimit(pointer->str, ".", '/'));
    g_string_free(pointer, true);
    return result;
}

/* hole: ( "." | member ( "." name )* ) ( "|" form )? */
static bool parse_hole(struct setting at, const char *from, const char *to, struct body_part *hole) {
    const char *bar = memchr(from, '|', (size_t)(to - from));
    struct text path = text_trim((struct text){from, (size_t)((bar ? bar : to) - from)}),
                form = bar ? text_trim((struct text){bar + 1, (size_t)(to - bar - 1)}) : text_of("text");
    const char *dot = memchr(path.data, '.', path.size);
    if (memchr(path.data, '[', path.size))
        return setting_fail(at,
                            "a hole has no brackets\nwrite an index after a dot, as in {{events.fail.0.ip}}");
    bool is_whole = text_is(path, ".");
    struct text member = {path.data, dot ? (size_t)(dot - path.data) : path.size};
    if (!is_whole && !check_member(at, member, dot != NULL)) return false;
    hole->pointer = is_whole ? "" : pointer_of(at.yaml->arena, path);
    for (hole->form = AS_TEXT; hole->form <= AS_JSON; hole->form++) {
        if (text_is(form, FORM_NAMES[hole->form])) return true;
    }
    return setting_fail(at, "a value has no such form\nafter the bar, write slack, html, url or json");
}

static bool read_string(struct reading *reading, struct setting at, const char *string) {
    const char *rest = string;
    buffer_add_char(&reading->literal, '"');
    for (const char *opener; (opener = strstr(rest, "{{"));) {
        const char *closer = strstr(opener, "}}");
        struct body_part hole = {0};
        if (!closer) return setting_fail(at, "a {{ is not closed\nend it with }}");
        if (!parse_hole(at, opener + 2, closer, &hole)) return false;
        if (hole.form == AS_JSON && (opener != string || closer[2]))
            return setting_fail(
                at, "`| json` takes the place of the whole string\nremove it, or the text around it");
        if (hole.form == AS_JSON) reading->literal.size--; /* It has no quotes around it. */
        escape_json_part(&reading->literal, (struct text){rest, (size_t)(opener - rest)});
        end_part(reading, at.yaml->arena, hole);
        if (hole.form == AS_JSON) return true;
        rest = closer + 2;
    }
    escape_json_part(&reading->literal, text_of(rest));
    buffer_add_char(&reading->literal, '"');
    return true;
}

static void read_scalar(struct reading *reading, struct setting setting) {
    const char *literal = setting_literal(setting), *string = literal ? NULL : setting_string(setting);
    if (literal) buffer_add_string(&reading->literal, literal);
    if (string) read_string(reading, setting, string);
}

static void read_collection(struct reading *reading, struct setting setting) {
    bool is_object = fy_node_is_mapping(setting.node);
    struct setting part;
    size_t count = 0;
    buffer_add_char(&reading->literal, is_object ? '{' : '[');
    for (void *cursor = NULL; (is_object ? setting_next_pair : setting_next_item)(setting, &cursor, &part);) {
        if (is_object && !*part.name)
            setting_fail(setting_key(part),
                         "this member has no name\nput quotes around a value that starts with {{");
        if (count++) buffer_add_char(&reading->literal, ',');
        if (is_object) {
            escape_json(&reading->literal, text_of(part.name));
            buffer_add_char(&reading->literal, ':');
        }
        (!part.node || setting_is_scalar(part) ? read_scalar : read_collection)(reading, part);
    }
    buffer_add_char(&reading->literal, is_object ? '}' : ']');
}

const struct body_part *body_read(struct setting setting) {
    struct reading reading = {0};
    read_collection(&reading, setting);
    end_part(&reading, setting.yaml->arena, (struct body_part){0});
    buffer_fini(&reading.literal);
    return reading.parts;
}

bool body_shows_kind(const struct body_part *part) {
    while (part->pointer && !g_strv_contains(WORDS("", "/kind", "/retracts"), part->pointer)) part++;
    return part->pointer != NULL;
}

/* ---- Writing */

/* Slack knows only these three entities. */
static void add_for_slack(struct buffer *out, struct text text) {
    size_t from = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c != '&' && c != '<' && c != '>') continue;
        escape_json_part(out, (struct text){text.data + from, i - from});
        buffer_add_string(out, c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;");
        from = i + 1;
    }
    escape_json_part(out, (struct text){text.data + from, text.size - from});
}

static void fill_hole(struct buffer *out, enum form form, struct text value) {
    if (form == AS_TEXT) {
        escape_json_part(out, value);
    } else if (form == AS_SLACK) {
        add_for_slack(out, value);
    } else {
        char *escaped = form == AS_HTML ? g_markup_escape_text(value.data, (gssize)value.size)
                                        : g_uri_escape_bytes((const guint8 *)value.data, value.size, NULL);
        escape_json_part(out, text_of(escaped));
        g_free(escaped);
    }
}

void body_write(const struct body_part *part, struct json_reader *alert, struct buffer *out) {
    for (; part->pointer; part++) {
        buffer_add_text(out, part->literal);
        if (part->form == AS_JSON) {
            buffer_add_text(out, json_read_raw(alert, part->pointer));
        } else {
            fill_hole(out, part->form, json_read_text(alert, part->pointer));
        }
    }
    buffer_add_text(out, part->literal);
}
