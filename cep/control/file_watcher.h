/* Turns the rule files and the tables' files into updates, at the start and whenever they change. */
#ifndef WEIR_CEP_CONTROL_FILE_WATCHER_H
#define WEIR_CEP_CONTROL_FILE_WATCHER_H

#include "cep/control/last_load.h"
#include "cep/control/results.h"

struct file_watcher;

/* Borrows its arguments, and lives in the spec's arena. */
struct file_watcher *file_watcher_new(struct rule_registry *registry, struct last_load *last_load,
                                      struct results *results);
/* The job must not start with the rows of any other file than the one that the spec names for this table. */
void file_watcher_require_table(struct file_watcher *watcher, size_t table);

/* These two are for the start. After a restore, a file that is refused is reported and leaves the
 * checkpoint's contents in force. */
bool file_watcher_load_rules(struct file_watcher *watcher, bool is_restored, struct diagnostics *diagnostics);
bool file_watcher_load_tables(struct file_watcher *watcher, struct error *err);
/* Commits what has changed on disk. With `force` it reads the rule files even if they look the same. */
void file_watcher_poll(struct file_watcher *watcher, bool force);

#endif
