/* Reading and writing through descriptors. */
#include <poll.h>
#include <sys/xattr.h>

#include "cli/cli.h"

/* How long a reader has to take more, once the command has been stopped. */
#define LAST_CHANCE_MS 1000

/* Like write, but a signal that has stopped the command stops us too if nobody is reading. */
static ssize_t write_some(int file, const char *data, size_t length)
{
    if (!child_was_stopped())
        return write(file, data, length);

    const int ready = poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, LAST_CHANCE_MS);
    if (ready == 0)
        errno = EPIPE;
    return ready > 0 ? write(file, data, MIN(length, PIPE_BUF)) : -1;
}

bool write_all(int file, const void *data, size_t length)
{
    for (const char *rest = data; length > 0;) {
        const ssize_t written = write_some(file, rest, length);
        if (written >= 0) {
            rest += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

bool set_attribute(int file, const char *name, const char *value, int flags)
{
    return !value || fsetxattr(file, name, value, strlen(value), flags) == 0;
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
        if (length < 0 && errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        else if (length < 0 && errno != EINTR)
            return report("cannot read standard input: %m");
    }
}
