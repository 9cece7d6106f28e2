/* Writes JSON records to partition 0 of a topic, and waits until they are there. With a transactional id each
 * write is a transaction, and opening a writer fences every earlier one with that id. Any thread may write.
 */
#ifndef WEIR_CONNECTORS_KAFKA_TOPIC_WRITER_H
#define WEIR_CONNECTORS_KAFKA_TOPIC_WRITER_H

#include <jansson.h>

#include "connectors/kafka/client.h"

struct topic_writer;

/* Borrows its arguments. `transactional_id` may be NULL. If this fails, so does every write. */
struct topic_writer *topic_writer_open(const struct properties *properties, const char *topic,
                                       const char *transactional_id, const struct log *log);
void topic_writer_close(struct topic_writer *writer);
/* Takes over an object, and writes each member as a record under its name. After a failure the records may be
 * there all the same, and every later write fails. `err` may be NULL. */
bool topic_writer_write(struct topic_writer *writer, json_t *records, struct error *err);
/* NULL, or why a write has failed. */
const struct error *topic_writer_failure(struct topic_writer *writer);

#endif
