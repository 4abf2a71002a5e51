/*
 * Each entry has a lock file in the staging directory, where the daemon removes it after its last
 * close. The process that has the lock and runs the program is the runner.
 */
#include "cli/run/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/process/environment.h"
#include "cli/process/io.h"
#include "cli/run/input.h"
#include "common/clock.h"
#include "common/protocol.h"

/* This lists the entries whose locks the ancestors of a process have. */
#define RUNNING_VARIABLE "TTLFS_RUNNING"

/* How long the lock is kept by a runner whose output nobody is reading. */
#define PATIENCE (2 * SECOND)

/* How long a caller waits for a runner that may be waiting for that caller's output. */
#define PIPELINE_PATIENCE (5 * SECOND)

/* These are shared with the signal handler. */
static volatile sig_atomic_t is_writing;
static volatile sig_atomic_t lock = -1;
static volatile sig_atomic_t has_yielded;

static timer_t timer;

static void yield(int number)
{
    const int saved_errno = errno;

    (void)number;
    if (is_writing)
        has_yielded = flock(lock, LOCK_UN) == 0;
    errno = saved_errno;
}

static int make_timer(void)
{
    const struct sigaction action = {.sa_handler = yield};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};

    if (sigaction(SIGRTMIN, &action, NULL) != 0 ||
        timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        return -errno;
    return 0;
}

/* Arms the timer, or with 0 disarms it. That cannot fail on a timer that exists. */
static void set_timer(int64_t delay_ns)
{
    (void)timer_settime(timer, 0, &(struct itimerspec){.it_value = time_to_timespec(delay_ns)},
                        NULL);
}

/*
 * If standard input is a silent pipe, tells other callers that this one may be waiting on it, by
 * locking the byte of the lock file at `pipe_number`, which comes from its inode. Returns 0 or a
 * negative errno.
 */
static int mark_input(enum input_level input, off_t *pipe_number)
{
    struct stat status;

    if (input != INPUT_SILENT || fstat(STDIN_FILENO, &status) != 0)
        return 0;
    *pipe_number = (off_t)(status.st_ino & INT32_MAX) + 1;
    const struct flock byte = {.l_type = F_RDLCK, .l_start = *pipe_number, .l_len = 1};
    return fcntl(lock, F_OFD_SETLK, &byte) == 0 ? 0 : -errno;
}

static bool is_marked(off_t start, off_t length)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    return fcntl(lock, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/*
 * Whether our output goes to a pipe while another caller has marked a pipe other than our input.
 * The runner may then be waiting for us, as in `ttlfs run -- sort | uniq | ttlfs run -- sort` when
 * the second gets the lock first.
 */
static bool may_be_feeding_the_runner(off_t own_pipe_number)
{
    struct stat output;

    return fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode) &&
           ((own_pipe_number && is_marked(0, own_pipe_number)) ||
            is_marked(own_pipe_number + 1, 0));
}

static int await_lock(enum input_level input)
{
    off_t pipe_number = 0;

    int error = mark_input(input, &pipe_number);
    if (error)
        return error;
    do {
        set_timer(PIPELINE_PATIENCE);
        error = flock(lock, LOCK_EX) == 0 ? 0 : -errno;
        set_timer(0);
        if (error != -EINTR)
            return error;
    } while (!may_be_feeding_the_runner(pipe_number));
    return -EDEADLK;
}

static int open_and_lock(const struct location *location, const char *path, enum input_level input,
                         bool may_wait)
{
    lock = openat(location->control, path, O_RDONLY | O_CREAT | O_CLOEXEC, S_IRUSR);
    if (lock < 0)
        return -errno;
    if (may_wait)
        return await_lock(input);
    return flock(lock, LOCK_EX | LOCK_NB) == 0 ? 0 : -errno;
}

int lock_take(const struct location *location, const struct request *request, bool may_wait)
{
    char path[NAME_MAX];
    struct stat status;

    int error = make_timer();
    if (error)
        return error;
    snprintf(path, sizeof path, CONTROL_STAGING_NAME "/lock-%s", request->name);
    for (;;) {
        error = open_and_lock(location, path, request->input, may_wait);
        if (error)
            return error;
        if (fstat(lock, &status) != 0)
            return -errno;
        if (status.st_nlink > 0)
            return 0;

        /* The file was removed as we opened it, so later callers would lock another. */
        lock_release();
    }
}

void lock_release(void)
{
    close(lock);
    lock = -1;
}

int lock_write_or_yield(int stream, const char *data, size_t length)
{
    if (lock < 0 || has_yielded)
        return write_all(stream, data, length);

    is_writing = true;
    set_timer(PATIENCE);
    const int error = write_all(stream, data, length);
    set_timer(0);
    is_writing = false;
    return error;
}

bool lock_was_yielded(void)
{
    return has_yielded;
}

int lock_tell_descendants(const char *name)
{
    char *names;

    if (asprintf(&names, "%s:%s", name, getenv_or_empty(RUNNING_VARIABLE)) < 0)
        return -ENOMEM;
    const int error = setenv(RUNNING_VARIABLE, names, true) == 0 ? 0 : -errno;
    free(names);
    return error;
}

bool lock_is_taken_by_ancestor(const char *name)
{
    return strstr(getenv_or_empty(RUNNING_VARIABLE), name);
}
