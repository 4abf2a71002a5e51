/*
 * Each entry has a lock file in the staging directory. The runner has claimed it, and shows
 * progress by setting its mtime. No process can undo another's claim, so the lock is taken away by
 * removing the file. Those who wait see that, and meet again at a new one.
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
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/keys/server.h"
#include "cli/process/child.h"
#include "cli/process/environment.h"
#include "cli/process/io.h"
#include "cli/run/explain.h"
#include "cli/run/input.h"
#include "common/clock.h"

/* This lists the entries whose locks the ancestors of a process have. */
#define RUNNING_VARIABLE "TTLFS_RUNNING"

/*
 * A runner has stalled after this long without progress. Those who wait take its lock away only
 * once several looks in a row have found that, since all may have been paused together, as by a
 * suspend.
 */
#define PATIENCE      (RUNNER_PATIENCE_MS * MILLISECOND)
#define LOOK_PERIOD   (100 * MILLISECOND)
#define STALLED_LOOKS 3

/* How long a caller waits for a runner that may be waiting for that caller's output. */
#define PIPELINE_PATIENCE (5 * SECOND)

/* The bytes of the file that are locked, beyond the first, which is the claim. */
enum {
    REMOVAL_BYTE = 1,
    FIRST_PIPE_BYTE,
};

/* What an attempt can give, beside 0 for success and negative errnos. */
enum {
    TRY_NEXT_FILE = 1, /* This one has lost its name. */
    RUNNER_WORKS,
    RUNNER_STALLS,
};

static struct {
    const struct home *home;
    char path[NAME_MAX];
    int file;
    off_t pipe_byte; /* that stands for our input, or 0 */
    int server_file; /* or -1; while it is open, the callers of other hosts wait too */
} lock = {.file = -1, .server_file = -1};

static int lock_byte(off_t byte, short type)
{
    const struct flock range = {.l_type = type, .l_start = byte, .l_len = 1};
    return fcntl(lock.file, F_OFD_SETLK, &range) == 0 ? 0 : -errno;
}

/*
 * If standard input is a silent pipe, tells other callers that this one may be waiting on it, by
 * locking a byte that its inode picks. Returns 0 or a negative errno.
 */
static int mark_input(enum input_level input)
{
    struct stat status;

    if (input != INPUT_SILENT || fstat(STDIN_FILENO, &status) != 0)
        return 0;
    lock.pipe_byte = FIRST_PIPE_BYTE + 1 + (off_t)(status.st_ino & INT32_MAX);
    return lock_byte(lock.pipe_byte, F_RDLCK);
}

/* A length of 0 stands for all from `start` on. */
static bool is_marked(off_t start, off_t length)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    return fcntl(lock.file, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/*
 * Whether our output goes to a pipe while another caller has marked a pipe other than our input.
 * The runner may then be waiting for us, as in `ttlfs run -- sort | uniq | ttlfs run -- sort` when
 * the second gets the lock first.
 */
static bool may_be_feeding_the_runner(void)
{
    struct stat output;

    if (fstat(STDOUT_FILENO, &output) != 0 || !S_ISFIFO(output.st_mode))
        return false;
    if (!lock.pipe_byte)
        return is_marked(FIRST_PIPE_BYTE, 0);
    return is_marked(FIRST_PIPE_BYTE, lock.pipe_byte - FIRST_PIPE_BYTE) ||
           is_marked(lock.pipe_byte + 1, 0);
}

bool lock_is_lost(void)
{
    struct stat status;
    return fstat(lock.file, &status) != 0 || status.st_nlink == 0;
}

/*
 * Removes the file, unless another process has. They take turns, or the second would remove the new
 * file that the first has made; but one that is stopped in its turn is passed by. Returns 0 or a
 * negative errno.
 */
static int remove_file(void)
{
    const int64_t give_up_ns = clock_boot_ns() + LOOK_PERIOD;

    while (lock_byte(REMOVAL_BYTE, F_WRLCK) == -EAGAIN && clock_boot_ns() < give_up_ns)
        (void)nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    if (lock_is_lost() || unlinkat(lock.home->staging.parent, lock.path, 0) == 0)
        return 0;
    return errno == ENOENT ? 0 : -errno;
}

static int take_away(void)
{
    const int error = remove_file();
    return error ? error : TRY_NEXT_FILE;
}

/* The clock may have been set back, so a time in the future is as old as one in the past. */
static bool is_older_than(const struct stat *status, int64_t age_ns)
{
    const int64_t now_ns = clock_wall_ns();
    const int64_t progress_ns = time_from_timespec(status->st_mtim);

    return progress_ns < now_ns - age_ns || progress_ns > now_ns + age_ns;
}

void lock_show_progress(void)
{
    if (lock.file >= 0)
        touch_file(lock.file);
}

/* Says what has come of an attempt to claim the file. */
static int judge(int claim_error)
{
    struct stat status;

    if (claim_error && claim_error != -EAGAIN && claim_error != -EINTR)
        return claim_error;
    if (fstat(lock.file, &status) != 0)
        return -errno;
    if (status.st_nlink == 0)
        return TRY_NEXT_FILE;
    if (claim_error)
        return is_older_than(&status, PATIENCE) ? RUNNER_STALLS : RUNNER_WORKS;
    if (is_older_than(&status, CHILD_TICK))
        lock_show_progress();
    return 0;
}

static void do_nothing(int number)
{
    (void)number;
}

static int wait_and_look(void)
{
    const int64_t suspect_from_ns = clock_boot_ns() + PIPELINE_PATIENCE;

    for (int stalled_looks = 0; stalled_looks < STALLED_LOOKS;) {
        const int result = judge(staging_claim(lock.file, true));

        if (result != RUNNER_WORKS && result != RUNNER_STALLS)
            return result;
        if (clock_boot_ns() >= suspect_from_ns && may_be_feeding_the_runner())
            return -EDEADLK;
        stalled_looks = result == RUNNER_STALLS ? stalled_looks + 1 : 0;
    }
    return take_away();
}

/* The wait is in the kernel, so that it ends as soon as the run does. A timer interrupts it. */
static int await_runner(void)
{
    const struct timespec period = time_to_timespec(LOOK_PERIOD);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    sigset_t signals, saved_mask;
    timer_t timer;

    sigemptyset(&signals);
    sigaddset(&signals, SIGRTMIN);
    if (sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = do_nothing}, NULL) != 0 ||
        sigprocmask(SIG_UNBLOCK, &signals, &saved_mask) != 0 ||
        timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        return -errno;

    explain("waiting for a run that is in progress");
    const int result = timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL) == 0
                           ? wait_and_look()
                           : -errno;
    return timer_delete(timer) == 0 && sigprocmask(SIG_SETMASK, &saved_mask, NULL) == 0 ? result
                                                                                        : -errno;
}

static int open_and_lock(enum input_level input, enum lock_manner manner)
{
    lock.file = openat(lock.home->staging.parent, lock.path,
                       O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (lock.file < 0)
        return -errno;
    const int error = mark_input(input);
    if (error)
        return error;

    const int result = judge(staging_claim(lock.file, false));
    if (result != RUNNER_WORKS && result != RUNNER_STALLS)
        return result;
    if (manner == LOCK_WAIT)
        return await_runner();
    return manner == LOCK_SEIZE || result == RUNNER_STALLS ? take_away() : -EAGAIN;
}

static void close_file(void)
{
    if (lock.file >= 0)
        close(lock.file);
    if (lock.server_file >= 0)
        close(lock.server_file);
    lock.file = lock.server_file = -1;
}

/*
 * Of each host's callers, the one that has the lock there competes for the server's. The daemon
 * gives that up if the lock file goes or shows no progress, so it is lost as the local one is.
 */
static int lock_on_server(const char *name, enum lock_manner manner)
{
    struct location location = lock.home->location;
    struct stat status;

    lock.server_file = openat(location.control, CONTROL_OWN_LOCK, O_WRONLY | O_CLOEXEC);
    if (lock.server_file < 0 || fstat(lock.file, &status) != 0)
        return -errno;
    location.inode = lock.home->staging.home;

    for (bool is_first = true; !lock_is_lost(); is_first = false) {
        lock_show_progress();
        const int error = server_try_lock(&location, lock.server_file, name, status.st_ino);
        if (error != -EBUSY)
            return error;
        if (manner != LOCK_WAIT)
            return manner == LOCK_SEIZE ? 0 : -EAGAIN;
        if (is_first)
            explain("waiting for a run on another host");
        (void)nanosleep(&(struct timespec){.tv_nsec = SERVER_LOCK_NAP}, NULL);
    }
    return TRY_NEXT_FILE;
}

int lock_take(const struct home *home, const struct request *request, enum lock_manner manner)
{
    int result;

    lock.home = home;
    staging_lock_path(home->staging, request->key.name, lock.path);
    do {
        result = open_and_lock(request->input, manner);
        if (result == 0 && home->is_shared)
            result = lock_on_server(request->key.name, manner);
        if (result != 0)
            close_file();
    } while (result == TRY_NEXT_FILE);
    return result;
}

void lock_release(void)
{
    /* A file that cannot be removed is left to a sweep. */
    if (lock.file >= 0 && !lock.home->backend->removes_closed_files)
        (void)remove_file();
    close_file();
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
