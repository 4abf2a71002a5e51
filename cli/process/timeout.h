/*
 * A time limit on this whole process. When it is up, a program that is running is told to end, as
 * timeout(1) would tell it, and otherwise the process exits at once with STATUS_TIMED_OUT.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STATUS_TIMED_OUT 124

/*
 * Starts the clock. A child of fork calls it again if it is to have a limit. `last_words` is
 * borrowed, may be null, and is reported if the process exits. Returns 0, or -1 after a report.
 */
int timeout_set(int64_t limit_ns, const char *last_words);
bool timeout_is_set(void);

/* Call this before the program starts. Returns 0 or a negative errno. */
int timeout_begin_program(void);

/* Call this once it has ended. Returns whether the time ran out; if not, the limit grows by 2 s. */
bool timeout_end_program(void);
