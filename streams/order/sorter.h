/* Holds records, and yields them in order. Past a budget of memory it moves them to sorted runs on disk, so
 * any amount of input, in any order, costs bounded memory and O(n log n) time. A sorter belongs to one task.
 */
#ifndef WEIR_STREAMS_ORDER_SORTER_H
#define WEIR_STREAMS_ORDER_SORTER_H

#include "base/report/error.h"
#include "streams/api/record.h"

struct sorter;

struct sorter *sorter_new(size_t bytes_max);
/* Accepts NULL. */
void sorter_free(struct sorter *sorter);
/* Copies the record, which must not be before a limit that has been given. */
void sorter_add(struct sorter *sorter, const struct record *record);
/* The earliest record if its time is before `limit`, or NULL. It lasts until the next call of this function.
 */
const struct record *sorter_next(struct sorter *sorter, event_time limit);
/* The same for up to SORTER_GROUP records, which last until the next call of either. Returns their number. */
enum { SORTER_GROUP = 32 };
size_t sorter_next_group(struct sorter *sorter, event_time limit, const struct record **records);
/* Every record that it holds, in no order. */
void sorter_visit(struct sorter *sorter, void (*visit)(void *context, const struct record *record),
                  void *context);
/* TIME_MAX if it is empty. */
event_time sorter_earliest(const struct sorter *sorter);
/* NULL, or what went wrong with the disk. After that, the sorter neither keeps nor yields anything. */
const struct error *sorter_failure(const struct sorter *sorter);

#endif
