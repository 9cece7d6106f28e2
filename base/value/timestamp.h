/* Reads the times that producers write: RFC 3339 and its everyday spellings, epoch numbers, or a given
 * format. */
#ifndef WEIR_BASE_VALUE_TIMESTAMP_H
#define WEIR_BASE_VALUE_TIMESTAMP_H

#include "base/memory/arena.h"
#include "base/report/error.h"
#include "base/value/value.h"

enum { TIME_BYTES_MAX = 127 }; /* Of a format, and of a text that is read by one. */

struct zone;

/* Zeroed, it reads the usual spellings, in UTC where they name no zone. */
struct time_style {
    const char *format; /* As strptime, plus %f for the digits of a fraction. */
    struct zone *zone;
    event_time
        written_by; /* A time with no year lies in the twelve months up to a day after this. Zero is now. */
};

/* Times run from 1678 to 2199, which leaves room to add any duration. */
enum timestamp_result { TIMESTAMP_OK, TIMESTAMP_UNREADABLE, TIMESTAMP_TOO_EARLY, TIMESTAMP_TOO_LATE };

/* The two readings differ only for a local time that occurs twice, because the clocks were put back. */
struct timestamp {
    event_time earlier, later;
    bool is_epoch;
};

/* Remembers a day on which a zone's offset does not change, as asking the zone is slow. Starts zeroed. */
struct zone_day {
    const struct zone *zone;
    int64_t day;
    long offset_seconds;
};

/* `name` is from the tz database, or an offset such as +02:00. */
bool time_style_set_zone(struct time_style *style, struct arena *arena, const char *name, struct error *err);
/* Borrows `format`, and refuses one that cannot give a full time. */
bool time_style_set_format(struct time_style *style, const char *format, struct error *err);

/* What the zone's clocks show, as seconds since 1970. NULL is UTC. */
int64_t time_local_seconds(struct zone *zone, event_time time);
enum timestamp_result timestamp_parse(const struct time_style *style, struct zone_day *day,
                                      struct value value, struct timestamp *stamp);
/* The same for a time that stands alone, in a usual spelling. On failure, `time` stays as it is. */
bool timestamp_read(struct value value, event_time *time);

#endif
