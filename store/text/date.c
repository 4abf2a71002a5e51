#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/text/parse.h"
#include "store/text/scan.h"
#include "store/util.h"

/* A smaller Unix time lies before September 2001: whoever typed it meant a duration. */
#define LEAST_UNIX_SECONDS 1e9L

/* strptime would take "2027-1-2 3:4" and 30 February, so the fields are read strictly here. */
static bool scan_digits(const char **text, int width, int most, int *number)
{
    *number = 0;
    for (int i = 0; i < width; i++, ++*text) {
        if (!isdigit((unsigned char)**text))
            return false;
        *number = *number * 10 + (**text - '0');
    }
    return *number <= most;
}

static bool scan_day(const char **text, struct tm *fields)
{
    int year;
    int month;

    if (!scan_digits(text, 4, 9999, &year) || !scan_one_of(text, "-") ||
        !scan_digits(text, 2, 12, &month) || !scan_one_of(text, "-") ||
        !scan_digits(text, 2, 31, &fields->tm_mday))
        return false;
    fields->tm_year = year - 1900;
    fields->tm_mon = month - 1;

    /* timegm moves a day that does not exist into another month. */
    struct tm normal = *fields;
    return timegm(&normal) != -1 && normal.tm_mon == fields->tm_mon;
}

static bool scan_time_of_day(const char **text, struct tm *fields, long *fraction_ns)
{
    if (!scan_digits(text, 2, 23, &fields->tm_hour))
        return false;
    if (!scan_one_of(text, ":"))
        return true;
    if (!scan_digits(text, 2, 59, &fields->tm_min))
        return false;
    if (!scan_one_of(text, ":"))
        return true;
    if (!scan_digits(text, 2, 60, &fields->tm_sec))
        return false;
    if (!scan_one_of(text, ".,"))
        return true;

    const char *const first_digit = *text;
    for (long worth_ns = SECOND / 10; isdigit((unsigned char)**text); worth_ns /= 10)
        *fraction_ns += worth_ns * (*(*text)++ - '0');
    return *text != first_digit;
}

static bool scan_zone(const char **text, int *east_seconds)
{
    static const struct unit utc[] = {{"z utc gmt", 0}, {NULL, 0}};
    int hours;
    int minutes = 0;

    *east_seconds = 0;
    if (scan_unit(text, utc))
        return true;

    scan_spaces(text);
    const char sign = scan_one_of(text, "+-");
    if (!sign || !scan_digits(text, 2, 23, &hours))
        return false;
    if ((scan_one_of(text, ":") || isdigit((unsigned char)**text)) &&
        !scan_digits(text, 2, 59, &minutes))
        return false;
    *east_seconds = (sign == '-' ? -60 : 60) * (hours * 60 + minutes);
    return true;
}

static bool read_calendar_date(const char *text, int64_t *wall_ns)
{
    struct tm fields = {0};
    struct timespec time = {0};
    int east_seconds;

    if (!scan_day(&text, &fields) || !scan_one_of(&text, "Tt "))
        return false;
    scan_spaces(&text);
    if (!scan_time_of_day(&text, &fields, &time.tv_nsec) || !scan_zone(&text, &east_seconds) ||
        !scan_end(&text))
        return false;
    time.tv_sec = timegm(&fields) - east_seconds;
    *wall_ns = time_from_timespec(time);
    return true;
}

static bool read_unix_time(const char *text, int64_t *wall_ns)
{
    long double seconds;

    scan_one_of(&text, "@");
    if (!scan_number(&text, &seconds) || !scan_end(&text) || seconds < LEAST_UNIX_SECONDS)
        return false;
    const long double exact_ns = seconds * SECOND + 0.5L;
    *wall_ns = exact_ns < (long double)INT64_MAX ? (int64_t)exact_ns : INT64_MAX;
    return true;
}

int parse_date(const char *text, int64_t now_wall_ns, int64_t *wall_ns)
{
    int64_t parsed_ns;

    scan_spaces(&text);
    if (scan_one_of(&text, "+") || text_is(text, "never")) {
        const int error = parse_duration(text, &parsed_ns);
        if (!error)
            *wall_ns = time_after(now_wall_ns, parsed_ns);
        return error;
    }
    if (!read_unix_time(text, &parsed_ns) && !read_calendar_date(text, &parsed_ns))
        return -EINVAL;
    if (parsed_ns > now_wall_ns + LONGEST_DURATION)
        return -ERANGE;
    *wall_ns = MAX(parsed_ns, 0); /* One past date is as good as another. */
    return 0;
}

void format_date(int64_t wall_ns, char text[static TIME_TEXT_SIZE])
{
    const struct timespec time = time_to_timespec(wall_ns);
    struct tm fields = {0};

    /* strftime would look at the time zone's file on every call. */
    if (!gmtime_r(&time.tv_sec, &fields) ||
        snprintf(text, TIME_TEXT_SIZE, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", fields.tm_year + 1900,
                 fields.tm_mon + 1, fields.tm_mday, fields.tm_hour, fields.tm_min, fields.tm_sec,
                 (int)(time.tv_nsec / MILLISECOND)) >= TIME_TEXT_SIZE)
        abort(); /* 64 bits of nanoseconds reach no year that is out of range. */
}
