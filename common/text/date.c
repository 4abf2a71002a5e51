/*
 * Dates, in the forms that programs print. Each must say its zone, since the daemon cannot know its
 * caller's, and neither the locale nor TZ has any effect.
 */
#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text/parse.h"
#include "common/text/scan.h"
#include "common/util.h"

#define DIGITS "0123456789"

#define ANY_WEEKDAY (-1)

/* A date as it was written. */
struct written_date {
    struct tm fields;
    long fraction_ns;
    int east_seconds;
    int weekday; /* as in struct tm, or ANY_WEEKDAY */
};

/* strptime's formats for a date in words, less any weekday: what precedes the zone, and follows. */
static const struct layout {
    const char *before;
    const char *after;
} layouts[] = {
    {"%b %d %T", " %Y"},          /* date */
    {"%d %b %T", " %Y"},          /* date, in British English */
    {"%b %d %I:%M:%S %p", " %Y"}, /* date, in American English */
    {"%d %b %Y %I:%M:%S %p", ""}, /* the same, in some versions of glibc */
    {"%d %b %Y %T", ""},          /* date -R, mail and HTTP */
    {"%d %b %Y %R", ""},          /* mail, without seconds */
    {"%d-%b-%Y %T", ""},          /* cookies */
    {"%d-%b-%y %T", ""},          /* older cookies and HTTP */
    {"%b %d %T %Y", ""},          /* openssl and git */
    {"%b %d %Y %T", ""},          /* JavaScript */
};

/* Accepts the colon before another field of a time. The compact form has only the field. */
static bool scan_colon(const char **text)
{
    return scan_one_of(text, ":") || isdigit((unsigned char)**text);
}

/* Accepts a name that only repeats an offset, as Go's "CET" or the "(CET)" of mail does. */
static void scan_zone_comment(const char **text)
{
    scan_spaces(text);
    if (**text == '(' && strchr(*text, ')')) {
        *text = strchr(*text, ')') + 1;
        return;
    }
    const size_t length = strspn(*text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (length >= strlen("UTC"))
        *text += length;
}

/* UTC or an offset. Other names are refused: CST, IST and BST each stand for several zones. */
static bool scan_zone(const char **text, int *east_seconds)
{
    const bool names_utc = scan_word(text, "utc") || scan_word(text, "gmt");
    int hours;
    int minutes = 0;

    *east_seconds = 0;
    if (!names_utc && (scan_word(text, "z") || scan_word(text, "ut")))
        return true;
    scan_spaces(text);
    const char sign = scan_one_of(text, "+-");
    if (!sign)
        return names_utc;

    if (!scan_digits(text, 2, 23, &hours))
        return false;
    /* JavaScript's "GMT+0100" is east, but "GMT+01" might be a value of TZ, which is west. */
    if ((scan_colon(text) || names_utc) && !scan_digits(text, 2, 59, &minutes))
        return false;
    *east_seconds = (sign == '-' ? -60 : 60) * (hours * 60 + minutes);
    scan_zone_comment(text);
    return true;
}

/*
 * Accepts the day of an ISO 8601 date. Such dates are read by hand, because strptime would take
 * "2027-1-2 3:4" and knows no fractions.
 */
static bool scan_day(const char **text, struct tm *fields)
{
    int year;
    int month;

    if (!scan_digits(text, 4, 9999, &year))
        return false;
    const bool has_dashes = scan_one_of(text, "-");
    if (!scan_digits(text, 2, 12, &month) || (has_dashes && !scan_one_of(text, "-")))
        return false;
    fields->tm_year = year - 1900;
    fields->tm_mon = month - 1;
    return scan_digits(text, 2, 31, &fields->tm_mday);
}

static bool scan_time_of_day(const char **text, struct tm *fields, long *fraction_ns)
{
    if (!scan_digits(text, 2, 23, &fields->tm_hour))
        return false;
    if (!scan_colon(text))
        return true;
    if (!scan_digits(text, 2, 59, &fields->tm_min))
        return false;
    if (!scan_colon(text))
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

/* Returns false for a day that does not exist, or that is not the weekday it is said to be. */
static bool convert(const struct written_date *date, int64_t *wall_ns)
{
    const struct tm *fields = &date->fields;
    struct tm day = {
        .tm_year = fields->tm_year, .tm_mon = fields->tm_mon, .tm_mday = fields->tm_mday};
    const time_t midnight = timegm(&day);

    /* timegm moves a day that does not exist into another month. */
    if (midnight == -1 || day.tm_mon != fields->tm_mon ||
        (date->weekday != ANY_WEEKDAY && date->weekday != day.tm_wday))
        return false;
    const int seconds = (fields->tm_hour * 60 + fields->tm_min) * 60 + fields->tm_sec;
    *wall_ns = time_from_timespec(
        (struct timespec){midnight + seconds - date->east_seconds, date->fraction_ns});
    return true;
}

static bool read_iso_date(const char *text, int64_t *wall_ns)
{
    const bool may_lack_t = strspn(text, DIGITS) == strlen("YYYYMMDDhhmmss"); /* as in LDAP */
    struct written_date date = {.weekday = ANY_WEEKDAY};

    if (!scan_day(&text, &date.fields) || !(scan_one_of(&text, "Tt ") || may_lack_t))
        return false;
    scan_spaces(&text);
    return scan_time_of_day(&text, &date.fields, &date.fraction_ns) &&
           scan_zone(&text, &date.east_seconds) && scan_end(&text) && convert(&date, wall_ns);
}

static bool scan_format(const char **text, const char *format, locale_t locale, struct tm *fields)
{
    const char *end = strptime_l(*text, format, fields, locale);

    if (end)
        *text = end;
    return end;
}

static bool read_layout(const char *text, const struct layout *layout, locale_t locale,
                        int64_t *wall_ns)
{
    struct written_date date = {.weekday = ANY_WEEKDAY};

    if (scan_format(&text, "%a", locale, &date.fields)) {
        date.weekday = date.fields.tm_wday;
        scan_one_of(&text, ",");
        scan_spaces(&text);
    }
    /* Years before 1900 are refused, since strptime would take "27" for the year 27. */
    return scan_format(&text, layout->before, locale, &date.fields) &&
           scan_zone(&text, &date.east_seconds) &&
           scan_format(&text, layout->after, locale, &date.fields) && scan_end(&text) &&
           date.fields.tm_year >= 0 && convert(&date, wall_ns);
}

static bool read_date_in_words(const char *text, int64_t *wall_ns)
{
    static const char label[] = "notAfter="; /* from openssl x509 -enddate */
    const locale_t english = newlocale(LC_ALL_MASK, "C", NULL);
    bool is_read = false;

    if (!english)
        return false;
    if (strncasecmp(text, label, strlen(label)) == 0)
        text += strlen(label);
    for (size_t i = 0; i < COUNT_OF(layouts) && !is_read; i++)
        is_read = read_layout(text, &layouts[i], english, wall_ns);
    freelocale(english);
    return is_read;
}

/* "202701021504" and "20270102150405" are dates that lack a zone, not Unix times centuries away. */
static bool is_compact_date(const char *text)
{
    const size_t digits = strspn(text, DIGITS);

    return strncmp(text, "20", 2) == 0 &&
           (digits == strlen("YYYYMMDDhhmm") || digits == strlen("YYYYMMDDhhmmss"));
}

/*
 * Reads a Unix time in s, ms, us or ns. The unit is taken to be the smallest that gives a date
 * after September 2001.
 */
static bool read_unix_time(const char *text, int64_t *wall_ns)
{
    long double count;
    int64_t unit_ns = SECOND;

    scan_one_of(&text, "@");
    if (is_compact_date(text) || !scan_number(&text, &count) || !scan_end(&text) ||
        count < LEAST_UNIX_SECONDS)
        return false;
    while (unit_ns > 1 && count * unit_ns / 1000 >= LEAST_UNIX_SECONDS * SECOND)
        unit_ns /= 1000;
    const long double exact_ns = count * unit_ns + 0.5L;
    *wall_ns = exact_ns < (long double)INT64_MAX ? (int64_t)exact_ns : INT64_MAX;
    return true;
}

int parse_date(const char *text, int64_t now_wall_ns, int64_t *wall_ns)
{
    int64_t parsed_ns;

    scan_spaces(&text);
    if (*text == '+' || text_is_never(text)) {
        const int error = parse_duration(text, &parsed_ns);
        if (!error)
            *wall_ns = time_after(now_wall_ns, parsed_ns);
        return error;
    }
    if (!read_unix_time(text, &parsed_ns) && !read_iso_date(text, &parsed_ns) &&
        !read_date_in_words(text, &parsed_ns))
        return -EINVAL;
    if (parsed_ns > now_wall_ns + LONGEST_DURATION)
        return -ERANGE;
    *wall_ns = MAX(parsed_ns, 0); /* A date before 1970 is just as past as 1970. */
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
