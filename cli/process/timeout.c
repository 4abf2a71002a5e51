/*
 * A thread keeps the time. A signal would not do, since no handler runs while the main thread waits
 * for a filesystem that does not answer.
 */
#include "cli/process/timeout.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/process/descendants.h"
#include "cli/process/signals.h"
#include "common/clock.h"
#include "common/report.h"

/* How long a program has to clean up before it is killed, and then the main thread to finish. */
#define CLEANUP_TIME (2 * SECOND)
#define EXIT_TIME    (100 * MILLISECOND)

enum phase {
    UNLIMITED,
    OWN_WORK,
    PROGRAM_RUNS,
    STORING,
    TIME_IS_UP,
};

static _Atomic enum phase phase;
static atomic_bool has_signalled;
static int64_t deadline_ns;
static const char *farewell;

static void sleep_until(int64_t time_ns)
{
    const struct timespec time = time_to_timespec(time_ns);

    while (clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &time, NULL) == EINTR)
        continue;
}

/* A program that is stopped would not act on the signal, so it is continued. */
static void end_program(void)
{
    descendants_signal(signals_child(), SIGTERM);
    descendants_signal(signals_child(), SIGCONT);
    has_signalled = true;
    sleep_until(clock_boot_ns() + CLEANUP_TIME);
    descendants_signal(signals_child(), SIGKILL);
    sleep_until(clock_boot_ns() + EXIT_TIME);
}

static void *keep_time(void *unused)
{
    (void)unused;
    sleep_until(deadline_ns);

    const enum phase interrupted = atomic_exchange(&phase, TIME_IS_UP);

    /* A program that ended in time has earned its result, unless storing that never ends. */
    if (interrupted == STORING)
        sleep_until(deadline_ns + CLEANUP_TIME);
    if (interrupted == PROGRAM_RUNS)
        end_program();
    else if (farewell)
        report("%s", farewell);
    _exit(STATUS_TIMED_OUT);
}

int timeout_set(int64_t limit_ns, const char *last_words)
{
    pthread_t thread;

    if (limit_ns == NEVER)
        return 0;
    deadline_ns = time_after(clock_boot_ns(), limit_ns);
    farewell = last_words;
    phase = OWN_WORK;

    int error = signals_start_thread(&thread, keep_time, NULL);
    if (!error)
        error = -pthread_detach(thread);
    return error ? report("cannot keep time: %s", strerror(-error)) : 0;
}

bool timeout_is_set(void)
{
    return phase != UNLIMITED;
}

int timeout_begin_program(void)
{
    if (!timeout_is_set())
        return 0;

    /* Orphans then stay among our descendants, where they can be found. */
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return -errno;
    if (atomic_exchange(&phase, PROGRAM_RUNS) == TIME_IS_UP)
        _exit(STATUS_TIMED_OUT);
    return 0;
}

bool timeout_end_program(void)
{
    enum phase expected = PROGRAM_RUNS;

    if (!timeout_is_set() || atomic_compare_exchange_strong(&phase, &expected, STORING))
        return false;

    /* The keeper of time may not have reached every descendant yet, and exiting would stop it. */
    while (!has_signalled)
        sleep_until(clock_boot_ns() + MILLISECOND);
    return true;
}
