/* The inside of the rule registry, for the files that implement it. */
#ifndef WEIR_CEP_RULES_REGISTRY_STATE_H
#define WEIR_CEP_RULES_REGISTRY_STATE_H

#include <pthread.h>

#include "cep/rules/registry.h"

struct rule_registry {
    const struct job_spec *spec;
    struct catalog *catalog;
    const struct active_rules *active_rules; /* The latest. */
    struct routing *routing;                 /* The latest. */
    GHashTable *declared;                    /* The latest text of each declaration, by its variable. */
    GHashTable *finishing;   /* For an old version's serial, how many tasks have nothing left of it. */
    GHashTable *finished;    /* The serials for which all have. */
    GQueue pending;          /* By number. */
    struct update *in_force; /* The last with a list of active rules that all have applied. */
    uint64_t update_count;
    uint32_t serial_count;
    event_time not_before; /* No update may take effect before one that changed the rules. */
    event_time horizon;    /* No task reads a table as of an earlier time. */
    bool is_live;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    GHashTable *sealed; /* The pending updates that the tasks may see, by number. */
    uint64_t sealed_count;
    bool is_closed;
};

/* For the rules that are in force, and those of every pending update. */
struct routing *routing_new(const struct rule_registry *registry);
void routing_release(struct routing *routing);

#endif
