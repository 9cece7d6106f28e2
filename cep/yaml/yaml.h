/* Reads typed values from a YAML file, and reports each mistake at its place. A getter that finds a mistake
 * reports it and returns what it would for a missing value, so that one run shows them all. */
#ifndef WEIR_CEP_YAML_YAML_H
#define WEIR_CEP_YAML_YAML_H

#include "base/memory/arena.h"
#include "base/report/diagnostics.h"
#include "base/time/event_time.h"

/* A list of strings that ends in NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct json_t;

struct yaml {
    struct arena *arena; /* Holds the document, and every string that is returned. */
    struct diagnostics *diagnostics;
    struct source source; /* For showing: the values of secrets are blanked. */
    const char *home;     /* The file that paths are relative to. */
    bool is_json;         /* From setting_json(), so null is an empty value. */
};

struct setting {
    struct yaml *yaml;
    struct fy_node *node; /* NULL if it is missing or empty. */
    const char *name;
    struct span name_span, span;
};

/* Fills `root`. */
bool yaml_load(struct arena *arena, const char *path, struct diagnostics *diagnostics, struct setting *root);
/* The same for what setting_json() has made of the file at `home`. */
bool yaml_load_json(struct arena *arena, const char *home, const struct json_t *json,
                    struct diagnostics *diagnostics, struct setting *root);
/* Points at the value, and returns false. The format is as for diagnose_error(). */
bool setting_fail(struct setting setting, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same setting, for a mistake that is to point at its key. */
struct setting setting_key(struct setting setting);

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
bool setting_bool(struct setting setting, bool otherwise);
/* `endless` is the word for TIME_MAX, or NULL. */
event_time setting_duration(struct setting setting, const char *endless, event_time otherwise);
/* A number of bytes, with KiB, MiB or GiB. */
size_t setting_size(struct setting setting, size_t otherwise);
/* The JSON of a number, a truth value or null, in any of YAML's spellings. NULL for anything else. */
const char *setting_literal(struct setting setting);
/* Which plain scalars are not strings: none, those that JSON spells so, or those that YAML does. */
enum literal_spellings { NO_LITERALS, JSON_LITERALS, YAML_LITERALS };
/* It leaves each ${NAME} as it is written. */
struct json_t *setting_json(struct setting setting, enum literal_spellings literals);
/* Whether it is a single value, and not a list or a mapping. */
bool setting_is_scalar(struct setting setting);
/* A path relative to the YAML file. */
const char *yaml_path(const struct yaml *yaml, const char *path);
uint64_t setting_number(struct setting setting, uint64_t least, uint64_t most, uint64_t otherwise);

/* Such as "a, b or c", for a message. */
const char *words_join(struct arena *arena, const char *const *words, const char *last_separator);

#endif
