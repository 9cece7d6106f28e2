#include "base/report/diagnostics.h"

#include <glib.h>

#include "base/text/escape.h"

enum { CONTEXT_BYTES = 100 };

void diagnostics_fini(struct diagnostics *diagnostics) {
    buffer_fini(&diagnostics->text);
    *diagnostics = (struct diagnostics){0};
}

static bool ends_line(struct text text, size_t at) {
    return text.data[at] == '\n' ||
           (text.data[at] == '\r' && (at + 1 == text.size || text.data[at + 1] != '\n'));
}

size_t source_line(const struct source *source, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset; i++) line += ends_line(source->text, i);
    return line;
}

/* Adds part of a line, and returns the columns that it takes. */
static size_t add_excerpt(struct buffer *out, const char *from, const char *to) {
    size_t start = out->size;
    for (const char *tab; (tab = memchr(from, '\t', (size_t)(to - from))); from = tab + 1) {
        escape_controls(out, (struct text){from, (size_t)(tab - from)});
        buffer_add_char(out, ' ');
    }
    escape_controls(out, (struct text){from, (size_t)(to - from)});
    return text_length((struct text){out->data + start, out->size - start});
}

static void add_line_and_caret(struct buffer *out, const struct source *source, struct span span, size_t line,
                               const char *line_start) {
    const char *at = source->text.data + span.offset, *text_end = source->text.data + source->text.size;
    const char *from = line_start, *to = at;
    size_t before = (size_t)(at - from);
    if (before > CONTEXT_BYTES) from += text_head((struct text){from, before}, before - CONTEXT_BYTES).size;
    while (to < text_end && *to != '\n' && *to != '\r') to++;
    to = at + text_head((struct text){at, (size_t)(to - at)}, CONTEXT_BYTES).size;
    const char *marked_end = span.size < (size_t)(to - at) ? at + span.size : to;

    buffer_printf(out, "%5zu | ", line);
    size_t indent = add_excerpt(out, from, at), width = add_excerpt(out, at, marked_end);
    add_excerpt(out, marked_end, to);
    buffer_printf(out, "\n      | %*s^", (int)indent, "");
    for (size_t i = 1; i < width; i++) buffer_add_char(out, '~');
    buffer_add_char(out, '\n');
}

PRINTF_LIKE(5, 0)
static void add(struct buffer *out, const char *level, const struct source *source, struct span span,
                const char *format, va_list arguments) {
    struct buffer message = {0};
    buffer_vprintf(&message, format, arguments);
    const char *cause = buffer_string(&message), *hint = strchr(format, '\n') ? strrchr(cause, '\n') : NULL;
    size_t line = source_line(source, span.offset), start = span.offset;
    while (start && !ends_line(source->text, start - 1)) start--;
    size_t column = text_length((struct text){source->text.data + start, span.offset - start}) + 1;

    escape_controls(out, text_of(source->path));
    buffer_printf(out, ":%zu:%zu: %s: ", line, column, level);
    escape_controls(out, (struct text){cause, hint ? (size_t)(hint - cause) : message.size});
    buffer_add_char(out, '\n');
    add_line_and_caret(out, source, span, line, source->text.data + start);
    if (hint) {
        buffer_add_string(out, "      = ");
        escape_controls(out, text_of(hint + 1));
        buffer_add_char(out, '\n');
    }
    buffer_fini(&message);
}

void diagnose_verror(struct diagnostics *diagnostics, const struct source *source, struct span span,
                     const char *format, va_list arguments) {
    if (++diagnostics->errors <= DIAGNOSTICS_SHOWN_MAX)
        add(&diagnostics->text, "error", source, span, format, arguments);
}

bool diagnose_error(struct diagnostics *diagnostics, const struct source *source, struct span span,
                    const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diagnose_verror(diagnostics, source, span, format, arguments);
    va_end(arguments);
    return false;
}

void diagnose_refusal(struct diagnostics *diagnostics, const struct source *source, struct span span,
                      const char *format, ...) {
    if (diagnostics->is_restoring) return;
    va_list arguments;
    va_start(arguments, format);
    diagnose_verror(diagnostics, source, span, format, arguments);
    va_end(arguments);
}

void diagnose_warning(struct diagnostics *diagnostics, const struct source *source, struct span span,
                      const char *format, ...) {
    if (++diagnostics->warnings > DIAGNOSTICS_SHOWN_MAX) return;
    va_list arguments;
    va_start(arguments, format);
    add(&diagnostics->text, "warning", source, span, format, arguments);
    va_end(arguments);
}

bool diagnose_plain(struct diagnostics *diagnostics, const char *format, ...) {
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    buffer_add_string(&diagnostics->text, "weir: ");
    escape_controls(&diagnostics->text, buffer_text(&message));
    buffer_add_char(&diagnostics->text, '\n');
    buffer_fini(&message);
    diagnostics->errors++;
    return false;
}

const char *diagnostics_plain_text(struct diagnostics *diagnostics) {
    struct buffer *text = &diagnostics->text;
    if (text->size && text->data[text->size - 1] == '\n') text->size--;
    return buffer_string(text) + (g_str_has_prefix(buffer_string(text), "weir: ") ? strlen("weir: ") : 0);
}

bool diagnose_encoding(struct diagnostics *diagnostics, const struct source *source) {
    const char *end = NULL;
    if (g_utf8_validate_len(source->text.data, source->text.size, &end)) return true;
    struct span span = {(uint32_t)(end - source->text.data), 1};
    return diagnose_error(diagnostics, source, span, "this file is not UTF-8 text\nsave it as UTF-8");
}

bool log_diagnostics(const struct log *log, struct diagnostics *diagnostics) {
    bool ok = !diagnostics->errors;
    if (diagnostics->text.size && log_is_json(log)) {
        log_write(log, ok ? LOG_WARNING : LOG_ERROR, "%s", diagnostics_plain_text(diagnostics));
    } else {
        fputs(buffer_string(&diagnostics->text), log->file);
        if (diagnostics->errors > DIAGNOSTICS_SHOWN_MAX)
            fprintf(log->file, "weir: only the first %d errors are shown\n", DIAGNOSTICS_SHOWN_MAX);
    }
    diagnostics_fini(diagnostics);
    return ok;
}
