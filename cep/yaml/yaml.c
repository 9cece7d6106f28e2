#include "cep/yaml/yaml.h"

#include <float.h>
#include <glib.h>
#include <inttypes.h>
#include <jansson.h>
#include <libfyaml.h>
#include <stdlib.h>

#include "base/report/source_file.h"

enum { CONFIG_BYTES_MAX = 1 << 20 };

static void blank(char *copy, struct text text, const char *pattern) {
    GRegex *regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    GMatchInfo *found = NULL;
    for (g_regex_match_full(regex, text.data, (gssize)text.size, 0, 0, &found, NULL);
         g_match_info_matches(found); g_match_info_next(found, NULL)) {
        int at = 0, end = 0;
        for (g_match_info_fetch_named_pos(found, "value", &at, &end); at < end; at++)
            copy[at] = is_space(copy[at]) ? copy[at] : '*';
    }
    g_match_info_free(found);
    g_regex_unref(regex);
}

/* Any Kafka property may be a secret under a misspelt name, and they are the keys with dots. The text may not
 * even parse, so this goes by its looks: a value in a block runs on over deeper lines, and one in { } to its
 * comma. */
#define SECRET_KEY                                                                                           \
    "[\"']?(?:\\w+\\.[\\w.]+|password|secret|token|url|webhook|alertmanager|authorization|registry)[\"']?[ " \
    "\\t]*[:=][ \\t]*+(?![{\\r\\n])"
static struct text without_secrets(struct arena *arena, struct text text) {
    char *copy = arena_copy(arena, text.data, text.size);
    blank(copy, text, "^([ \\t]*)" SECRET_KEY "(?<value>.*(?:\\r?\\n\\1[ \\t].*)*)");
    blank(copy, text, "[{,]\\s*" SECRET_KEY "(?<value>\"(?:\\\\.|[^\"])*\"|'(?:''|[^'])*'|[^,}\\n]*)");
    /* Any header may be a secret. Their mapping is a block, or ends at the first } that closes no ${. */
    blank(copy, text,
          "^([ \\t]*)[\"']?headers?[\"']?[ \\t]*:(?<value>.*(?:\\r?\\n(?:\\1[ \\t].*|#.*|(?=\\r?\\n)))*)");
    blank(
        copy, text,
        "[{,]\\s*[\"']?headers?[\"']?\\s*:\\s*\\{?(?<value>(?:\"(?:\\\\.|[^\"])*+\"|'[^']*'|\\$\\{\\w*\\}|[^"
        "}])*+)");
    blank(copy, text, "\\bhttps?://(?<value>\\S*)");
    return (struct text){copy, text.size};
}

static struct span span_of(struct fy_token *token, const struct yaml *yaml, struct span otherwise) {
    const struct fy_mark *start = token ? fy_token_start_mark(token) : NULL,
                         *end = token ? fy_token_end_mark(token) : NULL;
    if (!start || !end || end->input_pos > yaml->source.text.size || start->input_pos > end->input_pos)
        return otherwise;
    return (struct span){(uint32_t)start->input_pos, (uint32_t)(end->input_pos - start->input_pos)};
}

static void report_syntax(struct yaml *yaml, struct fy_diag *diag, struct text text) {
    void *cursor = NULL;
    const struct fy_diag_error *error = fy_diag_errors_iterate(diag, &cursor);
    struct span span = error ? span_of(error->fyt, yaml, (struct span){0}) : (struct span){0};
    const char *line = memrchr(text.data, '\n', span.offset);
    line = line ? line + 1 : text.data;
    const char *hint = memmem(line, strcspn(line, "\n"), "${", 2)
                           ? "inside { } or [ ], put \"${NAME}\" in quotes"
                           : "indent with spaces, and put quotes around a value that has : # { or [ in it";
    diagnose_error(yaml->diagnostics, &yaml->source, span, "this is not valid YAML: %s\n%s",
                   error ? error->msg : "it has no settings", hint);
}

static void release_document(void *document) {
    fy_document_destroy(document);
}

static bool parse(struct yaml file, struct setting *root) {
    struct yaml *yaml = arena_copy(file.arena, &file, sizeof file);
    struct text text = yaml->source.text;
    yaml->source.text = without_secrets(yaml->arena, text);
    if (!diagnose_encoding(yaml->diagnostics, &yaml->source)) return false;
    struct fy_diag_cfg quiet;
    fy_diag_cfg_default(&quiet);
    quiet.fp = NULL;
    struct fy_diag *diag = fy_diag_create(&quiet);
    fy_diag_set_collect_errors(diag, true);
    struct fy_document *document = fy_document_build_from_string(
        &(struct fy_parse_cfg){.flags = FYPCF_QUIET | FYPCF_RESOLVE_DOCUMENT, .diag = diag}, text.data,
        text.size);
    if (document) {
        arena_own(yaml->arena, document, release_document);
        *root = (struct setting){.yaml = yaml, .node = fy_document_root(document), .name = "the config"};
    } else {
        report_syntax(yaml, diag, text);
    }
    fy_diag_destroy(diag);
    return document != NULL;
}

bool yaml_load(struct arena *arena, const char *path, struct diagnostics *diagnostics, struct setting *root) {
    struct yaml yaml = {arena, diagnostics, .home = path};
    return source_read(&yaml.source, arena, path, CONFIG_BYTES_MAX, diagnostics) && parse(yaml, root);
}

bool yaml_load_json(struct arena *arena, const char *home, const json_t *json,
                    struct diagnostics *diagnostics, struct setting *root) {
    char *text = json_dumps(json, JSON_INDENT(1) | JSON_REAL_PRECISION(DBL_DIG));
    arena_own(arena, text, free);
    return parse((struct yaml){arena, diagnostics, {"the cluster's plan", text_of(text)}, home, true}, root);
}

bool setting_fail(struct setting setting, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diagnose_verror(setting.yaml->diagnostics, &setting.yaml->source, setting.span, format, arguments);
    va_end(arguments);
    return false;
}

struct setting setting_key(struct setting setting) {
    setting.span = setting.name_span;
    return setting;
}

static struct setting with_node(struct setting setting, struct fy_node *node) {
    struct fy_token *token = node && fy_node_is_scalar(node) ? fy_node_get_scalar_token(node) : NULL;
    bool empty = !node || (fy_node_is_scalar(node) && fy_node_get_style(node) != FYNS_DOUBLE_QUOTED &&
                           fy_node_get_style(node) != FYNS_SINGLE_QUOTED &&
                           strcmp(fy_node_get_scalar0(node), setting.yaml->is_json ? "null" : "") == 0);
    setting.node = empty ? NULL : node;
    setting.span = empty ? setting.name_span : span_of(token, setting.yaml, setting.name_span);
    return setting;
}

static bool next_pair(struct setting mapping, void **cursor, struct setting *pair) {
    struct fy_node_pair *next = mapping.node && fy_node_is_mapping(mapping.node)
                                    ? fy_node_mapping_iterate(mapping.node, cursor)
                                    : NULL;
    if (!next) return false;
    struct setting key = with_node(mapping, fy_node_pair_key(next));
    const char *name = key.node ? fy_node_get_scalar0(key.node) : NULL;
    *pair = with_node((struct setting){.yaml = mapping.yaml, .name = name ? name : "", .name_span = key.span},
                      fy_node_pair_value(next));
    return true;
}

bool setting_next_pair(struct setting mapping, void **cursor, struct setting *pair) {
    if (!mapping.node || fy_node_is_mapping(mapping.node)) return next_pair(mapping, cursor, pair);
    setting_fail(mapping,
                 "`%s` takes keys with values\nwrite each as `key: value`, with a space after the colon",
                 mapping.name);
    return false;
}

bool setting_next_item(struct setting list, void **cursor, struct setting *item) {
    if (list.node && fy_node_is_sequence(list.node)) {
        struct fy_node *node = fy_node_sequence_iterate(list.node, cursor);
        *item = with_node(list, node);
        return node != NULL;
    }
    bool first = !*cursor;
    *cursor = list.node;
    *item = list;
    return first && list.node;
}

const char *words_join(struct arena *arena, const char *const *words, const char *last_separator) {
    const char *all = *words++;
    for (; *words; words++)
        all = arena_printf(arena, "%s%s%s", all, words[1] ? ", " : last_separator, *words);
    return all;
}

static void suggest(struct setting setting, const char *problem, const char *word,
                    const char *const *choices) {
    struct nearest nearest = {.word = text_of(word)};
    for (size_t i = 0; choices[i]; i++) nearest_offer(&nearest, choices[i]);
    if (nearest.best) {
        setting_fail(setting, "%s\ndid you mean `%s`?", problem, nearest.best);
    } else {
        setting_fail(setting, "%s\nwrite %s", problem, words_join(setting.yaml->arena, choices, " or "));
    }
}

void setting_allow(struct setting mapping, const char *const *names) {
    struct setting pair = {0};
    for (void *cursor = NULL; setting_next_pair(mapping, &cursor, &pair);) {
        if (!g_strv_contains(names, pair.name)) suggest(setting_key(pair), "unknown key", pair.name, names);
    }
}

struct setting setting_get(struct setting mapping, const char *name) {
    struct setting pair;
    for (void *cursor = NULL; next_pair(mapping, &cursor, &pair);) {
        if (strcmp(pair.name, name) == 0) return pair;
    }
    return (struct setting){mapping.yaml, NULL, name, mapping.name_span, mapping.name_span};
}

/* $${ stands for ${ itself. */
static bool expand(struct buffer *out, struct setting setting, const char *text) {
    for (const char *opener, *closer; (opener = strstr(text, "${")) && (closer = strchr(opener, '}'));
         text = closer + 1) {
        const char *name = arena_copy(setting.yaml->arena, opener + 2, (size_t)(closer - opener - 2)),
                   *value = getenv(name);
        bool escaped = opener > text && opener[-1] == '$';
        buffer_add(out, text, (size_t)(opener - text));
        if (escaped) value = arena_printf(setting.yaml->arena, "{%s}", name);
        if (!value)
            return setting_fail(
                setting, "the environment variable %s is not set\nset it, or write $${ for a literal ${",
                name);
        buffer_add_string(out, value);
    }
    buffer_add_string(out, text);
    return true;
}

const char *setting_string(struct setting setting) {
    if (!setting.node) return NULL;
    if (!fy_node_is_scalar(setting.node)) {
        setting_fail(setting, "`%s` takes a single value\nput quotes around one that starts with { or [",
                     setting.name);
        return NULL;
    }
    struct buffer text = {0};
    const char *string = expand(&text, setting, fy_node_get_scalar0(setting.node))
                             ? arena_printf(setting.yaml->arena, "%s", buffer_string(&text))
                             : NULL;
    buffer_fini(&text);
    return string;
}

const char *yaml_path(const struct yaml *yaml, const char *path) {
    const char *config = yaml->home, *slash = strrchr(config, '/');
    if (!path || *path == '/' || !slash || strcmp(path, "-") == 0) return path;
    return arena_printf(yaml->arena, "%.*s/%s", (int)(slash - config), config, path);
}

const char *setting_path(struct setting setting) {
    return yaml_path(setting.yaml, setting_string(setting));
}

const char *setting_literal(struct setting setting) {
    if (!setting.node) return "null";
    if (!fy_node_is_scalar(setting.node) || fy_node_get_style(setting.node) != FYNS_PLAIN) return NULL;
    const char *text = fy_node_get_scalar0(setting.node);
    for (const char *const *word = WORDS("null", "true", "false"); *word; word++) {
        if (text_is_like(text_of(text), *word)) return *word;
    }
    json_t *number = json_loads(text, JSON_DECODE_ANY, NULL);
    const char *literal = json_is_number(number) ? text : strcmp(text, "~") == 0 ? "null" : NULL;
    json_decref(number);
    return literal;
}

json_t *setting_json(struct setting setting, enum literal_spellings literals) {
    struct setting part;
    void *cursor = NULL;
    if (!setting.node) return json_null();
    if (fy_node_is_scalar(setting.node)) {
        const char *text = fy_node_get_scalar0(setting.node),
                   *literal = literals ? setting_literal(setting) : NULL;
        bool is_string = !literal || (literals == JSON_LITERALS && strcmp(literal, text) != 0);
        return is_string ? json_string(text) : json_loads(literal, JSON_DECODE_ANY, NULL);
    }
    json_t *json = fy_node_is_mapping(setting.node) ? json_object() : json_array();
    while (next_pair(setting, &cursor, &part))
        json_object_set_new(json, part.name, setting_json(part, literals));
    while (json_is_array(json) && setting_next_item(setting, &cursor, &part))
        json_array_append_new(json, setting_json(part, literals));
    return json;
}

bool setting_is_scalar(struct setting setting) {
    return setting.node && fy_node_is_scalar(setting.node);
}

size_t setting_size(struct setting setting, size_t otherwise) {
    static const char *const units[][3] = {{"KiB", "KB", "K"}, {"MiB", "MB", "M"}, {"GiB", "GB", "G"}};
    const char *text = setting_string(setting);
    char *unit = NULL;
    if (!text) return otherwise;
    double number = g_ascii_strtod(text, &unit);
    for (size_t i = 0; i < 9 && number > 0 && number < 1e9; i++) {
        if (text_is_like(text_trim(text_of(unit)), units[i / 3][i % 3]))
            return (size_t)(number * (double)(1024UL << (10 * (i / 3))));
    }
    setting_fail(setting, "`%s` takes a size\nwrite 512MiB or 4GiB", setting.name);
    return otherwise;
}

int setting_choice(struct setting setting, const char *const *choices, int otherwise) {
    const char *word = setting_string(setting);
    if (!word) return otherwise;
    for (int i = 0; choices[i]; i++) {
        if (text_is_like(text_of(word), choices[i])) return i;
    }
    suggest(setting, arena_printf(setting.yaml->arena, "`%s` cannot be this", setting.name), word, choices);
    return otherwise;
}

bool setting_bool(struct setting setting, bool otherwise) {
    return setting_choice(setting, WORDS("false", "true"), otherwise);
}

event_time setting_duration(struct setting setting, const char *endless, event_time otherwise) {
    const char *text = setting_string(setting);
    event_time duration = 0;
    if (!text) return otherwise;
    if (endless && text_is_like(text_of(text), endless)) return TIME_MAX;
    if (strcmp(text, "0") == 0 || duration_parse(text_of(text), &duration)) return duration;
    setting_fail(setting,
                 "`%s` takes a duration\nwrite a number and its unit with no space: 250ms, 30s, 10m or 1h30m",
                 setting.name);
    return otherwise;
}

uint64_t setting_number(struct setting setting, uint64_t least, uint64_t most, uint64_t otherwise) {
    const char *text = setting_string(setting);
    guint64 number = otherwise;
    if (!text || g_ascii_string_to_unsigned(text, 10, least, most, &number, NULL)) return number;
    setting_fail(setting, "`%s` takes a whole number from %" PRIu64 " to %" PRIu64, setting.name, least,
                 most);
    return otherwise;
}
