#include "cli/arguments/values.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/report.h"
#include "common/text/parse.h"

static int read_date(const char *text)
{
    struct instant now = {0};

    clock_update(&now);
    return parse_date(text, now.wall_ns, &(int64_t){0});
}

static int explain_duration(const char *what, const char *text, int error)
{
    if (is_unix_time(text) || (error == -EINVAL && read_date(text) != -EINVAL))
        return report("%s: '%s' is a point in time, not a duration; give that to "
                      "'ttlfs set --expires', user.expires or $TTLFS_EXPIRES_FILE",
                      what, text);
    if (error == -ERANGE)
        return report("%s: '%s' is over 100 years; 'never' means no limit", what, text);
    if (strchr(text, ':'))
        return report("%s: '%s' is not a duration; write all of H:MM:SS, or units as in 1h30m",
                      what, text);
    if (strchr(text, 'M'))
        return report("%s: '%s' is not a duration; M might mean months, so write m or min", what,
                      text);
    return report("%s: '%s' is not a duration, such as 30s, 5m or 1h30m", what, text);
}

int read_duration(const char *what, const char *text, bool allow_zero, int64_t *duration_ns)
{
    const int error = parse_duration(text, duration_ns);

    if (error)
        return explain_duration(what, text, error);
    if (*duration_ns == 0 && !allow_zero)
        return report("%s: '%s' must be above zero", what, text);
    return 0;
}

int check_duration(const char *what, const char *text, bool allow_zero)
{
    int64_t duration_ns;
    return read_duration(what, text, allow_zero, &duration_ns);
}

int check_date(const char *what, const char *text)
{
    const int error = read_date(text);

    if (error == -ERANGE)
        return report("%s: '%s' is over 100 years away", what, text);
    if (error)
        return report("%s: '%s' is not a date with UTC or an offset as its zone, such as "
                      "2027-01-02T15:04:05Z, nor a Unix time, nor + and a duration",
                      what, text);
    return 0;
}

int read_path(const char *what, const char *text, char path[static PATH_MAX])
{
    const int error = parse_path(text, path);

    if (error == -ERANGE)
        return report("%s: %s", what, strerror(ENAMETOOLONG));
    if (error)
        return report("%s: '%s' names no user's home; for a file of that name, put ./ first", what,
                      text);
    return 0;
}
