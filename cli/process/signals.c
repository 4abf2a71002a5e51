#include "cli/process/signals.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/util.h"

static const int handled_signals[] = {
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGCHLD,
};

/* These are shared with the signal handler. */
static _Atomic pid_t child_pid;
static volatile sig_atomic_t was_signalled;
static volatile sig_atomic_t was_told_to_end;
static sigset_t ending_signals;

static struct sigaction saved_actions[COUNT_OF(handled_signals)];
static sigset_t saved_mask;

static void on_signal(int number, siginfo_t *info, void *context)
{
    const int saved_errno = errno;

    (void)context;
    if (number == SIGPIPE || number == SIGCHLD)
        return; /* These only have to interrupt a write. */
    was_signalled = true;
    was_told_to_end |= sigismember(&ending_signals, number) == 1;

    /*
     * A key such as Ctrl-C signals the whole process group, so the child has that signal already.
     * Many programs treat a second one as an order to stop without cleaning up.
     */
    const bool is_from_keyboard =
        info->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
    if (child_pid > 0 && !is_from_keyboard)
        kill(child_pid, number);
    errno = saved_errno;
}

/*
 * Even the signals that the caller ignores are caught. The child starts with them ignored, but it
 * may catch one itself and cut its work short.
 */
int signals_catch(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};

    sigemptyset(&action.sa_mask);
    sigemptyset(&ending_signals);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        sigaddset(&action.sa_mask, handled_signals[i]);
    if (sigprocmask(SIG_BLOCK, &action.sa_mask, &saved_mask) != 0)
        return -errno;

    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        const int number = handled_signals[i];
        if (sigaction(number, &action, &saved_actions[i]) != 0)
            return -errno;
        if (saved_actions[i].sa_handler != SIG_IGN &&
            (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM))
            sigaddset(&ending_signals, number);
    }
    return 0;
}

int signals_forward_to(pid_t child)
{
    child_pid = child;
    return sigprocmask(SIG_SETMASK, &saved_mask, NULL) == 0 ? 0 : -errno;
}

void signals_stop_forwarding(void)
{
    child_pid = 0;
}

pid_t signals_child(void)
{
    return child_pid;
}

int signals_start_thread(pthread_t *thread, void *(*work)(void *context), void *context)
{
    sigset_t all, mask;

    sigfillset(&all);
    const int error = pthread_sigmask(SIG_SETMASK, &all, &mask);
    if (error)
        return -error;
    const int start_error = pthread_create(thread, NULL, work, context);
    const int mask_error = pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return start_error ? -start_error : -mask_error;
}

int signals_restore(void)
{
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        if (sigaction(handled_signals[i], &saved_actions[i], NULL) != 0)
            return -errno;
    }
    return sigprocmask(SIG_SETMASK, &saved_mask, NULL) == 0 ? 0 : -errno;
}

bool signals_were_received(void)
{
    return was_signalled;
}

bool signals_have_ended_child(void)
{
    siginfo_t info = {0};

    return was_signalled && child_pid > 0 &&
           waitid(P_PID, (id_t)child_pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid &&
           (was_told_to_end || info.si_code != CLD_EXITED);
}

int die_by_signal(int number)
{
    /* Core dumps are turned off, since ours could overwrite the child's. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 &&
        (number == SIGKILL || signal(number, SIG_DFL) != SIG_ERR))
        (void)raise(number);
    return SIGNAL_STATUS_BASE + number;
}
