#include "cli/process/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/fail.h"
#include "cli/process/signals.h"
#include "cli/process/timeout.h"
#include "cli/process/umask.h"
#include "common/clock.h"
#include "common/report.h"
#include "common/util.h"

/* How long output may trail the command, as it does through `cmd > >(filter)`. */
#define GRACE (100 * MILLISECOND)

/* What is polled: the program's standard output and standard error, and its pidfd. */
enum {
    OUTPUT,
    ERRORS,
    PROCESS,
    SOURCES
};

int exec_failure_status(int error)
{
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

static int exec_path(const char *path, char *const *program)
{
    umask_restore();
    execvp(path, program);
    const int error = errno;

    report("%s: %s%s", program[0], strerror(error),
           strchr(program[0], ' ') ? "; it is run without a shell" : "");
    return exec_failure_status(error);
}

int child_exec(char *const *program)
{
    return exec_path(program[0], program);
}

/* In the child: connects the pipes and runs the program. Returns the status to exit with. */
static int become_program(const struct child_job *job, pid_t parent, int output, int errors)
{
    const int error = signals_restore();
    if (error)
        return FAIL("cannot start %s: %s", job->program[0], strerror(-error));

    /* SIGKILL cannot be passed on, so the kernel is asked to send it when the parent dies. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        (job->take && dup2(output, STDOUT_FILENO) < 0) ||
        (job->takes_errors && dup2(errors, STDERR_FILENO) < 0))
        return FAIL("cannot start %s: %m", job->program[0]);
    return exec_path(job->path ? job->path : job->program[0], job->program);
}

/*
 * Returns the child's pid or a negative errno. fork would copy this process only for exec to drop
 * the copy, and posix_spawn cannot ask for a signal at the parent's death. Sharing memory is safe,
 * as the child changes nothing of ours, and our signal handlers are blocked until it has replaced
 * them.
 */
static pid_t spawn(const struct child_job *job, int output, int errors)
{
    const pid_t parent = getpid();
    const pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

    if (child == 0)
        _exit(become_program(job, parent, output, errors)); // NOLINT(clang-analyzer-unix.Vfork)
    return child < 0 ? -errno : child;
}

/* Starts the program with signals passed on to it. Returns its pid, or a negative errno. */
static pid_t start(const struct child_job *job, struct pollfd sources[static SOURCES])
{
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};

    int error = timeout_begin_program();
    if (!error)
        error = signals_catch();
    if (error)
        return error;
    if ((job->take && pipe2(output, O_CLOEXEC) != 0) ||
        (job->takes_errors && pipe2(errors, O_CLOEXEC) != 0))
        return -errno;
    const pid_t child = spawn(job, output[1], errors[1]);
    if (child < 0)
        return child;

    if (job->take)
        close(output[1]);
    if (job->takes_errors)
        close(errors[1]);
    sources[OUTPUT] = (struct pollfd){.fd = output[0], .events = POLLIN};
    sources[ERRORS] = (struct pollfd){.fd = errors[0], .events = POLLIN};
    sources[PROCESS] = (struct pollfd){.fd = (int)syscall(SYS_pidfd_open, child, 0), POLLIN};
    error = signals_forward_to(child);
    return error ? error : child;
}

static void close_source(struct pollfd *source)
{
    if (source->fd >= 0)
        close(source->fd);
    source->fd = -1;
}

/*
 * Passes on one chunk, and returns its length. If `take` refuses it the pipe is closed, so that the
 * program gets SIGPIPE as it would from any reader that has gone.
 */
static size_t pass_on(const struct child_job *job, struct pollfd *source, int stream,
                      struct child_outcome *outcome)
{
    static char chunk[CHUNK_BYTES];
    const ssize_t length = read(source->fd, chunk, sizeof chunk);

    if (length > 0 && job->take(job->context, stream, chunk, (size_t)length))
        return (size_t)length;
    if (length < 0 && errno == EINTR)
        return 0;
    outcome->is_whole &= length == 0;
    close_source(source);
    return 0;
}

/* Passes on what is in a pipe now, however long the reader takes. Returns whether there was any. */
static bool pass_on_rest(const struct child_job *job, struct pollfd *source, int stream,
                         struct child_outcome *outcome)
{
    int waiting = 0;

    if (source->fd < 0 || ioctl(source->fd, FIONREAD, &waiting) != 0)
        return false;
    for (size_t done = 0; source->fd >= 0 && done < (size_t)waiting;)
        done += pass_on(job, source, stream, outcome);
    return waiting > 0;
}

static bool is_stopped(void)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)signals_child(), &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid;
}

/*
 * Under a time limit, or as a container's first process, we inherit the program's orphans. One that
 * has ended would look alive to `kill -0` until it is reaped.
 */
static void reap_orphans(void)
{
    for (;;) {
        siginfo_t info = {0};

        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !info.si_pid ||
            info.si_pid == signals_child() || waitpid(info.si_pid, NULL, 0) < 0)
            return;
    }
}

/* Ticks if the time for that has come, and returns the time for the next tick. */
static int64_t tick_if_due(const struct child_job *job, int64_t tick_ns)
{
    const int64_t now_ns = clock_boot_ns();

    if (now_ns < tick_ns)
        return tick_ns;
    reap_orphans();
    if (job->tick && !is_stopped())
        job->tick();
    return now_ns + CHILD_TICK;
}

/*
 * Passes output on until the command ends, or the time comes, or nothing is left to poll. Returns
 * whether there was any.
 */
static bool pump(const struct child_job *job, struct pollfd sources[static SOURCES],
                 int64_t give_up_ns, struct child_outcome *outcome)
{
    int64_t tick_ns = clock_boot_ns() + CHILD_TICK;
    bool had_output = false;

    while (sources[OUTPUT].fd >= 0 || sources[ERRORS].fd >= 0 || sources[PROCESS].fd >= 0) {
        tick_ns = tick_if_due(job, tick_ns);

        const int64_t now_ns = clock_boot_ns();
        const int64_t wake_ns = MIN(give_up_ns, tick_ns);
        const struct timespec timeout = time_to_timespec(MAX(wake_ns - now_ns, 0));
        const int ready = ppoll(sources, SOURCES, &timeout, NULL);

        if ((ready < 0 && errno == EINTR) || (ready == 0 && wake_ns < give_up_ns))
            continue;
        outcome->is_whole &= ready >= 0;
        if (ready <= 0)
            break;
        const bool is_last = sources[PROCESS].revents || now_ns >= give_up_ns;
        for (int i = OUTPUT; i <= ERRORS; i++) {
            const int stream = STDOUT_FILENO + i;
            if (is_last)
                had_output |= pass_on_rest(job, &sources[i], stream, outcome);
            else if (sources[i].revents)
                had_output |= pass_on(job, &sources[i], stream, outcome) > 0;
            if (is_last && sources[i].revents & POLLHUP)
                close_source(&sources[i]);
        }
        if (is_last)
            break;
    }
    return had_output;
}

static void take_all_output(const struct child_job *job, struct pollfd sources[static SOURCES],
                            struct child_outcome *outcome)
{
    (void)pump(job, sources, NEVER, outcome);
    close_source(&sources[PROCESS]);

    /*
     * A process that the program left in the background may still have the pipes. If it writes
     * during the grace period and keeps them open, the output counts as cut off.
     */
    if (pump(job, sources, clock_boot_ns() + GRACE, outcome))
        outcome->is_whole &= sources[OUTPUT].fd < 0 && sources[ERRORS].fd < 0;
    close_source(&sources[OUTPUT]);
    close_source(&sources[ERRORS]);
}

/* Waits for the program to end, and gives the signals back. Returns 0 or a negative errno. */
static int reap(pid_t child, siginfo_t *end, struct child_outcome *outcome)
{
    /* WNOWAIT leaves a zombie, so that the pid is not reused while signals are passed to it. */
    while (waitid(P_PID, (id_t)child, end, WEXITED | WNOWAIT) != 0) {
        if (errno != EINTR)
            return -errno;
    }
    outcome->has_timed_out = timeout_end_program();
    signals_stop_forwarding();
    if (waitpid(child, NULL, 0) < 0)
        return -errno;
    return signals_restore();
}

int child_run(const struct child_job *job, struct child_outcome *outcome)
{
    struct pollfd sources[SOURCES] = {0};
    siginfo_t end = {0};

    *outcome = (struct child_outcome){.is_whole = true};
    const pid_t child = start(job, sources);
    if (child < 0)
        return report("cannot start %s: %s", job->program[0], strerror(-child));

    take_all_output(job, sources, outcome);
    const int error = reap(child, &end, outcome);
    if (error)
        return report("cannot wait for %s: %s", job->program[0], strerror(-error));

    outcome->signal = end.si_code == CLD_EXITED ? 0 : end.si_status;
    outcome->status = end.si_status + (outcome->signal ? SIGNAL_STATUS_BASE : 0);
    outcome->is_whole &= !outcome->signal && !outcome->has_timed_out && !signals_were_received();
    return 0;
}
