#include "common/report.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <syslog.h>

#include "common/text/escape.h"

static bool uses_syslog;
static const char *ending = "";

int report(const char *format, ...)
{
    const int saved_errno = errno;
    char message[PATH_MAX + 512];
    char escaped[ESCAPED_SIZE(sizeof message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    escape_text(message, escaped);

    if (uses_syslog)
        syslog(LOG_NOTICE, "%s", escaped);
    else
        fprintf(stderr, "ttlfs: %s%s\n", escaped, ending);
    errno = saved_errno;
    return -1;
}

void report_to_syslog(void)
{
    openlog("ttlfs", LOG_PID, LOG_DAEMON);
    uses_syslog = true;
}

const char *report_adding(const char *consequence)
{
    const char *last = ending;

    ending = consequence;
    return last;
}
