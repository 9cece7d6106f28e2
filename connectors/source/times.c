#include "connectors/source/times.h"

/* 1980. A smaller number is more likely a duration or a count than a time. */
static const event_time PLAUSIBLE_FROM = INT64_C(315532800) * SECOND;
/* A step back that is this small is disorder, and not the clocks being put back. */
static const event_time DISORDER_MIN = MINUTE, DISORDER_MAX = 20 * MINUTE;

enum quality { ABSENT, UNREADABLE, OUT_OF_RANGE, SMALL_NUMBER, OLD_DATE, PLAUSIBLE };

struct search {
    struct time_finder *finder;
    struct found_time *best;
    size_t place; /* That of the best in the order of preference. */
};

static enum quality quality_of(const struct found_time *found) {
    if (found->result == TIMESTAMP_OK)
        return found->stamp.earlier >= PLAUSIBLE_FROM ? PLAUSIBLE
               : found->stamp.is_epoch                ? SMALL_NUMBER
                                                      : OLD_DATE;
    if (found->value.type == VALUE_NULL) return ABSENT;
    return found->result == TIMESTAMP_UNREADABLE ? UNREADABLE : OUT_OF_RANGE;
}

static void read_value(struct time_finder *finder, struct value value, struct found_time *found) {
    found->value = value;
    found->result = timestamp_parse(&finder->stream->time_style, &finder->day, value, &found->stamp);
}

static void offer(struct search *search, struct value value, size_t place) {
    struct found_time other;
    read_value(search->finder, value, &other);
    enum quality quality = quality_of(&other), best = quality_of(search->best);
    if (quality < best || (quality == best && place >= search->place)) return;
    *search->best = other;
    search->place = place;
}

/* TIME_FIELDS_MAX unless it is one of the usual names, in another letter case. */
static size_t usual_place(struct text name) {
    size_t place = 0;
    while (place < TIME_FIELDS_MAX &&
           (!text_is_like(name, usual_time_fields[place]) || text_is(name, usual_time_fields[place])))
        place++;
    return place;
}

static bool is_usual(struct text name) {
    return name.size && ((*name.data | ' ') == 't' || *name.data == '@') &&
           usual_place(name) < TIME_FIELDS_MAX;
}

static void offer_member(void *search, struct text name, struct value value) {
    offer(search, value, TIME_FIELDS_MAX + usual_place(name));
}

/* This and the next are out of line, so that the usual event costs few registers. */
__attribute__((noinline)) static void use_stream(struct time_finder *finder, const struct stream *stream,
                                                 const struct decoder *decoder) {
    const char *names[TIME_FIELDS_MAX];
    size_t count = stream_time_fields(stream, names);
    finder->stream = stream;
    for (size_t i = 0; i < TIME_FIELDS_MAX; i++) finder->slots[i] = decoder_slot(decoder, names[i % count]);
}

__attribute__((noinline)) static void find_better(struct time_finder *finder, struct decoder *decoder,
                                                  const struct decoded *event, struct found_time *found) {
    struct search search = {finder, found, 0};
    for (size_t place = 1; place < TIME_FIELDS_MAX; place++)
        offer(&search, event->slots[finder->slots[place]], place);
    if (quality_of(found) != PLAUSIBLE) decoder_visit(decoder, event, is_usual, offer_member, &search);
}

void time_find(struct time_finder *finder, const struct stream *stream, struct decoder *decoder,
               const struct decoded *event, struct found_time *found) {
    if (stream != finder->stream) use_stream(finder, stream, decoder);
    const struct value *first = &event->slots[finder->slots[0]];
    for (size_t i = 1; i < TIME_FIELDS_MAX && first->type == VALUE_NULL; i++)
        first = &event->slots[finder->slots[i]];
    read_value(finder, *first, found);
    if ((found->result != TIMESTAMP_OK || found->stamp.earlier < PLAUSIBLE_FROM) && !stream->time_field)
        find_better(finder, decoder, event, found);
}

event_time time_settle(struct timestamp stamp, struct timeline *timeline, const struct time_policy *policy,
                       event_time now) {
    event_time reached = time_max(timeline->newest, timeline->watermark), shift = stamp.later - stamp.earlier;
    event_time disorder = policy->lateness == TIME_MAX
                              ? DISORDER_MIN
                              : time_min(time_max(policy->lateness, DISORDER_MIN), DISORDER_MAX);
    /* A live partition that has had no event is taken to be current. */
    bool is_second = reached == TIME_MIN ? now > stamp.later - shift / 2 && now < stamp.later + shift
                                         : stamp.earlier + disorder < reached;
    event_time time = is_second && stamp.later - shift / 2 < now ? stamp.later : stamp.earlier;
    if (time <= now) timeline->newest = time_max(timeline->newest, time);
    return time;
}
