/*
 * Telling whether a command used its standard input, without reading any of it ourselves.
 * When in doubt, it did.
 */
#include <poll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "cli/run.h"

#define DEV_NULL makedev(1, 3)

/* A pipe's or a socket's level, the bytes waiting in it, and whether any more can come. */
static enum input_level inspect_stream(off_t *waiting, bool *is_final)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLRDHUP};
    int bytes;

    /* In this order, so that a writer who writes and leaves in between is not missed. */
    if (poll(&input, 1, 0) < 0 || ioctl(STDIN_FILENO, FIONREAD, &bytes) != 0)
        return INPUT_SOME;
    *waiting = bytes;
    *is_final = input.revents & (POLLHUP | POLLRDHUP);
    return bytes > 0 ? INPUT_SOME : *is_final ? INPUT_NONE : INPUT_SILENT;
}

static enum input_level inspect(struct input_watch *watch, struct stat *status)
{
    if (fstat(STDIN_FILENO, status) != 0)
        return INPUT_SOME;
    if (S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode))
        return inspect_stream(&watch->before, &watch->is_final);
    if (S_ISCHR(status->st_mode) && (status->st_rdev == DEV_NULL || isatty(STDIN_FILENO)))
        return INPUT_NONE;

    watch->is_file = S_ISREG(status->st_mode);
    watch->before = lseek(STDIN_FILENO, 0, SEEK_CUR);
    return INPUT_SOME;
}

enum input_level input_inspect(void)
{
    return inspect(&(struct input_watch){0}, &(struct stat){0});
}

void input_watch_begin(struct input_watch *watch)
{
    struct stat status = {0};

    *watch = (struct input_watch){.accesses = -1};
    watch->level = inspect(watch, &status);

    /* A count of bytes settles it once the writer has gone. inotify hears nothing of sockets. */
    if (watch->is_final || !(watch->is_file || S_ISFIFO(status.st_mode)))
        return;
    watch->accesses = inotify_init1(IN_CLOEXEC);
    if (watch->accesses >= 0 &&
        inotify_add_watch(watch->accesses, "/proc/self/fd/0", IN_ACCESS | IN_ONESHOT) < 0) {
        close(watch->accesses);
        watch->accesses = -1;
    }
}

/* The last close of an inotify descriptor waits about 10 ms for the kernel, so a child does it. */
static void close_in_background(int accesses)
{
    int closed[2];

    if (pipe2(closed, O_CLOEXEC) != 0)
        return;
    if (fork() == 0) {
        const bool is_set =
            dup2(closed[0], STDIN_FILENO) >= 0 && dup2(accesses, STDOUT_FILENO) >= 0;
        closefrom(STDERR_FILENO);
        _exit(is_set && read(STDIN_FILENO, &(char){0}, 1) == 0 ? EXIT_SUCCESS : STATUS_FAILED);
    }
    close(accesses);
    close(closed[0]);
    close(closed[1]);
}

enum input_level input_watch_end(const struct input_watch *watch)
{
    struct input_watch after = {0};
    struct stat status = {0};
    const enum input_level level = inspect(&after, &status);

    if (watch->level == INPUT_NONE)
        return INPUT_NONE;
    if (watch->is_final)
        return after.before == watch->before ? INPUT_SOME : INPUT_USED;
    if (watch->accesses < 0)
        return INPUT_USED;

    const bool was_read = poll(&(struct pollfd){watch->accesses, POLLIN, 0}, 1, 0) != 0;
    close_in_background(watch->accesses);
    if (was_read)
        return INPUT_USED;
    if (!watch->is_file)
        return after.before < watch->before ? INPUT_USED : level;

    /* A read at the end of a file leaves no trace, and is a read of no input. */
    if (after.before != watch->before)
        return INPUT_USED;
    return after.before < status.st_size ? INPUT_SOME : INPUT_NONE;
}
