#include "cli/run/input.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/mount/location.h"
#include "cli/process/io.h"
#include "cli/run/relay.h"
#include "common/clock.h"
#include "common/report.h"
#include "common/util.h"

#define DEV_NULL makedev(1, 3)

/* A pipe's or a socket's level, the bytes waiting in it, and whether any more can come. */
static enum input_level inspect_stream(off_t *waiting, bool *is_final)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLRDHUP};
    int bytes;

    /* Polling comes first, or a writer that wrote and left in between would look like no input. */
    if (poll(&input, 1, 0) < 0 || ioctl(STDIN_FILENO, FIONREAD, &bytes) != 0)
        return INPUT_SOME;
    *waiting = bytes;
    *is_final = input.revents & (POLLHUP | POLLRDHUP);
    if (bytes > 0)
        return INPUT_SOME;
    return *is_final ? INPUT_NONE : INPUT_SILENT;
}

/*
 * Whether a read of the file would give nothing. A size of 0 is not trusted in /proc or on FUSE,
 * where files may have that size whatever is in them.
 */
static bool is_at_end(const struct stat *status, off_t offset)
{
    struct statfs filesystem;

    if (status->st_size > 0)
        return offset >= status->st_size;
    return fstatfs(STDIN_FILENO, &filesystem) == 0 && filesystem.f_blocks > 0 &&
           filesystem.f_type != FUSE_TYPE;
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
    return watch->is_file && is_at_end(status, watch->before) ? INPUT_NONE : INPUT_SOME;
}

enum input_level input_inspect(void)
{
    return inspect(&(struct input_watch){0}, &(struct stat){0});
}

struct input_file input_identify(void)
{
    struct stat status;

    if (fstat(STDIN_FILENO, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return (struct input_file){0};
    return (struct input_file){status.st_size, time_from_timespec(status.st_ctim), status.st_dev,
                               status.st_ino};
}

bool input_matches(const struct input_file *file)
{
    if (file->size == 0)
        return true;
    const struct input_file ours = input_identify();
    return memcmp(file, &ours, sizeof ours) == 0;
}

int input_stand_in(void)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    const bool succeeded = write_all(ends[1], "\n", 1) == 0 && dup2(ends[0], STDIN_FILENO) >= 0;
    close(ends[0]);
    close(ends[1]);
    return succeeded ? 0 : -1;
}

/*
 * Returns the extra inotify events that count as a use of a pipe. Before Linux 6.5 a splice from a
 * pipe may go unreported, so there any write to it has to count.
 */
static uint32_t pipe_events(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.5") >= 0 ? 0 : IN_MODIFY;
}

void input_watch_begin(struct input_watch *watch)
{
    struct stat status = {0};

    *watch = (struct input_watch){.accesses = -1};
    watch->level = inspect(watch, &status);

    /* Such a socket is what Node, for one, gives a child that it has no input for. */
    if (S_ISSOCK(status.st_mode) && watch->level == INPUT_SILENT)
        watch->is_relayed = relay_begin();

    /*
     * If the pipe's writer has gone, comparing the bytes left in it is enough. Otherwise inotify
     * has to watch for reads, which it can for files and pipes but not for sockets.
     */
    if (watch->is_final || !(watch->is_file || S_ISFIFO(status.st_mode)))
        return;

    /* Opening a file counts as a use, since `wc -c /dev/stdin` does that and reads none of it. */
    const uint32_t uses = IN_ACCESS | (watch->is_file ? IN_OPEN : pipe_events());
    watch->accesses = inotify_init1(IN_CLOEXEC);
    if (watch->accesses >= 0 &&
        inotify_add_watch(watch->accesses, "/proc/self/fd/0", uses | IN_ONESHOT) < 0) {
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

    if (watch->is_relayed && relay_end())
        return INPUT_USED;
    const enum input_level level = inspect(&after, &status);
    if (watch->is_relayed)
        return MIN(level, watch->level);

    if (watch->level == INPUT_NONE && !watch->is_file) /* A file can grow. */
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

    /*
     * A read at the end of a file leaves no trace. So if the file is at its end, the result is
     * known to be right only for callers that have no input.
     */
    if (after.before != watch->before)
        return INPUT_USED;
    return after.before < status.st_size ? watch->level : INPUT_NONE;
}
