/* Durations, in the forms that people type and programs print. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/text/parse.h"
#include "common/text/scan.h"
#include "common/util.h"

#define YEAR (365 * DAY)

static const struct unit time_units[] = {
    {"ns nsec nanosecond nanoseconds", 1},
    {"us usec microsecond microseconds", MICROSECOND},
    {"ms msec msecs milli millis millisecond milliseconds", MILLISECOND},
    {"s sec secs second seconds", SECOND},
    {"m min mins minute minutes", MINUTE},
    {"h hr hrs hour hours", HOUR},
    {"d day days", DAY},
    {"w wk wks week weeks", 7 * DAY},
    {"y yr yrs year years", YEAR},
    {NULL, 0},
};

/* "1:30:00". Two fields alone are refused: "1:30" may be hours or minutes. */
static bool scan_clock(const char **text, long double *span_ns)
{
    const char *rest = *text;
    long double hours;
    long double fraction = 0;
    int minutes;
    int seconds;

    /* Where "1.02:00:00" is printed it means a day and two hours, so hours have no fraction. */
    if (rest[strcspn(rest, ".:")] != ':' || !scan_number(&rest, &hours) ||
        !scan_one_of(&rest, ":") || !scan_digits(&rest, 2, 59, &minutes) ||
        !scan_one_of(&rest, ":") || !scan_digits(&rest, 2, 59, &seconds) ||
        (*rest == '.' && !scan_number(&rest, &fraction)))
        return false;
    *span_ns = hours * HOUR + minutes * MINUTE + (seconds + fraction) * SECOND;
    *text = rest;
    return true;
}

/*
 * systemd and others read a lone capital M as months. It is taken for minutes only where months
 * make no sense: after hours, or at the start with seconds next. `previous` is null at the start.
 */
static bool may_mean_months(const char *text, const struct unit *previous)
{
    long double count;

    if (!scan_one_of(&text, "M") || isalpha((unsigned char)*text))
        return false;
    if (previous)
        return previous->worth != HOUR;
    const struct unit *next = scan_number(&text, &count) ? scan_unit(&text, time_units) : NULL;
    return !next || next->worth != SECOND;
}

/* "1h30m", "1 hour, 30 minutes" or "2 days and 1:30:00". "1h30" lacks a unit, and is refused. */
static bool read_terms(const char *text, long double *total_ns)
{
    const struct unit *unit = NULL;
    long double count;
    long double clock_ns;

    for (*total_ns = 0; !scan_clock(&text, &clock_ns);) {
        if (!scan_number(&text, &count))
            return false;
        scan_spaces(&text);
        if (may_mean_months(text, unit))
            return false;
        unit = scan_unit(&text, time_units);
        if (!unit)
            return false;
        *total_ns += count * unit->worth;
        if (scan_end(&text))
            return true;
        scan_one_of(&text, ",");
        scan_word(&text, "and");
    }
    *total_ns += clock_ns;
    return scan_end(&text);
}

/* Adds up ISO 8601's fields, which come in the order of `units`. Returns whether there were any. */
static bool scan_iso_fields(const char **text, const struct unit *units, long double *total_ns)
{
    const char *const start = *text;

    for (; units->spellings; units++) {
        const char *rest = *text;
        long double count;

        if (scan_number(&rest, &count) && scan_one_of(&rest, units->spellings)) {
            *total_ns += count * units->worth;
            *text = rest;
        }
    }
    return *text != start;
}

/* "PT1H30M" or "P2DT12H". Months have no one length, so "P1M" is refused. */
static bool read_iso_period(const char *text, long double *total_ns)
{
    static const struct unit days[] = {{"Yy", YEAR}, {"Ww", 7 * DAY}, {"Dd", DAY}, {NULL, 0}};
    static const struct unit times[] = {{"Hh", HOUR}, {"Mm", MINUTE}, {"Ss", SECOND}, {NULL, 0}};

    *total_ns = 0;
    if (!scan_one_of(&text, "Pp"))
        return false;
    bool is_complete = scan_iso_fields(&text, days, total_ns);
    if (scan_one_of(&text, "Tt"))
        is_complete = scan_iso_fields(&text, times, total_ns);
    return is_complete && scan_end(&text);
}

static bool read_seconds(const char *text, long double *total_ns)
{
    long double seconds;

    if (!scan_number(&text, &seconds) || !scan_end(&text))
        return false;
    *total_ns = seconds * SECOND;
    return true;
}

bool is_unix_time(const char *text)
{
    long double count;

    if (!scan_number(&text, &count))
        return false;
    const struct unit *unit = scan_unit(&text, time_units);
    const long double worth_ns = unit ? unit->worth : SECOND;
    return scan_end(&text) && worth_ns <= SECOND && count * worth_ns >= LEAST_UNIX_SECONDS * SECOND;
}

int parse_duration(const char *text, int64_t *duration_ns)
{
    const char *rest = text;
    long double total_ns;

    scan_spaces(&rest);
    scan_one_of(&rest, "+");
    if (text_is_never(rest)) {
        *duration_ns = NEVER;
        return 0;
    }
    if (!read_seconds(rest, &total_ns) && !read_terms(rest, &total_ns) &&
        !read_iso_period(rest, &total_ns))
        return -EINVAL;
    if (total_ns > LONGEST_DURATION)
        return -ERANGE;
    if (is_unix_time(text))
        return -EINVAL;
    *duration_ns = (int64_t)(total_ns + 0.5L);
    return 0;
}

unsigned take_condition(char *text)
{
    static const char *const words[] = {"nx", "xx", "gt", "lt"}; /* in the order of the bits */
    const size_t length = strlen(text);

    if (length < 3 || !isspace((unsigned char)text[length - 3]))
        return 0;
    for (unsigned i = 0; i < COUNT_OF(words); i++) {
        if (text_is(&text[length - 2], words[i])) {
            text[length - 3] = '\0';
            return 1U << i;
        }
    }
    return 0;
}

void format_duration(int64_t duration_ns, char text[static TIME_TEXT_SIZE])
{
    if (duration_ns == NEVER) {
        snprintf(text, TIME_TEXT_SIZE, "never");
        return;
    }
    const int64_t seconds = duration_ns / SECOND;
    int length = snprintf(text, TIME_TEXT_SIZE, "%s%" PRId64 ".%09" PRId64,
                          seconds >= LEAST_UNIX_SECONDS ? "+" : "", seconds, duration_ns % SECOND);
    while (text[length - 1] == '0')
        length--;
    text[text[length - 1] == '.' ? length - 1 : length] = '\0';
}
