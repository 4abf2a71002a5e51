/* A line on the terminal that tells how a long job is going. A short one shows nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    int64_t start_ns;
    int64_t due_ns;
    bool is_shown;
};

struct progress progress_begin(void);

/* Whether it is time to show the progress again, which it is a few times a second. */
bool progress_is_due(struct progress *progress);

/* Does nothing unless standard error is a terminal. */
void progress_show(struct progress *progress, const char *job, uint64_t done, uint64_t total);

/* Erases the line. */
void progress_end(const struct progress *progress);
