#include "connectors/format/format.h"

const struct format json_format = {.names = {"json", "jsonl", "ndjson"}};

const struct format *const named_formats[FORMATS_MAX] = {&json_format, &csv_format, &text_format};
const char format_choices[] = "json|csv|text";

const struct format *format_named(struct text name) {
    for (const struct format *const *format = named_formats; *format; format++) {
        for (size_t i = 0; i < FORMAT_NAMES_MAX; i++) {
            if ((*format)->names[i] && text_is_like(name, (*format)->names[i])) return *format;
        }
    }
    return NULL;
}
