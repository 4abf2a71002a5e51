#include "cli/process/io.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/fail.h"
#include "cli/process/signals.h"
#include "common/clock.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

/* How long a reader has to take more output, once a signal has ended the child. */
#define LAST_CHANCE_MS 1000

/*
 * Like write, but returns a negative errno. Once a signal has ended the child, a reader that takes
 * nothing counts as gone, or it would keep this process from ending too.
 */
static ssize_t write_some(int file, const char *data, size_t length)
{
    if (signals_have_ended_child()) {
        const int ready = poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, LAST_CHANCE_MS);
        if (ready < 0)
            return -errno;
        if (ready == 0)
            return -EPIPE;
        length = MIN(length, PIPE_BUF);
    }
    const ssize_t written = write(file, data, length);
    return written < 0 ? -errno : written;
}

int write_all(int file, const void *data, size_t length)
{
    for (const char *rest = data; length > 0;) {
        const ssize_t written = write_some(file, rest, length);
        if (written >= 0) {
            rest += written;
            length -= (size_t)written;
        } else if (written == -EAGAIN) {
            (void)poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, -1);
        } else if (written != -EINTR) {
            return (int)written;
        }
    }
    return 0;
}

int set_attribute(int file, const char *name, const char *value, int flags)
{
    if (value && fsetxattr(file, name, value, strlen(value), flags) != 0)
        return -errno;
    return 0;
}

void set_cost(int file, int64_t duration_ns)
{
    char text[TIME_TEXT_SIZE];

    format_duration(duration_ns, text);
    (void)set_attribute(file, ATTRIBUTE_COST, text, 0);
}

void touch_file(int file)
{
    /* The time is given, since the filesystem's own clock may tick only every few calls. */
    const struct timespec now = time_to_timespec(clock_wall_ns());
    (void)futimens(file, (struct timespec[]){now, now});
}

int drain_input(chunk_taker *take, void *context)
{
    static char chunk[CHUNK_BYTES];

    for (;;) {
        const ssize_t length = read(STDIN_FILENO, chunk, sizeof chunk);
        if (length == 0)
            return 0;
        if (length > 0 && !take(context, STDIN_FILENO, chunk, (size_t)length))
            return -1;
        if (length > 0)
            continue;
        if (errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            return report("cannot read standard input: %m");
    }
}

int output_failure(int error)
{
    if (error == -EPIPE)
        return die_by_signal(SIGPIPE);
    return FAIL("cannot write the output: %s", strerror(-error));
}
