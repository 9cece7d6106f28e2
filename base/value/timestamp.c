#include "base/value/timestamp.h"

#include <glib.h>
#include <limits.h>
#include <math.h>
#include <time.h>

#include "base/value/number.h"

enum { NO_YEAR = -400 };
static const int64_t SECONDS_MIN = INT64_C(-9214560000), SECONDS_LIMIT = INT64_C(7258118400);

/* Windows counts in 100 ns from 1601. As nanoseconds from 1970, these numbers would lie in 1973 to 1976. */
static const int64_t FILE_TIME_MIN = INT64_C(116000000000000000), FILE_TIME_MAX = INT64_C(200000000000000000),
                     FILE_TIME_OF_1970 = INT64_C(116444736000000000);

/* A reading of a clock on the wall, and of its offset from UTC if the text gave one. */
struct civil {
    int year, month, day, hour, minute, second;
    int64_t nanoseconds;
    bool has_offset;
    long offset_seconds;
};

struct cursor {
    const char *at, *end;
};

static void release_zone(void *zone) {
    g_time_zone_unref(zone);
}

bool time_style_set_zone(struct time_style *style, struct arena *arena, const char *name, struct error *err) {
    GTimeZone *zone = g_time_zone_new_identifier(name);
    if (!zone)
        return error_set(err, "unknown time zone `%s`; write a name such as Europe/Berlin, or +02:00", name);
    arena_own(arena, zone, release_zone);
    style->zone = (struct zone *)zone;
    return true;
}

static enum timestamp_result in_range(__int128 nanoseconds, struct timestamp *stamp) {
    if (nanoseconds < (__int128)SECONDS_MIN * SECOND) return TIMESTAMP_TOO_EARLY;
    if (nanoseconds >= (__int128)SECONDS_LIMIT * SECOND) return TIMESTAMP_TOO_LATE;
    stamp->earlier = stamp->later = (event_time)nanoseconds;
    return TIMESTAMP_OK;
}

/* Each unit takes over where the one before would reach the year 5138. */
static int64_t epoch_unit(double size) {
    return size < 1e11 ? SECOND : size < 1e14 ? MILLISECOND : size < 1e17 ? MICROSECOND : 1;
}

static enum timestamp_result read_epoch(struct value number, struct timestamp *stamp) {
    double real = number_real(number);
    int64_t unit = epoch_unit(fabs(real));
    bool is_whole = number.type == VALUE_INT || number.type == VALUE_BIG;
    stamp->is_epoch = true;
    if (real >= (double)FILE_TIME_MIN && real <= (double)FILE_TIME_MAX)
        return in_range(((is_whole ? number_whole(number) : (__int128)real) - FILE_TIME_OF_1970) * 100,
                        stamp);
    if (is_whole) return in_range(number_whole(number) * unit, stamp);
    if (fabs(real) > 1e19) return real > 0 ? TIMESTAMP_TOO_LATE : TIMESTAMP_TOO_EARLY;
    /* A double holds today's date to about a quarter of a microsecond: finer digits are noise. */
    double whole = floor(real), microseconds = round((real - whole) * (double)unit / MICROSECOND);
    return in_range((__int128)whole * unit + (__int128)microseconds * MICROSECOND, stamp);
}

static inline bool accept(struct cursor *cursor, const char *any_of) {
    if (cursor->at == cursor->end) return false;
    for (; *any_of; any_of++) {
        if (*cursor->at != *any_of) continue;
        cursor->at++;
        return true;
    }
    return false;
}

static inline bool read_digits(struct cursor *cursor, int least, int most, int *number) {
    const char *at = cursor->at;
    int count = 0, sum = 0;
    for (; count < most && at < cursor->end && is_digit(*at); count++) sum = sum * 10 + (*at++ - '0');
    cursor->at = at;
    *number = sum;
    return count >= least;
}

static bool read_fraction(struct cursor *cursor, int64_t *nanoseconds) {
    static const int64_t weights[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    const char *start = cursor->at;
    int digits = 0;
    if (!read_digits(cursor, 1, 9, &digits)) return false;
    *nanoseconds = digits * weights[cursor->at - start];
    while (cursor->at < cursor->end && is_digit(*cursor->at)) cursor->at++;
    return true;
}

static void read_utc_name(struct cursor *cursor, struct civil *civil) {
    accept(cursor, " ");
    struct text name = {cursor->at, 3};
    if (cursor->end - cursor->at < 3 || *cursor->at == '+' || *cursor->at == '-') return;
    if (!(text_is_like(name, "UTC") || text_is_like(name, "GMT"))) return;
    cursor->at += 3;
    civil->has_offset = true;
}

/* Nothing, Z, UTC, +01, +0100, +01:00, UTC+01:00 or "+0000 UTC". */
static bool read_offset(struct cursor *cursor, struct civil *civil) {
    if (accept(cursor, "Zz")) return civil->has_offset = true;
    read_utc_name(cursor, civil);
    if (!accept(cursor, "+-")) return true;
    int sign = cursor->at[-1] == '-' ? -1 : 1, hours = 0, minutes = 0;
    if (!read_digits(cursor, 1, 2, &hours)) return false;
    bool colon = accept(cursor, ":");
    if ((colon || (cursor->at < cursor->end && is_digit(*cursor->at))) &&
        !read_digits(cursor, 2, 2, &minutes))
        return false;
    civil->has_offset = true;
    civil->offset_seconds = sign * (hours * 3600L + minutes * 60L);
    read_utc_name(cursor, civil);
    return hours < 24 && minutes < 60;
}

static bool read_clock_time(struct cursor *cursor, struct civil *civil) {
    if (!read_digits(cursor, 1, 2, &civil->hour)) return false;
    bool colons = accept(cursor, ":");
    if (!read_digits(cursor, 2, 2, &civil->minute)) return false;
    if (colons ? !accept(cursor, ":") : cursor->at == cursor->end || !is_digit(*cursor->at)) return true;
    if (!read_digits(cursor, 2, 2, &civil->second)) return false;
    return !accept(cursor, ".,") || read_fraction(cursor, &civil->nanoseconds);
}

/* Only spellings that start with the year: 01/02/2026 could be either of two days. */
static bool read_usual(struct text text, struct civil *civil) {
    struct cursor cursor = {text.data, text.data + text.size};
    if (!read_digits(&cursor, 4, 4, &civil->year)) return false;
    bool separated = accept(&cursor, "-/.");
    if (!read_digits(&cursor, separated ? 1 : 2, 2, &civil->month)) return false;
    if (separated && !accept(&cursor, "-/.")) return false;
    if (!read_digits(&cursor, separated ? 1 : 2, 2, &civil->day)) return false;
    if (cursor.at == cursor.end) return true;
    return accept(&cursor, "Tt _") && read_clock_time(&cursor, civil) && read_offset(&cursor, civil) &&
           cursor.at == cursor.end;
}

/* strptime knows no fraction. The rest must go through it in one call, which alone joins %I and %p. */
static bool cut_fraction(char *format, char *subject, int64_t *nanoseconds) {
    char *mark = strstr(format, "%f");
    if (!mark) return true;
    *mark = '\0';
    char *digits = strptime(subject, format, &(struct tm){0});
    struct cursor cursor = {digits, strchr(subject, '\0')};
    if (!digits || !read_fraction(&cursor, nanoseconds)) return false;
    memmove(digits, cursor.at, strlen(cursor.at) + 1);
    memmove(mark, mark + 2, strlen(mark + 2) + 1);
    return true;
}

static bool read_formatted(const char *written, struct text text, struct civil *civil) {
    char subject[TIME_BYTES_MAX + 1] = {0}, format[TIME_BYTES_MAX + 1];
    if (text.size > TIME_BYTES_MAX || memchr(text.data, '\0', text.size)) return false;
    memcpy(subject, text.data, text.size);
    g_strlcpy(format, written, sizeof format);
    struct tm parts = {.tm_year = NO_YEAR - 1900, .tm_mday = 1, .tm_gmtoff = LONG_MIN};
    const char *end =
        cut_fraction(format, subject, &civil->nanoseconds) ? strptime(subject, format, &parts) : NULL;
    if (!end || *end) return false;
    *civil = (struct civil){
        parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,      parts.tm_hour,
        parts.tm_min,         parts.tm_sec,     civil->nanoseconds, parts.tm_gmtoff != LONG_MIN,
        parts.tm_gmtoff};
    return true;
}

static long offset_at(struct zone *zone, int64_t seconds) {
    GTimeZone *rules = (GTimeZone *)zone;
    return g_time_zone_get_offset(rules, g_time_zone_find_interval(rules, G_TIME_TYPE_UNIVERSAL, seconds));
}

/* Gives the offsets of a local time's earlier and later readings. A time that spring skips has the offset
 * from before it. */
static void find_offsets(struct zone *zone, struct zone_day *known, int64_t day, int64_t local_seconds,
                         long offsets[2]) {
    const int64_t day_seconds = DAY / SECOND;
    long before = known->offset_seconds, after = before;
    if (known->zone != zone || known->day != day) {
        before = offset_at(zone, (day - 1) * day_seconds);
        after = offset_at(zone, (day + 2) * day_seconds);
    }
    offsets[0] = offsets[1] = before;
    if (before == after) {
        *known = (struct zone_day){zone, day, before};
    } else if (offset_at(zone, local_seconds - after) == after) {
        offsets[1] = after;
        if (offset_at(zone, local_seconds - before) != before) offsets[0] = after;
    }
}

/* Counts days from 1970. False if there is no such date. */
static bool count_days(const struct civil *civil, int64_t *days) {
    enum { DAYS_BEFORE_1970 = 719162 };
    static const int days_before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (civil->month < 1 || civil->month > 12 || civil->day < 1) return false;
    unsigned year = (unsigned)civil->year, past = year - 1;
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    int in_year = days_before_month[civil->month - 1] + (is_leap && civil->month > 2) + civil->day - 1;
    *days = (int64_t)past * 365 + past / 4 - past / 100 + past / 400 + in_year - DAYS_BEFORE_1970;
    return in_year < days_before_month[civil->month] + (is_leap && civil->month >= 2);
}

static enum timestamp_result from_civil(const struct civil *civil, struct zone *zone, struct zone_day *known,
                                        struct timestamp *stamp) {
    int64_t days = 0;
    if (civil->year < 1) return TIMESTAMP_TOO_EARLY;
    if (civil->hour > 23 || civil->minute > 59 || civil->second > 60 || !count_days(civil, &days))
        return TIMESTAMP_UNREADABLE;
    int64_t seconds = ((days * 24 + civil->hour) * 60 + civil->minute) * 60 + civil->second;
    stamp->is_epoch = false;
    if (civil->has_offset || !zone) {
        seconds -= civil->has_offset ? civil->offset_seconds : 0;
        return in_range((__int128)seconds * SECOND + civil->nanoseconds, stamp);
    }
    long offsets[2];
    find_offsets(zone, known, days, seconds, offsets);
    enum timestamp_result result =
        in_range((__int128)(seconds - offsets[0]) * SECOND + civil->nanoseconds, stamp);
    if (result == TIMESTAMP_OK) stamp->later += (offsets[0] - offsets[1]) * SECOND;
    return result;
}

int64_t time_local_seconds(struct zone *zone, event_time time) {
    int64_t seconds = time / SECOND - (time % SECOND < 0);
    return zone ? seconds + offset_at(zone, seconds) : seconds;
}

/* It goes back as far as a 29 February may need. */
static enum timestamp_result from_formatted(struct civil *civil, const struct time_style *style,
                                            struct zone_day *known, struct timestamp *stamp) {
    if (civil->year != NO_YEAR) return from_civil(civil, style->zone, known, stamp);
    event_time latest = (style->written_by ? style->written_by : g_get_real_time() * MICROSECOND) + DAY;
    int year = 1970 + (int)(latest / (365 * DAY));
    for (civil->year = year; civil->year > year - 9; civil->year--) {
        if (from_civil(civil, style->zone, known, stamp) == TIMESTAMP_OK && stamp->earlier <= latest)
            return TIMESTAMP_OK;
    }
    return TIMESTAMP_UNREADABLE;
}

static bool read_syslog(struct text text, struct civil *civil) {
    return read_formatted("%b %d %H:%M:%S", text, civil) || read_formatted("%b %d %H:%M:%S.%f", text, civil);
}

/* Out of line, so that a number does not pay for its stack frame. */
__attribute__((noinline)) static enum timestamp_result read_text(const struct time_style *style,
                                                                 struct zone_day *known, struct value value,
                                                                 struct timestamp *stamp) {
    char digits[NUMBER_TEXT_BYTES];
    struct text text =
        value.type == VALUE_STRING ? text_trim(value_text(value)) : number_format(value, digits);
    struct civil civil = {0};
    if (style->format) {
        return read_formatted(style->format, text, &civil) ? from_formatted(&civil, style, known, stamp)
                                                           : TIMESTAMP_UNREADABLE;
    }
    struct value number;
    if (number_parse(text, &number)) return read_epoch(number, stamp);
    if (text.size && !is_digit(*text.data))
        return read_syslog(text, &civil) ? from_formatted(&civil, style, known, stamp) : TIMESTAMP_UNREADABLE;
    return read_usual(text, &civil) ? from_civil(&civil, style->zone, known, stamp) : TIMESTAMP_UNREADABLE;
}

enum timestamp_result timestamp_parse(const struct time_style *style, struct zone_day *day,
                                      struct value value, struct timestamp *stamp) {
    if (value.type == VALUE_INT && !style->format && value.integer >= 0 && value.integer < FILE_TIME_MIN) {
        stamp->is_epoch = true;
        return in_range((__int128)value.integer * epoch_unit((double)value.integer), stamp);
    }
    if (value_is_number(value) && !style->format) return read_epoch(value, stamp);
    return value.type == VALUE_STRING || value_is_number(value) ? read_text(style, day, value, stamp)
                                                                : TIMESTAMP_UNREADABLE;
}

bool timestamp_read(struct value value, event_time *time) {
    struct timestamp stamp;
    if (timestamp_parse(&(struct time_style){0}, &(struct zone_day){0}, value, &stamp) != TIMESTAMP_OK)
        return false;
    *time = stamp.later;
    return true;
}
