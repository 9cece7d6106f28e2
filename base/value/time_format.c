/* Checks that a strptime format describes a full time. strptime itself fills in whatever is missing. */
#include "base/value/timestamp.h"

enum part {
    YEAR = 1 << 0,
    MONTH = 1 << 1,
    DAY_OF_MONTH = 1 << 2,
    DAY_OF_YEAR = 1 << 3,
    WEEK = 1 << 4,
    WEEKDAY = 1 << 5,
    HOUR_OF_24 = 1 << 6,
    HOUR_OF_12 = 1 << 7,
    HALF_OF_DAY = 1 << 8,
    MINUTES = 1 << 9,
    SECONDS = 1 << 10,
    FRACTION = 1 << 11,
    OTHER = 1 << 12,
    DATE = YEAR | MONTH | DAY_OF_MONTH,
};

/* Zero for a letter that is no conversion. */
static unsigned parts_of(char conversion) {
    static const struct {
        const char *letters;
        unsigned parts;
    } conversions[] = {
        {"Yy", YEAR},
        {"mbBh", MONTH},
        {"de", DAY_OF_MONTH},
        {"j", DAY_OF_YEAR},
        {"UW", WEEK},
        {"aAuw", WEEKDAY},
        {"Hk", HOUR_OF_24},
        {"Il", HOUR_OF_12},
        {"p", HALF_OF_DAY},
        {"M", MINUTES},
        {"S", SECONDS},
        {"f", FRACTION},
        {"DFx", DATE},
        {"R", HOUR_OF_24 | MINUTES},
        {"TX", HOUR_OF_24 | MINUTES | SECONDS},
        {"r", HOUR_OF_12 | HALF_OF_DAY | MINUTES | SECONDS},
        {"c", DATE | HOUR_OF_24 | MINUTES | SECONDS},
        {"CGgVznt%", OTHER},
    };
    for (size_t i = 0; conversion && i < COUNT_OF(conversions); i++) {
        if (strchr(conversions[i].letters, conversion)) return conversions[i].parts;
    }
    return 0;
}

static bool has_all(unsigned parts, unsigned wanted) {
    return (parts & wanted) == wanted;
}

static bool check_date(unsigned parts, const bool *used, struct error *err) {
    if ((used['G'] || used['g']) && !(parts & YEAR))
        return error_set(err, "a time format cannot read the year of an ISO week (%%G); write %%Y");
    return has_all(parts, MONTH | DAY_OF_MONTH) || has_all(parts, YEAR | DAY_OF_YEAR) ||
           has_all(parts, YEAR | WEEK | WEEKDAY) ||
           error_set(err, "the time format has no full date; it needs a month (%%m or %%b) and a day (%%d), "
                          "as in '%%Y-%%m-%%d %%H:%%M:%%S'");
}

static bool check_clock(unsigned parts, struct error *err) {
    if ((parts & HALF_OF_DAY) && !(parts & HOUR_OF_12))
        return error_set(err, "AM and PM (%%p) count only with the 12-hour clock, so the time format would "
                              "lose the afternoon; write the hour as %%I");
    if ((parts & HOUR_OF_12) && !(parts & HALF_OF_DAY))
        return error_set(err, "the 12-hour clock (%%I) needs AM or PM, or the time format would lose the "
                              "afternoon; add %%p, or write %%H");
    if ((parts & MINUTES) && !(parts & (HOUR_OF_12 | HOUR_OF_24)))
        return error_set(err, "the time format has minutes (%%M) but no hour (%%H); a month is %%m");
    if ((parts & SECONDS) && !(parts & MINUTES))
        return error_set(err, "the time format has seconds (%%S) but no minutes (%%M)");
    return !(parts & FRACTION) || (parts & SECONDS) ||
           error_set(err, "the time format has a fraction (%%f) but no seconds (%%S)");
}

/* conversion = "%" { FLAG } [ WIDTH ] [ "E" | "O" ] LETTER */
bool time_style_set_format(struct time_style *style, const char *format, struct error *err) {
    if (strlen(format) > TIME_BYTES_MAX)
        return error_set(err, "the time format is longer than %d bytes", TIME_BYTES_MAX);
    bool used[128] = {false};
    unsigned parts = 0;
    for (const char *at = format; (at = strchr(at, '%')); at++) {
        const char *start = at++;
        at += strspn(at, "_-^#0123456789");
        at += *at == 'E' || *at == 'O';
        if (*at == 's') return error_set(err, "epoch numbers need no time format; leave it out");
        if (*at == 'Z')
            return error_set(err, "a time format cannot read zone names (%%Z); use %%z, or give the time "
                                  "zone and write the name out");
        unsigned part = *at == 'f' && at > start + 1 ? 0 : parts_of(*at);
        if (!part) {
            struct text shown = text_head(text_of(start), (size_t)(at - start) + 1);
            return error_set(err,
                             "a time format cannot read `%.*s`; it takes the conversions of strptime, and "
                             "%%f for a fraction",
                             (int)shown.size, shown.data);
        }
        if (used[(size_t)*at] && part != OTHER)
            return error_set(err, "the time format has %%%c twice%s", *at,
                             *at == 'm' || *at == 'M' ? "; a month is %m, and minutes are %M" : "");
        used[(size_t)*at] = true;
        parts |= part;
    }
    if (!check_date(parts, used, err) || !check_clock(parts, err)) return false;
    style->format = format;
    return true;
}
