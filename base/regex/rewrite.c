/* Cuts a pattern into tokens, which are copied but for the few that a form changes. */
#include "base/regex/rewrite.h"

#include <glib.h>

/* PCRE2 refuses groups that are nested deeper. */
enum { DEPTH_MAX = 256 };

struct scope {
    bool is_extended, looks_around;
};

struct writer {
    struct buffer *out;
    enum rewriting form;
    const char *at, *end;
    bool keeps_unicode, drops_captures;
    struct scope scopes[DEPTH_MAX], *scope;

    size_t atom_at, atom_size; /* In `out`: the latest token, if it stands for one character. */
    bool follows_quantifier, has_callout;
    bool needs_backtracking;
    bool needs_captures; /* It refers to a group, or a match cannot be found again from where it starts. */
};

static bool starts_with(const struct writer *writer, const char *string) {
    size_t size = strlen(string);
    return (size_t)(writer->end - writer->at) >= size && memcmp(writer->at, string, size) == 0;
}

static bool is_one_of(const struct writer *writer, size_t ahead, const char *characters) {
    return ahead < (size_t)(writer->end - writer->at) && writer->at[ahead] &&
           strchr(characters, writer->at[ahead]);
}

/* The first place from `ahead` on that has none of the characters. */
static size_t span(const struct writer *writer, size_t ahead, const char *characters) {
    while (is_one_of(writer, ahead, characters)) ahead++;
    return ahead;
}

/* The place after the first `closing` from `ahead` on, or the end. */
static size_t past(const struct writer *writer, size_t ahead, const char *closing) {
    size_t size = (size_t)(writer->end - writer->at);
    const char *found =
        ahead < size ? memmem(writer->at + ahead, size - ahead, closing, strlen(closing)) : NULL;
    return found ? (size_t)(found - writer->at) + strlen(closing) : size;
}

static void copy(struct writer *writer, size_t size) {
    size = MIN(size, (size_t)(writer->end - writer->at));
    buffer_add(writer->out, writer->at, size);
    writer->at += size;
}

static void add_callout(struct writer *writer) {
    if (writer->form == REWRITE_PLAIN || (writer->form == REWRITE_ONE_PASS && !writer->scope->looks_around))
        return;
    buffer_add_string(writer->out, "(?C)");
    writer->has_callout = true;
}

/* Writes the ASCII members of a class such as `\d`, if that comes next. */
static bool narrow(struct writer *writer, bool in_class) {
    static const struct {
        const char *escape, *posix, *members;
    } classes[] = {
        {"\\d", "[:digit:]", "0-9"},
        {"\\D", "[:^digit:]", "\\x00-\\x2f\\x3a-\\x7f[:^ascii:]"},
        {"\\s", "[:space:]", "\\x20\\t-\\r"},
        {"\\S", "[:^space:]", "\\x00-\\x08\\x0e-\\x1f\\x21-\\x7f[:^ascii:]"},
    };
    for (size_t i = 0; i < COUNT_OF(classes) && !writer->keeps_unicode; i++) {
        const char *name = in_class && *writer->at == '[' ? classes[i].posix : classes[i].escape;
        if (!starts_with(writer, name)) continue;
        if (in_class) buffer_add_string(writer->out, classes[i].members);
        if (!in_class) buffer_printf(writer->out, "[%s%s]", i % 2 ? "^" : "", classes[i - i % 2].members);
        writer->at += strlen(name);
        return true;
    }
    return false;
}

static size_t escape_size(const struct writer *writer) {
    if (starts_with(writer, "\\Q")) return past(writer, 2, "\\E");
    if ((is_one_of(writer, 1, "xopPgk") && is_one_of(writer, 2, "{")) || starts_with(writer, "\\N{U+"))
        return past(writer, 2, "}");
    if (is_one_of(writer, 1, "cpP")) return 3;
    if (is_one_of(writer, 1, "x")) return MIN(span(writer, 2, "0123456789abcdefABCDEF"), 4);
    if (is_one_of(writer, 1, "0123456789")) return span(writer, 1, "0123456789");
    return writer->end - writer->at < 2 ? 1 : (size_t)(g_utf8_next_char(writer->at + 1) - writer->at);
}

/* False unless it stands for one character. */
static bool copy_escape(struct writer *writer) {
    bool is_character = !is_one_of(writer, 1, "QRXgk0123456789");
    writer->needs_backtracking |= is_one_of(writer, 1, "gkKR");
    writer->needs_captures |= is_one_of(writer, 1, "gkKG123456789");
    if (is_one_of(writer, 1, "gk123456789")) add_callout(writer);
    if (starts_with(writer, "\\w")) {
        /* The same characters, but the JIT finds those of ASCII in a bitmap before it asks Unicode's tables.
         */
        buffer_add_string(writer->out, "[0-9A-Z_a-z\\w]");
        writer->at += 2;
    } else if (!narrow(writer, false)) {
        copy(writer, escape_size(writer));
    }
    return is_character;
}

/* class = "[" [ "^" ] [ "]" ] { member } "]" */
static void copy_class(struct writer *writer) {
    copy(writer, 1 + is_one_of(writer, 1, "^"));
    if (starts_with(writer, "]")) copy(writer, 1);
    while (writer->at < writer->end && *writer->at != ']') {
        if (narrow(writer, true)) continue;
        size_t name_end = span(writer, 2, "^<>abcdefghijklmnopqrstuvwxyz");
        bool is_posix = starts_with(writer, "[:") && is_one_of(writer, name_end, ":") &&
                        is_one_of(writer, name_end + 1, "]");
        copy(writer, is_posix ? name_end + 2 : *writer->at == '\\' ? escape_size(writer) : 1);
    }
    copy(writer, 1);
}

static void enter_group(struct writer *writer) {
    if (writer->scope + 1 == writer->scopes + DEPTH_MAX) return;
    writer->scope[1] = *writer->scope;
    writer->scope++;
}

/* "(?" FLAGS ( ")" | ":" ) */
static bool copy_flags(struct writer *writer) {
    size_t size = span(writer, 2, "imnsxJU^-");
    if (!starts_with(writer, "(?") || !is_one_of(writer, size, ":)")) return false;
    if (writer->at[size] == ':') enter_group(writer);
    bool is_set = true;
    for (const char *flag = writer->at + 2; flag < writer->at + size; flag++) {
        is_set &= *flag != '-';
        if (*flag == 'x' || *flag == '^') writer->scope->is_extended = *flag == 'x' && is_set;
    }
    copy(writer, size + 1);
    return true;
}

/* A verb, a callout, a call of a group or a reference to one: none has a pattern before its ")". */
static bool is_closed_item(const struct writer *writer) {
    if (starts_with(writer, "(*")) return !is_one_of(writer, 2, "abcdefghijklmnopqrstuvwxyz");
    return starts_with(writer, "(?P=") || starts_with(writer, "(?P>") ||
           (starts_with(writer, "(?") && is_one_of(writer, 2, "CR&+-0123456789"));
}

/* Of "(", "(?<NAME>", "(?P<NAME>" or "(?'NAME'". Zero for a group that does not capture. */
static size_t capture_size(const struct writer *writer) {
    if (starts_with(writer, "(?'")) return past(writer, 3, "'");
    if (starts_with(writer, "(?P<") || (starts_with(writer, "(?<") && !is_one_of(writer, 3, "=!*")))
        return past(writer, 3, ">");
    return !is_one_of(writer, 1, "?*");
}

static void copy_opening(struct writer *writer) {
    if (copy_flags(writer)) return;
    if (is_closed_item(writer)) {
        writer->needs_backtracking = writer->needs_captures = true;
        add_callout(writer);
        copy(writer, past(writer, 2, ")"));
        return;
    }
    enter_group(writer);
    if (writer->drops_captures && capture_size(writer)) {
        writer->at += capture_size(writer);
        buffer_add_string(writer->out, "(?:");
        return;
    }
    size_t sign = starts_with(writer, "(?<") ? 3 : 2;
    bool is_special = starts_with(writer, "(?"), is_condition = starts_with(writer, "(?(");
    writer->scope->looks_around |= is_special && is_one_of(writer, sign, "=!");
    writer->needs_backtracking |= starts_with(writer, "(*") || (is_special && is_one_of(writer, sign, ">*("));
    writer->needs_captures |= is_condition;
    if (is_condition && (!is_one_of(writer, 3, "?*") || starts_with(writer, "(?(?C"))) {
        copy(writer, past(writer, 3, ")"));
    } else {
        copy(writer,
             is_special && is_one_of(writer, sign, "*") ? sign + 1 : (size_t)1 + is_one_of(writer, 1, "?*"));
    }
}

static void copy_closing(struct writer *writer) {
    add_callout(writer);
    writer->scope -= writer->scope > writer->scopes;
    copy(writer, 1);
}

/* Of a comment or the like, which may stand even between an atom and its quantifier. Zero if none is next. */
static size_t ignored_size(const struct writer *writer) {
    if (starts_with(writer, "(?#")) return past(writer, 3, ")");
    if (starts_with(writer, "\\E")) return 2;
    if (starts_with(writer, "\\Q\\E")) return 4;
    if (!writer->scope->is_extended) return 0;
    gunichar next = g_utf8_get_char(writer->at);
    if (next == 0x85 || next == 0x200E || next == 0x200F || next == 0x2028 || next == 0x2029)
        return (size_t)g_unichar_to_utf8(next, NULL);
    return next == '#' ? past(writer, 1, "\n") : span(writer, 0, " \t\n\v\f\r");
}

/* quantifier = "?" | "*" | "+" | "{" NUMBER [ "," [ NUMBER ] ] "}". Zero if none is next. */
static size_t quantifier_size(const struct writer *writer) {
    if (is_one_of(writer, 0, "?*+")) return 1;
    size_t size = span(writer, 1, "0123456789");
    if (*writer->at != '{' || size == 1) return 0;
    if (is_one_of(writer, size, ",")) size = span(writer, size + 1, "0123456789");
    return is_one_of(writer, size, "}") ? size + 1 : 0;
}

/* In one pass, `a+` has a state for each count of rounds, and so as many as the subject is long. `aa*` has
 * two. */
static void copy_quantifier(struct writer *writer, size_t size) {
    bool is_open = *writer->at == '+' || (size > 2 && writer->at[size - 2] == ',');
    writer->needs_backtracking |= writer->follows_quantifier && *writer->at == '+';
    /* No callout would count the rounds. */
    writer->needs_backtracking |=
        writer->scope->looks_around && span(writer, 1, "0123456789") > 3 && size > 1;
    if (writer->form == REWRITE_ONE_PASS && is_open && writer->atom_size) {
        if (size > 1) buffer_printf(writer->out, "%.*s}", (int)size - 2, writer->at);
        buffer_add_string(writer->out, "(?#)");
        char *again = buffer_extend(writer->out, writer->atom_size);
        memcpy(again, writer->out->data + writer->atom_at, writer->atom_size);
        buffer_add_char(writer->out, '*');
        writer->at += size;
    } else {
        copy(writer, size);
    }
    writer->follows_quantifier = true;
    writer->atom_size = 0;
}

static void copy_atom(struct writer *writer) {
    if (writer->follows_quantifier) add_callout(writer);
    writer->follows_quantifier = false;
    writer->atom_at = writer->out->size;
    bool is_character = *writer->at != '(' && *writer->at != ')';
    switch (*writer->at) {
    case '\\': is_character = copy_escape(writer); break;
    case '[': copy_class(writer); break;
    case '(': copy_opening(writer); break;
    case ')': copy_closing(writer); break;
    default: copy(writer, (size_t)(g_utf8_next_char(writer->at) - writer->at));
    }
    writer->atom_size = is_character ? writer->out->size - writer->atom_at : 0;
}

/* Settings such as (*UCP) must stay at the very start. */
static void copy_settings(struct writer *writer) {
    while (starts_with(writer, "(*") && is_closed_item(writer)) {
        writer->keeps_unicode |= starts_with(writer, "(*UCP)");
        writer->needs_backtracking = writer->needs_captures = true;
        copy(writer, past(writer, 2, ")"));
    }
}

static void copy_all(struct writer *writer) {
    writer->scope = writer->scopes;
    copy_settings(writer);
    if (writer->form == REWRITE_ONE_PASS) buffer_add_string(writer->out, "(?s:.*)(?:");
    while (writer->at < writer->end) {
        size_t ignored = ignored_size(writer), quantifier = quantifier_size(writer);
        if (ignored) {
            buffer_add_string(writer->out, "(?#)");
            writer->at += ignored;
        } else if (quantifier) {
            copy_quantifier(writer, quantifier);
        } else {
            copy_atom(writer);
        }
    }
    if (writer->follows_quantifier) add_callout(writer);
    if (writer->form == REWRITE_ONE_PASS) buffer_add_string(writer->out, "\\E)");
}

bool rewrite_pattern(struct buffer *out, struct text pattern, bool is_extended, enum rewriting form) {
    const struct writer fresh = {out, form, pattern.data, pattern.data + pattern.size,
                                 .scopes = {{is_extended, false}}};
    struct writer writer = fresh;
    out->size = 0;
    copy_all(&writer);
    if (form == REWRITE_COUNTED && !writer.needs_captures) {
        writer = fresh;
        writer.drops_captures = true;
        out->size = 0;
        copy_all(&writer);
    }
    return form == REWRITE_COUNTED ? writer.has_callout : form == REWRITE_PLAIN || !writer.needs_backtracking;
}
