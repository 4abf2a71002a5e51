/*
 * Running the user's program with its output piped through ttlfs. To the program and its caller,
 * signals and the exit status behave as if ttlfs were not between them.
 */
#pragma once

#include <stdbool.h>

#include "cli/process/io.h"
#include "common/clock.h"

#define CHILD_TICK (100 * MILLISECOND)

struct child_job {
    char *const *program;
    bool takes_errors; /* as well as its output */
    chunk_taker *take; /* or null, to leave the program the caller's own output */
    void *context;
    const char *path; /* of the program, or null to search for it */

    /* Null, or called about every CHILD_TICK unless the program is stopped or `take` blocks. */
    void (*tick)(void);
};

struct child_outcome {
    int status;    /* as a shell would give it */
    int signal;    /* that killed it, or 0 */
    bool is_whole; /* Nobody was signalled, and all its output was taken. */
    bool has_timed_out;
};

/* Runs the program, and passes its output to `take`. Returns 0 at its end, or -1 after a report. */
int child_run(const struct child_job *job, struct child_outcome *outcome);

/* Replaces this process with the program, or reports and returns the status to exit with. */
int child_exec(char *const *program);

/* Returns the exit status that a shell gives when exec fails with this errno. */
int exec_failure_status(int error);
