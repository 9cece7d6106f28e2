/* Loads whole tables, from files and topics. */
#ifndef WEIR_CEP_UPDATES_TABLE_LOADER_H
#define WEIR_CEP_UPDATES_TABLE_LOADER_H

#include "cep/rules/registry.h"

/* Gathers an edition, and keeps a copy of it for the history, if there is one. */
struct table_loader {
    const struct rule_registry *registry;
    const struct variable *table;
    struct edition *edition;
    struct buffer key, cells;
    FILE *copy;
    char *copy_path;
    FILE *spool; /* For a partitioned table, whose edition gets only this host's rows. */
    char *spool_path;
    uint64_t digest, rejected, bytes;
    struct log_limit limit;
};

void count_rejected_row(struct meters *meters, const struct variable *table);

void table_loader_init(struct table_loader *loader, const struct rule_registry *registry,
                       const struct variable *table);
/* The JSON is a row, or a string that is the key of a row to remove. A bad one is reported, and costs no
 * other. */
void table_loader_add(struct table_loader *loader, struct text json, const char *label, uint64_t place);
/* Reads CSV, a plain list of keys or JSON Lines, by the file's extension. */
bool table_loader_read(struct table_loader *loader, const char *path, struct error *err);
/* After the last row. False if every row was rejected, or the other hosts could not be given them. */
bool table_loader_end(struct table_loader *loader, const char *source, struct error *err);
/* True, with a request for a new layout, if it is too large to broadcast. It must then be discarded. */
bool table_loader_outgrows(const struct table_loader *loader);
/* Gives the edition to the update, or discards it if that is NULL. */
void table_loader_finish(struct table_loader *loader, struct update *update);

#endif
