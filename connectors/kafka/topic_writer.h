/* Writes records to partition 0 of a topic, and waits until they are there. With a transactional id each
 * write is a transaction, and opening a writer fences every earlier one of that id. Any thread may write. */
#ifndef WEIR_CONNECTORS_KAFKA_TOPIC_WRITER_H
#define WEIR_CONNECTORS_KAFKA_TOPIC_WRITER_H

#include "connectors/kafka/client.h"

struct topic_writer;

/* Borrows its arguments. `transactional_id` may be NULL. */
struct topic_writer *topic_writer_open(const struct properties *properties, const char *topic,
                                       const char *transactional_id, const struct log *log,
                                       struct error *err);
/* Accepts NULL. */
void topic_writer_close(struct topic_writer *writer);
/* Names are keys. After a failure the records may be there all the same, and every later write fails. */
bool topic_writer_write(struct topic_writer *writer, const struct property *records, size_t count,
                        struct error *err);
/* NULL, or why a write has failed. */
const struct error *topic_writer_failure(struct topic_writer *writer);

#endif
