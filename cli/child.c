/* Running the user's command with its output piped through us, as if we were not there. */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/cli.h"

/* How long output may trail the command, as it does through `cmd > >(filter)`. */
#define GRACE (100 * MILLISECOND)

#define SIGNAL_STATUS_BASE 128

static const int handled_signals[] = {
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGCHLD,
};

/* The signal handler's view. */
static volatile sig_atomic_t child_pid;
static volatile sig_atomic_t was_signalled;
static volatile sig_atomic_t was_told_to_end;
static sigset_t ending_signals;

struct saved_signals {
    struct sigaction actions[COUNT_OF(handled_signals)];
    sigset_t mask;
};

/* The command's standard output and standard error, and the command itself. */
enum {
    OUTPUT,
    ERRORS,
    PROCESS,
    SOURCES
};

static void on_signal(int number, siginfo_t *info, void *context)
{
    const int saved_errno = errno;

    (void)context;
    if (number == SIGPIPE || number == SIGCHLD)
        return; /* These only have to interrupt a write. */
    was_signalled = true;
    was_told_to_end |= sigismember(&ending_signals, number) == 1;

    /* The terminal signals the whole group, and twice would not be the same as once. */
    const bool is_from_keyboard =
        info->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
    if (child_pid > 0 && !is_from_keyboard)
        kill(child_pid, number);
    errno = saved_errno;
}

/*
 * Leaves them blocked. Even those that the caller ignores are caught: the command starts with them
 * ignored, but may catch one itself and cut its work short.
 */
static bool take_signals(struct saved_signals *saved)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};

    sigemptyset(&action.sa_mask);
    sigemptyset(&ending_signals);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        sigaddset(&action.sa_mask, handled_signals[i]);
    bool succeeded = sigprocmask(SIG_BLOCK, &action.sa_mask, &saved->mask) == 0;

    for (size_t i = 0; i < COUNT_OF(handled_signals) && succeeded; i++) {
        const int number = handled_signals[i];
        succeeded = sigaction(number, &action, &saved->actions[i]) == 0;
        if (saved->actions[i].sa_handler != SIG_IGN &&
            (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM))
            sigaddset(&ending_signals, number);
    }
    return succeeded;
}

static bool restore_signals(const struct saved_signals *saved)
{
    bool succeeded = true;

    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        succeeded &= sigaction(handled_signals[i], &saved->actions[i], NULL) == 0;
    return sigprocmask(SIG_SETMASK, &saved->mask, NULL) == 0 && succeeded;
}

bool child_was_stopped(void)
{
    siginfo_t info = {0};

    return was_signalled && child_pid > 0 &&
           waitid(P_PID, (id_t)child_pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid &&
           (was_told_to_end || info.si_code != CLD_EXITED);
}

int child_exec(char *const *program)
{
    execvp(program[0], program);
    report("%s: %m%s", program[0], strchr(program[0], ' ') ? "; it is run without a shell" : "");
    return errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

static pid_t start(const struct child_job *job, const struct saved_signals *saved,
                   struct pollfd sources[static SOURCES])
{
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    const pid_t parent = getpid();
    const bool has_pipes =
        pipe2(output, O_CLOEXEC) == 0 && (!job->takes_errors || pipe2(errors, O_CLOEXEC) == 0);
    const pid_t child = has_pipes ? fork() : -1;

    if (child == 0) {
        /* kill -9 cannot be passed on, so the kernel is asked to. */
        if (!restore_signals(saved) || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
            getppid() != parent || dup2(output[1], STDOUT_FILENO) < 0 ||
            (job->takes_errors && dup2(errors[1], STDERR_FILENO) < 0))
            _exit(FAIL("cannot start %s: %m", job->program[0]));
        _exit(child_exec(job->program));
    }
    if (child < 0)
        return -1;

    close(output[1]);
    if (job->takes_errors)
        close(errors[1]);
    sources[OUTPUT] = (struct pollfd){.fd = output[0], .events = POLLIN};
    sources[ERRORS] = (struct pollfd){.fd = errors[0], .events = POLLIN};
    sources[PROCESS] = (struct pollfd){.fd = (int)syscall(SYS_pidfd_open, child, 0), POLLIN};
    return child;
}

static void close_source(struct pollfd *source)
{
    if (source->fd >= 0)
        close(source->fd);
    source->fd = -1;
}

/* Passes on one chunk. If it is refused the pipe closes, and the command meets SIGPIPE. */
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

/*
 * Passes output on until the pipes close, the command ends, or the time comes. Returns whether
 * there was any.
 */
static bool pump(const struct child_job *job, struct pollfd sources[static SOURCES],
                 int64_t give_up_ns, struct child_outcome *outcome)
{
    bool had_output = false;

    while (sources[OUTPUT].fd >= 0 || sources[ERRORS].fd >= 0) {
        const int64_t left_ns = give_up_ns - clock_boot_ns();
        const struct timespec timeout = time_to_timespec(MAX(left_ns, 0));
        const int ready = ppoll(sources, SOURCES, give_up_ns == NEVER ? NULL : &timeout, NULL);

        if (ready < 0 && errno == EINTR)
            continue;
        outcome->is_whole &= ready >= 0;
        if (ready <= 0)
            break;
        const bool is_last = sources[PROCESS].revents || left_ns <= 0;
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

    /* A child left in the background may have the pipes. If it is using them, some is lost. */
    if (pump(job, sources, clock_boot_ns() + GRACE, outcome))
        outcome->is_whole &= sources[OUTPUT].fd < 0 && sources[ERRORS].fd < 0;
    close_source(&sources[OUTPUT]);
    close_source(&sources[ERRORS]);
}

int child_run(const struct child_job *job, struct child_outcome *outcome)
{
    struct pollfd sources[SOURCES];
    struct saved_signals saved;
    siginfo_t end = {0};

    *outcome = (struct child_outcome){.is_whole = true};
    if (!take_signals(&saved) || (child_pid = start(job, &saved, sources)) < 0 ||
        sigprocmask(SIG_SETMASK, &saved.mask, NULL) != 0)
        return report("cannot start %s: %m", job->program[0]);

    take_all_output(job, sources, outcome);

    /* It is reaped only once no handler can signal its pid. */
    while (waitid(P_PID, (id_t)child_pid, &end, WEXITED | WNOWAIT) != 0) {
        if (errno != EINTR)
            return report("cannot wait for %s: %m", job->program[0]);
    }
    child_pid = 0;
    if (waitpid(end.si_pid, NULL, 0) < 0 || !restore_signals(&saved))
        return report("cannot wait for %s: %m", job->program[0]);

    outcome->signal = end.si_code == CLD_EXITED ? 0 : end.si_status;
    outcome->status = end.si_status + (outcome->signal ? SIGNAL_STATUS_BASE : 0);
    outcome->is_whole &= !outcome->signal && !was_signalled;
    return 0;
}

int die_by_signal(int number)
{
    /* The core that matters is the command's. If any of this fails, the status says the same. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 &&
        (number == SIGKILL || signal(number, SIG_DFL) != SIG_ERR))
        (void)raise(number);
    return SIGNAL_STATUS_BASE + number;
}
