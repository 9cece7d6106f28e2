/* The coordinator's record of the rules: what they are after every update so far, and which updates the tasks
 * still have in hand. It belongs to one thread at a time.
 *
 *     rule_registry_begin ─▶ rule_registry_change_rules, update_add_edit ─▶ rule_registry_commit ─▶
 * rule_registry_seal ─▶ (tasks) ─▶ rule_registry_applied └▶ rule_registry_abandon
 */
#ifndef WEIR_CEP_RULES_REGISTRY_H
#define WEIR_CEP_RULES_REGISTRY_H

#include <glib.h>
#include <pthread.h>

#include "cep/rules/update.h"
#include "cep/spec/setup.h"
#include "patterns/compile/ruleset.h"

struct rule_registry {
    const struct setup *setup;
    struct catalog *catalog;
    const struct active_rules *active_rules; /* The latest. */
    struct routing *routing;                 /* The latest. */
    GHashTable *declared;                    /* The latest text of each declaration, by its variable. */
    GHashTable *finished;                    /* The serials of retiring members that have nothing left. */
    GQueue pending;                          /* Updates that some task has yet to apply, by number. */
    struct update *in_force;                 /* The last with a list of active rules that all have applied. */
    uint64_t update_count;
    uint32_t serial_count;
    event_time floor;     /* No update may take effect before one that changed the rules. */
    event_time horizon;   /* No task reads a table as of an earlier time. */
    bool has_read_tables; /* The service has read the setup's tables, and will not read them whole again. */

    /* The pending updates that are sealed, by number, for the tasks. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GHashTable *sealed; /* Their links in `pending`. */
    uint64_t sealed_count;
    bool is_closed;
};

struct rule_changes {
    const struct ruleset *put; /* May be NULL. */
    const char *const *deleted;
    size_t deleted_count;
    bool drop;                             /* Versions that are replaced do not finish their matches. */
    const struct variable *const *removed; /* Params and tables. */
    size_t removed_count;
};

struct rule_registry *rule_registry_new(const struct setup *setup);
/* Accepts NULL. The tasks must have ended. */
void rule_registry_free(struct rule_registry *registry);
/* The version that starts matches, or NULL. */
const struct member *rule_registry_find(const struct rule_registry *registry, const char *rule);

struct update *rule_registry_begin(struct rule_registry *registry, event_time at, const char *origin);
/* For an update that has begun. The caller frees the result, which is of no use if there were errors. */
struct ruleset *rule_registry_compile(struct rule_registry *registry, const char *source,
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
/* Gives the committed updates their routing. Doing that once for many saves time. */
void rule_registry_seal(struct rule_registry *registry);

/* For any thread. An offer may reach a worker before its registry has the update, so this waits. NULL once
 * the registry is closed, which is for a job that has failed. */
struct update *rule_registry_offered(struct rule_registry *registry, uint64_t number);
void rule_registry_close(struct rule_registry *registry);

/* It must be sealed. */
struct update *rule_registry_pending(const struct rule_registry *registry, uint64_t number);
/* The link of the first pending update with a greater number, or NULL. It costs a step for each such update.
 */
GList *rule_registry_pending_after(const struct rule_registry *registry, uint64_t number);
/* It must have its time. */
void rule_registry_applied(struct rule_registry *registry, struct update *update);
/* Frees the rows that no task can read any more. */
void rule_registry_tidy_tables(const struct rule_registry *registry);
/* Commits an update that stops routing for members that are gone, if there is a call for one. */
void rule_registry_tidy(struct rule_registry *registry);

/* routing.c: for the members of these lists of active rules. */
struct routing *routing_new(const struct rule_registry *registry, const GPtrArray *active_lists);
void routing_release(struct routing *routing);

#endif
