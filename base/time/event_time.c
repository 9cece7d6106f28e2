#include "base/time/event_time.h"

#include <inttypes.h>
#include <time.h>

static const struct {
    const char *name;
    event_time length;
} units[] = {{"d", DAY},          {"h", HOUR},         {"m", MINUTE}, {"s", SECOND},
             {"ms", MILLISECOND}, {"us", MICROSECOND}, {"ns", 1}};

static const event_time DURATION_MAX = 36525 * DAY;

void time_format(struct buffer *out, event_time time) {
    time_t seconds = time / SECOND - (time % SECOND < 0);
    int fraction = (int)((time % SECOND + SECOND) % SECOND), decimals = 9;
    for (; decimals > 3 && fraction % 1000 == 0; decimals -= 3) fraction /= 1000;
    struct tm parts;
    gmtime_r(&seconds, &parts);
    buffer_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d.%0*dZ", parts.tm_year + 1900, parts.tm_mon + 1,
                  parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, decimals, fraction);
}

/* One number and its unit, such as `1.5h`. */
static bool read_term(const char **cursor, const char *end, event_time *term) {
    const char *at = *cursor;
    __int128 digits = 0, scale = 1;
    if (!is_digit(*at)) return false;
    for (bool fraction = false; at < end && (is_digit(*at) || (*at == '.' && !fraction)); at++) {
        if (at - *cursor > 20) return false;
        if (*at == '.') {
            fraction = true;
            continue;
        }
        digits = digits * 10 + (*at - '0');
        if (fraction) scale *= 10;
    }
    struct text unit = {at, 0};
    while (at + unit.size < end && !is_digit(at[unit.size])) unit.size++;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        __int128 length = digits * units[i].length / scale;
        if (!text_is(unit, units[i].name) || length > DURATION_MAX) continue;
        *term = (event_time)length;
        *cursor = at + unit.size;
        return true;
    }
    return false;
}

bool duration_parse(struct text text, event_time *duration) {
    event_time total = 0;
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        event_time term = 0;
        if (!read_term(&at, end, &term)) return false;
        total += term;
        if (total > DURATION_MAX) return false;
    }
    *duration = total;
    return text.size > 0;
}

void duration_format(struct buffer *out, event_time duration) {
    if (duration <= 0) buffer_add_string(out, duration ? "-" : "0s");
    uint64_t rest = duration < 0 ? -(uint64_t)duration : (uint64_t)duration;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        uint64_t length = (uint64_t)units[i].length;
        INVARIANT(length);
        if (rest >= length) buffer_printf(out, "%" PRIu64 "%s", rest / length, units[i].name);
        rest %= length;
    }
}
