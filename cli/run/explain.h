/* What --explain prints, which is never a variable's value. Until it is on, these do nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cli/home/home.h"
#include "cli/run/request.h"

void explain_turn_on(void);
bool explain_is_on(void);

/* Like report. */
void explain(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define EXPLAINED_TIME_SIZE 32

/* "12 ms", "1.5 s", "2h05m" or "ever". Returns `text`. */
const char *explain_time(int64_t duration_ns, char text[static EXPLAINED_TIME_SIZE]);

/* Lists the parts of the key. */
void explain_key(const struct request *request);

/* Says why an open home has no entry of the key, as far as those of the same command show it. */
void explain_absence(const struct home *home, const struct request *request);
