/*
 * Many callers, one run: a lock file for each entry in the staging place, which removes it after
 * its last user. A process holds one such lock at most.
 */
#include <signal.h>
#include <sys/file.h>
#include <time.h>

#include "cli/run/run.h"

/* How long the lock is kept by a runner whose output nobody is reading. */
#define PATIENCE (2 * SECOND)

/* How long a caller waits for a runner that may be waiting for that caller's output. */
#define PIPELINE_PATIENCE (5 * SECOND)

/* The signal handler's view. */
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

    return sigaction(SIGRTMIN, &action, NULL) == 0 ? timer_create(CLOCK_MONOTONIC, &event, &timer)
                                                   : -1;
}

/* It cannot fail on a timer that exists. */
static void set_timer(int64_t delay_ns)
{
    const int saved_errno = errno;

    (void)timer_settime(timer, 0, &(struct itimerspec){.it_value = time_to_timespec(delay_ns)},
                        NULL);
    errno = saved_errno;
}

/* Says "I am waiting on this pipe for input" by a lock on the byte at the pipe's inode number. */
static bool mark_input(enum input_level input, off_t *pipe_number)
{
    struct stat status;

    if (input != INPUT_SILENT || fstat(STDIN_FILENO, &status) != 0)
        return true;
    *pipe_number = (off_t)(status.st_ino & INT32_MAX) + 1;
    const struct flock byte = {.l_type = F_RDLCK, .l_start = *pipe_number, .l_len = 1};
    return fcntl(lock, F_OFD_SETLK, &byte) == 0;
}

static bool is_marked(off_t start, off_t length)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    return fcntl(lock, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/* As in `ttlfs run -- sort | uniq | ttlfs run -- sort`, where the second may get the lock first. */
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

    if (!mark_input(input, &pipe_number))
        return -1;
    do {
        set_timer(PIPELINE_PATIENCE);
        const int result = flock(lock, LOCK_EX);
        set_timer(0);
        if (result == 0 || errno != EINTR)
            return result;
    } while (!may_be_feeding_the_runner(pipe_number));
    errno = EDEADLK;
    return -1;
}

int lock_take(const struct place *place, const struct run *run, bool may_wait)
{
    char path[NAME_MAX];
    struct stat status;

    if (make_timer() != 0)
        return -1;
    snprintf(path, sizeof path, CONTROL_STAGING_NAME "/lock-%s", run->name);
    for (;; lock_release()) {
        lock = openat(place->control, path, O_RDONLY | O_CREAT | O_CLOEXEC, S_IRUSR);
        if (lock < 0 || (may_wait ? await_lock(run->input) : flock(lock, LOCK_EX | LOCK_NB)) != 0 ||
            fstat(lock, &status) != 0)
            return -1;
        if (status.st_nlink > 0) /* or its last user closed it as we were opening it */
            return 0;
    }
}

void lock_release(void)
{
    close(lock);
    lock = -1;
}

bool lock_write_or_yield(int stream, const char *data, size_t length)
{
    if (lock < 0 || has_yielded)
        return write_all(stream, data, length);

    is_writing = true;
    set_timer(PATIENCE);
    const bool succeeded = write_all(stream, data, length);
    set_timer(0);
    is_writing = false;
    return succeeded;
}

bool lock_was_yielded(void)
{
    return has_yielded;
}
