#include "cep/cli/testing/case.h"

#include <sys/mman.h>

#include "cep/rules/json.h"

enum { REPEATS_MAX = 1000000 };
static const char TIME_FIELD[] = "@timestamp";

/* Returns the path under which a job can read it. */
static const char *add_file(struct test_case *test) {
    FILE *file = fdopen(memfd_create("weir-test", MFD_CLOEXEC), "w");
    INVARIANT(file);
    g_ptr_array_add(test->files, file);
    return arena_printf(test->spec.arena, "/proc/self/fd/%d", fileno(file));
}

static FILE *file_of_stream(struct test_case *test, const char *name) {
    bool is_new = !spec_find_stream(&test->spec, name);
    struct stream *stream = spec_stream(&test->spec, name);
    if (is_new) spec_add_file(&test->spec, stream, add_file(test));
    return g_ptr_array_index(test->files, 1 + stream->index);
}

/* The key of an item: TIME [NAME] [xCOUNT [every DURATION]] */
struct heading {
    event_time time, every;
    const char *name;
    guint64 count;
};

static bool read_heading(const struct test_case *test, struct setting pair, struct heading *heading) {
    char **words = g_regex_split_simple(" +", pair.name, 0, 0), **word = words;
    *heading = (struct heading){.every = SECOND, .count = 1};
    bool ok = *word && duration_parse(text_of(*word++), &heading->time);
    if (ok && *word && !g_regex_match_simple("^x\\d+$", *word, 0, 0))
        heading->name = arena_printf(test->spec.arena, "%s", *word++);
    if (ok && *word && **word == 'x')
        ok = g_ascii_string_to_unsigned(*word++ + 1, 10, 1, REPEATS_MAX, &heading->count, NULL);
    if (ok && *word)
        ok = strcmp(*word, "every") == 0 && word[1] && duration_parse(text_of(word[1]), &heading->every) &&
             !word[2];
    g_strfreev(words);
    heading->time = time_add(test->start, heading->time);
    return ok ||
           setting_fail(
               setting_key(pair),
               "this is not a time and a name\nwrite `90s auth`, or to repeat it `90s auth x5 every 2s`");
}

static bool read_item(const struct test_case *test, struct setting item, struct heading *heading,
                      json_t **value) {
    struct setting pair = {.yaml = item.yaml,
                           .name = setting_is_scalar(item) ? setting_string(item) : NULL,
                           .name_span = item.span};
    struct setting second;
    void *cursor = NULL;
    if ((!pair.name && !setting_next_pair(item, &cursor, &pair)) || !read_heading(test, pair, heading))
        return false;
    if (cursor && setting_next_pair(item, &cursor, &second))
        setting_fail(setting_key(second), "this belongs to the item above\nstart its line with a dash");
    if (heading->time > test->spec.to) setting_fail(setting_key(pair), "this is later than `until`");
    *value = pair.node ? setting_json(pair, JSON_LITERALS) : json_object();
    return true;
}

static void add_events(struct test_case *test, struct setting item) {
    struct heading heading;
    json_t *event = NULL;
    if (!read_item(test, item, &heading, &event)) return;
    bool is_update = heading.name && strcmp(heading.name, "update") == 0;
    FILE *file = is_update ? g_ptr_array_index(test->files, 0)
                           : file_of_stream(test, heading.name ? heading.name : "events");
    if (!json_is_object(event)) setting_fail(item, "an event is a mapping\nwrite `0s auth: {user: u1}`");
    for (; heading.count-- && json_is_object(event); heading.time = time_add(heading.time, heading.every)) {
        json_object_set_new(event, is_update ? "at" : TIME_FIELD, json_of_time(heading.time));
        json_dumpf(event, file, JSON_COMPACT);
        fputc('\n', file);
    }
    json_decref(event);
}

static void add_rows(struct test_case *test, struct setting tables) {
    struct setting table, row;
    for (void *cursor = NULL; setting_next_pair(tables, &cursor, &table);) {
        for (void *inner = NULL; setting_next_item(table, &inner, &row);) {
            json_t *update = json_pack("{ss ss so}", "op", "upsert", "table", table.name, "row",
                                       setting_json(row, JSON_LITERALS));
            json_dumpf(update, g_ptr_array_index(test->files, 0), JSON_COMPACT);
            fputc('\n', g_ptr_array_index(test->files, 0));
            json_decref(update);
        }
    }
}

static void add_alerts(struct test_case *test, struct setting item) {
    struct heading heading;
    json_t *value = NULL;
    if (!read_item(test, item, &heading, &value)) return;
    for (; heading.count--; heading.time = time_add(heading.time, heading.every)) {
        json_t *alert = json_pack("{so ss* ss}", "time", json_of_time(heading.time), "rule", heading.name,
                                  "kind", "match");
        if (json_object_update(alert, value)) json_object_set(alert, "message", value);
        json_array_append_new(test->expected, alert);
    }
    json_decref(value);
}

static void read_times(struct test_case *test, struct setting start, struct setting until) {
    const char *text = setting_string(start);
    if (!timestamp_read(value_of_text(VALUE_STRING, text_of(text ? text : "2026-01-05T12:00:00Z")),
                        &test->start)) {
        setting_fail(start, "this is not a time\nwrite 2026-01-05T12:00:00Z");
    }
    test->spec.to = time_add(test->start, setting_duration(until, NULL, TIME_MAX));
    test->spec.drain = !until.node;
}

static void read_lateness(struct test_case *test, struct setting lateness, struct setting unplaced) {
    event_time duration = setting_duration(lateness, NULL, TIME_MAX);
    for (size_t i = 0; i < test->spec.stream_count; i++) test->spec.streams[i]->policy.lateness = duration;
    test->has_lateness = lateness.node != NULL;
    test->unplaced = setting_number(unplaced, 0, UINT32_MAX, 0);
    if (test->unplaced && !test->has_lateness)
        setting_fail(setting_key(unplaced),
                     "without `lateness` the events are sorted, and none is late\nadd `lateness: 2s`");
}

void test_case_read(struct test_case *test, struct setting file, struct setting setting) {
    struct setting item, alerts = setting_get(setting, "alerts");
    struct job_spec *spec = &test->spec;
    setting_allow(setting,
                  WORDS("name", "start", "until", "lateness", "tables", "events", "alerts", "unplaced"));
    *test = (struct test_case){.name = setting_string(setting_get(setting, "name")),
                               .files = g_ptr_array_new(),
                               .expected = json_array()};
    job_spec_init(spec, false);
    spec->parallelism = 1;
    spec->control_file = add_file(test);
    spec->control_name = "updates";
    spec->is_test = true;
    spec_add_sink(spec, "alerts", NULL);
    for (void *cursor = NULL; setting_next_item(setting_get(file, "rules"), &cursor, &item);)
        spec_add_rule_path(spec, setting_path(item));
    read_times(test, setting_get(setting, "start"), setting_get(setting, "until"));
    add_rows(test, setting_get(file, "tables"));
    add_rows(test, setting_get(setting, "tables"));
    for (void *cursor = NULL; setting_next_item(setting_get(setting, "events"), &cursor, &item);)
        add_events(test, item);
    read_lateness(test, setting_get(setting, "lateness"), setting_get(setting, "unplaced"));
    for (void *cursor = NULL; setting_next_item(alerts, &cursor, &item);) add_alerts(test, item);
    if (!spec->file_count || !alerts.node || !test->name)
        setting_fail(setting_get(setting, "name"),
                     "a test needs `name`, `events` and `alerts`\nif no alert may come, write `alerts: []`");
    for (guint i = 0; i < test->files->len; i++) fflush(g_ptr_array_index(test->files, i));
}

void test_case_fini(struct test_case *test) {
    for (guint i = 0; i < test->files->len; i++) fclose(g_ptr_array_index(test->files, i));
    g_ptr_array_unref(test->files);
    json_decref(test->expected);
    job_spec_fini(&test->spec);
}

/* An object need have only the wanted members. 42, 42.0 and "42" are alike. */
static bool fits(json_t *got, json_t *wanted) {
    if (json_is_object(wanted)) {
        for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at)) {
            if (!fits(json_object_get(got, json_object_iter_key(at)), json_object_iter_value(at)))
                return false;
        }
        return json_is_object(got);
    }
    if (!json_is_number(wanted) || json_is_array(got)) return json_equal(got, wanted);
    char *end = "";
    double number =
        json_is_string(got) ? g_ascii_strtod(json_string_value(got), &end) : json_number_value(got);
    return (json_is_number(got) || json_is_string(got)) && !*end && number == json_number_value(wanted);
}

static void add_difference(const struct test_case *test, GPtrArray *differences, const char *label,
                           json_t *alert) {
    static const char *const unshown[] = {"time", "rule", "id", "incident", "version", "retracts", "events"};
    struct buffer line = {0};
    event_time time = 0;
    const char *rule = json_string_value(json_object_get(alert, "rule")),
               *written = json_string_value(json_object_get(alert, "time"));
    timestamp_read(value_of_text(VALUE_STRING, text_of(written ? written : "")), &time);
    buffer_printf(&line, "%-11s ", label);
    duration_format(&line, time_add(time, -test->start));
    buffer_printf(&line, " %s: ", rule ? rule : "");
    for (size_t i = 0; i < COUNT_OF(unshown); i++) json_object_del(alert, unshown[i]);
    char *rest = json_dumps(alert, JSON_REAL_PRECISION(15));
    g_ptr_array_add(differences, g_strconcat(buffer_string(&line), rest, NULL));
    free(rest);
    buffer_fini(&line);
}

void test_case_judge(const struct test_case *test, FILE *alerts, GPtrArray *differences) {
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, alerts) > 0;) {
        json_t *alert = json_loads(line, JSON_ALLOW_NUL, NULL);
        bool is_late = json_object_get(alert, "late");
        json_object_set_new(alert, "late", json_boolean(is_late)); /* So that a test can ask for `false`. */
        size_t index = SIZE_MAX,
               most_said = 0; /* The most particular goes first, which leaves the looser for others. */
        for (size_t i = 0; i < json_array_size(test->expected); i++) {
            json_t *wanted = json_array_get(test->expected, i);
            size_t said = fits(alert, wanted) ? json_dumpb(wanted, NULL, 0, 0) : 0;
            if (said <= most_said) continue;
            most_said = said;
            index = i;
        }
        if (!is_late) json_object_del(alert, "late");
        if (json_array_remove(test->expected, index)) add_difference(test, differences, "unexpected:", alert);
        json_decref(alert);
    }
    for (size_t i = 0; i < json_array_size(test->expected); i++)
        add_difference(test, differences, "missing:", json_array_get(test->expected, i));
    free(line);
}
