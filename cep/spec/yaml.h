/* Reads typed values from a YAML file, and reports each mistake at its place. A getter that finds a mistake
 * reports it and returns what it would for a missing value, so that one run shows them all. */
#ifndef WEIR_CEP_SPEC_YAML_H
#define WEIR_CEP_SPEC_YAML_H

#include "base/memory/arena.h"
#include "base/report/diagnostics.h"
#include "base/time/event_time.h"

struct json_t;

struct yaml {
    struct arena *arena; /* Holds the document, and every string that is returned. */
    struct diagnostics *diagnostics;
    struct source source; /* For showing: the values of secrets are blanked. */
    const char *home;     /* The file that paths are relative to. */
    bool is_json;         /* From setting_as_written(), so null is an empty value. */
};

struct setting {
    struct yaml *yaml;
    struct fy_node *node; /* NULL if it is missing or empty. */
    const char *name;
    struct span name_span, span;
};

/* Fills `root`. */
bool yaml_load(struct yaml *yaml, const char *path, struct setting *root);
/* The same for what setting_as_written() has made of the file at `home`. */
bool yaml_load_json(struct yaml *yaml, const char *home, const struct json_t *json, struct setting *root);
/* Returns false. The format is as for diagnose_error(). */
bool setting_fail(struct setting setting, struct span span, const char *format, ...) PRINTF_LIKE(3, 4);

/* Visits the pairs of a mapping. `cursor` starts as NULL. */
bool setting_next_pair(struct setting mapping, void **cursor, struct setting *pair);
/* Visits the items of a list. Anything else is a list of itself. */
bool setting_next_item(struct setting list, void **cursor, struct setting *item);
/* Reports the keys that are not among `names`, which ends in NULL. */
void setting_allow(struct setting mapping, const char *const *names);
struct setting setting_get(struct setting mapping, const char *name);

/* With each ${NAME} read from the environment. NULL if it is missing. */
const char *setting_string(struct setting setting);
/* Relative to the YAML file. */
const char *setting_path(struct setting setting);
/* The index in `choices`, which ends in NULL, or `otherwise`. */
int setting_choice(struct setting setting, const char *const *choices, int otherwise);
/* `endless` is the word for TIME_MAX, or NULL. */
event_time setting_duration(struct setting setting, const char *endless, event_time otherwise);
/* A number of bytes, with KiB, MiB or GiB. */
size_t setting_size(struct setting setting, size_t otherwise);
/* A plain scalar is a number, true, false or null where JSON would read it so. */
struct json_t *setting_json(struct setting setting);
/* With every scalar as a string, and ${NAME} left in it. */
struct json_t *setting_as_written(struct setting setting);
/* Whether it is a single value, and not a list or a mapping. */
bool setting_is_scalar(struct setting setting);
/* A path relative to the YAML file. */
const char *yaml_path(const struct yaml *yaml, const char *path);
uint64_t setting_number(struct setting setting, uint64_t least, uint64_t most, uint64_t otherwise);

#endif
