/*
 * Durations, dates and sizes as people type them. The daemon and the command share these.
 *
 * Each parser ignores white space and letter case, and returns 0, -EINVAL for text that is
 * malformed or ambiguous, or -ERANGE. On an error it leaves its result untouched.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/clock.h"

#define LONGEST_DURATION (36525 * DAY) /* 100 years */

/*
 * From this many seconds on, a number is taken for a Unix time, and below it for a duration. It is
 * September 2001 as the one, and nearly 32 years as the other.
 */
#define LEAST_UNIX_SECONDS 1000000000

/* Holds any formatted duration or date. */
#define TIME_TEXT_SIZE 40

/* When a deadline or a TTL may be set, as in Redis's EXPIRE. Several can hold at once. */
enum condition {
    IF_UNSET = 1 << 0,
    IF_SET = 1 << 1,
    IF_LATER = 1 << 2,
    IF_SOONER = 1 << 3,
};

/* Cuts a final " nx", " xx", " gt" or " lt" off trimmed text, and returns its condition or 0. */
unsigned take_condition(char *text);

/*
 * "30", "1.5", "250ms", "+1h30m", "1 hour, 30 minutes", "1:30:00", "PT1H30M". "never" and "forever"
 * give NEVER. A Unix time is refused.
 */
int parse_duration(const char *text, int64_t *duration_ns);

/* Whether text that was given as a duration counts so many seconds that it must be a Unix time. */
bool is_unix_time(const char *text);

/*
 * A date with UTC or an offset as its zone: ISO 8601, or in English as date, mail, HTTP and openssl
 * write it. Or a Unix time in s, ms, us or ns, or "+" and a duration. "never" and "forever" give
 * NEVER, and -ERANGE always means a date that is too far ahead.
 */
int parse_date(const char *text, int64_t now_wall_ns, int64_t *wall_ns);

/* "4096", "64M", "1.5GiB", or a share of `whole_bytes` such as "25%". */
int parse_size(const char *text, uint64_t whole_bytes, uint64_t *bytes);

/* A size, where a share is one of the machine's memory. */
int parse_memory_size(const char *text, uint64_t *bytes);

/* "50%" or "50" gives 0.5. A bare "0.5" or "1" might be a fraction, and is refused. */
int parse_share(const char *text, double *share);

/*
 * A path, with a leading "~" or "~user" expanded as a shell would. No shell does that inside an
 * option or a quoted variable. Case and white space count here, and an unknown user is -EINVAL.
 */
int parse_path(const char *text, char path[static PATH_MAX]);

/* A whole number in `base`, from `least` to `most`. */
int parse_integer(const char *text, int base, int64_t least, int64_t most, int64_t *number);

/* Whether `text` is `word`, but for case and surrounding white space. */
bool text_is(const char *text, const char *word);

/* Cuts white space off both ends, in place, and returns the new start. */
char *text_trim(char *text);

/* Makes text of what a program wrote, less final white space and NULs. It must not be empty. */
int text_from_bytes(const char *bytes, size_t length, char *text, size_t capacity);

/*
 * Exact seconds, such as "300" or "0.25", or "never". A number that could pass for a Unix time gets
 * a "+", so that it is still a number, and parse_duration takes it back.
 */
void format_duration(int64_t duration_ns, char text[static TIME_TEXT_SIZE]);

/* "2027-01-02T15:04:05.123Z" */
void format_date(int64_t wall_ns, char text[static TIME_TEXT_SIZE]);
