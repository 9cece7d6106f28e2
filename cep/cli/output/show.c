#include "cep/cli/output/show.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

#include "base/report/log.h"
#include "base/text/escape.h"
#include "cep/fields/unseen.h"

enum { PADDED_WIDTH_MAX = 60 };

const char *keep_text(struct arena *arena, struct buffer *text) {
    const char *copy = arena_copy(arena, buffer_text(text).data, text->size);
    buffer_fini(text);
    return copy;
}

static const char *seconds_text(struct arena *arena, double seconds) {
    if (seconds > 0 && seconds < 0.001) return "<1ms";
    if (seconds >= 1 && seconds < 60) return arena_printf(arena, "%.1fs", seconds);
    event_time duration = (event_time)(fmin(fmax(seconds, 0), 9e9) * SECOND);
    event_time unit = duration >= HOUR ? MINUTE : duration >= SECOND ? SECOND : MILLISECOND;
    struct buffer text = {0};
    duration_format(&text, duration / unit * unit);
    return keep_text(arena, &text);
}

const char *member_text(struct arena *arena, const json_t *object, const char *member) {
    const json_t *value = json_object_get(object, member);
    if (!value || json_is_null(value)) return "-";
    if (json_is_string(value)) return json_string_value(value);
    if (json_is_boolean(value)) return json_is_true(value) ? "yes" : "no";
    if (g_str_has_suffix(member, "_seconds")) return seconds_text(arena, json_number_value(value));
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    arena_own(arena, text, free);
    return text;
}

void show_line(const char *format, ...) {
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    log_write(&(struct log){.file = stdout}, LOG_INFO, "%s", buffer_string(&line));
    buffer_fini(&line);
}

void show_text(FILE *file, const char *text) {
    struct buffer out = {0};
    while (text && *text) {
        size_t size = strcspn(text, "\t\n");
        bool is_tab = text[size] == '\t', is_crlf = size && text[size - 1] == '\r' && text[size] == '\n';
        escape_controls(&out, (struct text){text, size - is_crlf});
        buffer_add_char(&out, is_tab ? '\t' : '\n');
        text += size + (text[size] != '\0');
    }
    fputs(buffer_string(&out), file);
    buffer_fini(&out);
}

void show_unseen_fields(const json_t *answer) {
    const json_t *list = json_object_get(answer, "unseen_fields");
    if (json_array_size(list)) putchar('\n');
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct buffer sentence = {0};
        unseen_describe(&sentence, json_array_get(list, i));
        show_line("warning: %s", buffer_string(&sentence));
        buffer_fini(&sentence);
    }
}

void show_json(const json_t *json) {
    json_dumpf(json, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
}

/* Line 0 has the titles. Numbers are aligned to the right, and nothing is padded at the end of a line. */
static void add_column(struct arena *arena, const json_t *rows, const struct heading *heading,
                       const char **lines) {
    size_t count = json_array_size(rows), width = strlen(heading->title);
    const char **cells = arena_alloc(arena, (count + 1) * sizeof *cells);
    bool is_numeric = true;
    cells[0] = heading->title;
    for (size_t i = 0; i < count; i++) {
        const json_t *row = json_array_get(rows, i), *value = json_object_get(row, heading->member);
        struct buffer text = {0};
        escape_controls(&text, text_of(member_text(arena, row, heading->member)));
        width = MAX(width, MIN(text_length(buffer_text(&text)), PADDED_WIDTH_MAX));
        is_numeric &= !value || json_is_null(value) || json_is_number(value);
        cells[i + 1] = keep_text(arena, &text);
    }
    for (size_t i = 0; i <= count; i++) {
        int spare = (int)(width - MIN(width, text_length(text_of(cells[i]))));
        lines[i] = arena_printf(arena, "%s%*s%s%*s", lines[i] ? lines[i] : "", is_numeric ? spare : 0, "",
                                cells[i], !heading[1].title ? 0 : 2 + (is_numeric ? 0 : spare), "");
    }
}

void show_table(struct arena *arena, const json_t *rows, const struct heading *headings) {
    const char **lines = arena_alloc(arena, (json_array_size(rows) + 1) * sizeof *lines);
    for (; headings->title; headings++) add_column(arena, rows, headings, lines);
    for (size_t i = 0; i <= json_array_size(rows); i++) puts(lines[i]);
}
