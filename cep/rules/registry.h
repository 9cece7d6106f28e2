/* The rule registry: the rules, params and tables as they are after every update so far, and the updates that
 * some task has yet to apply. It belongs to one thread at a time.
 *
 * An update is begun, filled, and then committed or abandoned. Sealing makes the committed ones visible to
 * the tasks. An update is *pending* from its commit until all tasks have applied it. */
#ifndef WEIR_CEP_RULES_REGISTRY_H
#define WEIR_CEP_RULES_REGISTRY_H

#include "cep/rules/update.h"
#include "cep/spec/job_spec.h"
#include "patterns/compile/ruleset.h"

struct rule_registry;

struct rule_changes {
    const struct ruleset *put; /* May be NULL. */
    const char *const *deleted;
    size_t deleted_count;
    bool drop;                             /* Versions that are replaced do not finish their matches. */
    const struct variable *const *removed; /* Params and tables. */
    size_t removed_count;
};

struct rule_registry *rule_registry_new(const struct job_spec *spec);
/* Accepts NULL. The tasks must have ended. */
void rule_registry_free(struct rule_registry *registry);
/* From now on, the spec's tables are not read whole again, so a change that needs that is refused. */
void rule_registry_go_live(struct rule_registry *registry);

/* ---- What is in force after the last update. */

const struct job_spec *rule_registry_spec(const struct rule_registry *registry);
struct catalog *rule_registry_catalog(const struct rule_registry *registry);
const struct active_rules *rule_registry_rules(const struct rule_registry *registry);
/* The version that starts matches, or NULL. */
const struct member *rule_registry_find(const struct rule_registry *registry, const char *rule);
/* The text that last declared a param or table, or "". */
const char *rule_registry_declaration(const struct rule_registry *registry, const struct variable *variable);
void rule_registry_set_declaration(struct rule_registry *registry, const struct variable *variable,
                                   struct text text);

/* ---- Making an update. */

/* No later update may take effect before `time`. Returns the earliest time that one may. */
event_time rule_registry_not_before(struct rule_registry *registry, event_time time);
struct update *rule_registry_begin(struct rule_registry *registry, event_time at, const char *origin);
/* For an update that has begun. The caller frees the result, which is of no use if there were errors. */
struct ruleset *rule_registry_compile(struct rule_registry *registry, const char *source,
                                      struct diagnostics *diagnostics);
/* Reports each `from` that names no stream of the spec. In the service that is an error. A replay often has
 * only some of the streams, so there it is one only if no rule has anything to read. */
void rules_check_streams(const struct job_spec *spec, const struct ruleset *rules,
                         struct diagnostics *diagnostics);
/* Reports what putting the source would, and changes nothing. If there is no error, it lets `look` see the
 * rules. */
void rule_registry_try(struct rule_registry *registry, const char *source, struct diagnostics *diagnostics,
                       void (*look)(void *context, const struct ruleset *rules), void *context);
/* If it succeeds, the update must be committed. */
bool rule_registry_change_rules(struct rule_registry *registry, struct update *update,
                                const struct rule_changes *changes, struct diagnostics *diagnostics);
void rule_registry_commit(struct rule_registry *registry, struct update *update);
/* If the last two updates only change rows, and are due at the same time, the earlier takes the later one in.
 * That makes a burst of rows cost little more than the rows. `message` is the text of the later, which is
 * freed. */
void rule_registry_merge_rows(struct rule_registry *registry, struct text message);
void rule_registry_abandon(struct rule_registry *registry, struct update *update);
/* Gives the committed updates their routing, and returns the latest. Doing that once for many saves time. */
const struct routing *rule_registry_seal(struct rule_registry *registry);

/* ---- Pending updates. */

/* Of the last that was committed. They count from 1. */
uint64_t rule_registry_last_number(const struct rule_registry *registry);
/* For any thread. An offer may reach a worker before its registry has the update, so this waits. NULL once
 * the registry is closed, which is for a job that has failed. */
struct update *rule_registry_offered(struct rule_registry *registry, uint64_t number);
void rule_registry_close(struct rule_registry *registry);

/* It must be sealed. */
struct update *rule_registry_pending(const struct rule_registry *registry, uint64_t number);
/* The first with a greater number, or NULL; update_next() gives the rest. It costs a step for each of them.
 */
struct update *rule_registry_pending_after(const struct rule_registry *registry, uint64_t number);
/* The rules once the pending updates up to that number are applied. NULL before the first update. */
const struct active_rules *rule_registry_rules_after(const struct rule_registry *registry, uint64_t number);
/* It must have its time. */
void rule_registry_applied(struct rule_registry *registry, struct update *update);
/* One match task has no match left of the old version with this serial. */
void rule_registry_finished(struct rule_registry *registry, uint32_t serial);
/* Frees the rows that no task can read any more. */
void rule_registry_free_old_rows(const struct rule_registry *registry);
/* Commits an update that stops routing for versions that have finished, if there are any. */
void rule_registry_drop_finished(struct rule_registry *registry);

#endif
