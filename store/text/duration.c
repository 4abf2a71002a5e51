#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "store/text/parse.h"
#include "store/text/scan.h"
#include "store/util.h"

static const struct unit time_units[] = {
    {"ns nsec nanosecond nanoseconds", 1},
    {"us usec microsecond microseconds", MICROSECOND},
    {"ms msec msecs milli millis millisecond milliseconds", MILLISECOND},
    {"s sec secs second seconds", SECOND},
    {"m min mins minute minutes", MINUTE},
    {"h hr hrs hour hours", HOUR},
    {"d day days", DAY},
    {"w wk wks week weeks", 7 * DAY},
    {"y yr yrs year years", 365 * DAY},
    {NULL, 0},
};

static const struct unit *scan_time_unit(const char **text)
{
    scan_spaces(text);
    /* systemd and others read a lone capital M as months. */
    if ((*text)[0] == 'M' && !isalpha((unsigned char)(*text)[1]))
        return NULL;
    return scan_unit(text, time_units);
}

int parse_duration(const char *text, int64_t *duration_ns)
{
    long double total_ns = 0;
    long double count;

    if (text_is(text, "never")) {
        *duration_ns = NEVER;
        return 0;
    }
    if (!scan_number(&text, &count))
        return -EINVAL;

    /* Only a number that stands alone means seconds: "1h30" is refused. */
    if (scan_end(&text)) {
        total_ns = count * SECOND;
    } else {
        do {
            const struct unit *unit = scan_time_unit(&text);
            if (!unit)
                return -EINVAL;
            total_ns += count * unit->worth;
        } while (scan_number(&text, &count));
        if (!scan_end(&text))
            return -EINVAL;
    }

    if (total_ns > LONGEST_DURATION)
        return -ERANGE;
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
    int length = snprintf(text, TIME_TEXT_SIZE, "%" PRId64 ".%09" PRId64, duration_ns / SECOND,
                          duration_ns % SECOND);
    while (text[length - 1] == '0')
        length--;
    text[text[length - 1] == '.' ? length - 1 : length] = '\0';
}
