#include "cep/rules/json.h"

#include <glib.h>
#include <inttypes.h>

json_t *json_of_time(event_time time) {
    struct buffer text = {0};
    if (time != TIME_MIN) time_format(&text, time);
    json_t *json = text.size ? json_stringn(text.data, text.size) : json_null();
    buffer_fini(&text);
    return json;
}

json_t *json_of_string(const char *string) {
    char *valid = g_utf8_make_valid(string, -1);
    json_t *json = json_string(valid);
    g_free(valid);
    return json;
}

json_t *json_of_version(const struct rule *rule) {
    return json_sprintf("%016" PRIx64, rule->version);
}
