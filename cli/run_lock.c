/*
 * Many callers, one run: a lock file for each entry in the staging place, which removes it after
 * its last user. A process holds one such lock at most.
 */
#include <signal.h>
#include <sys/file.h>
#include <time.h>

#include "cli/run.h"

/* How long the lock is kept by a runner whose output nobody is reading. */
#define PATIENCE (2 * SECOND)

/* The signal handler's view. */
static volatile sig_atomic_t lock = -1;
static volatile sig_atomic_t has_yielded;

static timer_t timer;

static void yield(int number)
{
    const int saved_errno = errno;

    (void)number;
    has_yielded = flock(lock, LOCK_UN) == 0;
    errno = saved_errno;
}

static int make_timer(void)
{
    const struct sigaction action = {.sa_handler = yield, .sa_flags = SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};

    return sigaction(SIGRTMIN, &action, NULL) == 0 ? timer_create(CLOCK_MONOTONIC, &event, &timer)
                                                   : -1;
}

int lock_take(const struct place *place, const char *name, bool may_wait)
{
    char path[NAME_MAX];
    struct stat status;

    snprintf(path, sizeof path, CONTROL_STAGING_NAME "/lock-%s", name);
    for (;; lock_release()) {
        lock = openat(place->control, path, O_RDONLY | O_CREAT | O_CLOEXEC, S_IRUSR);
        if (lock < 0 || flock(lock, LOCK_EX | (may_wait ? 0 : LOCK_NB)) != 0 ||
            fstat(lock, &status) != 0)
            return -1;
        if (status.st_nlink > 0) /* or its last user closed it as we were opening it */
            return make_timer();
    }
}

void lock_release(void)
{
    close(lock);
    lock = -1;
}

/* It cannot fail on a timer that exists. */
static void set_timer(int64_t delay_ns)
{
    const int saved_errno = errno;

    (void)timer_settime(timer, 0, &(struct itimerspec){.it_value = time_to_timespec(delay_ns)},
                        NULL);
    errno = saved_errno;
}

bool lock_write_or_yield(int stream, const char *data, size_t length)
{
    if (lock < 0 || has_yielded)
        return write_all(stream, data, length);

    set_timer(PATIENCE);
    const bool succeeded = write_all(stream, data, length);
    set_timer(0);
    return succeeded;
}

bool lock_was_yielded(void)
{
    return has_yielded;
}
