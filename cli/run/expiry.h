/*
 * $TTLFS_EXPIRES_FILE, to which a program may write a date or a duration to say how long its result
 * is good for.
 */
#pragma once

#include <stdint.h>

/* Makes the file, and names it in the environment. Returns its descriptor or a negative errno. */
int expiry_file_create(void);

/* Points the variable at /dev/null, for a run that is not stored. Returns 0 or a negative errno. */
int expiry_file_disable(void);

/*
 * Returns how much longer the program said that its result is good for, or NEVER if it said
 * nothing. Text that makes no sense gives 0, with a warning.
 */
int64_t expiry_file_read(int file);
