/* Finds an event's time among its fields, and settles a local time that autumn repeats. */
#ifndef WEIR_CONNECTORS_SOURCE_TIMES_H
#define WEIR_CONNECTORS_SOURCE_TIMES_H

#include "connectors/format/decoder.h"
#include "connectors/source/stream.h"

/* It belongs to one task, and starts zeroed. */
struct time_finder {
    const struct stream *stream;     /* The one that the slots are for. */
    uint32_t slots[TIME_FIELDS_MAX]; /* A field that the stream names fills them all. */
    struct zone_day day;
};

struct found_time {
    struct value value; /* Null if the event has no time field. */
    enum timestamp_result result;
    struct timestamp stamp;
};

/* For the event that the decoder has just read. Of several fields it takes the first that holds a time after
 * 1980, or else the first date, or else the first number. Names in lower case come before the others. */
void time_find(struct time_finder *finder, const struct stream *stream, struct decoder *decoder,
               const struct decoded *event, struct found_time *found);

/* Takes the earlier reading of a repeated time, unless that would put the partition's times out of order. It
 * notes the choice in the timeline, for the sake of the next. `now` is TIME_MAX in a replay. */
event_time time_settle(struct timestamp stamp, struct timeline *timeline, const struct time_policy *policy,
                       event_time now);

#endif
