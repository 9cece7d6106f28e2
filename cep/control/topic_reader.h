/* Turns the records of the control topic and of the tables' topics into updates. */
#ifndef WEIR_CEP_CONTROL_TOPIC_READER_H
#define WEIR_CEP_CONTROL_TOPIC_READER_H

#include "cep/control/last_load.h"
#include "cep/control/results.h"
#include "cep/state/summary.h"

struct topic_reader;

/* Borrows its arguments. `gaps` counts the times that records may have been lost. */
struct topic_reader *topic_reader_new(struct rule_registry *registry, struct last_load *last_load,
                                      struct results *results, _Atomic uint64_t *gaps);
void topic_reader_free(struct topic_reader *reader);
/* Connects, if the spec has such topics, and reads them to their ends. `restored` may be NULL. It gives up
 * if `cancel_fd`, which may be -1, becomes readable. */
bool topic_reader_start(struct topic_reader *reader, const struct checkpoint *restored,
                        const struct summary *summary, int cancel_fd, struct error *err);

/* Commits some of what has arrived. True if there may be more. */
bool topic_reader_poll(struct topic_reader *reader);
/* Readable when something may have arrived, or -1. */
int topic_reader_fd(const struct topic_reader *reader);
void topic_reader_update_meters(struct topic_reader *reader);
/* Adds its positions to the checkpoint, and sets its member of the summary. */
void topic_reader_save(const struct topic_reader *reader, struct checkpoint *checkpoint,
                       struct summary *summary);

#endif
