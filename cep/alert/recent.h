/* The latest alerts of all tasks, for the API. Any thread may use it. */
#ifndef WEIR_CEP_ALERT_RECENT_H
#define WEIR_CEP_ALERT_RECENT_H

#include "base/value/wire.h"
#include "connectors/sink/sink_record.h"
#include "patterns/eval/trail.h"

struct recent;

struct recent *recent_new(void);
/* Accepts NULL, as does the next. */
void recent_free(struct recent *recent);
/* `pairs` are the alert's events, in its order. */
void recent_add(struct recent *recent, const struct record *record, const struct trail *const *pairs,
                size_t count);
/* Moves them all to the buffer, from which the second adds them to another process's. */
void recent_export(struct recent *recent, struct buffer *out);
void recent_import(struct recent *recent, struct wire *wire);
/* As /v1/alerts has them. `rule` may be NULL. */
void recent_write(struct recent *recent, const char *rule, uint64_t after, uint64_t limit,
                  struct buffer *out);

#endif
