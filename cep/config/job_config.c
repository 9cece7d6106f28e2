#include "cep/config/job_config.h"

#include "cep/config/sections.h"
#include "cep/sinks/kinds.h"

static const char *const SECTIONS[] = {"sources",    "sinks",        "tables",
                                       "control",    "dead_letters", "limits",
                                       "checkpoint", "alerts",       "operator_attributes"};
static const char MARK[] = "(secret)";

json_t *config_as_written(const char *path, struct diagnostics *diagnostics) {
    struct arena *arena = arena_new();
    struct setting root, sink;
    json_t *config = yaml_load(arena, path, diagnostics, &root) ? setting_json(root, NO_LITERALS) : NULL,
           *sinks = json_object_get(config, "sinks");
    for (void *cursor = NULL;
         json_is_object(sinks) && setting_next_pair(setting_get(root, "sinks"), &cursor, &sink);) {
        struct setting body = setting_get(sink, "body");
        if (body.node)
            json_object_set_new(json_object_get(sinks, sink.name), "body", setting_json(body, YAML_LITERALS));
    }
    arena_free(arena);
    return config;
}

static bool is_variable(const char *value) {
    return g_regex_match_simple("^(\\w+ )?(\\$\\{\\w+\\})+$", value, G_REGEX_DOLLAR_ENDONLY, 0);
}

static bool is_secret(const char *parent, const char *name, const char *value) {
    if (is_variable(value)) return false;
    if (strcmp(parent, "kafka") == 0)
        return g_regex_match_simple("password|secret|key|pem|sasl\\.(?!mechanism)", name, 0, 0);
    for (const struct sink_kind *const *kind = sink_kinds; *kind; kind++) {
        if ((*kind)->is_secret && strcmp((*kind)->keys[0], name) == 0) return true;
    }
    return strcmp(parent, "headers") == 0 || g_strv_contains(WORDS("password", "url", "registry"), name);
}

/* Some receivers want their key in the body. A value with a hole comes from the alert. */
static bool body_has_secret(json_t *value, const char *name) {
    const char *text = json_string_value(value);
    bool has_one = (text ? !strstr(text, "{{") && !is_variable(text) : json_is_number(value)) &&
                   g_regex_match_simple("key|token|secret|passw|auth", name, G_REGEX_CASELESS, 0);
    for (size_t i = 0; i < json_array_size(value); i++)
        has_one |= body_has_secret(json_array_get(value, i), name);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        has_one |= body_has_secret(json_object_iter_value(at), json_object_iter_key(at));
    return has_one;
}

static void mark_secrets(json_t *object, const char *parent) {
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        json_t *value = json_object_iter_value(at);
        const char *name = json_object_iter_key(at);
        const json_t *text = json_is_array(value) ? json_array_get(value, 0) : value;
        bool is_list = json_array_size(value) > 1;
        bool is_body = strcmp(name, "body") == 0 && json_object_get(object, "webhook");
        if (is_body
                ? body_has_secret(value, name)
                : json_is_string(text) && is_secret(parent, name, is_list ? "" : json_string_value(text))) {
            json_object_iter_set_new(object, at, json_pack("{sb}", MARK, true));
        } else {
            mark_secrets(value, name);
        }
    }
}

json_t *job_config_of(const json_t *config) {
    json_t *job_config = json_object();
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++) {
        const json_t *section = json_object_get(config, SECTIONS[i]);
        if (section) json_object_set_new(job_config, SECTIONS[i], json_deep_copy(section));
    }
    mark_secrets(job_config, "");
    return job_config;
}

bool job_config_omits_secrets(json_t *job_config) {
    bool omits = json_object_get(job_config, MARK) != NULL;
    for (void *at = json_object_iter(job_config); at; at = json_object_iter_next(job_config, at))
        omits |= job_config_omits_secrets(json_object_iter_value(at));
    return omits;
}

/* On failure, `place` names the secret that is missing. */
static bool fill_secrets(json_t *object, const json_t *own, struct buffer *place) {
    size_t size = place->size;
    for (void *at = json_object_iter(object); at;
         at = json_object_iter_next(object, at), place->size = size) {
        json_t *value = json_object_iter_value(at),
               *own_value = json_object_get(own, json_object_iter_key(at));
        buffer_printf(place, "%s%s", size ? ": " : "", json_object_iter_key(at));
        bool is_marked = json_object_get(value, MARK) != NULL;
        if (is_marked ? !own_value : !fill_secrets(value, own_value, place)) return false;
        if (is_marked) json_object_iter_set(object, at, own_value);
    }
    return true;
}

bool job_config_load(struct job_spec *spec, const json_t *job_config, const json_t *config, const char *path,
                     struct diagnostics *diagnostics) {
    json_t *sections = json_deep_copy(job_config), *whole = json_deep_copy(config), *newer = NULL;
    struct buffer place = {0};
    bool ok = fill_secrets(sections, config, &place);
    if (!ok && (newer = config_as_written(path, diagnostics))) {
        place.size = 0;
        ok = fill_secrets(sections, newer, &place) ||
             diagnose_plain(diagnostics,
                            "`%s` may be a secret, so the plan leaves it out, and %s lacks it; put it in "
                            "every node's config, or write it as ${NAME}",
                            buffer_string(&place), path);
    }
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++) {
        json_object_del(whole, SECTIONS[i]);
        if (json_object_get(sections, SECTIONS[i]))
            json_object_set(whole, SECTIONS[i], json_object_get(sections, SECTIONS[i]));
    }
    struct setting root;
    ok = ok && yaml_load_json(spec->arena, path, whole, diagnostics, &root) && read_config(spec, root);
    buffer_fini(&place);
    json_decref(newer);
    json_decref(whole);
    json_decref(sections);
    return ok;
}
